//! Match guards, which can run more than once for one arm.

use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat};

use super::pattern::{has_binding, is_variable};
use crate::names;

/// Whether running a guard twice may differ from running it once.
fn may_have_effects(guard: &Expr) -> bool {
    struct Search(bool);

    impl Visit<'_> for Search {
        fn visit_expr(&mut self, expr: &Expr) {
            self.0 |= matches!(expr, Expr::Assign(_) | Expr::Call(_) | Expr::MethodCall(_) | Expr::Macro(_));
            visit::visit_expr(self, expr);
        }

        // A compound assignment is of use only as a statement.
        fn visit_block(&mut self, _: &syn::Block) {
            self.0 = true;
        }
    }

    let mut search = Search(false);
    search.visit_expr(guard);
    search.0
}

/// Whether the cases are different literals or different variants, so that at most one matches.
fn are_exclusive(choices: &syn::PatOr) -> bool {
    // A name in capitals is a constant, which may equal another.
    let variant = |name: &syn::Ident| Some(name.to_string()).filter(|name| name.contains(char::is_lowercase));
    let key = |case: &Pat| match case {
        Pat::Lit(literal) => match &literal.lit {
            syn::Lit::Int(number) => number.base10_parse::<i128>().ok().map(|number| number.to_string()),
            syn::Lit::Byte(byte) => Some(byte.value().to_string()),
            syn::Lit::Char(character) => Some(character.value().to_string()),
            _ => None,
        },
        Pat::Ident(name) => variant(&name.ident),
        Pat::Path(syn::ExprPath { path, .. })
        | Pat::Struct(syn::PatStruct { path, .. })
        | Pat::TupleStruct(syn::PatTupleStruct { path, .. }) => variant(names::last(path)),
        _ => None,
    };
    let mut seen = std::collections::HashSet::new();
    choices.cases.iter().all(|case| key(case).is_some_and(|key| seen.insert(key)))
}

fn may_match_twice(pattern: &Pat) -> bool {
    struct Search(bool);

    impl Visit<'_> for Search {
        fn visit_pat_or(&mut self, choices: &syn::PatOr) {
            self.0 |= !are_exclusive(choices);
            visit::visit_pat_or(self, choices);
        }
    }

    let mut search = Search(false);
    search.visit_pat(pattern);
    search.0
}

/// The pattern once for each way through its or-patterns that `guard` can tell apart, in Rust's order.
///
/// Rust tries a guard that fails again for each other alternative that matches.
pub fn alternatives(pattern: &Pat, guard: &Expr) -> Vec<Pat> {
    /// Replaces the first such or-pattern by one of its cases, and notes how many it has.
    struct Choose {
        case: usize,
        cases: usize,
        has_effects: bool,
    }

    impl VisitMut for Choose {
        fn visit_pat_mut(&mut self, pattern: &mut Pat) {
            match &*pattern {
                _ if self.cases > 0 => {}
                Pat::Or(choices)
                    if has_binding(pattern, is_variable) || self.has_effects && may_match_twice(pattern) =>
                {
                    self.cases = choices.cases.len();
                    *pattern = choices.cases[self.case].clone();
                }
                _ => visit_mut::visit_pat_mut(self, pattern),
            }
        }
    }

    let choose = |case: usize| {
        let (mut chosen, mut choice) =
            (pattern.clone(), Choose { case, cases: 0, has_effects: may_have_effects(guard) });
        choice.visit_pat_mut(&mut chosen);
        (chosen, choice.cases)
    };
    match choose(0) {
        (whole, 0) => vec![whole],
        (_, cases) => (0..cases).flat_map(|case| alternatives(&choose(case).0, guard)).collect(),
    }
}
