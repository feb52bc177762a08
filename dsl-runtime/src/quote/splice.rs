//! What the expansion of `expr!` calls.

use super::{Expr, Symbol};
use crate::tree::{Callee, DeviceCopy, Quote, Slot, Twin, slot};

/// What `#name` takes. It is called as a method, so references and smart pointers are followed.
pub trait Splice {
    /// Its type within the quote.
    type Value;

    /// rustc shows this name when a type has no such method, so it reads as the explanation.
    fn splice_of_an_expr_or_a_device_copy_value(&self) -> (Quote, Slot<Self::Value>);
}

impl<T> Splice for Expr<T> {
    type Value = T;

    fn splice_of_an_expr_or_a_device_copy_value(&self) -> (Quote, Slot<T>) {
        (self.quote.clone(), slot())
    }
}

impl<T: DeviceCopy> Splice for T {
    type Value = T;

    fn splice_of_an_expr_or_a_device_copy_value(&self) -> (Quote, Slot<T>) {
        (Quote::constant(self), slot())
    }
}

impl<T: DeviceCopy> Splice for [T] {
    type Value = &'static [T];

    fn splice_of_an_expr_or_a_device_copy_value(&self) -> (Quote, Slot<Self::Value>) {
        (Quote::constant(&self), slot())
    }
}

/// `#symbol` in a pattern.
pub fn splice_symbol<T>(symbol: &Symbol<T>) -> (Quote, Slot<T>) {
    (symbol.quote.clone(), slot())
}

/// `#(#statements)*`.
pub fn splice_list(statements: &[Expr<()>]) -> (Quote, Slot<()>) {
    (Quote::list(statements.iter().map(|statement| statement.quote.clone())), slot())
}

pub fn slot_of<T>(_: &T) -> Slot<T> {
    slot()
}

#[diagnostic::on_unimplemented(message = "this symbol is a `{Self}`, but is declared with a `{T}`")]
pub trait Same<T> {}

impl<T> Same<T> for T {}

/// Gives a variable the type of its symbol, with no coercion.
pub fn __declare<V, S: Same<V>>(_variable: Slot<V>, _symbol: Slot<S>) {}

/// Gives a quote's code the quote's type.
pub fn __quoted<R>(_: Slot<R>, code: R) -> R {
    code
}

/// The slot comes first, so that the type which the context expects is known within the quote.
pub fn quote<R, C: Fn() -> Twin<R>, const N: usize>(_: Slot<R>, _twin: C, splices: [Quote; N]) -> Expr<R> {
    Expr::new(Quote::code(C::body, splices))
}
