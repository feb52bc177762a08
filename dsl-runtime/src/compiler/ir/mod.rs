//! The typed IR between the lowering and the emitter.
//!
//! A [`Module`] is a kernel and the functions that it calls. Control flow is structured. A [`Value`] is visible
//! from its instruction to the end of its block, nested blocks included; what must outlive the block goes through
//! a [`Var`] or memory. Integers have no sign: the operations do.

mod assembly;
mod builder;
mod effects;
mod fold;
mod memory;
mod module;
mod op;
mod print;
mod query;
mod tiles;
mod verify;
mod walk;

pub(crate) use super::layout::{Extent, Type};
pub(crate) use assembly::{Assembly, Input};
pub(crate) use builder::Builder;
pub(crate) use effects::Effects;
pub(crate) use memory::{ConstantData, Overlay, Param, Root, Space};
pub(crate) use module::{Demands, Function, Globals, Instruction, Module, Role, Variable, WARP_TILE};
pub(crate) use op::{Basis, Op, Unroll};
pub(crate) use terrane_ir::{Binary, Cast, Compare, Overflow, evaluate};
pub(crate) use tiles::{Ring, STAGE_BARRIER_BYTES, TILE_ALIGN, TileMemory};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

handles! {
    /// An instruction, and its result if it has one.
    Value;
    /// A list of instructions. Each block has one parent instruction, except a function's body.
    Block;
    /// A mutable scalar with no address.
    Var;
    /// Local memory, which one call of a function in one thread has to itself.
    Slot;
    /// Memory of the block's own.
    Shared;
    /// Read-only data.
    Constant;
    /// A place that faults or prints.
    SiteId;
    /// One of a module's functions.
    FunctionId;
}
