//! `#[device]` on a function, an `impl` or a trait.
//!
//! | Item | Where its twins go |
//! |---|---|
//! | A function | In a struct of the same name |
//! | An inherent `impl` | In a second `impl` |
//! | One of its methods | Beside it |
//! | A trait, or an `impl` of one that is marked | Among its own methods |
//! | An `impl` of one of std's traits | In an `impl` of that trait's twin |

use proc_macro2::TokenStream;
use quote::quote;
use syn::{
    ImplItem, Item, ItemFn, ItemImpl, ItemTrait, Path, TraitItem, Visibility, WherePredicate, parse_quote,
};

use super::twin::{Code, Function, Owner, bounds, lone_method, opaque_result, refused};
use crate::common::errors::Errors;
use crate::common::{lints, names, std_twins, syntax};
use crate::parse::attributes;
use crate::parse::closure_types::ClosureTypes;
use crate::resolve::{self, Declaration, Meaning};
use crate::translate::Origin;
use crate::translate::name_check::{imports, method};

/// Adds to the item, and gives what goes beside it.
pub fn expand(item: &mut Item, origin: Origin) -> syn::Result<TokenStream> {
    match item {
        Item::Fn(function) => {
            lone_method::expand(function).unwrap_or_else(|| free_function(function, origin))
        }
        Item::Impl(block) => impl_block(block, origin),
        Item::Trait(definition) => trait_definition(definition, origin),
        Item::Struct(syn::ItemStruct { ident, .. }) | Item::Enum(syn::ItemEnum { ident, .. }) => {
            Err(syn::Error::new_spanned(ident, "a type takes `#[derive(DeviceType)]`, not `#[device]`"))
        }
        _ => Err(syn::Error::new_spanned(item, "`#[device]` goes on a function, an `impl` or a trait")),
    }
}

