//! Tiles in shared memory.
//!
//! A tile is cut into *panels* of 128 bytes across, which lie one after another. Within a panel each row is eight
//! *pieces* of 16 bytes, whose order differs from row to row. That is the 128-byte swizzle of the copy engine and of
//! `wgmma`, with which neither a row nor a column of pieces has bank conflicts.

use std::marker::PhantomData;

use terrane_macros::{DeviceType, in_launch, twin};

use super::block::{
    address_of, agree_on, at, barrier, column_of, lane, publish, ring, row_in_warp, shared_address, unrolled,
    wait_for_earlier_round, warp,
};
use super::element::{Element, is_tf32};
use super::registers::Tile;
use super::{LINE_BYTES, WARP_ROWS};
use crate::lang::intrinsics::{offset, refuse, unless};
use crate::lang::simt::target_sm;

pub const PIECE_BYTES: usize = 16;
/// How much of each line one instruction of a tensor core multiplies.
pub const STEP_BYTES: usize = 32;

/// A matrix of `R` rows and `C` columns in shared memory, which a [`Pipeline`](super::Pipeline) or [`Tile::share`] lends.
///
/// `R` is a multiple of 16, and a row is a multiple of 128 bytes. Both are at most 256.
#[derive(DeviceType)]
pub struct SharedTile<T, const R: usize, const C: usize> {
    pub(super) start: *const u8,
    element: PhantomData<T>,
}

/// A [`SharedTile`] seen as `R` by `C`. If it is `TRANSPOSED`, the tile itself is `C` by `R`.
#[derive(Clone, Copy, DeviceType)]
pub struct SharedView<'a, T, const R: usize, const C: usize, const TRANSPOSED: bool> {
    pub(super) start: *const u8,
    tile: PhantomData<&'a T>,
}

/// Where a byte of a row lies, in a tile of so many rows.
#[twin]
pub fn swizzled(rows: usize, row: usize, byte: usize) -> usize {
    let piece = (byte % LINE_BYTES / PIECE_BYTES) ^ (row % 8);
    (byte / LINE_BYTES * rows + row) * LINE_BYTES + piece * PIECE_BYTES + byte % PIECE_BYTES
}

#[twin]
pub fn element_at<'a, T: Element>(start: *const u8, rows: usize, row: usize, column: usize) -> &'a mut T {
    at(offset(start, swizzled(rows, row, column * host!(size_of::<T>()))), 0)
}

/// The address that this lane gives `ldmatrix` or `stmatrix`, for 16 rows from `top` and 32 bytes from `left`.
/// The four matrices go down and then across, or the other way.
#[twin]
pub fn matrices_address(start: *const u8, rows: usize, top: usize, left: usize, goes_across: bool) -> u32 {
    let (down, across) =
        if goes_across { (lane() / 16, lane() / 8 % 2) } else { (lane() / 8 % 2, lane() / 16) };
    let own = swizzled(0, lane() % 8 + 8 * down, left % LINE_BYTES + across * PIECE_BYTES);
    // Added last, what is constant becomes part of the instruction, and takes no register.
    let corner = (left / LINE_BYTES * rows + top) * LINE_BYTES;
    shared_address(start).wrapping_add(own as u32).wrapping_add(corner as u32)
}

#[twin]
pub fn load_matrices(address: u32, is_transposed: bool) -> [u32; 4] {
    let words: [u32; 4];
    ptx!(
        "ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {}, [{}];",
        const(if is_transposed { ".trans" } else { "" }), out(words), in(address),
    );
    words
}

