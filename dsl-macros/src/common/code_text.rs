//! An expression's text for a message, where a macro wrote it and so the source does not have it.
//!
//! rustc prints an assertion's condition from its syntax tree. This gives the same for the usual kinds of expression.

use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{Expr, Token};

pub fn of(expr: &Expr) -> String {
    match expr {
        Expr::Binary(binary) => {
            format!(
                "{} {} {}",
                operand(&binary.left, expr, 0),
                plain(&binary.op),
                operand(&binary.right, expr, 1)
            )
        }
        Expr::Unary(unary) => plain(&unary.op) + &operand(&unary.expr, expr, 0),
        Expr::Cast(cast) => format!("{} as {}", operand(&cast.expr, expr, 0), compact(&cast.ty)),
        Expr::Reference(reference) => {
            let mutability = if reference.mutability.is_some() { "mut " } else { "" };
            format!("&{mutability}{}", operand(&reference.expr, expr, 0))
        }
        Expr::Call(call) => format!("{}({})", operand(&call.func, expr, 0), list(&call.args)),
        Expr::MethodCall(call) => {
            let receiver = operand(&call.receiver, expr, 0);
            format!("{receiver}.{}{}({})", call.method, compact(&call.turbofish), list(&call.args))
        }
        Expr::Field(field) => format!("{}.{}", operand(&field.base, expr, 0), plain(&field.member)),
        Expr::Index(index) => format!("{}[{}]", operand(&index.expr, expr, 0), of(&index.index)),
        Expr::Group(group) => of(&group.expr),
        Expr::Paren(paren) => format!("({})", of(&paren.expr)),
        Expr::Macro(call) => format!("{}!({})", compact(&call.mac.path), call.mac.tokens),
        Expr::Path(_) => compact(expr),
        _ => plain(expr),
    }
}

/// An operand of `outer`, which must bind more tightly than that by `margin`, or else gets parentheses.
fn operand(inner: &Expr, outer: &Expr, margin: u8) -> String {
    if precedence(inner) < precedence(outer) + margin { format!("({})", of(inner)) } else { of(inner) }
}

fn precedence(expr: &Expr) -> u8 {
    match expr {
        Expr::Group(group) => precedence(&group.expr),
        Expr::Assign(_) | Expr::Closure(_) | Expr::Range(_) => 0,
        Expr::Binary(binary) => match plain(&binary.op).as_str() {
            "||" => 1,
            "&&" => 2,
            "==" | "!=" | "<" | "<=" | ">" | ">=" => 3,
            "|" => 4,
            "^" => 5,
            "&" => 6,
            "<<" | ">>" => 7,
            "+" | "-" => 8,
            "*" | "/" | "%" => 9,
            _ => 0,
        },
        Expr::Cast(_) => 10,
        Expr::Reference(_) | Expr::Unary(_) => 11,
        _ => 12,
    }
}

fn list(items: &Punctuated<Expr, Token![,]>) -> String {
    items.iter().map(of).collect::<Vec<_>>().join(", ")
}

fn plain(node: &impl ToTokens) -> String {
    node.to_token_stream().to_string()
}

/// A path or a type.
fn compact(node: &impl ToTokens) -> String {
    plain(node).replace(" :: ", "::").replace(":: ", "::").replace("< ", "<").replace(" >", ">")
}
