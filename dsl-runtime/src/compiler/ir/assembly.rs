//! Inline PTX.

use super::Type;

/// What [`Op::Assembly`](super::Op::Assembly) runs. Passes go by its flags, and never read its text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Assembly {
    /// As LLVM takes it: `${n}` counts the outputs and then the inputs.
    pub template: String,
    pub outputs: Vec<Type>,
    /// One for each operand of the instruction.
    pub inputs: Vec<Input>,
    pub is_pure: bool,
    pub touches_memory: bool,
    /// Whether it is undefined unless all 32 lanes of the warp run it.
    pub needs_warp: bool,
    /// Whether it waits for other threads.
    pub synchronises: bool,
    /// Whether it is a barrier of a block, of a part of one, or of a cluster.
    pub is_barrier: bool,
    /// Whether it may loop, or end the thread.
    pub jumps: bool,
    /// Whether it is a step of a warpgroup's matrix product.
    pub is_for_warpgroup: bool,
    /// Whether its results follow from its operands in the lanes of a warp, and it does nothing else.
    pub is_self_contained: bool,
    /// Whether it reads a tensor map, which must stay where the driver put it.
    pub reads_tensor_map: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    Register,
    /// Shares the register of this output.
    Tied(usize),
    /// An integer that must be constant by the time that LLVM is done.
    Immediate,
    /// A generic address, passed as one of 32 bits into shared memory.
    Shared,
    Global,
}
