//! Finds the macro that a call means, and expands the call.

use std::rc::Rc;

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::VisitMut;
use syn::{Expr, Macro, Path, Stmt, Token};

use super::answers::path_key;
use super::statements::parse_statements;
use super::walk::parenthesised;
use super::{Preprocessor, Stop};
use crate::common::known_macros::KnownMacro;
use crate::common::tokens::is_word;
use crate::common::{callback, names, syntax};
use crate::environment::lint_levels;
use crate::macro_rules::{Call, Failure, MacroRules, fragment};
use crate::resolve;

/// rustc's limit on the depth of expansions, and ours for a crate that sets its own.
const DEFAULT_DEPTH: usize = 128;
const MOST_DEPTH: usize = 4096;

pub(super) fn stop_at(span: Span, failure: Failure) -> Stop {
    match failure {
        Failure::Invalid(cause) => Stop::Invalid(syn::Error::new(span, cause)),
        Failure::Refused(message) => Stop::Refused(syn::Error::new(span, message)),
    }
}

impl Preprocessor<'_> {
    /// The expansion of a call that is an expression, if it has one.
    pub(super) fn expression_call(&mut self, call: &mut syn::ExprMacro) -> Option<Expr> {
        let expansion = self.expand(&mut call.mac)?;
        let span = call.mac.path.segments[0].ident.span();
        // rustc ignores a semicolon after the expression.
        let parsed = match syn::parse2(expansion.clone()) {
            Ok(expr) => Ok(expr),
            Err(error) => parse_statements(expansion).and_then(|statements| match &statements[..] {
                [Stmt::Expr(expr, _)] => Ok(expr.clone()),
                [Stmt::Macro(inner)] => {
                    Ok(syn::ExprMacro { attrs: Vec::new(), mac: inner.mac.clone() }.into())
                }
                _ => Err(Stop::Invalid(syn::Error::new(span, error))),
            }),
        };
        let mut expr = self.record(parsed)?;
        self.depth += 1;
        self.visit_expr_mut(&mut expr);
        self.depth -= 1;
        Some(parenthesised(expr, span))
    }

    /// Gives a call's expansion. For a macro that kernels know, it preprocesses the arguments instead.
    pub(super) fn expand(&mut self, call: &mut Macro) -> Option<TokenStream> {
        if self.stop.is_some() {
            return None;
        }
        self.visit_path_mut(&mut call.path);
        let path = self.ribs.without_imports(&call.path);
        let name = syntax::last_name(&call.path).to_string();
        let expansion = if let Some(local) = self.ribs.local_macro(&path) {
            self.check_local_macro(&call.path).and_then(|()| self.apply(&local.rules, Some(local.id), call))
        } else if let Some(known) = KnownMacro::named(&name) {
            self.known_call(known, call);
            return None;
        } else if name == "cfg_select" {
            self.cfg_select(call)
        } else {
            self.marked_macro(path, &call.path).and_then(|rules| self.apply(&rules, None, call))
        };
        self.has_expanded = true;
        self.record(expansion)
    }

    fn apply(&mut self, rules: &MacroRules, id: Option<usize>, call: &Macro) -> Result<TokenStream, Stop> {
        let location = call.path.segments[0].ident.span();
        let limit = if lint_levels::sets_recursion_limit() { MOST_DEPTH } else { DEFAULT_DEPTH };
        if self.depth >= limit {
            return Err(stop_at(location, Failure::Invalid("its recursion is too deep")));
        }
        let call = Call { arguments: call.tokens.clone(), location, mark: self.ribs.new_mark(id) };
        rules.expand(&call, &mut self.budget).map_err(|failure| stop_at(location, failure))
    }

    /// Refuses a call of one of the body's macros where a module in the body may have shadowed it.
    fn check_local_macro(&self, path: &Path) -> Result<(), Stop> {
        if self.ribs.has_macro_use() {
            let message =
                "kernels cannot tell which macro this is: move the `#[macro_use]` module out of the function";
            return Err(Stop::Refused(syn::Error::new_spanned(path, message)));
        }
        Ok(())
    }

    /// The rules of the macro that is at `path` outside the body, and is called as `written`.
    fn marked_macro(&mut self, path: Path, written: &Path) -> Result<Rc<MacroRules>, Stop> {
        let Some(definition) = self.answers.definition(&path) else { return Err(Stop::Unknown(path)) };
        // The question was asked outside the body, and an unmarked macro may have passed it on to a marked one.
        match definition.foreign_path() {
            Some(own) if self.ribs.has_items() || self.checked_paths.insert(path_key(&path)) => {
                self.checks.extend(callback::check_same_macro(written, own));
            }
            Some(_) => {}
            None if definition.name != *syntax::last_name(&path) => {
                let message = format!(
                    "{}. If it is `{}!` under another name, use that name",
                    callback::REMEDY,
                    definition.name
                );
                return Err(Stop::Refused(syn::Error::new_spanned(written, message)));
            }
            None if self.checked_paths.insert(path_key(&path))
                && resolve::has_forwarding_macro(&definition.name) =>
            {
                let message = "kernels cannot tell this macro from an unmarked one of the same name: rename one of them";
                return Err(Stop::Refused(syn::Error::new_spanned(written, message)));
            }
            None if self.ribs.has_items() => {
                let identity = &definition.identity;
                self.checks.extend(callback::ask(written, quote!(#identity)));
            }
            None => {}
        }
        if let Some(rules) = self.parsed_macros.get(&definition.identity) {
            return Ok(rules.clone());
        }
        let rules = MacroRules::parse(definition.rules(), definition.edition)
            .map_err(|failure| stop_at(syntax::last_name(written).span(), failure))?;
        Ok(self.parsed_macros.entry(definition.identity.clone()).or_insert(Rc::new(rules)).clone())
    }

    /// The code of the first arm whose predicate holds.
    fn cfg_select(&mut self, call: &Macro) -> Result<TokenStream, Stop> {
        let path = &call.path;
        let span = names::generated(syntax::last_name(path).span());
        let import = path.get_ident().is_none().then(|| names::all_at(quote!(use #path;), names::generated));
        // The name is ambiguous unless it means std's macro.
        self.checks.extend(quote_spanned!(span=> {
            #import
            { mod __std { pub(super) use ::core::cfg_select; } use __std::*; cfg_select! { _ => {} } }
        };));
        let arms = parse_arms.parse2(fragment::lower(call.tokens.clone())).map_err(Stop::Invalid)?;
        for (predicate, code) in arms {
            if matches!(&predicate[..], [only] if is_word(only, &["_"]))
                || self.conditions.holds(predicate.into_iter().collect())
            {
                return Ok(code);
            }
        }
        Err(stop_at(span, Failure::Invalid("none of its predicates holds")))
    }
}

/// The predicate and the code of each arm of a `cfg_select!`.
fn parse_arms(input: ParseStream) -> syn::Result<Vec<(Vec<TokenTree>, TokenStream)>> {
    let mut arms = Vec::new();
    while !input.is_empty() {
        let mut predicate = Vec::new();
        while input.parse::<Option<Token![=>]>>()?.is_none() {
            predicate.push(input.parse()?);
        }
        let code = match input.cursor().group(Delimiter::Brace) {
            Some(_) => input.parse::<proc_macro2::Group>()?.stream(),
            None => input.call(Expr::parse_with_earlier_boundary_rule)?.into_token_stream(),
        };
        input.parse::<Option<Token![,]>>()?;
        arms.push((predicate, code));
    }
    Ok(arms)
}
