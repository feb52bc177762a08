//! The macros that kernels know: prints, panics, assertions and those that give a constant.
//!
//! A device formats nothing. It sends the arguments, and a closure in the copy writes them on the host.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Expr, Macro, Token, parse_quote_spanned};

use super::name_check::imports::check_macro;
use super::probe::{call_on, prepend};
use super::tree::{self, Id};
use super::{Origin, Translator};
use crate::common::known_macros::KnownMacro;
use crate::common::{crate_path, names, syntax};
use crate::desugar;
use crate::parse::format_string::Message;
use crate::parse::printf::Printf;

/// Where a message goes.
#[derive(Clone, Copy, PartialEq)]
enum Sink {
    Stdout,
    Stderr,
    Panic,
}

/// A condition that faults with a message of its own, and needs no formatting on the host.
struct Assertion {
    condition: Expr,
    message: String,
    /// A `usize` for each `{}` in the message.
    values: Vec<Expr>,
}

impl Translator {
    pub(super) fn macro_call(&mut self, expr: &mut Expr, span: Span) -> Id {
        let Expr::Macro(syn::ExprMacro { mac, .. }) = &*expr else { unreachable!("only macros are passed") };
        let mut call = mac.clone();
        if KnownMacro::named(&syntax::last_name(&call.path).to_string()) == Some(KnownMacro::Constant) {
            return self.host_value(expr, span);
        }
        // The function's own path of Terrane serves.
        if let Ok((_, arguments)) = crate_path::split_prefix(call.tokens.clone()) {
            call.tokens = arguments;
        }
        let translated = self.known_macro(&call, expr, span);
        let Some(id) = self.errors.record(translated) else {
            return self.tree.unit(span);
        };
        if self.origin == Origin::User && !desugar::macros::is_absolute_std_path(&call.path) {
            prepend(check_macro(&call.path), expr);
        }
        id
    }

