//! Calls of functions, methods and closures, and functions that are used as values.
//!
//! The copy calls the callee's *twin*. That takes the same parameters, so rustc does receivers, coercions and inference as
//! for the original. Its return type leads to the callee's tree and facts, and a probe turns it back into the result.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Expr, ExprPath, Token};

use super::name_check::method::MethodCall;
use super::name_check::missing;
use super::probe::{any_value, call_on, hide_expected_type, probe_value};
use super::scope::Access;
use super::tree::{self, Id};
use super::{Origin, Translator, number_methods};
use crate::common::syntax::{self, peel_expr};
use crate::common::{lints, names, std_twins};
use crate::resolve;

/// The translated arguments of a twin's call.
#[derive(Default)]
pub struct Arguments {
    nodes: Vec<Id>,
    /// A local slot for each argument. That of a closure gets its type when the twin is called again.
    pub slots: Vec<Ident>,
    pub has_closure: bool,
    /// Statements that go before the call.
    pub before: TokenStream,
}

impl Arguments {
    /// Other arguments of the same types.
    pub fn stand_ins(&self) -> TokenStream {
        let values = self.slots.iter().map(any_value);
        quote!(#(#values),*)
    }
}

impl Translator {
    pub(super) fn call(&mut self, expr: &mut Expr, span: Span) -> Id {
        let Expr::Call(call) = expr else { unreachable!("only calls are passed") };
        match syntax::as_path(&call.func) {
            Some(path) if self.is_variable(path) => self.closure_call(expr, span),
            Some(_) if resolve::crates::is_float_constant(call) => self.host_value(expr, span),
            Some(path) if syntax::is_capitalised(syntax::last_name(&path.path)) => self.construct(expr, span),
            Some(path) => {
                let function = path.clone();
                self.function_call(expr, &function, span)
            }
            None => self.closure_call(expr, span),
        }
    }

