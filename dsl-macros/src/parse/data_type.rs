//! A struct or an enum that derives `DeviceType`.
//!
//! A struct is taken as an enum with one variant that has no name, so that the same code expands both.

use proc_macro2::Ident;
use syn::{Data, DeriveInput, Member, Type};

use super::closure_types::ClosureTypes;
use crate::common::syntax;

pub struct DataType<'a> {
    pub name: &'a Ident,
    pub generics: &'a syn::Generics,
    pub is_enum: bool,
    pub variants: Vec<Variant<'a>>,
    pub repr: Repr,
    pub closures: ClosureTypes,
}

pub struct Variant<'a> {
    pub name: Option<&'a Ident>,
    pub discriminant: Option<&'a syn::Expr>,
    pub fields: Vec<Field<'a>>,
}

pub struct Field<'a> {
    pub member: Member,
    pub ty: &'a Type,
}

/// What the `#[repr]` attributes say.
#[derive(Default)]
pub struct Repr {
    pub is_c: bool,
    /// The type of an enum's tag.
    pub int: Option<Ident>,
}

impl<'a> DataType<'a> {
    pub fn parse(input: &'a DeriveInput) -> syn::Result<Self> {
        let variants = match &input.data {
            Data::Struct(data) => {
                vec![Variant { name: None, discriminant: None, fields: fields(&data.fields) }]
            }
            Data::Enum(data) => data.variants.iter().map(variant).collect(),
            Data::Union(data) => {
                let message = "kernels have no unions: use an enum, or `to_bits`";
                return Err(syn::Error::new_spanned(data.union_token, message));
            }
        };
        let is_enum = matches!(input.data, Data::Enum(_));
        Ok(Self {
            name: &input.ident,
            generics: &input.generics,
            is_enum,
            variants,
            repr: repr(&input.attrs, is_enum)?,
            closures: ClosureTypes::of(&input.generics),
        })
    }

    /// The types of the fields of all variants.
    pub fn field_types(&self) -> impl Iterator<Item = &'a Type> {
        self.variants.iter().flat_map(|variant| &variant.fields).map(|field| field.ty)
    }

    pub fn holds_closure(&self) -> bool {
        self.field_types().any(|ty| self.closures.contains(ty))
    }
}

fn variant(variant: &syn::Variant) -> Variant<'_> {
    Variant {
        name: Some(&variant.ident),
        discriminant: variant.discriminant.as_ref().map(|(_, value)| value),
        fields: fields(&variant.fields),
    }
}

fn fields(fields: &syn::Fields) -> Vec<Field<'_>> {
    fields.members().zip(fields).map(|(member, field)| Field { member, ty: &field.ty }).collect()
}

fn repr(attrs: &[syn::Attribute], is_enum: bool) -> syn::Result<Repr> {
    let mut repr = Repr::default();
    for attr in attrs.iter().filter(|attr| attr.path().is_ident("repr")) {
        attr.parse_nested_meta(|meta| {
            let name = syntax::last_name(&meta.path);
            match name.to_string().as_str() {
                "C" => repr.is_c = true,
                "packed" => {
                    let message = "kernels have no packed structs, as GPUs cannot load unaligned fields";
                    return Err(meta.error(message));
                }
                "align" if is_enum => {
                    let message =
                        "kernels have no over-aligned enums: wrap the enum in a struct, and align that";
                    return Err(meta.error(message));
                }
                // The description asks rustc for the alignment, so the number is skipped.
                "align" => _ = meta.input.parse::<proc_macro2::Group>()?,
                "transparent" | "Rust" => {}
                _ => repr.int = Some(name.clone()),
            }
            Ok(())
        })?;
    }
    Ok(repr)
}
