//! Quotes that are functions.

use terrane_macros::expr;

use super::{Expr, Symbol};
use crate::tree::DeviceType;

/// A host closure from up to eight `Expr`s to an `Expr`, which builds a function of the type `F`.
#[diagnostic::on_unimplemented(
    message = "`Expr::function` takes a closure from up to eight `Expr`s to an `Expr`",
    note = "write the parameters' types: `Expr::function(|x: Expr<f32>| expr!(#x * #x))`"
)]
pub trait Template<F> {
    fn build(self) -> Expr<F>;
}

macro_rules! arities {
    ($pound:tt $($name:ident($($param:ident: $ty:ident),*);)*) => {
        $(impl<F, R: DeviceType, $($ty: DeviceType),*> Template<fn($($ty),*) -> R> for F
        where
            F: FnOnce($(Expr<$ty>),*) -> Expr<R>,
        {
            fn build(self) -> Expr<fn($($ty),*) -> R> {
                $(let $param = Symbol::<$ty>::new("a parameter of `Expr::function`");)*
                let body = self($($param.expr()),*);
                expr!(|$($pound $param: $ty),*| -> R { $pound body })
            }
        })*

        /// Each gives a quoted closure of one arity the type of a function pointer. None is ever called.
        pub mod callable {
            use crate::tree::{Slot, never};

            $(pub fn $name<R, $($ty),*>(_: Slot<fn($($ty),*) -> R>, _: impl FnOnce($($ty),*) -> R) -> fn($($ty),*) -> R {
                never()
            })*
        }
    };
}

arities! {
    #
    __quoted0();
    __quoted1(a: A);
    __quoted2(a: A, b: B);
    __quoted3(a: A, b: B, c: C);
    __quoted4(a: A, b: B, c: C, d: D);
    __quoted5(a: A, b: B, c: C, d: D, e: E);
    __quoted6(a: A, b: B, c: C, d: D, e: E, g: G);
    __quoted7(a: A, b: B, c: C, d: D, e: E, g: G, h: H);
    __quoted8(a: A, b: B, c: C, d: D, e: E, g: G, h: H, i: I);
}
