//! A destructuring assignment, as a `let` and plain assignments.
//!
//! `(a, b) = pair` becomes `{ let (part0, part1) = pair; a = part0; b = part1; }`, as it does in rustc.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Token, parse_quote_spanned};

use crate::common::{names, syntax};

/// Whether the left side of an assignment is a pattern rather than a place.
pub fn destructures(assignment: &syn::ExprAssign) -> bool {
    matches!(
        syntax::peel_expr(&assignment.left),
        Expr::Tuple(_) | Expr::Array(_) | Expr::Struct(_) | Expr::Call(_) | Expr::Infer(_) | Expr::Range(_)
    )
}

pub fn to_block(assignment: &syn::ExprAssign, span: Span) -> Expr {
    let mut assignments = Vec::new();
    let pattern = to_pattern(&assignment.left, &mut assignments);
    let value = &assignment.right;
    parse_quote_spanned!(names::generated(span)=> { let #pattern = #value; #(#assignments)* })
}

/// The pattern for a left side. Each place in it becomes a new variable, and adds its assignment.
fn to_pattern(left: &Expr, assignments: &mut Vec<TokenStream>) -> TokenStream {
    match syntax::peel_expr(left) {
        Expr::Infer(_) | Expr::Range(_) => left.to_token_stream(),
        Expr::Tuple(tuple) => {
            let items = to_patterns(&tuple.elems, assignments);
            quote!((#items))
        }
        Expr::Array(array) => {
            let items = to_patterns(&array.elems, assignments);
            quote!([#items])
        }
        Expr::Call(call) => {
            let path = &call.func;
            let items = to_patterns(&call.args, assignments);
            quote!(#path(#items))
        }
        Expr::Struct(syn::ExprStruct { path, fields, dot2_token, .. }) => {
            let members = fields.iter().map(|field| &field.member);
            let patterns = fields.iter().map(|field| to_pattern(&field.expr, assignments));
            quote!(#path { #(#members: #patterns,)* #dot2_token })
        }
        place => {
            let variable = names::hidden_at(&format!("part{}", assignments.len()), place.span());
            assignments.push(quote!(#place = #variable;));
            variable.into_token_stream()
        }
    }
}

fn to_patterns(items: &Punctuated<Expr, Token![,]>, assignments: &mut Vec<TokenStream>) -> TokenStream {
    let patterns = items.iter().map(|item| to_pattern(item, assignments));
    quote!(#(#patterns,)*)
}
