//! What every stage uses: errors, names, lint attributes and helpers for syn's types.

pub mod errors;
pub mod lints;
pub mod names;
pub mod std_twins;
pub mod syntax;
