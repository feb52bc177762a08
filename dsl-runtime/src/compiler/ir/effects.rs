//! The one table of what each operation does besides computing its result.
//!
//! No arm here is a wildcard, so a new operation does not compile until it is listed.

use super::{Assembly, Op};
use crate::tree::{AtomicOp, Primitive, TileOp};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct Effects: u32 {
        /// Threads may get different results from equal operands.
        const PER_THREAD = 1 << 0;
        /// It may be deleted if nothing needs it, but not merged with another or moved.
        const PINNED = 1 << 1;
        const READS_VARIABLE = 1 << 2;
        const WRITES_VARIABLE = 1 << 3;
        const READS_MEMORY = 1 << 4;
        const WRITES_MEMORY = 1 << 5;
        /// An address among its operands may be kept, and used after it has ended.
        const CAPTURES = 1 << 6;
        const ATOMIC = 1 << 7;
        const FENCE = 1 << 8;
        /// It matters which threads run it together, so it is copied only under uniform conditions.
        const CONVERGENT = 1 << 9;
        const WAITS_FOR_WARP = 1 << 10;
        const WAITS_FOR_BLOCK = 1 << 11;
        const WAITS_FOR_GRID = 1 << 12;
        /// On the CPU, it lets other threads run without waiting for any.
        const YIELDS = 1 << 13;
        const MAY_FAULT = 1 << 14;
        /// It may end the thread.
        const MAY_EXIT = 1 << 15;
        /// It goes on elsewhere in its function, or leaves that.
        const JUMPS = 1 << 16;
        /// It must run, for a reason that no other flag gives.
        const SIDE_EFFECT = 1 << 17;
        /// It may wait for another thread by some means other than a barrier or a warp operation.
        const MAY_SPIN = 1 << 18;
    }
}

impl Effects {
    /// The effects that do not keep an unused instruction alive.
    const REMOVABLE: Self =
        Self::PER_THREAD.union(Self::PINNED).union(Self::READS_VARIABLE).union(Self::READS_MEMORY);

    /// The effects that a function's caller cannot notice.
    pub const LOCAL: Self =
        Self::PINNED.union(Self::READS_VARIABLE).union(Self::WRITES_VARIABLE).union(Self::JUMPS);

    /// The effects through which a thread learns what others have done.
    pub const COMMUNICATES: Self = Self::CONVERGENT.union(Self::ATOMIC).union(Self::FENCE);
}

impl Op {
    /// The effects of the operation itself, and not of the instructions in its blocks.
    pub fn effects(&self) -> Effects {
        use Effects as E;
        match self {
            Self::Const(_)
            | Self::Param(_)
            | Self::SharedAddress(_)
            | Self::ConstantAddress(_)
            | Self::Binary(..)
            | Self::FNeg(_)
            | Self::Compare(..)
            | Self::Overflows(..)
            | Self::Cast(..)
            | Self::Select { .. }
            | Self::Offset { .. } => E::empty(),
            Self::Argument(_) | Self::SlotAddress(_) => E::PER_THREAD,
            Self::Primitive(primitive, _) => of_primitive(*primitive),
            Self::Load { .. } => E::READS_MEMORY,
            Self::Store { .. } => E::WRITES_MEMORY,
            Self::Copy { .. } => E::READS_MEMORY | E::WRITES_MEMORY,
            Self::Get(_) => E::READS_VARIABLE,
            Self::Set(..) => E::WRITES_VARIABLE,
            Self::LifetimeStart(_) | Self::Output(..) => E::PINNED,
            Self::If { .. } | Self::Scope(_) | Self::EachThread(_) => E::PINNED,
            // It may never end.
            Self::Loop(..) => E::SIDE_EFFECT,
            Self::Break(_) | Self::Return(_) => E::JUMPS,
            Self::Call { effects, .. } => *effects | E::SIDE_EFFECT,
            Self::Assembly(assembly, _) => of_assembly(assembly),
            Self::Outside { on_gpu: true, .. } => opaque() | E::CONVERGENT,
            Self::Outside { on_gpu: false, .. } => opaque(),
            Self::Exit | Self::Poll => E::MAY_EXIT,
            Self::Check { .. } => E::MAY_FAULT | E::MAY_EXIT,
            Self::Audit(..) => E::MAY_FAULT,
            Self::BeginFault { .. } => E::MAY_FAULT | E::PER_THREAD,
            Self::BeginPrint { .. } => E::SIDE_EFFECT | E::PER_THREAD,
            Self::Printf { .. } => E::SIDE_EFFECT | E::READS_MEMORY,
            Self::Assume(_) => E::SIDE_EFFECT,
            Self::Yield { .. } => E::YIELDS,
        }
    }

