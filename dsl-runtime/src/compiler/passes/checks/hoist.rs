//! Moves checks out of the kernel altogether, into a [`Guard`] on the launch's arguments.
//!
//! The region is the whole launch, so a fixed value is the same for every thread and at every time. Those are the
//! constants, the parameters and the grid's dimensions, and the integers that follow from them.

use super::prove::{GuardPoint, ProofContext, Prover};
use crate::compiler::analysis::{Analyses, Counters, DominatingConditions, Interval, Launch, Ranges, SMALL};
use crate::compiler::ir::{Binary, Builder, Compare, Function, Op, Param, Type, Value};
use crate::compiler::passes::guard::{Guard, Step};
use crate::tree::Primitive;
use rustc_hash::FxHashMap;

/// Turns the checks that the guard proves into assumptions. A size or an offset that the guard compares
/// must be small too, if the launch is, which is added to `launch`.
pub(crate) fn hoist_checks(function: &mut Function, launch: &mut Launch) -> Guard {
    let Some(first) = function.instructions.first() else { return Guard::default() };
    let analyses = Analyses::of(function);
    let ranges = Ranges::of(&analyses, launch);
    let counters = Counters::of(&analyses, &ranges);
    let host = HostPoint {
        old: function,
        new: Builder::new("guard", first.position).numbered(),
        offsets: function.globals.parameter_layout().0,
        block: launch.variant.block,
    };
    let mut prover = Prover::new(ProofContext { function, ranges: &ranges, counters: &counters }, host);
    let mut builder = GuardBuilder::default();
    let mut proved = Vec::new();
    DominatingConditions::default().each_check(function, function.body, &mut |facts, check, holds| {
        if let Some(condition) = prover.condition(facts, holds)
            && builder.require(&prover.point.new.function, condition)
        {
            proved.push((check, holds));
        }
    });
    let mut host = prover.point;
    if launch.variant.small {
        for param in size_params(function, &proved) {
            let size = host.read(host.offsets[param as usize], Type::I64);
            let limit = host.new.constant(SMALL.into(), Type::I64);
            let is_small = host.new.compare(Compare::ULe, size, limit);
            if builder.require(&host.new.function, is_small) {
                launch.small_params.push(param);
            }
        }
    }
    for (check, holds) in proved {
        function.instructions[check.index()].op = Op::Assume(holds);
    }
    builder.guard
}

/// The 64-bit scalar parameters that are terms of a proved index, or that are compared with one.
fn size_params(function: &Function, proved: &[(Value, Value)]) -> Vec<u32> {
    let mut is_term = vec![false; function.instructions.len()];
    let mark = |is_term: &mut [bool], mut pending: Vec<Value>| {
        while let Some(value) = pending.pop() {
            if is_term[value.index()] {
                continue;
            }
            is_term[value.index()] = true;
            if let Op::Binary(Binary::Add | Binary::Sub | Binary::Mul, a, b)
            | Op::Compare(Compare::ULt, a, b) = function[value].op
            {
                pending.extend([a, b]);
            }
        }
    };
    mark(&mut is_term, proved.iter().map(|&(_, holds)| holds).collect());
    let mut limits = Vec::new();
    function.walk(function.body, &mut |_, op| match *op {
        Op::Compare(Compare::ULt, term, limit) | Op::Compare(Compare::ULe, limit, term)
            if is_term[term.index()] && function.known(term).is_none() =>
        {
            limits.push(limit);
        }
        _ => {}
    });
    mark(&mut is_term, limits);
    let params = function[function.body].iter().filter(|value| is_term[value.index()]);
    let size = |&value: &Value| match function[value].op {
        Op::Param(index) if function.globals.params[index as usize] == Param::Scalar(Type::I64) => {
            Some(index)
        }
        _ => None,
    };
    params.filter_map(size).collect()
}

/// The host, just before a launch. In its builder, [`Op::Param`] holds an offset into the parameter block.
struct HostPoint<'a> {
    old: &'a Function,
    new: Builder,
    offsets: Vec<u64>,
    block: Option<[u32; 3]>,
}

