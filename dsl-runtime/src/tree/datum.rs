//! Values apart from any layout: constants on their way to a device, and printed values on their way back.

use std::borrow::Cow;
use std::mem::ManuallyDrop;

use super::{DeviceCopy, DeviceType};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Datum {
    /// A scalar's bits, zero-extended.
    Bits(u128),
    /// The fields of a struct or tuple, or the elements of an array or slice.
    Fields(Vec<Datum>),
    /// A variant's place in its enum, and its fields.
    Variant(usize, Vec<Datum>),
    Reference(Box<Datum>),
    /// A closure or a host address, which cannot cross.
    Opaque,
    /// The elements of an array, slice or string of scalars, which may be long, as they lie in memory.
    Scalars {
        size: u8,
        bytes: Box<[u8]>,
    },
}

impl Datum {
    /// The scalar that these bytes hold.
    pub(crate) fn scalar(bytes: &[u8]) -> Self {
        Self::Bits(little_endian(bytes))
    }

    /// The same value, with [`Self::Fields`] in place of [`Self::Scalars`].
    pub(crate) fn unpacked(&self) -> Cow<'_, Self> {
        let Self::Scalars { size, bytes } = self else { return Cow::Borrowed(self) };
        let elements = bytes.chunks(usize::from(*size)).map(Self::scalar);
        Cow::Owned(Self::Fields(elements.collect()))
    }

    pub fn bits(&self) -> Option<u128> {
        match self {
            Self::Bits(bits) => Some(*bits),
            _ => None,
        }
    }

    /// The variant's place, which is 0 for what is no enum, and the fields.
    pub fn parts(&self) -> Option<(usize, &[Datum])> {
        match self {
            Self::Fields(fields) => Some((0, fields)),
            Self::Variant(index, fields) => Some((*index, fields)),
            _ => None,
        }
    }
}

/// The number that at most 16 bytes hold.
pub(super) fn little_endian(bytes: &[u8]) -> u128 {
    let mut padded = [0; size_of::<u128>()];
    padded[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(padded)
}

/// Owns what decoded references point at. It frees memory and drops no values.
#[derive(Default)]
pub struct Arena {
    allocations: Vec<ArenaAllocation>,
}

struct ArenaAllocation {
    start: *mut u8,
    len: usize,
    free: unsafe fn(*mut u8, usize),
}

impl Arena {
    pub fn keep<T>(&mut self, value: T) -> Option<*mut T> {
        Some(self.keep_slice(vec![value]).cast())
    }

    pub(super) fn keep_slice<T>(&mut self, values: Vec<T>) -> *mut [T] {
        unsafe fn free<T>(start: *mut u8, len: usize) {
            let values = std::ptr::slice_from_raw_parts_mut(start.cast::<ManuallyDrop<T>>(), len);
            // SAFETY: the caller passes the parts of the box below, once.
            drop(unsafe { Box::from_raw(values) });
        }
        let values = Box::into_raw(values.into_boxed_slice());
        self.allocations.push(ArenaAllocation { start: values.cast(), len: values.len(), free: free::<T> });
        values
    }

    /// Decodes a value.
    ///
    /// # Safety
    /// Whatever lifetimes `T` names, the value is not used after the arena is dropped.
    pub unsafe fn take<T: DeviceType>(&mut self, datum: &Datum) -> Option<T> {
        // SAFETY: `__decode` gives a valid value that nothing else reads.
        unsafe { T::__decode(datum, self).map(|value| value.read()) }
    }
}

impl Drop for ArenaAllocation {
    fn drop(&mut self) {
        // SAFETY: `keep_slice` made these parts together.
        unsafe { (self.free)(self.start, self.len) }
    }
}

/// Copies a value to `bytes`, which are exactly as many as it has. Its padding becomes arbitrary bytes.
#[inline]
pub(crate) fn write_frozen<T: DeviceCopy>(value: &T, bytes: &mut [u8]) {
    assert_eq!(bytes.len(), size_of::<T>());
    let to = bytes.as_mut_ptr();
    // SAFETY: the sizes agree. The compiler must take the assembly to have written all of `bytes`, which
    // ends the uninitialised state of the padding.
    unsafe {
        to.copy_from_nonoverlapping(std::ptr::from_ref(value).cast(), size_of::<T>());
        std::arch::asm!("/* {0} */", in(reg) to, options(nostack, preserves_flags));
    }
}
