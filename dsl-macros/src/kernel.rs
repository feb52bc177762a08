//! `#[kernel]`: a device function with `launch` and `compile`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{FnArg, GenericParam, Item, ItemFn, Lifetime, ReturnType, parse_quote};

use crate::arguments::Parameter;
use crate::refuse::Errors;
use crate::shaping::{self, Shaping};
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
    let (mut fields, mut bounds) = (TokenStream::new(), TokenStream::new());
    let parser = syn::meta::parser(|option| {
        match option.path.get_ident() {
            Some(name) if name == "fast_math" => fields.extend(quote!(fast_math: true,)),
            Some(name) if names::is_listed("max_threads min_blocks max_registers stack_bytes", name) => {
                let value: syn::Expr = option.value()?.parse()?;
                bounds.extend(quote!(#name: ::core::option::Option::Some(#value),));
            }
            _ => {
                return Err(option.error(
                    "unknown kernel option: the options are `fast_math`, `max_threads = N`, `min_blocks = N`, \
                     `max_registers = N` and `stack_bytes = N`",
                ));
            }
        }
        Ok(())
    });
    parser.parse2(options)?;
    let rt = names::rt();
    Ok(quote!(#fields bounds: #rt::Bounds { #bounds ..#rt::Bounds::NONE },))
}

/// What the host passes to `launch` and `compile`, and what they do with it.
#[derive(Default)]
struct Passed {
    for_launch: Vec<TokenStream>,
    for_compile: Vec<TokenStream>,
    /// Each adds an argument to the launch's list.
    pushes: Vec<TokenStream>,
    /// The index and the `Quote` of each parameter that shapes the code.
    quotes: Vec<TokenStream>,
    /// Arguments for the twin.
    placeholders: Vec<TokenStream>,
    /// The types that must be `DeviceCopy`.
    copied: Vec<syn::Type>,
}

impl Passed {
    fn add(
        &mut self,
        input: &FnArg,
        generics: &syn::Generics,
        lifetime: &Lifetime,
        list: &Ident,
    ) -> syn::Result<()> {
        let FnArg::Typed(typed) = input else {
            return Err(syn::Error::new_spanned(input, "a kernel is a free function, and takes no `self`"));
        };
        let (rt, index) = (names::rt(), self.for_launch.len());
        let name = match &*typed.pat {
            syn::Pat::Ident(binding) => binding.ident.clone(),
            _ => names::hidden(&format!("argument{index}"), typed.pat.span()),
        };
        if let Some(shaping) = Shaping::of(typed, generics)? {
            let [borrowed, ty] = [Some(lifetime), None].map(|lifetime| shaping.host_type(lifetime));
            let quote = shaping.quote(&name);
            self.for_launch.push(quote!(#name: #borrowed));
            self.for_compile.push(quote!(#name: #ty));
            self.pushes.push(shaping.push(list, &name));
            self.quotes.push(quote!((#index, #quote)));
            self.placeholders.push(shaping.placeholder());
            self.copied.extend(shaping.copied().cloned());
            return Ok(());
        }
        let parameter = Parameter::of(&typed.ty)?;
        let ty = parameter.host_type(lifetime);
        self.for_launch.push(match parameter.copied() {
            Some(_) => quote!(#name: #ty),
            None => quote!(#name: impl #rt::Counterpart<#lifetime, Of = #ty>),
        });
        self.pushes.push(parameter.push(list, &name.to_token_stream(), typed.ty.span()));
        self.placeholders.push(quote!(#rt::any()));
        self.copied.extend(parameter.copied().cloned());
        Ok(())
    }
}

/// `launch` and `compile`.
fn entries(function: &ItemFn) -> syn::Result<TokenStream> {
    let (rt, terrane) = (names::rt(), names::terrane_at(Span::call_site()));
    let lifetime = Lifetime::new("'launch", Span::call_site());
    let [on, grid, target, list] =
        ["on", "grid", "target", "list"].map(|name| names::hidden(name, Span::call_site()));

    let (written, mut errors, mut passed) = (&function.sig.generics, Errors::default(), Passed::default());
    for input in &function.sig.inputs {
        errors.keep(passed.add(input, written, &lifetime, &list));
    }
    let Passed { for_launch, for_compile, pushes, quotes, placeholders, copied } = passed;
    let mut generics = shaping::without_closures(&twin::generics(written, Origin::User));
    if !generics.params.is_empty() {
        let bounds = copied.iter().map(|ty| -> syn::WherePredicate { parse_quote!(#ty: #rt::DeviceCopy) });
        generics.make_where_clause().predicates.extend(bounds);
    }

    let named = written.params.iter().filter_map(|param| match param {
        GenericParam::Type(param) if shaping::signature_of(&param.ident, written).is_some() => {
            Some(quote!(_))
        }
        GenericParam::Type(syn::TypeParam { ident, .. })
        | GenericParam::Const(syn::ConstParam { ident, .. }) => Some(quote!(#ident)),
        GenericParam::Lifetime(_) => None,
    });
    let unsafety = &function.sig.unsafety;
    let unsafe_block = unsafety.map(|_| quote!(unsafe));
    let body = quote!(#rt::body_of(|| #unsafe_block { Self::twin::<#(#named),*>(#(#placeholders),*) }));
    let shaping = quote!(::std::vec![#(#quotes),*]);
    let (name, declared, where_clause) = (&function.sig.ident, &generics.params, &generics.where_clause);
    let (no_lints, conditions) = (names::no_lints(), original::conditions(&function.attrs));
    errors.or(quote! {
        #conditions #no_lints impl #name {
            /// Queues the kernel on a device or stream. A fault shows at the next wait.
            #[inline]
            pub #unsafety fn launch<#lifetime, #declared>(
                #on: &impl ::core::convert::AsRef<#terrane::Stream>,
                #grid: impl ::core::convert::Into<#terrane::Grid>,
                #(#for_launch),*
            ) -> #terrane::Result<()> #where_clause {
                let (#on, #grid) = (::core::convert::AsRef::as_ref(#on), ::core::convert::Into::into(#grid));
                let #list = &mut #rt::Arguments::new();
                #(#pushes)*
                #rt::launch(#on, #grid, #body, #list, &|| #shaping)
            }

            /// What the kernel takes of a device, with this grid's blocks. Compiles it if need be. The other
            /// arguments are those of `compile`.
            pub fn resources<#declared>(
                #on: &impl ::core::convert::AsRef<#terrane::Stream>,
                #grid: impl ::core::convert::Into<#terrane::Grid>,
                #(#for_compile),*
            ) -> #terrane::Result<#terrane::Resources> #where_clause {
                #rt::resources(::core::convert::AsRef::as_ref(#on), ::core::convert::Into::into(#grid), #body, #shaping)
            }

            /// Compiles the kernel for a GPU, which need not be present. It takes the kernel's `#[comptime]` and
            /// `impl Fn` arguments.
            pub fn compile<#declared>(
                #target: #terrane::Target,
                #(#for_compile),*
            ) -> #terrane::Result<#terrane::Code> #where_clause {
                #rt::compile(#body, #shaping, #target)
            }
        }
    })
}
