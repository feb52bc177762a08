//! The twins of the comparison traits, and the facts that find them.

use std::cmp::Ordering;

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
}

macro_rules! scalars {
    ($($t:ty)*; $($ordered:ty)*) => {
        $(impl DevicePartialEq for $t {} impl DevicePartialOrd for $t {})*
        $(impl DevicePartialEq for $ordered {} impl DevicePartialOrd for $ordered {} impl DeviceOrd for $ordered {})*
    };
}
scalars!(f32 f64; u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize bool char);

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
