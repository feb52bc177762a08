//! The Rust that `include_module!` includes: the module itself, and a twin for each of its public functions.
//!
//! No item can be added to a module that lies in a file. So the name that users see is another module, which
//! re-exports that one. A twin's struct and its function do not clash, as one is a type and the other a value.
//!
//! `include_module!` supplies `__bindings!`, within which `__terrane` stands for the path of that crate.

mod checks;
mod twins;

use std::path::PathBuf;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::environment::Environment;
use crate::llvm::Helper;
use crate::source::{Imports, Module, Obstacle, Source, Words};

pub struct Bindings<'a> {
    source: &'a Source,
    environment: &'a Environment,
    imports: Imports,
    /// The file of each function's program.
    pub programs: Vec<Option<PathBuf>>,
    /// Why kernels cannot call each function, if they cannot.
    pub obstacles: Vec<Option<Obstacle>>,
    /// What the module read with `env!`.
    pub variables: Vec<String>,
    pub helpers: Vec<Helper>,
    pub fingerprint: u128,
    /// What rustc said, if the module does not compile on its own.
    pub errors: Option<String>,
}

impl<'a> Bindings<'a> {
    pub fn new(source: &'a Source, environment: &'a Environment) -> Self {
        let programs = vec![None; source.functions.len()];
        let imports = Imports::of(&source.modules);
        let obstacles = source.functions.iter().map(|function| function.obstacle).collect();
        Self {
            source,
            environment,
            imports,
            programs,
            obstacles,
            variables: Vec::new(),
            helpers: Vec::new(),
            fingerprint: 0,
            errors: None,
        }
    }

    pub fn text(&self) -> String {
        let folder = self.source.folder.to_string_lossy();
        let name = &self.source.modules[0].path[0];
        let helpers = self.helpers();
        let checks = [self.condition_checks(), self.variable_checks()];
        let errors = self.errors.as_deref().map(|errors| self.late_error(errors));
        let facade = self.facade(0);
        let generated = quote!(#helpers #(#checks)* #errors #facade);
        quote! {
            #[path = #folder]
            mod __source {
                #[doc(hidden)]
                pub mod #name;
            }
            __bindings! { #generated }
        }
        .to_string()
    }

    /// The items of the module that stands for one of the source's.
    fn facade(&self, index: usize) -> TokenStream {
        let modules = &self.source.modules;
        let path = &modules[index].path;
        let up = path[1..].iter().map(|_| quote!(super::));
        let root = quote!(self:: #(#up)*);
        let mut items = quote!(#[doc(inline)] pub use #root __source #(::#path)* ::*;);

        let mut words = Words::default();
        for function in self.source.functions.iter().filter(|function| function.obstacle.is_none()) {
            words.all.extend(function.words().all);
        }
        let declarations = self.imports.needed_by(words).unwrap_or_default();
        items.extend(declarations.iter().filter(|it| it.module == index).map(|it| it.tokens.clone()));

        for (number, function) in
            self.source.functions.iter().enumerate().filter(|(_, it)| it.module == index)
        {
            items.extend(self.twin(number, function, &root));
        }
        for (number, child) in modules.iter().enumerate().filter(|(_, it)| it.is_public) {
            if let Some((name, parent)) = child.path.split_last()
                && parent == path
            {
                let Module { cfgs, visibility, .. } = child;
                let inner = self.facade(number);
                items.extend(quote!(#(#cfgs)* #visibility mod #name { #inner }));
            }
        }
        items
    }

    fn helpers(&self) -> TokenStream {
        let mut functions = TokenStream::new();
        let mut bodies = Vec::new();
        for (number, Helper { params, result, body }) in self.helpers.iter().enumerate() {
            let name = format_ident!("helper{number}");
            let declared: Vec<_> =
                ["a", "b", "c"].iter().zip(params).map(|(name, ty)| format!("{name}: {ty}")).collect();
            let rest: TokenStream =
                format!("({}) -> {result} {{ {body} }}", declared.join(", ")).parse().unwrap_or_default();
            functions.extend(quote!(#[__terrane::device(crate = __terrane)] #[inline(always)] #[track_caller] fn #name #rest));
            let arguments = params.iter().map(|_| quote!(__terrane::__private::any()));
            bodies.push(quote!(|| __terrane::__private::body_of(|| #name::twin(#(#arguments),*))));
        }
        quote! {
            mod __helpers {
                #functions
                pub(super) const ALL: &[fn() -> __terrane::__private::Body] = &[#(#bodies),*];
            }
        }
    }
}
