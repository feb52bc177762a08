//! Shuffles and `match_any`. The hardware takes one word at a time, so a larger value is packed and sent in several.

use super::scalarise::ScalarField;
use super::value::RustValue;
use super::{Flow, Lowering};
use crate::compiler::ir::{Binary, Op, Type, Value};
use crate::tree::{Primitive, Shuffle, Warp};

impl Lowering {
    pub(super) fn shuffle(
        &mut self,
        mode: Shuffle,
        mask: &RustValue,
        value: &RustValue,
        lane: &RustValue,
    ) -> Flow<RustValue> {
        let mask = self.scalar(mask)?;
        let lane = self.scalar(lane)?;
        if self.copies_by_fields(&value.ty) {
            return self.shuffle_scalars(mode, mask, value, lane);
        }
        let (scalars, mut words) = self.split_into_words(value, Type::I32)?;
        for word in &mut words {
            *word = self.warp(Warp::Shuffle(mode), vec![mask, *word, lane]);
        }
        let values = self.unpack_from_words(&scalars, &words);
        Ok(self.assemble_scalars(value.ty.clone(), &scalars, values))
    }

    /// For a derivative, which shuffles a scalar of any type.
    fn shuffle_scalars(
        &mut self,
        mode: Shuffle,
        mask: Value,
        value: &RustValue,
        lane: Value,
    ) -> Flow<RustValue> {
        self.note_scalarised(&value.ty);
        let scalars = self.scalar_fields(&value.ty)?;
        let mut values = self.read_scalars(value, &scalars);
        for (value, &(_, ty)) in values.iter_mut().zip(&scalars) {
            let shuffle = Op::Primitive(Primitive::Warp(Warp::Shuffle(mode)), vec![mask, *value, lane]);
            *value = self.builder.value(shuffle, ty);
        }
        Ok(self.assemble_scalars(value.ty.clone(), &scalars, values))
    }

    pub(super) fn match_any(&mut self, mask: &RustValue, value: &RustValue) -> Flow<Value> {
        // The bytes that its variant does not use hold anything.
        if value.ty.holds_enum(|ty| ty.leaves.is_none()) {
            return self.refuse("`match_any` cannot compare an enum with data: pass its fields");
        }
        let mask = self.scalar(mask)?;
        let (_, words) =
            self.split_into_words(value, if value.ty.size > 4 { Type::I64 } else { Type::I32 })?;
        let mut equal = mask;
        for word in words {
            let matches = self.warp(Warp::MatchAny, vec![mask, word]);
            equal = self.builder.binary(Binary::And, matches, equal);
        }
        Ok(equal)
    }

    fn split_into_words(&mut self, value: &RustValue, word: Type) -> Flow<(Vec<ScalarField>, Vec<Value>)> {
        let scalars = self.scalar_fields(&value.ty)?;
        let values = self.read_scalars(value, &scalars);
        let words = self.pack_into_words(&scalars, &values, value.ty.size, word);
        Ok((scalars, words))
    }

    fn warp(&mut self, op: Warp, operands: Vec<Value>) -> Value {
        self.builder.value(Op::Primitive(Primitive::Warp(op), operands), Type::I32)
    }
}
