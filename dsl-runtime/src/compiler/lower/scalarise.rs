//! Splits a value into all the scalars in it, and packs those into machine words.
//!
//! Shuffles, wide accesses and inline PTX work on registers. So unlike a type's leaves, this covers arrays and
//! large records too.

use super::value::{Address, Data, Origin, Val};
use super::{Flow, Lowering};
use crate::compiler::ir::{Binary, Cast, Compare, Type, Value};
use crate::compiler::layout::{Kind, Layout, Ty, integer};

/// A value that is moved scalar by scalar has at most this many bytes.
const MOST_BYTES: u64 = 4096;

/// A scalar's offset and type.
pub(super) type Cell = (u64, Type);

fn gather(ty: &Layout, start: u64, cells: &mut Vec<Cell>) {
    match (&ty.kind, &ty.leaves) {
        _ if ty.size == 0 => {}
        (_, Some(leaves)) => cells.extend(leaves.iter().map(|&(offset, ty)| (start + offset, ty))),
        (Kind::Array(element, len), _) => {
            for index in 0..*len {
                gather(element, start + index * element.size, cells);
            }
        }
        (Kind::Record(_, fields), _) => {
            for field in fields {
                gather(&field.ty, start + field.offset, cells);
            }
        }
        // The variants of an enum overlap.
        _ => {
            let word = integer(ty.align.min(4)).unwrap_or(Type::I8);
            cells.extend((0..ty.size).step_by(word.bytes() as usize).map(|offset| (start + offset, word)));
        }
    }
}

impl Lowering {
    /// The scalars of a type, without its padding.
    pub(super) fn cells(&self, ty: &Layout) -> Flow<Vec<Cell>> {
        if ty.size > MOST_BYTES {
            return self
                .refuse(format!("a `{ty:?}` has {} bytes, but at most {MOST_BYTES} fit registers", ty.size));
        }
        let mut cells = Vec::new();
        gather(ty, 0, &mut cells);
        Ok(cells)
    }

    pub(super) fn take_cells(&mut self, val: &Val, cells: &[Cell]) -> Vec<Value> {
        match val.data {
            Data::Parts(ref parts) => parts.clone(),
            Data::Memory(address) => self.load_cells(address, cells),
        }
    }

    pub(super) fn load_cells(&mut self, from: Address, cells: &[Cell]) -> Vec<Value> {
        cells.iter().map(|&(offset, ty)| self.load(from, offset, ty)).collect()
    }

    pub(super) fn store_cells(&mut self, to: Address, cells: &[Cell], values: &[Value]) {
        for (&(offset, _), &value) in cells.iter().zip(values) {
            self.store(to, offset, value);
        }
    }

    pub(super) fn join_cells(&mut self, ty: Ty, cells: &[Cell], values: Vec<Value>) -> Val {
        if ty.leaves.is_some() {
            return Val::parts(ty, values);
        }
        let address = self.new_slot(ty.size, ty.align);
        self.store_cells(address, cells, &values);
        Val::memory(ty, address, Origin::Temporary)
    }

    /// A scalar's bits, as an integer of its size.
    pub(super) fn bits_of(&mut self, value: Value) -> Value {
        let ty = self.b.function.type_of(value);
        let bits = integer(ty.bytes()).unwrap_or(ty);
        if ty.is_integer() { self.resize(value, false, bits) } else { self.b.cast(Cast::Bits, value, bits) }
    }

    /// The scalar with these bits.
    pub(super) fn with_bits(&mut self, bits: Value, ty: Type) -> Value {
        match ty {
            Type::Bool => {
                let zero = self.b.constant(0, Type::I8);
                self.b.compare(Compare::Ne, bits, zero)
            }
            _ if ty.is_integer() => bits,
            _ => self.b.cast(Cast::Bits, bits, ty),
        }
    }

    /// The words that a value of `size` bytes has in memory, with zeros for its padding.
    pub(super) fn pack_cells(
        &mut self,
        cells: &[Cell],
        values: &[Value],
        size: u64,
        word: Type,
    ) -> Vec<Value> {
        let pieces: Vec<_> =
            cells.iter().zip(values).map(|(&(offset, _), &value)| (offset, self.bits_of(value))).collect();
        let starts = (0..size).step_by(word.bytes() as usize);
        starts.map(|start| self.window(&pieces, start, word)).collect()
    }

    pub(super) fn unpack_cells(&mut self, cells: &[Cell], words: &[Value]) -> Vec<Value> {
        let place = |(index, &word)| (index as u64 * self.b.function.type_of(word).bytes(), word);
        let pieces: Vec<_> = words.iter().enumerate().map(place).collect();
        let mut values = Vec::new();
        for &(offset, ty) in cells {
            let bits = self.window(&pieces, offset, integer(ty.bytes()).unwrap_or(ty));
            values.push(self.with_bits(bits, ty));
        }
        values
    }

    /// The integer that lies at `start`, among integers with their offsets.
    fn window(&mut self, pieces: &[(u64, Value)], start: u64, ty: Type) -> Value {
        let mut whole = self.b.constant(0, ty);
        for &(offset, piece) in pieces {
            if offset < start + ty.bytes() && start < offset + self.b.function.type_of(piece).bytes() {
                let piece =
                    self.b.binary_with(Binary::LShr, piece, (8 * start.saturating_sub(offset)).into());
                let piece = self.resize(piece, false, ty);
                let piece = self.b.binary_with(Binary::Shl, piece, (8 * offset.saturating_sub(start)).into());
                whole = self.b.binary(Binary::Or, piece, whole);
            }
        }
        whole
    }
}
