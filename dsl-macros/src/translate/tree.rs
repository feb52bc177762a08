//! The nodes and patterns of a tree, as tokens. The runtime's `tree/node.rs` has their types.
//!
//! They are flat lists that refer to each other by index, which is cheap for rustc to check however deep the code nests.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Expr, Lit};

use crate::common::syntax;

/// An index among nodes, patterns, facts, locals or labels.
pub type Id = u32;

#[derive(Default)]
pub struct Tree {
    nodes: Vec<TokenStream>,
    patterns: Vec<TokenStream>,
    /// One for each node.
    positions: Vec<u64>,
    files: Vec<String>,
}

impl Tree {
    /// Adds a variant of `Node`.
    pub fn node(&mut self, span: Span, node: TokenStream) -> Id {
        let id = self.next_id();
        let position = self.position(span.unwrap());
        self.positions.push(position);
        self.nodes.push(node);
        id
    }

    /// Adds the node of `()`.
    pub fn unit(&mut self, span: Span) -> Id {
        self.node(span, quote!(Block { statements: &[], tail: None }))
    }

    /// The id that the next node will get.
    pub fn next_id(&self) -> Id {
        self.nodes.len() as Id
    }

    /// Adds a variant of `Pattern`.
    pub fn pattern(&mut self, pattern: TokenStream) -> Id {
        let id = self.patterns.len() as Id;
        self.patterns.push(pattern);
        id
    }

    /// Moves a node's position to the parentheses at `span`, if they are around it in the source.
    pub fn move_to_parentheses(&mut self, node: Id, span: Span) {
        let start = self.position(span.unwrap());
        let end = self.position(span.unwrap().end());
        let position = &mut self.positions[node as usize];
        if (start..end).contains(position) {
            *position = start;
        }
    }

    /// The index of the file in the top 16 bits, the line in the next 32, then the column.
    fn position(&mut self, span: proc_macro::Span) -> u64 {
        let file = self.file_index(span.file()) as u64;
        let line = span.line() as u64;
        let column = span.column().min(0xffff) as u64;
        file << 48 | line << 16 | column
    }

    fn file_index(&mut self, file: String) -> usize {
        if let Some(index) = self.files.iter().position(|known| *known == file) {
            return index;
        }
        self.files.push(file);
        self.files.len() - 1
    }
}

/// Fields of a `Function`.
impl ToTokens for Tree {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { nodes, patterns, positions, files } = self;
        tokens.extend(quote! {
            nodes: &[#(N::#nodes),*],
            patterns: &[#(P::#patterns),*],
            positions: &[#(#positions),*],
            files: &[#(#files),*],
        });
    }
}

/// An `Option` in the tree.
pub fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(Some(#value)),
        None => quote!(None),
    }
}

/// A slice in the tree.
pub fn list(items: &[impl ToTokens]) -> TokenStream {
    quote!(&[#(#items),*])
}

/// The tree's `Number`, if `expr` is a numeric literal. `-128i8` is one value, not a negation that overflows.
pub fn number(expr: &Expr) -> Option<TokenStream> {
    let (literal, is_negated) = match expr {
        Expr::Lit(literal) => (&literal.lit, false),
        Expr::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr: operand, .. })
            if let Expr::Lit(literal) = syntax::peel_expr(operand) =>
        {
            (&literal.lit, true)
        }
        _ => return None,
    };
    match literal {
        Lit::Float(literal) => float(literal.base10_digits(), is_negated),
        Lit::Int(literal) if literal.suffix().starts_with('f') => float(literal.base10_digits(), is_negated),
        Lit::Int(literal) => integer(literal.base10_digits(), is_negated),
        _ => None,
    }
}

/// The digits have a sign of their own if a macro or a pattern made them one token.
fn integer(digits: &str, is_negated: bool) -> Option<TokenStream> {
    let magnitude: u128 = digits.trim_start_matches('-').parse().ok()?;
    let is_negative = is_negated != digits.starts_with('-');
    let bits = if is_negative { magnitude.wrapping_neg() } else { magnitude };
    Some(quote!(Number::Int(#bits)))
}

fn float(digits: &str, is_negated: bool) -> Option<TokenStream> {
    let mut single: f32 = digits.parse().ok()?;
    let mut double: f64 = digits.parse().ok()?;
    if is_negated {
        single = -single;
        double = -double;
    }
    let single = single.to_bits();
    let double = double.to_bits();
    Some(quote!(Number::Float(#single, #double)))
}
