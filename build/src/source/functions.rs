//! A module's public functions and inherent methods, and which of them can be compiled ahead of their calls.

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Attribute, GenericParam, Ident, ImplItem, Item, Signature, Type, Visibility};

use super::{Imports, Module, Words, cfgs, is_public};

pub struct Function {
    /// An index into [`Source::modules`](super::Source::modules).
    pub module: usize,
    pub cfgs: Vec<Attribute>,
    pub visibility: Visibility,
    /// The type whose method it is. The same module declares it.
    pub owner: Option<Ident>,
    pub signature: Signature,
    pub obstacle: Option<Obstacle>,
}

/// Why kernels cannot call a function.
#[derive(Clone, Copy)]
pub enum Obstacle {
    /// It is generic or `async`, needs a feature of the CPU, or has a type that no device can.
    Signature,
    /// It names a type that code outside the module cannot.
    PrivateType,
}

pub fn public_functions(modules: &[Module]) -> Vec<Function> {
    let mut functions = Vec::new();
    for (index, module) in modules.iter().enumerate().filter(|(_, module)| module.is_public) {
        let mut add = |outer: &[Attribute],
                       own: &[Attribute],
                       visibility: &Visibility,
                       owner,
                       signature: &Signature| {
            if is_public(visibility) {
                functions.push(Function {
                    module: index,
                    cfgs: module.cfgs.iter().cloned().chain(cfgs(outer)).chain(cfgs(own)).collect(),
                    visibility: visibility.clone(),
                    owner,
                    signature: signature.clone(),
                    obstacle: (!is_plain(signature)
                        || own.iter().any(|it| it.path().is_ident("target_feature")))
                    .then_some(Obstacle::Signature),
                });
            }
        };
        for item in &module.items {
            match item {
                Item::Fn(function) => add(&[], &function.attrs, &function.vis, None, &function.sig),
                Item::Impl(block) if let Some(owner) = owner_of(block, module) => {
                    for item in &block.items {
                        if let ImplItem::Fn(method) = item {
                            add(&block.attrs, &method.attrs, &method.vis, Some(owner.clone()), &method.sig);
                        }
                    }
                }
                _ => {}
            }
        }
    }
    let imports = Imports::of(modules);
    for function in &mut functions {
        if imports.needed_by(function.words()).is_none() {
            function.obstacle = Some(Obstacle::PrivateType);
        }
    }
    functions
}

/// The type of an inherent `impl`, if the module declares it as public and not generic.
fn owner_of<'a>(block: &'a syn::ItemImpl, module: &Module) -> Option<&'a Ident> {
    let Type::Path(ty) = &*block.self_ty else { return None };
    let name = ty.path.get_ident().filter(|_| block.trait_.is_none())?;
    let declares = |item: &Item| match item {
        Item::Struct(it) => it.ident == *name && is_public(&it.vis) && it.generics.params.is_empty(),
        Item::Enum(it) => it.ident == *name && is_public(&it.vis) && it.generics.params.is_empty(),
        _ => false,
    };
    module.items.iter().any(declares).then_some(name)
}

impl Function {
    /// The names in its types.
    pub fn words(&self) -> Words {
        let mut tokens = self.owner.to_token_stream();
        for input in &self.signature.inputs {
            if let syn::FnArg::Typed(typed) = input {
                typed.ty.to_tokens(&mut tokens);
            }
        }
        self.signature.output.to_tokens(&mut tokens);
        Words::of(tokens)
    }
}

fn is_plain(signature: &Signature) -> bool {
    struct Finder {
        is_plain: bool,
    }

    impl Visit<'_> for Finder {
        fn visit_type(&mut self, ty: &Type) {
            self.is_plain &= !matches!(
                ty,
                Type::ImplTrait(_) | Type::TraitObject(_) | Type::BareFn(_) | Type::Never(_) | Type::Macro(_)
            );
            visit::visit_type(self, ty);
        }
    }

    let has_only_lifetimes =
        signature.generics.params.iter().all(|param| matches!(param, GenericParam::Lifetime(_)));
    let mut finder = Finder {
        is_plain: has_only_lifetimes && signature.asyncness.is_none() && signature.variadic.is_none(),
    };
    finder.visit_signature(signature);
    finder.is_plain
}
