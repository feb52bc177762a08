//! Does without the atomic on an element's adjoint, where no other thread or round uses that element.
//!
//! A store's swap is there so that only the last of several stores gets the adjoint. With just one store, a load will do.
//! And if nothing wants the adjoint of what the slice held before, it is not cleared, so a seed is never copied. A load's
//! addition becomes a store, if the adjoint is still zero.
//!
//! The proof shows that the index *determines* the thread and the round of each loop around the atomic. `row * cols + col`
//! determines both `row` and `col` if `col < cols`. Only 64-bit arithmetic is followed, and is taken not to wrap.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Access, Update, adjoint_accesses, computable_from};
use crate::compiler::analysis::{Analyses, CountedLoop, DominatingConditions};
use crate::compiler::input::Derivative;
use crate::compiler::ir::{Binary, Compare, Function, Op, Type, Value};
use crate::compiler::passes::derivative::code::AXES;
use crate::compiler::passes::derivative::interface::{Parameters, element_of};
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::tree::{Axis, Primitive};

pub(super) fn replace_atomics(old: &Function, derivative: &Derivative, parameters: &Parameters) -> Function {
    let uniform = computable_from(old, |_, _| false);
    let counters = loop_counters(old);
    let mut candidates = FxHashMap::default();
    let slices = adjoint_accesses(old, parameters);
    for (slice, accesses) in &slices {
        let element_bytes = element_of(old, parameters.slices[*slice]).1;
        let (element, _) = old.split_address(accesses[0].address);
        let mut fields = FxHashSet::default();
        let is_field = |access: &Access| {
            let (base, field) = old.split_address(access.address);
            base == element && field < element_bytes && fields.insert(field)
        };
        let only_takes = accesses.iter().all(|access| is_swap(old, access));
        let only_adds = accesses.iter().all(|access| matches!(access.update, Update::Add(_)));
        let is_fresh = derivative.slices[*slice].is_fresh;
        if (only_takes || only_adds && is_fresh) && accesses.iter().all(is_field) {
            candidates.extend(accesses.iter().map(|access| (access.instruction, (element, element_bytes))));
        }
    }
    let mut proven = FxHashSet::default();
    DominatingConditions::default().each_instruction(old, old.body, &mut |facts, value| {
        if let Op::Check { holds, .. } | Op::Assume(holds) = old[value].op {
            facts.assume(old, holds, true);
        }
        if let Some(&(element, element_bytes)) = candidates.get(&value) {
            let mut proof = Proof {
                function: old,
                derivative,
                facts,
                uniform: &uniform,
                determined: FxHashSet::default(),
            };
            let rounds = counters.get(&value).map_or(&[][..], Vec::as_slice);
            proven.extend(proof.is_exclusive(element, element_bytes, rounds).then_some(value));
        }
    });
    let whole = slices
        .iter()
        .filter(|(_, accesses)| accesses.iter().all(|access| proven.contains(&access.instruction)));
    let replaced = whole.flat_map(|(slice, accesses)| {
        accesses.iter().map(|&access| (access.instruction, (access, derivative.slices[*slice].is_varied)))
    });
    let mut pass = Replacer { rewriter: Rewriter::plain(old), replaced: replaced.collect() };
    pass.inline(old.body);
    pass.rewriter.new.finish()
}

fn is_swap(function: &Function, access: &Access) -> bool {
    access.update == Update::Take
        && matches!(function[access.instruction].op, Op::Primitive(Primitive::Atomic(_), _))
}

/// For each atomic, the value of the counter of each loop around it, if that has one.
fn loop_counters(function: &Function) -> FxHashMap<Value, Vec<Option<Value>>> {
    let analyses = Analyses::of(function);
    let mut counters = FxHashMap::<Value, Vec<_>>::default();
    function.walk(function.body, &mut |_, op| {
        let Op::Loop(body, _) = *op else { return };
        let count = CountedLoop::of(&analyses, body).map(|counted| counted.count.counter);
        let counter =
            count.filter(|counter| function.known(counter.amount) == Some(1)).map(|counter| counter.get);
        function.walk(body, &mut |value, op| {
            if let Op::Primitive(Primitive::Atomic(_), _) = op {
                counters.entry(value).or_default().push(counter);
            }
        });
    });
    counters
}

struct Proof<'a> {
    function: &'a Function,
    derivative: &'a Derivative,
    facts: &'a DominatingConditions,
    uniform: &'a FxHashSet<Value>,
    /// The values on which any two accesses to one element agree.
    determined: FxHashSet<Value>,
}

