//! The passes that clean up after the lowering and after other passes. They run in turn until that stops paying.

pub(super) mod dead;
pub(super) mod promote;
pub(super) mod simplify;
