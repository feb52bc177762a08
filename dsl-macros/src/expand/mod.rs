//! Writes the items that each macro outputs.

pub mod arguments;
pub mod derive;
pub mod device;
pub mod included;
pub mod kernel;
pub mod library;
pub mod original;
mod parameters;
pub mod quoted;
mod twin;
