//! `#[kernel]`: a device function with `launch`, `explain`, `resources`, `compile` and `compile_for`.
//!
//! Those are functions of the struct that holds the twin, so they are called as `name::launch(..)`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{FnArg, GenericParam, Generics, Item, ItemFn, Lifetime, ReturnType, WherePredicate, parse_quote};

use super::twin::{Code, Function, bounds, refused};
use crate::common::errors::Errors;
use crate::common::{lints, names, syntax};
use crate::parse::kernel::{CompileTimeParameter, KernelOptions, LaunchParameter};
use crate::parse::{attributes, closure_types};
use crate::translate::Origin;

/// Gives what goes beside the function.
pub fn expand(options: TokenStream, item: &Item) -> syn::Result<TokenStream> {
    let Item::Fn(kernel) = item else {
        return Err(syn::Error::new_spanned(item, "`#[kernel]` goes on a function"));
    };
    Ok(holder_and_host_functions(options, kernel).unwrap_or_else(|error| refused::holder(kernel, error)))
}

fn holder_and_host_functions(options: TokenStream, kernel: &ItemFn) -> syn::Result<TokenStream> {
    let mut errors = Errors::default();
    let options = errors.record(KernelOptions::parse(options, &kernel.sig));
    if let ReturnType::Type(_, ty) = &kernel.sig.output {
        errors.add_at(ty, "a kernel returns nothing: write its results to a `&mut [T]` parameter");
    }
    let function = Function {
        options,
        ..Function::new(&kernel.attrs, &kernel.sig, Code::Block(&kernel.block), Origin::User)
    };
    let doc = format!("Launches and compiles the kernel [`{0}`](fn@{0}).", kernel.sig.ident);
    let mut output = TokenStream::new();
    // If there can be no twin, the parameters would mostly give the same errors again.
    if let Some(holder) = errors.record(function.holder_struct(&kernel.vis, quote!(#[doc = #doc]))) {
        output.extend(holder);
        output.extend(errors.record(host_functions(kernel)));
    }
    errors.finish()?;
    Ok(output)
}

/// The lifetime for which `launch` borrows its arguments.
fn launch_lifetime() -> Lifetime {
    Lifetime::new("'launch", Span::call_site())
}

/// The variable in `launch` that gathers the arguments.
fn argument_list() -> Ident {
    names::hidden("list")
}

/// The pieces of the host's functions that come from the kernel's parameters.
#[derive(Default)]
struct HostParameters {
    of_launch: Vec<TokenStream>,
    /// Only those that are compiled in.
    of_compile: Vec<TokenStream>,
    /// Each adds an argument to the launch's list.
    pushes: Vec<TokenStream>,
    /// For each of those, what `explain` calls the argument, and whether it is a slice.
    labels: Vec<TokenStream>,
    /// The index and the `Quote` of each argument that is compiled in.
    quotes: Vec<TokenStream>,
    twin_arguments: Vec<TokenStream>,
    /// The types that must be `DeviceCopy`.
    copied_types: Vec<syn::Type>,
}

impl HostParameters {
    fn of(signature: &syn::Signature) -> syn::Result<Self> {
        let mut parameters = Self::default();
        let mut errors = Errors::default();
        for (index, input) in signature.inputs.iter().enumerate() {
            errors.record(parameters.add(index, input, &signature.generics));
        }
        errors.finish()?;
        Ok(parameters)
    }

    fn add(&mut self, index: usize, input: &FnArg, generics: &Generics) -> syn::Result<()> {
        let FnArg::Typed(typed) = input else {
            return Err(syn::Error::new_spanned(input, "a kernel is a free function, and takes no `self`"));
        };
        let name = match &*typed.pat {
            syn::Pat::Ident(binding) => binding.ident.clone(),
            pattern => names::hidden_at(&format!("argument{index}"), pattern.span()),
        };
        match CompileTimeParameter::parse(typed, generics)? {
            Some(parameter) => self.add_compile_time(index, &name, &parameter),
            None => self.add_launch(&name, &LaunchParameter::parse(&typed.ty, generics)?, typed.ty.span()),
        }
        Ok(())
    }

    fn add_label(&mut self, name: &Ident, is_slice: bool) {
        let text = name.unraw().to_string();
        self.labels.push(quote!(#text, #is_slice));
    }

    fn add_compile_time(&mut self, index: usize, name: &Ident, parameter: &CompileTimeParameter) {
        let launch_type = parameter.host_type(Some(&launch_lifetime()));
        let compile_type = parameter.host_type(None);
        let quote = parameter.as_quote(name);
        self.of_launch.push(quote!(#name: #launch_type));
        self.of_compile.push(quote!(#name: #compile_type));
        self.pushes.push(parameter.push(&argument_list(), name));
        self.add_label(name, false);
        self.quotes.push(quote!((#index, #quote)));
        self.twin_arguments.push(parameter.twin_argument());
        self.copied_types.extend(parameter.copied_type().cloned());
    }

    fn add_launch(&mut self, name: &Ident, parameter: &LaunchParameter, span: Span) {
        let rt = names::rt();
        let lifetime = launch_lifetime();
        let ty = parameter.host_type(&lifetime);
        self.of_launch.push(match parameter {
            LaunchParameter::Struct(_) => quote!(#name: impl #rt::Argument<#lifetime, #ty>),
            _ => quote!(#name: #ty),
        });
        self.pushes.push(parameter.push(&argument_list(), &name.to_token_stream(), &lifetime, span));
        self.add_label(name, matches!(parameter, LaunchParameter::Slice { .. }));
        self.twin_arguments.push(quote!(#rt::any()));
        self.copied_types.extend(parameter.copied_type().cloned());
    }
}

fn host_functions(kernel: &ItemFn) -> syn::Result<TokenStream> {
    let parameters = HostParameters::of(&kernel.sig)?;
    let HostParameters { of_launch, of_compile, pushes, labels, quotes, .. } = &parameters;
    let generics = host_generics(kernel, &parameters.copied_types);
    let Generics { params: generic_params, where_clause, .. } = &generics;
    let body = kernel_body(&kernel.sig, &parameters.twin_arguments);
    let quotes = quote!(::std::vec![#(#quotes),*]);

    let rt = names::rt();
    let terrane = names::terrane_at(Span::call_site());
    let cfgs = attributes::cfgs(&kernel.attrs);
    let allow = lints::allow_all();
    let allow_arguments = lints::allow_arguments(of_launch.len() + 2);
    let name = &kernel.sig.ident;
    let unsafety = &kernel.sig.unsafety;
    let lifetime = launch_lifetime();
    let list = argument_list();
    let on = names::hidden("on");
    let grid = names::hidden("grid");
    let named = names::hidden("named");
    let target = names::hidden("target");
    Ok(quote! {
        #cfgs #allow #allow_arguments impl #name {
            /// Queues the kernel on a device or stream. A fault shows at the next wait.
            #[inline]
            #[track_caller]
            pub #unsafety fn launch<#lifetime, #generic_params>(
                #on: &impl ::core::convert::AsRef<#terrane::Stream>,
                #grid: impl ::core::convert::Into<#terrane::Grid>,
                #(#of_launch),*
            ) -> #terrane::Result<()> #where_clause {
                let #on = ::core::convert::AsRef::as_ref(#on);
                let #grid = ::core::convert::Into::into(#grid);
                let #list = &mut #rt::Arguments::new();
                #(#pushes)*
                #rt::launch(#on, #grid, #body, #list, &|| #quotes)
            }

            /// What was done to the code that this launch would run. Compiles it if need be, and launches nothing.
            #[inline]
            pub fn explain<#lifetime, #generic_params>(
                #on: &impl ::core::convert::AsRef<#terrane::Stream>,
                #grid: impl ::core::convert::Into<#terrane::Grid>,
                #(#of_launch),*
            ) -> #terrane::Result<#terrane::Explanation> #where_clause {
                let #on = ::core::convert::AsRef::as_ref(#on);
                let #grid = ::core::convert::Into::into(#grid);
                let #list = &mut #rt::Arguments::new();
                let #named = [#({ #pushes #rt::NamedArgument::last(#list, #labels) }),*];
                #rt::explain(#on, #grid, #body, #list, &|| #quotes, &#named)
            }

            /// What the kernel takes of a device, with this grid's blocks. Compiles it if need be. The other
            /// arguments are those of `compile`.
            pub fn resources<#generic_params>(
                #on: &impl ::core::convert::AsRef<#terrane::Stream>,
                #grid: impl ::core::convert::Into<#terrane::Grid>,
                #(#of_compile),*
            ) -> #terrane::Result<#terrane::Resources> #where_clause {
                #rt::resources(::core::convert::AsRef::as_ref(#on), ::core::convert::Into::into(#grid), #body, #quotes)
            }

            /// Compiles the kernel for a GPU, which need not be present. It takes the kernel's `#[comptime]` and
            /// `impl Fn` arguments.
            pub fn compile<#generic_params>(
                #target: #terrane::Target,
                #(#of_compile),*
            ) -> #terrane::Result<#terrane::Code> #where_clause {
                #rt::compile(#body, #quotes, #target)
            }

            /// Compiles the kernel for launches like this one. The buffers may be on any device, and are not touched.
            #[inline]
            pub fn compile_for<#lifetime, #generic_params>(
                #target: #terrane::Target,
                #grid: impl ::core::convert::Into<#terrane::Grid>,
                #(#of_launch),*
            ) -> #terrane::Result<#terrane::Code> #where_clause {
                let #list = &mut #rt::Arguments::new();
                #(#pushes)*
                #rt::compile_for(#body, #quotes, #target, ::core::convert::Into::into(#grid), #list)
            }
        }
    })
}

/// The generics of the host's functions. They have no closures, as they take quotes for those.
fn host_generics(kernel: &ItemFn, copied_types: &[syn::Type]) -> Generics {
    let written = &kernel.sig.generics;
    let is_closure = |name: &Ident| closure_types::signature_of_param(name, written).is_some();
    let declares_closure =
        |param: &GenericParam| matches!(param, GenericParam::Type(param) if is_closure(&param.ident));
    let bounds_closure = |predicate: &WherePredicate| match predicate {
        WherePredicate::Type(predicate) => {
            syntax::type_as_name(&predicate.bounded_ty).is_some_and(is_closure)
        }
        _ => false,
    };
    let mut generics = bounds::for_function(&kernel.sig, &kernel.block);
    generics.params = generics.params.into_iter().filter(|param| !declares_closure(param)).collect();
    let is_generic = !generics.params.is_empty();
    let predicates = &mut generics.make_where_clause().predicates;
    *predicates =
        std::mem::take(predicates).into_iter().filter(|predicate| !bounds_closure(predicate)).collect();
    if is_generic {
        let rt = names::rt();
        for ty in copied_types {
            predicates.push(parse_quote!(#ty: #rt::DeviceCopy));
        }
    }
    generics
}

/// An expression for the kernel's tree and facts.
fn kernel_body(signature: &syn::Signature, twin_arguments: &[TokenStream]) -> TokenStream {
    let rt = names::rt();
    let generics = &signature.generics;
    let generic_arguments = generics.params.iter().filter_map(syntax::generic_name).map(|name| {
        let is_closure = closure_types::signature_of_param(name, generics).is_some();
        if is_closure { quote!(_) } else { quote!(#name) }
    });
    let unsafety = signature.unsafety.map(|_| quote!(unsafe));
    quote!(#rt::body_of(|| #unsafety { Self::twin::<#(#generic_arguments),*>(#(#twin_arguments),*) }))
}
