//! The operators of `Complex`, with a complex or a real number on either side.

use std::ops::*;

use super::common::*;
use crate::lang::number::Builtin;

/// Each operator's three formulas. `A` and `B` are the operands, or references to them.
macro_rules! formulas {
    ($($method:ident { $($form:ident |$a:ident: $left:ty, $b:ident: $right:ty| $value:expr;)* })*) => {$(
        mod $method {
            use super::*;

            $(
                #[twin]
                #[inline(always)]
                pub fn $form<T: Part, A, B>(a: A, b: B) -> Complex<T> {
                    let $a: $left = convert(a);
                    let $b: $right = convert(b);
                    $value
                }
            )*
        }
    )*};
}

formulas! {
    add {
        both |a: Complex<T>, b: Complex<T>| Complex { re: a.re + b.re, im: a.im + b.im };
        real_right |a: Complex<T>, b: T| Complex { re: a.re + b, im: a.im };
        real_left |a: T, b: Complex<T>| Complex { re: a + b.re, im: b.im };
    }
    sub {
        both |a: Complex<T>, b: Complex<T>| Complex { re: a.re - b.re, im: a.im - b.im };
        real_right |a: Complex<T>, b: T| Complex { re: a.re - b, im: a.im };
        real_left |a: T, b: Complex<T>| Complex { re: a - b.re, im: T::zero() - b.im };
    }
    mul {
        both |a: Complex<T>, b: Complex<T>| Complex { re: a.re * b.re - a.im * b.im, im: a.re * b.im + a.im * b.re };
        real_right |a: Complex<T>, b: T| Complex { re: a.re * b, im: a.im * b };
        real_left |a: T, b: Complex<T>| Complex { re: a * b.re, im: a * b.im };
    }
    div {
        both |a: Complex<T>, b: Complex<T>| {
            let square = b.norm_sqr();
            Complex { re: a.re * b.re + a.im * b.im, im: a.im * b.re - a.re * b.im }.unscale(square)
        };
        real_right |a: Complex<T>, b: T| Complex { re: a.re / b, im: a.im / b };
        real_left |a: T, b: Complex<T>| {
            let square = b.norm_sqr();
            Complex { re: a * b.re / square, im: T::zero() - a * b.im / square }
        };
    }
    rem {
        both |a: Complex<T>, b: Complex<T>| {
            let quotient = a / b;
            a - b * (quotient - quotient % T::one())
        };
        real_right |a: Complex<T>, b: T| Complex { re: a.re % b, im: a.im % b };
        real_left |a: T, b: Complex<T>| Complex { re: a, im: T::zero() } % b;
    }
}

macro_rules! operators {
    ($($std:ident $device:ident $method:ident $op:tt $device_assign:ident $assign:ident;)*) => {$(
        operators!(@values_and_references [] Complex<T>, Complex<T>, $std $device $method both);
        operators!(@values_and_references [] Complex<T>, T, $std $device $method real_right);
        operators!(@values_and_references [+ Builtin] T, Complex<T>, $std $device $method real_left);
        operators!(@assignments $op $device_assign $assign: Complex<T>, &Complex<T>, T, &T);
    )*};
    (@values_and_references $bound:tt $left:ty, $right:ty, $($names:ident)*) => {
        operators!(@binary [] $bound $left, $right, $($names)*);
        operators!(@binary ['b] $bound $left, &'b $right, $($names)*);
        operators!(@binary ['a] $bound &'a $left, $right, $($names)*);
        operators!(@binary ['a 'b] $bound &'a $left, &'b $right, $($names)*);
    };
    (@binary [$($life:lifetime)*] [$($bound:tt)*] $left:ty, $right:ty, $std:ident $device:ident $method:ident $form:ident) => {
        #[twin]
        #[diagnostic::do_not_recommend]
        impl<$($life,)* T: Part $($bound)*> $device<$right> for $left where Self: $std<$right, Output = Complex<T>> {
            fn $method(self, other: $right) -> Complex<T> {
                same_as!($method::$form::<T, Self, $right>)
            }
        }
    };
    (@assignments $op:tt $device:ident $assign:ident: $($right:ty),*) => {$(
        #[twin]
        #[inline(always)]
        #[diagnostic::do_not_recommend]
        impl<T: Part + DeviceNumAssign> $device<$right> for Complex<T> {
            fn $assign(&mut self, other: $right) {
                *self = *self $op other;
            }
        }
    )*};
}

operators! {
    Add DeviceAdd add + DeviceAddAssign add_assign;
    Sub DeviceSub sub - DeviceSubAssign sub_assign;
    Mul DeviceMul mul * DeviceMulAssign mul_assign;
    Div DeviceDiv div / DeviceDivAssign div_assign;
    Rem DeviceRem rem % DeviceRemAssign rem_assign;
}

/// The traits that both a value and a reference have, or that take either.
macro_rules! values_and_references {
    ($([$($life:lifetime)?] $complex:ty, $real:ty;)*) => {$(
        #[twin]
        #[inline(always)]
        impl<$($life,)? T: SignedPart> DeviceNeg for $complex {
            fn neg(self) -> Complex<T> {
                Complex { re: -self.re, im: -self.im }
            }
        }

        #[twin]
        #[diagnostic::do_not_recommend]
        impl<$($life,)? T: Part> DeviceFrom<$real> for Complex<T> {
            fn from(re: $real) -> Self {
                Complex { re: convert(re), im: T::zero() }
            }
        }

        #[twin]
        impl<$($life,)? T: Part> DeviceSum<$complex> for Complex<T> {
            fn sum<I: DeviceIterator<Item = $complex>>(items: I) -> Self {
                items.fold(<Self as DeviceZero>::zero(), |sum, item| sum + item)
            }
        }

        #[twin]
        impl<$($life,)? T: Part> DeviceProduct<$complex> for Complex<T> {
            fn product<I: DeviceIterator<Item = $complex>>(items: I) -> Self {
                items.fold(<Self as DeviceOne>::one(), |product, item| product * item)
            }
        }
    )*};
}

values_and_references! {
    [] Complex<T>, T;
    ['a] &'a Complex<T>, &'a T;
}
