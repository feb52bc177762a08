//! A kernel to compile, and what it must compute.
//!
//! Each thread loads one `u64`, runs a shape's statements on it, and stores it.

use crate::support::{self, Random, Result};
use terrane::prelude::*;
use terrane::{Args, BuiltKernel, KernelBuilder};

/// The threads of a launch, unless its shape says otherwise. They form one block.
pub const THREADS: usize = 64;

/// What a shape's statements can use.
pub struct Symbols {
    /// The input.
    pub x: Symbol<&'static [u64]>,
    /// The thread's index.
    pub i: Symbol<usize>,
    /// Starts as `x[i]`, and ends as the thread's result.
    pub v: Symbol<u64>,
}

/// The result of each thread, as the host computes it.
pub enum Expected {
    Exact(Vec<u64>),
    /// The results are the bits of `f64`s, which may differ from these by rounding.
    Close(Vec<f64>),
}

impl Expected {
    /// For threads that work alone: `result` takes a thread's index and its `x[i]`.
    pub fn of_each_thread(x: &[u64], result: impl Fn(usize, u64) -> u64) -> Self {
        Self::Exact((0..THREADS).map(|i| result(i, x[i])).collect())
    }

    fn threads(&self) -> usize {
        match self {
            Self::Exact(results) => results.len(),
            Self::Close(results) => results.len(),
        }
    }
}

pub fn random_words(count: usize) -> Vec<u64> {
    let mut random = Random(count as u64);
    (0..count).map(|_| random.bits()).collect()
}

pub struct Case {
    pub kernel: BuiltKernel,
    input: Vec<u64>,
    expected: Expected,
}

impl Case {
    pub fn new(input: Vec<u64>, expected: Expected, statements: impl FnOnce(&Symbols) -> Expr<()>) -> Self {
        let mut builder = KernelBuilder::new("shape");
        let symbols = Symbols { x: builder.slice(), i: Symbol::new("i"), v: Symbol::new("v") };
        let y = builder.slice_mut::<u64>();
        let statements = statements(&symbols);
        let Symbols { x, i, v } = &symbols;
        let kernel = builder.build(&expr! {
            let #i = global_idx().x;
            let mut #v = #x[#i];
            #statements;
            #y[#i] = #v;
        });
        Self { kernel, input, expected }
    }

    /// Launches the kernel, and fails unless its results are the host's.
    pub fn run(&self, device: &Device) -> Result<()> {
        let threads = self.expected.threads();
        let x = device.upload(&self.input)?;
        let mut y = device.zeros::<u64>(threads)?;
        self.kernel.launch(device, Grid::new(1, threads), Args::new().slice(&x).slice_mut(&mut y))?;
        let found = y.to_vec()?;
        match &self.expected {
            Expected::Exact(expected) if found == *expected => Ok(()),
            Expected::Exact(_) => Err("the kernel's results differ from the host's".into()),
            Expected::Close(expected) => {
                let found: Vec<f64> = found.into_iter().map(f64::from_bits).collect();
                support::require_close("the kernel's result", &found, expected, 1e-11)
            }
        }
    }
}
