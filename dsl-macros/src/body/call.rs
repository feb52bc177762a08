//! Paths, calls and closures.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, ExprPath, PathArguments, Token, parse_quote_spanned};

use super::expr::{bare, start};
use super::lookup::Lookup;
use super::scope::{Access, Resolution};
use super::tree::{Id, optional};
use super::{Translator, call_on, closure_of, put_first, shield, slots};
use crate::twin::Origin;
use crate::{bounds, names};

/// The modules of std whose functions have twins, and those functions.
const STD_FUNCTIONS: [(&str, &str); 7] = [
    ("mem", "swap replace take size_of align_of drop transmute"),
    ("cmp", "min max"),
    ("array", "from_fn"),
    ("iter", "zip once repeat repeat_n repeat_with empty from_fn successors"),
    ("ptr", "null null_mut read write from_ref from_mut"),
    ("slice", "from_raw_parts from_raw_parts_mut from_ref from_mut"),
    ("convert", "identity"),
];

/// The first entries of [`STD_FUNCTIONS`], whose functions are commonly imported by name.
const IMPORTED_BY_NAME: usize = 2;

/// The translated arguments of a call.
pub struct Arguments {
    nodes: TokenStream,
    /// A local slot for each argument. That of a closure gets its type when the twin is called again.
    pub slots: Vec<Ident>,
    pub has_closure: bool,
    /// Statements that go before the call.
    pub before: TokenStream,
}

impl Arguments {
    /// Other arguments of the same types.
    pub fn stand_ins(&self) -> TokenStream {
        let each = self.slots.iter().map(|slot| call_on(slot, "any", TokenStream::new()));
        quote!(#(#each),*)
    }
}

pub fn path_of(expr: &Expr) -> Option<&ExprPath> {
    if let Expr::Path(path) = bare(expr) { Some(path) } else { None }
}

/// Whether the type that is expected of `expr` could reach a closure in it.
fn may_be_closure(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Reference(reference) => may_be_closure(&reference.expr),
        Expr::Block(syn::ExprBlock { block, label: None, .. })
        | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
            matches!(block.stmts.last(), Some(syn::Stmt::Expr(tail, None)) if may_be_closure(tail))
        }
        Expr::Closure(_) | Expr::Block(_) | Expr::If(_) | Expr::Match(_) | Expr::Loop(_) => true,
        _ => false,
    }
}

impl Translator {
    fn is_local(&self, path: &ExprPath) -> bool {
        path.qself.is_none() && path.path.get_ident().is_some_and(|name| self.scopes.has(name))
    }

