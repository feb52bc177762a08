//! Copies, fills and prefetches that are queued on a stream.

use super::slice::DeviceSlice;
use crate::backend::{Op, Space};
use crate::device::observer::{self, Work};
use crate::device::{Claim, Mode, Stream};
use crate::error::{Error, Result};
use crate::tree::{DeviceCopy, write_frozen};
use smallvec::{SmallVec, smallvec};

type Ops = SmallVec<[Op<'static>; 2]>;

pub(super) fn require_same_len(to: usize, from: usize) -> Result<()> {
    if to != from {
        return Err(Error::invalid(format!("cannot copy {from} elements to a slice of {to}")));
    }
    Ok(())
}

/// Cuts `0..bytes` at `cuts`, and gives each piece's offset and length.
pub(super) fn pieces(bytes: usize, cuts: impl Iterator<Item = usize>) -> impl Iterator<Item = (u64, usize)> {
    let mut ends: SmallVec<[usize; 4]> = cuts.filter(|&cut| cut < bytes).chain([bytes]).collect();
    ends.sort_unstable();
    let pieces =
        ends.into_iter().scan(0, |start, end| Some((*start as u64, end - std::mem::replace(start, end))));
    pieces.filter(|&(_, bytes)| bytes > 0)
}

impl<T: DeviceCopy> DeviceSlice<T> {
    /// Queues a copy of `source`, which must be as long. Either side may be device, managed or pinned
    /// memory. The host does not wait, and the copy may overlap with other streams' kernels.
    #[track_caller]
    pub fn copy_from(&mut self, on: &impl AsRef<Stream>, source: &DeviceSlice<T>) -> Result<()> {
        self.copy_as(on.as_ref(), source, Work::Copy(T::__describe))
    }

    /// `work` is what an observer is to see.
    #[track_caller]
    pub(super) fn copy_as(&mut self, on: &Stream, source: &DeviceSlice<T>, work: Work<'_>) -> Result<()> {
        let claims = [source.claim(Mode::Read)?, self.claim(self.overwrite())?];
        require_same_len(self.len(), source.len())?;
        let (to, from) = (self.address(), source.address());
        let ops: Ops = pieces(self.bytes(), self.seams().chain(source.seams()))
            .map(|(at, bytes)| Op::Copy { to: to + at, from: from + at, bytes })
            .collect();
        let is_within_host = self.storage().space == Space::Pinned && source.storage().space == Space::Pinned;
        // SAFETY: the claims cover both slices, and the `&mut` keeps them apart.
        let queue = || unsafe { transfer(on, &claims, &ops, is_within_host) };
        observer::observed(Some(on), work, &claims, queue)
    }

    /// Queues setting every element to `value`.
    #[track_caller]
    pub fn fill(&mut self, on: &impl AsRef<Stream>, value: T) -> Result<()> {
        let mut bytes: SmallVec<[u8; 16]> = smallvec![0; size_of::<T>()];
        write_frozen(&value, &mut bytes);
        self.fill_bytes(on.as_ref(), &bytes)
    }

    /// `pattern` is one element, or one byte.
    #[track_caller]
    pub(crate) fn fill_bytes(&mut self, stream: &Stream, pattern: &[u8]) -> Result<()> {
        let claim = self.kernel_claim(self.overwrite())?;
        let mut ops = Ops::new();
        for (at, bytes) in pieces(self.bytes(), self.seams()) {
            let mut shifted = SmallVec::<[u8; 16]>::from_slice(pattern);
            shifted.rotate_left(at as usize % pattern.len());
            repeat(&shifted, self.address() + at, bytes, &mut ops);
        }
        // SAFETY: the operations stay inside the slice.
        let queue = || unsafe { transfer(stream, &[claim], &ops, self.storage().space == Space::Pinned) };
        observer::observed(Some(stream), Work::Fill(pattern), &[claim], queue)
    }

    /// Queues moving managed memory to the device, so that kernels do not fault it in page by page.
    /// Other memory stays where it is.
    pub fn prefetch(&self, on: &impl AsRef<Stream>) -> Result<()> {
        self.migrate(on.as_ref(), false)
    }

    /// As [`DeviceSlice::prefetch`], to the host.
    pub fn prefetch_to_host(&self, on: &impl AsRef<Stream>) -> Result<()> {
        self.migrate(on.as_ref(), true)
    }

    fn migrate(&self, stream: &Stream, to_host: bool) -> Result<()> {
        let claim = self.claim(Mode::Read)?;
        if self.storage().space != Space::Managed || self.bytes() == 0 || stream.is_recording() {
            return Ok(());
        }
        let backend = &stream.context().backend;
        // SAFETY: the claim covers the memory.
        stream
            .ordered(&[claim], |raw| unsafe { backend.prefetch(raw, self.address(), self.bytes(), to_host) })
    }

    /// The offsets at which a transfer must be cut.
    pub(super) fn seams(&self) -> impl Iterator<Item = usize> {
        self.storage()
            .seams()
            .iter()
            .filter_map(|seam| seam.checked_sub(self.address()))
            .map(|at| at as usize)
    }
}

/// Queues copies and fills, and does not wait for them.
///
/// The driver makes its caller wait for a copy from host memory to host memory, except in a graph. So such
/// a copy is queued as host work.
///
/// # Safety
/// The claims cover all that `ops` touch. If `is_within_host`, that is all pinned memory.
unsafe fn transfer(
    stream: &Stream,
    claims: &[Claim<'_>],
    ops: &[Op<'_>],
    is_within_host: bool,
) -> Result<()> {
    let backend = &stream.context().backend;
    if !is_within_host || stream.is_recording() || backend.properties().ordinal.is_none() {
        // SAFETY: the caller's promise.
        return unsafe { stream.transfer(claims, ops) };
    }
    backend.check()?;
    // SAFETY: the caller's promise, and the claims keep the memory until the work has ended.
    let submit = |raw, op| unsafe {
        let Op::Copy { to, from, bytes } = op else { return backend.submit(raw, op) };
        let copy = move || (to as *mut u8).copy_from_nonoverlapping(from as *const u8, bytes);
        backend.submit_host_work(raw, Box::new(copy))
    };
    stream.ordered(claims, |raw| ops.iter().try_for_each(|&op| submit(raw, op)))
}

/// Adds what repeats `pattern` over `bytes` bytes from `to`.
fn repeat(pattern: &[u8], to: u64, bytes: usize, ops: &mut Ops) {
    let word = |at: usize, width: usize| {
        (0..width).map(|byte| u32::from(pattern[(at + byte) % pattern.len()]) << (8 * byte)).sum::<u32>()
    };
    let divides = |width: usize, size: usize| (to as usize | bytes | size).is_multiple_of(width);
    let repeats = |width: &usize| (0..pattern.len()).all(|at| word(at, 1) == word(at + width, 1));
    if let Some(width) = [1, 2, 4].into_iter().filter(|&width| divides(width, 0)).find(repeats) {
        return ops.push(Op::Fill { to, value: word(0, width), width, count: bytes / width });
    }
    // The driver has no wider fill. So write one element, and keep doubling what is written.
    let width = if divides(4, pattern.len()) { 4 } else { 1 };
    let mut done = pattern.len().min(bytes);
    ops.extend((0..done).step_by(width).map(|at| Op::Fill {
        to: to + at as u64,
        value: word(at, width),
        width,
        count: 1,
    }));
    while done < bytes {
        let more = done.min(bytes - done);
        ops.push(Op::Copy { to: to + done as u64, from: to, bytes: more });
        done += more;
    }
}
