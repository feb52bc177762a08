//! Interleaves the copies: each instruction is written once for each copy that differs in what it depends on.
//!
//! Serial code is written once for each copy too, but whole. There the bits of its mask are *fixed*, and the copies
//! that differ in other bits are still interleaved.

use super::copies::{LogicalGrid, LogicalThread, Mask, within};
use super::dependence::Dependence;
use super::drain::Drain;
use super::interior::RESTART;
use super::storage::Storage;
use crate::compiler::input::Merge;
use crate::compiler::ir::{Binary, Block, Builder, Cast, Compare, Function, Op, SiteId, Type, Value, Var};
use crate::tree::Primitive;
use rustc_hash::FxHashMap;

pub(super) struct Jam<'a> {
    new: &'a mut Builder,
    old: &'a Function,
    dependence: &'a Dependence,
    storage: &'a mut Storage,
    grid: &'a LogicalGrid,
    /// One for each copy.
    threads: Vec<LogicalThread>,
    /// The latest instances of the old values and variables, by the bits of a copy's number that they depend on.
    values: FxHashMap<(Value, u32), Value>,
    vars: FxHashMap<(Var, u32), Var>,
    /// Where a `Break` of each old block goes. An `Exit` is a `Break` of the body, and has no target if it is real.
    targets: Vec<Option<Block>>,
    /// Where a failed expectation goes.
    restart: Option<Block>,
    drain: Option<Drain>,
    /// The bits in which copies are interleaved here, and the values of the others.
    free: Mask,
    fixed: u32,
}

impl<'a> Jam<'a> {
    pub fn new(
        new: &'a mut Builder,
        old: &'a Function,
        dependence: &'a Dependence,
        storage: &'a mut Storage,
        grid: &'a LogicalGrid,
        threads: Vec<LogicalThread>,
    ) -> Self {
        Self {
            new,
            old,
            dependence,
            storage,
            grid,
            free: threads.len() as u32 - 1,
            fixed: 0,
            threads,
            values: FxHashMap::default(),
            vars: FxHashMap::default(),
            targets: vec![None; old.blocks.len()],
            restart: None,
            drain: None,
        }
    }

    /// Writes the function, after which the thread ends. A failed expectation leaves `scope`.
    pub fn run_as_fast_path(mut self, scope: Block) {
        self.restart = Some(scope);
        self.sequence(self.old.body, 0);
        if !self.has_ended() {
            self.new.effect(Op::Exit);
        }
    }

    /// Writes the function so that an exit only leaves `scope`, if there is one.
    pub fn run_within(mut self, scope: Option<Block>, drain: Option<Drain>) {
        self.drain = drain;
        self.targets[self.old.body.index()] = scope;
        self.sequence(self.old.body, 0);
    }

    fn has_ended(&self) -> bool {
        let function = &self.new.function;
        function[self.new.block].last().is_some_and(|&last| function[last].op.ends_block())
    }

    /// Writes a block's instructions from `start` on.
    fn sequence(&mut self, block: Block, start: usize) {
        for (index, &value) in self.old[block].iter().enumerate().skip(start) {
            self.new.position = self.old[value].position;
            let parting = self.dependence.serial_tail(value) & self.free;
            if parting != 0 {
                return self.serially(parting, |jam| jam.scope(block, index));
            }
            match self.dependence.serial(value) & self.free {
                0 => self.instruction(block, index),
                mask => self.serially(mask, |jam| jam.instruction(block, index)),
            }
        }
    }

    fn serially(&mut self, mask: Mask, mut write: impl FnMut(&mut Self)) {
        let outside = self.fixed;
        self.free &= !mask;
        for bits in within(mask) {
            self.fixed = outside | bits;
            write(self);
        }
        self.free |= mask;
        self.fixed = outside;
    }

    fn scope(&mut self, block: Block, start: usize) {
        let body = self.nested(block, start);
        self.new.effect(Op::Scope(body));
    }

    /// Writes a block's instructions from `start` on into a new one.
    fn nested(&mut self, block: Block, start: usize) -> Block {
        let inner = self.new.new_block();
        let outer = std::mem::replace(&mut self.new.block, inner);
        let outer_target = self.targets[block.index()].replace(inner);
        self.sequence(block, start);
        self.targets[block.index()] = outer_target;
        self.new.leave(outer)
    }

    /// One number for each different instance of an instruction that is to be written here.
    fn copies_of(&self, value: Value) -> impl Iterator<Item = u32> + use<> {
        let fixed = self.fixed;
        within(self.dependence.value(value) & self.free).map(move |bits| fixed | bits)
    }

    fn instance(&self, value: Value, copy: u32) -> Value {
        self.values[&(value, copy & self.dependence.value(value))]
    }

