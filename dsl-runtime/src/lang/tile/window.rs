//! The place of a tile in a matrix, and the loads that threads make from there.

use terrane_macros::{DeviceType, in_launch};

use super::block::{address_of, agree_on, at, is_launch_aligned, unrolled};
use super::element::{Element, is_tf32, zero};
use super::engine::{self, MOST_COORDINATE};
use super::matrix::Geometry;
use super::registers::Tile;
use super::shared::{PIECE_BYTES, element_at, swizzled};
use crate::lang::intrinsics::{offset, thread_x, threads_x, wrapping_add, wrapping_mul};
use crate::lang::simt::target_sm;
use crate::lang::tensor::Descriptor;

/// The place of a tile of `R` by `C` in a matrix. What lies past the matrix's edges reads as zero.
#[derive(Clone, Copy, DeviceType)]
pub struct Window<'a, T, const R: usize, const C: usize> {
    pub(super) descriptor: &'a Descriptor,
    pub(super) geometry: &'a Geometry,
    /// The matrix's first element.
    pub(super) matrix: *const T,
    /// Its place in the batch, for the copy engine.
    pub(super) outer: u32,
    pub(super) inner: u32,
    pub(super) top: usize,
    pub(super) left: usize,
    /// Where the matrix ends, or has been cut.
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) is_cut: bool,
}

#[in_launch("a tile")]
impl<T: Element, const R: usize, const C: usize> Window<'_, T, R, C> {
    /// The same place, as if the matrix had at most this many rows and columns. Nothing past them is read.
    pub fn within(self, [rows, cols]: [usize; 2]) -> Self {
        agree_on(rows | cols);
        Window { rows: self.rows.min(rows), cols: self.cols.min(cols), is_cut: true, ..self }
    }

    /// Loads the tile into registers, and waits for it. A [`Pipeline`](super::Pipeline) loads ahead.
    pub fn load(&self) -> Tile<T, R, C> {
        self.agree();
        if target_sm() >= 80 && self.is_aligned() {
            return self.load_through_outbox();
        }
        let height = self.height();
        let width = self.width();
        Tile::from_fn(
            |row, column| {
                if row < height && column < width { *at(self.address(row, column), 0) } else { zero() }
            },
        )
    }

    /// Starts to bring it into the L2 cache for a later [`load`](Self::load), on sm_90. Elsewhere it does nothing.
    pub fn prefetch(&self) {
        if self.suits_engine() && thread_x() == 0 {
            engine::prefetch(self);
        }
    }

    /// The whole block must be here with this window. Each thread could have picked another of several.
    pub(super) fn agree(&self) {
        let matrix = self.matrix as usize | address_of(self.geometry) as usize;
        agree_on(matrix | self.top | self.left | self.rows | self.cols | self.is_cut as usize);
    }

    /// How many of its rows are in the matrix.
    pub(super) fn height(&self) -> usize {
        self.rows.saturating_sub(self.top).min(R)
    }

    pub(super) fn width(&self) -> usize {
        self.cols.saturating_sub(self.left).min(C)
    }

    /// The address of one of its elements that is in the matrix.
    pub(super) fn address(&self, row: usize, column: usize) -> *const u8 {
        let row_start = wrapping_mul(wrapping_add(self.top, row), self.geometry.row_stride);
        offset(self.matrix, wrapping_add(wrapping_add(row_start, self.left), column)) as *const u8
    }

    /// Whether each of its rows starts on a multiple of 16 bytes.
    pub(super) fn is_aligned(&self) -> bool {
        (is_launch_aligned() || self.geometry.is_aligned)
            && self.left % host!(PIECE_BYTES / size_of::<T>()) == 0
    }

    /// Whether the copy engine can move it. That knows the matrix's own edges, but not where it was cut.
    pub(super) fn suits_engine(&self) -> bool {
        let cuts_rows = self.height() < R && self.rows < self.geometry.rows;
        let cuts_cols = self.width() < C && self.cols < self.geometry.cols;
        target_sm() == 90 && self.is_aligned() && !(self.is_cut && (cuts_rows || cuts_cols))
    }

    /// The copy engine's coordinates of one of its elements. Those that are far outside the matrix stay outside.
    pub(super) fn coordinates(&self, row: usize, column: usize) -> [u32; 4] {
        let top = self.top.min(MOST_COORDINATE) + row;
        let left = self.left.min(MOST_COORDINATE) + column;
        [left as u32, top as u32, self.inner, self.outer]
    }

    /// Has the block's threads copy it to a shared tile. From sm_80 on, `cp.async` may still be at work afterwards.
    pub(super) fn copy_by_threads(&self, start: *const u8) {
        // `wgmma` would drop the last bits of an `f32`, so those must be rounded on the way.
        let needs_rounding = host!(is_tf32::<T>()) && target_sm() == 90;
        if target_sm() >= 80 && !needs_rounding && self.is_aligned() {
            self.copy_pieces(start);
        } else {
            self.copy_elements(start, needs_rounding);
        }
    }

    /// Starts to copy the 16 bytes from this byte of a row on to shared memory. It needs sm_80, and an aligned window.
    pub(super) fn start_piece(&self, row: usize, byte: usize, to: *const u8) {
        let row_bytes = self.width() * host!(size_of::<T>());
        // The instruction fills up with zeros, and reads no more than it is told.
        let bytes = if row < self.height() { row_bytes.saturating_sub(byte).min(PIECE_BYTES) } else { 0 };
        let from =
            if bytes > 0 { (self.address(row, 0) as usize).wrapping_add(byte) } else { self.matrix as usize };
        ptx!("cp.async.cg.shared.global [{}], [{}], 16, {};", shared(to), in(from), in(bytes as u32), options(sm_80));
    }

    fn copy_pieces(&self, start: *const u8) {
        let across = host!(C * size_of::<T>() / PIECE_BYTES);
        let copy = |piece: usize| {
            let row = piece / across;
            let byte = piece % across * PIECE_BYTES;
            self.start_piece(row, byte, offset(start, swizzled(R, row, byte)));
        };
        if target_sm() == 90 {
            // Here it is the rare way, and must not take the registers of the usual one.
            #[unroll(1)]
            for piece in (thread_x()..R * across).step_by(threads_x()) {
                copy(piece);
            }
        } else {
            unrolled((R * across).div_ceil(threads_x()), |round| {
                let piece = round * threads_x() + thread_x();
                if piece < R * across {
                    copy(piece);
                }
            });
        }
    }

    fn copy_elements(&self, start: *const u8, needs_rounding: bool) {
        let height = self.height();
        let width = self.width();
        #[unroll(4)]
        for index in (thread_x()..R * C).step_by(threads_x()) {
            let row = index / C;
            let column = index % C;
            let value: T =
                if row < height && column < width { *at(self.address(row, column), 0) } else { zero() };
            *element_at(start, R, row, column) =
                if needs_rounding { super::element::cast(value) } else { value };
        }
    }
}
