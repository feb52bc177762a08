//! A match arm with or-patterns and a guard, as one arm for each alternative.
//!
//! When a guard fails, Rust runs it again for each other alternative that matches. The lowering runs a guard once for
//! each arm. So `(x, _) | (_, x) if x > 0` becomes two arms.

use std::collections::HashSet;

use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Lit, Pat};

use crate::common::syntax;

/// The pattern once for each way through its or-patterns that `guard` can tell apart, in Rust's order.
pub fn alternatives(pattern: &Pat, guard: &Expr) -> Vec<Pat> {
    split(pattern, may_have_effects(guard))
}

fn split(pattern: &Pat, guard_has_effects: bool) -> Vec<Pat> {
    let mut alternatives = Vec::new();
    for case in 0.. {
        let mut chosen = pattern.clone();
        let mut chooser = CaseChooser { case, guard_has_effects, case_count: None };
        chooser.visit_pat_mut(&mut chosen);
        let Some(case_count) = chooser.case_count else {
            return vec![chosen];
        };
        alternatives.extend(split(&chosen, guard_has_effects));
        if case + 1 == case_count {
            break;
        }
    }
    alternatives
}

/// Replaces the first or-pattern whose cases a guard can tell apart by one of those cases.
struct CaseChooser {
    case: usize,
    guard_has_effects: bool,
    /// How many cases that or-pattern has, once it is found.
    case_count: Option<usize>,
}

impl CaseChooser {
    fn guard_tells_apart(&self, pattern: &Pat) -> bool {
        syntax::any_binding(pattern, syntax::is_variable)
            || (self.guard_has_effects && may_match_twice(pattern))
    }
}

impl VisitMut for CaseChooser {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        if self.case_count.is_some() {
            return;
        }
        if let Pat::Or(or) = &*pattern
            && self.guard_tells_apart(pattern)
        {
            self.case_count = Some(or.cases.len());
            *pattern = or.cases[self.case].clone();
        } else {
            visit_mut::visit_pat_mut(self, pattern);
        }
    }
}

/// Whether running a guard twice may differ from running it once.
fn may_have_effects(guard: &Expr) -> bool {
    struct Search {
        found: bool,
    }

    impl Visit<'_> for Search {
        fn visit_expr(&mut self, expr: &Expr) {
            self.found |=
                matches!(expr, Expr::Assign(_) | Expr::Call(_) | Expr::MethodCall(_) | Expr::Macro(_));
            visit::visit_expr(self, expr);
        }

        // A compound assignment is of use only as a statement.
        fn visit_block(&mut self, _: &syn::Block) {
            self.found = true;
        }
    }

    let mut search = Search { found: false };
    search.visit_expr(guard);
    search.found
}

fn may_match_twice(pattern: &Pat) -> bool {
    struct Search {
        found: bool,
    }

    impl Visit<'_> for Search {
        fn visit_pat_or(&mut self, or: &syn::PatOr) {
            self.found |= !are_exclusive(or);
            visit::visit_pat_or(self, or);
        }
    }

    let mut search = Search { found: false };
    search.visit_pat(pattern);
    search.found
}

/// Whether the cases are different literals or different variants, so that at most one matches.
fn are_exclusive(or: &syn::PatOr) -> bool {
    let mut seen = HashSet::new();
    or.cases.iter().all(|case| literal_or_variant(case).is_some_and(|key| seen.insert(key)))
}

/// The value of a literal or the name of a variant, as text.
fn literal_or_variant(pattern: &Pat) -> Option<String> {
    let name = match pattern {
        Pat::Lit(literal) => {
            return match &literal.lit {
                Lit::Int(number) => Some(number.base10_parse::<i128>().ok()?.to_string()),
                Lit::Byte(byte) => Some(byte.value().to_string()),
                Lit::Char(character) => Some(character.value().to_string()),
                _ => None,
            };
        }
        Pat::Ident(name) => name.ident.to_string(),
        Pat::Path(syn::ExprPath { path, .. })
        | Pat::Struct(syn::PatStruct { path, .. })
        | Pat::TupleStruct(syn::PatTupleStruct { path, .. }) => syntax::last_name(path).to_string(),
        _ => return None,
    };
    // A name in capitals is a constant, which may equal another.
    name.contains(char::is_lowercase).then_some(name)
}
