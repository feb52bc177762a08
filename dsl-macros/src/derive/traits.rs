//! The twins of std's derived traits, which do field by field what std's derives do.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse_quote;

use super::{Definition, binding};
use crate::twin::{self, Origin};
use crate::{library, names};

impl Definition<'_> {
    /// The twin of the derived trait `name`, if it has one.
    pub(super) fn derived_twin(&self, name: &str) -> syn::Result<TokenStream> {
        let ordering = quote!(::core::cmp::Ordering);
        let method = match name {
            "Clone" => self.clone_method(),
            "PartialEq" => {
                let body =
                    self.pairwise(|a, b, rest| quote!(*#a == *#b && #rest), quote!(true), quote!(false));
                quote!(fn eq(&self, __other: &Self) -> bool { #body })
            }
            "PartialOrd" => {
                let equal = quote!(::core::option::Option::Some(#ordering::Equal));
                let body = self.lexicographic(quote!(PartialOrd::partial_cmp), &equal);
                quote!(fn partial_cmp(&self, __other: &Self) -> ::core::option::Option<#ordering> { #body })
            }
            "Ord" => {
                let body = self.lexicographic(quote!(Ord::cmp), &quote!(#ordering::Equal));
                quote!(fn cmp(&self, __other: &Self) -> #ordering { #body })
            }
            _ => return Ok(TokenStream::new()),
        };
        if self.field_types().any(|ty| self.closures.contains(ty)) {
            return Ok(TokenStream::new());
        }
        let std_trait = syn::Ident::new(name, Span::call_site());
        let (twin_trait, rt) = (names::twin_trait(&std_trait), names::rt());
        let mut generics = self.generics_where_fields(&quote!(#twin_trait));
        generics = twin::generics(&generics, Origin::TwinOnly);
        let supertraits = match name {
            "PartialOrd" => quote!(+ #rt::twins::DevicePartialEq),
            "Ord" => quote!(+ #rt::twins::DevicePartialOrd),
            _ => TokenStream::new(),
        };
        let module = if name == "Clone" { quote!(clone) } else { quote!(cmp) };
        let whole =
            parse_quote!(for<'__any> Self: ::core::#module::#std_trait + #rt::DeviceType #supertraits);
        generics.make_where_clause().predicates.push(whole);
        let (ty, (declared, arguments, where_clause)) = (&self.input.ident, generics.split_for_impl());
        library::twin_only(
            None,
            parse_quote!(impl #declared #twin_trait for #ty #arguments #where_clause { #method }),
        )
    }

    fn clone_method(&self) -> TokenStream {
        let arms = self.variants.iter().map(|variant| {
            let pattern = variant.with(|i| by_reference("a", i));
            let value = variant.with(|i| {
                let field = binding("a", i);
                quote!(Clone::clone(#field))
            });
            quote!(#pattern => #value)
        });
        quote!(fn clone(&self) -> Self { match *self { #(#arms,)* } })
    }

    /// Compares two values of one variant by folding `link` over their fields from the right.
    fn pairwise(
        &self,
        link: impl Fn(syn::Ident, syn::Ident, TokenStream) -> TokenStream,
        all_equal: TokenStream,
        other_variants: TokenStream,
    ) -> TokenStream {
        let arms = self.variants.iter().filter(|variant| !variant.fields.is_empty()).map(|variant| {
            let [a, b] = ["a", "b"].map(|prefix| variant.with(|i| binding(prefix, i)));
            let body = (0..variant.fields.len())
                .rfold(all_equal.clone(), |rest, i| link(binding("a", i), binding("b", i), rest));
            quote!((#a, #b) => #body)
        });
        let rt = names::rt();
        let rest = self.is_enum().then(|| {
            quote!(if #rt::discriminant(self) == #rt::discriminant(__other) { #all_equal } else { #other_variants })
        });
        let rest = rest.unwrap_or_else(|| all_equal.clone());
        quote!(match (self, __other) { #(#arms,)* _ => #rest })
    }

    fn lexicographic(&self, compare: TokenStream, equal: &TokenStream) -> TokenStream {
        let rt = names::rt();
        let link = |a, b, rest| quote!(match #compare(#a, #b) { #equal => #rest, __order => __order });
        self.pairwise(
            link,
            equal.clone(),
            quote!(#compare(&#rt::discriminant(self), &#rt::discriminant(__other))),
        )
    }
}

fn by_reference(prefix: &str, index: usize) -> TokenStream {
    let name = binding(prefix, index);
    quote!(ref #name)
}
