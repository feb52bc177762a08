//! Rust's operators. Integers wrap, and a shift takes its count modulo the width.

use super::{Array, AsInput, Operand};
use crate::element::{Bits, Number};
use crate::op::{Binary, Function, Unary};
use std::ops::*;
use terrane::Scalar;
use terrane_kernels::Complex;

macro_rules! binary {
    ([$($bound:tt)*] $types:tt $function:ident $name:ident $method:ident $assign:ident $assign_method:ident) => {
        impl<T: $($bound)*, R: Operand<T>> $name<R> for &Array<T> {
            type Output = Array<T>;

            #[track_caller]
            fn $method(self, other: R) -> Array<T> {
                self.binary(Binary::$function, other)
            }
        }

        impl<T: $($bound)*, R: Operand<T>> $name<R> for Array<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: R) -> Self {
                self.binary(Binary::$function, other)
            }
        }

        /// It cannot return an error, so if it is refused, the whole array that it would have changed fails.
        impl<T: $($bound)*, R: Operand<T>> $assign<R> for Array<T> {
            #[track_caller]
            fn $assign_method(&mut self, other: R) {
                // `binary` would drop `other` during the turn, and a drop may wait for another session.
                let _turn = self.session().take_turn();
                let result: Self = self.map(Function::Binary(Binary::$function), &[self.__input(), other.__input()]);
                if let Err(error) = self.handle.assign(stringify!($assign_method), result.__input()) {
                    self.handle.spoil(error);
                }
            }
        }

        binary!(@left $types $function $name $method);
    };
    (@left [$($type:ty),*] $function:ident $name:ident $method:ident) => {$(
        impl $name<&Array<$type>> for $type {
            type Output = Array<$type>;

            #[inline]
            #[track_caller]
            fn $method(self, other: &Array<$type>) -> Array<$type> {
                other.map(Function::Binary(Binary::$function), &[self.__input(), other.__input()])
            }
        }

        impl $name<Array<$type>> for $type {
            type Output = Array<$type>;

            #[inline]
            #[track_caller]
            fn $method(self, other: Array<$type>) -> Array<$type> {
                $name::$method(self, &other)
            }
        }
    )*};
}

macro_rules! binaries {
    ($($bound:tt for $types:tt { $($function:ident: $name:ident $method:ident $assign:ident $assign_method:ident;)* })*) => {
        $($(binary!($bound $types $function $name $method $assign $assign_method);)*)*
    };
}

binaries! {
    [Number] for [i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, Complex<f32>, Complex<f64>] {
        Add: Add add AddAssign add_assign;
        Sub: Sub sub SubAssign sub_assign;
        Mul: Mul mul MulAssign mul_assign;
        Div: Div div DivAssign div_assign;
    }
    [Number + Scalar] for [i8, i16, i32, i64, u8, u16, u32, u64, f32, f64] {
        Rem: Rem rem RemAssign rem_assign;
    }
    [Bits] for [bool, i8, i16, i32, i64, u8, u16, u32, u64] {
        And: BitAnd bitand BitAndAssign bitand_assign;
        Or: BitOr bitor BitOrAssign bitor_assign;
        Xor: BitXor bitxor BitXorAssign bitxor_assign;
    }
    [Bits + Number] for [i8, i16, i32, i64, u8, u16, u32, u64] {
        Shl: Shl shl ShlAssign shl_assign;
        Shr: Shr shr ShrAssign shr_assign;
    }
}

macro_rules! unaries {
    ($($bound:ident: $name:ident $method:ident;)*) => {$(
        impl<T: $bound> $name for &Array<T> {
            type Output = Array<T>;

            #[track_caller]
            fn $method(self) -> Array<T> {
                self.unary(Unary::$name)
            }
        }

        impl<T: $bound> $name for Array<T> {
            type Output = Self;

            #[track_caller]
            fn $method(self) -> Self {
                self.unary(Unary::$name)
            }
        }
    )*};
}

unaries! {
    Number: Neg neg;
    Bits: Not not;
}