    /// Translates the `call` that `expr` is.
    fn known_macro(&mut self, call: &Macro, expr: &mut Expr, span: Span) -> syn::Result<Id> {
        let name = syntax::last_name(&call.path).to_string();
        if let Some((sink, message)) = parse_report(&name, call, span)? {
            return Ok(self.report(sink, message, expr, span));
        }
        match name.as_str() {
            "printf" => Ok(self.printf(call.parse_body()?, expr, span)),
            "assert" => {
                let (condition, message) = desugar::macros::assert_arguments(call, span)?;
                Ok(self.assert(condition, &message, expr, span))
            }
            // For the library: a value that the host computes while the kernel is compiled.
            "host" if self.origin == Origin::TwinOnly => {
                let value = &call.tokens;
                *expr = Expr::Verbatim(quote!((#value)));
                Ok(self.host_value(expr, span))
            }
            // For the library: an assertion about up to two `usize`s, as cheap as a bounds check.
            "require" if self.origin != Origin::User => Ok(self.assertion(parse_require(call)?, expr, span)),
            _ => {
                *expr = desugar::macros::rewrite(&name, call, span)?;
                Ok(self.expr(expr))
            }
        }
    }

    fn assert(&mut self, condition: Expr, message: &Message, expr: &mut Expr, span: Span) -> Id {
        if let Some(message) = message.fixed_text() {
            return self.assertion(Assertion { condition, message, values: Vec::new() }, expr, span);
        }
        *expr = parse_quote_spanned!(names::generated(span)=> if (#condition) {} else { ::core::panic!(#message) });
        self.expr(expr)
    }

    fn assertion(&mut self, assertion: Assertion, expr: &mut Expr, span: Span) -> Id {
        let Assertion { mut condition, message, mut values } = assertion;
        let holds = self.expr(&mut condition);
        let value_nodes = self.exprs(&mut values);
        *expr = Expr::Verbatim(
            quote_spanned!(names::generated(span)=> (if (#condition) { #(let _: usize = #values;)* })),
        );
        self.tree.node(span, quote!(Assert { holds: Some(#holds), message: #message, values: #value_nodes }))
    }

    fn printf(&mut self, mut printf: Printf, expr: &mut Expr, span: Span) -> Id {
        let mut args = Vec::new();
        for (value, conversion) in &mut printf.arguments {
            let value = self.expr(value);
            let is_wide = conversion.is_wide;
            args.push(quote!((#value, #is_wide)));
        }
        *expr = Expr::Verbatim(desugar::printf::host_call(&printf));
        let format = &printf.format;
        let args = tree::list(&args);
        self.tree.node(span, quote!(Printf { format: #format, args: #args }))
    }

    /// A print or a panic.
    fn report(&mut self, sink: Sink, mut message: Message, expr: &mut Expr, span: Span) -> Id {
        let generated = names::generated(span);
        let rt = names::rt_at(span);
        let result =
            if sink == Sink::Panic { quote_spanned!(generated=> #rt::never()) } else { TokenStream::new() };
        if sink == Sink::Panic
            && let Some(text) = message.fixed_text()
        {
            *expr = Expr::Verbatim(result);
            return self.tree.node(span, quote!(Assert { holds: None, message: #text, values: &[] }));
        }
        message.capture_variables();
        let args = self.exprs(message.arguments.iter_mut().map(|argument| &mut argument.value));
        let mut references = quote!(());
        for value in message.arguments.iter().rev().map(|argument| &argument.value) {
            references = quote_spanned!(generated=> (&(#value), #references));
        }
        let (format, probe) = self.format(message, references, span);
        *expr = Expr::Verbatim(quote_spanned!(generated=> ({ #probe; #result })));
        let sink = match sink {
            Sink::Stdout => quote!(Sink::Stdout),
            Sink::Stderr => quote!(Sink::Stderr),
            Sink::Panic => quote!(Sink::Panic),
        };
        self.tree.node(span, quote!(Report { to: #sink, format: #format, args: #args }))
    }

    /// The fact that writes a message on the host, and its probe. `references` is a nested list of the arguments.
    fn format(&mut self, mut message: Message, references: TokenStream, span: Span) -> (Id, TokenStream) {
        let slot = self.slots.plain(span);
        let span = names::generated(span);
        let output = names::hidden_at("output", span);
        let values = names::hidden_at("values", span);
        for (index, argument) in message.arguments.iter_mut().enumerate() {
            let item = syntax::nested_item(index, span);
            argument.value = Expr::Verbatim(quote_spanned!(span=> *#values #item));
        }
        let write = quote_spanned!(span=> ::core::fmt::write(#output, ::core::format_args!(#message)));
        if let Some(fact) = self.batched_format(&slot, &write) {
            return (fact, call_on(&slot, "value", references));
        }
        let closure = quote_spanned!(span=> |#output, #values| #write);
        (self.fact_from(&slot, "format_fact"), call_on(&slot, "format", quote!(#references, #closure)))
    }
}

/// What a call writes and where, if the macro `name` prints or panics.
fn parse_report(name: &str, call: &Macro, span: Span) -> syn::Result<Option<(Sink, Message)>> {
    let message = || call.parse_body_with(|input: ParseStream| Message::parse(input, span));
    Ok(Some(match name {
        "print" => (Sink::Stdout, message()?),
        "println" => (Sink::Stdout, message()?.followed_by("\n")),
        "eprint" => (Sink::Stderr, message()?),
        "eprintln" => (Sink::Stderr, message()?.followed_by("\n")),
        "panic" if call.tokens.is_empty() => (Sink::Panic, Message::fixed("explicit panic", span)),
        "panic" => (Sink::Panic, message()?),
        "unreachable" => (Sink::Panic, message()?.after_cause("internal error: entered unreachable code")),
        "todo" => (Sink::Panic, message()?.after_cause("not yet implemented")),
        "unimplemented" => (Sink::Panic, message()?.after_cause("not implemented")),
        _ => return Ok(None),
    }))
}

fn parse_require(call: &Macro) -> syn::Result<Assertion> {
    let mut arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?.into_iter();
    let too_few = || syn::Error::new_spanned(call, "expected a condition and a message");
    let condition = arguments.next().ok_or_else(too_few)?;
    let message = arguments.next().ok_or_else(too_few)?;
    let message: syn::LitStr = syn::parse2(message.into_token_stream())?;
    Ok(Assertion { condition, message: message.value(), values: arguments.collect() })
}
