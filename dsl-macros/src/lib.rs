//! The procedural macros of Terrane. Depend on `terrane`, which re-exports and documents them.
//!
//! A proc macro sees no types, but the run-time compiler needs them. So each macro leaves the user's function, the
//! *original*, as it is, and adds a hidden *twin* that is never called. The twin holds three things:
//!
//! - the **tree**: the function's syntax, as static data;
//! - the **copy**: its code again, unreachable, with *probes* around the expressions whose types matter;
//! - the **facts**: a table of the types, constants and callees that rustc inferred at those probes.
//!
//! For `x * 2.0` they are, in short:
//!
//! ```text
//! tree    [Local(0), Number { value: 2.0, ty: 0 }, Binary { op: Mul, left: 0, right: 1, callee: 1 }]
//! copy    slot1.value(x) * slot2.value(slot0.value(2.0))
//! facts   [slot0.ty(), slot1.mul(slot2)]
//! ```
//!
//! A *slot* is a variable of no size, `Slot<T>`, whose `T` rustc infers from the copy. The tree names facts by index.
//!
//! Each folder imports only from those above it:
//!
//! | Folder | Job |
//! |---|---|
//! | `environment/` | Reads rustc's command line and source files |
//! | `common/` | Errors, names and helpers for syn's types |
//! | `parse/` | Turns tokens into the macros' own data |
//! | `macro_rules/` | Matches and transcribes one call of a `macro_rules!` |
//! | `preprocess/` | Applies the `cfg`s in a body, and expands its macros |
//! | `resolve/` | Finds what a path means, from the crate's source |
//! | `check/` | Refuses what no kernel can do |
//! | `desugar/` | Rewrites syntax as simpler Rust |
//! | `translate/` | Turns one function's body into tree, copy and facts |
//! | `expand/` | Writes the items that each macro outputs |

mod check;
mod common;
mod desugar;
mod environment;
mod expand;
mod macro_rules;
mod parse;
mod preprocess;
mod resolve;
mod translate;

use proc_macro::TokenStream;

use common::crate_path;
use parse::invisible_groups::make_visible;
use translate::Origin;

#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    run(|| Ok(expand::attribute::kernel(options.into(), make_visible(item))))
}

#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    run(|| Ok(expand::attribute::device(options.into(), make_visible(item))))
}

#[proc_macro_derive(DeviceType, attributes(terrane))]
pub fn device_type(item: TokenStream) -> TokenStream {
    run(|| expand::derive::expand(&derive_input(item)?))
}

#[proc_macro_derive(Arguments, attributes(terrane))]
pub fn arguments(item: TokenStream) -> TokenStream {
    run(|| expand::arguments::expand(&derive_input(item)?))
}

#[proc_macro_attribute]
pub fn profile_caller(_: TokenStream, item: TokenStream) -> TokenStream {
    run(|| Ok(expand::profile_caller::expand(syn::parse(item)?)))
}

/// Quotes device code, and gives an `Expr`.
///
/// `#name` splices in an `Expr`, a `Symbol`, a host value or slice as a constant, or a buffer or a view as a
/// `&[T]`. `#(expression)` does the same for any host expression, and `#(#list)*` splices a list of
/// statements. A quote that is a closure gives an `Expr<fn(..) -> R>`.
#[proc_macro]
pub fn expr(input: TokenStream) -> TokenStream {
    run(|| expand::quoted::expand(make_visible(crate_path::take_prefix(input.into())?)))
}

/// Prints with a C format, which is checked against the arguments' types.
#[proc_macro]
pub fn printf(input: TokenStream) -> TokenStream {
    run(|| {
        Ok(desugar::printf::host_call(&syn::parse2(make_visible(crate_path::take_prefix(input.into())?))?))
    })
}

