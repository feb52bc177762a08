//! The macros in the bindings that `terrane-build` writes for an included module.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::quote;

use super::twin::{Code, Function, Owner};
use crate::translate::Origin;

/// The twin of a function that is declared with no body. `included` names the static that holds its code.
pub fn twin(included: TokenStream, declaration: TokenStream, is_method: bool) -> syn::Result<TokenStream> {
    let owner = if is_method { Owner::Type } else { Owner::Module };
    let syn::ForeignItemFn { attrs, vis, sig, .. } = syn::parse2(declaration)?;
    let code = Code::Intrinsic(quote!(Included(&#included)));
    let function = Function { owner, ..Function::new(&attrs, &sig, code, Origin::User) };
    let twin = match owner {
        Owner::Module => function.holder_struct(&vis, quote!(#[doc(hidden)])),
        _ => function.method_twins(&vis),
    };
    // A function for the host alone may have any signature. Without a twin, it is an error only in a kernel.
    Ok(twin.unwrap_or_default())
}

/// The same tokens as a macro's own, which lints pass over.
pub fn generated(tokens: TokenStream) -> TokenStream {
    let respan = |mut token: TokenTree| {
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), generated(group.stream())).into();
        }
        token.set_span(Span::call_site());
        token
    };
    tokens.into_iter().map(respan).collect()
}