/// Has a warp write its part of `count` columns of a tile from `first` on, to the 16 rows from `top` of a shared one.
#[twin]
pub fn write_columns<T: Element, const R: usize, const C: usize>(
    tile: &Tile<T, R, C>,
    first: usize,
    count: usize,
    start: *const u8,
    rows: usize,
    top: usize,
) {
    if target_sm() == 90 && host!(size_of::<T>() == 2) {
        unrolled(count / 16, |part| {
            let words: [u32; 4] = *at(address_of(tile), first / 16 + part);
            let address = matrices_address(start, rows, top, part * STEP_BYTES, false);
            ptx!("stmatrix.sync.aligned.m8n8.x4.shared.b16 [{}], {};", in(address), in(words), options(sm_90));
        });
    } else {
        unrolled(count / 2, |element| {
            *element_at(start, rows, top + row_in_warp(element), column_of(element)) =
                *tile.own(first / 2 + element);
        });
    }
}

/// The reverse of [`write_columns`].
#[twin]
pub fn read_columns<T: Element, const R: usize, const C: usize>(
    tile: &Tile<T, R, C>,
    first: usize,
    count: usize,
    start: *const u8,
    rows: usize,
    top: usize,
) {
    if target_sm() != 0 && host!(size_of::<T>() == 2) {
        unrolled(count / 16, |part| {
            let address = matrices_address(start, rows, top, part * STEP_BYTES, false);
            *at(address_of(tile), first / 16 + part) = load_matrices(address, false);
        });
    } else {
        unrolled(count / 2, |element| {
            *tile.own(first / 2 + element) =
                *element_at(start, rows, top + row_in_warp(element), column_of(element));
        });
    }
}

#[in_launch("a tile")]
impl<T: Element, const R: usize, const C: usize> SharedTile<T, R, C> {
    pub(super) fn new(start: *const u8) -> Self {
        refuse(host!(unless(
            R % WARP_ROWS == 0
                && (1..=256).contains(&R)
                && (1..=256).contains(&C)
                && C * size_of::<T>() % LINE_BYTES == 0,
            format_args!(
                "a tile in shared memory cannot be {R} by {C}: its rows must be a multiple of 16, each a multiple of \
             128 bytes, and neither side over 256"
            )
        )));
        SharedTile { start, element: host!(PhantomData::<T>) }
    }

    /// Its transpose, as an operand of a product. Nothing is moved.
    pub fn t(&self) -> SharedView<'_, T, C, R, true> {
        self.view()
    }

    /// Its transpose or itself, for code that is generic over both. The sizes must be those of the result.
    pub fn view<const M: usize, const N: usize, const TRANSPOSED: bool>(
        &self,
    ) -> SharedView<'_, T, M, N, TRANSPOSED> {
        refuse(host!(unless(
            (M, N) == if TRANSPOSED { (C, R) } else { (R, C) },
            format_args!("a tile of {R} by {C} cannot be seen as {M} by {N}")
        )));
        SharedView { start: self.start, tile: host!(PhantomData::<&'static T>) }
    }

    /// One element, for any thread to read. An index out of range is a fault.
    pub fn get(&self, row: usize, column: usize) -> T {
        require!(row < R, "index out of bounds: there are {} rows but the row is {}", R, row);
        require!(column < C, "index out of bounds: there are {} columns but the column is {}", C, column);
        *element_at(self.start, R, row, column)
    }

    /// A copy in registers.
    pub fn load(&self) -> Tile<T, R, C> {
        let tile = Tile::<T, R, C>::unwritten();
        agree_on(self.start as usize);
        read_columns(&tile, 0, C, self.start, R, warp() * WARP_ROWS);
        tile
    }
}

#[in_launch("a tile")]
impl<T: Element, const R: usize, const C: usize> Tile<T, R, C> {
    /// Lends `work` a copy in shared memory, which can be a right operand or be transposed. It costs a barrier.
    pub fn share<V>(&self, work: impl FnOnce(&SharedTile<T, R, C>) -> V) -> V {
        let (start, _) = ring(host!(R * C * size_of::<T>()), 1);
        wait_for_earlier_round();
        // `wgmma` would drop the last bits of an `f32` that was loaded and never rounded.
        let rounded = if host!(is_tf32::<T>()) { self.cast::<T>() } else { *self };
        write_columns(&rounded, 0, C, start, R, warp() * WARP_ROWS);
        publish();
        barrier();
        work(&SharedTile::new(start))
    }
}
