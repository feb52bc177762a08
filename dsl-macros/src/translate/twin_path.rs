//! From the path of a function to an expression for its twin.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{ExprPath, PathArguments};

use super::{Origin, Translator, number_methods};
use crate::common::{names, std_twins, syntax};
use crate::resolve;

impl Translator {
    pub(super) fn twin_of(&mut self, function: &ExprPath) -> TokenStream {
        // rustc lets no `use` name a function that hides a variable.
        if let Some(only) = function.path.segments.first().filter(|_| function.path.segments.len() == 1)
            && function.qself.is_none()
            && self.scopes.is_hidden_by_item(&only.ident)
        {
            let syn::PathSegment { ident, arguments } = only;
            return quote_spanned!(names::generated(ident.span())=> (#ident::twin #arguments));
        }
        let is_associated =
            function.qself.is_some() || syntax::owner_name(&function.path).is_some_and(syntax::is_type_name);
        if is_associated { self.twin_of_associated(function) } else { twin_of_free(function) }
    }

    /// `Type::name` has the twin `Type::name__must_be_marked_device`, unless that lies in a trait of Terrane's.
    fn twin_of_associated(&mut self, function: &ExprPath) -> TokenStream {
        let mut owner = function.clone();
        let mut method = owner.path.segments.pop().expect("a parsed path has a segment").into_value();
        let name = method.ident.clone();
        method.ident = names::twin_method(&name);
        let is_users = self.origin == Origin::User;
        let self_type = function.qself.as_ref().map(|qself| qself.ty.to_token_stream());

        if is_users
            && let Some(number) = self.plain_type_name(&owner)
            && let Some(twins) = number_methods::twin_trait(&number, &name)
            && !resolve::is_own(&number.clone().into())
        {
            return quote!(<#number as #twins>::#method);
        }
        if is_users
            && let Some(public_trait) = owner.path.segments.last()
            && let Some(twins) = number_methods::twin_trait_behind(&public_trait.ident, &name)
            && resolve::is_terranes(&owner.path)
        {
            let self_type = self_type.unwrap_or_else(|| quote!(_));
            return quote!(<#self_type as #twins>::#method);
        }
        let of_std = std_twins::trait_at(&owner.path).filter(|_| !(is_users && resolve::is_own(&owner.path)));
        if let Some(twins) = of_std.or_else(|| resolve::crates::owner_at(&owner.path)) {
            return match self_type {
                Some(self_type) => quote!(<#self_type as #twins>::#method),
                None => quote!(#twins::#method),
            };
        }
        // With no type to go by, lookup would find the advice too.
        let is_inferred = matches!(&function.qself, Some(qself) if matches!(*qself.ty, syn::Type::Infer(_)));
        // rustc's own error is right for the user's own type.
        let is_own = || {
            let path = &owner.path;
            path.segments.first().is_some_and(|first| first.ident == "Self" || resolve::is_own(path))
        };
        if is_users && !is_inferred && !is_own() {
            self.sought_twins.insert(method.ident.clone());
        }
        self.called_functions.insert(name);
        owner.path.segments.push(method);
        owner.into_token_stream()
    }

    /// The `T` of the `T::` or `<T>::` before a function's name. `Self` gives that of the `impl`.
    fn plain_type_name(&self, owner: &ExprPath) -> Option<Ident> {
        let name = match (&owner.qself, owner.path.segments.len()) {
            (Some(qself), 0) => syntax::type_as_name(&qself.ty)?,
            (None, 1) => &owner.path.segments[0].ident,
            _ => return None,
        };
        if name == "Self" { self.self_type.clone() } else { Some(name.clone()) }
    }
}

/// A free function's twin lies in a struct of the same name, so an import of the function brings that in too.
///
/// If there is none, `__Callee` keeps its outer meaning: the twin of std's or another crate's, or the type whose error says what to do.
fn twin_of_free(function: &ExprPath) -> TokenStream {
    let mut path = function.clone();
    let last = path.path.segments.last_mut().expect("a parsed path has a segment");
    let generic_arguments = std::mem::replace(&mut last.arguments, PathArguments::None);
    let name = syntax::last_name(&function.path);
    let span = names::generated(name.span());
    let rt = names::rt_at(span);
    let twin = quote_spanned!(span=> { use #path as __Callee; __Callee::twin #generic_arguments });
    if let Some(holder) = resolve::crates::function_at(&function.path) {
        // num-traits has modules of these names too, which the path would import.
        if syntax::is_one_of(name, &["cast", "pow"]) {
            return quote_spanned!(span=> (#holder::twin #generic_arguments));
        }
        return quote_spanned!(span=> ({ use #holder as __Callee; #twin }));
    }
    match resolve::std_module_of(&function.path).or_else(|| std_twins::module_of_function(&function.path)) {
        Some(module) => {
            let module = Ident::new(module, span);
            quote_spanned!(span=> ({ use #rt::std::#module::#name as __Callee; #twin }))
        }
        None => quote_spanned!(span=> (#twin)),
    }
}
