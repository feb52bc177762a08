//! Turns tokens into the macros' own data: all that syn's types do not already say.

pub mod attributes;
pub mod closure_types;
pub mod data_type;
pub mod format_string;
pub mod invisible_groups;
pub mod kernel;
pub mod printf;
pub mod ptx;
pub mod splices;
