//! `mem::swap`. A large value is swapped piece by piece in a loop, so that it needs no temporary of its own size.

use super::value::RustValue;
use super::{Flow, Lowering};
use crate::compiler::ir::{Op, Type};

/// A larger value is swapped in pieces.
const MOST_WHOLE_BYTES: u64 = 256;
const MOST_PIECE_BYTES: u64 = 32;

impl Lowering {
    pub(super) fn swap(&mut self, a: &RustValue, b: &RustValue) -> Flow<RustValue> {
        let a = self.deref(a)?;
        let b = self.deref(b)?;
        let first = self.address(&a);
        let second = self.address(&b);
        if a.ty.size <= MOST_WHOLE_BYTES || self.copies_by_fields(&a.ty) {
            let old_b = self.read(b);
            let old_a = self.read(a);
            self.write(first, &old_b);
            self.write(second, &old_a);
            return Ok(self.unit());
        }
        let align = a.ty.align;
        let bytes = align.max(1 << (a.ty.size | MOST_PIECE_BYTES).trailing_zeros());
        let spare = self.new_slot(bytes, align).pointer;
        let pieces = self.index_constant(a.ty.size / bytes);
        self.counted_loop(pieces, |this, index| {
            let first =
                this.builder.value(Op::Offset { base: first.pointer, index, stride: bytes }, Type::Ptr);
            let second =
                this.builder.value(Op::Offset { base: second.pointer, index, stride: bytes }, Type::Ptr);
            for (to, from) in [(spare, first), (first, second), (second, spare)] {
                this.builder.effect(Op::Copy { to, from, bytes, align });
            }
            Ok(())
        })?;
        Ok(self.unit())
    }
}
