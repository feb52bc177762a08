//! The choice among the kinds of expression, and the simple kinds: literals, paths, fields, indexing and borrows.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Expr, UnOp, parse_quote_spanned};

use super::Translator;
use super::probe::{call_on, probe_value};
use super::scope::{Access, Resolution, name_in_copy};
use super::tree::{self, Id};
use super::value_name::{self, ValueName};
use crate::common::{names, syntax};
use crate::desugar;
use crate::resolve::{self, Meaning};

impl Translator {
    pub(super) fn expr(&mut self, expr: &mut Expr) -> Id {
        self.place(expr, Access::Read)
    }

    /// Translates each expression, and gives the list of their nodes.
    pub(super) fn exprs<'a>(&mut self, exprs: impl IntoIterator<Item = &'a mut Expr>) -> TokenStream {
        let ids: Vec<Id> = exprs.into_iter().map(|expr| self.expr(expr)).collect();
        tree::list(&ids)
    }

    /// Translates any expression. If it is a place, `access` is what may be done to it.
    pub(super) fn place(&mut self, expr: &mut Expr, access: Access) -> Id {
        let span = syntax::start_of(expr);
        if let Some(value) = tree::number(expr) {
            let slot = self.slots.plain(span);
            return self.number(expr, &value, &slot);
        }
        if let Some(id) = self.quote_part(expr, span) {
            return id;
        }
        // Changing a field, an element or what a pointer points at leaves the rest of the base as it is.
        let base_access = access.min(Access::Inside);
        match expr {
            Expr::Paren(paren) => {
                super::dead_code::own_parentheses(paren);
                self.parenthesised(&mut paren.expr, access, span)
            }
            Expr::Group(group) => {
                let id = self.place(&mut group.expr, access);
                *expr = Expr::Verbatim(quote_spanned!(names::generated(span)=> (#group)));
                id
            }

            Expr::Lit(syn::ExprLit { lit: syn::Lit::Bool(value), .. }) => {
                self.tree.node(span, quote!(Bool(#value)))
            }
            Expr::Const(constant) if let Some(value) = uninit_value(&constant.block) => {
                *expr = value.clone();
                self.expr(expr)
            }
            Expr::Lit(_) | Expr::Const(_) => self.host_value(expr, span),
            Expr::Path(_) => self.path(expr, access, span),

            Expr::Field(field) => {
                let base = self.place(&mut field.base, base_access);
                let name = syntax::member_text(&field.member);
                self.tree.node(span, quote!(Field(#base, #name)))
            }
            Expr::Index(_) => self.index(expr, base_access, span),
            Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr: pointer, .. }) => {
                let pointer = self.place(pointer, base_access);
                self.tree.node(span, quote!(Deref(#pointer)))
            }
            Expr::Reference(reference) => {
                let mutable = reference.mutability.is_some();
                let place = self.borrowed_place(&mut reference.expr, mutable);
                self.tree.node(span, quote!(Borrow { mutable: #mutable, raw: false, place: #place }))
            }
            Expr::RawAddr(raw) => {
                let mutable = matches!(raw.mutability, syn::PointerMutability::Mut(_));
                let place = self.borrowed_place(&mut raw.expr, mutable);
                self.tree.node(span, quote!(Borrow { mutable: #mutable, raw: true, place: #place }))
            }

            Expr::Unary(unary) => self.unary(unary, span),
            Expr::Binary(binary) => self.binary(binary, span),
            Expr::Cast(_) => self.cast(expr, span),
            Expr::Assign(assignment) if desugar::assignment::destructures(assignment) => {
                *expr = desugar::assignment::to_block(assignment, span);
                self.expr(expr)
            }
            Expr::Assign(assignment) => {
                let place = self.place(&mut assignment.left, Access::Write);
                let value = self.expr(&mut assignment.right);
                self.tree.node(span, quote!(Assign { place: #place, value: #value }))
            }

            Expr::Tuple(tuple) if tuple.elems.is_empty() => self.tree.unit(span),
            Expr::Tuple(_) | Expr::Struct(_) | Expr::Range(_) => self.construct(expr, span),
            Expr::Array(array) => {
                let items = self.exprs(&mut array.elems);
                let ty = self.type_of(expr, span);
                self.tree.node(span, quote!(Array { ty: #ty, items: #items }))
            }
            Expr::Repeat(_) => self.repeat(expr, span),

            Expr::Call(_) => self.call(expr, span),
            Expr::MethodCall(_) => self.method_call(expr),
            Expr::Closure(_) => self.closure(expr, span),
            Expr::Macro(_) => self.macro_call(expr, span),
            Expr::Try(question) => {
                *expr = desugar::question_mark::to_match(question);
                self.expr(expr)
            }
            _ => self.control(expr, span),
        }
    }

    /// A numeric literal with this `value`. `slot` gets its type.
    pub(super) fn number(&mut self, literal: &mut Expr, value: &TokenStream, slot: &Ident) -> Id {
        let span = syntax::start_of(literal);
        probe_value(slot, literal);
        let ty = self.type_fact(slot);
        self.tree.node(span, quote!(Number { value: #value, ty: #ty }))
    }

    /// An expression that the host evaluates while the kernel is compiled.
    pub(super) fn host_value(&mut self, expr: &mut Expr, span: Span) -> Id {
        let (fact, copy) = self.constant(&*expr, span);
        *expr = Expr::Verbatim(copy);
        self.tree.node(span, quote!(Constant(#fact)))
    }

    fn parenthesised(&mut self, inner: &mut Expr, access: Access, span: Span) -> Id {
        // Rust's panics point at the parentheses, unless they have a name to point at.
        let has_name = matches!(syntax::peel_expr(inner), Expr::MethodCall(_) | Expr::Macro(_));
        let id = self.place(inner, access);
        if !has_name {
            self.tree.move_to_parentheses(id, span);
        }
        id
    }

    pub(super) fn is_variable(&self, path: &syn::ExprPath) -> bool {
        path.qself.is_none() && path.path.get_ident().is_some_and(|name| self.scopes.has(name))
    }

    /// A variable, a constant, or a function that is used as a value.
    fn path(&mut self, expr: &mut Expr, access: Access, span: Span) -> Id {
        let Expr::Path(path) = expr else { unreachable!("only paths are passed") };
        path.attrs.clear();
        let name = syntax::last_name(&path.path).clone();
        if self.is_variable(path)
            && let Some(resolution) = self.scopes.resolve(&name, access)
        {
            path.path = name_in_copy(&name).into();
            return self.variable(resolution, span);
        }
        if !syntax::is_capitalised(&name) {
            return self.function_value(expr, span);
        }
        match value_name::classify(path, self.origin) {
            ValueName::Constant => self.host_value(expr, span),
            ValueName::ConstantOrConstructor => {
                let (fact, copy) = self.constant_or_constructor(&*expr, span);
                *expr = Expr::Verbatim(copy);
                self.tree.node(span, quote!(Constant(#fact)))
            }
            ValueName::Wrapper => {
                let value = names::hidden_at("value", span);
                *expr = parse_quote_spanned!(names::generated(span)=> (|#value| #path(#value)));
                self.expr(expr)
            }
        }
    }

    fn variable(&mut self, resolution: Resolution, span: Span) -> Id {
        match resolution {
            Resolution::Known(local) => self.tree.node(span, quote!(Local(#local))),
            Resolution::Ambiguous(choice) => {
                let rt = names::rt();
                let fact = self.add_fact(quote!(#rt::Fact::Local(#choice)));
                self.tree.node(span, quote!(ResolvedLocal(#fact)))
            }
        }
    }

    fn index(&mut self, expr: &mut Expr, base_access: Access, span: Span) -> Id {
        let Expr::Index(syn::ExprIndex { expr: base, index, bracket_token, .. }) = expr else {
            unreachable!("only indexing is passed")
        };
        let base_node = self.place(base, base_access);
        let index_node = self.expr(index);
        let brackets = self.tree.unit(bracket_token.span.join());
        let slot = self.slots.plain(bracket_token.span.join());
        // As a method, it has rustc dereference the base. Its name is the remedy if there is none.
        let method = format_ident!("this_index_impl_must_be_marked_device", span = slot.span());
        let probe = call_on(&slot, "index", quote_spanned!(slot.span()=> (#base).#method(#index)));
        *expr = Expr::Verbatim(quote_spanned!(slot.span()=> (*#probe)));
        let callees = self.fact_from(&slot, "index_fact");
        let node =
            quote!(Index { base: #base_node, index: #index_node, brackets: #brackets, callees: #callees });
        self.tree.node(span, node)
    }

    fn borrowed_place(&mut self, place: &mut Expr, mutable: bool) -> Id {
        self.place(place, if mutable { Access::Write } else { Access::Read })
    }
}

/// The contents of a `const` block, if they are `MaybeUninit::uninit()`, `MaybeUninit::zeroed()` or an array of either.
///
/// The host cannot tell whether a `MaybeUninit` holds a value, so the device makes these itself.
fn uninit_value(block: &syn::Block) -> Option<&Expr> {
    match &block.stmts[..] {
        [syn::Stmt::Expr(value, None)] if is_uninit(value) => Some(value),
        _ => None,
    }
}

fn is_uninit(expr: &Expr) -> bool {
    match syntax::peel_expr(expr) {
        Expr::Const(constant) => uninit_value(&constant.block).is_some(),
        Expr::Repeat(repeat) => is_uninit(&repeat.expr),
        Expr::Call(call) if let Some(function) = syntax::as_path(&call.func) => {
            syntax::owner_name(&function.path).is_some_and(|owner| owner == "MaybeUninit")
                && !matches!(
                    resolve::meaning_of_prefix(&function.path, function.path.segments.len() - 1),
                    Meaning::Own(..)
                )
                && syntax::is_one_of(syntax::last_name(&function.path), &["uninit", "zeroed"])
        }
        _ => false,
    }
}
