//! `#[device]` on a `macro_rules!`: the macro as it is, with a first rule that hands its definition to kernels.

use quote::quote;
use syn::ItemMacro;

use super::original;
use crate::common::callback;
use crate::environment::command_line;
use crate::parse::attributes;
use crate::preprocess::answers::Definition;
use crate::translate::token_hash::TokenHash;

pub fn add_rule(item: &mut ItemMacro) -> syn::Result<()> {
    let Some(name) = &item.ident else {
        let message =
            "`#[device]` goes on a macro's definition, or on what the macro writes, and not on its call";
        return Err(syn::Error::new_spanned(&item.mac.path, message));
    };
    let rules = item.mac.tokens.clone();
    let is_exported = attributes::has(&item.attrs, "macro_export");
    let definition = Definition::template(name, &identity(name, &rules), is_exported, rules.clone());
    let hidden_rule = callback::rule(definition);
    let host_rules = original::for_host(&rules).unwrap_or(rules);
    item.mac.tokens = quote!(#hidden_rule #host_rules);
    Ok(())
}

/// Two macros with the same identity expand alike. It can be in a kernel's fingerprint, so it has no file or line.
fn identity(name: &syn::Ident, rules: &proc_macro2::TokenStream) -> String {
    let mut hash = TokenHash::default();
    let package =
        [command_line::crate_name().to_owned(), std::env::var("CARGO_PKG_VERSION").unwrap_or_default()];
    hash.add(&quote!(#(#package)* #name #rules));
    format!("{:x}", hash.value())
}
