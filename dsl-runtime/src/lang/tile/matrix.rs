//! The kernel parameters from which tiles are loaded, and to which they are stored.

use terrane_macros::{DeviceType, in_launch, twin};

use super::block::agree_on;
use super::element::Element;
use super::store::WindowMut;
use super::window::Window;
use crate::lang::intrinsics::{offset, wrapping_add, wrapping_mul};
use crate::lang::tensor::Descriptor;

/// How a slice holds its matrices. The host has checked that they fit it.
#[derive(Clone, Copy, Debug, DeviceType)]
#[repr(C)]
pub struct Geometry {
    pub rows: usize,
    pub cols: usize,
    pub row_stride: usize,
    pub batches: [usize; 2],
    pub batch_strides: [usize; 2],
    /// Whether each row starts on a multiple of 16 bytes, and the copy engine could describe them all.
    pub is_aligned: bool,
}

/// A kernel's parameter: a batch of strided matrices, which are read in tiles of `R` by `C`.
///
/// The launch takes [`Layout::of`](crate::tile::Layout::of) a slice.
#[derive(Clone, Copy, DeviceType)]
pub struct Tiles<'a, T, const R: usize, const C: usize> {
    descriptor: &'a Descriptor,
    geometry: &'a Geometry,
    elements: &'a [T],
}

/// The same for matrices that are written too. The launch takes [`Layout::of_mut`](crate::tile::Layout::of_mut).
#[derive(DeviceType)]
pub struct TilesMut<'a, T, const R: usize, const C: usize> {
    descriptor: &'a Descriptor,
    geometry: &'a Geometry,
    elements: &'a mut [T],
}

#[twin]
fn window<'a, T: Element, const R: usize, const C: usize>(
    descriptor: &'a Descriptor,
    geometry: &'a Geometry,
    elements: *const T,
    [outer, inner]: [usize; 2],
    [top, left]: [usize; 2],
) -> Window<'a, T, R, C> {
    let [outers, inners] = geometry.batches;
    let [outer_stride, inner_stride] = geometry.batch_strides;
    agree_on(outer | inner | top | left);
    require!(
        outer < outers,
        "index out of bounds: there are {} outer batches but the index is {}",
        outers,
        outer
    );
    require!(
        inner < inners,
        "index out of bounds: there are {} inner batches but the index is {}",
        inners,
        inner
    );
    let first = wrapping_add(wrapping_mul(outer, outer_stride), wrapping_mul(inner, inner_stride));
    Window {
        descriptor,
        geometry,
        matrix: offset(elements, first),
        // The copy engine sees a batch that is broadcast as a single matrix.
        outer: if outer_stride == 0 { 0 } else { outer as u32 },
        inner: if inner_stride == 0 { 0 } else { inner as u32 },
        top,
        left,
        rows: geometry.rows,
        cols: geometry.cols,
        is_cut: false,
    }
}

macro_rules! sizes {
    ($($tiles:ident)*) => {$(
        #[in_launch("a tile")]
        impl<T: Element, const R: usize, const C: usize> $tiles<'_, T, R, C> {
            /// The rows of each matrix.
            pub fn rows(&self) -> usize {
                self.geometry.rows
            }

            /// The columns of each matrix.
            pub fn cols(&self) -> usize {
                self.geometry.cols
            }

            /// The number of matrices along each of the batch's two axes.
            pub fn batches(&self) -> [usize; 2] {
                self.geometry.batches
            }
        }
    )*};
}
sizes!(Tiles TilesMut);

#[in_launch("a tile")]
impl<'a, T: Element, const R: usize, const C: usize> Tiles<'a, T, R, C> {
    /// The tile of one matrix whose first element is at `corner`, a row and a column. It may reach past the matrix's
    /// edges, or lie wholly outside. An index out of the batch's range is a fault.
    pub fn at(&self, batch: [usize; 2], corner: [usize; 2]) -> Window<'a, T, R, C> {
        window(self.descriptor, self.geometry, self.elements.as_ptr(), batch, corner)
    }
}

#[in_launch("a tile")]
impl<T: Element, const R: usize, const C: usize> TilesMut<'_, T, R, C> {
    /// As [`Tiles::at`].
    pub fn at(&mut self, batch: [usize; 2], corner: [usize; 2]) -> WindowMut<'_, T, R, C> {
        WindowMut { window: window(self.descriptor, self.geometry, self.elements.as_ptr(), batch, corner) }
    }
}
