//! Arithmetic on one limb of a longer number.

use terrane_macros::twin;

use crate::lang::intrinsics as raw;
use crate::lang::number::Unsigned;

/// The low and high limbs of `a * b`, computed in `Wide`, which holds the whole product.
#[twin]
fn product_in<T: Unsigned, Wide>(a: T, b: T) -> (T, T) {
    let product: Wide = raw::wrapping_mul(raw::convert(a), raw::convert(b));
    (raw::convert(product), raw::convert(raw::wrapping_shr(product, T::BITS)))
}

/// The same for the widest integer, by long multiplication of its halves.
#[twin]
fn long_product(a: u128, b: u128) -> (u128, u128) {
    let low_half = |value: u128| value as u64 as u128;
    let high_half = |value: u128| raw::wrapping_shr(value, 64);
    let step = |a: u128, b: u128, carry: u128| raw::wrapping_add(raw::wrapping_mul(a, b), carry);
    let lowest = step(low_half(a), low_half(b), 0);
    let first_middle = step(high_half(a), low_half(b), high_half(lowest));
    let second_middle = step(low_half(a), high_half(b), low_half(first_middle));
    let carry = raw::wrapping_add(high_half(first_middle), high_half(second_middle));
    (raw::wrapping_mul(a, b), step(high_half(a), high_half(b), carry))
}

#[twin(CarryingMethods)]
impl<T: Unsigned> T {
    fn carrying_add(self, other: T, carry: bool) -> (T, bool) {
        let (partial, first) = self.overflowing_add(other);
        let (sum, second) = partial.overflowing_add(raw::convert(carry));
        (sum, first | second)
    }

    fn borrowing_sub(self, other: T, borrow: bool) -> (T, bool) {
        let (partial, first) = self.overflowing_sub(other);
        let (difference, second) = partial.overflowing_sub(raw::convert(borrow));
        (difference, first | second)
    }

    fn carrying_mul(self, other: T, carry: T) -> (T, T) {
        let product = match T::BITS {
            ..=32 => product_in::<T, u64>(self, other),
            64 => product_in::<T, u128>(self, other),
            _ => raw::convert(long_product(raw::convert(self), raw::convert(other))),
        };
        add_limb(product, carry)
    }

    fn carrying_mul_add(self, other: T, carry: T, addend: T) -> (T, T) {
        add_limb(self.carrying_mul(other, carry), addend)
    }
}

#[twin]
fn add_limb<T: Unsigned>((low, high): (T, T), limb: T) -> (T, T) {
    let (low, carry) = low.overflowing_add(limb);
    (low, raw::wrapping_add(high, raw::convert(carry)))
}
