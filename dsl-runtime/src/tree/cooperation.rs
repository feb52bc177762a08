//! The primitives through which threads work together.

use std::sync::atomic::Ordering;

use nanoserde::{DeBin, SerBin};

/// The threads with which an atomic operation or a fence must agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Scope {
    /// The threads of this block.
    Block,
    /// Every thread on this device.
    Device,
    /// The host and other devices too.
    System,
}

/// One indivisible access to an integer of up to 64 bits or a float, at its own alignment.
///
/// The operands are the address and then [`AtomicOp::values`] values. The result is what the address
/// held before; a store has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    pub op: AtomicOp,
    /// One that Rust allows for `op`. An exchange that fails only loads, and releases nothing.
    pub ordering: Ordering,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerBin, DeBin)]
pub enum AtomicOp {
    Load,
    Store,
    Swap,
    /// Stores its second value if the bits of the first are there. Integers only.
    CompareExchange,
    /// Wraps.
    Add,
    And,
    Or,
    Xor,
    UMin,
    UMax,
    SMin,
    SMax,
    FAdd,
    /// As Rust's `min`.
    FMin,
    FMax,
}

impl AtomicOp {
    /// How many operands follow the address.
    pub fn values(self) -> usize {
        match self {
            Self::Load => 0,
            Self::CompareExchange => 2,
            _ => 1,
        }
    }
}

/// An operation that waits for the live lanes of a mask, its first operand, which has 32 bits and names
/// the calling lane too. They may arrive at different instructions of one kind.
///
/// A warp is 32 threads in a row, counting along x first. Lanes past the block's end count as exited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerBin, DeBin)]
pub enum Warp {
    /// Gives another lane's second operand, which the third chooses. All have 32 bits. The result is
    /// unspecified if that lane has exited or is not in the mask.
    Shuffle(Shuffle),
    /// The mask of the live lanes whose `bool` is true.
    Ballot,
    Any,
    All,
    /// The mask of the live lanes whose integer, of 32 or 64 bits, equals this lane's.
    MatchAny,
    /// No result. The only one of these that orders the lanes' accesses to memory.
    Sync,
}

/// How a shuffle finds its source from the low five bits of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerBin, DeBin)]
pub enum Shuffle {
    Index,
    /// A lane with no lane that far below it is its own source.
    Up,
    /// A lane with no lane that far above it is its own source.
    Down,
    Xor,
}
