//! The host's side of a tensor map.

use super::{Argument, Arguments, Counterpart, HasCounterpart};
use crate::backend::cuda::Tiling;
use crate::error::{Error, Result};
use crate::lang::Scalar;
use crate::lang::tensor::{Descriptor, TensorMap, TensorMapMut, Tile};
use crate::memory::DeviceSlice;
use std::fmt;

/// What the copy engine needs of a matrix's address and of its rows' stride.
const ALIGN: usize = 16;
/// The copy engine's coordinates are `i32`s.
const MOST_SIZE: usize = i32::MAX as usize;

/// What a launch takes for a [`TensorMap`] or a [`TensorMapMut`]. The launch reads or writes the slice, and is
/// ordered with other work as if it had been given that.
#[derive(Clone, Copy)]
pub struct TensorMapArgs<S> {
    descriptor: [u64; 16],
    slice: S,
}

impl<'a, T: Scalar> TensorMapArgs<&'a DeviceSlice<T>> {
    /// Describes `rows` rows of `cols` elements, each starting `stride` elements after the last.
    ///
    /// It is an error before sm_90, if the matrix is empty, has 2^31 rows or columns or does not fit the
    /// slice, or if the slice's address or the stride is not a multiple of 16 bytes.
    pub fn new(slice: &'a DeviceSlice<T>, rows: usize, cols: usize, stride: usize) -> Result<Self> {
        Ok(Self { descriptor: describe(slice, rows, cols, stride)?, slice })
    }
}

impl<'a, T: Scalar> TensorMapArgs<&'a mut DeviceSlice<T>> {
    /// As [`TensorMapArgs::new`], for writing. A row's length must be a multiple of 16 bytes too.
    pub fn new_mut(slice: &'a mut DeviceSlice<T>, rows: usize, cols: usize, stride: usize) -> Result<Self> {
        // The engine stores 16 bytes at a time, and would write past the end of a row.
        if !cols.wrapping_mul(size_of::<T>()).is_multiple_of(ALIGN) {
            let message =
                format!("a tensor map cannot write rows of {cols}: they must be a multiple of 16 bytes");
            return Err(Error::invalid(message));
        }
        Ok(Self { descriptor: describe(slice, rows, cols, stride)?, slice })
    }
}

fn describe<T: Scalar>(slice: &DeviceSlice<T>, rows: usize, cols: usize, stride: usize) -> Result<[u64; 16]> {
    let (address, len, element_bytes) = (slice.address(), slice.len(), size_of::<T>());
    let refuse = |why: &str| {
        Err(Error::invalid(format!("a tensor map cannot have {rows} rows of {cols}, {stride} apart: {why}")))
    };
    if [rows, cols, stride].iter().any(|size| !(1..=MOST_SIZE).contains(size)) {
        return refuse(&format!("each must be from 1 to {MOST_SIZE}"));
    } else if stride < cols {
        return refuse("they would overlap");
    } else if (rows - 1) * stride + cols > len {
        return refuse(&format!("the slice has {len} elements"));
    } else if !(stride * element_bytes).is_multiple_of(ALIGN) || !address.is_multiple_of(ALIGN as u64) {
        return refuse("each must start on a multiple of 16 bytes");
    } else if element_bytes > 8 {
        return refuse("an element has at most 8 bytes");
    }
    let tiling = Tiling {
        address,
        rounds_to_tf32: false,
        size: [cols as u64, rows as u64],
        stride_bytes: [element_bytes as u64, (stride * element_bytes) as u64],
        tile: [Tile::<T>::COLS as u32, Tile::<T>::ROWS as u32],
    };
    let device = slice.device();
    device.properties().require_sm_90("tensor maps")?;
    device.context().bound(|| tiling.encode(device.properties()))
}

impl<S: fmt::Debug> fmt::Debug for TensorMapArgs<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TensorMapArgs").field("slice", &self.slice).finish_non_exhaustive()
    }
}

// SAFETY: it pushes the two fields in order.
unsafe impl<'a, T: Scalar> Counterpart<'a> for TensorMapArgs<&'a DeviceSlice<T>> {
    type Of = TensorMap<'a, T>;

    fn push(self, arguments: &mut Arguments<'a>) {
        arguments.value(&Descriptor::new(self.descriptor));
        arguments.slice(self.slice);
    }
}

// SAFETY: as above.
unsafe impl<'a, T: Scalar> Counterpart<'a> for TensorMapArgs<&'a mut DeviceSlice<T>> {
    type Of = TensorMapMut<'a, T>;

    fn push(self, arguments: &mut Arguments<'a>) {
        arguments.value(&Descriptor::new(self.descriptor));
        arguments.slice_mut(self.slice);
    }
}

// SAFETY: `Counterpart` promises the same.
#[doc(hidden)]
unsafe impl<'a, S, Map> Argument<'a, Map> for TensorMapArgs<S>
where
    Self: Counterpart<'a, Of = Map>,
{
    fn push(self, arguments: &mut Arguments<'a>) {
        Counterpart::push(self, arguments);
    }
}

impl<'a, T> HasCounterpart for TensorMap<'a, T> {
    type Counterpart = TensorMapArgs<&'a DeviceSlice<T>>;
}

impl<'a, T> HasCounterpart for TensorMapMut<'a, T> {
    type Counterpart = TensorMapArgs<&'a mut DeviceSlice<T>>;
}
