//! Operators and casts.
//!
//! The copy keeps each operator, as rustc infers more from a built-in one than from a call. Only its operands are probed,
//! and a fact finds the twin of the operator's `impl` from their slots.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, UnOp};

use super::probe::{call_on, hide_expected_type, probe_place, probe_value};
use super::scope::Access;
use super::tree::{self, Id, optional};
use super::{Origin, Translator};
use crate::common::syntax::{self, peel_expr};

impl Translator {
    /// `-x` or `!x`.
    pub(super) fn unary(&mut self, unary: &mut syn::ExprUnary, span: Span) -> Id {
        let (op, method) = unary_operator(unary.op);
        let operand = self.expr(&mut unary.expr);
        let slot = self.value_slot(&mut unary.expr, unary.op.span());
        hide_expected_type(&mut unary.expr, span);
        let callee = self.fact_from(&slot, method);
        self.tree.node(span, quote!(Unary { op: #op, operand: #operand, callee: Some(#callee) }))
    }

    pub(super) fn binary(&mut self, binary: &mut syn::ExprBinary, span: Span) -> Id {
        let (kind, name, method) = binary_operator(binary.op);
        let op = format_ident!("{name}");
        let node = match kind {
            Kind::Arithmetic => self.arithmetic(binary, &op, method),
            Kind::CompoundAssignment => self.compound_assignment(binary, &op, method),
            Kind::Comparison => self.comparison(binary, &op, method),
            Kind::ShortCircuit => {
                let left = self.expr(&mut binary.left);
                let right = self.expr(&mut binary.right);
                quote!(#op(#left, #right))
            }
        };
        self.tree.node(span, node)
    }

    fn arithmetic(&mut self, binary: &mut syn::ExprBinary, op: &Ident, method: &str) -> TokenStream {
        let span = binary.op.span();
        let (left, left_slot) = self.operand(&mut binary.left, probe_value, span);
        let (right, right_slot) = self.operand(&mut binary.right, probe_value, span);
        let callee = self.operator_callee(&left_slot, method, &right_slot);
        quote!(Binary { op: BinaryOp::#op, left: #left, right: #right, callee: #callee })
    }

    fn comparison(&mut self, binary: &mut syn::ExprBinary, op: &Ident, method: &str) -> TokenStream {
        let span = binary.op.span();
        let (left, left_slot) = self.operand(&mut binary.left, probe_place, span);
        let (right, right_slot) = self.operand(&mut binary.right, probe_place, span);
        let callee = self.operator_callee(&left_slot, method, &right_slot);
        quote!(Compare { op: CompareOp::#op, left: #left, right: #right, callee: #callee })
    }

    fn compound_assignment(&mut self, binary: &mut syn::ExprBinary, op: &Ident, method: &str) -> TokenStream {
        let span = binary.op.span();
        let order_matters = self.origin == Origin::User && runs_code(&binary.left);
        let place = self.place(&mut binary.left, Access::Write);
        let left_slot = self.place_slot(&mut binary.left, span);
        let (value, right_slot) = self.operand(&mut binary.right, probe_value, span);
        let callee = self.operator_callee(&left_slot, method, &right_slot);
        let order = optional(order_matters.then(|| self.evaluation_order(&left_slot, &right_slot, span)));
        quote!(Update { op: BinaryOp::#op, place: #place, value: #value, callee: #callee, order: #order })
    }

    /// Translates an operand, and gives the slot of its type. `span` is the operator's.
    fn operand(&mut self, operand: &mut Expr, probe: fn(&Ident, &mut Expr), span: Span) -> (Id, Ident) {
        let slot = self.slots.plain(span);
        // One slot can serve a number and its operator, which is less for rustc to check. A closure must capture two.
        if !self.scopes.is_in_closure()
            && let Some(value) = tree::number(operand)
        {
            return (self.number(operand, &value, &slot), slot);
        }
        let id = self.expr(operand);
        probe(&slot, operand);
        (id, slot)
    }

    fn operator_callee(&mut self, left: &Ident, method: &str, right: &Ident) -> Id {
        self.add_fact(call_on(left, method, right.to_token_stream()))
    }

    /// The fact that says which side of a compound assignment Rust evaluates first. The runtime's `tree/order.rs` says how.
    fn evaluation_order(&mut self, left: &Ident, right: &Ident, span: Span) -> Id {
        let slot = self.slots.plain(span);
        self.epilogue.extend(quote!(#slot.value((&(#left, #right)).operands());));
        self.type_fact(&slot)
    }

    pub(super) fn cast(&mut self, expr: &mut Expr, span: Span) -> Id {
        let Expr::Cast(cast) = expr else { unreachable!("only casts are passed") };
        let slot = self.slots.plain(cast.ty.span());
        let ty = self.type_fact(&slot);
        let value = if takes_type_from_cast(&cast.expr) {
            self.literal_under_cast(&mut cast.expr, ty)
        } else {
            self.expr(&mut cast.expr)
        };
        probe_value(&slot, expr);
        hide_expected_type(expr, span);
        self.tree.node(span, quote!(Cast { value: #value, ty: #ty }))
    }

    /// A literal that takes its type from the cast above it. A probe would hide that hint from rustc.
    fn literal_under_cast(&mut self, expr: &mut Expr, target: Id) -> Id {
        let span = syntax::start_of(expr);
        if let Some(value) = tree::number(expr) {
            return self.tree.node(span, quote!(CastNumber { value: #value, target: #target }));
        }
        match expr {
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                self.literal_under_cast(expr, target)
            }
            Expr::Unary(unary) => {
                let (op, _) = unary_operator(unary.op);
                let operand = self.literal_under_cast(&mut unary.expr, target);
                self.tree.node(span, quote!(Unary { op: #op, operand: #operand, callee: None }))
            }
            Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
                self.block_with_tail(block, |this, tail| this.literal_under_cast(tail, target))
            }
            _ => unreachable!("`takes_type_from_cast` accepts nothing else"),
        }
    }
}

/// Whether finding a place runs code, as an index does.
fn runs_code(place: &Expr) -> bool {
    match peel_expr(place) {
        Expr::Path(_) => false,
        Expr::Field(field) => runs_code(&field.base),
        Expr::Unary(unary) => runs_code(&unary.expr),
        _ => true,
    }
}

/// Whether a cast's hint reaches a number with no suffix in `expr`.
fn takes_type_from_cast(expr: &Expr) -> bool {
    match peel_expr(expr) {
        Expr::Lit(syn::ExprLit { lit, .. }) => {
            matches!(lit, syn::Lit::Int(_) | syn::Lit::Float(_)) && lit.suffix().is_empty()
        }
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && takes_type_from_cast(&unary.expr),
        Expr::Block(syn::ExprBlock { block, label: None, .. })
        | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
            syntax::tail(block).is_some_and(takes_type_from_cast)
        }
        _ => false,
    }
}

/// An operator in the tree, and the method of a slot that finds its callee.
fn unary_operator(op: UnOp) -> (TokenStream, &'static str) {
    match op {
        UnOp::Neg(_) => (quote!(UnaryOp::Neg), "neg"),
        UnOp::Not(_) => (quote!(UnaryOp::Not), "not"),
        _ => unreachable!("a dereference is a place, and stable Rust has no other operator"),
    }
}

enum Kind {
    Arithmetic,
    CompoundAssignment,
    Comparison,
    ShortCircuit,
}

/// An operator's kind, its name in the tree, and the method of a slot that finds its callee.
fn binary_operator(op: BinOp) -> (Kind, &'static str, &'static str) {
    use Kind::{Arithmetic, Comparison, CompoundAssignment, ShortCircuit};
    match op {
        BinOp::Add(_) => (Arithmetic, "Add", "add"),
        BinOp::Sub(_) => (Arithmetic, "Sub", "sub"),
        BinOp::Mul(_) => (Arithmetic, "Mul", "mul"),
        BinOp::Div(_) => (Arithmetic, "Div", "div"),
        BinOp::Rem(_) => (Arithmetic, "Rem", "rem"),
        BinOp::BitAnd(_) => (Arithmetic, "BitAnd", "bitand"),
        BinOp::BitOr(_) => (Arithmetic, "BitOr", "bitor"),
        BinOp::BitXor(_) => (Arithmetic, "BitXor", "bitxor"),
        BinOp::Shl(_) => (Arithmetic, "Shl", "shl"),
        BinOp::Shr(_) => (Arithmetic, "Shr", "shr"),
        BinOp::AddAssign(_) => (CompoundAssignment, "Add", "add_assign"),
        BinOp::SubAssign(_) => (CompoundAssignment, "Sub", "sub_assign"),
        BinOp::MulAssign(_) => (CompoundAssignment, "Mul", "mul_assign"),
        BinOp::DivAssign(_) => (CompoundAssignment, "Div", "div_assign"),
        BinOp::RemAssign(_) => (CompoundAssignment, "Rem", "rem_assign"),
        BinOp::BitAndAssign(_) => (CompoundAssignment, "BitAnd", "bitand_assign"),
        BinOp::BitOrAssign(_) => (CompoundAssignment, "BitOr", "bitor_assign"),
        BinOp::BitXorAssign(_) => (CompoundAssignment, "BitXor", "bitxor_assign"),
        BinOp::ShlAssign(_) => (CompoundAssignment, "Shl", "shl_assign"),
        BinOp::ShrAssign(_) => (CompoundAssignment, "Shr", "shr_assign"),
        BinOp::Eq(_) => (Comparison, "Eq", "eq"),
        BinOp::Ne(_) => (Comparison, "Ne", "ne"),
        BinOp::Lt(_) => (Comparison, "Lt", "lt"),
        BinOp::Le(_) => (Comparison, "Le", "le"),
        BinOp::Gt(_) => (Comparison, "Gt", "gt"),
        BinOp::Ge(_) => (Comparison, "Ge", "ge"),
        BinOp::And(_) => (ShortCircuit, "And", ""),
        BinOp::Or(_) => (ShortCircuit, "Or", ""),
        _ => unreachable!("stable Rust has no other operator"),
    }
}
