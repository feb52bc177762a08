//! What the macros emit: trees, facts, type descriptions and intrinsics.
//!
//! A proc macro sees no types. So beside each function it puts a *twin*: a function with the same
//! parameters that is never called, and whose return type leads to a [`Body`]. A body is the function's
//! syntax tree and a table of facts, which rustc fills in while it type-checks an unreachable copy.
#![allow(missing_docs)]

mod batch;
mod builtin;
mod constructor;
mod cooperation;
mod datum;
mod describe;
mod digest;
mod fact;
mod intrinsic;
pub mod lookup;
mod namesake;
mod node;
mod order;
mod pointers;
mod primitive;
mod probe;
mod quote;
mod simt;
mod variant;

pub use cooperation::{Atomic, AtomicOp, Scope, Shuffle, Warp};
pub(crate) use datum::write_frozen;
pub use datum::{Arena, Datum};
pub(crate) use describe::VARIABLE_NUMBER;
pub use describe::{
    Describe, Description, DeviceCopy, DeviceType, FieldDescription, Repr, Shape, VariantDescription,
    field_is_valid, variant_offsets,
};
pub use digest::Digest;
pub(crate) use fact::FactKey;
pub use fact::{Body, Call, Callee, Evaluated, Fact, Twin, Unmarked, body_of};
pub use intrinsic::{DerivativeStep, IncludedFunction, Intrinsic};
pub use namesake::Namesakes;
pub use node::*;
pub use order::{WrittenAsPrimitives, WrittenOtherwise};
pub use pointers::{HasDescription, HasNoDescription, Pointers};
pub use primitive::*;
pub use probe::{Leak, Never, Open, Slot, any, gate, never, repeat, signature, slot};
pub use quote::Quote;
pub(crate) use quote::{Form, Input, QuoteId};
pub use simt::{PtxStep, Simt, TileStep};
pub use variant::VariantProbe;

/// A place in a source file. Lines and columns count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: &'static str,
    pub line: u32,
    pub column: u32,
}

impl std::fmt::Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}