    pub(super) fn path(&mut self, expr: &mut Expr, access: Access, span: Span) -> Id {
        let Expr::Path(path) = expr else { unreachable!("only paths are passed") };
        path.attrs.clear();
        let name = names::last(&path.path).clone();
        let node =
            if let Some(found) = self.is_local(path).then(|| self.scopes.resolve(&name, access)).flatten() {
                path.path = local_name(&name).into();
                match found {
                    Resolution::Known(local) => quote!(Local(#local)),
                    Resolution::Ambiguous(choice) => {
                        let rt = names::rt();
                        let fact = self.fact(quote!(#rt::Fact::Local(#choice)));
                        quote!(ResolvedLocal(#fact))
                    }
                }
            } else if names::is_listed("Some Ok Err", &name) {
                let value = names::hidden("value", span);
                *expr = parse_quote_spanned!(names::generated(span)=> (|#value| #path(#value)));
                return self.expr(expr);
            } else if names::is_capitalised(&name) {
                return self.host_value(expr, span);
            } else {
                let callee = self.function_value(expr, span);
                quote!(Function(#callee))
            };
        self.tree.node(span, node)
    }

    /// Leaves the real function in the copy, and gives the fact of its twin.
    fn function_value(&mut self, expr: &mut Expr, span: Span) -> Id {
        let twin = path_of(expr).map(twin_path);
        let slot = self.slot(span);
        let allow = names::allow_deprecations();
        *expr = Expr::Verbatim(call_on(&slot, "function", quote!(#allow #expr, #twin)));
        self.ask(&slot, "function_callee")
    }

    pub(super) fn call(&mut self, expr: &mut Expr, span: Span) -> Id {
        let Expr::Call(call) = expr else { unreachable!("only calls are passed") };
        let Some(path) = path_of(&call.func).filter(|path| !self.is_local(path)) else {
            let (callee, args) = (self.place(&mut call.func, Access::Inside), self.closure_arguments(call));
            let result = self.tree.node(span, quote!(CallValue { callee: #callee, args: #args }));
            let result = self.coerced(result, expr, span);
            shield(expr, span);
            return result;
        };
        if names::is_capitalised(names::last(&path.path)) {
            return self.construct(expr, span);
        }
        let (original, twin) = (path.clone(), twin_path(path));
        let arguments = self.arguments(&mut call.args, self.has_original(&original));
        *call.func = Expr::Verbatim(twin);
        let callee = if self.origin == Origin::User {
            // Through a slot, so that a wrong number of arguments is reported for the original alone.
            let is_bare_std = original.path.segments.len() == 1 && std_function(&original.path).is_some();
            let twin =
                if self.gate.is_some() && !is_bare_std { self.slot(span) } else { self.extra_slot(span) };
            *call.func = Expr::Verbatim(call_on(&twin, "value", call.func.to_token_stream()));
            self.compare_with_original(expr, &original, &twin, &arguments)
        } else {
            self.probe_call(expr, span)
        };
        let args = arguments.nodes;
        self.tree.node(span, quote!(Call { callee: #callee, args: #args }))
    }

    /// Translates the arguments of a twin's call.
    ///
    /// They get slots only if the call `has_original`. Nothing else would give a closure's slot its type.
    fn arguments(&mut self, args: &mut Punctuated<Expr, Token![,]>, has_original: bool) -> Arguments {
        let (mut nodes, mut slots, mut before) = (Vec::new(), Vec::new(), TokenStream::new());
        let mut has_closure = false;
        for arg in args {
            let span = start(arg);
            let is_closure = may_be_closure(arg);
            let closures = self.scopes.closure_count();
            // rustc checks a closure after the other arguments, but not if it is in a block.
            self.before_argument = closure_of(arg).map(|_| TokenStream::new());
            nodes.push(self.expr(arg));
            before.extend(self.before_argument.take());
            if has_original {
                let slot = names::hidden(&format!("argument{}", slots.len()), span);
                // A probe would hide from a closure what its parameters' types are.
                if is_closure && self.scopes.closure_count() > closures {
                    has_closure = true;
                } else {
                    *arg = Expr::Verbatim(call_on(&slot, "value", arg.to_token_stream()));
                }
                slots.push(slot);
            }
        }
        Arguments { nodes: quote!(&[#(#nodes),*]), slots, has_closure, before }
    }

    /// A closure need not write its parameters' types, so each argument is coerced where it is passed.
    pub(super) fn closure_arguments(&mut self, call: &mut syn::ExprCall) -> TokenStream {
        let args = call.args.iter_mut().map(|arg| {
            let is_plain = matches!(bare(arg), Expr::Lit(_) | Expr::Binary(_) | Expr::Closure(_));
            let (span, value) = (start(arg), self.expr(arg));
            if is_plain { value } else { self.coerced(value, arg, span) }
        });
        quote!(&[#(#args),*])
    }

    /// The node `value` of the translated `expr`, after any coercion that rustc gives it.
    pub(super) fn coerced(&mut self, value: Id, expr: &mut Expr, span: Span) -> Id {
        if self.origin != Origin::User {
            return value;
        }
        let slot = self.wrap(expr, "value", span);
        let source = self.extra_slot(span);
        self.epilogue.extend(quote!(#source.value((&#slot).pointer_source());));
        let ty = self.ask(&source, "pointers");
        self.tree.node(span, quote!(Coerce { value: #value, ty: #ty }))
    }

    pub(super) fn method_call(&mut self, expr: &mut Expr) -> Id {
        let Expr::MethodCall(call) = expr else { unreachable!("only method calls are passed") };
        let span = call.method.span();
        let name = call.method.clone();
        let is_clone = name == "clone" && call.args.is_empty();
        call.method = if is_clone { names::called_clone(span) } else { names::twin_method(&name) };
        let (receiver, place) = if self.origin == Origin::User {
            let (receiver, place) = self.typed_receiver(&mut call.receiver);
            (receiver, Some(place))
        } else {
            (self.place(&mut call.receiver, Access::Inside), None)
        };
        let arguments = self.arguments(&mut call.args, place.is_some());
        let callee = if let Some(place) = place {
            let (twin, turbofish) = (call.method.clone(), call.turbofish.clone());
            self.check_lookup(expr, &Lookup { name, twin, turbofish, receiver: place }, &arguments)
        } else {
            self.probe_call(expr, span)
        };
        let args = arguments.nodes;
        self.tree.node(span, quote!(Method { callee: #callee, receiver: #receiver, args: #args }))
    }

    /// Turns the call of a twin into its result, and gives the fact of the callee.
    fn probe_call(&mut self, call: &mut Expr, span: Span) -> Id {
        let slot = self.wrap(call, "call", span);
        shield(call, span);
        self.ask(&slot, "callee")
    }

    pub(super) fn closure(&mut self, expr: &mut Expr) -> TokenStream {
        let Expr::Closure(closure) = expr else { unreachable!("only closures are passed") };
        let is_argument = self.before_argument.take().is_some();
        let first = self.tree.next_id();
        let (mark, mut links) = (self.scopes.enter(), TokenStream::new());
        self.scopes.enter_closure();
        let outer_slots = self.closure_slots.replace(Vec::new());
        let outer_probes = std::mem::take(&mut self.after_pattern);
        let mut params = Vec::new();
        for input in &mut closure.inputs {
            let (pattern, annotation) = match input {
                syn::Pat::Type(typed) => (&mut *typed.pat, Some(&*typed.ty)),
                pattern => (pattern, None),
            };
            let ty = optional(annotation.and_then(|ty| self.annotation(ty, &mut links)));
            let pattern = self.closure_parameter(pattern, &mut links);
            params.push(quote!(Param { pattern: #pattern, ty: #ty }));
        }
        links.extend(std::mem::take(&mut self.after_pattern));
        let result = match &closure.output {
            syn::ReturnType::Type(_, ty) => self.annotation(ty, &mut links),
            syn::ReturnType::Default => None,
        };
        let (result, body) = (optional(result), self.expr(&mut closure.body));
        let captures_variable = self.scopes.captures_variable();
        let (captures, mut before) = self.scopes.leave_closure();
        self.scopes.leave(mark);
        let locals = std::mem::replace(&mut self.closure_slots, outer_slots).unwrap_or_default();
        self.after_pattern = outer_probes;

        let (rt, copy, moves) = (names::rt(), &closure.body, closure.capture.is_some());
        let inside = quote!(#(let #locals = #rt::slot();)* #links #copy);
        // A closure that holds nothing else keeps its size of zero if it moves its extra slots.
        if !captures_variable && !slots::names_plain_slot_or_splice(inside.clone()) {
            closure.capture.get_or_insert_default();
        }
        let (pack, inside) = slots::pack_extras(&mut self.slot_groups, inside, first);
        before.extend(pack);
        *closure.body = Expr::Verbatim(quote!({ #rt::never(); #inside }));
        if is_argument {
            self.before_argument = Some(before);
        } else {
            put_first(before, expr);
        }
        quote!(Closure(&Closure {
            params: &[#(#params),*], result: #result, first: #first, body: #body, moves: #moves, captures: #captures,
        }))
    }

    /// The fact of a written type, unless rustc is to infer part of it. Adds the probe to `statements`.
    pub(super) fn annotation(&mut self, ty: &syn::Type, statements: &mut TokenStream) -> Option<Id> {
        struct Holes(bool);

        impl syn::visit::Visit<'_> for Holes {
            fn visit_type_infer(&mut self, _: &syn::TypeInfer) {
                self.0 = true;
            }

            fn visit_expr_infer(&mut self, _: &syn::ExprInfer) {
                self.0 = true;
            }

            fn visit_type_never(&mut self, _: &syn::TypeNever) {
                self.0 = true;
            }
        }

        let mut holes = Holes(false);
        syn::visit::Visit::visit_type(&mut holes, ty);
        (!holes.0).then(|| {
            let (rt, slot) = (names::rt(), self.annotation_slot(ty.span()));
            statements.extend(quote!(let _: #rt::Slot<#ty> = #slot;));
            self.ask(&slot, "ty")
        })
    }
}

/// A variable's name in the copy, which cannot bind `self`.
pub fn local_name(name: &Ident) -> Ident {
    if name == "self" { Ident::new("__self", name.span()) } else { name.clone() }
}

/// The module and name of the function of std that `path` may mean.
fn std_function(path: &syn::Path) -> Option<(&'static str, &Ident)> {
    let mut segments = path.segments.iter().rev().map(|segment| &segment.ident);
    let (name, module) = (segments.next()?, segments.next());
    let candidates = if module.is_some() { &STD_FUNCTIONS[..] } else { &STD_FUNCTIONS[..IMPORTED_BY_NAME] };
    let found = candidates
        .iter()
        .find(|(of, list)| module.is_none_or(|module| module == of) && names::is_listed(list, name));
    found.map(|(module, _)| (*module, name))
}

/// An expression for the twin of the function at `path`.
fn twin_path(path: &ExprPath) -> TokenStream {
    let mut twin = path.clone();
    let count = twin.path.segments.len();
    let owner = count.checked_sub(2).map(|index| &path.path.segments[index].ident);
    let last = &mut twin.path.segments[count - 1];
    let span = names::generated(last.ident.span());
    if path.qself.is_some() || owner.is_some_and(names::is_type) {
        last.ident = names::twin_method(&last.ident);
        let last = last.clone();
        twin.path.segments.pop();
        let std_trait = bounds::twin_path(&twin.path);
        twin.path.segments.push(last.clone());
        return match (std_trait, &path.qself) {
            (Some(std_trait), Some(syn::QSelf { ty, .. })) => quote!(<#ty as #std_trait>::#last),
            (Some(std_trait), None) => quote!(#std_trait::#last),
            (None, _) => twin.into_token_stream(),
        };
    }
    // An import brings in the struct that shares the function's name, if there is one. If there is none,
    // `__Callee` keeps its outer meaning: std's twin, or the type whose error says what to do.
    let (arguments, rt) = (std::mem::replace(&mut last.arguments, PathArguments::None), names::rt_at(span));
    let found = quote_spanned!(span=> { use #twin as __Callee; #rt::TwinOf::<__Callee>::twin #arguments });
    match std_function(&path.path) {
        Some((module, name)) => {
            let module = Ident::new(module, span);
            quote_spanned!(span=> ({ use #rt::std::#module::#name as __Callee; #found }))
        }
        None => quote_spanned!(span=> (#found)),
    }
}
