//! The Rust that `include_module!` includes: the module itself, and a twin for each of its public functions.
//!
//! No item can be added to a module that lies in a file. So the name that users see is another module, which
//! re-exports that one. A twin's struct and its function do not clash, as one is a type and the other a value.
//!
//! `include_module!` supplies `__bindings!`, within which `__terrane` stands for the path of that crate.

use std::path::PathBuf;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, Lifetime, ReturnType, Signature, Type, parse_quote};

use crate::environment::Environment;
use crate::fingerprint;
use crate::llvm::Helper;
use crate::source::{Function, Imports, Module, Obstacle, Source, Words};

/// The `cfg`s that rustc and its tools set. Any other comes from a flag or from a build script.
const BUILT_IN_CONDITIONS: [&str; 14] = [
    "clippy",
    "debug_assertions",
    "doc",
    "docsrs",
    "doctest",
    "false",
    "feature",
    "miri",
    "panic",
    "rust_analyzer",
    "test",
    "true",
    "unix",
    "windows",
];

pub struct Bindings<'a> {
    source: &'a Source,
    environment: &'a Environment,
    imports: Imports,
    /// The file of each function's program.
    pub programs: Vec<Option<PathBuf>>,
    pub helpers: Vec<Helper>,
    pub fingerprint: u128,
    /// What rustc said, if the module does not compile on its own.
    pub errors: Option<String>,
}

impl<'a> Bindings<'a> {
    pub fn new(source: &'a Source, environment: &'a Environment) -> Self {
        let programs = vec![None; source.functions.len()];
        let imports = Imports::of(&source.modules);
        Self { source, environment, imports, programs, helpers: Vec::new(), fingerprint: 0, errors: None }
    }

