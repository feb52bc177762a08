//! The operators of foreign types that have many of them, on values and on references.
//!
//! A twin for each pair of operands would take minutes to compile. So each type has a *kind*, one generic [`Rule`]
//! serves an operator on two kinds, and [`operators!`] leads each `impl` to its rule.

use std::iter::{Product, Sum};

use terrane_macros::{foreign, twin};

use super::intrinsics::convert;
use super::number::Operand;
use super::twins::DeviceIterator;
use crate::tree::{BinaryOp, Call, DeviceType, never};

/// What `same_as!` wraps around the call of the shared twin.
pub fn same_callee<R, C, M, G, OwnM, OwnG>(_call: Call<R, C, M, G>) -> Call<R, C, OwnM, OwnG> {
    never()
}

/// One side of an operator: a `Value`, or a reference to one.
pub trait Side: DeviceType + Sized {
    type Value: DeviceType;
    type Kind;
}

/// The kind of the language's own numbers.
pub struct Numbers;

impl<T: Operand> Side for T {
    type Value = T::Value;
    type Kind = Numbers;
}

/// An operator, as a type.
pub trait Operator: DeviceType + Sized {
    const OP: BinaryOp;
}

macro_rules! operator_types {
    ($($name:ident)*) => {
        #[foreign]
        enum BinaryOp { $($name),* }

        /// The type of each [`Operator`].
        pub mod op {
            use super::{BinaryOp, Operator};

            #[derive(terrane_macros::DeviceType)]
            pub struct Numbered<const NUMBER: u8>;

            $(
                pub type $name = Numbered<{ BinaryOp::$name as u8 }>;

                impl Operator for $name {
                    const OP: BinaryOp = BinaryOp::$name;
                }
            )*
        }
    };
}
operator_types!(Add Sub Mul Div Rem BitAnd BitOr BitXor Shl Shr);

/// Is implemented for a tuple of an operator and the kinds of `A` and `B`. `R` is the operator's `Output`.
#[twin]
pub trait Rule<A, B> {
    fn apply<R>(a: A, b: B) -> R;
}

/// Says that a rule gives `Self O B`.
#[twin]
pub trait Combines<O, B>: Side {
    fn combine<R>(self, other: B) -> R;
    fn update(&mut self, other: B);
}

#[twin]
#[inline(always)]
impl<O: Operator, A: Side, B: Side> Combines<O, B> for A
where
    (O, A::Kind, B::Kind): Rule<A::Value, B::Value>,
{
    fn combine<R>(self, other: B) -> R {
        <(O, A::Kind, B::Kind) as Rule<A::Value, B::Value>>::apply(convert(self), convert(other))
    }

    fn update(&mut self, other: B) {
        *self = <A as Combines<O, B>>::combine(*self, other);
    }
}

#[twin]
pub fn sum<T: Sum<A> + Combines<op::Add, A>, A, I: DeviceIterator<Item = A>>(items: I) -> T {
    items.fold(host!(T::sum(std::iter::empty())), |sum, item| T::combine(sum, item))
}

#[twin]
pub fn product<T: Product<A> + Combines<op::Mul, A>, A, I: DeviceIterator<Item = A>>(items: I) -> T {
    items.fold(host!(T::product(std::iter::empty())), |product, item| T::combine(product, item))
}