    fn instruction(&mut self, block: Block, index: usize) {
        let old = self.old;
        let value = old[block][index];
        match old[value].op {
            Op::If { condition, then, otherwise } => {
                let condition = self.instance(condition, self.fixed);
                let then = self.nested(then, 0);
                let otherwise = self.nested(otherwise, 0);
                self.new.effect(Op::If { condition, then, otherwise });
            }
            Op::Scope(inner) => self.scope(inner, 0),
            Op::Loop(body, unroll) => {
                let body = self.nested(body, 0);
                self.new.effect(Op::Loop(body, unroll));
            }
            Op::Break(target) => self.leave(target),
            Op::Exit => self.leave(old.body),
            Op::Check { holds, site: RESTART, .. } => self.expect(value, holds),
            Op::Check { holds, site, ref values } if self.grid.merge != Merge::NONE => {
                self.check(holds, site, values);
            }
            Op::Primitive(Primitive::Barrier, _) if let Some(drain) = self.drain => {
                drain.announce(self.new);
                self.write_instance(value, self.fixed);
            }
            // It is written with its call, which it must follow at once.
            Op::Output(..) => {}
            _ => {
                let is_output = |next: &&Value| matches!(old[**next].op, Op::Output(..));
                for copy in self.copies_of(value) {
                    self.write_instance(value, copy);
                    for &output in old[block][index + 1..].iter().take_while(is_output) {
                        self.write_instance(output, copy);
                    }
                }
            }
        }
    }

    fn leave(&mut self, block: Block) {
        self.new.effect(self.targets[block.index()].map_or(Op::Exit, Op::Break));
    }

    fn write_instance(&mut self, value: Value, copy: u32) {
        let own_bits = copy & self.dependence.value(value);
        let thread = self.threads[own_bits as usize];
        let index = match self.old[value].op {
            Op::Primitive(Primitive::ThreadIdx(axis), _) => Some(thread.thread[axis as usize]),
            Op::Primitive(Primitive::BlockIdx(axis), _) => Some(thread.block[axis as usize]),
            Op::Primitive(Primitive::GridDim(axis), _) => Some(self.grid.blocks[axis as usize]),
            _ => self.grid.is_global_x(self.old, value).then_some(thread.global_x),
        };
        if let Some(index) = index {
            self.values.insert((value, own_bits), index);
            return;
        }
        let op = match self.old[value].op.map_operands(|operand| self.instance(operand, copy)) {
            Op::Get(var) => Op::Get(self.var(var, own_bits)),
            Op::Set(var, content) => Op::Set(self.var(var, own_bits), content),
            Op::SlotAddress(slot) => Op::SlotAddress(self.storage.slot(self.new, slot, own_bits)),
            Op::SharedAddress(shared) => Op::SharedAddress(self.storage.shared(self.new, shared, own_bits)),
            Op::BeginFault { site, bytes, .. } => self.begin_fault(site, bytes, copy),
            op => op,
        };
        match self.old[value].ty {
            Some(ty) => _ = self.values.insert((value, own_bits), self.new.value(op, ty)),
            None => self.new.effect(op),
        }
    }

    fn var(&mut self, var: Var, bits: u32) -> Var {
        *self.vars.entry((var, bits)).or_insert_with(|| self.new.new_var(self.old.vars[var.index()]))
    }

    fn begin_fault(&self, site: SiteId, bytes: Value, copy: u32) -> Op {
        let LogicalThread { block, thread, .. } = self.threads[copy as usize];
        Op::BeginFault { site, bytes, indices: [block, thread].concat() }
    }

    /// Goes to the slow path unless a condition holds in every copy.
    fn expect(&mut self, check: Value, holds: Value) {
        let mut all = self.new.constant(1, Type::Bool);
        for copy in self.copies_of(check) {
            all = self.new.binary(Binary::And, all, self.instance(holds, copy));
        }
        if let Some(restart) = self.restart {
            break_unless(self.new, all, restart);
        }
        // The analyses take only so many parts of one condition.
        for copy in self.copies_of(check) {
            self.new.effect(Op::Assume(self.instance(holds, copy)));
        }
    }

    /// A check that ends just its own copy. The code here is serial in every bit.
    fn check(&mut self, holds: Value, site: SiteId, values: &[Value]) {
        let condition = self.instance(holds, self.fixed);
        let values: Vec<_> = values.iter().map(|&value| self.instance(value, self.fixed)).collect();
        let bytes = self.new.constant(8 * values.len() as u128, Type::I64);
        let begin = self.begin_fault(site, bytes, self.fixed);
        let exit = self.targets[self.old.body.index()].map_or(Op::Exit, Op::Break);
        unless(self.new, condition, |new| {
            let payload = new.value(begin, Type::Ptr);
            let address = new.cast(Cast::Bits, payload, Type::I64);
            let null = new.constant(0, Type::I64);
            let is_refused = new.compare(Compare::Eq, address, null);
            unless(new, is_refused, |new| {
                for (offset, value) in (0..).step_by(8).zip(values) {
                    let address = new.offset(payload, offset);
                    new.effect(Op::Store { address, value, align: 8 });
                }
            });
            new.effect(exit);
        });
    }
}

fn unless(new: &mut Builder, condition: Value, write: impl FnOnce(&mut Builder)) {
    let then = new.new_block();
    let otherwise = new.new_block();
    let outer = std::mem::replace(&mut new.block, otherwise);
    write(new);
    new.leave(outer);
    new.effect(Op::If { condition, then, otherwise });
}

pub(super) fn break_unless(new: &mut Builder, condition: Value, target: Block) {
    unless(new, condition, |new| new.effect(Op::Break(target)));
}
