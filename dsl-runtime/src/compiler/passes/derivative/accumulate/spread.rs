//! Lets the host give a short slice's adjoint several copies, so that all blocks do not queue for the same few words.
//!
//! A block adds to one copy, and the host adds up the copies afterwards. That is sound for an adjoint that the kernel does
//! nothing but add to. The number of copies is a parameter, so one kernel serves all sizes.

use rustc_hash::FxHashMap;

use super::{Update, adjoint_accesses, computable_from, is_block_index};
use crate::compiler::ir::{Binary, Function, Op, Type, Value};
use crate::compiler::passes::derivative::interface::{Extra, Parameters, element_of};
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::tree::{Axis, Primitive};

pub(super) fn spread_over_copies(old: &Function, parameters: &mut Parameters) -> Function {
    let same_in_block = computable_from(old, |_, op| is_block_index(op));
    let mut rewriter = Rewriter::plain(old);
    let mut starts = FxHashMap::default();
    for (slice, accesses) in adjoint_accesses(old, parameters) {
        let ty = old.type_of(accesses[0].instruction);
        let (align, element_bytes) = element_of(old, parameters.slices[slice]);
        let only_adds = accesses
            .iter()
            .all(|access| matches!(access.update, Update::Add(term) if old.type_of(term) == ty));
        // A block makes just one addition to an address that all its threads share.
        let is_summed = accesses.iter().all(|access| same_in_block.contains(&access.address));
        let adjoint = parameters.param(Extra::Derivative(slice));
        let Some(adjoint) = adjoint.filter(|_| only_adds && !is_summed && align >= ty.bytes()) else {
            continue;
        };

        let new = &mut rewriter.new;
        let copies = parameters.number(new, Extra::Copies { slice, has_doubles: ty == Type::F64 });
        let mask = new.binary_with(Binary::Sub, copies, 1);
        let block = new.primitive(Primitive::BlockIdx(Axis::X), &[], Type::I64);
        let copy = new.binary(Binary::And, block, mask);
        let len = new.value(Op::Param(parameters.slices[slice] + 1), Type::I64);
        let skipped = new.binary(Binary::Mul, copy, len);
        let first = new.value(Op::Param(adjoint), Type::Ptr);
        starts.insert(adjoint, new.element(first, skipped, element_bytes));
    }
    let mut pass = Spreader { rewriter, starts };
    pass.inline(old.body);
    pass.rewriter.new.finish()
}

struct Spreader<'a> {
    rewriter: Rewriter<'a>,
    /// Where this block's copy starts, by the parameter of each adjoint that has copies.
    starts: FxHashMap<u32, Value>,
}

impl<'a> Pass<'a> for Spreader<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        match self.rewriter.old[value].op {
            Op::Param(param) if let Some(&start) = self.starts.get(&param) => {
                self.rewriter.define(value, start)
            }
            _ => self.keep(value),
        }
    }
}
