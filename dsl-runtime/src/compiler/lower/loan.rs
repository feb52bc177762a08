//! Closures that hold a reference where rustc's hold a value.
//!
//! A closure without `move` gets a reference to a variable that it may change: a *loan*. But rustc moves a variable
//! that the closure consumes, and of a reference it may keep only what that points at. The macro cannot see either,
//! and neither matters unless the variable is assigned, or its function returns, before the closure is called. rustc
//! allows those only if the closure did not borrow the variable. So each shows that the closure needs the old value.

use std::any::TypeId;

use super::expr::local_in;
use super::value::{Data, RustValue};
use super::{Flow, Local, Lowering};
use crate::compiler::ir::{Block, Op, Type, Value, Var};
use crate::tree::{Access, Body, Closure, LocalId, Node, NodeId, Pattern, PatternId};

const PARTLY_TAKEN: &str = "a part of a variable that this closure has taken was assigned again, and the closure may \
    change another part: give the closure variables of its own";

/// One variable of one closure in the source.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct CaptureSite {
    pub body: TypeId,
    pub node: NodeId,
    pub local: LocalId,
}

/// How the next walk captures a variable for which a plain reference has proved wrong.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CaptureOverride {
    /// The closure outlives the variable, so it takes the value.
    Move,
    /// The closure gets a copy too, which it uses once the variable has been assigned. That is decided as the kernel
    /// runs, since the assignment and the call may lie on two paths of which only one is taken.
    Redirect,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct LoanId(usize);

struct Loan {
    site: CaptureSite,
    body: Body,
    closure: &'static Closure,
    access: Access,
    frame: usize,
    /// The step of the walk at which the closure was made.
    made: usize,
    /// The step of its latest call.
    called: Option<usize>,
    is_assigned: bool,
    is_outlived: bool,
    /// The block in which the closure was made.
    block: Block,
    /// The blocks with an assignment after which neither the variable nor the copy would serve the closure.
    splits: Vec<Block>,
    redirect: Option<Redirect>,
}

#[derive(Clone, Copy)]
struct Redirect {
    /// Holds the address at which the closure finds the value.
    place: Var,
    /// The address of the copy.
    copy: Value,
    /// Is true until the thread passes one of the loan's `splits`.
    is_whole: Var,
}

#[derive(Default)]
pub(super) struct Loans {
    all: Vec<Loan>,
    /// The loans of the closures that are being called.
    pub running: Vec<LoanId>,
    /// The step at which each open loop began.
    pub open_loops: Vec<usize>,
    pub is_any_redirected: bool,
}

impl Loans {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn is_redirected(&self, id: LoanId) -> bool {
        self.all[id.0].redirect.is_some()
    }

    /// Notes that the call in `frame` has returned, which began when there were `count` loans. What a closure has
    /// `captured` lives on.
    pub fn end_call(&mut self, frame: usize, count: usize, captured: &[(LocalId, Access)]) {
        for loan in self.all[count..].iter_mut().filter(|loan| loan.frame == frame) {
            loan.is_outlived |= captured.iter().all(|&(local, _)| local != loan.site.local);
        }
    }
}

impl Lowering {
    pub(super) fn lend(
        &mut self,
        site: CaptureSite,
        closure: &'static Closure,
        access: Access,
        variable: &RustValue,
    ) -> LoanId {
        let pointer = self.address(variable).pointer;
        let mut redirect = None;
        if self.feedback.captures.get(&site) == Some(&CaptureOverride::Redirect) {
            redirect = Some(self.new_redirect(variable, pointer));
            self.loans.is_any_redirected = true;
        }
        let id = LoanId(self.loans.all.len());
        self.per_function.loans.entry(pointer).or_default().push(id);
        self.loans.all.push(Loan {
            site,
            body: self.frame().body,
            closure,
            access,
            frame: self.current,
            made: self.steps,
            called: None,
            is_assigned: false,
            is_outlived: false,
            block: self.builder.block,
            splits: Vec::new(),
            redirect,
        });
        id
    }

    /// Copies the variable at `pointer`. The closure uses the original until that is assigned.
    fn new_redirect(&mut self, variable: &RustValue, pointer: Value) -> Redirect {
        let place = self.builder.new_var(Type::Ptr);
        self.builder.effect(Op::Set(place, pointer));
        let is_whole = self.builder.new_var(Type::Bool);
        let yes = self.builder.constant(1, Type::Bool);
        self.builder.effect(Op::Set(is_whole, yes));
        let copy = self.spill(variable).pointer;
        Redirect { place, copy, is_whole }
    }

