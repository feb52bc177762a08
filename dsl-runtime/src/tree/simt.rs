//! The intrinsics behind warps, atomics, dynamic shared memory, wide accesses and inline PTX.

use super::{AtomicOp, Shuffle};

#[derive(Clone, Copy, Debug)]
pub enum Simt {
    /// Takes a mask, a value of any portable type, and a 32-bit choice of lane.
    Shuffle(Shuffle),
    /// Takes a mask and a value of any portable type, which is compared by its fields' bits.
    MatchAny,
    /// Takes a reference, the operation's values, an ordering and a scope. `Add`, `UMin` and `UMax` stand
    /// for the operation that suits the type. An exchange also gives whether it stored.
    Atomic(AtomicOp),
    /// As `Atomic(Add)`, of the value's negation.
    AtomicSub,
    /// Takes an ordering and a scope.
    Fence,
    /// Takes the kernel's one dynamic region.
    ClaimDynamicShared,
    /// A raw pointer to the start of that region.
    DynamicShared,
    /// A reference to the device variable whose number is the argument's only field.
    Variable,
    /// Reads through a pointer, in the widest words that its address allows.
    LoadWide,
    StoreWide,
    /// The GPU's compute capability times ten, or zero.
    TargetSm,
    Ptx(PtxStep),
    Tile(TileStep),
}

/// What tiles ask of the lowering.
#[derive(Clone, Copy, Debug)]
pub enum TileStep {
    /// Takes the size of a slot and the most slots, and gives the address and the number of new ones.
    Ring,
    /// The same, but each call gives the same memory.
    Outbox,
    /// Takes a number of stages, and gives the address of new barriers for them.
    Barriers,
    /// Gives the address of a new `usize` of each thread's own, which is zero when the kernel starts.
    Counter,
    /// Gives the warp's index as a `u32`, which its lanes have agreed on as the kernel started. It is only for a GPU.
    Warp,
    /// Takes two closures, and calls the second. Meanwhile the first is a *chore*, for a product to do as it waits.
    WithChore,
    /// Calls each chore, unless more than the given number of loops have been entered since it was set.
    DoChores,
    /// Whether a loop encloses the call, so that its memory may be in use from an earlier round.
    IsInLoop,
}

/// The calls that `ptx!` becomes. After `Usable` comes one call for each operand, and then `Run`.
#[derive(Clone, Copy, Debug)]
pub enum PtxStep {
    /// Takes what the template needs of its target, and whether there is a fallback.
    Usable,
    In,
    /// Gives a reference to where the result will be, as does `InOut`.
    Out,
    InOut,
    Const,
    Shared,
    Global,
    Elements,
    /// Takes the template, with `$n;` for operand `n` and `$$` for a dollar, and three flags: whether it
    /// is pure, whether it may touch memory, and whether it needs all the lanes of its warp.
    Run,
}
