//! Numbers the places where a thread on the CPU stops, and the accesses that the checker watches.

use crate::compiler::abi::scheduler::{Access, AccessKind, Event, Map, Probe, Root, Slice};
use crate::compiler::ir::{Block, Extent, Kernel, Op, Param, Value};
use crate::tree::{Position, Primitive};
use std::ops::Range;

pub(crate) struct Probes {
    pub map: Map,
    /// The probes of each instruction, leaving out those of its blocks.
    numbers: Vec<Range<u32>>,
}

impl Probes {
    pub fn of(kernel: &Kernel, is_checked: bool) -> Self {
        let start = Probe { position: Position { file: "", line: 0, column: 0 }, event: Event::Start };
        let map = Map {
            probes: vec![start],
            shared: vec![0..0; kernel.shared.len()],
            slices: slices(kernel),
            ..Map::default()
        };
        let found = Self { map, numbers: vec![0..0; kernel.instructions.len()] };
        let mut survey = Survey { kernel, is_checked, found, loops: 0 };
        survey.block(kernel.body);
        survey.found
    }

    pub fn numbers(&self, value: Value) -> Range<u32> {
        self.numbers[value.index()].clone()
    }
}

fn slices(kernel: &Kernel) -> Vec<Slice> {
    let slice = |(param, offset): (&Param, u64)| match *param {
        Param::Address { writable, stride, .. } => Some(Slice { offset: offset as usize, stride, writable }),
        _ => None,
    };
    kernel.params.iter().zip(kernel.parameter_layout().0).filter_map(slice).collect()
}

/// The accesses of an instruction that the checker must see, each with its address.
pub(crate) fn watched(kernel: &Kernel, value: Value) -> Vec<(Value, Access)> {
    let bytes = |value| kernel.type_of(value).bytes();
    let all = match kernel[value].op {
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
        let (base, offset) = kernel.split_address(address);
        let root = root(kernel, address)?;
        let is_safe = base == kernel.root(address)
            && matches!(root, Root::Private(size) if offset.saturating_add(bytes) <= size)
            && offset.is_multiple_of(align);
        (!is_safe).then_some((address, Access { kind, extent: Extent { bytes, align }, root }))
    };
    all.into_iter().filter_map(describe).collect()
}

/// `None` for the record of a fault or a print.
fn root(kernel: &Kernel, address: Value) -> Option<Root> {
    Some(match kernel[kernel.root(address)].op {
        Op::Param(index) => match kernel.params[index as usize] {
            Param::Address { .. } => {
                let before = &kernel.params[..index as usize];
                Root::Slice(
                    before.iter().filter(|param| matches!(param, Param::Address { .. })).count() as u32
                )
            }
            Param::Bytes(extent) => Root::Private(extent.bytes),
            _ => Root::Unknown,
        },
        Op::SlotAddress(slot) => Root::Private(kernel.slots[slot.index()].bytes),
        Op::ConstantAddress(constant) => Root::Private(kernel.constants[constant.index()].bytes.len() as u64),
        Op::SharedAddress(shared) => Root::Shared(shared.0),
        Op::Primitive(Primitive::DynamicShared(_), _) => Root::DynamicShared,
        Op::BeginFault { .. } | Op::BeginPrint { .. } => return None,
        _ => Root::Unknown,
    })
}

struct Survey<'a> {
    kernel: &'a Kernel,
    is_checked: bool,
    found: Probes,
    /// How many loops enclose this point.
    loops: usize,
}

impl Survey<'_> {
    fn next(&self) -> u32 {
        self.found.map.probes.len() as u32
    }

    /// Gives the barriers from which control can get to the block's end.
    fn block(&mut self, block: Block) -> Vec<u32> {
        let mut passed = Vec::new();
        for &value in &self.kernel[block] {
            let start = self.next();
            let barriers = self.instruction(value);
            // In a loop, a thread that has passed a barrier may return before the next round's.
            if self.loops == 0 && start < self.next() {
                passed.iter().for_each(|&barrier| self.extend(barrier, start..self.next()));
            }
            passed.extend(barriers);
        }
        let exits = self.kernel[block].last().is_some_and(|&last| self.kernel[last].op == Op::Exit);
        if exits { Vec::new() } else { passed }
    }

    fn extend(&mut self, barrier: u32, probes: Range<u32>) {
        if let Event::Barrier { beyond } = &mut self.found.map.probes[barrier as usize].event {
            match beyond.last_mut() {
                Some(last) if last.end == probes.start => last.end = probes.end,
                _ => beyond.push(probes),
            }
        }
    }

    fn instruction(&mut self, value: Value) -> Vec<u32> {
        let (op, position, first) = (&self.kernel[value].op, self.kernel[value].position, self.next());
        let events = self.events(value);
        let is_barrier = matches!(events[..], [Event::Barrier { .. }]);
        self.found.map.probes.extend(events.into_iter().map(|event| Probe { position, event }));
        self.found.numbers[value.index()] = first..self.next();
        let mut barriers = Vec::from_iter((is_barrier && self.is_checked).then_some(first));
        let is_loop = usize::from(matches!(op, Op::Loop(..)));
        self.loops += is_loop;
        op.each_block(|inner| barriers.extend(self.block(inner)));
        self.loops -= is_loop;
        barriers
    }

    fn events(&mut self, value: Value) -> Vec<Event> {
        match self.kernel[value].op {
            Op::Primitive(Primitive::Barrier | Primitive::BarrierCount, _) => {
                vec![Event::Barrier { beyond: Vec::new() }]
            }
            Op::Primitive(Primitive::GridBarrier, _) => {
                self.found.map.has_grid_barrier = true;
                vec![Event::GridBarrier]
            }
            Op::Primitive(Primitive::Warp(warp), _) => vec![Event::Warp(warp)],
            Op::Yield { spins } => {
                self.found.map.spins |= spins;
                vec![Event::Loop { spins }]
            }
            _ if !self.is_checked => Vec::new(),
            Op::Primitive(Primitive::Fence(ordering, scope), _) => vec![Event::Fence(ordering, scope)],
            _ => watched(self.kernel, value).into_iter().map(|(_, access)| Event::Access(access)).collect(),
        }
    }
}
