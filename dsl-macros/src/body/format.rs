//! Rust's format strings. The device ships the arguments, and a closure on the host writes them.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Expr, LitStr, Token};

use super::tree::Id;
use super::{Translator, call_on};
use crate::names;

pub struct Message {
    /// Absent if the macro was given none.
    format: Option<String>,
    /// The literal's, in whose scope the variables that it names are found.
    span: Span,
    args: Vec<(Option<Ident>, Expr)>,
}

impl Message {
    pub fn parse(input: ParseStream, span: Span) -> syn::Result<Self> {
        if input.is_empty() {
            return Ok(Self { format: None, span, args: Vec::new() });
        }
        let literal: LitStr =
            input.parse().map_err(|_| input.error("in a kernel, the format must be a string literal"))?;
        let mut args = Vec::new();
        while !input.is_empty() && input.parse::<Token![,]>().map(|_| !input.is_empty())? {
            let is_named = input.peek(Ident::peek_any) && input.peek2(Token![=]) && !input.peek2(Token![==]);
            let name = is_named.then(|| {
                input.call(Ident::parse_any).and_then(|name| input.parse::<Token![=]>().map(|_| name))
            });
            args.push((name.transpose()?, input.parse()?));
        }
        Ok(Self { format: Some(literal.value()), span: literal.span(), args })
    }

    pub fn fixed(text: &str, span: Span) -> Self {
        Self { format: Some(text.replace('{', "{{").replace('}', "}}")), span, args: Vec::new() }
    }

    pub fn is_absent(&self) -> bool {
        self.format.is_none()
    }

    pub fn between(self, before: &str, after: &str) -> Self {
        Self { format: Some(format!("{before}{}{after}", self.format.unwrap_or_default())), ..self }
    }

    /// `cause`, then this message if there is one.
    pub fn explaining(self, cause: &str) -> Self {
        let lead = if self.is_absent() { cause.to_owned() } else { format!("{cause}: ") };
        self.between(&lead, "")
    }

    /// The text, if nothing is formatted into it.
    pub fn fixed_text(&self) -> Option<String> {
        let format = self
            .format
            .as_deref()
            .filter(|format| self.args.is_empty() && placeholders(format).is_empty())?;
        Some(format.replace("{{", "{").replace("}}", "}"))
    }

    fn literal(&self) -> LitStr {
        LitStr::new(self.format.as_deref().unwrap_or_default(), self.span)
    }

    /// Makes an argument of each variable that the format names.
    fn capture_variables(&mut self) {
        for placeholder in placeholders(self.format.as_deref().unwrap_or_default()) {
            let (argument, spec) = placeholder.split_once(':').unwrap_or((placeholder, ""));
            // A width or precision is the name before a `$`. A `0` before that is a flag.
            let counts = spec.split_inclusive('$').filter_map(|part| part.strip_suffix('$'));
            let counts =
                counts.filter_map(|part| part.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
            for name in counts.map(|name| name.trim_start_matches('0')).chain([argument.trim()]) {
                let is_given = self
                    .args
                    .iter()
                    .any(|(given, _)| given.as_ref().is_some_and(|given| given.unraw() == name));
                if let Some(mut name) =
                    syn::parse::Parser::parse_str(Ident::parse_any, name).ok().filter(|_| !is_given)
                {
                    name.set_span(self.span);
                    let variable =
                        syn::ExprPath { attrs: Vec::new(), qself: None, path: name.clone().into() };
                    self.args.push((Some(name), variable.into()));
                }
            }
        }
    }
}

/// The format and its arguments, each followed by a comma.
impl ToTokens for Message {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let args = self
            .args
            .iter()
            .map(|(name, value)| name.as_ref().map_or_else(|| quote!(#value), |name| quote!(#name = #value)));
        let literal = self.literal();
        tokens.extend(quote!(#literal, #(#args,)*));
    }
}

/// What stands between each pair of braces.
fn placeholders(format: &str) -> Vec<&str> {
    let (mut found, mut rest) = (Vec::new(), format);
    while let Some((_, after)) = rest.split_once('{') {
        rest = after.strip_prefix('{').unwrap_or_else(|| {
            let (placeholder, after) = after.split_once('}').unwrap_or((after, ""));
            found.push(placeholder);
            after
        });
    }
    found
}

impl Translator {
    /// Replaces `expr` by a print or a panic. `sink` is a variant of the tree's `Sink`.
    pub(super) fn report(&mut self, sink: &str, mut message: Message, expr: &mut Expr, span: Span) -> Id {
        let (rt, at) = (names::rt_at(span), names::generated(span));
        let ending = (sink == "Panic").then(|| quote_spanned!(at=> #rt::never()));
        if let (Some(ending), Some(text)) = (&ending, message.fixed_text()) {
            *expr = Expr::Verbatim(ending.clone());
            return self.tree.node(span, quote!(Assert { holds: None, message: #text, values: &[] }));
        }
        message.capture_variables();
        let args = self.exprs(message.args.iter_mut().map(|(_, value)| value));
        let list =
            message.args.iter().rfold(quote!(()), |rest, (_, value)| quote_spanned!(at=> (&(#value), #rest)));

        let [output, values] = ["output", "values"].map(|name| names::hidden(name, span));
        for (index, (_, value)) in message.args.iter_mut().enumerate() {
            let skips = std::iter::repeat_n(quote!(.1), index);
            *value = Expr::Verbatim(quote_spanned!(at=> *#values #(#skips)*.0));
        }
        let write = quote_spanned!(at=> |#output, #values| ::core::fmt::write(#output, ::core::format_args!(#message)));
        let slot = self.slot(span);
        let probe = call_on(&slot, "format", quote!(#list, #write));
        *expr = Expr::Verbatim(quote_spanned!(at=> ({ #probe; #ending })));
        let (format, sink) = (self.ask(&slot, "format_fact"), Ident::new(sink, Span::call_site()));
        self.tree.node(span, quote!(Report { to: Sink::#sink, format: #format, args: #args }))
    }
}
