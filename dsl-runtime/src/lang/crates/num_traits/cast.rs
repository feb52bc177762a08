//! `ToPrimitive`, `FromPrimitive`, `NumCast` and `AsPrimitive`.

use std::any::TypeId;

use super::common::*;

/// `value as B`, unless `B` is an integer that cannot hold its whole part.
#[twin]
fn checked_cast<A: Primitive, B: Primitive>(value: A) -> Option<B> {
    let cast: B = value.cast();
    let fits = if host!(is_float::<B>()) {
        true
    } else if !host!(is_float::<A>()) {
        convert::<B, A>(cast) == value && (cast < B::ZERO) == (value < A::ZERO)
    } else if host!(size_of::<A>() == 8) {
        whole_part_fits::<f64, B>(value.cast())
    } else {
        whole_part_fits::<f32, B>(value.cast())
    };
    if fits { Some(cast) } else { None }
}

#[twin]
fn whole_part_fits<F: crate::Float, Integer: Primitive>(value: F) -> bool {
    value.trunc() >= host!(Integer::MIN.cast::<F>()) && value < host!(just_above::<Integer, F>())
}

/// One more than the greatest `Integer`. As a power of two it is exact in a `Float`, or infinite.
fn just_above<Integer: Primitive, Float: Primitive>() -> Float {
    let half = (Integer::MAX / (Integer::ONE + Integer::ONE) + Integer::ONE).cast::<Float>();
    half + half
}

#[twin]
fn checked_cast_of<A: Primitive, B: Primitive>(value: &A) -> Option<B> {
    checked_cast(*value)
}

/// Each row is a number, its two methods, and those of the wider number that their defaults go through.
macro_rules! casts {
    ($($t:ident $to:ident $from:ident via $wide_to:ident $wide_from:ident;)*) => {
        #[twin]
        #[diagnostic::on_unimplemented(message = "the `ToPrimitive` of `{Self}` is not device code")]
        pub trait DeviceToPrimitive: original::ToPrimitive + DeviceType {
            fn to_i64(&self) -> Option<i64>;
            fn to_u64(&self) -> Option<u64>;

            fn to_f64(&self) -> Option<f64> {
                match self.to_i64() {
                    Some(signed) => Some(signed as f64),
                    None => Some(self.to_u64()? as f64),
                }
            }

            $(fn $to(&self) -> Option<$t> {
                checked_cast(self.$wide_to()?)
            })*
        }

        #[twin]
        pub trait DeviceFromPrimitive: original::FromPrimitive + DeviceType {
            fn from_i64(value: i64) -> Option<Self>;
            fn from_u64(value: u64) -> Option<Self>;

            fn from_f64(value: f64) -> Option<Self> {
                match checked_cast(value) {
                    Some(signed) => Self::from_i64(signed),
                    None => Self::from_u64(checked_cast(value)?),
                }
            }

            $(fn $from(value: $t) -> Option<Self> {
                Self::$wide_from(checked_cast(value)?)
            })*
        }

        casts!(@primitives i64 to_i64 from_i64 u64 to_u64 from_u64 f64 to_f64 from_f64 $($t $to $from)*);
    };
    (@primitives $($t:ident $to:ident $from:ident)*) => {
        #[twin]
        impl<T: Primitive + original::ToPrimitive> DeviceToPrimitive for T {
            $(fn $to(&self) -> Option<$t> {
                same_as!(checked_cast_of)
            })*
        }

        #[twin]
        impl<T: Primitive + original::FromPrimitive> DeviceFromPrimitive for T {
            $(fn $from(value: $t) -> Option<T> {
                same_as!(checked_cast)
            })*
        }

        /// Calls the one method of `value` that gives an `N`.
        #[twin]
        fn cast_of<N: Primitive, T: DeviceToPrimitive>(value: T) -> Option<N> {
            $(if host!(TypeId::of::<N>() == TypeId::of::<$t>()) {
                return Some(convert(DeviceToPrimitive::$to(&value)?));
            })*
            // A half has no method of its own.
            Some(DeviceToPrimitive::to_f32(&value)?.cast())
        }
    };
}

casts! {
    i8 to_i8 from_i8 via to_i64 from_i64;
    i16 to_i16 from_i16 via to_i64 from_i64;
    i32 to_i32 from_i32 via to_i64 from_i64;
    i128 to_i128 from_i128 via to_i64 from_i64;
    isize to_isize from_isize via to_i64 from_i64;
    u8 to_u8 from_u8 via to_u64 from_u64;
    u16 to_u16 from_u16 via to_u64 from_u64;
    u32 to_u32 from_u32 via to_u64 from_u64;
    u128 to_u128 from_u128 via to_u64 from_u64;
    usize to_usize from_usize via to_u64 from_u64;
    f32 to_f32 from_f32 via to_f64 from_f64;
}

#[twin]
pub trait DeviceNumCast: original::NumCast + DeviceToPrimitive {
    fn from<T: DeviceToPrimitive>(value: T) -> Option<Self>;
}

#[twin]
impl<N: Primitive + original::NumCast> DeviceNumCast for N {
    fn from<T: DeviceToPrimitive>(value: T) -> Option<N> {
        same_as!(cast_of)
    }
}

#[twin]
pub trait DeviceAsPrimitive<T: DeviceType + Copy + 'static>: original::AsPrimitive<T> + DeviceType {
    fn as_(self) -> T {
        convert(self)
    }
}

#[twin]
impl<A: Primitive + original::AsPrimitive<B>, B: Primitive> DeviceAsPrimitive<B> for A {
    fn as_(self) -> B {
        self.cast()
    }
}

impl<B: Builtin> DeviceAsPrimitive<B> for bool where bool: original::AsPrimitive<B> {}
impl<B: Builtin> DeviceAsPrimitive<B> for char where char: original::AsPrimitive<B> {}
impl DeviceAsPrimitive<char> for u8 {}