    fn function_call(&mut self, expr: &mut Expr, function: &ExprPath, span: Span) -> Id {
        let Expr::Call(call) = expr else { unreachable!("only calls are passed") };
        let arguments = self.arguments(&mut call.args, self.has_original(function));
        *call.func = Expr::Verbatim(self.twin_of(function));
        let callee = if self.origin == Origin::User {
            // Through a slot, so that a wrong number of arguments is reported for the original alone. Which calls have a
            // plain slot for that is part of a bundle's fingerprint.
            let is_imported_std =
                function.path.segments.len() == 1 && std_twins::module_of_function(&function.path).is_some();
            let is_plain = self.error_gate.is_some() && !is_imported_std;
            let twin = if is_plain { self.slots.plain(span) } else { self.slots.extra(span) };
            probe_value(&twin, &mut call.func);
            self.checked_function_call(expr, function, &twin, &arguments)
        } else {
            self.unchecked_call(expr, span)
        };
        let args = tree::list(&arguments.nodes);
        self.tree.node(span, quote!(Call { callee: #callee, args: #args }))
    }

    pub(super) fn method_call(&mut self, expr: &mut Expr) -> Id {
        let Expr::MethodCall(call) = expr else { unreachable!("only method calls are passed") };
        let name = call.method.clone();
        let span = name.span();
        let is_clone = name == "clone" && call.args.is_empty();
        call.method = if is_clone { names::called_clone_at(span) } else { names::twin_method(&name) };
        let receiver;
        let arguments;
        let callee;
        if self.origin == Origin::User {
            let receiver_type;
            (receiver, receiver_type) = if number_methods::has_forwarder(&name, call.args.len()) {
                self.needs_forwarders = true;
                self.receiver_of_number_method(&mut call.receiver, &name)
            } else {
                if missing::needs_advice(&name) {
                    self.sought_twins.insert(call.method.clone());
                }
                self.typed_receiver(&mut call.receiver)
            };
            arguments = self.arguments(&mut call.args, true);
            let checked = MethodCall {
                name,
                twin: call.method.clone(),
                turbofish: call.turbofish.clone(),
                receiver: receiver_type,
                arguments: &arguments,
            };
            callee = self.checked_method_call(expr, &checked);
        } else {
            receiver = self.place(&mut call.receiver, Access::Inside);
            arguments = self.arguments(&mut call.args, false);
            callee = self.unchecked_call(expr, span);
        }
        let args = tree::list(&arguments.nodes);
        self.tree.node(span, quote!(Method { callee: #callee, receiver: #receiver, args: #args }))
    }

    /// Turns the call of a twin into its result, and gives the fact of the callee. The library's names need no check.
    fn unchecked_call(&mut self, call: &mut Expr, span: Span) -> Id {
        let slot = self.slots.plain(span);
        *call = Expr::Verbatim(super::dead_code::held_result(&slot, &call));
        super::dead_code::reveal_result(call, span);
        self.fact_from(&slot, "callee")
    }

    /// Translates the arguments of a twin's call.
    ///
    /// They get slots only if the call `has_original`. Nothing else would give a closure's slot its type.
    fn arguments(&mut self, args: &mut Punctuated<Expr, Token![,]>, has_original: bool) -> Arguments {
        let mut arguments = Arguments::default();
        for arg in args {
            let span = syntax::start_of(arg);
            let may_be_closure = may_be_closure(arg);
            let earlier_closures = self.scopes.closure_count();
            // rustc checks a closure after the other arguments, but not if it is in a block with other statements.
            self.before_call = syntax::as_closure(arg).is_some().then(TokenStream::new);
            arguments.nodes.push(self.expr(arg));
            arguments.before.extend(self.before_call.take());
            if !has_original {
                continue;
            }
            let slot = names::hidden_at(&format!("argument{}", arguments.slots.len()), span);
            // A probe would hide from a closure what its parameters' types are.
            if may_be_closure && self.scopes.closure_count() > earlier_closures {
                arguments.has_closure = true;
            } else {
                probe_value(&slot, arg);
            }
            arguments.slots.push(slot);
        }
        arguments
    }

    /// The call of anything but a path to a function.
    fn closure_call(&mut self, expr: &mut Expr, span: Span) -> Id {
        let Expr::Call(call) = expr else { unreachable!("only calls are passed") };
        let callee = self.place(&mut call.func, Access::Inside);
        let args = self.closure_arguments(&mut call.args);
        let result = self.tree.node(span, quote!(CallValue { callee: #callee, args: #args }));
        let result = self.coerced(result, expr, span);
        hide_expected_type(expr, span);
        result
    }

    /// A closure need not write its parameters' types, so each argument is coerced where it is passed.
    pub(super) fn closure_arguments(&mut self, args: &mut Punctuated<Expr, Token![,]>) -> TokenStream {
        let mut nodes = Vec::new();
        for arg in args {
            let span = syntax::start_of(arg);
            let needs_no_coercion =
                matches!(peel_expr(arg), Expr::Lit(_) | Expr::Binary(_) | Expr::Closure(_));
            let value = self.expr(arg);
            nodes.push(if needs_no_coercion { value } else { self.coerced(value, arg, span) });
        }
        tree::list(&nodes)
    }

    /// A function that is not called here. The copy keeps the real one, and the fact is that of its twin.
    pub(super) fn function_value(&mut self, expr: &mut Expr, span: Span) -> Id {
        let twin = syntax::as_path(expr).map(|path| self.twin_of(path));
        let slot = self.slots.plain(span);
        let allow = lints::allow_deprecations();
        *expr = Expr::Verbatim(call_on(&slot, "function", quote!(#allow #expr, #twin)));
        let callee = self.fact_from(&slot, "function_callee");
        self.tree.node(span, quote!(Function(#callee)))
    }
}

/// Whether the type that is expected of `expr` could reach a closure in it.
fn may_be_closure(expr: &Expr) -> bool {
    match peel_expr(expr) {
        Expr::Reference(reference) => may_be_closure(&reference.expr),
        Expr::Block(syn::ExprBlock { block, label: None, .. })
        | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => syntax::tail(block).is_some_and(may_be_closure),
        Expr::Closure(_) | Expr::Block(_) | Expr::If(_) | Expr::Match(_) | Expr::Loop(_) => true,
        _ => false,
    }
}
