//! The functions that the lowering supplies. `lang::intrinsics` gives their signatures.

use super::{BinaryOp, Body, Node, Primitive, Simt};

#[derive(Clone, Copy, Debug)]
pub enum Intrinsic {
    /// Passes its scalar arguments to the target.
    Primitive(Primitive),
    Simt(Simt),
    /// Integer arithmetic with no overflow check. Shifts mask their amount; a zero divisor still faults.
    Wrapping(BinaryOp),
    /// Whether an integer addition, subtraction or multiplication overflows.
    Overflows(BinaryOp),
    /// `as`, between any two scalars, through references. A value of the result's own type is kept.
    ///
    /// Records and arrays are converted scalar by scalar, in the order of their fields. If the result has fewer
    /// scalars the rest are dropped, and if it has more they start again from the first.
    Convert,
    ReadUnaligned,
    WriteUnaligned,
    /// The same bits as another type of the same size.
    Transmute,
    /// Exchanges what two references refer to, with no temporary of that size.
    Swap,
    /// The discriminant of the enum behind a reference.
    Discriminant,
    SliceLen,
    /// A pointer to where a slice's first element is, or would be.
    SliceStart,
    /// A slice from a pointer to its first element and a length.
    SliceFromParts,
    /// Moves a pointer by a signed number of elements.
    Offset,
    /// A value that is yet to be written.
    Uninit,
    /// A reference to new shared memory.
    Shared,
    /// The same for a slice, whose length is a constant.
    SharedSlice,
    /// Calls LLVM code by a constant name, with a tuple of arguments.
    CallOutside,
    Included(&'static IncludedFunction),
    /// Refuses the kernel with a constant text, unless that is empty.
    Refuse,
    /// Whether the caller checks for overflow.
    OverflowChecks,
    /// Whether the kernel is marked `fast_math`.
    FastMath,
    Derivative(DerivativeStep),
}

/// What code with a derivative of its own asks of the lowering. All but the first act on each scalar of a value.
#[derive(Clone, Copy, Debug)]
pub enum DerivativeStep {
    /// Whether the kernel is lowered for a derivative.
    IsTaken,
    /// The value, with no derivative.
    Detach,
    /// Zero, with the value's derivative.
    Tangent,
    /// The first value, with the sum of both derivatives.
    Attach,
}

/// A function of an included module, as `terrane-build` has translated it.
#[derive(Debug)]
pub struct IncludedFunction {
    /// The bytes of a [`Translation`](terrane_ir::program::Translation).
    pub code: &'static [u8],
    /// A hash of its module's source and dependencies, and of its name.
    pub fingerprint: u128,
    /// The device functions that its code calls by number.
    pub helpers: &'static [fn() -> Body],
}

impl IncludedFunction {
    /// Tells it from others, within a process.
    pub(crate) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

impl Body {
    /// The included function that this is the twin of.
    pub(crate) fn included(&self) -> Option<&'static IncludedFunction> {
        let root = self.tree.nodes[self.tree.root as usize];
        if let Node::Intrinsic(Intrinsic::Included(function)) = root { Some(function) } else { None }
    }
}
