//! The root of the module's own crate: the module, and an exported *entry* for each of its public functions.
//!
//! `support/entry.rs` says how an entry gets by with no names of types.

use std::path::Path;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::environment::Environment;
use crate::source::{Function, Source};

pub const ENTRY_PREFIX: &str = "terrane_entry_";

pub fn entry_name(function: usize) -> String {
    format!("{ENTRY_PREFIX}{function}")
}

/// `terrane` is the name under which the package depends on Terrane.
pub fn crate_root(source: &Source, terrane: &str) -> String {
    let folder = source.folder.to_string_lossy();
    let name = &source.modules[0].path[0];
    let terrane = format_ident!("{terrane}");
    let mut text = quote! {
        extern crate terrane_support as #terrane;
        #[path = #folder]
        pub mod source { pub mod #name; }
        pub use source::#name;
    }
    .to_string();
    for (index, function) in source.functions.iter().enumerate().filter(|(_, it)| it.obstacle.is_none()) {
        text += &format!("\n{}", entry(source, function, index));
    }
    text
}

/// Gives the module the package's folders in place of its own crate's.
pub fn build_script(environment: &Environment) -> String {
    let line = |name: &str, folder: &Path| format!("cargo::rustc-env={name}={}\n", folder.display());
    let out = environment.output.parent().unwrap_or(&environment.output);
    let lines = line("CARGO_MANIFEST_DIR", &environment.package)
        + &line("OUT_DIR", out)
        + "cargo::rerun-if-changed=script.rs";
    quote!(
        fn main() {
            println!("{}", #lines);
        }
    )
    .to_string()
}

fn entry(source: &Source, function: &Function, index: usize) -> TokenStream {
    let Function { cfgs, owner, signature, .. } = function;
    let module = &source.modules[function.module].path;
    let name = &signature.ident;
    let owner = owner.iter();
    let callee = quote!(crate::source #(::#module)* #(::#owner)* ::#name);
    let entry = format_ident!("{}", entry_name(index));
    let numbered =
        |stem: &str| (0..signature.inputs.len()).map(|it| format_ident!("{stem}{it}")).collect::<Vec<_>>();
    let [probes, addresses, lens] = ["probe", "address", "len"].map(numbered);
    quote! {
        #(#cfgs)*
        #[unsafe(no_mangle)]
        unsafe extern "C" fn #entry(#(#addresses: *mut u8, #lens: usize,)* to: *mut u8) -> bool {
            use terrane_support::entry::{ByValue as _, probe};
            #(let #probes = probe();)*
            let result = probe();
            if false {
                result.pin(#callee(#(#probes.any()),*));
            }
            #(#probes.declare();)*
            result.payload().declare();
            match result.split(#callee(#(#probes.take(#addresses, #lens)),*)) {
                Some(value) => { result.payload().give(value, to); true }
                None => false,
            }
        }
    }
}
