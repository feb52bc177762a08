//! What a piece of work says that it does to memory.

use super::context::Context;
use super::tracker::Tracker;
use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

/// Memory that work can use.
pub(crate) trait Memory: Any + Send + Sync {
    fn context(&self) -> &Context;
    fn tracker(&self) -> &Tracker;
    fn share(&self) -> Arc<dyn Memory>;
    /// The addresses that it keeps allocated, or `None` if it only views another's memory.
    fn owned_range(&self) -> Option<Range<u64>>;
}

/// It fills a word, as a copy of a [`Touch`] with padding would stall on its own stores in every launch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u64)]
pub(crate) enum Mode {
    Read,
    /// May read and write.
    Update,
    /// Writes every byte of a view, and reads none.
    Overwrite,
    /// Writes every byte of a buffer, and reads none.
    Replace,
}

/// The addresses from `start` up to `end`, and what is done to them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Touch {
    pub start: u64,
    pub end: u64,
    pub mode: Mode,
}

impl Touch {
    /// Conflicts with every use.
    pub const ALL: Self = Self { start: 0, end: u64::MAX, mode: Mode::Update };

    /// All of a buffer that has no bytes. Unlike an empty view, it carries a fault as any buffer does.
    pub fn empty_buffer(mode: Mode) -> Self {
        Self { start: 0, end: 0, mode }
    }

    /// The range under which it is tracked, if any. An empty buffer counts as one byte that no memory has.
    #[inline]
    pub(super) fn tracked(self) -> Option<Self> {
        if self.start < self.end {
            return Some(self);
        }
        (self.end == 0).then_some(Self { end: 1, ..self })
    }

    #[inline]
    pub fn writes(self) -> bool {
        self.mode != Mode::Read
    }

    #[inline]
    pub fn reads(self) -> bool {
        matches!(self.mode, Mode::Read | Mode::Update)
    }

    #[inline]
    pub(super) fn conflicts(self, other: Self) -> bool {
        (self.writes() || other.writes()) && self.start.max(other.start) < self.end.min(other.end)
    }

    #[inline]
    pub fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// One piece of work's use of one piece of memory.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    pub memory: &'a dyn Memory,
    /// The memory's, at hand without a dynamic call.
    pub context: &'a Context,
    pub tracker: &'a Tracker,
    pub touch: Touch,
}

impl<'a> Claim<'a> {
    #[inline(always)]
    pub fn new(memory: &'a dyn Memory, touch: Touch) -> Self {
        Self { memory, context: memory.context(), tracker: memory.tracker(), touch }
    }

    /// Tells its memory from all other, and gives the order in which to take the locks of several.
    pub fn memory_address(&self) -> usize {
        std::ptr::from_ref(self.memory).addr()
    }

    pub fn conflicts(&self, other: &Claim<'_>) -> bool {
        self.memory_address() == other.memory_address() && self.touch.conflicts(other.touch)
    }
}
