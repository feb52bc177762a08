//! Questions about syn's types.
//!
//! A macro cannot resolve names, so some answers go by Rust's conventions of case. The copy has rustc check those.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Block, Expr, GenericParam, Generics, Pat, PatIdent, Path, ReturnType, Signature, Stmt, Type};

// Names and paths.

const PRIMITIVE_TYPES: &[&str] = &[
    "u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize", "f16", "bf16",
    "f32", "f64", "bool", "char", "str",
];

pub fn is_one_of(name: &Ident, list: &[&str]) -> bool {
    list.contains(&name.to_string().as_str())
}

/// Whether a name is that of a type, a variant or a constant, rather than a function or a variable.
pub fn is_capitalised(name: &Ident) -> bool {
    name.unraw().to_string().trim_start_matches('_').starts_with(char::is_uppercase)
}

pub fn is_type_name(name: &Ident) -> bool {
    is_capitalised(name) || is_one_of(name, PRIMITIVE_TYPES)
}

/// Whether a name is among some tokens, at any depth.
pub fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), name),
        TokenTree::Ident(ident) => ident == *name,
        _ => false,
    })
}

/// The `c` of `a::b::c`.
pub fn last_name(path: &Path) -> &Ident {
    &path.segments.last().expect("a parsed path has a segment").ident
}

/// The `b` of `a::b::c`.
pub fn owner_name(path: &Path) -> Option<&Ident> {
    path.segments.iter().nth_back(1).map(|segment| &segment.ident)
}

/// A field's name or index, as the tree and a type's description have it.
pub fn member_text(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(name) => name.unraw().to_string(),
        syn::Member::Unnamed(index) => index.index.to_string(),
    }
}

// Types and signatures.

/// A type without the parentheses, visible or not, around it.
pub fn peel_type(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => peel_type(&group.elem),
        Type::Paren(paren) => peel_type(&paren.elem),
        _ => ty,
    }
}

/// The name of a type that is nothing but a name, as a type parameter is.
pub fn type_as_name(ty: &Type) -> Option<&Ident> {
    match peel_type(ty) {
        Type::Path(syn::TypePath { qself: None, path }) => path.get_ident(),
        _ => None,
    }
}

/// The name of a type parameter or a const parameter. A lifetime has none.
pub fn generic_name(param: &GenericParam) -> Option<&Ident> {
    match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    }
}

/// The type and const parameters of `generics` as arguments, each followed by a comma.
pub fn generic_arguments(generics: &Generics) -> TokenStream {
    let names = generics.params.iter().filter_map(generic_name);
    quote!(#(#names,)*)
}

/// Whether a function returns `!`.
pub fn diverges(output: &ReturnType) -> bool {
    match output {
        ReturnType::Default => false,
        ReturnType::Type(_, ty) => matches!(peel_type(ty), Type::Never(_)),
    }
}

/// A function's body, as a block that means the same in a function that is not `unsafe`.
pub fn body_in_safe_function(signature: &Signature, body: &Block) -> Block {
    if signature.unsafety.is_none() {
        return body.clone();
    }
    let inner = syn::ExprUnsafe { attrs: Vec::new(), unsafe_token: Default::default(), block: body.clone() };
    Block { brace_token: body.brace_token, stmts: vec![Stmt::Expr(inner.into(), None)] }
}

// Expressions.

/// An expression without the parentheses, visible or not, around it.
pub fn peel_expr(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => peel_expr(&group.expr),
        Expr::Paren(paren) => peel_expr(&paren.expr),
        _ => expr,
    }
}

pub fn as_path(expr: &Expr) -> Option<&syn::ExprPath> {
    match peel_expr(expr) {
        Expr::Path(path) => Some(path),
        _ => None,
    }
}

pub fn as_closure(expr: &Expr) -> Option<&syn::ExprClosure> {
    match peel_expr(expr) {
        Expr::Closure(closure) => Some(closure),
        _ => None,
    }
}

/// The expression that gives a block its value.
pub fn tail(block: &Block) -> Option<&Expr> {
    match block.stmts.last() {
        Some(Stmt::Expr(tail, None)) => Some(tail),
        _ => None,
    }
}

/// The span of an expression's first token, which is where Rust's panics point.
pub fn start_of(expr: &Expr) -> Span {
    match expr {
        Expr::Assign(syn::ExprAssign { left: first, .. })
        | Expr::Binary(syn::ExprBinary { left: first, .. })
        | Expr::Call(syn::ExprCall { func: first, .. })
        | Expr::Cast(syn::ExprCast { expr: first, .. })
        | Expr::Field(syn::ExprField { base: first, .. })
        | Expr::Group(syn::ExprGroup { expr: first, .. })
        | Expr::Index(syn::ExprIndex { expr: first, .. })
        | Expr::MethodCall(syn::ExprMethodCall { receiver: first, .. })
        | Expr::Try(syn::ExprTry { expr: first, .. }) => start_of(first),
        // These are large, and `span` prints all of an expression to find its first token.
        Expr::Block(block) => block.block.brace_token.span.join(),
        Expr::ForLoop(for_loop) => for_loop.for_token.span,
        Expr::If(if_else) => if_else.if_token.span,
        Expr::Loop(plain_loop) => plain_loop.loop_token.span,
        Expr::Match(match_expr) => match_expr.match_token.span,
        Expr::Paren(paren) => paren.paren_token.span.join(),
        Expr::While(while_loop) => while_loop.while_token.span,
        _ => expr.span(),
    }
}

/// The field accesses that reach an item of a list nested as `(a, (b, (c, ())))`. For `c` they are `.1.1.0`.
///
/// Generated code nests its lists so, as a tuple type cannot be generic over its length.
pub fn nested_item(index: usize, span: Span) -> TokenStream {
    let skips = std::iter::repeat_n(quote!(.1), index);
    quote_spanned!(span=> #(#skips)*.0)
}

// Patterns.

/// Whether a name in a pattern declares a variable, rather than naming a constant or a variant.
pub fn is_variable(name: &PatIdent) -> bool {
    name.by_ref.is_some()
        || name.mutability.is_some()
        || name.subpat.is_some()
        || !is_capitalised(&name.ident)
}

/// Whether a pattern is `..` or `name @ ..`.
pub fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(PatIdent { subpat: Some((_, inner)), .. }) => matches!(**inner, Pat::Rest(_)),
        _ => matches!(pattern, Pat::Rest(_)),
    }
}

/// Whether any name in a pattern passes `test`.
pub fn any_binding(pattern: &Pat, test: fn(&PatIdent) -> bool) -> bool {
    struct Search {
        test: fn(&PatIdent) -> bool,
        found: bool,
    }

    impl Visit<'_> for Search {
        fn visit_pat_ident(&mut self, binding: &PatIdent) {
            self.found |= (self.test)(binding);
            visit::visit_pat_ident(self, binding);
        }
    }

    let mut search = Search { test, found: false };
    search.visit_pat(pattern);
    search.found
}
