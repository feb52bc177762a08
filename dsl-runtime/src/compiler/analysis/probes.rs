//! Numbers the *probes*: the places where a thread on the CPU stops, and the accesses that the checker watches.
//!
//! The emitted code passes only a probe's number to the scheduler, which looks the rest up in the module's [`Map`].

use super::Addresses;
use crate::compiler::abi::scheduler::{self, Access, AccessKind, Event, Map, Probe, Slice};
use crate::compiler::ir::{Block, Extent, Function, Globals, Op, Param, Root, Value};
use crate::tree::{Position, Primitive};
use std::ops::Range;

/// The probes of each instruction of one function, leaving out those of its blocks.
pub(crate) struct Probes(Vec<Range<u32>>);

impl Probes {
    /// A map with no probes but the start.
    pub fn empty_map(globals: &Globals) -> Map {
        let start = Probe { position: Position { file: "", line: 0, column: 0 }, event: Event::Start };
        Map {
            probes: vec![start],
            shared: vec![0..0; globals.shared.len()],
            slices: slices(globals),
            ..Map::default()
        }
    }

    /// Adds a function's probes to the module's map.
    pub fn of(function: &Function, addresses: &Addresses, is_checked: bool, map: &mut Map) -> Self {
        let numbers = vec![0..0; function.instructions.len()];
        let mut numberer = ProbeNumberer { function, addresses, is_checked, map, numbers, loop_depth: 0 };
        numberer.block(function.body);
        Self(numberer.numbers)
    }

    pub fn numbers(&self, value: Value) -> Range<u32> {
        self.0[value.index()].clone()
    }
}

fn slices(globals: &Globals) -> Vec<Slice> {
    let slice = |(param, offset): (&Param, u64)| match *param {
        Param::Address { writable, stride, .. } => Some(Slice { offset: offset as usize, stride, writable }),
        _ => None,
    };
    globals.params.iter().zip(globals.parameter_layout().0).filter_map(slice).collect()
}

/// The accesses of an instruction that the checker must see, each with its address.
pub(crate) fn watched(function: &Function, addresses: &Addresses, value: Value) -> Vec<(Value, Access)> {
    let bytes = |value| function.type_of(value).bytes();
    let all = match function[value].op {
        Op::Load { address, align } => vec![(address, AccessKind::Read, bytes(value), align)],
        Op::Store { address, value, align } => vec![(address, AccessKind::Write, bytes(value), align)],
        Op::Copy { to, from, bytes, align } => {
            vec![(from, AccessKind::Copy, bytes, align), (to, AccessKind::Write, bytes, align)]
        }
        Op::Primitive(Primitive::Atomic(atomic), ref operands) => {
            let bytes = bytes(operands.get(1).copied().unwrap_or(value));
            vec![(operands[0], AccessKind::Atomic(atomic), bytes, bytes)]
        }
        _ => Vec::new(),
    };
    let describe = |(address, kind, bytes, align): (Value, _, u64, _)| {
        let (base, offset) = function.split_address(address);
        let root = watched_root(function, addresses.root(address))?;
        let is_safe = function.allocation(base).is_some()
            && matches!(root, scheduler::Root::Private(size) if offset.saturating_add(bytes) <= size)
            && offset.is_multiple_of(align);
        (!is_safe).then_some((address, Access { kind, extent: Extent { bytes, align }, root }))
    };
    all.into_iter().filter_map(describe).collect()
}

