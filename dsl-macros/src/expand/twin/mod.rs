//! The twin of one function: a function with the same parameters, whose return type leads to the tree and the facts.
//!
//! ```text
//! fn area(r: f32) -> f32 { .. }
//!
//! struct area {}
//! impl area {
//!     fn twin(__p0: f32) -> Call<f32, impl Callee, ..> { Call::new(move || /* tree and facts */) }
//! }
//! ```
//!
//! A twin is never called. Its `impl Callee` is a closure of no size, which the runtime makes from its type alone. So a
//! callee is a type, and generics, traits and other crates need nothing more. A free function's twin lies in a struct of
//! the same name, which follows its imports. A method's twin is another method, `name__must_be_marked_device`.

pub mod bounds;
pub mod deferred;
mod error_gate;
pub mod lone_method;
pub mod opaque_result;
pub mod refused;
mod type_parameters;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, FnArg, Generics, ReturnType, Signature, Type, Visibility, WherePredicate, parse_quote};

use crate::check;
use crate::common::{lints, names, syntax};
use crate::parse::attributes;
use crate::parse::closure_types::ClosureTypes;
use crate::parse::kernel::KernelOptions;
use crate::translate::name_check::method;
use crate::translate::{Body, Header, Origin, Translator};
use error_gate::ErrorGate;

/// What declares a function.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    /// Nothing: it is a free function.
    Module,
    /// An inherent `impl`.
    Type,
    /// A trait of the user's.
    DeviceTrait,
    /// A trait of Terrane's, which stands for a trait or for inherent methods of std.
    LibraryTrait,
}

pub enum Code<'a> {
    Block(&'a syn::Block),
    /// A variant of the tree's `Intrinsic`.
    Intrinsic(TokenStream),
    /// A trait's required method.
    Absent,
}

/// A function that is to get a twin.
pub struct Function<'a> {
    pub attrs: &'a [Attribute],
    pub signature: &'a Signature,
    pub code: Code<'a>,
    pub origin: Origin,
    pub owner: Owner,
    /// Absent unless it is a kernel.
    pub options: Option<KernelOptions>,
    /// Those of the `impl` or trait around it.
    pub outer_closures: ClosureTypes,
    /// Those of the inherent `impl` around it.
    pub outer_generics: Option<&'a Generics>,
    /// The trait of the `impl` around it, if that is one of std's.
    pub implemented_trait: Option<&'a Ident>,
    /// The type of the `impl` around it.
    pub self_type: Option<&'a Type>,
    /// A bound for the twin alone.
    pub extra_bound: Option<WherePredicate>,
    /// Whether the twin carries [`method::trait_method_marker`], as the original cannot.
    pub carries_marker: bool,
}

impl<'a> Function<'a> {
    /// A free function.
    pub fn new(attrs: &'a [Attribute], signature: &'a Signature, code: Code<'a>, origin: Origin) -> Self {
        Self {
            attrs,
            signature,
            code,
            origin,
            owner: Owner::Module,
            options: None,
            outer_closures: ClosureTypes::default(),
            outer_generics: None,
            implemented_trait: None,
            self_type: None,
            extra_bound: None,
            carries_marker: false,
        }
    }

