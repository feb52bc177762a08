//! `#[kernel]`: a device function with `launch` and `compile`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{FnArg, GenericParam, Item, ItemFn, Lifetime, ReturnType, parse_quote};

use crate::arguments::Parameter;
use crate::refuse::Errors;
use crate::twin::{self, Code, Function, Origin};
use crate::{names, original};

pub fn expand(options: TokenStream, item: &mut Item) -> syn::Result<TokenStream> {
    let Item::Fn(function) = item else {
        return Err(syn::Error::new_spanned(item, "`#[kernel]` goes on a function"));
    };
    let mut errors = Errors::default();
    let options = errors.keep(parse_options(options)).unwrap_or_default();
    if let ReturnType::Type(_, ty) = &function.sig.output {
        errors.at(ty, "a kernel returns nothing: write its results to a `&mut [T]` parameter");
    }
    let twin = Function::new(&function.attrs, &function.sig, Code::Block(&function.block), Origin::User);
    let doc = format!("Launches and compiles the kernel [`{0}`](fn@{0}).", function.sig.ident);
    let holder = errors.keep(Function { options, ..twin }.holder(&function.vis, quote!(#[doc = #doc])));
    let entries = holder.as_ref().and_then(|_| errors.keep(entries(function)));
    errors.or(quote!(#holder #entries))
}

/// The fields of the tree's `KernelOptions` that differ from the default.
fn parse_options(options: TokenStream) -> syn::Result<TokenStream> {
    let mut fields = TokenStream::new();
    let parser = syn::meta::parser(|option| {
        if option.path.is_ident("fast_math") {
            fields.extend(quote!(fast_math: true,));
            Ok(())
        } else {
            Err(option.error("unknown kernel option: the options are `fast_math`"))
        }
    });
    parser.parse2(options).map(|()| fields)
}

/// `launch` and `compile`.
fn entries(function: &ItemFn) -> syn::Result<TokenStream> {
    let (rt, terrane) = (names::rt(), names::terrane_at(Span::call_site()));
    let lifetime = Lifetime::new("'launch", Span::call_site());
    let [on, grid, target, list] =
        ["on", "grid", "target", "list"].map(|name| names::hidden(name, Span::call_site()));

    let mut generics = twin::generics(&function.sig.generics, Origin::User);
    let (mut errors, mut params, mut pushes) = (Errors::default(), Vec::new(), Vec::new());
    for (index, input) in function.sig.inputs.iter().enumerate() {
        let FnArg::Typed(typed) = input else {
            return Err(syn::Error::new_spanned(input, "a kernel is a free function, and takes no `self`"));
        };
        let Some(parameter) = errors.keep(Parameter::of(&typed.ty)) else { continue };
        let name = match &*typed.pat {
            syn::Pat::Ident(binding) => binding.ident.clone(),
            _ => names::hidden(&format!("argument{index}"), typed.pat.span()),
        };
        let mut ty = parameter.host_type(&lifetime);
        match parameter.copied() {
            Some(_) if function.sig.generics.params.is_empty() => {}
            Some(copied) => {
                generics.make_where_clause().predicates.push(parse_quote!(#copied: #rt::DeviceCopy))
            }
            None => ty = quote!(impl #rt::Counterpart<#lifetime, Of = #ty>),
        }
        pushes.push(parameter.push(&list, &name.to_token_stream(), typed.ty.span()));
        params.push(quote!(#name: #ty));
    }

    let named = generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(syn::TypeParam { ident, .. })
        | GenericParam::Const(syn::ConstParam { ident, .. }) => Some(ident),
        GenericParam::Lifetime(_) => None,
    });
    let placeholders = params.iter().map(|_| quote!(#rt::any()));
    let body = quote!(#rt::body_of(|| Self::twin::<#(#named),*>(#(#placeholders),*)));
    let (name, declared, where_clause) = (&function.sig.ident, &generics.params, &generics.where_clause);
    let (no_lints, conditions) = (names::no_lints(), original::conditions(&function.attrs));
    let unsafety = &function.sig.unsafety;
    errors.or(quote! {
        #conditions #no_lints impl #name {
            /// Queues the kernel on a device or stream. A fault shows at the next wait.
            #[inline]
            pub #unsafety fn launch<#lifetime, #declared>(
                #on: &impl ::core::convert::AsRef<#terrane::Stream>,
                #grid: impl ::core::convert::Into<#terrane::Grid>,
                #(#params),*
            ) -> #terrane::Result<()> #where_clause {
                let #list = &mut #rt::Arguments::new();
                #(#pushes)*
                #rt::launch(::core::convert::AsRef::as_ref(#on), ::core::convert::Into::into(#grid), #body, #list)
            }

            /// Compiles the kernel for a GPU, which need not be present.
            pub fn compile<#declared>(#target: #terrane::Target) -> #terrane::Result<#terrane::Code> #where_clause {
                #rt::compile(#body, #target)
            }
        }
    })
}
