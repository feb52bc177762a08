//! The operations that each target supplies in its own way.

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

    // Floats, correctly rounded, with subnormals.
    Sqrt,
    Fma,
    Abs,
    CopySign,
    /// The operand that is not NaN, as Rust's `min`.
    Min,
    Max,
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
