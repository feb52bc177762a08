//! The twin of one public function, or what says why it has none.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, Item, Lifetime, ReturnType, Signature, Type, parse_quote};

use super::Bindings;
use crate::fingerprint;
use crate::source::{Function, Obstacle};

#[rustfmt::skip]
const PRIMITIVES: [&str; 17] = [
    "bool", "char", "str", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64", "u128", "usize",
];

impl Bindings<'_> {
    pub(super) fn twin(&self, number: usize, function: &Function, root: &TokenStream) -> TokenStream {
        let Function { cfgs, visibility, owner, signature, .. } = function;
        let name = &signature.ident;
        let module = &self.source.modules[function.module].path;
        let is_module_too =
            self.source.modules.iter().any(|it| it.is_public && it.path.split_last() == Some((name, module)));
        // The twin's struct would clash with a module, an import or a type of that name.
        let is_imported = self.imports.declares(function.module, name);
        if owner.is_none()
            && (is_module_too || is_imported || PRIMITIVES.iter().any(|primitive| name == primitive))
        {
            return TokenStream::new();
        }
        if let Some(obstacle) = self.obstacles[number] {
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
                && !self.imports.declares(function.module, name)
        };
        CratePaths { is_function: &is_function }.visit_signature_mut(&mut signature);
        let mut types: Vec<Type> = Vec::new();
        for (index, input) in signature.inputs.iter_mut().enumerate() {
            if let FnArg::Typed(typed) = input {
                let name = format_ident!("__argument{index}");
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
            // A bound cannot elide the lifetime of an alias such as `type Bytes<'a> = &'a [u8]`.
            if matches!(&ty, Type::Path(path) if self.is_alias_with_lifetime(&path.path)) {
                continue;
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

    fn is_alias_with_lifetime(&self, path: &syn::Path) -> bool {
        let Some(last) = path.segments.last() else { return false };
        let mut items = self.source.modules.iter().flat_map(|module| &module.items);
        items.any(|item| matches!(item, Item::Type(alias) if alias.ident == last.ident && alias.generics.lifetimes().count() > 0))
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
