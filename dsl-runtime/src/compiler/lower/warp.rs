//! Shuffles and `match_any`. The hardware takes one word at a time, so a larger value is packed and sent in several.

use super::scalarise::Cell;
use super::value::Val;
use super::{Flow, Lowering};
use crate::compiler::ir::{Binary, Op, Type, Value};
use crate::tree::{Primitive, Shuffle, Warp};

impl Lowering {
    pub(super) fn shuffle(&mut self, mode: Shuffle, mask: &Val, value: &Val, lane: &Val) -> Flow<Val> {
        let mask = self.scalar(mask)?;
        let lane = self.scalar(lane)?;
        let (cells, mut words) = self.words(value, Type::I32)?;
        for word in &mut words {
            *word = self.warp(Warp::Shuffle(mode), vec![mask, *word, lane]);
        }
        let values = self.unpack_cells(&cells, &words);
        Ok(self.join_cells(value.ty.clone(), &cells, values))
    }

    pub(super) fn match_any(&mut self, mask: &Val, value: &Val) -> Flow<Value> {
        // The bytes that its variant does not use hold anything.
        if value.ty.holds_enum(|ty| ty.leaves.is_none()) {
            return self.refuse("`match_any` cannot compare an enum with data: pass its fields");
        }
        let mask = self.scalar(mask)?;
        let (_, words) = self.words(value, if value.ty.size > 4 { Type::I64 } else { Type::I32 })?;
        let mut equal = mask;
        for word in words {
            let matches = self.warp(Warp::MatchAny, vec![mask, word]);
            equal = self.b.binary(Binary::And, matches, equal);
        }
        Ok(equal)
    }

    fn words(&mut self, value: &Val, word: Type) -> Flow<(Vec<Cell>, Vec<Value>)> {
        let cells = self.cells(&value.ty)?;
        let values = self.take_cells(value, &cells);
        let words = self.pack_cells(&cells, &values, value.ty.size, word);
        Ok((cells, words))
    }

    fn warp(&mut self, op: Warp, operands: Vec<Value>) -> Value {
        self.b.value(Op::Primitive(Primitive::Warp(op), operands), Type::I32)
    }
}
