//! `include_module!`, and what the bindings that `terrane-build` writes name.

pub use terrane_macros::{generated, included_function as function, included_method as method};

pub use crate::tree::IncludedFunction;

/// Declares a module of ordinary Rust whose public functions kernels can call, as the host can.
///
/// It stands in place of `mod plain;`. The package's `build.rs` compiles the module's file with
/// `terrane_build::module("src/plain.rs")`. The page "Using existing code" of the manual has the rest.
///
/// ```ignore
/// terrane::include_module!(plain);
/// terrane::include_module!(pub shapes);
/// ```
#[macro_export]
macro_rules! include_module {
    ($(#[$attribute:meta])* $visibility:vis $name:ident) => {
        $(#[$attribute])*
        $visibility mod $name {
            use $crate::__bindings;
            ::core::include!(::core::concat!(
                ::core::env!("OUT_DIR", "`include_module!` needs a build.rs that calls `terrane_build::module`"),
                "/terrane/",
                ::core::stringify!($name),
                ".rs"
            ));
        }
    };
}

/// Gives a module's bindings the path of this crate, which the program may reach only through a library.
#[doc(hidden)]
#[macro_export]
macro_rules! __bindings {
    ($($code:tt)*) => { $crate::__included::generated! { $crate $($code)* } };
}

#[diagnostic::on_unimplemented(
    message = "kernels cannot call this included function, as its signature is not one of plain types",
    label = "generic or `async`, or has `impl`, `dyn`, `fn` or `!` in its signature",
    note = "add a public function to the module that calls it with the types that you need"
)]
pub trait HasPlainSignature {}

#[diagnostic::on_unimplemented(
    message = "kernels cannot call this included function, as its signature names a private item",
    note = "make that type, or the module that it is in, public"
)]
pub trait HasPublicTypes {}
