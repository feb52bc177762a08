//! What every stage uses: errors, names, lint attributes and helpers for syn's types.

pub mod callback;
pub mod code_text;
pub mod crate_path;
pub mod errors;
pub mod known_macros;
pub mod lints;
pub mod names;
pub mod std_twins;
pub mod syntax;
pub mod tokens;