    pub fn text(&self) -> String {
        let folder = self.source.folder.to_string_lossy();
        let name = &self.source.modules[0].path[0];
        let helpers = self.helpers();
        let checks = self.condition_checks();
        let errors = self.errors.as_deref().map(|errors| self.late_error(errors));
        let facade = self.facade(0);
        let generated = quote!(#helpers #checks #errors #facade);
        quote! {
            #[path = #folder]
            mod __source {
                #[doc(hidden)]
                pub mod #name;
            }
            __bindings! { #generated }
        }
        .to_string()
    }

    /// The items of the module that stands for one of the source's.
    fn facade(&self, index: usize) -> TokenStream {
        let modules = &self.source.modules;
        let path = &modules[index].path;
        let up = path[1..].iter().map(|_| quote!(super::));
        let root = quote!(self:: #(#up)*);
        let mut items = quote!(#[doc(inline)] pub use #root __source #(::#path)* ::*;);

        let mut words = Words::default();
        for function in self.source.functions.iter().filter(|function| function.obstacle.is_none()) {
            words.all.extend(function.words().all);
        }
        let declarations = self.imports.needed_by(words).unwrap_or_default();
        items.extend(declarations.iter().filter(|it| it.module == index).map(|it| it.tokens.clone()));

        for (number, function) in
            self.source.functions.iter().enumerate().filter(|(_, it)| it.module == index)
        {
            items.extend(self.twin(number, function, &root));
        }
        for (number, child) in modules.iter().enumerate().filter(|(_, it)| it.is_public) {
            if let Some((name, parent)) = child.path.split_last()
                && parent == path
            {
                let Module { cfgs, visibility, .. } = child;
                let inner = self.facade(number);
                items.extend(quote!(#(#cfgs)* #visibility mod #name { #inner }));
            }
        }
        items
    }

    fn twin(&self, number: usize, function: &Function, root: &TokenStream) -> TokenStream {
        let Function { cfgs, visibility, owner, signature, .. } = function;
        let name = &signature.ident;
        let module = &self.source.modules[function.module].path;
        let is_module_too =
            self.source.modules.iter().any(|it| it.is_public && it.path.split_last() == Some((name, module)));
        if owner.is_none() && is_module_too {
            return TokenStream::new();
        }
        if let Some(obstacle) = function.obstacle {
            let needs = match obstacle {
                Obstacle::Signature => quote!(HasPlainSignature),
                Obstacle::PrivateType => quote!(HasPublicTypes),
            };
            let holder = quote! {
                #(#cfgs)* #[doc(hidden)] #visibility struct #name {}
                #(#cfgs)* impl #name where for<'any> Self: __terrane::__included::#needs { pub fn twin() {} }
            };
            return if owner.is_none() { holder } else { TokenStream::new() };
        }

        let code = match &self.programs[number] {
            Some(file) => {
                let file = file.to_string_lossy();
                quote!(::core::include_bytes!(#file))
            }
            None => quote!(&[]),
        };
        let path: Vec<_> = module[1..].iter().chain(owner).chain([name]).map(Ident::to_string).collect();
        let fingerprint = fingerprint::of_function(self.fingerprint, &path);
        let included = format_ident!("__FUNCTION_{number}");
        let signature = self.twin_signature(function);
        let twin = match owner {
            Some(owner) => {
                quote!(impl #owner { #[__terrane::__included::method(crate = __terrane; #included)] #visibility #signature; })
            }
            None => {
                quote!(#[__terrane::__included::function(crate = __terrane; #included)] #visibility #signature;)
            }
        };
        quote! {
            #(#cfgs)* static #included: __terrane::__included::IncludedFunction = __terrane::__included::IncludedFunction {
                code: #code,
                fingerprint: #fingerprint,
                helpers: #root __helpers::ALL,
            };
            #(#cfgs)* #twin
        }
    }

    /// A bound under `for` is checked only where the twin is used, so a function for the host alone is no error.
    fn twin_signature(&self, function: &Function) -> Signature {
        let mut signature = Signature { constness: None, abi: None, ..function.signature.clone() };
        let is_function = |name: &Ident| {
            self.source.functions.iter().any(|it| it.owner.is_none() && it.signature.ident == *name)
        };
        CratePaths { is_function: &is_function }.visit_signature_mut(&mut signature);
        let mut types: Vec<Type> = Vec::new();
        for (index, input) in signature.inputs.iter_mut().enumerate() {
            if let FnArg::Typed(typed) = input {
                let name = format_ident!("argument{index}");
                *typed.pat = parse_quote!(#name);
            }
            let (FnArg::Typed(syn::PatType { ty, .. }) | FnArg::Receiver(syn::Receiver { ty, .. })) = input;
            types.push((**ty).clone());
        }
        if let ReturnType::Type(_, ty) = &signature.output {
            types.push((**ty).clone());
        }
        for mut ty in types {
            while let Type::Reference(reference) = ty {
                ty = *reference.elem;
            }
            AnyLifetime.visit_type_mut(&mut ty);
            signature
                .generics
                .make_where_clause()
                .predicates
                .push(parse_quote!(for<'any> #ty: __terrane::DeviceType));
        }
        signature
    }

    fn helpers(&self) -> TokenStream {
        let mut functions = TokenStream::new();
        let mut bodies = Vec::new();
        for (number, Helper { params, result, body }) in self.helpers.iter().enumerate() {
            let name = format_ident!("helper{number}");
            let declared: Vec<_> =
                ["a", "b", "c"].iter().zip(params).map(|(name, ty)| format!("{name}: {ty}")).collect();
            let rest: TokenStream =
                format!("({}) -> {result} {{ {body} }}", declared.join(", ")).parse().unwrap_or_default();
            functions.extend(quote!(#[__terrane::device(crate = __terrane)] #[inline(always)] #[track_caller] fn #name #rest));
            let arguments = params.iter().map(|_| quote!(__terrane::__private::any()));
            bodies.push(quote!(|| __terrane::__private::body_of(|| #name::twin(#(#arguments),*))));
        }
        quote! {
            mod __helpers {
                #functions
                pub(super) const ALL: &[fn() -> __terrane::__private::Body] = &[#(#bodies),*];
            }
        }
    }

    /// The module's own crate does not get what a build script sets, and would silently differ from the host's.
    fn condition_checks(&self) -> TokenStream {
        let mut checks = TokenStream::new();
        for (name, value) in &self.source.words.conditions {
            let condition = value.as_ref().map_or(name.clone(), |value| format!("{name}={value}"));
            let is_flag = self
                .environment
                .rustflags
                .iter()
                .any(|flag| flag.replace(' ', "") == format!("--cfg={condition}"));
            if is_flag || name.starts_with("target_") || BUILT_IN_CONDITIONS.contains(&&**name) {
                continue;
            }
            let message = format!(
                "the included module `{}` tests `cfg({condition})`, which its kernels would not see: use a feature",
                self.source.name
            );
            let condition: TokenStream = condition.parse().unwrap_or_default();
            checks.extend(quote!(#[cfg(#condition)] ::core::compile_error!(#message);));
        }
        checks
    }

    /// rustc is about to report the module's mistakes itself, at their lines. This error comes only if it finds none.
    fn late_error(&self, errors: &str) -> TokenStream {
        let message = format!(
            "the included module `{}` does not compile on its own. It can use the package's dependencies, and of \
             Terrane only `DeviceType` and `Opaque`, but no other module of the crate:\n{errors}",
            self.source.name
        );
        quote! {
            fn __fail<T>() { const { ::core::panic!("{}", #message) } }
            #[used]
            static __FAILURE: fn() = __fail::<()>;
        }
    }
}

/// Gives a name to each elided lifetime.
struct AnyLifetime;

impl VisitMut for AnyLifetime {
    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime.get_or_insert_with(|| parse_quote!('any));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = parse_quote!('any);
        }
    }
}

/// Starts a path with `::` if a twin's struct would hide its crate.
struct CratePaths<'a> {
    is_function: &'a dyn Fn(&Ident) -> bool,
}

impl VisitMut for CratePaths<'_> {
    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        if path.segments.len() > 1 && (self.is_function)(&path.segments[0].ident) {
            path.leading_colon.get_or_insert_default();
        }
        visit_mut::visit_path_mut(self, path);
    }
}
