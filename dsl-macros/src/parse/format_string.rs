//! The arguments of `println!`, `panic!` and the like: one of Rust's format strings, and the values for it.
//!
//! The host does the formatting, so only the names of the variables in a format need to be understood.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Expr, LitStr, Token};

pub struct Message {
    /// Absent if the macro was given none.
    format: Option<String>,
    /// The literal's, in whose scope the variables that it names are found.
    span: Span,
    pub arguments: Vec<Argument>,
}

pub struct Argument {
    name: Option<Ident>,
    pub value: Expr,
}

impl Message {
    /// `span` is for a message with no format.
    pub fn parse(input: ParseStream, span: Span) -> syn::Result<Self> {
        if input.is_empty() {
            return Ok(Self { format: None, span, arguments: Vec::new() });
        }
        let literal: LitStr =
            input.parse().map_err(|_| input.error("in a kernel, the format must be a string literal"))?;
        let mut arguments = Vec::new();
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if !input.is_empty() {
                arguments.push(Argument::parse(input)?);
            }
        }
        Ok(Self { format: Some(literal.value()), span: literal.span(), arguments })
    }

    /// A message that is exactly this text.
    pub fn fixed(text: &str, span: Span) -> Self {
        let format = text.replace('{', "{{").replace('}', "}}");
        Self { format: Some(format), span, arguments: Vec::new() }
    }

    pub fn is_absent(&self) -> bool {
        self.format.is_none()
    }

    fn format(&self) -> &str {
        self.format.as_deref().unwrap_or_default()
    }

    pub fn followed_by(mut self, format: &str) -> Self {
        self.format = Some(format!("{}{format}", self.format()));
        self
    }

    /// `cause`, then a colon and this message if there is one.
    pub fn after_cause(mut self, cause: &str) -> Self {
        self.format = Some(match &self.format {
            Some(format) => format!("{cause}: {format}"),
            None => cause.to_owned(),
        });
        self
    }

    /// The text, if nothing is formatted into it.
    pub fn fixed_text(&self) -> Option<String> {
        let format = self.format.as_deref()?;
        if !self.arguments.is_empty() || !placeholders(format).is_empty() {
            return None;
        }
        Some(format.replace("{{", "{").replace("}}", "}"))
    }

    /// Makes an argument of each variable that the format names: `"{x}"` becomes `"{x}", x = x`.
    pub fn capture_variables(&mut self) {
        for name in variables(self.format(), self.span) {
            let is_given =
                self.arguments.iter().flat_map(|argument| &argument.name).any(|given| given.unraw() == name);
            if !is_given {
                let variable = syn::ExprPath { attrs: Vec::new(), qself: None, path: name.clone().into() };
                self.arguments.push(Argument { name: Some(name), value: variable.into() });
            }
        }
    }
}

impl Argument {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut name = None;
        if input.peek(Ident::peek_any) && input.peek2(Token![=]) && !input.peek2(Token![==]) {
            name = Some(Ident::parse_any(input)?);
            input.parse::<Token![=]>()?;
        }
        Ok(Self { name, value: input.parse()? })
    }
}

/// The format and its arguments, each followed by a comma.
impl ToTokens for Message {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let literal = LitStr::new(self.format(), self.span);
        tokens.extend(quote!(#literal,));
        for Argument { name, value } in &self.arguments {
            tokens.extend(match name {
                Some(name) => quote!(#name = #value,),
                None => quote!(#value,),
            });
        }
    }
}

/// The names in a format, each once, with the `span` of its literal.
pub fn variables(format: &str, span: Span) -> Vec<Ident> {
    let mut variables = Vec::new();
    for name in placeholders(format).into_iter().flat_map(arguments_of) {
        // It is no name if it is a number, or empty.
        if let Ok(mut name) = Ident::parse_any.parse_str(name)
            && !variables.contains(&name)
        {
            name.set_span(span);
            variables.push(name);
        }
    }
    variables
}

/// What stands between each pair of braces.
fn placeholders(format: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut rest = format;
    while let Some((_, after_brace)) = rest.split_once('{') {
        if let Some(after_escape) = after_brace.strip_prefix('{') {
            rest = after_escape;
            continue;
        }
        let (placeholder, after) = after_brace.split_once('}').unwrap_or((after_brace, ""));
        found.push(placeholder);
        rest = after;
    }
    found
}

/// The names or numbers of the arguments that a placeholder uses. For `x:0w$.p$` they are `w`, `p` and `x`.
fn arguments_of(placeholder: &str) -> Vec<&str> {
    let (value, options) = placeholder.split_once(':').unwrap_or((placeholder, ""));
    let mut arguments = Vec::new();
    for before_dollar in options.split_inclusive('$').filter_map(|part| part.strip_suffix('$')) {
        let word =
            before_dollar.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
        // A `0` before a width is a flag.
        arguments.push(word.trim_start_matches('0'));
    }
    arguments.push(value.trim());
    arguments
}
