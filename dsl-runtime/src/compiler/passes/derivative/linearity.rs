//! Checks that each rule of `with_derivative` is linear in its change.
//!
//! A rule runs with a change of zero that has the argument's derivative, and is differentiated like other code. That
//! gives the rule itself only if it is linear. So for each rule, an abstract interpretation finds the [`Terms`] of
//! every float. It is flow-sensitive for variables, and not for memory.
//!
//! The lowering marks a rule's two ends with more operands of [`Primitive::Graft`], which this removes.

use rustc_hash::FxHashMap;

use super::Refusal;
use super::roots::Roots;
use crate::compiler::ir::{Binary, Block, Cast, Function, Op, Root, Space, Value, evaluate};
use crate::tree::{AtomicOp, Primitive, Warp};

const COMPARED: &str = "a rule of `with_derivative` that tests its change, and so may not be linear in it";
const NONLINEAR: &str = "a rule of `with_derivative` that is not linear in its change";
const STORED: &str = "a rule of `with_derivative` that stores its change in a buffer";
const NO_FACTOR: &str =
    "a rule of `with_derivative` whose result has a term that is not a multiple of its change";

/// A flow that a faulty rule stands in the way of.
pub(super) struct RefusedEdge {
    pub from: Value,
    pub to: Value,
    pub refusal: Refusal,
}

/// One float that a rule gives.
struct RuleResult {
    graft: Value,
    change: Value,
    /// Depends on each float of the rule's argument.
    argument: Value,
    rule: Option<u128>,
}

bitflags::bitflags! {
    /// What a float may be a sum of. With neither, it is zero.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    struct Terms: u8 {
        /// A multiple of the change.
        const LINEAR = 1;
        /// A term that does not depend on the change.
        const CONSTANT = 2;
    }
}

/// The terms of each variable, or none where control does not get.
type Vars = Option<Vec<Terms>>;

/// Finds the faulty rules of an inlined kernel, and removes the marks of all.
pub(super) fn check_rules(kernel: &mut Function) -> Vec<RefusedEdge> {
    let edges = refused_edges(kernel);
    remove_marks(kernel);
    edges
}

/// Leaves each graft with two operands.
pub(super) fn remove_marks(kernel: &mut Function) {
    for instruction in &mut kernel.instructions {
        if let Op::Primitive(Primitive::Graft, operands) = &mut instruction.op {
            operands.truncate(2);
        }
    }
}

fn refused_edges(function: &Function) -> Vec<RefusedEdge> {
    let mut results = Vec::new();
    function.walk(function.body, &mut |graft, op| {
        if let Op::Primitive(Primitive::Graft, operands) = op
            && let [_, _, change, argument, rule] = operands[..]
        {
            results.push(RuleResult { graft, change, argument, rule: function.known(rule) });
        }
    });
    if results.is_empty() {
        return Vec::new();
    }
    let roots = Roots::of(function);
    let mut edges = Vec::new();
    results.sort_by_key(|result| result.rule);
    for results in results.chunk_by(|a, b| a.rule == b.rule) {
        let analysis = Linearity::of(function, &roots, results[0].rule);
        for &RuleResult { graft, change, argument, .. } in results {
            let no_factor = Refusal { position: function[graft].position, cause: NO_FACTOR };
            let has_constant = analysis.values[change.index()].contains(Terms::CONSTANT);
            if let Some(refusal) = analysis.fault.or(has_constant.then_some(no_factor)) {
                // What the rule captures reaches `change`.
                edges.extend([argument, change].map(|from| RefusedEdge { from, to: graft, refusal }));
            }
        }
    }
    edges
}

struct Linearity<'a> {
    function: &'a Function,
    roots: &'a Roots<'a>,
    rule: Option<u128>,
    values: Vec<Terms>,
    /// The floats that have been stored in each allocation.
    memory: FxHashMap<Root, Terms>,
    /// The variables at the end of each loop's body.
    back_edges: FxHashMap<Block, Vars>,
    /// The variables at the breaks from each block that is being walked.
    breaks: FxHashMap<Block, Vars>,
    needs_another_walk: bool,
    /// The first use of the change that is not linear.
    fault: Option<Refusal>,
}

/// Returns whether `vars` has grown.
fn join(vars: &mut Vars, other: Vars) -> bool {
    let Some(other) = other else { return false };
    let Some(vars) = vars else {
        *vars = Some(other);
        return true;
    };
    let mut has_grown = false;
    for (terms, other) in vars.iter_mut().zip(other) {
        has_grown |= !terms.contains(other);
        *terms |= other;
    }
    has_grown
}

impl<'a> Linearity<'a> {
    fn of(function: &'a Function, roots: &'a Roots<'a>, rule: Option<u128>) -> Self {
        let mut this = Self {
            function,
            roots,
            rule,
            values: vec![Terms::empty(); function.instructions.len()],
            memory: FxHashMap::default(),
            back_edges: FxHashMap::default(),
            breaks: FxHashMap::default(),
            needs_another_walk: true,
            fault: None,
        };
        while std::mem::take(&mut this.needs_another_walk) {
            this.block(function.body, Some(vec![Terms::empty(); function.vars.len()]));
        }
        this
    }

