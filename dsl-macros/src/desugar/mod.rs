//! Rewrites syntax as simpler Rust, so that the tree needs no node for it.

pub mod assignment;
pub mod guard;
pub mod macros;
pub mod printf;
pub mod ptx;
pub mod question_mark;
pub mod symbols;