impl Proof<'_> {
    fn is_exclusive(&mut self, element: Value, element_bytes: u64, rounds: &[Option<Value>]) -> bool {
        let function = self.function;
        let mut indices = Vec::new();
        let mut address = element;
        while let Op::Offset { base, index, stride } = function[address].op
            && stride == element_bytes
        {
            indices.extend(Some(index).filter(|index| !self.uniform.contains(index)));
            address = base;
        }
        match indices[..] {
            _ if !self.uniform.contains(&address) => return false,
            [index] => self.determine(index),
            [low, high] => self.determine_digits(high, low),
            _ => return false,
        }
        for &(condition, truth) in &self.facts.truths {
            if let Op::Compare(op, a, b) = function[condition].op
                && op == if truth { Compare::Eq } else { Compare::Ne }
                && self.uniform.contains(&b)
            {
                self.determine(a);
            }
        }
        self.join_bits();
        let [along_y, along_z] = self.derivative.has_more_blocks;
        let threads = AXES.into_iter().zip(self.derivative.block).filter(|&(_, size)| size > 1);
        let blocks = AXES.into_iter().zip([true, along_y, along_z]).filter(|&(_, has_more)| has_more);
        let mut coordinates = threads
            .map(|(axis, _)| Primitive::ThreadIdx(axis))
            .chain(blocks.map(|(axis, _)| Primitive::BlockIdx(axis)));
        coordinates.all(|it| self.determined.iter().any(|&value| self.is(value, it)))
            && rounds.iter().all(|counter| counter.is_some_and(|counter| self.determined.contains(&counter)))
    }

    fn is(&self, value: Value, coordinate: Primitive) -> bool {
        matches!(self.function[value].op, Op::Primitive(primitive, _) if primitive == coordinate)
    }

    fn determine(&mut self, value: Value) {
        if self.function.type_of(value) != Type::I64 || !self.determined.insert(value) {
            return;
        }
        match self.function[value].op {
            Op::Binary(Binary::Add | Binary::Sub, a, b) if self.uniform.contains(&b) => self.determine(a),
            Op::Binary(Binary::Add | Binary::Sub, a, b) if self.uniform.contains(&a) => self.determine(b),
            Op::Binary(Binary::Add, a, b) => {
                self.determine_digits(a, b);
                self.determine_digits(b, a);
            }
            Op::Binary(Binary::Mul, a, b)
                if self.function.known(b).is_some_and(|by| (1..1 << 16).contains(&by)) =>
            {
                self.determine(a);
            }
            _ => {}
        }
    }

    /// For a sum that is determined, whose first term may be a multiple of something greater than the second.
    fn determine_digits(&mut self, high: Value, low: Value) {
        let Op::Binary(Binary::Mul, a, b) = self.function[high].op else { return };
        for (digit, radix) in [(a, b), (b, a)] {
            if self.uniform.contains(&radix) && self.is_below(low, radix) {
                self.determine(digit);
                self.determine(low);
            }
        }
    }

    fn is_below(&self, value: Value, limit: Value) -> bool {
        let function = self.function;
        let is_grid_size = match (function[limit].op.clone(), self.block_and_thread(value)) {
            (Op::Binary(Binary::Mul, blocks, threads), Some(_)) => {
                self.is(blocks, Primitive::GridDim(Axis::X))
                    && function.known(threads) == Some(self.derivative.block[0].into())
            }
            _ => false,
        };
        is_grid_size
            || self.facts.states(Compare::ULt, value, limit)
            || self.most(value).zip(function.known(limit)).is_some_and(|(most, limit)| most < limit)
    }

    /// An upper bound.
    fn most(&self, value: Value) -> Option<u128> {
        match self.function[value].op {
            Op::Primitive(Primitive::ThreadIdx(axis), _) => {
                Some(u128::from(self.derivative.block[axis as usize]) - 1)
            }
            Op::Binary(Binary::And, _, mask) => self.function.known(mask),
            Op::Binary(Binary::LShr, a, by) => self.most(a)?.checked_shr(self.function.known(by)? as u32),
            _ => None,
        }
    }

    /// The thread's index in its block, if the value is its index in the grid along x.
    fn block_and_thread(&self, value: Value) -> Option<Value> {
        let function = self.function;
        let Op::Binary(Binary::Add, a, b) = function[value].op else { return None };
        let is_start = |start: Value| {
            matches!(function[start].op, Op::Binary(Binary::Mul, block, threads)
                if self.is(block, Primitive::BlockIdx(Axis::X)) && function.known(threads) == Some(self.derivative.block[0].into()))
        };
        let pairs = [(a, b), (b, a)].into_iter();
        pairs
            .filter(|&(start, thread)| is_start(start) && self.is(thread, Primitive::ThreadIdx(Axis::X)))
            .map(|it| it.1)
            .next()
    }

    /// A value is determined if its high and its low bits are, as by a warp's index and a lane.
    fn join_bits(&mut self) {
        let function = self.function;
        let known: Vec<_> = self.determined.iter().copied().collect();
        for &high in &known {
            let Op::Binary(Binary::LShr, whole, by) = function[high].op else { continue };
            let Some(radix) = function.known(by).filter(|&by| by < 32).map(|by| 1u32 << by) else { continue };
            let thread =
                self.block_and_thread(whole).filter(|_| self.derivative.block[0].is_multiple_of(radix));
            let is_low = |&low: &Value| {
                matches!(function[low].op, Op::Binary(Binary::And, of, mask)
                    if (of == whole || Some(of) == thread) && function.known(mask) == Some((radix - 1).into()))
            };
            if known.iter().any(is_low) {
                self.determine(whole);
            }
        }
    }
}

struct Replacer<'a> {
    rewriter: Rewriter<'a>,
    /// Each atomic that goes, and whether a swap's element is to be cleared.
    replaced: FxHashMap<Value, (Access, bool)>,
}

impl<'a> Pass<'a> for Replacer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        let Some(&(access, is_cleared)) = self.replaced.get(&value) else { return self.keep(value) };
        let address = self.rewriter.value(access.address);
        if let Update::Add(term) = access.update {
            let term = self.rewriter.value(term);
            return self.rewriter.new.store(address, term);
        }
        let ty = self.rewriter.old.type_of(value);
        let adjoint = self.rewriter.new.load(address, ty);
        self.rewriter.define(value, adjoint);
        if is_cleared {
            let zero = self.rewriter.new.constant(0, ty);
            self.rewriter.new.store(address, zero);
        }
    }
}
