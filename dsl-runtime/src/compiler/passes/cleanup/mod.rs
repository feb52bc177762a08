//! The passes that undo the lowering's plain ways. They run in turn until that stops paying.

pub(super) mod dead;
pub(super) mod promote;
pub(super) mod simplify;
