//! What an expression lowers to: a Rust value, or a place that holds one.
//!
//! A small value is kept as one IR value for each leaf of its type, so that constants fold during the walk. Any other
//! is in memory. Its [`Origin`] says who else can see that memory, and so whether a read or a change needs a copy.

use super::Lowering;
use super::address::StableAddress;
use crate::compiler::ir::{Type, Value};
use crate::compiler::layout::{Layout, Ty};

/// A value, or a place that holds one.
#[derive(Clone)]
pub(super) struct RustValue {
    pub ty: Ty,
    pub data: Data,
    pub origin: Origin,
    pub stable_address: Option<StableAddress>,
}

#[derive(Clone)]
pub(super) enum Data {
    /// One for each of the type's leaves.
    Leaves(Vec<Value>),
    Memory(Address),
}

#[derive(Clone, Copy)]
pub(super) struct Address {
    pub pointer: Value,
    pub align: u64,
    /// The length, if this is the address of a slice.
    pub len: Option<Value>,
}

/// Who else can see the data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// Nobody: whoever takes it may keep and change it.
    Temporary,
    /// Others may, but it never changes.
    Immutable,
    /// A closure's copy of a variable that it seemed only to read.
    Snapshot,
    /// What a splice gave. rustc lets a quote change it, but it is no variable.
    Spliced,
    /// Memory that can change.
    Variable,
}

impl RustValue {
    pub fn from_leaves(ty: Ty, leaf_values: Vec<Value>) -> Self {
        Self { ty, data: Data::Leaves(leaf_values), origin: Origin::Temporary, stable_address: None }
    }

    pub fn in_memory(ty: Ty, address: Address, origin: Origin) -> Self {
        Self { ty, data: Data::Memory(address), origin, stable_address: None }
    }

    pub fn reference(to: Ty, address: Address, mutable: bool) -> Self {
        let mut leaf_values = vec![address.pointer];
        leaf_values.extend(address.len);
        Self::from_leaves(Layout::pointer(to, mutable, false), leaf_values)
    }

    /// The same data, which now has more than one reader.
    pub fn shared(self) -> Self {
        if self.origin == Origin::Temporary { Self { origin: Origin::Immutable, ..self } } else { self }
    }
}

impl Lowering {
    pub(super) fn unit(&self) -> RustValue {
        RustValue::from_leaves(self.unit.clone(), Vec::new())
    }

    pub(super) fn bool_value(&self, value: Value) -> RustValue {
        RustValue::from_leaves(self.bool.clone(), vec![value])
    }

    pub(super) fn index_constant(&mut self, value: u64) -> Value {
        self.builder.constant(value.into(), Type::I64)
    }
}
