//! Slices seen as matrices and volumes.

use std::ops::{Index, IndexMut};

use terrane_macros::{DeviceType, library, twin};

use super::intrinsics::{offset, transmute, wrapping_add, wrapping_mul};
use super::require;
use crate::tree::DeviceType;

/// A slice as rows of equal length, indexed by `[row, col]`. `S` is `&[T]` or `&mut [T]`.
///
/// Each index is checked against its own axis, so a column past the end faults instead of reaching the
/// next row.
///
/// ```
/// use terrane::{Matrix, prelude::*};
///
/// #[kernel]
/// fn transpose(x: &[f32], y: &mut [f32], rows: usize, cols: usize) {
///     let (x, mut y) = (Matrix::new(x, rows, cols), Matrix::new_mut(y, cols, rows));
///     let (row, col) = (global_idx().y, global_idx().x);
///     if row < rows && col < cols {
///         y[[col, row]] = x[[row, col]];
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Matrix<S> {
    data: S,
    rows: usize,
    cols: usize,
}

/// A slice as layers of matrices, indexed by `[layer, row, col]`. See [`Matrix`].
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Volume<S> {
    data: S,
    layers: usize,
    rows: usize,
    cols: usize,
}

#[library]
#[track_caller]
fn require_room(needed: usize, len: usize) {
    require!(
        needed <= len && needed != usize::MAX,
        "a view of {} elements does not fit a slice of {}",
        needed,
        len
    );
}

#[track_caller]
fn element<T>(data: &[T], row: usize, cols: usize, col: usize) -> &T {
    &data[row * cols + col]
}

#[track_caller]
fn element_mut<T>(data: &mut [T], row: usize, cols: usize, col: usize) -> &mut T {
    &mut data[row * cols + col]
}

/// The view's checks have shown that the element is there.
#[twin]
fn element<T>(data: &[T], row: usize, cols: usize, col: usize) -> &T {
    transmute(offset(data.as_ptr(), wrapping_add(wrapping_mul(row, cols), col)))
}

#[twin]
fn element_mut<T>(data: &mut [T], row: usize, cols: usize, col: usize) -> &mut T {
    transmute(element(data, row, cols, col))
}

#[library]
impl<S> Matrix<S> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The length of each row.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The row and the column, once they are checked.
    #[track_caller]
    fn row_of(&self, [row, col]: [usize; 2]) -> (usize, usize) {
        require!(row < self.rows, "index out of bounds: there are {} rows but the row is {}", self.rows, row);
        require!(
            col < self.cols,
            "index out of bounds: there are {} columns but the column is {}",
            self.cols,
            col
        );
        (row, col)
    }
}

#[library]
impl<S> Volume<S> {
    /// The number of layers.
    pub fn layers(&self) -> usize {
        self.layers
    }

    /// The number of rows in each layer.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The length of each row.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The row among those of all layers, and the column, once the indices are checked.
    #[track_caller]
    fn row_of(&self, [layer, row, col]: [usize; 3]) -> (usize, usize) {
        require!(
            layer < self.layers,
            "index out of bounds: there are {} layers but the layer is {}",
            self.layers,
            layer
        );
        let (row, col) = Matrix { data: (), rows: self.rows, cols: self.cols }.row_of([row, col]);
        (layer.wrapping_mul(self.rows).wrapping_add(row), col)
    }
}

macro_rules! views {
    ($($view:ident [$axes:literal] ($($size:ident)*) $elements:expr;)*) => {$(
        views!(@over $view [$axes] ($($size)*) $elements, new, &'a [T]);
        views!(@over $view [$axes] ($($size)*) $elements, new_mut, &'a mut [T]);

        #[library]
        impl<T: DeviceType> IndexMut<[usize; $axes]> for $view<&mut [T]> {
            #[track_caller]
            fn index_mut(&mut self, index: [usize; $axes]) -> &mut T {
                let (row, col) = self.row_of(index);
                element_mut(self.data, row, self.cols, col)
            }
        }
    )*};
    (@over $view:ident [$axes:literal] ($($size:ident)*) $elements:expr, $new:ident, $slice:ty) => {
        #[library]
        impl<'a, T> $view<$slice> {
            /// A view of the slice's start, whose last index varies fastest.
            ///
            /// # Panics
            /// If the slice is too short. In a kernel that is a fault.
            #[track_caller]
            pub fn $new(data: $slice, $($size: usize),*) -> Self {
                require_room($elements, data.len());
                $view { data, $($size),* }
            }
        }

        #[library]
        impl<'a, T: DeviceType> Index<[usize; $axes]> for $view<$slice> {
            type Output = T;

            #[track_caller]
            fn index(&self, index: [usize; $axes]) -> &T {
                let (row, col) = self.row_of(index);
                element(self.data, row, self.cols, col)
            }
        }
    };
}

views! {
    Matrix [2] (rows cols) rows.saturating_mul(cols);
    Volume [3] (layers rows cols) layers.saturating_mul(rows).saturating_mul(cols);
}
