//! The passes that work across functions.

pub(super) mod recursion;
mod regions;
pub(super) mod split;
pub(super) mod summarise;
