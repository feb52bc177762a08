//! Literals, places, operators and constructors.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, UnOp};

use super::scope::Access;
use super::tree::{Id, number, optional};
use super::{Translator, call_on, shield};
use crate::names;
use crate::twin::Origin;

impl Translator {
    pub(super) fn expr(&mut self, expr: &mut Expr) -> Id {
        self.place(expr, Access::Read)
    }

    pub(super) fn exprs<'a>(&mut self, exprs: impl IntoIterator<Item = &'a mut Expr>) -> TokenStream {
        let ids: Vec<Id> = exprs.into_iter().map(|expr| self.expr(expr)).collect();
        quote!(&[#(#ids),*])
    }

    /// Translates any expression. If it is a place, `access` is what may be done to it.
    pub(super) fn place(&mut self, expr: &mut Expr, access: Access) -> Id {
        let span = start(expr);
        if let Some(value) = literal_number(expr) {
            let ty = self.type_of(expr, span);
            return self.tree.node(span, quote!(Number { value: #value, ty: #ty }));
        }
        if let Some(id) = self.staged(expr, span) {
            return id;
        }
        let inside = if access == Access::Read { access } else { Access::Inside };
        let node = match expr {
            Expr::Paren(inner) => {
                // Rust's panics point at the parentheses, unless they have a name to point at.
                let is_named = matches!(bare(&inner.expr), Expr::MethodCall(_) | Expr::Macro(_));
                let id = self.place(&mut inner.expr, access);
                if !is_named {
                    self.tree.parenthesise(id, span);
                }
                return id;
            }
            Expr::Group(inner) => {
                let id = self.place(&mut inner.expr, access);
                *expr = Expr::Verbatim(quote_spanned!(names::generated(span)=> (#inner)));
                return id;
            }
            Expr::Lit(syn::ExprLit { lit: syn::Lit::Bool(value), .. }) => quote!(Bool(#value)),
            Expr::Const(constant) if let Some(value) = uninit_value(&constant.block) => {
                *expr = value.clone();
                return self.expr(expr);
            }
            Expr::Lit(_) | Expr::Const(_) => return self.host_value(expr, span),
            Expr::Path(_) => return self.path(expr, access, span),
            Expr::Field(field) => {
                let (base, name) = (self.place(&mut field.base, inside), names::member_text(&field.member));
                quote!(Field(#base, #name))
            }
            Expr::Index(index) => {
                let (base, at) = (self.place(&mut index.expr, inside), self.expr(&mut index.index));
                let brackets = index.bracket_token.span.join();
                let (slot, brackets) = (self.slot(brackets), self.tree.unit(brackets));
                let (receiver, subscript) = (&index.expr, &index.index);
                let method = format_ident!("this_index_impl_must_be_marked_device", span = slot.span());
                let probe =
                    call_on(&slot, "index", quote_spanned!(slot.span()=> (#receiver).#method(#subscript)));
                *expr = Expr::Verbatim(quote_spanned!(slot.span()=> (*#probe)));
                let callees = self.ask(&slot, "index_fact");
                quote!(Index { base: #base, index: #at, brackets: #brackets, callees: #callees })
            }
            Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr: pointer, .. }) => {
                let pointer = self.place(pointer, inside);
                quote!(Deref(#pointer))
            }
            Expr::Unary(unary) => {
                let (operand, (op, method)) = (self.expr(&mut unary.expr), unary_op(unary.op));
                let slot = self.wrap(&mut unary.expr, "value", unary.op.span());
                shield(&mut unary.expr, span);
                let callee = self.ask(&slot, method);
                quote!(Unary { op: #op, operand: #operand, callee: Some(#callee) })
            }
            Expr::Reference(reference) => {
                self.borrow(&mut reference.expr, reference.mutability.is_some(), false)
            }
            Expr::RawAddr(raw) => {
                self.borrow(&mut raw.expr, matches!(raw.mutability, syn::PointerMutability::Mut(_)), true)
            }
            Expr::Binary(binary) => self.binary(binary),
            Expr::Assign(assign) if super::sugar::destructures(&assign.left) => return self.desugared(expr),
            Expr::Assign(assign) => {
                let (place, value) =
                    (self.place(&mut assign.left, Access::Write), self.expr(&mut assign.right));
                quote!(Assign { place: #place, value: #value })
            }
            Expr::Cast(cast) => {
                let slot = self.slot(cast.ty.span());
                let ty = self.ask(&slot, "ty");
                let value = if is_literal(&cast.expr) {
                    self.cast_literal(&mut cast.expr, ty)
                } else {
                    self.expr(&mut cast.expr)
                };
                *expr = Expr::Verbatim(call_on(&slot, "value", expr.to_token_stream()));
                shield(expr, span);
                quote!(Cast { value: #value, ty: #ty })
            }
            Expr::Tuple(tuple) if tuple.elems.is_empty() => return self.tree.unit(span),
            Expr::Tuple(_) | Expr::Struct(_) | Expr::Range(_) => return self.construct(expr, span),
            Expr::Array(array) => {
                let items = self.exprs(&mut array.elems);
                let ty = self.type_of(expr, span);
                quote!(Array { ty: #ty, items: #items })
            }
            Expr::Repeat(repeat) => {
                let item = self.expr(&mut repeat.expr);
                // The item is no longer a constant, so it would have to be `Copy`.
                let (rt, value, len) = (names::rt_at(span), &repeat.expr, &repeat.len);
                *expr =
                    Expr::Verbatim(quote_spanned!(names::generated(span)=> #rt::repeat(#value, [(); #len])));
                shield(expr, span);
                let ty = self.type_of(expr, span);
                shield(expr, span);
                quote!(Repeat { ty: #ty, item: #item })
            }
            Expr::Call(_) => return self.call(expr, span),
            Expr::MethodCall(_) => return self.method_call(expr),
            Expr::Closure(_) => self.closure(expr),
            Expr::Macro(_) => return self.macro_call(expr, span),
            Expr::Try(_) => return self.desugared(expr),
            _ => return self.control(expr, span),
        };
        self.tree.node(span, node)
    }

    /// An expression that the host evaluates while the kernel is compiled.
    pub(super) fn host_value(&mut self, expr: &mut Expr, span: Span) -> Id {
        let (fact, copy) = self.constant(&*expr, span);
        *expr = Expr::Verbatim(copy);
        self.tree.node(span, quote!(Constant(#fact)))
    }

    fn borrow(&mut self, place: &mut Expr, mutable: bool, raw: bool) -> TokenStream {
        let place = self.place(place, if mutable { Access::Write } else { Access::Read });
        quote!(Borrow { mutable: #mutable, raw: #raw, place: #place })
    }

    fn binary(&mut self, binary: &mut syn::ExprBinary) -> TokenStream {
        let (kind, op, method) = binary_op(binary.op);
        let order_matters = kind == Kind::Update && self.origin == Origin::User && computes(&binary.left);
        let left =
            self.place(&mut binary.left, if kind == Kind::Update { Access::Write } else { Access::Read });
        let (right, op, span) = (self.expr(&mut binary.right), format_ident!("{op}"), binary.op.span());
        if kind == Kind::Lazy {
            return quote!(#op(#left, #right));
        }
        let left_slot = match kind {
            Kind::Arithmetic => self.wrap(&mut binary.left, "value", span),
            _ => self.place_slot(&mut binary.left, span),
        };
        let right_slot = match kind {
            Kind::Compare => self.place_slot(&mut binary.right, span),
            _ => self.wrap(&mut binary.right, "value", span),
        };
        let callee = self.fact(call_on(&left_slot, method, right_slot.to_token_stream()));
        match kind {
            Kind::Update => {
                let order = optional(order_matters.then(|| self.order([left_slot, right_slot], span)));
                quote!(Update { op: BinaryOp::#op, place: #left, value: #right, callee: #callee, order: #order })
            }
            Kind::Compare => {
                quote!(Compare { op: CompareOp::#op, left: #left, right: #right, callee: #callee })
            }
            _ => quote!(Binary { op: BinaryOp::#op, left: #left, right: #right, callee: #callee }),
        }
    }

    /// The fact that says which side of a compound assignment Rust evaluates first.
    fn order(&mut self, [left, right]: [syn::Ident; 2], span: Span) -> Id {
        let slot = self.slot(span);
        self.epilogue.extend(quote!(#slot.value((&(#left, #right)).operands());));
        self.ask(&slot, "ty")
    }

    /// A literal that takes its type from the cast above it. A probe would hide that hint from rustc.
    fn cast_literal(&mut self, expr: &mut Expr, target: Id) -> Id {
        let span = start(expr);
        if let Some(value) = literal_number(expr) {
            return self.tree.node(span, quote!(CastNumber { value: #value, target: #target }));
        }
        match expr {
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                self.cast_literal(expr, target)
            }
            Expr::Unary(unary) => {
                let (operand, (op, _)) = (self.cast_literal(&mut unary.expr, target), unary_op(unary.op));
                self.tree.node(span, quote!(Unary { op: #op, operand: #operand, callee: None }))
            }
            Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
                self.block_ending(block, |this, tail| this.cast_literal(tail, target))
            }
            _ => unreachable!("`is_literal` accepts nothing else"),
        }
    }

    /// A tuple, a range, a struct literal, or the call of a tuple struct or variant.
    pub(super) fn construct(&mut self, expr: &mut Expr, span: Span) -> Id {
        let (mut base, mut fields) = (None, Vec::new());
        let mut numbered = |this: &mut Self, items: &mut dyn Iterator<Item = &mut Expr>| {
            fields.extend(items.enumerate().map(|(i, item)| (i.to_string(), this.expr(item))));
        };
        match expr {
            Expr::Tuple(tuple) => numbered(self, &mut tuple.elems.iter_mut()),
            Expr::Call(call) => numbered(self, &mut call.args.iter_mut()),
            Expr::Struct(literal) => {
                for field in &mut literal.fields {
                    field.colon_token.get_or_insert_default();
                    fields.push((names::member_text(&field.member), self.expr(&mut field.expr)));
                }
                base = literal.rest.as_mut().map(|rest| self.expr(rest));
            }
            Expr::Range(range) => {
                fields.extend(range.start.as_mut().map(|start| ("start".to_owned(), self.expr(start))));
                fields.extend(range.end.as_mut().map(|end| ("end".to_owned(), self.expr(end))));
                if range.start.is_some() && matches!(range.limits, syn::RangeLimits::Closed(_)) {
                    fields.push(("exhausted".to_owned(), self.tree.node(span, quote!(Bool(false)))));
                }
            }
            _ => unreachable!("only constructors are passed"),
        }
        let at = names::generated(span);
        let named = match &*expr {
            Expr::Call(call) => super::call::path_of(&call.func)
                .map(|path| (self.as_pattern(path), quote_spanned!(at=> (..)))),
            Expr::Struct(literal) => Some((literal.path.clone(), quote_spanned!(at=> { .. }))),
            _ => None,
        };
        let slot = self.slot(span);
        let (variant, receiver) = match named {
            Some((path, rest)) => self.constructed_variant(&path, rest, &slot),
            None => (super::variant::written(""), slot.to_token_stream()),
        };
        *expr = Expr::Verbatim(quote_spanned!(slot.span()=> #receiver.value(#expr)));
        let (ty, base) = (self.ask(&slot, "ty"), optional(base));
        let fields = fields.iter().map(|(name, value)| quote!((#name, #value)));
        self.tree.node(
            span,
            quote!(Construct { ty: #ty, variant: #variant, fields: &[#(#fields),*], base: #base }),
        )
    }
}

/// The span of an expression's first token, which is where Rust's panics point.
pub fn start(expr: &Expr) -> Span {
    match expr {
        Expr::Assign(syn::ExprAssign { left: first, .. })
        | Expr::Binary(syn::ExprBinary { left: first, .. })
        | Expr::Call(syn::ExprCall { func: first, .. })
        | Expr::Cast(syn::ExprCast { expr: first, .. })
        | Expr::Field(syn::ExprField { base: first, .. })
        | Expr::Group(syn::ExprGroup { expr: first, .. })
        | Expr::Index(syn::ExprIndex { expr: first, .. })
        | Expr::MethodCall(syn::ExprMethodCall { receiver: first, .. })
        | Expr::Try(syn::ExprTry { expr: first, .. }) => start(first),
        // These are large, and `span` prints all of an expression to find its first token.
        Expr::Block(block) => block.block.brace_token.span.join(),
        Expr::ForLoop(each) => each.for_token.span,
        Expr::If(branch) => branch.if_token.span,
        Expr::Loop(repeat) => repeat.loop_token.span,
        Expr::Match(choice) => choice.match_token.span,
        Expr::Paren(inner) => inner.paren_token.span.join(),
        Expr::While(repeat) => repeat.while_token.span,
        _ => expr.span(),
    }
}

/// An expression without the parentheses, visible or not, around it.
pub fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => bare(expr),
        _ => expr,
    }
}

/// The contents of a `const` block, if they are `MaybeUninit::uninit()`, `MaybeUninit::zeroed()` or an array of either.
///
/// The host cannot tell whether a `MaybeUninit` holds a value, so the device makes these itself.
fn uninit_value(block: &syn::Block) -> Option<&Expr> {
    fn is_uninit(expr: &Expr) -> bool {
        match bare(expr) {
            Expr::Const(constant) => uninit_value(&constant.block).is_some(),
            Expr::Repeat(repeat) => is_uninit(&repeat.expr),
            Expr::Call(call) if let Some(function) = super::call::path_of(&call.func) => {
                let owner = function.path.segments.iter().nth_back(1);
                owner.is_some_and(|owner| owner.ident == "MaybeUninit")
                    && names::is_listed("uninit zeroed", names::last(&function.path))
            }
            _ => false,
        }
    }

    match &block.stmts[..] {
        [syn::Stmt::Expr(value, None)] if is_uninit(value) => Some(value),
        _ => None,
    }
}

/// Whether finding a place runs code, as an index does.
fn computes(place: &Expr) -> bool {
    match bare(place) {
        Expr::Path(_) => false,
        Expr::Field(syn::ExprField { base, .. }) | Expr::Unary(syn::ExprUnary { expr: base, .. }) => {
            computes(base)
        }
        _ => true,
    }
}

fn signed_literal(expr: &Expr) -> Option<(&syn::Lit, bool)> {
    match expr {
        Expr::Lit(literal) => Some((&literal.lit, false)),
        Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => match bare(expr) {
            Expr::Lit(literal) => Some((&literal.lit, true)),
            _ => None,
        },
        _ => None,
    }
}

/// A numeric literal, with its sign: `-128i8` is one value, not a negation that overflows.
pub fn literal_number(expr: &Expr) -> Option<TokenStream> {
    signed_literal(expr).and_then(|(literal, negate)| number(literal, negate))
}

/// Whether a cast's hint reaches a number with no suffix in `expr`.
fn is_literal(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Lit(literal) => {
            matches!(literal.lit, syn::Lit::Int(_) | syn::Lit::Float(_)) && literal.lit.suffix().is_empty()
        }
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && is_literal(&unary.expr),
        Expr::Block(syn::ExprBlock { block, label: None, .. })
        | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
            matches!(block.stmts.last(), Some(syn::Stmt::Expr(tail, None)) if is_literal(tail))
        }
        _ => false,
    }
}

fn unary_op(op: UnOp) -> (TokenStream, &'static str) {
    if matches!(op, UnOp::Neg(_)) { (quote!(UnaryOp::Neg), "neg") } else { (quote!(UnaryOp::Not), "not") }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Arithmetic,
    Update,
    Compare,
    Lazy,
}

/// An operator's kind, its name in the tree, and the method of a slot that finds its callee.
fn binary_op(op: BinOp) -> (Kind, &'static str, &'static str) {
    use Kind::{Arithmetic, Compare, Lazy, Update};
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
        BinOp::AddAssign(_) => (Update, "Add", "add_assign"),
        BinOp::SubAssign(_) => (Update, "Sub", "sub_assign"),
        BinOp::MulAssign(_) => (Update, "Mul", "mul_assign"),
        BinOp::DivAssign(_) => (Update, "Div", "div_assign"),
        BinOp::RemAssign(_) => (Update, "Rem", "rem_assign"),
        BinOp::BitAndAssign(_) => (Update, "BitAnd", "bitand_assign"),
        BinOp::BitOrAssign(_) => (Update, "BitOr", "bitor_assign"),
        BinOp::BitXorAssign(_) => (Update, "BitXor", "bitxor_assign"),
        BinOp::ShlAssign(_) => (Update, "Shl", "shl_assign"),
        BinOp::ShrAssign(_) => (Update, "Shr", "shr_assign"),
        BinOp::Eq(_) => (Compare, "Eq", "eq"),
        BinOp::Ne(_) => (Compare, "Ne", "ne"),
        BinOp::Lt(_) => (Compare, "Lt", "lt"),
        BinOp::Le(_) => (Compare, "Le", "le"),
        BinOp::Gt(_) => (Compare, "Gt", "gt"),
        BinOp::Ge(_) => (Compare, "Ge", "ge"),
        BinOp::And(_) => (Lazy, "And", ""),
        BinOp::Or(_) => (Lazy, "Or", ""),
        _ => unreachable!("stable Rust has no other operator"),
    }
}
