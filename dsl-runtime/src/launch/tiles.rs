//! The host's side of matrices that a kernel reads and writes in tiles.

use std::fmt;

use super::{Argument, Arguments, Counterpart, HasCounterpart};
use crate::backend::cuda::Tiling;
use crate::error::{Error, Result};
use crate::lang::tensor::Descriptor;
use crate::lang::tile::{
    Element, Geometry, LINE_BYTES, MOST_COORDINATE, Tf32, Tiles, TilesMut, WARP_ROWS, is_tf32,
};
use crate::memory::DeviceSlice;

/// What the copy engine and `cp.async` need of each row's address.
const ALIGN: usize = 16;
/// The copy engine's strides have 40 bits.
const MOST_STRIDE_BYTES: usize = (1 << 40) - 1;

/// How a slice holds a batch of row-major matrices. Strides count elements.
///
/// ```
/// use terrane::tile::Layout;
///
/// // 12 heads of 64, side by side in each of 100 rows, in each of 8 sequences.
/// let heads = Layout::new(100, 64).row_stride(768).batches([8, 12]).batch_strides([100 * 768, 64]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Layout {
    rows: usize,
    cols: usize,
    row_stride: usize,
    batches: [usize; 2],
    batch_strides: Option<[usize; 2]>,
}

/// What a launch takes for [`Tiles`] or [`TilesMut`]. The launch reads or writes the slice, as if it had been given that.
#[derive(Clone, Copy)]
pub struct TilesArgs<S, const R: usize, const C: usize> {
    geometry: Geometry,
    slice: S,
}

impl Layout {
    /// One matrix with no gaps.
    pub fn new(rows: usize, cols: usize) -> Self {
        Self { rows, cols, row_stride: cols, batches: [1, 1], batch_strides: None }
    }

    /// Sets the distance from each row's start to the next's.
    pub fn row_stride(self, row_stride: usize) -> Self {
        Self { row_stride, ..self }
    }

    /// Sets the number of matrices along two axes. By default each follows the last, with the second axis varying faster.
    pub fn batches(self, batches: [usize; 2]) -> Self {
        Self { batches, ..self }
    }

    /// Sets the distance between matrices along each axis. Zero repeats one matrix.
    pub fn batch_strides(self, strides: [usize; 2]) -> Self {
        Self { batch_strides: Some(strides), ..self }
    }

    /// The argument for a parameter of type [`Tiles`]. It is an error if the slice is too short.
    pub fn of<T: Element, const R: usize, const C: usize>(
        self,
        slice: &DeviceSlice<T>,
    ) -> Result<TilesArgs<&DeviceSlice<T>, R, C>> {
        Ok(TilesArgs { geometry: self.geometry(slice)?, slice })
    }

    /// The argument for a parameter of type [`TilesMut`]. It is also an error if two elements may be in one place.
    pub fn of_mut<T: Element, const R: usize, const C: usize>(
        self,
        slice: &mut DeviceSlice<T>,
    ) -> Result<TilesArgs<&mut DeviceSlice<T>, R, C>> {
        let mut geometry = self.geometry(slice)?;
        if self.may_overlap() {
            return Err(Error::invalid(format!("{self} cannot be written, as their elements would overlap")));
        }
        // The engine stores 16 bytes at a time, and would write past the end of a row.
        geometry.is_aligned &= (self.cols * size_of::<T>()).is_multiple_of(ALIGN);
        Ok(TilesArgs { geometry, slice })
    }

    /// How many elements a slice needs, or `None` if no slice is that long.
    pub fn span(&self) -> Option<usize> {
        if self.is_empty() {
            return Some(0);
        }
        self.axes()
            .into_iter()
            .try_fold(1, |span: usize, (len, stride)| span.checked_add((len - 1).checked_mul(stride)?))
    }

    /// Whether two elements may be in one place: some axis does not step over all that the finer ones cover.
    pub fn may_overlap(&self) -> bool {
        let mut axes = self.axes();
        axes.sort_unstable_by_key(|&(_, stride)| stride);
        let mut covered: usize = 1;
        for (len, stride) in axes.into_iter().filter(|&(len, _)| len > 1) {
            if stride < covered {
                return !self.is_empty();
            }
            covered = covered.saturating_add((len - 1).saturating_mul(stride));
        }
        false
    }

    fn is_empty(&self) -> bool {
        self.axes().iter().any(|&(len, _)| len == 0)
    }

    fn strides(&self) -> [usize; 2] {
        let matrix = self.rows.saturating_mul(self.row_stride);
        self.batch_strides.unwrap_or([matrix.saturating_mul(self.batches[1]), matrix])
    }

    /// The length and the stride of each, from the columns outwards.
    fn axes(&self) -> [(usize, usize); 4] {
        let strides = self.strides();
        [
            (self.cols, 1),
            (self.rows, self.row_stride),
            (self.batches[1], strides[1]),
            (self.batches[0], strides[0]),
        ]
    }

