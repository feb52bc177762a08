//! The `cfg` predicates of items that a macro is not shown, as far as rustc's command line settles them.

use syn::punctuated::Punctuated;
use syn::{Expr, Lit, Meta, Token};

use crate::environment::command_line;

/// Whether an attribute's text, such as `cfg(test)`, holds. `None` if only rustc can tell.
pub fn holds(attribute: &str) -> Option<bool> {
    evaluate(&syn::parse_str(attribute).ok()?)
}

fn evaluate(predicate: &Meta) -> Option<bool> {
    let name = predicate.path().get_ident()?.to_string();
    match predicate {
        Meta::Path(_) => command_line::has_cfg(&name, None),
        Meta::NameValue(pair) => match &pair.value {
            Expr::Lit(syn::ExprLit { lit: Lit::Str(value), .. }) => {
                command_line::has_cfg(&name, Some(&value.value()))
            }
            _ => None,
        },
        Meta::List(list) => {
            let parts = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok()?;
            let answers: Vec<Option<bool>> = parts.iter().map(evaluate).collect();
            // One answer settles an `any` or an `all`, whatever the others are.
            let settled_by = |decisive: bool| match answers.contains(&Some(decisive)) {
                true => Some(decisive),
                false => (!answers.contains(&None)).then_some(!decisive),
            };
            match name.as_str() {
                "all" | "cfg" => settled_by(false),
                "any" => settled_by(true),
                "not" => settled_by(false).map(|holds| !holds),
                _ => None,
            }
        }
    }
}
