//! Tiles on their way between registers and a matrix.
//!
//! Each warp moves its own rows, a panel at a time. The panel goes through one of the warp's slots in the kernel's
//! *outbox*, so that whole lines of the matrix are read or written at once.

use terrane_macros::{DeviceType, in_launch, twin};

use super::block::{agreed_warp, at, lane, outbox, publish, sync_warp, unrolled};
use super::element::Element;
use super::registers::Tile;
use super::shared::{PIECE_BYTES, element_at, read_columns, swizzled, write_columns};
use super::window::Window;
use super::{LINE_BYTES, WARP_ROWS, engine};
use crate::lang::intrinsics::offset;
use crate::lang::simt::target_sm;

/// The place of a tile of `R` by `C` in a matrix that can be written.
#[derive(DeviceType)]
pub struct WindowMut<'a, T, const R: usize, const C: usize> {
    pub(super) window: Window<'a, T, R, C>,
}

/// Sixteen bytes that move at once.
#[derive(Clone, Copy, DeviceType)]
#[repr(C, align(16))]
struct Piece(u64, u64);

/// This frees the warp's slots, and keeps its accesses to a matrix in order. The whole warp calls it.
#[twin]
fn wait_for_earlier_stores() {
    engine::wait_for_stores();
    sync_warp();
}

#[in_launch("a tile")]
impl<T: Element, const R: usize, const C: usize> Window<'_, T, R, C> {
    /// As many panels are on their way at once as the outbox has slots. It needs sm_80, and an aligned window.
    pub(super) fn load_through_outbox(&self) -> Tile<T, R, C> {
        let tile = Tile::<T, R, C>::unwritten();
        let width = host!(LINE_BYTES / size_of::<T>());
        let panels = C.div_ceil(width);
        let (slots_start, slots) = outbox(R * LINE_BYTES, panels);
        wait_for_earlier_stores();
        let top = agreed_warp() * WARP_ROWS;
        let slot_of = |panel: usize| offset(slots_start, (panel % slots * R + top) * LINE_BYTES);
        let start_panel = |panel: usize| {
            let byte = lane() % 8 * PIECE_BYTES;
            unrolled(if panel < panels { WARP_ROWS / 4 } else { 0 }, |round| {
                let row = 4 * round + lane() / 8;
                self.start_piece(
                    top + row,
                    panel * LINE_BYTES + byte,
                    offset(slot_of(panel), swizzled(0, row, byte)),
                );
            });
            ptx!("cp.async.commit_group;", options(sm_80));
        };
        unrolled(slots, |panel| start_panel(panel));
        unrolled(panels, |panel| {
            ptx!("cp.async.wait_group {};", const(slots - 1), options(sm_80));
            sync_warp();
            read_columns(&tile, panel * width, width.min(C - panel * width), slot_of(panel), WARP_ROWS, 0);
            sync_warp();
            start_panel(panel + slots);
        });
        tile
    }
}

#[in_launch("a tile")]
impl<T: Element, const R: usize, const C: usize> WindowMut<'_, T, R, C> {
    /// As [`Window::within`]. Nothing past those rows and columns is written.
    pub fn within(self, sizes: [usize; 2]) -> Self {
        WindowMut { window: self.window.within(sizes) }
    }

    /// As [`Window::load`].
    pub fn load(&self) -> Tile<T, R, C> {
        self.window.agree();
        wait_for_earlier_stores();
        self.window.load()
    }

    /// Stores the tile, but for what lies past the matrix's edges.
    pub fn store(&mut self, tile: &Tile<T, R, C>) {
        let width = host!(LINE_BYTES / size_of::<T>());
        let panels = C.div_ceil(width);
        // Only the copy engine has a use for more than one.
        let (slots_start, slots) = outbox(R * LINE_BYTES, if target_sm() == 90 { panels } else { 1 });
        self.window.agree();
        wait_for_earlier_stores();
        let top = agreed_warp() * WARP_ROWS;
        let suits_engine = self.window.suits_engine();
        unrolled(panels, |panel| {
            let start = offset(slots_start, (panel % slots * R + top) * LINE_BYTES);
            let left = panel * width;
            let columns = width.min(C - left);
            if panel >= slots {
                engine::wait_for_reads(slots - 1);
                sync_warp();
            }
            write_columns(tile, left, columns, start, WARP_ROWS, 0);
            publish();
            sync_warp();
            if target_sm() == 90 && suits_engine && columns == width {
                engine::store(&self.window, top, left, start);
            } else {
                self.store_by_lanes(start, top, left);
            }
            engine::commit_stores();
        });
    }

    /// Copies a slot to the panel whose first element is at this row and column of the window.
    fn store_by_lanes(&self, start: *const u8, top: usize, left: usize) {
        let piece_len = host!(PIECE_BYTES / size_of::<T>());
        let height = self.window.height().saturating_sub(top).min(WARP_ROWS);
        let width = self.window.width().saturating_sub(left).min(8 * piece_len);
        if self.window.is_aligned() && width % piece_len == 0 {
            let column = lane() % 8 * piece_len;
            #[unroll(1)]
            for row in (lane() / 8..height).step_by(4) {
                if column < width {
                    let piece: &T = element_at(start, WARP_ROWS, row, column);
                    *at::<Piece>(self.window.address(top + row, left + column), 0) =
                        *at(piece as *const T as *const u8, 0);
                }
            }
        } else {
            #[unroll(1)]
            for index in (lane()..height * 8 * piece_len).step_by(32) {
                let row = index / (8 * piece_len);
                let column = index % (8 * piece_len);
                if column < width {
                    *at::<T>(self.window.address(top + row, left + column), 0) =
                        *element_at(start, WARP_ROWS, row, column);
                }
            }
        }
    }
}