    fn geometry<T: Element>(&self, slice: &DeviceSlice<T>) -> Result<Geometry> {
        if self.span().is_none_or(|span| span > slice.len()) {
            return Err(Error::invalid(format!("{self} do not fit a slice of {} elements", slice.len())));
        }
        // The stride of an axis of one does not matter, so it must not spoil the alignment.
        let [_, row_stride, inner, outer] = self.axes().map(|(len, stride)| if len > 1 { stride } else { 0 });
        let is_aligned = |stride: usize| {
            let bytes = stride.saturating_mul(size_of::<T>());
            bytes.is_multiple_of(ALIGN) && bytes <= MOST_STRIDE_BYTES
        };
        let suits_engine = !self.is_empty()
            && size_of::<T>() <= 8
            && self.axes().iter().all(|&(len, _)| len <= MOST_COORDINATE)
            && (self.rows == 1 || row_stride >= self.cols);
        Ok(Geometry {
            rows: self.rows,
            cols: self.cols,
            row_stride,
            batches: self.batches,
            batch_strides: [outer, inner],
            is_aligned: suits_engine
                && slice.address().is_multiple_of(ALIGN as u64)
                && [row_stride, inner, outer].into_iter().all(is_aligned),
        })
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows of {}, {} apart,", self.rows, self.cols, self.row_stride)?;
        if self.batches != [1, 1] {
            write!(f, " in batches of {:?} that are {:?} apart,", self.batches, self.strides())?;
        }
        Ok(())
    }
}

impl Tf32 {
    /// The same elements, to be multiplied on tensor cores.
    pub fn slice(slice: &DeviceSlice<f32>) -> &DeviceSlice<Self> {
        // SAFETY: both slices have one layout, and a `Tf32` is any `f32`.
        unsafe { &*(std::ptr::from_ref(slice) as *const DeviceSlice<Self>) }
    }
}

/// Adds all of a parameter's fields but its slice. The copy engine is to move `tile_rows` at once.
fn push_description<T: Element>(
    arguments: &mut Arguments<'_>,
    geometry: Geometry,
    slice: &DeviceSlice<T>,
    tile_rows: usize,
) {
    let device = slice.device();
    let mut words = [0; 16];
    if !geometry.is_aligned {
        arguments.note_misalignment();
    } else if device.properties().capability == Some((9, 0)) {
        match device
            .context()
            .bound(|| tiling::<T>(geometry, slice.address(), tile_rows).encode(device.properties()))
        {
            Ok(encoded) => words = encoded,
            Err(error) => _ = arguments.refusal.get_or_insert(error),
        }
    }
    arguments.value(&Descriptor::new(words));
    arguments.value(&geometry);
}

fn tiling<T: Element>(geometry: Geometry, address: u64, tile_rows: usize) -> Tiling<4> {
    let Geometry { rows, cols, row_stride, batches: [outers, inners], batch_strides: [outer, inner], .. } =
        geometry;
    // An axis with no stride has one element as far as the engine knows, and any stride will do for it.
    let axis =
        |len: usize, stride: usize| if stride == 0 { (1, ALIGN) } else { (len, stride * size_of::<T>()) };
    let axes = [(cols, size_of::<T>()), axis(rows, row_stride), axis(inners, inner), axis(outers, outer)];
    Tiling {
        address,
        rounds_to_tf32: is_tf32::<T>(),
        size: axes.map(|(len, _)| len as u64),
        stride_bytes: axes.map(|(_, bytes)| bytes as u64),
        // A kernel whose tiles the engine cannot move has no code that asks it to.
        tile: [LINE_BYTES / size_of::<T>(), tile_rows.clamp(1, 256), 1, 1].map(|side| side as u32),
    }
}

impl<S: fmt::Debug, const R: usize, const C: usize> fmt::Debug for TilesArgs<S, R, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TilesArgs").field("slice", &self.slice).finish_non_exhaustive()
    }
}

// SAFETY: it pushes the three fields in order, and the geometry was checked against the slice.
unsafe impl<'a, T: Element, const R: usize, const C: usize> Counterpart<'a>
    for TilesArgs<&'a DeviceSlice<T>, R, C>
{
    type Of = Tiles<'a, T, R, C>;

    fn push(self, arguments: &mut Arguments<'a>) {
        push_description(arguments, self.geometry, self.slice, R);
        arguments.slice(self.slice);
    }
}

// SAFETY: as above.
unsafe impl<'a, T: Element, const R: usize, const C: usize> Counterpart<'a>
    for TilesArgs<&'a mut DeviceSlice<T>, R, C>
{
    type Of = TilesMut<'a, T, R, C>;

    fn push(self, arguments: &mut Arguments<'a>) {
        push_description(arguments, self.geometry, self.slice, WARP_ROWS);
        arguments.slice_mut(self.slice);
    }
}

// SAFETY: `Counterpart` promises the same.
#[doc(hidden)]
unsafe impl<'a, S, Parameter, const R: usize, const C: usize> Argument<'a, Parameter> for TilesArgs<S, R, C>
where
    Self: Counterpart<'a, Of = Parameter>,
{
    fn push(self, arguments: &mut Arguments<'a>) {
        Counterpart::push(self, arguments);
    }
}

impl<'a, T, const R: usize, const C: usize> HasCounterpart for Tiles<'a, T, R, C> {
    type Counterpart = TilesArgs<&'a DeviceSlice<T>, R, C>;
}

impl<'a, T, const R: usize, const C: usize> HasCounterpart for TilesMut<'a, T, R, C> {
    type Counterpart = TilesArgs<&'a mut DeviceSlice<T>, R, C>;
}
