//! The operations that each target supplies in its own way.

use super::{Atomic, Scope, Warp};
use std::sync::atomic::Ordering;

/// One dimension of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    X,
    Y,
    Z,
}

/// An operation on scalars that passes from `lang` through the IR to a target's table.
///
/// Unless a variant says otherwise, its operands and result share one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primitive {
    /// No operands; a 64-bit result, as for the next three.
    ThreadIdx(Axis),
    BlockIdx(Axis),
    BlockDim(Axis),
    GridDim(Axis),
    /// Waits for the block's live threads. No operands and no result.
    Barrier,
    /// A barrier that takes a `bool`, and gives in 32 bits how many live threads passed true.
    BarrierCount,
    /// Waits for the live threads of the whole grid, all of whose blocks run at once.
    GridBarrier,
    Warp(Warp),
    Atomic(Atomic),
    /// Never relaxed. No operands and no result.
    Fence(Ordering, Scope),
    /// The start of the block's dynamic shared memory, which has at least this alignment.
    DynamicShared(u16),
    /// Its size, in 64 bits.
    DynamicSharedBytes,
    /// For GPUs. May be true only if the address is a multiple of this many bytes.
    IsAligned(u8),
    /// For GPUs. Whether the address is in shared memory.
    IsShared,
    /// The same for global memory.
    IsGlobal,
    /// For GPUs. Gives true, which no pass may assume. A fault in the first arm of an `If` on it is recorded,
    /// and then leaves that arm instead of ending the thread.
    Contain,
    /// The same truth with no such meaning. It ends that arm, and so tells whether there was a fault.
    Survive,
    /// For GPUs. Whether a fault has ended a thread of the launch. A loop that asks gets no poll.
    HasFaulted,
    /// The passes replace all of these.
    Tile(TileOp),
    /// Gives its first operand, with the derivative of its second. Only the lowering for a derivative writes it.
    Graft,
    // Floats, correctly rounded, with subnormals.
    Sqrt,
    Fma,
    Abs,
    CopySign,
    /// The operand that is not NaN, as Rust's `min`.
    Min,
    Max,
    /// The first operand brought within plus or minus the second, which is positive. A NaN stays NaN.
    Limit,
    Floor,
    Ceil,
    Trunc,
    RoundTiesEven,

    // `f32` only: the GPU's approximations. The CPU computes them at least as accurately.
    FastExp2,
    FastLog2,
    FastSin,
    FastCos,
    FastTanh,
    FastSqrt,
    FastRsqrt,
    FastRecip,
    FastDiv,

    // Integers of any width. Zero has as many leading and trailing zeros as it has bits.
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    ReverseBits,
    /// Not for 8-bit integers.
    SwapBytes,
    /// The amount is taken modulo the width.
    RotateLeft,
    RotateRight,
}

/// What the code of tiles tells or asks the passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TileOp {
    /// The whole block must be here, and agree on the operands. No result.
    Together,
    /// The same with no operands, and then a barrier that the program cannot count on.
    Barrier,
    /// The two ends of a section that warpgroups may run one after the other. No operands, and no result.
    TakeTurn,
    PassTurn,
    /// Gives its 64-bit operand, on which the whole block agrees.
    Uniform,
    /// Takes the index of a ring, and gives the number of its slots. Both have 64 bits.
    Slots,
    /// Whether all the launch's slices and strides are known to be multiples of 16 bytes.
    IsLaunchAligned,
}
