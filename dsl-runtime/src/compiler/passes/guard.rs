//! A test, run on the host before each launch, that proves a kernel's checks from its arguments.

use nanoserde::{DeBin, SerBin};

use crate::compiler::ir::{Binary, Cast, Compare, Overflow, Type, evaluate};

/// A step's operands are the results of earlier steps, and its type is that of the operands.
#[derive(Clone, Copy, Debug, SerBin, DeBin)]
pub enum Step {
    Constant(u64),
    /// An integer in the parameter block.
    Read(usize, Type),
    Blocks(usize),
    Threads(usize),
    Binary(Binary, u8, u8, Type),
    Compare(Compare, u8, u8, Type),
    Overflows(Overflow, u8, u8, Type),
    Cast(Cast, u8, Type, Type),
    Select(u8, u8, u8),
    /// Fails the guard unless its operand is true.
    Require(u8),
}

/// What a launch must meet to use an optimistic variant. The default lets any launch pass.
#[derive(Clone, Debug, Default, SerBin, DeBin)]
pub struct Guard {
    pub(super) steps: Vec<Step>,
}

impl Guard {
    /// So that a byte names a step, and a test is short and allocates nothing.
    pub(super) const MOST_STEPS: usize = 256;

    pub fn holds(&self, params: &[u8], blocks: [u32; 3], threads: [u32; 3]) -> bool {
        self.steps.is_empty() || self.run(params, blocks, threads).is_some()
    }

    fn run(&self, params: &[u8], blocks: [u32; 3], threads: [u32; 3]) -> Option<()> {
        // Not an array, as zeroing one would cost more than most tests do.
        let mut results = smallvec::SmallVec::<[u64; Self::MOST_STEPS]>::new();
        for &step in &self.steps {
            let of = |step: u8| u128::from(results[usize::from(step)]);
            let result = match step {
                Step::Constant(bits) => bits.into(),
                Step::Read(offset, ty) => {
                    evaluate::from_bytes(params.get(offset..)?.get(..ty.bytes() as usize)?, ty)
                }
                Step::Blocks(axis) => blocks[axis].into(),
                Step::Threads(axis) => threads[axis].into(),
                Step::Binary(op, a, b, ty) => evaluate::binary(op, of(a), of(b), ty)?,
                Step::Compare(op, a, b, ty) => evaluate::compare(op, of(a), of(b), ty).into(),
                Step::Overflows(op, a, b, ty) => evaluate::overflows(op, of(a), of(b), ty).into(),
                Step::Cast(cast, a, from, to) => evaluate::cast(cast, of(a), from, to),
                Step::Select(condition, then, otherwise) => {
                    of(if of(condition) == 1 { then } else { otherwise })
                }
                Step::Require(condition) => Some(of(condition)).filter(|&truth| truth == 1)?,
            };
            results.push(result as u64);
        }
        Some(())
    }
}