    /// Whether it has no effect, and within one call in one thread its result depends on its operands alone.
    pub fn is_pure(&self) -> bool {
        Effects::PER_THREAD.contains(self.effects())
    }

    /// Whether it can be deleted if nothing uses its result or is left in its blocks.
    pub fn is_removable(&self) -> bool {
        Effects::REMOVABLE.contains(self.effects())
    }

    /// Whether it is pure and has no operands.
    pub fn is_leaf(&self) -> bool {
        self.is_pure() && !self.any_operand(|_| true)
    }

    /// Whether it may read or write through an address among its operands.
    pub fn accesses_memory(&self) -> bool {
        self.effects().intersects(Effects::READS_MEMORY | Effects::WRITES_MEMORY)
    }

    /// Whether the thread may wait here for the others of its block.
    pub fn waits(&self) -> bool {
        self.effects().contains(Effects::WAITS_FOR_BLOCK)
    }

    pub fn is_convergent(&self) -> bool {
        self.effects().contains(Effects::CONVERGENT)
    }

    /// Whether other threads may run, on the CPU, before this one goes on.
    pub fn suspends(&self) -> bool {
        self.effects().intersects(Effects::CONVERGENT | Effects::YIELDS)
    }
}

/// The effects of code that Terrane cannot see into.
fn opaque() -> Effects {
    Effects::PER_THREAD
        | Effects::SIDE_EFFECT
        | Effects::CAPTURES
        | Effects::READS_MEMORY
        | Effects::WRITES_MEMORY
        | Effects::MAY_SPIN
}

fn of_assembly(assembly: &Assembly) -> Effects {
    if assembly.is_pure {
        // It may read a register that differs between threads. LLVM merges what is pure.
        Effects::PER_THREAD | Effects::PINNED | Effects::CAPTURES
    } else if assembly.touches_memory {
        opaque() | Effects::CONVERGENT
    } else {
        Effects::PER_THREAD | Effects::SIDE_EFFECT | Effects::CAPTURES | Effects::CONVERGENT
    }
}

fn of_primitive(primitive: Primitive) -> Effects {
    use {Effects as E, Primitive as P};
    let barrier = E::CONVERGENT | E::WAITS_FOR_BLOCK;
    match primitive {
        P::ThreadIdx(_) => E::PER_THREAD,
        P::BlockIdx(_) | P::BlockDim(_) | P::GridDim(_) => E::empty(),
        P::Barrier => barrier,
        P::BarrierCount => barrier | E::PER_THREAD,
        P::GridBarrier => barrier | E::WAITS_FOR_GRID,
        P::Warp(_) => E::CONVERGENT | E::WAITS_FOR_WARP | E::PER_THREAD,
        P::Atomic(atomic) if atomic.op == AtomicOp::Load => E::ATOMIC | E::READS_MEMORY | E::PER_THREAD,
        P::Atomic(_) => E::ATOMIC | E::READS_MEMORY | E::WRITES_MEMORY | E::PER_THREAD,
        P::Fence(..) => E::FENCE,
        P::Tile(TileOp::Together | TileOp::Barrier | TileOp::TakeTurn | TileOp::PassTurn) => barrier,
        P::Tile(TileOp::Uniform) => E::PINNED,
        P::Tile(TileOp::Slots | TileOp::IsLaunchAligned) => E::empty(),
        P::Contain | P::Survive | P::HasFaulted => E::SIDE_EFFECT | E::PER_THREAD,
        P::DynamicShared(_) | P::DynamicSharedBytes | P::IsAligned(_) | P::IsShared | P::IsGlobal => {
            E::empty()
        }
        P::Sqrt | P::Fma | P::Abs | P::CopySign | P::Min | P::Max | P::Limit => E::empty(),
        P::Floor | P::Ceil | P::Trunc | P::RoundTiesEven | P::Graft => E::empty(),
        P::FastExp2 | P::FastLog2 | P::FastSin | P::FastCos | P::FastTanh => E::empty(),
        P::FastSqrt | P::FastRsqrt | P::FastRecip | P::FastDiv => E::empty(),
        P::CountOnes | P::LeadingZeros | P::TrailingZeros | P::ReverseBits | P::SwapBytes => E::empty(),
        P::RotateLeft | P::RotateRight => E::empty(),
    }
}