    /// Gives the variables at the block's end.
    fn block(&mut self, block: Block, mut vars: Vars) -> Vars {
        let function = self.function;
        for &value in &function[block] {
            let current = vars.as_mut()?;
            match function[value].op {
                Op::Get(var) => self.values[value.index()] = current[var.index()],
                Op::Set(var, content) => current[var.index()] = self.values[content.index()],
                Op::If { then, otherwise, .. } => {
                    let after_then = self.block(then, vars.clone());
                    vars = self.block(otherwise, vars);
                    join(&mut vars, after_then);
                }
                Op::Scope(body) => {
                    vars = self.block(body, vars);
                    join(&mut vars, self.breaks.remove(&body).flatten());
                }
                Op::Loop(body, _) => {
                    join(&mut vars, self.back_edges.get(&body).cloned().flatten());
                    let end = self.block(body, vars);
                    self.needs_another_walk |= join(self.back_edges.entry(body).or_default(), end);
                    vars = self.breaks.remove(&body).flatten();
                }
                Op::Break(target) => _ = join(self.breaks.entry(target).or_default(), vars.take()),
                Op::Exit => return None,
                ref op => {
                    let terms = self.instruction(value, op);
                    if function.type_of(value).is_float() {
                        self.values[value.index()] = terms;
                    }
                }
            }
        }
        vars
    }

    fn instruction(&mut self, value: Value, op: &Op) -> Terms {
        let function = self.function;
        let ty = function.type_of(value);
        match *op {
            Op::Const(bits) if ty.is_float() && evaluate::float(bits, ty) == 0.0 => Terms::empty(),
            Op::FNeg(a) | Op::Cast(Cast::FloatToFloat, a) => self.terms(a),
            Op::Binary(Binary::FAdd | Binary::FSub, a, b) | Op::Select { then: a, otherwise: b, .. } => {
                self.terms(a) | self.terms(b)
            }
            Op::Binary(Binary::FMul, a, b) => self.product(value, a, b),
            Op::Binary(Binary::FDiv, a, b) => self.quotient(value, a, b),
            Op::Primitive(Primitive::FastDiv, ref operands) => self.quotient(value, operands[0], operands[1]),
            Op::Primitive(Primitive::Fma, ref operands) => {
                self.product(value, operands[0], operands[1]) | self.terms(operands[2])
            }
            Op::Primitive(Primitive::Warp(Warp::Shuffle(_)), ref operands) => self.terms(operands[1]),
            Op::Primitive(Primitive::Graft, ref operands) if self.is_own_mark(operands) => {
                if operands.len() == 3 { Terms::LINEAR } else { Terms::CONSTANT }
            }
            Op::Load { address, .. } => self.load(address),
            Op::Store { address, value: content, .. } => self.store(value, address, self.terms(content)),
            Op::Copy { to, from, .. } => self.store(value, to, self.load(from)),
            Op::Primitive(Primitive::Atomic(atomic), ref operands) if atomic.op == AtomicOp::FAdd => {
                self.store(value, operands[0], self.terms(operands[1]));
                self.load(operands[0])
            }
            // All else is taken to be nonlinear.
            _ => {
                if op.any_operand(|operand| self.terms(operand).contains(Terms::LINEAR)) {
                    self.refuse(value, if matches!(op, Op::Compare(..)) { COMPARED } else { NONLINEAR });
                }
                Terms::CONSTANT
            }
        }
    }

    /// Whether a graft with these operands gives this rule's change or its result.
    fn is_own_mark(&self, operands: &[Value]) -> bool {
        matches!(*operands, [_, _, .., rule] if self.function.known(rule) == self.rule)
    }

    fn terms(&self, value: Value) -> Terms {
        self.values[value.index()]
    }

    fn refuse(&mut self, value: Value, cause: &'static str) {
        self.fault.get_or_insert(Refusal { position: self.function[value].position, cause });
    }

    fn product(&mut self, value: Value, a: Value, b: Value) -> Terms {
        let both = self.terms(a) & self.terms(b);
        let either = self.terms(a) | self.terms(b);
        if both.contains(Terms::LINEAR) {
            self.refuse(value, NONLINEAR);
        }
        (either & Terms::LINEAR) | (both & Terms::CONSTANT)
    }

    fn quotient(&mut self, value: Value, dividend: Value, divisor: Value) -> Terms {
        if self.terms(divisor).contains(Terms::LINEAR) {
            self.refuse(value, NONLINEAR);
        }
        self.terms(dividend)
    }

    fn load(&self, address: Value) -> Terms {
        let content = |root: Root| match root {
            Root::Slot(_) | Root::Shared(_) | Root::DynamicShared => {
                self.memory.get(&root).copied().unwrap_or_default()
            }
            Root::Constant(constant) => {
                let is_zero =
                    self.function.globals.constants[constant.index()].bytes.iter().all(|&it| it == 0);
                if is_zero { Terms::empty() } else { Terms::CONSTANT }
            }
            Root::Param(_) | Root::Record | Root::Argument | Root::Unknown => Terms::CONSTANT,
        };
        self.roots.at(Some(address)).into_iter().map(content).collect()
    }

    fn store(&mut self, value: Value, address: Value, terms: Terms) -> Terms {
        for root in self.roots.at(Some(address)) {
            if terms.contains(Terms::LINEAR) && self.function.space_of(root) == Space::Global {
                self.refuse(value, STORED);
            }
            let content = self.memory.entry(root).or_default();
            self.needs_another_walk |= !content.contains(terms);
            *content |= terms;
        }
        Terms::empty()
    }
}
