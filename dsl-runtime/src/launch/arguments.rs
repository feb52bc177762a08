//! A launch's arguments, packed as the kernel takes them.

use super::spliced::Borrow;
use crate::compiler::abi::{Header, Word};
use crate::device::{Claim, Mode};
use crate::error::Error;
use crate::memory::DeviceSlice;
use crate::tree::{DeviceCopy, write_frozen};
use smallvec::SmallVec;
use std::panic::Location;

/// Below this, lengths and thread indices are `small`.
pub(super) const SMALL: u64 = 1 << 31;

pub(super) type ParameterBytes = SmallVec<[u8; 512]>;

/// A launch's arguments. Up to 16 slices and 512 bytes take no allocation.
pub struct Arguments<'a> {
    /// Starts with room for the [`Header`].
    pub(super) bytes: ParameterBytes,
    pub(super) claims: SmallVec<[Claim<'a>; 16]>,
    /// Those of the claims that no Rust borrow stands behind.
    pub(super) borrows: SmallVec<[Borrow<'a>; 8]>,
    /// The bitwise or of the slices' addresses, and of their lengths.
    pub(super) addresses: u64,
    pub(super) lengths: u64,
    /// The hash of the arguments that shape the code.
    pub(super) shaping: u128,
    /// The kernel's bound on its blocks.
    pub(crate) max_threads: Option<usize>,
    /// Where the program launches the kernel.
    pub(super) location: &'static Location<'static>,
    /// Why a slice cannot be used.
    pub(super) refusal: Option<Error>,
}

impl Default for Arguments<'_> {
    #[inline]
    fn default() -> Self {
        let bytes = SmallVec::from_slice(&[0; size_of::<Header>()]);
        Self {
            bytes,
            claims: SmallVec::new(),
            borrows: SmallVec::new(),
            addresses: 0,
            lengths: 0,
            shaping: 0,
            max_threads: None,
            location: Location::caller(),
            refusal: None,
        }
    }
}

impl<'a> Arguments<'a> {
    /// No arguments yet.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a value, for a parameter of type `T` or `&T`.
    #[inline(always)]
    pub fn value<T: DeviceCopy>(&mut self, value: &T) {
        if size_of::<T>() > 0 {
            let old_len = self.bytes.len();
            let start = old_len.next_multiple_of(align_of::<T>());
            let new_len = start + size_of::<T>();
            if self.bytes.capacity() < new_len {
                self.bytes.reserve(new_len - old_len);
            }
            // SAFETY: there is room, and the new bytes are zeroed. `resize` would take ten times as long.
            unsafe {
                let bytes = self.bytes.as_mut_ptr();
                if old_len < start {
                    bytes.add(old_len).write_bytes(0, start - old_len);
                }
                bytes.add(start).write_bytes(0, size_of::<T>());
                write_frozen(value, std::slice::from_raw_parts_mut(bytes.add(start), size_of::<T>()));
                self.bytes.set_len(new_len);
            }
        }
    }

    #[inline(always)]
    pub(super) fn note_dynamic_shared(&mut self, bytes: u32) {
        let start = Word::DYNAMIC_SHARED_BYTES.offset as usize;
        self.bytes[start..start + size_of::<u32>()].copy_from_slice(&bytes.to_le_bytes());
    }

    /// Keeps the launch from code that takes all its memory to be aligned.
    pub(super) fn note_misalignment(&mut self) {
        self.addresses |= 1;
    }

    /// Adds a slice that the kernel reads.
    #[inline]
    pub fn slice<T: DeviceCopy>(&mut self, slice: &'a DeviceSlice<T>) {
        self.claim(slice, Mode::Read);
    }

    /// Adds a slice that the kernel may write.
    #[inline]
    pub fn slice_mut<T: DeviceCopy>(&mut self, slice: &'a mut DeviceSlice<T>) {
        self.claim(slice, Mode::Update);
    }

    #[inline(always)]
    fn claim<T>(&mut self, slice: &'a DeviceSlice<T>, mode: Mode) {
        let (address, len) = (slice.address(), slice.len() as u64);
        self.value(&[address, len]);
        self.addresses |= address;
        self.lengths |= len;
        match slice.kernel_claim(mode) {
            Ok(claim) => self.claims.push(claim),
            Err(error) => _ = self.refusal.get_or_insert(error),
        }
    }
}

/// What the host passes for one of Terrane's own structs of slices.
///
/// # Safety
/// `push` adds what a kernel takes for each field of `Of`, in order.
pub unsafe trait Counterpart<'a> {
    /// The struct as the kernel sees it.
    type Of;

    /// Adds the fields.
    fn push(self, arguments: &mut Arguments<'a>);
}

/// A struct of slices or an alias of a reference, which can be a field of a struct of slices.
pub trait HasCounterpart {
    /// What the host passes.
    type Counterpart;
}
