//! Fused kernels: a description that holds no size, place or scalar, and the code that it stands for.

mod body;
mod functions;
mod memory;
mod walk;

pub use functions::division_at;
pub use memory::{add_buffer, add_value};
pub use walk::{Divisor, LANES, RUN, THREADS, TILE};

use crate::op::{DType, Dims, Function, Reduction, Site};
use smallvec::SmallVec;

/// All that a fused kernel's code depends on, but for the text of the user's quotes.
///
/// The kernel takes whether its blocks go from the last element to the first, its buffers, and then each section's parameters.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Program {
    /// The type of each buffer, and whether it is written.
    pub buffers: Vec<(DType, bool)>,
    /// Each thread runs these in turn. None touches an element that another writes.
    pub sections: Vec<Section>,
}

/// The work over one shape.
///
/// It takes its scalars, each access's start and `Stride::Any` steps, each axis's length as a [`Divisor`], and
/// last the sizes that [`Walk`] lists.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Section {
    pub walk: Walk,
    /// How many axes it runs over.
    pub rank: usize,
    /// Whether every index and place is below 2^31, and is to be computed in 32 bits.
    pub is_narrow: bool,
    pub scalars: Vec<DType>,
    /// How each access moves along each axis.
    pub accesses: Vec<Dims<Stride>>,
    /// Each refers only to those before it.
    pub values: Vec<(DType, Instruction)>,
    pub stores: Vec<Store>,
    pub folds: Vec<Fold>,
}

/// How threads share the elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Walk {
    /// On one axis, a thread takes this many neighbours in one access. Starts are in those units. No sizes.
    Wide(usize),
    /// A thread takes this many elements, a block apart. Its size is the count of elements.
    Spread(usize),
    /// A block takes a square of the last two axes, so that accesses along either use whole cache lines.
    /// Its sizes are, as divisors, the squares along the last axis and along the one before.
    Tiles,
    /// A thread loops over a run of the last axis, which a CPU vectorises. Its sizes are the count of threads
    /// and, as a divisor, the runs in a row.
    Runs,
    /// Each team reduces a part of the axes from `kept` on, for one index of the others, and takes `lanes`
    /// elements for each thread at a time. Its sizes are the count of teams, the elements to reduce, those in
    /// a part, and as a divisor whichever of the parts and the results count fastest.
    Reduce { kept: usize, team: Team, lanes: usize },
}

/// The threads that give one partial result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Team {
    /// Neighbours work on neighbouring results.
    Thread,
    /// Neighbours work on neighbouring parts.
    Warp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stride {
    Zero,
    One,
    Any,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Instruction {
    Load {
        buffer: usize,
        access: usize,
    },
    /// An access's place itself.
    Count {
        access: usize,
    },
    Scalar(usize),
    /// `quote` is the line that queued the function, if it is one.
    Apply {
        function: Function,
        operands: SmallVec<[usize; 3]>,
        quote: Option<Site>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Store {
    pub buffer: usize,
    pub access: usize,
    pub value: usize,
}

/// A reduction. Each team writes the element of the buffer that has its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fold {
    pub buffer: usize,
    pub reduction: Reduction,
    pub value: usize,
}

impl Program {
    fn functions(&self) -> impl Iterator<Item = &Function> {
        self.sections.iter().flat_map(|section| &section.values).filter_map(|(_, instruction)| {
            match instruction {
                Instruction::Apply { function, .. } => Some(function),
                _ => None,
            }
        })
    }

    pub fn has_quotes(&self) -> bool {
        self.functions().any(|function| matches!(function, Function::Quoted(_)))
    }

    /// Its first few functions and reductions.
    pub fn name(&self) -> String {
        let mut names = vec!["fused"];
        for name in self.functions().map(Function::name) {
            if names.len() < 6 && !names.contains(&name) {
                names.push(name);
            }
        }
        names.extend(self.sections[0].folds.iter().take(2).map(|fold| fold.reduction.name()));
        if names.len() == 1 {
            names.push("copy");
        }
        names.join("_")
    }
}
