//! Code that has rustc show whether a name means what the macros take it for.
//!
//! Twins are found by name, and macros, traits and variants are known by theirs. But the user may have given such a name
//! to something else, and a kernel would then silently differ from the host.

mod function;
pub mod imports;
pub mod method;
pub(super) mod missing;
pub(super) mod variant;
