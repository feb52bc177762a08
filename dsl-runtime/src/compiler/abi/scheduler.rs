//! What the CPU's scheduler and a kernel whose threads take turns agree on.
//!
//! Such a kernel's entry runs some lanes of one warp, each until it next stops, and keeps all else in the
//! block's scratch memory. Its parameters must have the scratch memory's alignment.

use crate::compiler::layout::Extent;
use crate::tree::{Atomic, Position, Scope, Warp};
use nanoserde::{DeBin, SerBin};
use std::ops::Range;
use std::sync::atomic::Ordering;

pub(crate) const LANES: usize = 32;

/// A checked thread pauses after this many rounds of loops that do not spin.
pub(crate) const ROUNDS_IN_A_TURN: u32 = 4096;

/// In a checked kernel, this many unused bytes lie on each side of a shared allocation.
pub(crate) const RED_ZONE: u64 = 1024;

/// One warp. A `u32` that is not said to be a number is a mask of lanes.
#[derive(Clone, Default, PartialEq)]
#[repr(C)]
pub(crate) struct Turn {
    /// The number in its block of lane 0.
    pub first_thread: u32,
    /// The lanes to run. Never empty when the kernel is entered.
    pub ready: u32,
    /// The lanes that had not exited when the turn began.
    pub live: u32,
    /// How many threads voted true at the last barrier.
    pub tally: u32,

    // A lane that stops adds itself to one of these five, or to none if it exits.
    pub at_warp: u32,
    pub at_barrier: u32,
    pub at_grid: u32,
    /// Waiting, in a loop, for an atomic to change.
    pub spinning: u32,
    pub paused: u32,
    /// The lanes that vote true at the barrier where they wait.
    pub votes: u32,

    /// The number of the probe at which each lane last stopped, or zero before it starts.
    pub probes: [u32; LANES],
    /// For a lane at a warp operation: its mask, with the kind of operation in the upper half.
    pub meetings: [u64; LANES],
    /// What each lane brings to its warp operation, and a copy made as the turn begins.
    pub offered: [u64; LANES],
    pub exchanged: [u64; LANES],
    /// The number of the lane that each shuffle reads.
    pub sources: [u32; LANES],
}

/// Tells the checker that a thread has reached a probe, and gives the address to use in place of `address`.
///
/// `detail` is the offset into private memory, what an exchange expects, or a shuffle's absent source.
pub(crate) type Hook =
    unsafe extern "C" fn(checker: *mut (), probe: u32, thread: u32, address: u64, detail: u64) -> u64;

/// What the scheduler and the checker need to know of a kernel.
#[derive(Default)]
pub(crate) struct Map {
    /// In the order of the text.
    pub probes: Vec<Probe>,
    /// Where each of the kernel's shared allocations lies in the scratch memory, if it is used.
    pub shared: Vec<Range<u64>>,
    pub slices: Vec<Slice>,
    pub has_grid_barrier: bool,
    pub spins: bool,
}

/// A slice among the parameters.
#[derive(SerBin, DeBin)]
pub struct Slice {
    /// Where its address lies in the parameter block.
    pub offset: usize,
    pub stride: u64,
    pub writable: bool,
}

/// A place where a thread can stop, or that the checker is told of.
#[derive(SerBin, DeBin)]
pub struct Probe {
    pub position: Position,
    pub event: Event,
}

impl Probe {
    pub fn access(&self) -> Option<Access> {
        if let Event::Access(access) = self.event { Some(access) } else { None }
    }
}

pub(crate) enum Event {
    Start,
    Access(Access),
    Fence(Ordering, Scope),
    /// A thread that gets to one of the probes `beyond` without stopping has gone round the barrier.
    Barrier {
        beyond: Vec<Range<u32>>,
    },
    GridBarrier,
    /// A call has returned, so the thread is back among the probes of the caller.
    Return,
    Warp(Warp),
    Loop {
        spins: bool,
    },
}

#[derive(Clone, Copy, SerBin, DeBin)]
pub struct Access {
    pub kind: AccessKind,
    pub extent: Extent,
    pub root: Root,
}

#[derive(Clone, Copy, SerBin, DeBin)]
pub enum AccessKind {
    Read,
    /// Of a whole value, padding included.
    Copy,
    Write,
    Atomic(Atomic),
}

/// The memory that an address was derived from.
#[derive(Clone, Copy, PartialEq, Eq, SerBin, DeBin)]
pub enum Root {
    /// An index into [`Map::slices`].
    Slice(u32),
    Shared(u32),
    DynamicShared,
    /// A local, a constant or a parameter's value, of this size.
    Private(u64),
    Unknown,
}
