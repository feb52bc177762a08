//! Comparing and cloning references, tuples and `PhantomData`.

use std::cmp::Ordering;
use std::marker::PhantomData;

use terrane_macros::twin;

use super::cmp::{DeviceOrd, DevicePartialEq, DevicePartialOrd};
use super::convert::DeviceClone;

macro_rules! references {
    ($($a:ty, $b:ty;)*) => {$(
        #[twin]
        impl<A: DevicePartialEq<B> + ?Sized, B: ?Sized> DevicePartialEq<$b> for $a {
            fn eq(&self, other: &$b) -> bool {
                **self == **other
            }
        }
    )*};
}
references!(&A, &B; &A, &mut B; &mut A, &B; &mut A, &mut B;);

macro_rules! ordered_references {
    ($($a:ty, $b:ty;)*) => {$(
        #[twin]
        impl<A: DevicePartialOrd<B> + ?Sized, B: ?Sized> DevicePartialOrd<$b> for $a {
            fn partial_cmp(&self, other: &$b) -> Option<Ordering> {
                A::partial_cmp(*self, *other)
            }
        }

        #[twin]
        impl<A: DeviceOrd + ?Sized> DeviceOrd for $a {
            fn cmp(&self, other: &Self) -> Ordering {
                A::cmp(*self, *other)
            }
        }
    )*};
}
ordered_references!(&A, &B; &mut A, &mut B;);

/// Types with one value. `Ord`'s defaults follow from `partial_cmp`.
macro_rules! units {
    ($([$($generics:tt)*] $t:ty;)*) => {$(
        impl<$($generics)*> DeviceClone for $t {}
        impl<$($generics)*> DeviceOrd for $t {}

        #[twin]
        impl<$($generics)*> DevicePartialEq for $t {
            fn eq(&self, _: &Self) -> bool {
                true
            }
        }

        #[twin]
        impl<$($generics)*> DevicePartialOrd for $t {
            fn partial_cmp(&self, _: &Self) -> Option<Ordering> {
                Some(Ordering::Equal)
            }
        }
    )*};
}
units!([] (); [T: crate::tree::DeviceType + ?Sized] PhantomData<T>;);

macro_rules! tuples {
    ($(($($t:ident $i:tt)*))*) => {$(
        #[twin]
        impl<$($t: DeviceClone),*> DeviceClone for ($($t,)*) {
            fn clone(&self) -> Self {
                ($($t::clone(&self.$i),)*)
            }
        }

        #[twin]
        impl<$($t: DevicePartialEq),*> DevicePartialEq for ($($t,)*) {
            fn eq(&self, other: &Self) -> bool {
                $(self.$i == other.$i)&&*
            }
        }

        tuples!(@order DevicePartialOrd partial_cmp Option<Ordering>, [Some(Ordering::Equal)] $($t $i)*);
        tuples!(@order DeviceOrd cmp Ordering, [Ordering::Equal] $($t $i)*);
    )*};
    (@order $device:ident $method:ident $result:ty, [$($equal:tt)*] $($t:ident $i:tt)*) => {
        tuples!(@fields $device $method $result, $($equal)*, $($equal)*, $($t $i)*);
    };
    (@fields $device:ident $method:ident $result:ty, $is_equal:pat, $equal:expr, $($t:ident $i:tt)*) => {
        #[twin]
        impl<$($t: $device),*> $device for ($($t,)*) {
            fn $method(&self, other: &Self) -> $result {
                $(match $t::$method(&self.$i, &other.$i) {
                    $is_equal => {}
                    order => return order,
                })*
                $equal
            }
        }
    };
}

tuples! {
    (A 0)
    (A 0 B 1)
    (A 0 B 1 C 2)
    (A 0 B 1 C 2 D 3)
    (A 0 B 1 C 2 D 3 E 4)
    (A 0 B 1 C 2 D 3 E 4 F 5)
}
