//! `value?`, as a `match`.
//!
//! std's `Try` trait is unstable, so the runtime has `branch` and `from_residual` for `Option` and `Result`.

use syn::{Expr, parse_quote_spanned};

use crate::common::names;

pub fn to_match(question: &syn::ExprTry) -> Expr {
    let span = names::generated(question.question_token.span);
    let rt = names::rt_at(span);
    let value = names::hidden_at("value", span);
    let operand = &question.expr;
    parse_quote_spanned!(span=> (match #rt::branch(#operand) {
        ::core::result::Result::Ok(#value) => #value,
        ::core::result::Result::Err(#value) => return #rt::from_residual(#value),
    }))
}
