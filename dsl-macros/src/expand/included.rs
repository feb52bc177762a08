//! The macros in the bindings that `terrane-build` writes for an included module.

use proc_macro2::{Span, TokenStream};
use quote::quote;

use super::twin::{Code, Function, Owner};
use crate::common::{crate_path, names, tokens};
use crate::translate::Origin;

/// The twin of a function that is declared with no body. `included` names the static that holds its code.
pub fn twin(included: TokenStream, declaration: TokenStream, is_method: bool) -> syn::Result<TokenStream> {
    let owner = if is_method { Owner::Type } else { Owner::Module };
    let syn::ForeignItemFn { attrs, vis, sig, .. } = syn::parse2(declaration)?;
    let included = crate_path::take_prefix(included)?;
    let code = Code::Intrinsic(quote!(Included(&#included)));
    let function = Function { owner, ..Function::new(&attrs, &sig, code, Origin::User) };
    let twin = match owner {
        Owner::Module => function.holder_struct(&vis, quote!(#[doc(hidden)])),
        _ => function.method_twins(&vis),
    };
    // A function for the host alone may have any signature. Without a twin, it is an error only in a kernel.
    Ok(twin.unwrap_or_default())
}

/// Makes tokens a macro's own, which lints pass over. The first is Terrane's path, which replaces each `__terrane`.
pub fn generated(input: TokenStream) -> TokenStream {
    let mut trees = input.into_iter();
    let Some(terrane) = trees.next() else { return TokenStream::new() };
    let code = names::all_at(trees.collect(), |_| Span::call_site());
    tokens::map_leaves(code, &|leaf| {
        if tokens::is_word(&leaf, &["__terrane"]) { terrane.clone() } else { leaf }
    })
}
