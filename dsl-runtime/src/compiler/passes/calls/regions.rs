//! Chooses the runs of instructions that a very large function is split into, and finds what each takes and gives.

use crate::compiler::analysis::{Analyses, LiveRange};
use crate::compiler::ir::{Block, Function, Input, Op, Root, Slot, Unroll, Value, Var};
use crate::tree::Primitive;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// Roughly how long LLVM takes over an instruction. Its slower passes work on branches and loops.
pub(super) fn weight(op: &Op) -> usize {
    match op {
        Op::Loop(..) => 100,
        Op::Check { .. } | Op::BeginFault { .. } | Op::BeginPrint { .. } | Op::Call { .. } => 16,
        Op::If { .. } => 6,
        _ if op.suspends() => 16,
        _ if op.is_leaf() => 0,
        _ => 1,
    }
}

/// For the first instruction of each region, how many instructions of its block the region has. They may nest.
pub(super) fn choose(function: &Function, region_weight: usize) -> FxHashMap<Value, usize> {
    let mut chooser = Chooser { function, region_weight, regions: FxHashMap::default() };
    chooser.block(function.body, true);
    chooser.regions
}

struct Chooser<'a> {
    function: &'a Function,
    region_weight: usize,
    regions: FxHashMap<Value, usize>,
}

#[derive(Clone, Copy)]
struct Summary {
    /// Of what is left once the regions within have become calls.
    weight: usize,
    can_move: bool,
}

impl Chooser<'_> {
    fn block(&mut self, block: Block, may_split: bool) -> Summary {
        let function = self.function;
        let parts: Vec<_> = function[block].iter().map(|&value| self.instruction(value, may_split)).collect();
        let mut whole = Summary {
            weight: parts.iter().map(|part| part.weight).sum(),
            can_move: parts.iter().all(|part| part.can_move),
        };
        if !may_split || whole.weight <= 2 * self.region_weight {
            return whole;
        }
        let mut start = 0;
        let mut weight = 0;
        let mut close = |start: usize, end: usize, weight: usize| {
            if weight >= self.region_weight / 2 {
                self.regions.insert(function[block][start], end - start);
                whole.weight -= weight.saturating_sub(CALL_WEIGHT);
            }
        };
        for (place, (&value, part)) in function[block].iter().zip(&parts).enumerate() {
            let op = &function[value].op;
            if op.ends_block() || !part.can_move {
                close(start, place, std::mem::take(&mut weight));
                start = place + 1;
                continue;
            }
            if weight >= self.region_weight && !matches!(op, Op::Output(..)) {
                close(start, place, std::mem::take(&mut weight));
                start = place;
            }
            weight += part.weight;
        }
        close(start, parts.len(), weight);
        whole
    }

    fn instruction(&mut self, value: Value, may_split: bool) -> Summary {
        let op = &self.function[value].op;
        let is_contained = self.function.contained(op).is_some();
        // Unrolling is asked for so that arrays stay in registers, which they cannot across calls.
        let may_split = may_split && !is_contained && !matches!(op, Op::Loop(_, Unroll::Full));
        let mut summary = Summary { weight: weight(op), can_move: !is_contained && self.can_move(op) };
        op.each_block(|inner| {
            let inner = self.block(inner, may_split);
            summary.weight += inner.weight;
            summary.can_move &= inner.can_move;
        });
        summary
    }

    fn can_move(&self, op: &Op) -> bool {
        match op {
            // A constant operand may need unrolling, and work that is under way may hold registers.
            Op::Assembly(assembly, _) => {
                !assembly.touches_memory
                    && !assembly.needs_warp
                    && !assembly.inputs.contains(&Input::Immediate)
            }
            Op::Output(whole, _) => self.can_move(&self.function[*whole].op),
            Op::Outside { .. } | Op::Argument(_) => false,
            Op::Primitive(Primitive::Contain | Primitive::Survive, _) => false,
            _ => true,
        }
    }
}

const CALL_WEIGHT: usize = 16;

/// What passes between a region and the rest of its function.
#[derive(Default)]
pub(super) struct Interface {
    pub values_in: BTreeSet<Value>,
    pub vars_in: BTreeSet<Var>,
    pub values_out: Vec<Value>,
    pub vars_out: BTreeSet<Var>,
    /// The enclosing scopes and loops that it may leave.
    pub exits: Vec<Block>,
    /// The slots that only it uses.
    pub own_slots: Vec<Slot>,
}

impl Interface {
    /// `uses` counts how often each value of the function is an operand.
    pub fn of(analyses: &Analyses, uses: &[u32], region: &[Value]) -> Self {
        let Analyses { function, liveness, .. } = analyses;
        let span = liveness.span(region[0]).union(liveness.span(region[region.len() - 1]));
        let mut interface = Self::default();
        let mut inner_blocks = FxHashSet::default();
        let mut slot_uses = std::collections::BTreeMap::<Value, u32>::new();
        for &top in region {
            if !function[top].op.is_leaf() && liveness.value(top).end > span.end {
                interface.values_out.push(top);
            }
            function.walk_from(top, &mut |_, op| {
                op.each_block(|block| _ = inner_blocks.insert(block));
                op.each_operand(|operand| match function[operand].op {
                    Op::SlotAddress(_) => *slot_uses.entry(operand).or_default() += 1,
                    Op::Argument(_) => _ = interface.values_in.insert(operand),
                    ref op if op.is_leaf() || span.contains(liveness.span(operand)) => {}
                    _ => _ = interface.values_in.insert(operand),
                });
                match *op {
                    Op::Get(var) | Op::Set(var, _) => interface.note_var(var, op, liveness.var(var), span),
                    Op::Break(target)
                        if !inner_blocks.contains(&target) && !interface.exits.contains(&target) =>
                    {
                        interface.exits.push(target);
                    }
                    _ => {}
                }
            });
        }
        for (address, count) in slot_uses {
            match function[address].op {
                Op::SlotAddress(slot)
                    if count == uses[address.index()]
                        && !function.overlays.contains_key(&slot)
                        && liveness.memory(Root::Slot(slot)).is_some_and(|range| span.contains(range)) =>
                {
                    interface.own_slots.push(slot);
                }
                _ => _ = interface.values_in.insert(address),
            }
        }
        interface
    }

    fn note_var(&mut self, var: Var, access: &Op, range: Option<LiveRange>, span: LiveRange) {
        if range.is_some_and(|range| range.start < span.start) {
            self.vars_in.insert(var);
        }
        if matches!(access, Op::Set(..)) && range.is_some_and(|range| range.end > span.end) {
            self.vars_out.insert(var);
        }
    }

    /// How many scalars a call of the region passes, both ways.
    pub fn width(&self) -> usize {
        self.values_in.len() + self.vars_in.len() + self.values_out.len() + self.vars_out.len()
    }
}