/// Inline PTX, within `unsafe`, with an optional block of Rust for where it cannot run.
///
/// `ptx!("add.u32 {}, {}, {};", out(sum), in(a), in(b), options(pure), else { sum = a + b })`. The manual's
/// page on SIMT lists the operands and options.
#[proc_macro]
pub fn ptx(input: TokenStream) -> TokenStream {
    run(|| {
        let ptx = syn::parse2(crate_path::take_prefix(input.into())?)?;
        Ok(desugar::ptx::plain_calls(&ptx, proc_macro2::Span::call_site()))
    })
}

/// Goes on with a body that has a `cfg` or a macro.
#[doc(hidden)]
#[proc_macro]
pub fn resume(input: TokenStream) -> TokenStream {
    run(|| Ok(expand::second_stage::resume(input.into())))
}

/// The same, once rustc has evaluated the item's `cfg_attr`s.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn resume_with_cfg(state: TokenStream, item: TokenStream) -> TokenStream {
    run(|| Ok(expand::second_stage::resume_with_cfg(state.into(), syn::parse(item)?)))
}

/// `#[twin]` with originals that panic, saying that the given thing exists only within a launch.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn in_launch(what: TokenStream, item: TokenStream) -> TokenStream {
    run(|| expand::library::in_launch(&syn::parse(what)?, syn::parse(item)?))
}

/// `#[device]` for Terrane's own functions, which fault at their caller and check overflow if it does.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn library(_: TokenStream, item: TokenStream) -> TokenStream {
    run(|| {
        let item = syn::parse2(make_visible(item))?;
        Ok(expand::original::keep(item, |item| expand::device::expand(item, Origin::Library)))
    })
}

/// `#[library]` with no original, for what std already has on the host.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn twin(extension: TokenStream, item: TokenStream) -> TokenStream {
    run(|| expand::library::twin_only(syn::parse(extension)?, syn::parse2(make_visible(item))?))
}

/// A function that the lowering supplies. Its body, if it has one, runs on the host.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn intrinsic(which: TokenStream, item: TokenStream) -> TokenStream {
    run(|| expand::library::intrinsic(which.into(), item.into()))
}

/// `#[derive(DeviceType)]` for the type in scope that the item mirrors.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn foreign(_: TokenStream, item: TokenStream) -> TokenStream {
    run(|| expand::derive::foreign(&syn::parse(item)?))
}

/// The twin of an included module's function.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn included_function(included: TokenStream, item: TokenStream) -> TokenStream {
    run(|| expand::included::twin(included.into(), item.into(), false))
}

/// The twin of a method of an included module's type.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn included_method(included: TokenStream, item: TokenStream) -> TokenStream {
    run(|| expand::included::twin(included.into(), item.into(), true))
}

/// Keeps lints off the code that a build script wrote.
#[doc(hidden)]
#[proc_macro]
pub fn generated(input: TokenStream) -> TokenStream {
    run(|| Ok(expand::included::generated(input.into())))
}

/// The traits through which a copy reaches the twins of numbers' inherent methods.
#[doc(hidden)]
#[proc_macro]
pub fn number_forwarders(_: TokenStream) -> TokenStream {
    run(|| Ok(translate::number_methods::forwarders()))
}

fn derive_input(item: TokenStream) -> syn::Result<syn::DeriveInput> {
    let mut input: syn::DeriveInput = syn::parse2(make_visible(item))?;
    crate_path::set_from_attributes(&input.attrs)?;
    common::names::generate_lifetimes(&mut input.generics);
    Ok(input)
}

/// Runs a macro on a stack of its own, and turns an error into its output.
///
/// syn and the translator recurse once for each `else if` or operator in a chain, and cargo builds macros with no
/// optimisation. So rustc's stack would end after about a thousand.
fn run(expand: impl FnOnce() -> syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    const STACK_BYTES: usize = 256 << 20;
    let _forget_path = crate_path::ForgetOnDrop;
    let stack =
        corosensei::stack::DefaultStack::new(STACK_BYTES).expect("there is address space for a stack");
    corosensei::on_stack(stack, || expand().unwrap_or_else(syn::Error::into_compile_error).into())
}
