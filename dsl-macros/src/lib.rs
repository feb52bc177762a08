//! The procedural macros of Terrane. Depend on `terrane`, which re-exports and documents them.
//!
//! Each macro leaves the user's item as it is and adds a hidden *twin*: the item's syntax tree, and an
//! unreachable copy of its code from which rustc infers a table of types, constants and callees.

mod arguments;
mod body;
mod bounds;
mod derive;
mod device;
mod echo;
mod groups;
mod kernel;
mod library;
mod names;
mod opaque;
mod original;
mod printf;
mod ptx;
mod quoted;
mod refuse;
mod rustc;
mod shaping;
mod source;
mod twin;

use proc_macro::TokenStream;
use syn::{parse_macro_input, parse2};

use groups::visible;

#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    with_large_stack(|| original::beside(visible(item), |item| kernel::expand(options.into(), item)).into())
}

#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    with_large_stack(|| {
        original::beside(visible(item), |item| {
            syn::parse::<syn::parse::Nothing>(options)
                .map_err(|error| syn::Error::new(error.span(), "`#[device]` takes no options"))?;
            device::expand(item, twin::Origin::User)
        })
        .into()
    })
}

#[proc_macro_derive(DeviceType)]
pub fn device_type(item: TokenStream) -> TokenStream {
    with_large_stack(|| finish(parse2(visible(item)).and_then(|item| derive::expand(&item))))
}

#[proc_macro_derive(Arguments)]
pub fn arguments(item: TokenStream) -> TokenStream {
    finish(parse2(visible(item)).and_then(|item| arguments::derive(&item)))
}

/// Quotes device code, and gives an `Expr`.
///
/// `#name` splices in an `Expr`, a `Symbol`, a host value or slice as a constant, or an `Arc<Buffer<T>>` as a
/// `&[T]`. `#(expression)` does the same for any host expression, and `#(#list)*` splices a list of
/// statements. A quote that is a closure gives an `Expr<fn(..) -> R>`.
#[proc_macro]
pub fn expr(input: TokenStream) -> TokenStream {
    with_large_stack(|| finish(quoted::expand(visible(input))))
}

/// Prints with a C format, which is checked against the arguments' types.
#[proc_macro]
pub fn printf(input: TokenStream) -> TokenStream {
    finish(parse2(visible(input)).map(|call: printf::Printf| call.on_host()))
}

/// Inline PTX, within `unsafe`, with an optional block of Rust for where it cannot run.
///
/// `ptx!("add.u32 {}, {}, {};", out(sum), in(a), in(b), options(pure), else { sum = a + b })`. The manual's
/// page on SIMT lists the operands and options.
#[proc_macro]
pub fn ptx(input: TokenStream) -> TokenStream {
    finish(parse_macro_input!(input as ptx::Ptx).expand(proc_macro2::Span::call_site()))
}

/// `#[twin]` with originals that panic, saying that the given thing exists only within a launch.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn in_launch(what: TokenStream, item: TokenStream) -> TokenStream {
    finish(library::in_launch(&parse_macro_input!(what), parse_macro_input!(item)))
}

/// `#[device]` for Terrane's own functions, which fault at their caller and check overflow if it does.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn library(_: TokenStream, item: TokenStream) -> TokenStream {
    original::beside(visible(item), |item| device::expand(item, twin::Origin::Library)).into()
}

/// `#[library]` with no original, for what std already has on the host.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn twin(extension: TokenStream, item: TokenStream) -> TokenStream {
    let extension = parse_macro_input!(extension);
    finish(parse2(visible(item)).and_then(|item| library::twin_only(extension, item)))
}

/// A function that the lowering supplies. Its body, if it has one, runs on the host.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn intrinsic(which: TokenStream, item: TokenStream) -> TokenStream {
    finish(library::intrinsic(which.into(), item.into()))
}

/// `#[derive(DeviceType)]` for the type in scope that the item mirrors.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn foreign(_: TokenStream, item: TokenStream) -> TokenStream {
    finish(derive::foreign(&parse_macro_input!(item)))
}

/// Runs a macro on a stack of its own. syn and the translator recurse once for each `else if` or operator in a chain,
/// and cargo builds macros with no optimisation, so rustc's stack would end after about a thousand.
fn with_large_stack(expand: impl FnOnce() -> TokenStream) -> TokenStream {
    const STACK_BYTES: usize = 256 << 20;
    stacker::grow(STACK_BYTES, expand)
}

fn finish(expansion: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}