    /// The struct that shares a free function's name, and holds its twin.
    pub fn holder_struct(&self, visibility: &Visibility, docs: TokenStream) -> syn::Result<TokenStream> {
        let twin = self.twin(&format_ident!("twin"), &parse_quote!(pub))?;
        let allow = lints::allow_all();
        let cfgs = attributes::cfgs(self.attrs);
        let name = names::as_generated(&self.signature.ident);
        Ok(quote! {
            #cfgs #docs #allow #visibility struct #name {}
            #cfgs #allow impl #name {
                #twin
            }
        })
    }

    /// The twin of a method. A `clone` of the user's has two, one under each name that a call may look for.
    pub fn method_twins(&self, visibility: &Visibility) -> syn::Result<TokenStream> {
        let name = &self.signature.ident;
        let twin = |name: Ident| match self.twin(&name, visibility) {
            Err(error) if self.origin == Origin::User => Ok(self.refused_twin(&name, visibility, error)),
            twin => twin,
        };
        let mut twins = twin(names::twin_method(name))?;
        let takes_only_self = self.signature.receiver().is_some() && self.signature.inputs.len() == 1;
        if name == "clone" && takes_only_self && self.owner != Owner::LibraryTrait {
            twins.extend(twin(names::called_clone_at(name.span()))?);
        }
        Ok(twins)
    }

    fn block(&self) -> Option<&'a syn::Block> {
        match self.code {
            Code::Block(block) => Some(block),
            Code::Intrinsic(_) | Code::Absent => None,
        }
    }

    /// The generics of the twin. Those of a trait's method must not depend on its body, as each `impl` has another.
    fn generics(&self) -> Generics {
        let mut generics = match (self.origin, self.owner, self.block()) {
            (Origin::User, Owner::Module | Owner::Type, Some(body)) => {
                bounds::for_function(self.signature, body)
            }
            _ => bounds::for_twin(&self.signature.generics, self.origin),
        };
        generics.make_where_clause().predicates.extend(self.extra_bound.clone());
        generics
    }

    fn twin(&self, name: &Ident, visibility: &Visibility) -> syn::Result<TokenStream> {
        let name = &names::as_generated(name);
        let deferred = self.deferred_block();
        check::function(self.signature, self.block().filter(|_| deferred.is_none()))?;

        let mut generics = self.generics();
        let mut inputs = self.signature.inputs.clone();
        let mut receiver_type = None;
        if let Some(FnArg::Receiver(receiver)) = inputs.first_mut() {
            name_nested_lifetimes(&mut receiver.ty, &mut generics);
            receiver_type = Some(receiver.ty.clone());
        }
        let params = inputs.iter().enumerate().map(|(index, input)| twin_param(index, input));
        let mut result = result_type(&self.signature.output);
        let is_opaque = bounds::add_to_impl_traits(&mut result);

        // A trait has no room for the gate's function.
        // And lints find that its unreachable closure never reads what it takes.
        let has_room =
            matches!(self.owner, Owner::Module | Owner::Type) && lints::may_allow("unused_assignments");
        let gate = match self.block() {
            Some(block) if has_room && self.origin == Origin::User && !is_opaque => {
                Some(ErrorGate::new(name, self.signature, block))
            }
            _ => None,
        };
        let can_write_result = !is_opaque && !syntax::diverges(&self.signature.output);
        let written_result = can_write_result.then_some(&result);
        let body = match deferred {
            Some(block) => self.defer(block, written_result, gate.as_ref().map(|_| name)),
            None => self.twin_body(written_result, gate.as_ref())?,
        };

        let rt = names::rt();
        let cfgs = attributes::cfgs(self.attrs);
        let allow = lints::allow_all();
        let allow_bounds = lints::allow_twin_bounds(&result);
        let users_allow = lints::allow_as_user_does(self.attrs, self.block());
        // So that only a crate which uses a twin compiles it.
        let inline = (!matches!(self.code, Code::Absent)).then(|| quote!(#[inline]));
        let marker = if self.carries_marker { method::trait_method_marker() } else { None };
        let unsafety = self.signature.unsafety.map(|_| quote!(unsafe));
        let method_type = self.method_type(receiver_type.as_deref());
        let generic_list = self.generic_list();
        let where_clause = &generics.where_clause;
        let gate_function = gate.map(|ErrorGate { function, .. }| quote!(#cfgs #users_allow #function));
        Ok(quote! {
            #cfgs #allow #users_allow #allow_bounds #inline #marker #[doc(hidden)]
            #visibility #unsafety fn #name #generics(#(#params),*)
                -> #rt::Call<#result, impl #rt::Callee, #method_type, #generic_list>
            #where_clause #body

            #gate_function
        })
    }

    /// The type that tells a call how method lookup reached this twin.
    fn method_type(&self, receiver: Option<&Type>) -> TokenStream {
        let Some(receiver) = receiver else { return quote!(()) };
        let rt = names::rt();
        let owner = match self.owner {
            Owner::Module | Owner::Type => quote!(OfType),
            Owner::DeviceTrait => quote!(OfDeviceTrait),
            Owner::LibraryTrait => quote!(OfLibraryTrait),
        };
        quote!(#rt::lookup::Method<#rt::lookup::#owner, #receiver, Self>)
    }

    fn generic_list(&self) -> Option<TokenStream> {
        let original_is_users = self.origin == Origin::User && self.owner != Owner::LibraryTrait;
        original_is_users.then(|| opaque_result::generic_list(self.outer_generics, self.signature))
    }

    /// The twin's block, or a `;`. `result` is the return type, unless that is opaque or `!`.
    fn twin_body(&self, result: Option<&Type>, gate: Option<&ErrorGate>) -> syn::Result<TokenStream> {
        let body = match &self.code {
            Code::Block(block) => Body::Block(syntax::body_in_safe_function(self.signature, block)),
            Code::Intrinsic(which) => Body::Intrinsic(which.clone()),
            Code::Absent => return Ok(quote!(;)),
        };
        let mut translator = Translator::new(self.origin);
        translator.error_gate = gate.map(|gate| gate.value.clone());
        translator.implemented_trait = self.implemented_trait.cloned();
        translator.self_type = self.self_type.and_then(syntax::type_as_name).cloned();
        self.translate_signature(&mut translator);
        let header = Header {
            name: self.signature.ident.unraw().to_string(),
            span: self.signature.ident.span(),
            track_caller: attributes::has(self.attrs, "track_caller"),
            inline: attributes::inline(self.attrs),
            options: self.options.clone(),
        };
        let signature = names::hidden("signature");
        let twin = translator.finish(&signature, &header, body, result)?;

        let mut params = quote!(());
        for (index, input) in self.signature.inputs.iter().enumerate().rev() {
            let name = twin_param_name(index, input);
            params = quote!((#name, #params));
        }
        let rt = names::rt();
        Ok(quote!({
            let #signature = #rt::signature(#params);
            #rt::Call::new(move || #twin)
        }))
    }

    fn translate_signature(&self, translator: &mut Translator) {
        if self.origin != Origin::User {
            for param in self.signature.generics.const_params() {
                translator.const_argument(&param.ident);
            }
        } else if self.owner == Owner::Module {
            translator.identify_original(self.signature);
        }
        let closures = self.outer_closures.and(&self.signature.generics);
        for input in &self.signature.inputs {
            match input {
                FnArg::Typed(typed) => {
                    translator.param((*typed.pat).clone(), !closures.contains(&typed.ty), typed.ty.span())
                }
                FnArg::Receiver(receiver) => {
                    translator.param(receiver_pattern(receiver), true, receiver.self_token.span)
                }
            }
        }
    }
}

/// `self` or `mut self`, as a pattern.
fn receiver_pattern(receiver: &syn::Receiver) -> syn::Pat {
    // The `mut` of `&mut self` is part of its type.
    let mutability = if receiver.reference.is_none() { receiver.mutability } else { None };
    let ident = Ident::new("self", receiver.self_token.span);
    syn::PatIdent { attrs: Vec::new(), by_ref: None, mutability, ident, subpat: None }.into()
}

/// A twin's parameter has no pattern, as a required method cannot have one.
fn twin_param(index: usize, input: &FnArg) -> TokenStream {
    match input {
        FnArg::Receiver(receiver) => {
            let mutability = if receiver.reference.is_some() { receiver.mutability } else { None };
            let receiver = syn::Receiver { mutability, ..receiver.clone() };
            quote!(#receiver)
        }
        FnArg::Typed(typed) => {
            let name = twin_param_name(index, input);
            let mut ty = (*typed.ty).clone();
            bounds::add_to_impl_traits(&mut ty);
            quote!(#name: #ty)
        }
    }
}

pub fn twin_param_name(index: usize, input: &FnArg) -> Ident {
    match input {
        FnArg::Receiver(receiver) => Ident::new("self", receiver.self_token.span),
        FnArg::Typed(_) => format_ident!("__p{index}"),
    }
}

fn result_type(output: &ReturnType) -> Type {
    let rt = names::rt();
    match output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(..) if syntax::diverges(output) => parse_quote!(#rt::Never),
        ReturnType::Type(_, ty) => (**ty).clone(),
    }
}

/// Names the lifetimes of a receiver such as `&&Self`. The twin's result repeats its type, and could elide only one.
fn name_nested_lifetimes(receiver: &mut Type, generics: &mut Generics) {
    struct Namer<'a> {
        generics: &'a mut Generics,
    }

    impl VisitMut for Namer<'_> {
        fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
            if reference.lifetime.as_ref().is_none_or(|lifetime| lifetime.ident == "_") {
                let name = format!("'__self{}", self.generics.params.len());
                let lifetime = syn::Lifetime::new(&name, Span::call_site());
                self.generics.params.insert(0, parse_quote!(#lifetime));
                reference.lifetime = Some(lifetime);
            }
            visit_mut::visit_type_reference_mut(self, reference);
        }
    }

    if let Type::Reference(outer) = &*receiver
        && matches!(*outer.elem, Type::Reference(_))
    {
        Namer { generics }.visit_type_mut(receiver);
    }
}
