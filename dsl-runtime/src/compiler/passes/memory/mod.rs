//! The passes that let allocations share memory when their lifetimes do not overlap.

pub(super) mod copies;
pub(super) mod local;
mod moves;
mod pack;
pub(super) mod shared;
