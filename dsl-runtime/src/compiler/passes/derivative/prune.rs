//! Removes all that a derivative's results do not need. This is what decides which values are saved.
//!
//! Unlike the usual removal of dead code, it takes out a store that no needed load can see, as the kernel's own results
//! are not wanted again. It also takes out a loop with nothing needed in it, as the recorded launch ran it to its end.
//! A check goes only with its loop, so every access that stays is as safe as it was.

use rustc_hash::{FxHashMap, FxHashSet};

use super::roots::Roots;
use crate::compiler::ir::{Block, Effects, Function, Op, Root, Type, Value};
use crate::tree::{Primitive, Warp};

/// The addresses that an instruction reads and writes through. To compute with an address counts as a read.
pub(super) fn accessed(function: &Function, op: &Op) -> [Option<Value>; 2] {
    match *op {
        Op::Load { address, .. } => [Some(address), None],
        Op::Cast(_, source) | Op::Compare(_, source, _) if function.type_of(source) == Type::Ptr => {
            [Some(source), None]
        }
        Op::Store { address, .. } => [None, Some(address)],
        Op::Copy { to, from, .. } => [Some(from), Some(to)],
        Op::Primitive(Primitive::Atomic(_), ref operands) => {
            [Some(operands[0]), op.effects().contains(Effects::WRITES_MEMORY).then_some(operands[0])]
        }
        _ => [None, None],
    }
}

#[derive(Default)]
pub(super) struct MemoryUses {
    pub read: FxHashSet<Root>,
    pub written: FxHashSet<Root>,
}

impl MemoryUses {
    pub fn of(function: &Function) -> Self {
        let roots = Roots::of(function);
        let mut uses = Self::default();
        function.walk(function.body, &mut |_, op| {
            let [read, written] = accessed(function, op);
            uses.read.extend(roots.at(read));
            uses.written.extend(roots.at(written));
        });
        uses
    }
}

/// Where each instruction lies in the text, and from where to where it may run again.
pub(super) struct Timeline {
    /// The places at which the instruction's outermost loop starts and ends, or twice its own.
    spans: Vec<[usize; 2]>,
}

impl Timeline {
    pub fn of(function: &Function) -> Self {
        let mut spans = vec![[0; 2]; function.instructions.len()];
        let mut place = 0;
        let mut outermost = [0; 2];
        function.walk(function.body, &mut |value, op| {
            place += 1;
            if let Op::Loop(body, _) = *op
                && place > outermost[1]
            {
                outermost = [place, place + function.size(body)];
            }
            spans[value.index()] = if place <= outermost[1] { outermost } else { [place; 2] };
        });
        Self { spans }
    }

    pub fn first(&self, value: Value) -> usize {
        self.spans[value.index()][0]
    }

    pub fn last(&self, value: Value) -> usize {
        self.spans[value.index()][1]
    }

    /// Takes out the writes that may run before a read. The earliest is last.
    fn take_before(&self, writes: &mut Vec<Value>, read: Value) -> impl Iterator<Item = Value> {
        std::iter::from_fn(move || writes.pop_if(|&mut write| self.first(write) <= self.last(read)))
    }
}

/// `results` are the allocations whose writes count. If the function `is_converged`, all lanes of a warp meet at each
/// warp operation, so one whose result is not needed can go.
pub(super) fn prune(function: &mut Function, results: &[Root], is_converged: bool) {
    let mut marker = Marker {
        function,
        roots: Roots::of(function),
        timeline: Timeline::of(function),
        results,
        is_converged,
        owners: vec![None; function.instructions.len()],
        block_owners: FxHashMap::default(),
        companions: FxHashMap::default(),
        sets: vec![Vec::new(); function.vars.len()],
        writes: FxHashMap::default(),
        pending: Vec::new(),
    };
    marker.scan(function.body, None, None);
    let live = marker.mark();
    for block in &mut function.blocks {
        block.retain(|value| live[value.index()]);
    }
}

struct Marker<'a> {
    function: &'a Function,
    roots: Roots<'a>,
    timeline: Timeline,
    results: &'a [Root],
    is_converged: bool,
    owners: Vec<Option<Value>>,
    block_owners: FxHashMap<Block, Value>,
    /// The jumps and checks that are needed once a loop or a scope is.
    companions: FxHashMap<Value, Vec<Value>>,
    /// The writes to each variable, and to each allocation, that are not yet known to be needed. The earliest is last.
    sets: Vec<Vec<Value>>,
    writes: FxHashMap<Root, Vec<Value>>,
    pending: Vec<Value>,
}

impl Marker<'_> {
    fn scan(&mut self, block: Block, owner: Option<Value>, innermost_loop: Option<Value>) {
        let function = self.function;
        for &value in &function[block] {
            self.owners[value.index()] = owner;
            let op = &function[value].op;
            match *op {
                Op::Set(var, _) => self.sets[var.index()].push(value),
                Op::Break(target) => {
                    self.companions.entry(self.block_owners[&target]).or_default().push(value)
                }
                Op::Check { .. } | Op::Assume(_) => match innermost_loop {
                    Some(owner) => self.companions.entry(owner).or_default().push(value),
                    None => self.pending.push(value),
                },
                Op::Exit => self.pending.push(value),
                Op::Primitive(Primitive::Warp(op), _) if self.is_converged && op != Warp::Sync => {}
                _ if op.is_convergent() => self.pending.push(value),
                _ => {}
            }
            for root in self.roots.at(accessed(function, op)[1]) {
                match self.results.contains(&root) {
                    true => self.pending.push(value),
                    false => self.writes.entry(root).or_default().push(value),
                }
            }
            let innermost_loop = if matches!(op, Op::Loop(..)) { Some(value) } else { innermost_loop };
            op.each_block(|inner| {
                self.block_owners.insert(inner, value);
                self.scan(inner, Some(value), innermost_loop);
            });
        }
    }

    fn mark(mut self) -> Vec<bool> {
        let function = self.function;
        self.writes.values_mut().chain(&mut self.sets).for_each(|writes| writes.reverse());
        let mut live = vec![false; function.instructions.len()];
        while let Some(value) = self.pending.pop() {
            if std::mem::replace(&mut live[value.index()], true) {
                continue;
            }
            let op = &function[value].op;
            self.pending.extend(self.owners[value.index()]);
            self.pending.extend(self.companions.remove(&value).unwrap_or_default());
            op.each_operand(|operand| self.pending.push(operand));
            if let Op::Get(var) = *op {
                self.pending.extend(self.timeline.take_before(&mut self.sets[var.index()], value));
            }
            if op.accesses_memory() {
                self.need_writes_before(value, accessed(function, op)[0]);
            }
        }
        live
    }

    /// Another thread's write that comes later in the text is ordered after this read, or else races with it.
    fn need_writes_before(&mut self, read: Value, address: Option<Value>) {
        for root in self.roots.at(address) {
            let Some(writes) = self.writes.get_mut(&root) else { continue };
            self.pending.extend(self.timeline.take_before(writes, read));
        }
    }
}
