//! Splits a value into all the scalars in it, and packs those into machine words.
//!
//! Shuffles, wide accesses and inline PTX work on registers. So unlike a type's leaves, this covers arrays and
//! large records too.

use super::value::{Address, Data, Origin, RustValue};
use super::{Flow, Lowering};
use crate::compiler::ir::{Binary, Cast, Compare, Type, Value};
use crate::compiler::layout::{Kind, Layout, Ty, integer};

/// A value that is moved scalar by scalar has at most this many bytes.
const MOST_BYTES: u64 = 4096;

/// A scalar's offset and type.
pub(super) type ScalarField = (u64, Type);

fn collect_scalars(ty: &Layout, start: u64, scalars: &mut Vec<ScalarField>) {
    match (&ty.kind, &ty.leaves) {
        _ if ty.size == 0 => {}
        (_, Some(leaves)) => scalars.extend(leaves.iter().map(|&(offset, ty)| (start + offset, ty))),
        (Kind::Array(element, len), _) => {
            for index in 0..*len {
                collect_scalars(element, start + index * element.size, scalars);
            }
        }
        (Kind::Record(_, fields), _) => {
            for field in fields {
                collect_scalars(&field.ty, start + field.offset, scalars);
            }
        }
        // The variants of an enum overlap.
        _ => {
            let word = integer(ty.align.min(4)).unwrap_or(Type::I8);
            scalars.extend((0..ty.size).step_by(word.bytes() as usize).map(|offset| (start + offset, word)));
        }
    }
}

impl Lowering {
    /// The scalars of a type, without its padding.
    pub(super) fn scalar_fields(&self, ty: &Layout) -> Flow<Vec<ScalarField>> {
        if ty.size > MOST_BYTES {
            return self
                .refuse(format!("a `{ty:?}` has {} bytes, but at most {MOST_BYTES} fit registers", ty.size));
        }
        let mut scalars = Vec::new();
        collect_scalars(ty, 0, &mut scalars);
        Ok(scalars)
    }

    pub(super) fn read_scalars(&mut self, value: &RustValue, scalars: &[ScalarField]) -> Vec<Value> {
        match value.data {
            Data::Leaves(ref leaf_values) => leaf_values.clone(),
            Data::Memory(address) => self.load_scalars(address, scalars),
        }
    }

    pub(super) fn load_scalars(&mut self, from: Address, scalars: &[ScalarField]) -> Vec<Value> {
        scalars.iter().map(|&(offset, ty)| self.load(from, offset, ty)).collect()
    }

    pub(super) fn store_scalars(&mut self, to: Address, scalars: &[ScalarField], values: &[Value]) {
        for (&(offset, _), &value) in scalars.iter().zip(values) {
            self.store(to, offset, value);
        }
    }

    pub(super) fn assemble_scalars(
        &mut self,
        ty: Ty,
        scalars: &[ScalarField],
        values: Vec<Value>,
    ) -> RustValue {
        if ty.leaves.is_some() {
            return RustValue::from_leaves(ty, values);
        }
        let address = self.new_slot(ty.size, ty.align);
        self.store_scalars(address, scalars, &values);
        RustValue::in_memory(ty, address, Origin::Temporary)
    }

    /// A scalar's bits, as an integer of its size.
    pub(super) fn bits_of(&mut self, value: Value) -> Value {
        let ty = self.builder.function.type_of(value);
        let bits = integer(ty.bytes()).unwrap_or(ty);
        if ty.is_integer() {
            self.resize(value, false, bits)
        } else {
            self.builder.cast(Cast::Bits, value, bits)
        }
    }

    /// The scalar with these bits.
    pub(super) fn with_bits(&mut self, bits: Value, ty: Type) -> Value {
        match ty {
            Type::Bool => {
                let zero = self.builder.constant(0, Type::I8);
                self.builder.compare(Compare::Ne, bits, zero)
            }
            _ if ty.is_integer() => bits,
            _ => self.builder.cast(Cast::Bits, bits, ty),
        }
    }

    /// The words that a value of `size` bytes has in memory, with zeros for its padding.
    pub(super) fn pack_into_words(
        &mut self,
        scalars: &[ScalarField],
        values: &[Value],
        size: u64,
        word: Type,
    ) -> Vec<Value> {
        let pieces: Vec<_> =
            scalars.iter().zip(values).map(|(&(offset, _), &value)| (offset, self.bits_of(value))).collect();
        let starts = (0..size).step_by(word.bytes() as usize);
        starts.map(|start| self.extract_bits(&pieces, start, word)).collect()
    }

    pub(super) fn unpack_from_words(&mut self, scalars: &[ScalarField], words: &[Value]) -> Vec<Value> {
        let place = |(index, &word)| (index as u64 * self.builder.function.type_of(word).bytes(), word);
        let pieces: Vec<_> = words.iter().enumerate().map(place).collect();
        let mut values = Vec::new();
        for &(offset, ty) in scalars {
            let bits = self.extract_bits(&pieces, offset, integer(ty.bytes()).unwrap_or(ty));
            values.push(self.with_bits(bits, ty));
        }
        values
    }

    /// The integer that lies at `start`, among integers with their offsets.
    fn extract_bits(&mut self, pieces: &[(u64, Value)], start: u64, ty: Type) -> Value {
        let mut whole = self.builder.constant(0, ty);
        for &(offset, piece) in pieces {
            if offset < start + ty.bytes() && start < offset + self.builder.function.type_of(piece).bytes() {
                let piece =
                    self.builder.binary_with(Binary::LShr, piece, (8 * start.saturating_sub(offset)).into());
                let piece = self.resize(piece, false, ty);
                let piece =
                    self.builder.binary_with(Binary::Shl, piece, (8 * offset.saturating_sub(start)).into());
                whole = self.builder.binary(Binary::Or, piece, whole);
            }
        }
        whole
    }
}
