//! What makes tiles safe, and fits them to a GPU.
//!
//! An operation on tiles needs the whole block, at one place and with one set of coordinates. `uniform` refuses a kernel
//! in which threads could differ on those. `guards` deals with the threads that have ended, and `emit::tiles` with the
//! copies that are in flight when one does.

pub(super) mod guards;
pub(super) mod memory;
pub(super) mod uniform;