impl HostPoint<'_> {
    fn read(&mut self, offset: u64, ty: Type) -> Value {
        self.new.value(Op::Param(offset as u32), ty)
    }

    /// Where a load reads the parameter block, if it does.
    fn field(&self, address: Value, ty: Type) -> Option<u64> {
        let (base, start) = self.old.split_address(address);
        let Op::Param(index) = self.old[base].op else { return None };
        let Param::Bytes(extent) = self.old.globals.params[index as usize] else { return None };
        (start.checked_add(ty.bytes())? <= extent.bytes).then(|| self.offsets[index as usize] + start)
    }
}

impl GuardPoint for HostPoint<'_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.new
    }

    fn available_value(&mut self, value: Value) -> Option<Value> {
        let ty = self.old[value].ty.filter(|&ty| Interval::tracks(ty))?;
        match self.old[value].op {
            Op::Const(bits) => Some(self.new.constant(bits, ty)),
            Op::Param(index) => Some(self.read(self.offsets[index as usize], ty)),
            Op::Load { address, .. } => self.field(address, ty).map(|offset| self.read(offset, ty)),
            Op::Primitive(primitive @ (Primitive::BlockDim(_) | Primitive::GridDim(_)), _) => {
                Some(self.dimension(primitive))
            }
            _ => None,
        }
    }

    fn dimension(&mut self, primitive: Primitive) -> Value {
        match (primitive, self.block) {
            (Primitive::BlockDim(axis), Some(block)) => {
                self.new.constant(block[axis as usize].into(), Type::I64)
            }
            _ => self.new.value(Op::Primitive(primitive, Vec::new()), Type::I64),
        }
    }

    /// The host computes integers just as a device does. A division by zero only fails the guard.
    fn can_repeat(&self, value: Value) -> bool {
        Interval::tracks(self.old.type_of(value))
            && matches!(
                self.old[value].op,
                Op::Binary(..) | Op::Compare(..) | Op::Overflows(..) | Op::Cast(..) | Op::Select { .. }
            )
    }
}

/// Turns conditions in the IR into the steps of a [`Guard`].
#[derive(Default)]
struct GuardBuilder {
    guard: Guard,
    steps: FxHashMap<Value, u8>,
}

impl GuardBuilder {
    /// Adds a condition to the guard. Returns false, and adds nothing, if there is no room.
    fn require(&mut self, function: &Function, condition: Value) -> bool {
        if function.known(condition) == Some(1) {
            return true;
        }
        let before = self.guard.steps.len();
        if let Some(step) = self.step(function, condition)
            && self.push(Step::Require(step)).is_some()
        {
            return true;
        }
        self.guard.steps.truncate(before);
        self.steps.retain(|_, step| usize::from(*step) < before);
        false
    }

    fn push(&mut self, step: Step) -> Option<u8> {
        let index = self.guard.steps.len();
        if index >= Guard::MOST_STEPS {
            return None;
        }
        self.guard.steps.push(step);
        Some(index as u8)
    }

    fn step(&mut self, function: &Function, value: Value) -> Option<u8> {
        if let Some(&step) = self.steps.get(&value) {
            return Some(step);
        }
        let ty = function.type_of(value);
        let mut of = |operand| self.step(function, operand);
        let step = match function[value].op {
            Op::Const(bits) => Step::Constant(bits as u64),
            Op::Param(offset) => Step::Read(offset as usize, ty),
            Op::Primitive(Primitive::GridDim(axis), _) => Step::Blocks(axis as usize),
            Op::Primitive(Primitive::BlockDim(axis), _) => Step::Threads(axis as usize),
            Op::Binary(op, a, b) => Step::Binary(op, of(a)?, of(b)?, ty),
            Op::Compare(op, a, b) => Step::Compare(op, of(a)?, of(b)?, function.type_of(a)),
            Op::Overflows(op, a, b) => Step::Overflows(op, of(a)?, of(b)?, function.type_of(a)),
            Op::Cast(cast, a) => Step::Cast(cast, of(a)?, function.type_of(a), ty),
            Op::Select { condition, then, otherwise } => {
                Step::Select(of(condition)?, of(then)?, of(otherwise)?)
            }
            _ => return None,
        };
        let index = self.push(step)?;
        self.steps.insert(value, index);
        Some(index)
    }
}
