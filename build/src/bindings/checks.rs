//! Compile errors for a module whose own crate is not what the host compiles.

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::Bindings;

/// The `cfg`s that rustc and its tools set. Any other comes from a flag or from a build script.
#[rustfmt::skip]
const BUILT_IN_CONDITIONS: [&str; 13] = [
    "clippy", "debug_assertions", "doc", "docsrs", "doctest", "false", "feature", "miri", "panic",
    "rust_analyzer", "true", "unix", "windows",
];

impl Bindings<'_> {
    /// The module's own crate gets neither `test` nor what a build script sets, and would silently differ from the host's.
    pub(super) fn condition_checks(&self) -> TokenStream {
        let mut checks = TokenStream::new();
        for (name, value) in &self.source.words.conditions {
            let condition = value.as_ref().map_or(name.clone(), |value| format!("{name}={value}"));
            let is_flag = self
                .environment
                .rustflags
                .iter()
                .any(|flag| flag.replace(' ', "") == format!("--cfg={condition}"));
            if is_flag || name.starts_with("target_") || BUILT_IN_CONDITIONS.contains(&&**name) {
                continue;
            }
            let message = format!(
                "the included module `{}` tests `cfg({condition})`, which its kernels would not see: use a feature",
                self.source.name
            );
            let condition: TokenStream = condition.parse().unwrap_or_default();
            checks.extend(quote!(#[cfg(#condition)] ::core::compile_error!(#message);));
        }
        checks
    }

    /// The same holds for the variables that a build script sets.
    pub(super) fn variable_checks(&self) -> TokenStream {
        let mut checks = TokenStream::new();
        for variable in &self.variables {
            let (name, value) = variable.split_once('=').unzip();
            let name = name.unwrap_or(variable);
            // rustc escapes these two in its list.
            let value = value.map(|value| {
                value.split("\\\\").map(|part| part.replace("\\n", "\n")).collect::<Vec<_>>().join("\\")
            });
            let pattern = match value.map(|value| Literal::byte_string(value.as_bytes())) {
                Some(bytes) => {
                    quote!(::core::option::Option::Some(value) if ::core::matches!(value.as_bytes(), #bytes))
                }
                None => quote!(::core::option::Option::None),
            };
            let message = format!(
                "the included module `{}` reads `{name}`, which has another value for its kernels: write it to a file in `OUT_DIR`",
                self.source.name
            );
            checks.extend(quote!(
                const _: () =
                    ::core::assert!(::core::matches!(::core::option_env!(#name), #pattern), #message);
            ));
        }
        checks
    }

    /// rustc is about to report the module's mistakes itself, at their lines. This error comes only if it finds none.
    pub(super) fn late_error(&self, errors: &str) -> TokenStream {
        let message = format!(
            "the included module `{}` does not compile on its own. It can use the package's dependencies, and of \
             Terrane only `DeviceType` and `Opaque`, but no other module of the crate:\n{errors}",
            self.source.name
        );
        quote! {
            fn __fail<T>() { const { ::core::panic!("{}", #message) } }
            #[used]
            static __FAILURE: fn() = __fail::<()>;
        }
    }
}
