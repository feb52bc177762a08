//! Chooses between inlining a function and calling it.
//!
//! Inlining is the default, as it lets constants prune branches and checks move out of loops. A function is called
//! if it is marked `#[inline(never)]`, if inlining it has grown the kernel too much, or if it recurses to a depth
//! that no constant ends. The last two show only as the walk goes, so they are [`Decisions`] for the next walk.
//!
//! Only recursion has to be called. Any other function is first *tried*, knowing nothing of its arguments, and is
//! inlined after all if that fails.

use super::call::Callable;
use super::outline::{Instance, Purpose};
use super::value::{Data, RustValue};
use super::{Flow, Lowering, Outlining, Stop};
use crate::compiler::ir::{Op, Role};
use crate::tree::{Body, Inline};
use rustc_hash::{FxHashMap, FxHashSet};
use std::any::TypeId;

/// Recursion that a constant ends is inlined, up to this depth.
const MOST_FRAMES: usize = 500;

/// Recursion with no constant among its arguments stops being inlined at this depth already.
const MOST_FRAMES_WITHOUT_CONSTANTS: usize = 64;

/// A loop costs LLVM as much as this many instructions.
const LOOP_COST: usize = 100;

/// A function is called once it has been inlined this often, at this cost each, and at this cost in all.
#[derive(Clone, Copy)]
struct Thresholds {
    calls: usize,
    each: usize,
    total: usize,
}

const USUAL: Thresholds = Thresholds { calls: 4, each: 300, total: 32_000 };
const EAGER: Thresholds = Thresholds { calls: 1, each: 60, total: 0 };

/// What earlier walks have found.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Decisions {
    recursive: FxHashSet<TypeId>,
    /// Large, and called often.
    costly: FxHashSet<Instance>,
    /// Those that seemed costly, but only because their callers were inlined so often.
    seldom_called: FxHashSet<Instance>,
    /// Those whose trial has failed.
    must_inline: FxHashSet<TypeId>,
    /// The checker knows which barrier a thread has gone round only within one function.
    checks_barriers: bool,
    /// Tiles stay in registers, and their coordinates are seen to be uniform, only within one function too.
    pub has_tiles: bool,
}

/// What this walk has seen.
#[derive(Default)]
pub(super) struct Statistics {
    pub loops: usize,
    pub has_barrier: bool,
    /// The large functions that have been inlined.
    inlined: FxHashMap<Instance, InlinedCost>,
    /// How often each function has been called after a successful trial.
    called: FxHashMap<Instance, usize>,
}

/// How often a function has been inlined, and at what cost in all.
#[derive(Default)]
struct InlinedCost {
    calls: usize,
    total: usize,
}

impl Lowering {
    pub(super) fn call_function(&mut self, body: Body, args: Vec<RustValue>) -> Flow<RustValue> {
        if !self.contracts || self.passes_products(body, &args) {
            return self.inline_or_call(body, args);
        }
        let args = args.into_iter().map(|arg| self.round_products(arg)).collect();
        let result = self.inline_or_call(body, args)?;
        Ok(self.round_products(result))
    }

    fn inline_or_call(&mut self, body: Body, args: Vec<RustValue>) -> Flow<RustValue> {
        let instance = Instance {
            body: body.id,
            overflow_checks: self.checks_overflow_in(body),
            caller: body.tree.track_caller.then_some(self.builder.position),
            role: if self.is_contained { Role::ContainedCallee } else { Role::Callee },
        };
        if self.feedback.calls.recursive.contains(&body.id) {
            return self.call_outlined(body, instance, &args, Purpose::Recursion(body.name()));
        }
        if let Some(instance) = self.instance_to_try(body, instance, &args) {
            let steps = self.steps;
            match self.call_outlined(body, instance, &args, Purpose::Trial) {
                Err(Stop::Failed(_)) => {
                    self.feedback.calls.must_inline.insert(body.id);
                    self.steps = steps;
                }
                outcome => {
                    *self.inlining.called.entry(instance).or_default() += 1;
                    return outcome;
                }
            }
        }
        self.check_depth(body, &args)?;
        self.inline_and_measure(body, instance, args)
    }

    /// The instance to call, if a trial is to be made of calling this function.
    fn instance_to_try(&mut self, body: Body, instance: Instance, args: &[RustValue]) -> Option<Instance> {
        let decisions = &self.feedback.calls;
        let chosen = match body.tree.inline {
            Inline::Always => return None,
            Inline::Never => instance,
            Inline::Automatic if decisions.costly.is_empty() => return None,
            Inline::Automatic => [instance, Instance { caller: None, ..instance }]
                .into_iter()
                .find(|it| decisions.costly.contains(it))?,
        };
        let is_barred = self.options.outlining == Outlining::Never
            || self.is_inlined_to_contract(body)
            || decisions.checks_barriers
            || decisions.has_tiles
            || decisions.must_inline.contains(&body.id)
            || self.frames.iter().any(|frame| frame.is_function && frame.body.id == body.id);
        if is_barred {
            return None;
        }
        let result = self.type_in(body, body.tree.result?).ok()?;
        let has_closures = result.has_closures || args.iter().any(|arg| arg.ty.has_closures);
        // The checker holds an access to the bounds of its allocation, which a callee would not know.
        let passes_memory = !result.is_numbers() || args.iter().any(|arg| !arg.ty.is_numbers());
        let needs_inlining = has_closures || self.options.is_checked && passes_memory;
        (!needs_inlining).then_some(chosen)
    }

