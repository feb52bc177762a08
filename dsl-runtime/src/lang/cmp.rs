//! The twins of the comparison traits, and the facts that find them.

use std::cmp::{Ordering, Reverse};

use terrane_macros::{foreign, twin};

use crate::tree::{DeviceType, Fact, Slot, any, body_of};

#[foreign]
#[derive(Clone, PartialEq, PartialOrd, Ord)]
#[repr(i8)]
enum Ordering {
    Less = -1,
    Equal,
    Greater,
}

/// The defaults of the required methods serve scalars, whose operators the lowering computes itself.
#[twin]
#[diagnostic::on_unimplemented(
    message = "comparing `{Self}` with `{B}` is not device code",
    note = "derive `PartialEq` together with `DeviceType`, or put `#[device]` on the `impl`"
)]
pub trait DevicePartialEq<B: DeviceType + ?Sized = Self>: PartialEq<B> + DeviceType {
    fn eq(&self, other: &B) -> bool {
        *self == *other
    }

    fn ne(&self, other: &B) -> bool {
        !(*self == *other)
    }
}

#[twin]
#[diagnostic::on_unimplemented(
    message = "ordering `{Self}` and `{B}` is not device code",
    note = "derive `PartialOrd` together with `DeviceType`, or put `#[device]` on the `impl`"
)]
pub trait DevicePartialOrd<B: DeviceType + ?Sized = Self>: PartialOrd<B> + DevicePartialEq<B> {
    fn partial_cmp(&self, other: &B) -> Option<Ordering> {
        if *self < *other {
            Some(Ordering::Less)
        } else if *self > *other {
            Some(Ordering::Greater)
        } else if *self == *other {
            Some(Ordering::Equal)
        } else {
            None
        }
    }

    fn lt(&self, other: &B) -> bool {
        matches!(DevicePartialOrd::partial_cmp(self, other), Some(Ordering::Less))
    }

    fn le(&self, other: &B) -> bool {
        matches!(DevicePartialOrd::partial_cmp(self, other), Some(Ordering::Less | Ordering::Equal))
    }

    fn gt(&self, other: &B) -> bool {
        matches!(DevicePartialOrd::partial_cmp(self, other), Some(Ordering::Greater))
    }

    fn ge(&self, other: &B) -> bool {
        matches!(DevicePartialOrd::partial_cmp(self, other), Some(Ordering::Greater | Ordering::Equal))
    }
}

#[twin]
#[diagnostic::on_unimplemented(
    message = "the total order of `{Self}` is not device code",
    note = "derive `Ord` together with `DeviceType`, or put `#[device]` on the `impl`"
)]
pub trait DeviceOrd: Ord + DevicePartialOrd {
    fn cmp(&self, other: &Self) -> Ordering {
        if *self < *other {
            Ordering::Less
        } else if *self > *other {
            Ordering::Greater
        } else {
            Ordering::Equal
        }
    }

    fn min(self, other: Self) -> Self
    where
        Self: Sized,
    {
        if other < self { other } else { self }
    }

    fn max(self, other: Self) -> Self
    where
        Self: Sized,
    {
        if other < self { self } else { other }
    }

    fn clamp(self, min: Self, max: Self) -> Self
    where
        Self: Sized,
    {
        require!(min <= max, "assertion failed: min <= max");
        if self < min {
            min
        } else if self > max {
            max
        } else {
            self
        }
    }
}

macro_rules! scalars {
    ($($t:ty)*) => {$(impl DevicePartialEq for $t {} impl DevicePartialOrd for $t {})*};
}
scalars!(f32 f64 bool char);

impl DeviceOrd for bool {}
impl DeviceOrd for char {}

macro_rules! integers {
    ($($t:ty)*) => {$(
        scalars!($t);

        #[twin]
        impl DeviceOrd for $t {
            fn clamp(self, min: Self, max: Self) -> Self {
                clamp_integer(self, min, max)
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

#[twin]
fn clamp_integer<T: DeviceOrd + std::fmt::Debug>(value: T, min: T, max: T) -> T {
    assert!(min <= max, "min > max. min = {min:?}, max = {max:?}");
    value.max(min).min(max)
}

#[twin(OrderingMethods)]
impl Ordering {
    fn is_eq(self) -> bool {
        self as i8 == 0
    }

    fn is_ne(self) -> bool {
        self as i8 != 0
    }

    fn is_lt(self) -> bool {
        (self as i8) < 0
    }

    fn is_le(self) -> bool {
        self as i8 <= 0
    }

    fn is_gt(self) -> bool {
        self as i8 > 0
    }

    fn is_ge(self) -> bool {
        self as i8 >= 0
    }

    fn reverse(self) -> Ordering {
        Ord::cmp(&0, &(self as i8))
    }

    fn then(self, other: Ordering) -> Ordering {
        if self.is_eq() { other } else { self }
    }

    fn then_with<F: FnOnce() -> Ordering>(self, other: F) -> Ordering {
        if self.is_eq() { other() } else { self }
    }
}

#[foreign]
#[derive(Clone, PartialEq)]
struct Reverse<T>(T);

#[twin]
impl<T: DevicePartialOrd> DevicePartialOrd for Reverse<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        T::partial_cmp(&other.0, &self.0)
    }
}

#[twin]
impl<T: DeviceOrd> DeviceOrd for Reverse<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        T::cmp(&other.0, &self.0)
    }
}

/// The twins of the functions in `std::cmp`.
pub mod functions {
    use super::{DeviceOrd, twin};

    #[twin]
    pub fn min<T: DeviceOrd>(a: T, b: T) -> T {
        T::min(a, b)
    }

    #[twin]
    pub fn max<T: DeviceOrd>(a: T, b: T) -> T {
        T::max(a, b)
    }
}

macro_rules! facts {
    ($($device:ident: $($method:ident $twin:ident),*;)*) => {
        impl<A: ?Sized> Slot<A> {$($(
            pub const fn $method<B: DeviceType + ?Sized>(self, _: Slot<B>) -> Fact
            where
                A: $device<B>,
            {
                Fact::Callee(|| body_of(|| A::$twin(any(), any())))
            }
        )*)*}
    };
}

facts! {
    DevicePartialEq: eq eq__must_be_marked_device, ne ne__must_be_marked_device;
    DevicePartialOrd: lt lt__must_be_marked_device, le le__must_be_marked_device;
    DevicePartialOrd: gt gt__must_be_marked_device, ge ge__must_be_marked_device;
}
