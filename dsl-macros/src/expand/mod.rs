//! Writes the items that each macro outputs.

pub mod arguments;
pub mod attribute;
pub mod derive;
pub mod device;
pub mod included;
pub mod kernel;
pub mod library;
pub mod marked_macro;
pub mod original;
mod parameters;
pub mod profile_caller;
pub mod quoted;
pub mod second_stage;
mod twin;
