//! The layout of shared memory that tensor cores and the copy engine both read.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use terrane_macros::{DeviceType, in_launch, library, twin};

use crate::lang::Scalar;
use crate::lang::intrinsics::{slice_from_parts, transmute};

const ROWS: usize = 64;
const PIECES: usize = 8;

/// 64 rows of 128 bytes, indexed by `[row, col]`. It is meant for shared memory.
///
/// Each row is eight pieces of 16 bytes. Their order differs from row to row (the 128-byte swizzle), so that
/// neither a row nor a column of pieces has bank conflicts.
#[derive(Clone, Copy, Debug, DeviceType)]
#[repr(C, align(1024))]
pub struct Tile<T> {
    pub(super) pieces: [[[u64; 2]; PIECES]; ROWS],
    element: PhantomData<T>,
}

impl<T> Tile<T> {
    /// The number of rows.
    pub const ROWS: usize = ROWS;
    /// The number of elements in a row.
    pub const COLS: usize = 128 / size_of::<T>();
}

#[in_launch("a tile")]
impl<T: Scalar> Tile<T> {
    /// The elements of one of a row's eight pieces.
    pub fn piece(&self, row: usize, piece: usize) -> &[T] {
        require!(row < ROWS, "row {} is out of range for a tile of 64 rows", row);
        require!(piece < PIECES, "piece {} is out of range for a tile's row of 8 pieces", piece);
        let start = self.pieces[row][piece ^ (row % PIECES)].as_ptr();
        slice_from_parts(start as *const T, host!(16 / size_of::<T>()))
    }

    /// As [`Tile::piece`], for writing.
    pub fn piece_mut(&mut self, row: usize, piece: usize) -> &mut [T] {
        transmute(self.piece(row, piece))
    }
}

#[library]
impl<T: Scalar> Index<[usize; 2]> for Tile<T> {
    type Output = T;

    fn index(&self, [row, col]: [usize; 2]) -> &T {
        let width = Self::COLS / PIECES;
        &self.piece(row, col / width)[col % width]
    }
}

#[library]
impl<T: Scalar> IndexMut<[usize; 2]> for Tile<T> {
    fn index_mut(&mut self, [row, col]: [usize; 2]) -> &mut T {
        let width = Self::COLS / PIECES;
        &mut self.piece_mut(row, col / width)[col % width]
    }
}

/// Makes what this thread has written to tiles visible to the copy engine and to
/// [`warpgroup`](super::warpgroup) products. Each writer calls it before the barrier that precedes those.
#[in_launch("a tile")]
pub fn publish_tiles() {
    ptx!("fence.proxy.async.shared::cta;", options(sm_90), else {});
}

/// The 32-bit address of something in shared memory.
#[twin]
pub(super) fn shared_address<T>(place: &T) -> u32 {
    let address: u32;
    ptx!("mov.u32 {}, {};", out(address), shared(place), options(pure));
    address
}
