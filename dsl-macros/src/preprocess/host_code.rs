//! The code in a body that the host runs, or that is no code: items, types, constants and attributes.
//!
//! It sees none of the function's variables. So rustc can expand the macros in it, and only the marks must go.

use std::collections::HashMap;

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::parse::Parse;
use syn::visit::{self, Visit};

use super::{Preprocessor, Stop};
use crate::common::{syntax, tokens};
use crate::macro_rules::{fragment, marks};
use crate::parse::invisible_groups::make_visible;

pub fn without_marks(code: TokenStream) -> TokenStream {
    tokens::map_leaves(fragment::lower_all(code), &|leaf| marks::remove(&leaf).unwrap_or(leaf))
}

/// The code with a mark of rustc's in the place of ours, which keeps a macro's variables from those of its caller.
pub fn for_rustc(code: TokenStream) -> TokenStream {
    make_visible(tokens::map_leaves(fragment::lower_all(code), &|leaf| {
        let Some(mut plain) = marks::remove(&leaf) else { return leaf };
        plain.set_span(Span::mixed_site().located_at(leaf.span()));
        plain
    }))
}

impl Preprocessor<'_> {
    /// Leaves a node to rustc. `visit` visits it.
    pub(super) fn leave_to_rustc<T: Parse + ToTokens>(
        &mut self,
        node: &mut T,
        visit: fn(&mut Namesakes, &T),
    ) {
        let mut namesakes = Namesakes::default();
        visit(&mut namesakes, node);
        let parsed = match namesakes.found {
            Some(name) => Err(Stop::Refused(syn::Error::new(
                name.span(),
                "several expansions declare this name in one nested item or constant: call the macro from within it",
            ))),
            None => syn::parse2(for_rustc(node.to_token_stream())).map_err(Stop::Invalid),
        };
        if let Some(parsed) = self.record(parsed) {
            *node = parsed;
        }
    }
}

/// Finds variables or labels that only our marks tell apart. A proc macro has just one mark of rustc's to give them.
#[derive(Default)]
pub struct Namesakes {
    marks: HashMap<String, Vec<usize>>,
    found: Option<Ident>,
}

impl Namesakes {
    fn add(&mut self, prefix: &str, name: &Ident) {
        let text = format!("{prefix}{name}");
        let (spelling, marks) = marks::split(&text);
        if !marks.is_empty()
            && *self.marks.entry(spelling.to_owned()).or_insert_with(|| marks.clone()) != marks
        {
            self.found = Some(name.clone());
        }
    }
}

impl Visit<'_> for Namesakes {
    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        if syntax::is_variable(binding) {
            self.add("", &binding.ident);
        }
        visit::visit_pat_ident(self, binding);
    }

    fn visit_label(&mut self, label: &syn::Label) {
        self.add("'", &label.name.ident);
    }
}
