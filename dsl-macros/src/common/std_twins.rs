//! Which of std's traits and functions have twins in Terrane, and where those are.
//!
//! std's own items cannot be marked `#[device]`, so the macros know them by name.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::{GenericArgument, Path, PathArguments, parse_quote};

use super::{names, syntax};

/// The traits of std that have a twin, which is named `Device` and then the same.
#[rustfmt::skip]
pub const STD_TRAITS: &[&str] = &[
    "Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr", "Neg", "Not",
    "AddAssign", "SubAssign", "MulAssign", "DivAssign", "RemAssign",
    "BitAndAssign", "BitOrAssign", "BitXorAssign", "ShlAssign", "ShrAssign",
    "Index", "IndexMut", "PartialEq", "PartialOrd", "Ord", "Clone", "Default",
    "From", "Into", "TryFrom", "TryInto", "AsRef", "AsMut",
    "Iterator", "DoubleEndedIterator", "ExactSizeIterator", "IntoIterator", "Sum", "Product",
];

/// The modules of std whose functions have twins, and those functions.
#[rustfmt::skip]
const STD_FUNCTIONS: [(&str, &[&str]); 8] = [
    ("mem", &["swap", "replace", "take", "size_of", "align_of", "drop", "transmute"]),
    ("cmp", &["min", "max"]),
    ("array", &["from_fn"]),
    ("iter", &["zip", "once", "repeat", "repeat_n", "repeat_with", "empty", "from_fn", "successors"]),
    ("ptr", &["null", "null_mut", "read", "write", "from_ref", "from_mut", "read_unaligned", "write_unaligned",
        "write_bytes", "replace", "swap", "copy", "copy_nonoverlapping"]),
    ("hint", &["black_box", "spin_loop", "cold_path", "select_unpredictable", "unreachable_unchecked",
        "assert_unchecked"]),
    ("slice", &["from_raw_parts", "from_raw_parts_mut", "from_ref", "from_mut"]),
    ("convert", &["identity"]),
];

/// The modules whose functions are commonly imported by name, and so are known with no module before them.
const IMPORTED_BY_NAME: [&str; 2] = ["mem", "cmp"];

/// The path of the twin of the std trait with this name.
pub fn trait_named(name: &Ident) -> Option<TokenStream> {
    if !syntax::is_one_of(name, STD_TRAITS) {
        return None;
    }
    let span = names::generated(name.span());
    let rt = names::rt_at(span);
    let twin = format_ident!("Device{}", name, span = span);
    Some(quote_spanned!(span=> #rt::twins::#twin))
}

/// The twin of the std trait that `path` names, with the same type arguments.
pub fn trait_at(path: &Path) -> Option<Path> {
    let segment = path.segments.last()?;
    let twin = trait_named(&segment.ident)?;
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else {
        return Some(parse_quote!(#twin));
    };
    let types = arguments.args.iter().filter(|argument| matches!(argument, GenericArgument::Type(_)));
    Some(parse_quote!(#twin::<#(#types),*>))
}

/// The modules of std in which a function of this name has a twin.
pub fn modules_with_function(name: &Ident) -> impl Iterator<Item = &'static str> {
    let holders = STD_FUNCTIONS.into_iter().filter(|(_, functions)| syntax::is_one_of(name, functions));
    holders.map(|(module, _)| module)
}

/// The module of the std function that `path` may mean.
pub fn module_of_function(path: &Path) -> Option<&'static str> {
    modules_with_function(syntax::last_name(path)).find(|module| match syntax::owner_name(path) {
        Some(written) => written == module,
        None => IMPORTED_BY_NAME.contains(module),
    })
}
