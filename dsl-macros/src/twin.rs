//! The twin of one function: its signature, and the body that holds its tree and facts.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, FnArg, ReturnType, Signature, Type, parse_quote};

use crate::body::{Header, Translator, lookup};
use crate::bounds::{self, Closures};
use crate::{echo, names, opaque, original, refuse};

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    User,
    Library,
    /// Library code with no original, which writes out the twin traits that it needs.
    TwinOnly,
}

/// What declares a method.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    /// An inherent `impl`. A free function counts as one of its holder's.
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

pub struct Function<'a> {
    pub attrs: &'a [Attribute],
    pub signature: &'a Signature,
    pub code: Code<'a>,
    pub origin: Origin,
    /// Those of the `impl` or trait around it.
    pub closures: Closures,
    /// Fields of the tree's `KernelOptions`.
    pub options: TokenStream,
    pub owner: Owner,
    /// Those of the inherent `impl` around it.
    pub outer_generics: Option<&'a syn::Generics>,
    /// The trait of the `impl` around it.
    pub implemented: Option<&'a Ident>,
    /// Whether the twin carries [`lookup::mark`], as the original cannot.
    pub is_marked: bool,
    /// Whether it is in no `impl` or trait.
    pub is_free: bool,
}

impl<'a> Function<'a> {
    pub fn new(attrs: &'a [Attribute], signature: &'a Signature, code: Code<'a>, origin: Origin) -> Self {
        let (closures, options) = (Closures::default(), TokenStream::new());
        Self {
            attrs,
            signature,
            code,
            origin,
            closures,
            options,
            owner: Owner::Type,
            outer_generics: None,
            implemented: None,
            is_marked: false,
            is_free: false,
        }
    }

