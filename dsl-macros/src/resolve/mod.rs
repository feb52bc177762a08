//! Finds what a path means, by reading the crate's source.
//!
//! A macro must treat std's `Add`, `Box` or `Ok` in a way of its own, before rustc has resolved any name. So it looks
//! for a declaration or an import of that name, from the block that holds the path outwards. It cannot see what other
//! macros declare, nor into other crates, and then takes the name for std's. A wrong answer is a compile error and never
//! wrong code, as `translate/name_check/` still checks each name.

mod conditions;
pub mod crates;
mod files;
mod imports;
mod lookup;
mod scan;
mod scopes;

use std::sync::LazyLock;

use proc_macro2::{Ident, Span};
use quote::ToTokens;
use syn::Path;
use syn::ext::IdentExt;

use crate::common::{std_twins, syntax};
use crate::environment::command_line;
use files::ScopeRef;
pub use lookup::Meaning;
pub use scopes::{Declaration, Header};

pub const STD_CRATES: [&str; 3] = ["std", "core", "alloc"];

pub fn meaning(path: &Path) -> Meaning {
    meaning_of_prefix(path, path.segments.len())
}

/// The meaning of the first `len` segments of a path.
pub fn meaning_of_prefix(path: &Path, len: usize) -> Meaning {
    let names: Vec<String> =
        path.segments.iter().take(len).map(|segment| segment.ident.unraw().to_string()).collect();
    if path.leading_colon.is_some() {
        return Meaning::External(names[0].clone());
    }
    match scope_at(path.segments[len - 1].ident.span()) {
        Some(scope) => lookup::resolve(&scope, &names),
        None => Meaning::Unknown { glob_crates: Vec::new() },
    }
}

/// Whether the crate itself declares what a path names.
pub fn is_own(path: &Path) -> bool {
    matches!(meaning(path), Meaning::Own(..))
}

/// Whether the first `len` segments of a path are sure to name an item of std.
pub fn is_surely_std(path: &Path, len: usize) -> bool {
    let is_std = |name: &String| STD_CRATES.contains(&name.as_str());
    match meaning_of_prefix(path, len) {
        Meaning::Own(..) => false,
        Meaning::External(name) => is_std(&name),
        Meaning::Unknown { glob_crates } => {
            let name = &path.segments[len - 1].ident;
            let has_other_source = glob_crates.iter().any(|name| !is_std(name) && !is_terrane(name));
            len == 1
                && !has_other_source
                && is_in_source(name.span(), &[&name.to_string()])
                && !may_be_declared_by_macro(name)
        }
    }
}

/// The module of std from which a function with a twin is imported by this name.
pub fn std_module_of(path: &Path) -> Option<&'static str> {
    let name = path.get_ident()?;
    std_twins::modules_with_function(name).find(|module| {
        let origin = scope_at(name.span()).map(|scope| lookup::origin(&scope, &[name.to_string()]));
        let Some(lookup::Origin::External(found)) = origin else { return false };
        matches!(&found[..], [root, owner, last] if STD_CRATES.contains(&root.as_str()) && owner == module && name == last)
    })
}

/// Whether a path leads to Terrane, where that has an item of this name in its prelude.
pub fn is_terranes(path: &Path) -> bool {
    match meaning(path) {
        Meaning::Own(..) => false,
        Meaning::External(name) => is_terrane(&name),
        Meaning::Unknown { glob_crates } => glob_crates.iter().any(|name| is_terrane(name)),
    }
}

/// The header of the `impl` or trait that the running macro's item is a member of.
pub fn enclosing_header() -> Option<Header> {
    let call = Span::call_site();
    // A member is indented, so most items need no file read.
    if call.unwrap().column() == 1 || !is_in_source(call, &["#", "device", "terrane"]) {
        return None;
    }
    scope_at(call)?.scope().header.clone()
}

/// The function of the crate's that a path names. Its tokens have no places, and its strings are left out.
pub fn function(path: &Path) -> Option<syn::ItemFn> {
    let Meaning::Own(Declaration::Function(range), file) = meaning(path) else { return None };
    let function: syn::ItemFn = syn::parse_str(&file.code[range]).ok()?;
    (function.sig.ident == *syntax::last_name(path)).then_some(function)
}

/// Makes known a `use` that a macro in a body has written. It lies at the macro's call, as all of that macro's tokens do.
pub fn add_expanded_import(import: &syn::ItemUse) {
    let span = import.use_token.span;
    if is_in_source(span, &["use "]) {
        return;
    }
    let Some(ScopeRef { file, .. }) = scope_at(span) else { return };
    let span = span.unwrap();
    let (Some(path), Some(offset)) = (span.local_file(), file.offset(span.line(), span.column())) else {
        return;
    };
    let text = format!("use {};", import.tree.to_token_stream());
    let imports = scan::file(path.clone(), &text).scopes.swap_remove(0);
    if let Some(extended) = file.with_expansion(offset, imports) {
        files::replace(&path, extended);
    }
}

/// Whether the crate has an unmarked macro of this name that may hand any tokens to another.
pub fn has_forwarding_macro(name: &Ident) -> bool {
    let name = name.unraw().to_string();
    files::of_crate().iter().any(|(file, _)| file.forwarding_macros.contains(&name))
}

fn is_terrane(name: &str) -> bool {
    name == command_line::terrane_name()
}

/// The innermost block around a token. Terrane's own code gives none of std's names another meaning.
fn scope_at(span: Span) -> Option<ScopeRef> {
    static IS_TERRANE: LazyLock<bool> = LazyLock::new(command_line::is_terrane);
    if *IS_TERRANE {
        return None;
    }
    let span = span.unwrap();
    let file = files::load(&span.local_file()?);
    let index = file.scope_at(file.offset(span.line(), span.column())?);
    Some(ScopeRef { file, index })
}

/// Whether the code at a span starts with one of these texts. A doc test's span lies in a comment, or in no Rust file.
fn is_in_source(span: Span, starts: &[&str]) -> bool {
    let Some(ScopeRef { file, .. }) = scope_at(span) else { return false };
    let Some(offset) = file.offset(span.unwrap().line(), span.unwrap().column()) else { return false };
    let is_rust = file.path.extension().is_some_and(|extension| extension == "rs");
    is_rust && starts.iter().any(|start| file.code[offset..].starts_with(start))
}

fn may_be_declared_by_macro(name: &Ident) -> bool {
    let name = name.to_string();
    files::of_crate().iter().any(|(file, _)| file.names_in_macros.contains(&name))
}
