//! The walk over a pattern, which expands its macros and declares its variables.

use proc_macro2::Ident;
use syn::Pat;
use syn::parse::Parser;
use syn::visit_mut::{self, VisitMut};

use super::ribs::Namespace;
use super::{Preprocessor, Stop};
use crate::common::{names, syntax};

impl Preprocessor<'_> {
    /// Expands a pattern, and declares its variables. In one that `may_fail`, a capitalised name is a constant.
    pub(super) fn declare(&mut self, pattern: &mut Pat, may_fail: bool) {
        Declarer { preprocessor: self, may_fail }.visit_pat_mut(pattern);
    }
}

struct Declarer<'b, 'a> {
    preprocessor: &'b mut Preprocessor<'a>,
    may_fail: bool,
}

impl Declarer<'_, '_> {
    fn call(&mut self, call: &mut syn::Macro) -> Option<Pat> {
        let expansion = self.preprocessor.expand(call)?;
        let parsed = Pat::parse_multi_with_leading_vert.parse2(expansion).map_err(Stop::Invalid);
        let mut pattern = self.preprocessor.record(parsed)?;
        self.preprocessor.depth += 1;
        self.visit_pat_mut(&mut pattern);
        self.preprocessor.depth -= 1;
        if matches!(pattern, Pat::Or(_) | Pat::Range(_)) {
            let paren_token = syn::token::Paren(names::generated(call.bang_token.span));
            pattern = syn::PatParen { attrs: Vec::new(), paren_token, pat: Box::new(pattern) }.into();
        }
        Some(pattern)
    }

    fn variable(&mut self, name: &mut Ident) {
        let mut written = name.clone();
        self.preprocessor.visit_ident_mut(&mut written);
        self.preprocessor.ribs.declare(Namespace::Variable, name);
        // Under its new name it cannot be a constant, so rustc must see that it is none under its own.
        if self.may_fail && *name != written {
            self.preprocessor.checks.extend(names::check_variable(&written));
        }
    }
}

impl VisitMut for Declarer<'_, '_> {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        match pattern {
            Pat::Macro(call) => {
                if let Some(expansion) = self.call(&mut call.mac) {
                    *pattern = expansion;
                }
            }
            Pat::Or(or) => {
                let mut declarer = Declarer { preprocessor: self.preprocessor, may_fail: true };
                visit_mut::visit_pat_or_mut(&mut declarer, or);
            }
            Pat::Ident(binding) if !self.may_fail || syntax::is_variable(binding) => {
                self.variable(&mut binding.ident);
                binding.subpat.iter_mut().for_each(|(_, inner)| self.visit_pat_mut(inner));
            }
            Pat::Struct(record) => {
                self.preprocessor.conditions.configure_fields(record);
                visit_mut::visit_pat_struct_mut(self, record);
                // The variable of a shorthand may have been renamed.
                for field in &mut record.fields {
                    field.colon_token.get_or_insert_default();
                }
            }
            _ => visit_mut::visit_pat_mut(self, pattern),
        }
    }

    fn visit_type_mut(&mut self, ty: &mut syn::Type) {
        self.preprocessor.visit_type_mut(ty);
    }

    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        self.preprocessor.visit_path_mut(path);
    }

    fn visit_ident_mut(&mut self, name: &mut Ident) {
        self.preprocessor.visit_ident_mut(name);
    }

    fn visit_lit_str_mut(&mut self, text: &mut syn::LitStr) {
        self.preprocessor.visit_lit_str_mut(text);
    }
}
