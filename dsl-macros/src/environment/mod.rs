//! What a macro learns from outside its tokens.
//!
//! Stable Rust tells a macro nothing of the crate's settings, or of the code around its call. So these modules read
//! rustc's command line and the source files.

pub mod command_line;
pub mod derive_list;
pub mod forbidden_lints;
pub mod lint_levels;
pub mod source;
