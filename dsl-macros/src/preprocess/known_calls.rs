//! The arguments of the macros that kernels know. They are code of the body, and may call other macros.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{Expr, Macro, Pat, Token};

use super::host_code::{for_rustc, without_marks};
use super::ribs::Namespace;
use super::{Preprocessor, Stop};
use crate::common::known_macros::KnownMacro;
use crate::common::tokens::{self, is_word, trees};
use crate::common::{code_text, crate_path, syntax};
use crate::macro_rules::{fragment, marks};
use crate::parse::format_string::{self, Message};

type Arguments = Punctuated<Expr, Token![,]>;

impl Preprocessor<'_> {
    pub(super) fn known_call(&mut self, known: KnownMacro, call: &mut Macro) {
        let arguments = crate_path::split_prefix(fragment::lower(call.tokens.clone()));
        let tokens = arguments.and_then(|(_, arguments)| match known {
            KnownMacro::Constant | KnownMacro::Refused => Ok(for_rustc(arguments)),
            KnownMacro::Format { after } => self.format_arguments(arguments, after, call),
            KnownMacro::CompileError => Err(syn::Error::new_spanned(&call.path, "it is an error")),
            KnownMacro::List => self.list(arguments),
            KnownMacro::Matches => (|input: ParseStream| self.matches_arguments(input)).parse2(arguments),
            KnownMacro::Ptx => self.ptx_arguments(arguments),
        });
        if let Some(tokens) = self.record(tokens.map_err(Stop::Invalid)) {
            call.tokens = tokens;
        }
    }

    fn list(&mut self, tokens: TokenStream) -> syn::Result<TokenStream> {
        let mut values = Arguments::parse_terminated.parse2(tokens)?;
        values.iter_mut().for_each(|value| self.argument(value));
        Ok(values.into_token_stream())
    }

    /// A literal stays bare, as it may be a format.
    fn argument(&mut self, value: &mut Expr) {
        self.visit_expr_mut(value);
        if let literal @ Expr::Lit(_) = syntax::peel_expr(value) {
            *value = literal.clone();
        }
    }

    /// `after` expressions, and then a format and its arguments.
    fn format_arguments(
        &mut self,
        tokens: TokenStream,
        after: usize,
        call: &Macro,
    ) -> syn::Result<TokenStream> {
        let mut values: Vec<Expr> = Arguments::parse_terminated.parse2(tokens)?.into_iter().collect();
        let mut added = Vec::new();
        // The message of a bare assertion has its condition as the host sees it.
        if let [condition] = &values[..]
            && after == 1
            && self.depth > 0
        {
            let text = code_text::of(&syn::parse2(without_marks(condition.to_token_stream()))?);
            added.push(
                Message::fixed(&format!("assertion failed: {text}"), call.bang_token.span)
                    .into_token_stream(),
            );
        }
        let mut given = Vec::new();
        let format = values.get(after).map(|format| syntax::peel_expr(format).clone());
        for (index, value) in values.iter_mut().enumerate() {
            match value {
                Expr::Assign(named) if index > after => {
                    let name = without_marks(named.left.to_token_stream());
                    given.push(name.to_string());
                    *named.left = Expr::Verbatim(name);
                    self.visit_expr_mut(&mut named.right);
                }
                _ => self.argument(value),
            }
        }
        if let Some(Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(format), .. })) = format {
            added.extend(self.captures(&format, &given));
        }
        Ok(quote!(#(#values,)* #(#added)*))
    }

    /// An argument `name = variable,` for each variable that a format names and that was renamed.
    fn captures(&mut self, format: &syn::LitStr, given: &[String]) -> Vec<TokenStream> {
        let mut captures = Vec::new();
        for name in format_string::variables(&format.value(), format.span()) {
            // The literal's suffix is its marks.
            let mut variable: Ident = marks::respelt_ident(&name, &format!("{name}{}", format.suffix()));
            self.resolve(Namespace::Variable, &mut variable);
            if variable != name && !given.contains(&name.to_string()) {
                captures.push(quote!(#name = #variable,));
            }
        }
        captures
    }

    fn matches_arguments(&mut self, input: ParseStream) -> syn::Result<TokenStream> {
        let mut value: Expr = input.parse()?;
        input.parse::<Token![,]>()?;
        let mut pattern = Pat::parse_multi_with_leading_vert(input)?;
        let if_token: Option<Token![if]> = input.parse()?;
        let mut guard: Option<Expr> = if_token.map(|_| input.parse()).transpose()?;
        input.parse::<Option<Token![,]>>()?;
        self.visit_expr_mut(&mut value);
        self.in_scope(|this| {
            this.declare(&mut pattern, true);
            guard.iter_mut().for_each(|guard| this.visit_expr_mut(guard));
        });
        Ok(quote!(#value, #pattern #if_token #guard))
    }

    /// Each operand is in parentheses, and the fallback in braces.
    fn ptx_arguments(&mut self, tokens: TokenStream) -> syn::Result<TokenStream> {
        let mut output: Vec<TokenTree> = Vec::new();
        for tree in trees(tokens) {
            let is_options = output.last().is_some_and(|last| is_word(last, &["options"]));
            match &tree {
                TokenTree::Group(group) if group.delimiter() == Delimiter::Parenthesis && !is_options => {
                    output.push(tokens::refilled(group, self.list(group.stream())?));
                }
                TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                    let mut fallback: syn::Block = syn::parse2(tree.into())?;
                    self.visit_block_mut(&mut fallback);
                    output.extend(fallback.into_token_stream());
                }
                _ => output.extend(without_marks(tree.into())),
            }
        }
        Ok(output.into_iter().collect())
    }
}
