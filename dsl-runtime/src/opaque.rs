//! Another crate's plain data, as bytes that kernels can move and included code can use.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, TransparentWrapper, Zeroable};

use crate::tree::{Arena, Datum, Description, DeviceCopy, DeviceType, FieldDescription, Shape};

/// Lets any [`Pod`] type lie in a buffer, be an argument of a kernel, and be passed to included code.
///
/// Marked code can only move it. The host and [included code](crate::include_module) reach the value by `.0` or
/// through `Deref`.
///
/// ```
/// use terrane::Opaque;
///
/// let colours: [[u8; 3]; 2] = [[255, 0, 0], [0, 128, 0]];
/// let buffer = terrane::Device::open()?.upload(Opaque::wrap_slice(&colours))?;
/// assert_eq!(Opaque::peel_slice(&buffer.to_vec()?), colours);
/// # Ok::<(), terrane::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(transparent)]
pub struct Opaque<T>(pub T);

impl<T> Opaque<T> {
    /// The same elements, wrapped.
    pub fn wrap_slice(values: &[T]) -> &[Self] {
        TransparentWrapper::wrap_slice(values)
    }

    /// The same elements, unwrapped.
    pub fn peel_slice(values: &[Self]) -> &[T] {
        TransparentWrapper::peel_slice(values)
    }

    /// As [`Self::peel_slice`], for writing.
    pub fn peel_slice_mut(values: &mut [Self]) -> &mut [T] {
        TransparentWrapper::peel_slice_mut(values)
    }
}

impl<T> Deref for Opaque<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Opaque<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

// SAFETY: it is a transparent wrapper.
unsafe impl<T> TransparentWrapper<T> for Opaque<T> {}
// SAFETY: it has the bytes of a `T`.
unsafe impl<T: Zeroable> Zeroable for Opaque<T> {}
// SAFETY: it has the bytes of a `T`.
unsafe impl<T: Pod> Pod for Opaque<T> {}

// SAFETY: a `Pod` is its bytes, with no padding.
unsafe impl<T: Pod> DeviceType for Opaque<T> {
    fn __describe() -> Description {
        let bytes = || Description::of::<Bytes<T>>(Shape::Array(u8::__describe, size_of::<T>()));
        Description::of::<Self>(Shape::Struct(vec![FieldDescription { name: "bytes", ty: bytes, offset: 0 }]))
    }

    fn __encode(&self) -> Datum {
        Datum::Fields(vec![Datum::Scalars { size: 1, bytes: bytemuck::bytes_of(self).into() }])
    }

    unsafe fn __decode(datum: &Datum, arena: &mut Arena) -> Option<*mut Self> {
        let (_, [bytes]) = datum.parts()? else { return None };
        let bytes: Option<Vec<_>> =
            bytes.unpacked().parts()?.1.iter().map(|byte| Some(byte.bits()? as u8)).collect();
        arena.keep(bytemuck::try_pod_read_unaligned::<Self>(&bytes?).ok()?)
    }
}

/// Stands for `[u8; size_of::<T>()]`, which generic code cannot write.
#[repr(C, packed)]
struct Bytes<T>(T);

// SAFETY: every bit pattern is a `Pod`, and one holds no references.
unsafe impl<T: Pod + Send + Sync> DeviceCopy for Opaque<T> {
    const __ALWAYS_VALID: bool = true;
}
