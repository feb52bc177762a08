//! The implementations of `DeviceType` and `DeviceCopy`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::{Definition, Variant, binding};
use crate::names;
use crate::twin::{self, Origin};

impl Definition<'_> {
    pub(super) fn device_type(&self) -> TokenStream {
        let (rt, no_lints, name) = (names::rt(), names::no_lints(), &self.input.ident);
        let mut generics = twin::generics(&self.input.generics, Origin::TwinOnly);
        // A field such as `I::Item` is not covered by the bounds on the parameters.
        let projected = self.field_types().filter(|ty| self.is_projection(ty));
        let projected: Vec<syn::WherePredicate> =
            projected.map(|ty| syn::parse_quote!(#ty: #rt::DeviceType)).collect();
        generics.make_where_clause().predicates.extend(projected);
        let (declared, arguments, where_clause) = generics.split_for_impl();
        let (shape, encode, decode) = (self.shape(), self.encode(), self.decode());
        let no_drop = generics.params.is_empty().then(|| {
            let message = format!("kernels do not run `Drop`, which `{name}` or one of its fields has");
            quote_spanned!(names::generated(name.span())=> const _: () = ::core::assert!(!::core::mem::needs_drop::<#name>(), #message);)
        });
        quote! {
            #no_lints #[automatically_derived]
            unsafe impl #declared #rt::DeviceType for #name #arguments #where_clause {
                fn __describe() -> #rt::Description {
                    #rt::Description::of::<Self>(#shape)
                }

                fn __encode(&self) -> #rt::Datum {
                    #encode
                }

                unsafe fn __decode(__datum: &#rt::Datum, __arena: &mut #rt::Arena) -> ::core::option::Option<*mut Self> {
                    #decode
                }
            }
            #no_drop
        }
    }

    fn is_projection(&self, ty: &syn::Type) -> bool {
        let syn::Type::Path(path) = names::bare_type(ty) else { return false };
        let segments = &path.path.segments;
        let is_param =
            |name: &syn::Ident| self.input.generics.type_params().any(|param| param.ident == *name);
        path.qself.is_some() || segments.len() > 1 && is_param(&segments[0].ident)
    }

    fn shape(&self) -> TokenStream {
        let rt = names::rt();
        let fields = |variant: &Variant| {
            let fields = variant.fields.iter().map(|(member, ty)| {
                let describe = match self.closures.contains(ty) {
                    true => quote!(#rt::Description::opaque::<#ty>),
                    false => {
                        quote_spanned!(names::generated(ty.span())=> <#ty as #rt::DeviceType>::__describe)
                    }
                };
                let offset =
                    if self.is_enum() { quote!(0) } else { quote!(::core::mem::offset_of!(Self, #member)) };
                let name = names::member_text(member);
                quote!(#rt::FieldDescription { name: #name, ty: #describe, offset: #offset })
            });
            quote!(::std::vec![#(#fields),*])
        };
        if !self.is_enum() {
            let fields = fields(&self.variants[0]);
            return quote!(#rt::Shape::Struct(#fields));
        }
        let variants = self.variants.iter().zip(self.discriminants()).map(|(variant, discriminant)| {
            let (name, fields) = (variant.name.map(ToString::to_string), fields(variant));
            quote!(#rt::VariantDescription { name: #name, discriminant: #discriminant, fields: #fields })
        });
        let repr = self.repr();
        quote!(#rt::Shape::Enum(#repr, ::std::vec![#(#variants),*]))
    }

    /// An `i128` expression for each variant.
    fn discriminants(&self) -> Vec<TokenStream> {
        let ty = self.repr.int.as_ref().map_or_else(|| quote!(isize), |int| quote!(#int));
        let (mut base, mut steps) = (quote!(0i128), -1i128);
        let next = |variant: &Variant| {
            steps += 1;
            if let Some(value) = variant.discriminant {
                (base, steps) = (quote!((::core::convert::identity::<#ty>(#value) as i128)), 0);
            }
            quote!(#base.wrapping_add(#steps))
        };
        self.variants.iter().map(next).collect()
    }

    fn repr(&self) -> TokenStream {
        let rt = names::rt();
        match (self.repr.c, &self.repr.int) {
            (false, None) => quote!(#rt::Repr::Rust),
            (false, Some(int)) => quote!(#rt::Repr::Int(::core::mem::size_of::<#int>())),
            (true, None) => quote!(#rt::Repr::C(::core::mem::size_of::<::core::ffi::c_int>())),
            (true, Some(int)) => quote!(#rt::Repr::C(::core::mem::size_of::<#int>())),
        }
    }

    fn encode(&self) -> TokenStream {
        let rt = names::rt();
        let arms = self.variants.iter().enumerate().map(|(index, variant)| {
            let pattern = variant.with(|i| {
                let name = binding("field", i);
                quote!(ref #name)
            });
            let fields = variant.fields.iter().enumerate().map(|(i, (_, ty))| {
                let name = binding("field", i);
                match self.closures.contains(ty) {
                    true => quote!(#rt::Datum::Opaque),
                    false => {
                        quote_spanned!(names::generated(ty.span())=> <#ty as #rt::DeviceType>::__encode(#name))
                    }
                }
            });
            match self.is_enum() {
                true => quote!(#pattern => #rt::Datum::Variant(#index, ::std::vec![#(#fields),*])),
                false => quote!(#pattern => #rt::Datum::Fields(::std::vec![#(#fields),*])),
            }
        });
        // Another crate's enum may be `non_exhaustive`.
        quote!(match *self { #(#arms,)* _ => #rt::Datum::Opaque })
    }

    fn decode(&self) -> TokenStream {
        let rt = names::rt();
        if self.field_types().any(|ty| self.closures.contains(ty)) {
            return quote!(::core::option::Option::None);
        }
        let arms = self.variants.iter().enumerate().map(|(index, variant)| {
            let names = (0..variant.fields.len()).map(|i| binding("field", i));
            let value = variant.with(|i| {
                let (name, ty) = (binding("field", i), variant.fields[i].1);
                let decode = quote_spanned!(names::generated(ty.span())=> <#ty as #rt::DeviceType>::__decode);
                quote!(#decode(#name, __arena)?.read())
            });
            quote!((#index, [#(#names),*]) => unsafe { #value })
        });
        quote! {
            let __value: Self = match __datum.parts()? { #(#arms,)* _ => return ::core::option::Option::None };
            __arena.keep(__value)
        }
    }

    pub(super) fn device_copy(&self) -> Option<TokenStream> {
        let has_layout =
            !self.is_enum() || self.repr.c || self.repr.int.is_some() || self.field_types().next().is_none();
        if !has_layout || self.input.generics.lifetimes().next().is_some() {
            return None;
        }
        let (rt, no_lints, name) = (names::rt(), names::no_lints(), &self.input.ident);
        let mut generics = self.generics_where_fields(&quote!(#rt::DeviceCopy));
        let whole = quote!(#rt::DeviceType + ::core::marker::Copy + ::core::marker::Send + ::core::marker::Sync + 'static);
        generics.make_where_clause().predicates.push(syn::parse_quote!(for<'__any> Self: #whole));
        let (declared, arguments, where_clause) = generics.split_for_impl();
        let (is_struct, types) = (!self.is_enum(), self.field_types());
        let is_valid = if is_struct { self.struct_is_valid() } else { self.enum_is_valid() };
        let hashed = self.variants.iter().enumerate().map(|(index, variant)| {
            let fields = (0..variant.fields.len()).map(|field| super::binding("field", field));
            let pattern = variant.with(|field| super::binding("field", field));
            quote!(#pattern => { __digest.add(#index); #(#rt::DeviceCopy::__add_to(&#fields, __digest);)* })
        });
        Some(quote! {
            #no_lints #[automatically_derived] #[diagnostic::do_not_recommend]
            unsafe impl #declared #rt::DeviceCopy for #name #arguments #where_clause {
                const __ALWAYS_VALID: bool = #is_struct #(&& <#types as #rt::DeviceCopy>::__ALWAYS_VALID)*;

                unsafe fn __is_valid(__bytes: *const u8) -> bool {
                    unsafe { #is_valid }
                }

                fn __add_to(&self, __digest: &mut #rt::Digest) {
                    match *self { #(#hashed)* _ => {} }
                }
            }
        })
    }

    fn struct_is_valid(&self) -> TokenStream {
        let (rt, (members, types)): (_, (Vec<_>, Vec<_>)) =
            (names::rt(), self.variants[0].fields.iter().cloned().unzip());
        quote!(true #(&& #rt::field_is_valid::<#types>(__bytes, ::core::mem::offset_of!(Self, #members)))*)
    }

    fn enum_is_valid(&self) -> TokenStream {
        let (rt, repr) = (names::rt(), self.repr());
        let layouts = self.variants.iter().map(|variant| {
            let types = variant.fields.iter().map(|(_, ty)| ty);
            quote!(&[#(::core::alloc::Layout::new::<#types>()),*])
        });
        let checks = self.variants.iter().zip(self.discriminants()).enumerate().map(
            |(index, (variant, discriminant))| {
                let (types, offsets): (Vec<&syn::Type>, Vec<syn::Ident>) =
                    variant.fields.iter().enumerate().map(|(i, (_, ty))| (*ty, binding("offset", i))).unzip();
                quote! {
                    #repr.has_tag::<Self>(__bytes, #discriminant) && {
                        let [#(#offsets),*] = #rt::variant_offsets(#repr, __layouts, #index);
                        true #(&& #rt::field_is_valid::<#types>(__bytes, #offsets))*
                    }
                }
            },
        );
        quote! {
            let __layouts: &[&[::core::alloc::Layout]] = &[#(#layouts),*];
            false #(|| #checks)*
        }
    }
}
