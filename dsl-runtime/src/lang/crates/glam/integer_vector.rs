//! The methods of vectors of integers.

use super::common::*;
use super::mask::compare;
use crate::lang::number::{Int, Signed, Unsigned};

/// Applies a checked operation to each pair of lanes.
#[twin]
fn checked<V: Lanes, W: Lanes>(
    a: V,
    b: W,
    operation: impl Fn(V::Lane, W::Lane) -> Option<V::Lane>,
) -> Option<V> {
    let mut has_failed = false;
    let result = zip(a, b, |a, b| match operation(a, b) {
        Some(lane) => lane,
        None => {
            has_failed = true;
            a
        }
    });
    if has_failed { None } else { Some(result) }
}

/// The distance between each pair of lanes.
#[twin]
fn distances<T: Int, V: IntVector<Lane = T>>(a: V, b: V) -> V::Unsigned {
    zip(a, b, |a, b| a.abs_diff(b))
}

macro_rules! integer_methods {
    ($($lanewise:ident)*; $($checked:ident)*) => {
        #[twin(IntVecMethods)]
        impl<T: Int, V: IntVector<Lane = T>> V {
            $(fn $lanewise(self, other: V) -> V {
                zip(self, other, |a, b| a.$lanewise(b))
            })*

            $(fn $checked(self, other: V) -> Option<V> {
                checked(self, other, |a, b| a.$checked(b))
            })*

            fn manhattan_distance(self, other: V) -> T::Unsigned {
                convert(reduce(distances(self, other), |a, b| a + b))
            }

            fn checked_manhattan_distance(self, other: V) -> Option<T::Unsigned> {
                let mut sum = Some(<T::Unsigned as crate::Scalar>::ZERO);
                let _: V = zip(self, other, |a, b| {
                    sum = sum.and_then(|sum| sum.checked_add(a.abs_diff(b)));
                    a
                });
                sum
            }

            fn chebyshev_distance(self, other: V) -> T::Unsigned {
                convert(reduce(distances(self, other), |a, b| a.max(b)))
            }
        }
    };
}

integer_methods! {
    wrapping_add wrapping_sub wrapping_mul wrapping_div saturating_add saturating_sub saturating_mul saturating_div
        div_euclid rem_euclid;
    checked_add checked_sub checked_mul checked_div
}

#[twin(SignedVecMethods)]
impl<T: Signed, V: SignedVector<Lane = T>> V {
    fn abs(self) -> V {
        map(self, |lane| lane.abs())
    }

    fn signum(self) -> V {
        map(self, |lane| lane.signum())
    }

    fn is_negative_bitmask(self) -> u32 {
        bitmask(self, |lane| lane.is_negative())
    }

    fn is_negative_mask(self) -> V::Mask {
        compare(self, self, |lane, _| lane.is_negative())
    }

    fn checked_add_unsigned(self, other: V::Unsigned) -> Option<V> {
        checked(self, other, |a, b| a.checked_add_unsigned(convert(b)))
    }

    fn checked_sub_unsigned(self, other: V::Unsigned) -> Option<V> {
        checked(self, other, |a, b| a.checked_sub_unsigned(convert(b)))
    }

    fn wrapping_add_unsigned(self, other: V::Unsigned) -> V {
        self.wrapping_add(convert(other))
    }

    fn wrapping_sub_unsigned(self, other: V::Unsigned) -> V {
        self.wrapping_sub(convert(other))
    }

    fn saturating_add_unsigned(self, other: V::Unsigned) -> V {
        zip(self, other, |a, b| a.checked_add_unsigned(convert(b)).unwrap_or(T::MAX))
    }

    fn saturating_sub_unsigned(self, other: V::Unsigned) -> V {
        zip(self, other, |a, b| a.checked_sub_unsigned(convert(b)).unwrap_or(T::MIN))
    }
}

#[twin(UnsignedVecMethods)]
impl<T: Unsigned, V: UnsignedVector<Lane = T>> V {
    fn checked_add_signed(self, other: V::Signed) -> Option<V> {
        checked(self, other, |a, b| a.checked_add_signed(convert(b)))
    }

    fn wrapping_add_signed(self, other: V::Signed) -> V {
        self.wrapping_add(convert(other))
    }

    fn saturating_add_signed(self, other: V::Signed) -> V {
        zip(self, other, |a, b| a.saturating_add_signed(convert(b)))
    }
}