/// `operators!([generics] Type, Kind: Add Sum ..)` gives a type its kind, and the twins of those traits of std.
///
/// For `Neg` and `Not`, a function `negate` or `invert` that takes the [`Side`] must be in scope.
macro_rules! operators {
    ([$($generics:tt)*] $t:ty, $kind:ty: $($name:ident)*) => {
        impl<$($generics)*> $crate::lang::overload::Side for $t {
            type Value = $t;
            type Kind = $kind;
        }

        impl<$($generics)*> $crate::lang::overload::Side for &$t {
            type Value = $t;
            type Kind = $kind;
        }

        operators!(@each [$($generics)*] $t: $($name)*);
    };
    (@each $generics:tt $t:ty: $($name:ident)*) => { $(operators!(@$name $generics $t);)* };

    (@Add $g:tt $t:ty) => { operators!(@both $g $t, Add DeviceAdd add, AddAssign DeviceAddAssign add_assign); };
    (@Sub $g:tt $t:ty) => { operators!(@both $g $t, Sub DeviceSub sub, SubAssign DeviceSubAssign sub_assign); };
    (@Mul $g:tt $t:ty) => { operators!(@both $g $t, Mul DeviceMul mul, MulAssign DeviceMulAssign mul_assign); };
    (@Div $g:tt $t:ty) => { operators!(@both $g $t, Div DeviceDiv div, DivAssign DeviceDivAssign div_assign); };
    (@Rem $g:tt $t:ty) => { operators!(@both $g $t, Rem DeviceRem rem, RemAssign DeviceRemAssign rem_assign); };
    (@Bits $g:tt $t:ty) => {
        operators!(@both $g $t, BitAnd DeviceBitAnd bitand, BitAndAssign DeviceBitAndAssign bitand_assign);
        operators!(@both $g $t, BitOr DeviceBitOr bitor, BitOrAssign DeviceBitOrAssign bitor_assign);
        operators!(@both $g $t, BitXor DeviceBitXor bitxor, BitXorAssign DeviceBitXorAssign bitxor_assign);
        operators!(@unary $g $t, Not DeviceNot not invert);
        operators!(@unary $g &$t, Not DeviceNot not invert);
    };
    (@Shifts $g:tt $t:ty) => {
        operators!(@both $g $t, Shl DeviceShl shl, ShlAssign DeviceShlAssign shl_assign);
        operators!(@both $g $t, Shr DeviceShr shr, ShrAssign DeviceShrAssign shr_assign);
    };
    (@Neg $g:tt $t:ty) => {
        operators!(@unary $g $t, Neg DeviceNeg neg negate);
        operators!(@unary $g &$t, Neg DeviceNeg neg negate);
    };
    (@Sum $g:tt $t:ty) => { operators!(@total $g $t, Sum DeviceSum sum Add); };
    (@Product $g:tt $t:ty) => { operators!(@total $g $t, Product DeviceProduct product Mul); };

    (
        @both [$($g:tt)*] $t:ty, $std:ident $device:ident $method:ident,
        $std_assign:ident $device_assign:ident $assign:ident
    ) => {
        operators!(@binary [B: Side, $($g)*] $t, B, $std $device $method);
        operators!(@binary ['a, B: Side, $($g)*] &'a $t, B, $std $device $method);

        #[twin]
        #[diagnostic::do_not_recommend]
        impl<B: Side, $($g)*> $device_assign<B> for $t where Self: std::ops::$std_assign<B> + Combines<op::$std, B> {
            fn $assign(&mut self, other: B) {
                same_as!(Combines::<op::$std, B>::update)
            }
        }
    };
    (@binary [$($g:tt)*] $left:ty, $right:ty, $std:ident $device:ident $method:ident) => {
        #[twin]
        #[diagnostic::do_not_recommend]
        impl<$($g)*> $device<$right> for $left
        where
            Self: std::ops::$std<$right, Output: DeviceType> + Combines<op::$std, $right>,
        {
            fn $method(self, other: $right) -> Self::Output {
                same_as!(Combines::<op::$std, $right>::combine)
            }
        }
    };
    (@unary [$($g:tt)*] $t:ty, $std:ident $device:ident $method:ident $function:ident) => {
        #[twin]
        #[diagnostic::do_not_recommend]
        impl<$($g)*> $device for $t where Self: std::ops::$std<Output: DeviceType> {
            fn $method(self) -> Self::Output {
                same_as!($function)
            }
        }
    };
    (@total [$($g:tt)*] $t:ty, $std:ident $device:ident $method:ident $operator:ident) => {
        #[twin]
        #[diagnostic::do_not_recommend]
        impl<A: Side, $($g)*> $device<A> for $t where Self: std::iter::$std<A> + Combines<op::$operator, A> {
            fn $method<I: DeviceIterator<Item = A>>(items: I) -> Self {
                same_as!(crate::lang::overload::$method)
            }
        }
    };
}
pub(super) use operators;
