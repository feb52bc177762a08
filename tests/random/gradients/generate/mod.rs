//! Writes random kernels that have no race and no fault, and whose values stay small.
//!
//! A kernel reads `x` and `z`. A thread stores only to its own elements of `y`, and adds atomically to `s`.

mod exchanges;
mod patterns;
mod statements;
mod stencils;
mod values;

use fastrand::Rng;
use terrane::prelude::*;
use terrane::{BuiltKernel, KernelBuilder};

use crate::code::{Code, Variable};
use crate::library::LOCAL_LEN;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Any statements.
    Free,
    Stencil,
    AllPairs,
    Rows,
    /// Writes to slots of `y` that it takes from a counter, so in any order.
    Append,
    /// Adds up a function of `x`, whose order does not matter.
    Total,
}

pub struct Kernel {
    pub built: BuiltKernel,
    pub grid: Grid,
    /// The arguments `w`, `h` and `d`. Their product is `n`, and no slice is shorter than that or empty.
    pub extents: [usize; 3],
    pub listing: String,
}

struct Parameters<F: 'static> {
    x: Variable<&'static [F]>,
    z: Variable<&'static [F]>,
    y: Variable<&'static mut [F]>,
    s: Variable<&'static mut [F]>,
    /// Indices into any slice.
    links: Variable<&'static [u32]>,
    counter: Variable<&'static mut [u32]>,
    n: Variable<usize>,
    extents: [Variable<usize>; 3],
}

/// The threads that agree on a value, or that all reach a statement.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Level {
    Block,
    Warp,
    #[default]
    Thread,
}

/// What a statement may use.
#[derive(Clone, Default)]
struct Scope<F: 'static> {
    level: Level,
    floats: Vec<Code<F>>,
    integers: Vec<(Level, Code<usize>)>,
    variables: Vec<Variable<F>>,
    arrays: Vec<Variable<[F; LOCAL_LEN]>>,
    /// Shared memory with an element for each thread. A barrier lies on each side of a write.
    tile: Option<Variable<&'static mut [F]>>,
    /// The thread's own element of `y`, if that is below `n`. With it, statements may touch any slice.
    own: Option<Variable<usize>>,
    may_return: bool,
    depth: usize,
}

struct Generator<'a, F: 'static> {
    rng: &'a mut Rng,
    parameters: &'a Parameters<F>,
    scope: Scope<F>,
    extents: [usize; 3],
    /// Whether every warp has all its lanes to the end.
    has_whole_warps: bool,
    names: usize,
}

/// A kernel for slices of at least the product of the `extents`.
pub fn kernel<F: Float>(rng: &mut Rng, kind: Kind, extents: [usize; 3]) -> Kernel {
    let mut builder = KernelBuilder::new(format!("{kind:?}").to_lowercase());
    let parameters = &Parameters::<F> {
        x: Variable::named(builder.slice(), "x"),
        z: Variable::named(builder.slice(), "z"),
        y: Variable::named(builder.slice_mut(), "y"),
        s: Variable::named(builder.slice_mut(), "s"),
        links: Variable::named(builder.slice(), "links"),
        counter: Variable::named(builder.slice_mut(), "counter"),
        n: Variable::named(builder.value(), "n"),
        extents: ["w", "h", "d"].map(|name| Variable::named(builder.value(), name)),
    };
    let scope = Scope::default();
    let mut generator = Generator { rng, parameters, scope, extents, has_whole_warps: false, names: 0 };
    let (grid, body) = match kind {
        Kind::Free => generator.free(),
        Kind::Stencil => generator.stencil(),
        Kind::AllPairs => generator.all_pairs(),
        Kind::Rows => generator.rows(),
        Kind::Append => generator.append(),
        Kind::Total => generator.total(),
    };
    Kernel { built: builder.build(&body), grid, extents: generator.extents, listing: body.listing() }
}

impl<F: Float> Generator<'_, F> {
    fn one_in(&mut self, cases: usize) -> bool {
        self.rng.usize(..cases) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn variable<T>(&mut self, prefix: &str) -> Variable<T> {
        self.names += 1;
        let name = format!("{prefix}{}", self.names);
        Variable::named(Symbol::new(name.clone()), name)
    }

    /// Forgets afterwards what `write` brings into scope.
    fn nested<T>(&mut self, level: Level, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        self.scope.level = level;
        self.scope.depth += 1;
        let code = write(self);
        self.scope = outer;
        code
    }
}