fn free_function(function: &mut ItemFn, origin: Origin) -> syn::Result<TokenStream> {
    if syntax::is_capitalised(&function.sig.ident) {
        let message = "kernels tell functions from constructors by their case: start this name with a lower-case letter";
        return Err(syn::Error::new_spanned(&function.sig.ident, message));
    }
    let holder = Function::new(&function.attrs, &function.sig, Code::Block(&function.block), origin)
        .holder_struct(&function.vis, quote!(#[doc(hidden)]));
    if origin == Origin::User {
        opaque_result::add_bound(None, &mut function.sig);
    }
    Ok(holder.unwrap_or_else(|error| refused::holder(function, error)))
}

fn impl_block(block: &mut ItemImpl, origin: Origin) -> syn::Result<TokenStream> {
    // A method's own mark would give it a second twin.
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item {
            method.attrs.retain(|attr| syntax::last_name(attr.path()) != "device");
        }
    }
    let added = match block.trait_.clone() {
        Some((_, path, _)) => trait_impl(block, &path, origin),
        None => method_twins(block, origin).map(|twins| impl_beside(block, None, twins, origin)),
    };
    if origin == Origin::User {
        let outer_generics = block.trait_.is_none().then_some(&block.generics);
        for item in &mut block.items {
            if let ImplItem::Fn(method) = item {
                opaque_result::add_bound(outer_generics, &mut method.sig);
            }
        }
    }
    added
}

fn trait_impl(block: &mut ItemImpl, path: &Path, origin: Origin) -> syn::Result<TokenStream> {
    let name = syntax::last_name(path);
    let is_named = |names| syntax::is_one_of(name, names) && !resolve::is_own(path);
    if is_named(&["Drop", "Deref", "DerefMut"]) {
        let message = format!("kernels do not run `{name}`: give the type a method, and call it");
        return Err(syn::Error::new_spanned(name, message));
    }
    // These have no code that a kernel runs. The host computes a default value, and formats.
    if is_named(&["Copy", "Eq", "Default", "Debug", "Display"]) || resolve::crates::is_marker(path) {
        return Ok(TokenStream::new());
    }
    let twins = refuse_macro_items(block).and_then(|()| method_twins(block, origin));
    if let Some(twin_trait) = twin_trait(path) {
        let mut items = twins?;
        items.extend(extra_items(path));
        let cfgs = attributes::cfgs(&block.attrs);
        // A path into std needs no check, and the check would trip over a trait of that name beside it.
        let is_path_into_std = path.segments.len() > 1 && resolve::is_surely_std(path, path.segments.len());
        let check = (!is_path_into_std).then(|| imports::check_trait(path));
        let twin_impl = impl_beside(block, Some(&twin_trait), items, origin);
        return Ok(quote!(#cfgs #check #twin_impl));
    }
    refuse_unmarked_trait(path, is_named(&["Extend", "FromIterator", "ToOwned", "ToString"]))?;
    // The proof is added even after an error, so that rustc does not report it missing.
    let proof = proof_of_device_impl();
    block.generics = bounds::for_twin(&block.generics, origin);
    block.items.push(ImplItem::Verbatim(quote!(#proof {})));
    block.items.push(ImplItem::Verbatim(twins?));
    Ok(TokenStream::new())
}

/// The twin of a trait that is not the user's own.
fn twin_trait(path: &Path) -> Option<Path> {
    std_twins::trait_at(path).filter(|_| !resolve::is_own(path)).or_else(|| resolve::crates::trait_at(path))
}

/// Refuses the `impl` of a trait that is known to have no twins, where rustc would report each method.
fn refuse_unmarked_trait(path: &Path, is_in_prelude: bool) -> syn::Result<()> {
    let name = syntax::last_name(path);
    let is_std = match resolve::meaning(path) {
        Meaning::External(owner) => resolve::STD_CRATES.contains(&owner.as_str()),
        Meaning::Unknown { .. } => is_in_prelude && resolve::is_surely_std(path, path.segments.len()),
        Meaning::Own(Declaration::Trait { may_be_marked: false, .. }, _) => {
            return Err(syn::Error::new_spanned(name, format!("put `#[device]` on the trait `{name}` too")));
        }
        Meaning::Own(..) => false,
    };
    if !is_std {
        return Ok(());
    }
    let message = format!(
        "marked code cannot use std's trait `{name}`: move the code that needs it to a module that \
         `terrane::include_module!` includes, as the manual's page \"Using existing code\" shows"
    );
    Err(syn::Error::new_spanned(name, message))
}

/// A macro could override a default method on the host while kernels kept the default.
fn refuse_macro_items(block: &ItemImpl) -> syn::Result<()> {
    let message =
        "kernels cannot see the methods that this macro writes: have it write the whole `#[device] impl`";
    match block.items.iter().find(|item| matches!(item, ImplItem::Macro(_))) {
        Some(item) => Err(syn::Error::new_spanned(item, message)),
        None => Ok(()),
    }
}

/// Another `impl` for the same type, which holds `items`.
fn impl_beside(
    block: &ItemImpl,
    implemented: Option<&Path>,
    items: TokenStream,
    origin: Origin,
) -> TokenStream {
    let cfgs = attributes::cfgs(&block.attrs);
    let allow = lints::allow_all();
    let users_allow = lints::allow_as_user_does(&block.attrs, None);
    let generics = bounds::for_twin(&block.generics, origin);
    let where_clause = &generics.where_clause;
    let implemented = implemented.map(|path| quote!(#path for));
    let self_ty = &block.self_ty;
    quote!(#cfgs #allow #users_allow impl #generics #implemented #self_ty #where_clause { #items })
}

/// What the twin of a std trait has beside its methods.
fn extra_items(path: &Path) -> TokenStream {
    let rt = names::rt();
    let arguments = path.segments.last().map(|segment| &segment.arguments);
    match syntax::last_name(path).to_string().as_str() {
        "IntoIterator" => quote! {
            type Twin = Self::IntoIter;
        },
        "Index" => quote! {
            fn index_mut_twin() -> ::core::option::Option<#rt::Body> {
                use #rt::{IndexMutIsMarked as _, IndexMutIsMissing as _};
                (&#rt::IndexMutProbe::#arguments::on::<Self>()).twin()
            }
        },
        _ => TokenStream::new(),
    }
}

/// The twins of the methods in an `impl`.
pub fn method_twins(block: &ItemImpl, origin: Origin) -> syn::Result<TokenStream> {
    let implemented = block.trait_.as_ref().map(|(_, path, _)| path);
    let owner = match implemented {
        None => Owner::Type,
        Some(path) if origin == Origin::User && twin_trait(path).is_none() => Owner::DeviceTrait,
        Some(_) => Owner::LibraryTrait,
    };
    let mut errors = Errors::default();
    let mut twins = TokenStream::new();
    for item in &block.items {
        let ImplItem::Fn(method) = item else { continue };
        let function = Function {
            owner,
            outer_closures: ClosureTypes::of(&block.generics),
            outer_generics: implemented.is_none().then_some(&block.generics),
            implemented_trait: implemented.filter(|_| owner == Owner::LibraryTrait).map(syntax::last_name),
            self_type: Some(&block.self_ty),
            ..Function::new(&method.attrs, &method.sig, Code::Block(&method.block), origin)
        };
        twins.extend(errors.record(function.method_twins(&method.vis)));
    }
    errors.finish()?;
    Ok(twins)
}

/// The twins of a trait's methods, each under `bound`.
pub fn trait_method_twins(
    definition: &ItemTrait,
    origin: Origin,
    bound: Option<WherePredicate>,
) -> syn::Result<TokenStream> {
    let is_users = origin == Origin::User;
    let mut errors = Errors::default();
    let mut twins = TokenStream::new();
    for item in &definition.items {
        let TraitItem::Fn(function) = item else { continue };
        let code = function.default.as_ref().map_or(Code::Absent, Code::Block);
        let function = Function {
            owner: if is_users { Owner::DeviceTrait } else { Owner::LibraryTrait },
            outer_closures: ClosureTypes::of(&definition.generics),
            extra_bound: bound.clone(),
            carries_marker: is_users && !method::takes_marker(&definition.attrs, &function.attrs),
            ..Function::new(&function.attrs, &function.sig, code, origin)
        };
        twins.extend(errors.record(function.method_twins(&Visibility::Inherited)));
    }
    errors.finish()?;
    Ok(twins)
}

fn trait_definition(definition: &mut ItemTrait, origin: Origin) -> syn::Result<TokenStream> {
    let device_type = bounds::device_type();
    // `Sized` keeps the trait usable as `dyn` on the host.
    let twins = trait_method_twins(
        definition,
        origin,
        Some(parse_quote!(Self: ::core::marker::Sized + #device_type)),
    );
    definition.generics = bounds::for_twin(&definition.generics, origin);
    bounds::add_twin_traits(&mut definition.supertraits);
    for item in &mut definition.items {
        match item {
            TraitItem::Type(associated) => {
                bounds::add_twin_traits(&mut associated.bounds);
                associated.bounds.push(device_type.clone());
                associated.colon_token.get_or_insert_default();
            }
            TraitItem::Fn(function) if origin == Origin::User => {
                opaque_result::add_bound(None, &mut function.sig);
                if function.sig.receiver().is_some()
                    && method::takes_marker(&definition.attrs, &function.attrs)
                {
                    function.attrs.extend(method::trait_method_marker());
                }
            }
            _ => {}
        }
    }
    let proof = proof_of_device_impl();
    definition.items.push(parse_quote!(#proof;));
    definition.items.push(TraitItem::Verbatim(twins?));
    Ok(TokenStream::new())
}

/// The signature of a required method of every device trait, which only `#[device] impl` supplies.
///
/// Without it, an unmarked `impl` could override a default method on the host while kernels kept the default. rustc shows
/// its name if either the `impl` or the trait is not marked.
fn proof_of_device_impl() -> TokenStream {
    let allow = lints::allow(&["dead_code"]);
    quote!(#[doc(hidden)] #allow fn this_impl_must_be_marked_device_like_its_trait_but_a_foreign_trait_needs_include_module() where Self: ::core::marker::Sized)
}