    /// The struct that shares a free function's name, and holds its twin.
    pub fn holder(self, visibility: &syn::Visibility, docs: TokenStream) -> syn::Result<TokenStream> {
        let (rt, no_lints, conditions) = (names::rt(), names::no_lints(), original::conditions(self.attrs));
        let name = &self.signature.ident;
        let free = Function { is_free: true, ..self };
        let twin = free.twin(Ident::new("twin", Span::call_site()), &parse_quote!(pub), None)?;
        Ok(quote! {
            #conditions #docs #no_lints #visibility struct #name {}
            #conditions #no_lints impl #rt::DeviceFunction for #name {
                type Twin = Self;
            }
            #conditions #no_lints impl #name {
                #twin
            }
        })
    }

    pub fn method(
        &self,
        visibility: &syn::Visibility,
        bound: Option<TokenStream>,
    ) -> syn::Result<TokenStream> {
        let name = &self.signature.ident;
        let mut twins = self.twin(names::twin_method(name), visibility, bound.clone())?;
        let takes_only_self = self.signature.receiver().is_some() && self.signature.inputs.len() == 1;
        if name == "clone" && takes_only_self && self.owner != Owner::LibraryTrait {
            twins.extend(self.twin(names::called_clone(name.span()), visibility, bound)?);
        }
        Ok(twins)
    }

    fn twin(
        &self,
        name: Ident,
        visibility: &syn::Visibility,
        bound: Option<TokenStream>,
    ) -> syn::Result<TokenStream> {
        let block = if let Code::Block(block) = self.code { Some(block) } else { None };
        refuse::check(self.signature, block)?;
        let (rt, no_lints, conditions) = (names::rt(), names::no_lints(), original::conditions(self.attrs));

        let mut generics = generics(&self.signature.generics, self.origin);
        generics
            .make_where_clause()
            .predicates
            .extend(bound.map(|bound| -> syn::WherePredicate { parse_quote!(#bound) }));
        let mut inputs = self.signature.inputs.clone();
        let receiver = match inputs.first_mut() {
            Some(FnArg::Receiver(receiver)) => {
                name_nested_lifetimes(&mut receiver.ty, &mut generics);
                Some(receiver.ty.clone())
            }
            _ => None,
        };
        let (params, names): (Vec<_>, Vec<_>) = inputs.iter().enumerate().map(param).unzip();
        let mut result = result_type(&self.signature.output);
        let is_opaque = bounds::bound_impl_traits(&mut result);

        // A trait has no room for a sibling.
        let silenced =
            block.filter(|_| self.owner == Owner::Type && self.origin == Origin::User && !is_opaque);
        let (sibling, gate) = silenced.map(|block| echo::silencer(&name, self.signature, block)).unzip();
        let sibling = sibling.map(|sibling| quote!(#conditions #sibling));
        let body = match self.code {
            Code::Absent => quote!(;),
            _ => {
                self.body(&names, (!is_opaque && !diverges(&self.signature.output)).then_some(&result), gate)?
            }
        };
        let where_clause = &generics.where_clause;
        let inline = (!matches!(self.code, Code::Absent)).then(|| quote!(#[inline]));
        let unsafety = self.signature.unsafety.map(|_| quote!(unsafe));
        let mark = self.is_marked.then(lookup::mark).flatten();
        let method = receiver.map_or_else(|| quote!(()), |receiver| self.method_type(&receiver));
        let has_list = self.origin == Origin::User && self.owner != Owner::LibraryTrait;
        let list = has_list.then(|| opaque::generic_list(self.outer_generics, self.signature));
        Ok(quote! {
            #conditions #no_lints #inline #mark #[doc(hidden)]
            #visibility #unsafety fn #name #generics(#(#params),*) -> #rt::Call<#result, impl #rt::Callee, #method, #list>
            #where_clause #body
            #sibling
        })
    }

    /// The type that tells a call how lookup reached this twin.
    fn method_type(&self, receiver: &Type) -> TokenStream {
        let rt = names::rt();
        let owner = match self.owner {
            Owner::Type => quote!(OfType),
            Owner::DeviceTrait => quote!(OfDeviceTrait),
            Owner::LibraryTrait => quote!(OfLibraryTrait),
        };
        quote!(#rt::lookup::Method<#rt::lookup::#owner, #receiver, Self>)
    }

    fn body(
        &self,
        names: &[TokenStream],
        result: Option<&Type>,
        gate: Option<TokenStream>,
    ) -> syn::Result<TokenStream> {
        let closures = self.closures.with(&self.signature.generics);
        let mut translator = Translator::new(self.origin);
        translator.gate = gate;
        translator.implemented = self.implemented.cloned();
        if self.origin == Origin::User && self.is_free {
            translator.identify_original(self.signature);
        }
        if self.origin != Origin::User {
            self.signature.generics.const_params().for_each(|param| translator.const_argument(&param.ident));
        }
        for input in &self.signature.inputs {
            match input {
                FnArg::Typed(typed) => {
                    translator.param((*typed.pat).clone(), !closures.contains(&typed.ty), &typed.ty)
                }
                FnArg::Receiver(receiver) => {
                    let (name, mutability) =
                        (receiver.self_token, receiver.mutability.filter(|_| receiver.reference.is_none()));
                    let ident = Ident::new("self", name.span);
                    let pattern =
                        syn::PatIdent { attrs: Vec::new(), by_ref: None, mutability, ident, subpat: None };
                    translator.param(pattern.into(), true, name);
                }
            }
        }
        let header = Header {
            name: self.signature.ident.unraw().to_string(),
            span: self.signature.ident.span(),
            track_caller: self.attrs.iter().any(|attr| attr.path().is_ident("track_caller")),
            inline: inline_hint(self.attrs),
            options: self.options.clone(),
        };
        let rt = names::rt();
        let params = names.iter().rfold(quote!(()), |rest, name| quote!((#name, #rest)));
        let signature = names::hidden("signature", Span::call_site());
        let block =
            if let Code::Block(block) = self.code { Some(in_context(self.signature, block)) } else { None };
        let code = block.as_ref().map(Code::Block);
        let twin = translator.finish(&signature, &header, code.as_ref().unwrap_or(&self.code), result)?;
        Ok(quote!({
            let #signature = #rt::signature(#params);
            #rt::Call::new(move || #twin)
        }))
    }
}

/// The value of the tree's `Inline` that a function's attributes ask for.
fn inline_hint(attrs: &[Attribute]) -> TokenStream {
    let inline = attrs.iter().find(|attr| attr.path().is_ident("inline"));
    match inline.and_then(|attr| attr.parse_args::<Ident>().ok()) {
        Some(word) if word == "always" => quote!(Inline::Always),
        Some(word) if word == "never" => quote!(Inline::Never),
        _ => quote!(Inline::Automatic),
    }
}

/// The generics of a twin, or of the `impl` that holds it.
pub fn generics(written: &syn::Generics, origin: Origin) -> syn::Generics {
    let mut generics = written.clone();
    if origin != Origin::TwinOnly {
        bounds::add_twin_traits(&mut generics);
    }
    bounds::add_device_type(&mut generics);
    generics
}

/// Names the lifetimes of a receiver such as `&&Self`. The twin's result repeats its type, and could elide only one.
fn name_nested_lifetimes(receiver: &mut Type, generics: &mut syn::Generics) {
    struct Namer<'a>(&'a mut syn::Generics);

    impl VisitMut for Namer<'_> {
        fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
            if reference.lifetime.as_ref().is_none_or(|lifetime| lifetime.ident == "_") {
                let lifetime =
                    syn::Lifetime::new(&format!("'__self{}", self.0.params.len()), Span::call_site());
                self.0.params.insert(0, parse_quote!(#lifetime));
                reference.lifetime = Some(lifetime);
            }
            visit_mut::visit_type_reference_mut(self, reference);
        }
    }

    if matches!(receiver, Type::Reference(outer) if matches!(*outer.elem, Type::Reference(_))) {
        Namer(generics).visit_type_mut(receiver);
    }
}

/// A twin's parameter, and its name.
fn param((index, input): (usize, &FnArg)) -> (TokenStream, TokenStream) {
    match input {
        FnArg::Receiver(receiver) => {
            let mutability = receiver.mutability.filter(|_| receiver.reference.is_some());
            let (receiver, name) = (syn::Receiver { mutability, ..receiver.clone() }, receiver.self_token);
            (quote!(#receiver), quote!(#name))
        }
        FnArg::Typed(typed) => {
            let (name, mut ty) = (format_ident!("__p{index}"), (*typed.ty).clone());
            bounds::bound_impl_traits(&mut ty);
            (quote!(#name: #ty), quote!(#name))
        }
    }
}

/// A function's body, as a block that means the same in a function that is not `unsafe`.
pub fn in_context(signature: &Signature, body: &syn::Block) -> syn::Block {
    let mut block = body.clone();
    if signature.unsafety.is_some() {
        let inner =
            syn::ExprUnsafe { attrs: Vec::new(), unsafe_token: Default::default(), block: body.clone() };
        block.stmts = vec![syn::Stmt::Expr(inner.into(), None)];
    }
    block
}

/// The type and constant parameters of `generics` as arguments, each followed by a comma.
pub fn turbofish(generics: &syn::Generics) -> TokenStream {
    let names = generics.params.iter().filter_map(|param| match param {
        syn::GenericParam::Type(syn::TypeParam { ident, .. })
        | syn::GenericParam::Const(syn::ConstParam { ident, .. }) => Some(ident),
        syn::GenericParam::Lifetime(_) => None,
    });
    quote!(#(#names,)*)
}

pub fn diverges(output: &ReturnType) -> bool {
    matches!(output, ReturnType::Type(_, ty) if matches!(names::bare_type(ty), Type::Never(_)))
}

fn result_type(output: &ReturnType) -> Type {
    let rt = names::rt();
    match output {
        ReturnType::Default => parse_quote!(()),
        _ if diverges(output) => parse_quote!(#rt::Never),
        ReturnType::Type(_, ty) => (**ty).clone(),
    }
}
