//! Moves lanes and bits within vectors, which are just lists of leaves.

use terrane_ir::{Binary, Cast, Compare};

use super::Result;
use super::cursor::Cursor;
use super::function::{Reader, Typed};
use super::types::{Scalar, Ty};
use crate::ssa::Operand;

impl<'a> Reader<'a> {
    pub(super) fn extract_lane(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Operand>> {
        let lanes = self.typed(cursor)?.leaves;
        let index = self.scalar(cursor)?;
        let mut chosen = lanes[0];
        for (number, &lane) in lanes.iter().enumerate().skip(1) {
            let is_chosen = self.is_lane(index, number);
            chosen = self.builder.select(is_chosen, lane, chosen);
        }
        Ok(vec![chosen])
    }

    pub(super) fn insert_lane(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Operand>> {
        let mut lanes = self.typed(cursor)?.leaves;
        let inserted = self.scalar(cursor)?;
        let index = self.scalar(cursor)?;
        for (number, lane) in lanes.iter_mut().enumerate() {
            let is_chosen = self.is_lane(index, number);
            *lane = self.builder.select(is_chosen, inserted, *lane);
        }
        Ok(lanes)
    }

    fn is_lane(&mut self, index: Operand, number: usize) -> Operand {
        let index = self.widened(index);
        self.builder.compare(Compare::Eq, index, crate::ssa::word(number as u64))
    }

    pub(super) fn shuffle(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Operand>> {
        let lanes = [self.typed(cursor)?.leaves, self.typed(cursor)?.leaves].concat();
        let pick = |index: Operand| match index {
            Operand::Const(_, index) => lanes.get(index as usize).copied(),
            _ => None,
        };
        self.typed(cursor)?
            .leaves
            .into_iter()
            .map(pick)
            .collect::<Option<_>>()
            .ok_or_else(|| cursor.unknown())
    }

    /// The same bits as another scalar or vector. The first lane has the lowest.
    pub(super) fn reinterpret(&mut self, from: &Typed, to: &Ty) -> Vec<Operand> {
        let from_bits = from.lane().bits();
        let sources: Vec<_> = from.leaves.iter().map(|&leaf| self.builder.bits_of(leaf)).collect();
        let mut lanes = Vec::new();
        for (index, (_, lane)) in (0..).zip(to.leaves()) {
            let start = index * lane.bits();
            let integer = Scalar::Int(lane.bits());
            let mut bits = Operand::Const(integer.container(), 0);
            for source in start / from_bits..(start + lane.bits()).div_ceil(from_bits) {
                let source_start = source * from_bits;
                let part = sources[source as usize];
                let part =
                    self.builder.binary_with(Binary::LShr, part, start.saturating_sub(source_start).into());
                let part = self.wrapped(part, integer);
                let part =
                    self.builder.binary_with(Binary::Shl, part, source_start.saturating_sub(start).into());
                bits = self.builder.binary(Binary::Or, bits, part);
            }
            let bits = self.wrapped(bits, integer);
            lanes.push(if lane == integer {
                bits
            } else {
                self.builder.cast(Cast::Bits, bits, lane.container())
            });
        }
        lanes
    }

    /// `llvm.vector.reduce.*`, from the first lane to the last. A sum or a product of floats has a start before those.
    pub(super) fn reduce(&mut self, name: &str, operands: &[Typed]) -> Option<Operand> {
        let ty = operands.first()?.lane();
        let mut lanes = operands.iter().flat_map(|operand| operand.leaves.iter().copied());
        let first = lanes.next()?;
        lanes.try_fold(first, |sum, lane| match name {
            "fadd" => Some(self.builder.binary(Binary::FAdd, sum, lane)),
            "fmul" => Some(self.builder.binary(Binary::FMul, sum, lane)),
            "fmin" | "fmax" => self.float_function(name, ty, &[sum, lane]),
            "umin" | "umax" | "smin" | "smax" => self.integer_function(name, ty, &[sum, lane]),
            _ => self.integer_binary(name, ty, sum, lane),
        })
    }
}