/// `None` for the record of a fault or a print.
fn watched_root(function: &Function, root: Root) -> Option<scheduler::Root> {
    let globals = &function.globals;
    let is_slice = |param: &&Param| matches!(param, Param::Address { .. });
    Some(match root {
        Root::Param(index) => match globals.params[index as usize] {
            Param::Bytes(extent) => scheduler::Root::Private(extent.bytes),
            _ => {
                scheduler::Root::Slice(globals.params[..index as usize].iter().filter(is_slice).count() as u32)
            }
        },
        Root::Slot(slot) => scheduler::Root::Private(function.slots[slot.index()].bytes),
        Root::Constant(constant) => {
            scheduler::Root::Private(globals.constants[constant.index()].bytes.len() as u64)
        }
        Root::Shared(shared) => scheduler::Root::Shared(shared.0),
        Root::DynamicShared => scheduler::Root::DynamicShared,
        Root::Record => return None,
        Root::Argument | Root::Unknown => scheduler::Root::Unknown,
    })
}

struct ProbeNumberer<'a> {
    function: &'a Function,
    is_checked: bool,
    addresses: &'a Addresses<'a>,
    map: &'a mut Map,
    numbers: Vec<Range<u32>>,
    /// How many loops enclose this point.
    loop_depth: usize,
}

impl ProbeNumberer<'_> {
    fn next_number(&self) -> u32 {
        self.map.probes.len() as u32
    }

    /// Gives the barriers from which control can get to the block's end.
    fn block(&mut self, block: Block) -> Vec<u32> {
        let mut passed = Vec::new();
        for &value in &self.function[block] {
            let start = self.next_number();
            let barriers = self.instruction(value);
            // In a loop, a thread that has passed a barrier may return before the next round's.
            if self.loop_depth == 0 && start < self.next_number() {
                for &barrier in &passed {
                    self.add_beyond(barrier, start..self.next_number());
                }
            }
            passed.extend(barriers);
        }
        let exits = self.function[block].last().is_some_and(|&last| self.function[last].op == Op::Exit);
        if exits { Vec::new() } else { passed }
    }

    /// Records that these probes come after a barrier.
    fn add_beyond(&mut self, barrier: u32, probes: Range<u32>) {
        if let Event::Barrier { beyond } = &mut self.map.probes[barrier as usize].event {
            match beyond.last_mut() {
                Some(last) if last.end == probes.start => last.end = probes.end,
                _ => beyond.push(probes),
            }
        }
    }

    /// Gives the barriers from which control can get past the instruction, if the checker needs them.
    fn instruction(&mut self, value: Value) -> Vec<u32> {
        let op = &self.function[value].op;
        let position = self.function[value].position;
        let first = self.next_number();
        let events = self.events(value);
        let is_barrier = matches!(events[..], [Event::Barrier { .. }]);
        self.map.probes.extend(events.into_iter().map(|event| Probe { position, event }));
        self.numbers[value.index()] = first..self.next_number();

        let mut barriers = Vec::new();
        if is_barrier && self.is_checked {
            barriers.push(first);
        }
        let outer_depth = self.loop_depth;
        if matches!(op, Op::Loop(..)) {
            self.loop_depth += 1;
        }
        op.each_block(|inner| barriers.extend(self.block(inner)));
        self.loop_depth = outer_depth;
        barriers
    }

    fn events(&mut self, value: Value) -> Vec<Event> {
        match self.function[value].op {
            Op::Primitive(Primitive::Barrier | Primitive::BarrierCount, _) => {
                vec![Event::Barrier { beyond: Vec::new() }]
            }
            Op::Primitive(Primitive::GridBarrier, _) => {
                self.map.has_grid_barrier = true;
                vec![Event::GridBarrier]
            }
            Op::Primitive(Primitive::Warp(warp), _) => vec![Event::Warp(warp)],
            Op::Yield { spins } => {
                self.map.spins |= spins;
                vec![Event::Loop { spins }]
            }
            _ if !self.is_checked => Vec::new(),
            Op::Call { .. } => vec![Event::Return],
            Op::Primitive(Primitive::Fence(ordering, scope), _) => vec![Event::Fence(ordering, scope)],
            _ => watched(self.function, self.addresses, value)
                .into_iter()
                .map(|(_, access)| Event::Access(access))
                .collect(),
        }
    }
}
