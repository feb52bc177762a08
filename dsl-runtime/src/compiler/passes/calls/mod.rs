//! The passes that work across functions.

mod frame;
pub(super) mod recursion;
mod regions;
pub(super) mod split;
pub(super) mod summarise;
