//! The passes that let one CPU thread run a whole block of a kernel's threads.

mod regions;
pub(super) mod threads;
pub(super) mod yields;
