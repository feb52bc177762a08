//! Inline PTX, and what else a kernel asks of its GPU.

use super::Type;
use crate::tree::Bounds;

/// What [`Primitive::Ptx`](crate::tree::Primitive::Ptx) runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Assembly {
    /// As LLVM takes it: `${n}` counts the outputs and then the inputs.
    pub template: String,
    pub outputs: Vec<Type>,
    /// One for each operand of the instruction.
    pub inputs: Vec<Input>,
    pub touches_memory: bool,
    /// Whether it is undefined unless all 32 lanes of the warp run it.
    pub needs_warp: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// A device variable, which a launch passes as a slice of one element after the other arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Variable {
    pub number: usize,
    pub writable: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Demands {
    pub bounds: Bounds,
    pub variables: Vec<Variable>,
    pub assemblies: Vec<Assembly>,
    /// The functions that it calls by name.
    pub outside: Vec<String>,
    /// The least PTX version, times ten.
    pub ptx: u32,
    /// Whether it uses features that later GPUs may lack, as those of `sm_90a`.
    pub specific: bool,
}