    /// Notes a call of the closure. Gives the address to use, unless it is the one that the closure holds.
    pub(super) fn use_loan(&mut self, id: LoanId) -> Flow<Option<Value>> {
        let loan = &mut self.loans.all[id.0];
        loan.called = Some(self.steps);
        if loan.is_outlived {
            self.feedback.captures.insert(loan.site, CaptureOverride::Move);
        } else if loan.is_assigned {
            self.feedback.captures.entry(loan.site).or_insert(CaptureOverride::Redirect);
        }
        let Some(redirect) = loan.redirect else { return Ok(None) };
        // An assignment in any other block may lie on a path that never calls the closure.
        if loan.splits.contains(&loan.block) || loan.splits.contains(&self.builder.block) {
            return self.refuse(PARTLY_TAKEN);
        }
        let is_whole = self.builder.get(redirect.is_whole);
        self.check(is_whole, PARTLY_TAKEN, Vec::new())?;
        Ok(Some(self.builder.get(redirect.place)))
    }

    /// Tells the loans of a variable that it, or a field of it, is about to be assigned.
    pub(super) fn note_assignment(&mut self, place: NodeId) {
        let Some((variable, assigned)) = self.assigned_fields(place) else { return };
        for id in self.per_function.loans.get(&variable).cloned().unwrap_or_default() {
            let loan = &mut self.loans.all[id.0];
            let used = loan.used_fields(&assigned);
            let overlaps = |used: &Vec<&str>| used.starts_with(&assigned) || assigned.starts_with(used);
            if self.loans.running.contains(&id) || !used.iter().any(overlaps) {
                continue;
            }
            loan.is_assigned = true;
            // A call that the walk has passed comes again, if a loop holds both it and this.
            let comes_again =
                |&start: &usize| loan.made < start && loan.called.is_some_and(|called| start <= called);
            if self.loans.open_loops.iter().any(comes_again) {
                self.feedback.captures.entry(loan.site).or_insert(CaptureOverride::Redirect);
            }
            let Some(redirect) = loan.redirect else { continue };
            // The closure may have borrowed another field, and its changes to that would go to the copy.
            if loan.access != Access::Read && !used.iter().all(|used| used.starts_with(&assigned)) {
                loan.splits.push(self.builder.block);
                let no = self.builder.constant(0, Type::Bool);
                self.builder.effect(Op::Set(redirect.is_whole, no));
            }
            self.builder.effect(Op::Set(redirect.place, redirect.copy));
        }
    }

    /// If a place lies within a variable: the variable's address, and the fields that lead to the place.
    fn assigned_fields(&self, mut place: NodeId) -> Option<(Value, Vec<&'static str>)> {
        let mut fields = Vec::new();
        while let Node::Field(base, name) = self.node(place) {
            fields.insert(0, name);
            place = base;
        }
        let Local::Bound(variable) = &self.frame().locals[self.local_at(place)? as usize] else {
            return None;
        };
        let Data::Memory(address) = variable.data else { return None };
        // A reference has no fields of its own, so a path through one ends here.
        let mut ty = &variable.ty;
        for name in &fields {
            ty = &ty.fields(0).iter().find(|field| field.name == *name)?.ty;
        }
        Some((address.pointer, fields))
    }
}

impl Loan {
    /// For each mention of the variable in the closure, the fields that follow it. One that a `let` takes apart ends in
    /// `_` if the pattern ignores the `assigned` field.
    fn used_fields(&self, assigned: &[&str]) -> Vec<Vec<&'static str>> {
        let nodes = self.body.tree.nodes;
        let inside = self.closure.first..=self.closure.body;
        // A field's node comes straight after that of its base.
        let field_after = |id: NodeId| match nodes[id as usize + 1] {
            Node::Field(base, name) if base == id => Some(name),
            _ => None,
        };
        let pattern_for = |place: NodeId| {
            inside.clone().find_map(|id| match nodes[id as usize] {
                Node::Let { pattern, value, .. } if value == Some(place) => Some(pattern),
                _ => None,
            })
        };
        let mentions = inside.clone().filter(|&id| local_in(self.body, id) == Some(self.site.local));
        let paths = mentions.map(|id| {
            let mut fields: Vec<_> = (id..).map_while(field_after).collect();
            if let Some(&[next, ..]) = assigned.strip_prefix(&fields[..])
                && pattern_for(id + fields.len() as NodeId).is_some_and(|pattern| self.ignores(pattern, next))
            {
                fields.push("_");
            }
            fields
        });
        paths.collect()
    }

    /// Whether a pattern for a struct or a tuple surely leaves one field alone.
    fn ignores(&self, pattern: PatternId, field: &str) -> bool {
        let patterns = self.body.tree.patterns;
        let is_wild = |&inner: &PatternId| matches!(patterns[inner as usize], Pattern::Wild);
        match patterns[pattern as usize] {
            Pattern::Fields { fields, .. } => {
                fields.iter().all(|(name, inner)| *name != field || is_wild(inner))
            }
            Pattern::Tuple { front, back, .. } => match field.parse::<usize>() {
                Ok(index) if index < front.len() => is_wild(&front[index]),
                _ => back.iter().all(is_wild),
            },
            _ => false,
        }
    }
}
