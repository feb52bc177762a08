//! What a capitalised path may be, where it is used as a value and not called.

use syn::ExprPath;

use super::Origin;
use crate::common::syntax;
use crate::resolve::{self, Declaration, Meaning};

pub enum ValueName {
    Constant,
    /// Only its type tells whether it is a tuple struct or variant.
    ConstantOrConstructor,
    /// A `Some`, `Ok` or `Err` with a field. It becomes a closure, so that it can wrap a closure too.
    Wrapper,
}

pub fn classify(value: &ExprPath, origin: Origin) -> ValueName {
    let name = syntax::last_name(&value.path);
    let has_wrappers_name = syntax::is_one_of(name, &["Some", "Ok", "Err"]);
    let text = name.to_string();
    if origin != Origin::User || name == "None" || text.contains('_') && !text.contains(char::is_lowercase) {
        return if has_wrappers_name { ValueName::Wrapper } else { ValueName::Constant };
    }
    let declaration = match value.qself.is_none().then(|| resolve::meaning(&value.path)) {
        Some(Meaning::Own(declaration, _)) => Some(declaration),
        _ => None,
    };
    let is_of_other_type = syntax::owner_name(&value.path).is_some_and(|owner| {
        syntax::is_capitalised(owner) && !syntax::is_one_of(owner, &["Option", "Result"])
    });
    match declaration {
        Some(Declaration::Variant { is_unit: true }) => ValueName::Constant,
        Some(Declaration::Variant { is_unit: false }) if has_wrappers_name => ValueName::Wrapper,
        Some(_) => ValueName::ConstantOrConstructor,
        None if has_wrappers_name && !is_of_other_type => ValueName::Wrapper,
        None if text.contains(char::is_lowercase) => ValueName::ConstantOrConstructor,
        None => ValueName::Constant,
    }
}