    fn thresholds(&self) -> Thresholds {
        if self.options.outlining == Outlining::Eagerly { EAGER } else { USUAL }
    }

    fn cost_so_far(&self) -> usize {
        self.builder.function.instructions.len() + LOOP_COST * self.inlining.loops
    }

    fn inline_and_measure(
        &mut self,
        body: Body,
        mut instance: Instance,
        args: Vec<RustValue>,
    ) -> Flow<RustValue> {
        let cost_before = self.cost_so_far();
        let reports_before = self.reports_so_far();
        let outcome = self.inline(Callable::function(body), args);
        let cost = self.cost_so_far() - cost_before;
        let thresholds = self.thresholds();
        if cost < thresholds.each || self.options.outlining == Outlining::Never {
            return outcome;
        }
        // A function that reports nothing is the same wherever it is called from.
        if self.reports_so_far() == reports_before && !self.options.is_checked {
            instance.caller = None;
        }
        let inlined = self.inlining.inlined.entry(instance).or_default();
        inlined.calls += 1;
        inlined.total += cost;
        let decisions = &mut self.feedback.calls;
        if inlined.calls >= thresholds.calls
            && inlined.total >= thresholds.total
            && !decisions.seldom_called.contains(&instance)
        {
            decisions.costly.insert(instance);
        }
        outcome
    }

    /// Revises the decisions in the light of a whole walk.
    pub(super) fn review_calls(&mut self) {
        let least = self.thresholds().calls;
        let decisions = &mut self.feedback.calls;
        for (instance, &calls) in &self.inlining.called {
            // One that was inlined too has been called only since it became costly.
            let is_seldom_called = calls < least && !self.inlining.inlined.contains_key(instance);
            if is_seldom_called && decisions.costly.contains(instance) {
                decisions.costly.remove(instance);
                decisions.seldom_called.insert(*instance);
            }
        }
        let has_called = !self.inlining.called.is_empty();
        decisions.checks_barriers |= self.options.is_checked && self.inlining.has_barrier && has_called;
    }

    fn check_depth(&mut self, callee: Body, args: &[RustValue]) -> Flow<()> {
        if self.call_depth() >= MOST_FRAMES {
            self.stop_inlining_recursion()?;
            return self.refuse(format!("its calls nest more than {MOST_FRAMES} deep"));
        }
        let is_deep_without_constants = self.call_depth() >= MOST_FRAMES_WITHOUT_CONSTANTS
            && !args.iter().any(|arg| self.holds_constant(arg));
        let depth =
            || self.frames.iter().filter(|frame| frame.is_function && frame.body.id == callee.id).count();
        if is_deep_without_constants
            && !callee.tree.is_library()
            && depth() >= MOST_FRAMES_WITHOUT_CONSTANTS / 8
        {
            return self.give_up_inlining(callee);
        }
        Ok(())
    }

    fn holds_constant(&self, value: &RustValue) -> bool {
        let function = &self.builder.function;
        let is_constant = |&part| {
            matches!(function[function.split_address(part).0].op, Op::Const(_) | Op::ConstantAddress(_))
        };
        match &value.data {
            Data::Leaves(leaf_values) => leaf_values.iter().any(is_constant),
            Data::Memory(address) => is_constant(&address.pointer),
        }
    }

    /// If one of the user's functions is being inlined within itself, has it called instead.
    pub(super) fn stop_inlining_recursion(&mut self) -> Flow<()> {
        let mut seen = FxHashSet::default();
        for frame in self.frames.iter().rev() {
            let body = frame.body;
            if !frame.is_function || body.tree.is_library() {
                continue;
            }
            let is_repeated = !seen.insert(body.id);
            if is_repeated && !self.feedback.calls.recursive.contains(&body.id) {
                return self.give_up_inlining(body);
            }
        }
        Ok(())
    }

    fn give_up_inlining(&mut self, body: Body) -> Flow<()> {
        // The caller may have a constant that ends the recursion.
        self.prefer_inlining()?;
        let decisions = &mut self.feedback.calls;
        decisions.recursive.insert(body.id);
        decisions.must_inline.clear();
        Err(Stop::Restart)
    }

    /// Fails a trial, for what works in a called function but not just as it does inlined.
    pub(super) fn prefer_inlining(&self) -> Flow<()> {
        if self.per_function.purpose == Purpose::Trial {
            self.refuse("this function must be inlined")
        } else {
            Ok(())
        }
    }

    /// For what only the kernel itself can do.
    pub(super) fn require_inlining(&self, action: &str) -> Flow<()> {
        match self.per_function.purpose {
            Purpose::Kernel | Purpose::Trial => self.prefer_inlining(),
            Purpose::Recursion(name) => self.refuse(format!(
                "`{name}` recurses to a depth that is not constant, and {action} at each level: take that once, and \
                 pass it down"
            )),
        }
    }
}
