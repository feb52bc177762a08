//! A kernel's options, and the kinds of its parameters.
//!
//! The host passes each kind in its own way, and a macro can tell them apart only by how their types are written.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::{GenericArgument, Generics, ParenthesizedGenericArguments, PathArguments, Type};

use super::{attributes, closure_types};
use crate::common::syntax::{self, peel_type};

/// The options that take a number. They are the fields of the tree's `Bounds`.
const BOUNDS: &[&str] = &["max_threads", "min_blocks", "max_registers", "stack_bytes"];

/// What `#[kernel(..)]` says, and what else only a kernel's tree holds.
#[derive(Clone, Default)]
pub struct KernelOptions {
    pub fast_math: bool,
    pub contract: bool,
    /// The name and value of each of [`BOUNDS`] that is given.
    pub bounds: Vec<(Ident, syn::Expr)>,
    /// The name of each parameter. It is empty for a pattern.
    pub parameter_names: Vec<String>,
}

impl KernelOptions {
    pub fn parse(tokens: TokenStream, signature: &syn::Signature) -> syn::Result<Self> {
        let parameter_names = signature.inputs.iter().map(parameter_name).collect();
        let mut options = Self { parameter_names, ..Self::default() };
        let parser = syn::meta::parser(|option| {
            match option.path.get_ident() {
                Some(name) if name == "fast_math" => options.fast_math = true,
                Some(name) if name == "contract" => options.contract = true,
                Some(name) if syntax::is_one_of(name, BOUNDS) => {
                    let value = option.value()?.parse()?;
                    options.bounds.push((name.clone(), value));
                }
                _ => {
                    return Err(option.error(
                        "unknown kernel option: the options are `contract`, `fast_math`, `max_threads = N`, \
                         `min_blocks = N`, `max_registers = N` and `stack_bytes = N`",
                    ));
                }
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(options)
    }
}

fn parameter_name(input: &syn::FnArg) -> String {
    match input {
        syn::FnArg::Typed(typed) if let syn::Pat::Ident(binding) = &*typed.pat => {
            binding.ident.unraw().to_string()
        }
        _ => String::new(),
    }
}

/// A parameter that the kernel gets at each launch, or a field of a struct that derives `Arguments`.
pub enum LaunchParameter<'a> {
    Value(&'a Type),
    /// `&T`, which is copied at launch.
    Reference(&'a Type),
    Slice {
        element: &'a Type,
        mutable: bool,
    },
    /// A reference to a named type, which may be an alias of `[T]`.
    Named {
        target: &'a Type,
        mutable: bool,
    },
    /// A struct of slices, an alias of a reference, or a reference to either. It is told by its lifetime.
    Struct(&'a Type),
}

impl<'a> LaunchParameter<'a> {
    pub fn parse(ty: &'a Type, generics: &Generics) -> syn::Result<Self> {
        let Type::Reference(reference) = peel_type(ty) else {
            return Ok(if has_lifetime(ty) { Self::Struct(ty) } else { Self::Value(ty) });
        };
        let mutable = reference.mutability.is_some();
        match peel_type(&reference.elem) {
            Type::Slice(slice) => Ok(Self::Slice { element: &slice.elem, mutable }),
            target if has_lifetime(target) => Ok(Self::Struct(target)),
            // The host's argument could not give a generic parameter through the alias, so only `&mut` may have one.
            target if may_be_alias(target, generics) && (mutable || !is_generic(target, generics)) => {
                Ok(Self::Named { target, mutable })
            }
            target if !mutable => Ok(Self::Reference(target)),
            _ => {
                let message = "a kernel writes its results to slices: take `&mut [T]`, and use element 0";
                Err(syn::Error::new_spanned(ty, message))
            }
        }
    }

    /// The type that must be `DeviceCopy`.
    pub fn copied_type(&self) -> Option<&'a Type> {
        match *self {
            Self::Value(ty) | Self::Reference(ty) | Self::Slice { element: ty, .. } => Some(ty),
            Self::Named { .. } | Self::Struct(_) => None,
        }
    }
}

/// Whether a type is a name that could be an alias. A type parameter or a number's name is none.
fn may_be_alias(ty: &Type, generics: &Generics) -> bool {
    let Type::Path(syn::TypePath { qself: None, path }) = ty else { return false };
    let is_parameter = generics.type_params().any(|param| path.is_ident(&param.ident));
    !is_parameter && syntax::is_capitalised(syntax::last_name(path))
}

fn is_generic(ty: &Type, generics: &Generics) -> bool {
    let mut names = generics.params.iter().filter_map(syntax::generic_name);
    names.any(|name| syntax::mentions(ty.to_token_stream(), name))
}

fn has_lifetime(ty: &Type) -> bool {
    if let Type::Path(path) = peel_type(ty)
        && let Some(segment) = path.path.segments.last()
        && let PathArguments::AngleBracketed(arguments) = &segment.arguments
    {
        return arguments.args.iter().any(|argument| matches!(argument, GenericArgument::Lifetime(_)));
    }
    false
}

/// A parameter whose argument is compiled into the kernel, so that each argument gives other code.
pub enum CompileTimeParameter<'a> {
    /// One that is marked `#[comptime]`.
    Value(&'a Type),
    /// An `impl Fn` with this signature, which takes a quote.
    Function(&'a ParenthesizedGenericArguments),
}

impl<'a> CompileTimeParameter<'a> {
    /// Gives `None` for a [`LaunchParameter`].
    pub fn parse(param: &'a syn::PatType, generics: &'a Generics) -> syn::Result<Option<Self>> {
        let ty = peel_type(&param.ty);
        if let Type::Reference(reference) = ty
            && closure_types::signature(&reference.elem, generics).is_some()
        {
            return Err(syn::Error::new_spanned(
                &param.ty,
                "a kernel takes a function by value: remove the `&`",
            ));
        }
        if let Some(signature) = closure_types::signature(ty, generics) {
            return Ok(Some(Self::Function(signature)));
        }
        if !attributes::has(&param.attrs, "comptime") {
            return Ok(None);
        }
        if matches!(ty, Type::Reference(reference) if reference.mutability.is_some()) {
            let message =
                "a `#[comptime]` value is compiled into the kernel, which cannot change it: remove the `mut`";
            return Err(syn::Error::new_spanned(&param.ty, message));
        }
        Ok(Some(Self::Value(&param.ty)))
    }

    /// The type that must be `DeviceCopy`.
    pub fn copied_type(&self) -> Option<&'a Type> {
        let Self::Value(ty) = *self else { return None };
        let Type::Reference(reference) = peel_type(ty) else { return Some(ty) };
        match peel_type(&reference.elem) {
            Type::Slice(slice) => Some(&slice.elem),
            _ => Some(&reference.elem),
        }
    }
}
