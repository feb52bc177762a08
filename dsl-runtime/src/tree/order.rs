//! Whether the operands of a compound assignment are primitives *as the code is written*.
//!
//! Only then does Rust evaluate the right side first. In generic code it starts on the left, whatever the
//! types turn out to be. Method look-up tells the two apart: it takes [`WrittenAsPrimitives`] where that
//! applies, and otherwise borrows once more to find [`WrittenOtherwise`].

use super::Slot;

/// No public trait implies this one, so no type parameter has it.
pub trait BuiltIn {}

macro_rules! built_in {
    ($($t:ty)*) => { $(impl BuiltIn for $t {})* };
}
built_in!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool);

/// Answers with the type `bool`.
pub trait WrittenAsPrimitives {
    fn operands(&self) -> bool {
        true
    }
}

impl<A: BuiltIn, B: BuiltIn> WrittenAsPrimitives for (Slot<A>, Slot<B>) {}

/// Answers with the type `()`.
pub trait WrittenOtherwise {
    fn operands(&self) {}
}

impl<A: ?Sized, B> WrittenOtherwise for &(Slot<A>, Slot<B>) {}
