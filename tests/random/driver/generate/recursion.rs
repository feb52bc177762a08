//! Helpers that call themselves, or each other, to a depth that is known only at run time.
//!
//! Their first parameter is the depth that is left, which is under 10. They also draw on a thread's allowance
//! of calls, so that several calls in a loop do not take exponential time.

use super::Generator;
use super::calls::{Helper, Parameter};
use super::scope::{Access, Label, Role};
use super::types::Ty;

/// A point that runs more often than this gets no recursive call.
const MOST_ROUNDS: u32 = 10;

impl Generator {
    /// One helper that calls itself, or several that form a cycle.
    pub(super) fn recursive_helpers(&mut self) -> String {
        // A closure is passed on as it is: a new one at each depth would have a new type.
        let visitor = self.chance(25).then(|| Parameter::Visitor(self.any_type()));
        let count = self.pick(&[1, 1, 2, 3]);
        let cycle: Vec<_> = (0..count).map(|_| self.recursive_signature(visitor.clone())).collect();
        let written = (0..count).map(|member| self.recursive_helper(&cycle, member)).collect();
        self.helpers.extend(cycle);
        written
    }

    fn recursive_signature(&mut self, visitor: Option<Parameter>) -> Helper {
        let mut parameters = vec![Parameter::Depth];
        parameters.extend(visitor);
        for _ in 0..self.rng.u8(1..3) {
            parameters.push(match self.parameter() {
                Parameter::Function(ty) => Parameter::Value(ty),
                other => other,
            });
        }
        if self.chance(50) {
            parameters.push(Parameter::Slice(Ty::I32, self.pick(&[Access::Read, Access::Write])));
        }
        Helper { name: self.name("recursive"), parameters, result: self.result_type() }
    }

    fn recursive_helper(&mut self, cycle: &[Helper], member: usize) -> String {
        let Helper { name, parameters, result } = &cycle[member];
        let next = &cycle[(member + 1) % cycle.len()];
        let attributes = self.attributes();
        let earlier_helpers = self.helpers.len();
        self.fuel = 2;
        let written = self.returning(Some(result.clone()), |this| {
            let declared: String =
                parameters.iter().map(|each| this.declare_parameter(each) + ", ").collect();
            this.declare_reference("o", Ty::Bool, Role::Log, Access::Write);
            let body = this.block_with(|this| {
                let base = this.expr(result);
                let mut lines = vec![format!("if depth == 0 || !Log::take_call(o) {{ return {base}; }}")];
                this.helpers.extend_from_slice(cycle);
                this.is_in_recursion = true;
                lines.push(this.plain_let());
                lines.extend(this.chance(60).then(|| this.array_to_pass_down()));
                lines.extend(this.recursive_calls(next));
                lines.extend(this.statements());
                (lines, Some(this.expr(result)))
            });
            format!("{attributes}fn {name}({declared}o: &mut Log) -> {result} {body}\n")
        });
        self.is_in_recursion = false;
        self.helpers.truncate(earlier_helpers);
        written
    }

    /// A local that a slice parameter is likely to borrow, and that is logged after the calls.
    fn array_to_pass_down(&mut self) -> String {
        let ty = Ty::I32.array(self.pick(&[8, 13, 40, 300]));
        self.declare_array(&ty).1
    }

    /// A statement with one call, with two in one expression, or with one in a loop.
    fn recursive_calls(&mut self, callee: &Helper) -> Option<String> {
        match self.rng.u8(..3) {
            0 => self.log_call(callee),
            1 => {
                let [first, second] = [(); 2].map(|()| self.deeper(|this| this.call_helper(callee)));
                let pair = format!("({}, {})", first?, second?);
                self.log(|_| pair)
            }
            _ => Some(self.loop_around_call(callee)),
        }
    }

    fn loop_around_call(&mut self, callee: &Helper) -> String {
        let [counter, label] = ["i", "'l"].map(|prefix| self.name(prefix));
        let rounds = self.small();
        self.labels.push(Label { name: label.clone(), value: None, is_loop: true, may_continue: true });
        let body = self.repeated(MOST_ROUNDS, |this| {
            this.block_with(|this| {
                this.declare(&counter, Ty::USIZE, Role::Small, Access::Read);
                let lines = [this.maybe_jump(), this.log_call(callee), this.maybe_jump()];
                (lines.into_iter().flatten().collect(), None)
            })
        });
        self.labels.pop();
        format!("{label}: for {counter} in 0..{rounds} + 1 {body}")
    }

    fn maybe_jump(&mut self) -> Option<String> {
        self.chance(60).then(|| format!("if {} {{ {}; }}", self.bound_test(), self.jump()))
    }

    /// Whether a call of this helper may be written here. Within its cycle, that takes the caller's own closure.
    pub(super) fn recursion_allows(&mut self, helper: &Helper) -> bool {
        if !matches!(helper.parameters[..], [Parameter::Depth, ..]) {
            return true;
        }
        let passes_visitor = self.is_in_recursion && matches!(helper.parameters[1], Parameter::Visitor(_));
        self.rounds <= MOST_ROUNDS && (!passes_visitor || self.own_visitor().is_some())
    }

    fn own_visitor(&mut self) -> Option<usize> {
        self.find(Access::Write, |variable| variable.name == "callback")
    }

    pub(super) fn depth_argument(&mut self) -> String {
        if self.is_in_recursion { "depth - 1".to_owned() } else { self.small() }
    }

    pub(super) fn visitor_argument(&mut self, ty: &Ty) -> String {
        match self.own_visitor() {
            Some(visitor) => {
                self.limit(visitor, Access::None);
                "&mut *callback".to_owned()
            }
            None => format!("&mut {}", self.closure_value(std::slice::from_ref(ty), ty).0),
        }
    }
}
