//! The attributes with which Terrane writes the twins of what std has on the host.
//!
//! Such a function needs no original. A method that is marked `#[plain]` is the reverse: it stays, and gets no twin.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{
    Attribute, Expr, ExprMacro, ExprPath, ImplItem, ImplItemFn, Item, ItemImpl, ItemTrait, PathSegment, Stmt,
    TraitItem, Visibility, parse_quote,
};

use super::device;
use super::twin::{Code, Function, Owner, bounds, twin_param_name};
use crate::common::{lints, names, syntax};
use crate::parse::attributes;
use crate::translate::Origin;

/// Replaces an item's functions by their twins.
///
/// With `extension`, the item reads as an inherent `impl` of a foreign type, and becomes a trait of that name.
pub fn twin_only(extension: Option<Ident>, item: Item) -> syn::Result<TokenStream> {
    match item {
        Item::Fn(function) => {
            Function::new(&function.attrs, &function.sig, Code::Block(&function.block), Origin::TwinOnly)
                .holder_struct(&function.vis, quote!(#[doc(hidden)]))
        }
        Item::Trait(definition) => twin_only_trait(definition),
        Item::Impl(mut block) => {
            let mut output = TokenStream::new();
            if let Some(name) = extension {
                output.extend(extension_trait(&name, &mut block)?);
            }
            output.extend(twin_only_impl(block)?);
            Ok(output)
        }
        item => Err(syn::Error::new_spanned(item, "expected a function, an `impl` or a trait")),
    }
}

fn twin_only_trait(mut definition: ItemTrait) -> syn::Result<TokenStream> {
    let needs_twin = |item: &TraitItem| matches!(item, TraitItem::Fn(method) if !is_plain(&method.attrs));
    let (twinned, mut kept): (Vec<_>, Vec<_>) =
        std::mem::take(&mut definition.items).into_iter().partition(needs_twin);
    definition.items = twinned;
    let twins = device::trait_method_twins(&definition, Origin::TwinOnly, None)?;
    for item in &mut kept {
        if let TraitItem::Fn(method) = item {
            remove_plain(&mut method.attrs);
        }
    }
    kept.push(TraitItem::Verbatim(twins));
    definition.items = kept;
    let allow = lints::allow_all();
    Ok(quote!(#allow #definition))
}

pub fn twin_only_impl(mut block: ItemImpl) -> syn::Result<TokenStream> {
    pass_inline_to_methods(&mut block);
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item
            && let Some(twin) = shared_twin(method)?
        {
            *item = ImplItem::Verbatim(twin);
        }
    }
    let needs_twin = |item: &ImplItem| matches!(item, ImplItem::Fn(method) if !is_plain(&method.attrs));
    let (twinned, mut kept): (Vec<_>, Vec<_>) =
        std::mem::take(&mut block.items).into_iter().partition(needs_twin);
    block.items = twinned;
    let twins = device::method_twins(&block, Origin::TwinOnly)?;
    for item in &mut kept {
        if let ImplItem::Fn(method) = item {
            remove_plain(&mut method.attrs);
        }
    }
    kept.push(ImplItem::Verbatim(twins));
    block.items = kept;
    block.generics = bounds::for_twin(&block.generics, Origin::TwinOnly);
    let allow = lints::allow_all();
    Ok(quote!(#allow #block))
}

/// An `#[inline]` on an `impl` stands for one on each method.
fn pass_inline_to_methods(block: &mut ItemImpl) {
    let inline: Vec<Attribute> = block.attrs.extract_if(.., |attr| attr.path().is_ident("inline")).collect();
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item {
            method.attrs.extend(inline.iter().cloned());
        }
    }
}

/// The twin of a method whose body is `same_as!(path)`. It has no tree or facts, but leads to those of that function.
fn shared_twin(method: &ImplItemFn) -> syn::Result<Option<TokenStream>> {
    let call = match &method.block.stmts[..] {
        [Stmt::Expr(Expr::Macro(ExprMacro { mac, .. }), None)] if mac.path.is_ident("same_as") => mac,
        _ => return Ok(None),
    };
    let mut target: ExprPath = call.parse_body()?;
    let is_associated = syntax::owner_name(&target.path).is_some_and(syntax::is_type_name);
    let last = target.path.segments.last_mut().expect("a parsed path has a segment");
    if is_associated {
        last.ident = names::twin_method(&last.ident);
    } else {
        let arguments = std::mem::take(&mut last.arguments);
        target.path.segments.push(PathSegment { ident: format_ident!("twin"), arguments });
    }

    let function = Function {
        owner: Owner::LibraryTrait,
        ..Function::new(&method.attrs, &method.sig, Code::Absent, Origin::TwinOnly)
    };
    let mut declaration: Vec<_> = function.method_twins(&Visibility::Inherited)?.into_iter().collect();
    let _semicolon = declaration.pop();
    let inputs = method.sig.inputs.iter().enumerate();
    let arguments = inputs.map(|(index, input)| twin_param_name(index, input));
    Ok(Some(
        quote!(#[inline] #(#declaration)* { crate::lang::overload::same_callee(#target(#(#arguments),*)) }),
    ))
}

fn is_plain(attrs: &[Attribute]) -> bool {
    attributes::has(attrs, "plain")
}

fn remove_plain(attrs: &mut Vec<Attribute>) {
    attrs.retain(|attr| !attr.path().is_ident("plain"));
}

/// Declares the methods of `block` in a trait with the same generics, and makes `block` implement it.
fn extension_trait(name: &Ident, block: &mut ItemImpl) -> syn::Result<TokenStream> {
    let is_unsized =
        matches!(*block.self_ty, syn::Type::Slice(_)) || block.self_ty.to_token_stream().to_string() == "str";
    let mut declarations = TokenStream::new();
    for item in &block.items {
        let ImplItem::Fn(method) = item else { continue };
        let takes_reference = method.sig.receiver().is_some_and(|receiver| receiver.reference.is_some());
        let function = Function {
            owner: Owner::LibraryTrait,
            extra_bound: (!takes_reference && !is_unsized).then(|| parse_quote!(Self: Sized)),
            ..Function::new(&method.attrs, &method.sig, Code::Absent, Origin::TwinOnly)
        };
        declarations.extend(function.method_twins(&Visibility::Inherited)?);
    }
    let generics = bounds::for_twin(&block.generics, Origin::TwinOnly);
    let (_, arguments, where_clause) = generics.split_for_impl();
    block.trait_ = Some((None, parse_quote!(#name #arguments), Default::default()));
    let allow = lints::allow_all();
    Ok(quote!(#allow pub trait #name #generics #where_clause { #declarations }))
}

/// The twins of an item's functions, and originals that panic, saying that `what` exists only within a launch.
pub fn in_launch(what: &syn::LitStr, item: Item) -> syn::Result<TokenStream> {
    let make_panic = |attrs: &mut Vec<Attribute>, body: &mut syn::Block| {
        attrs.push(parse_quote!(#[allow(unused)]));
        attrs.push(parse_quote!(#[track_caller]));
        *body = parse_quote!({ crate::lang::intrinsics::on_host(#what) });
    };
    let mut original = item.clone();
    match &mut original {
        Item::Fn(function) => make_panic(&mut function.attrs, &mut function.block),
        Item::Impl(block) => {
            for item in &mut block.items {
                if let ImplItem::Fn(method) = item {
                    make_panic(&mut method.attrs, &mut method.block);
                }
            }
        }
        _ => {}
    }
    let twins = twin_only(None, item)?;
    Ok(quote!(#original #twins))
}

/// The twin of a function that the lowering supplies. If the function has a body, it is kept as the original.
pub fn intrinsic(which: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let holder = |attrs: &[Attribute], signature: &syn::Signature, visibility: &Visibility| {
        Function::new(attrs, signature, Code::Intrinsic(which.clone()), Origin::TwinOnly)
            .holder_struct(visibility, quote!(#[doc(hidden)]))
    };
    if let Ok(function) = syn::parse2::<syn::ItemFn>(item.clone()) {
        let holder = holder(&function.attrs, &function.sig, &function.vis)?;
        return Ok(quote!(#[allow(dead_code)] #item #holder));
    }
    let declaration: syn::ForeignItemFn = syn::parse2(item)?;
    holder(&declaration.attrs, &declaration.sig, &declaration.vis)
}
