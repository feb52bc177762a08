//! How a tile learns where its keys go: a decoupled look-back, with one thread for each digit.

use super::Count;
use super::key::RADIX;
use terrane::prelude::*;

/// The slot has the count of its own tile.
pub(super) const TOTAL: u32 = 1;
/// The slot has the index at which the next tile's keys with this digit start.
pub(super) const PREFIX: u32 = 2;

/// The slots that a thread loads at once.
const WINDOW: usize = 4;

/// For each tile and digit, four times a count plus a status. A thread uses the digit of its own number.
///
/// Statuses move on by two in each pass. So the prefixes that one pass leaves are empty slots to the next,
/// and nothing need be cleared.
#[derive(DeviceType)]
pub(super) struct Slots<'a, C> {
    pub words: &'a mut [C],
    pub pass: u32,
}

#[device]
impl<C: Count> Slots<'_, C> {
    pub fn publish(&mut self, tile: usize, status: u32, count: C) {
        // A shift cannot fault, as a product could if the keys have changed since they were counted.
        let word: C = (count.cast::<u64>() << 2 | u64::from((status + 2 * self.pass) % 4)).cast();
        atomic::store(&mut self.words[tile * RADIX + thread_idx().x], word);
    }

    /// Adds up the earlier tiles' slots, back to the nearest prefix.
    ///
    /// # Safety
    /// `tile` has slots, and is not the first. The first publishes only prefixes.
    pub unsafe fn before(&self, tile: usize) -> C {
        let (mut sum, mut nearest) = (C::ZERO, tile as u32 - 1);
        loop {
            let words: [C; WINDOW] = std::array::from_fn(|back| {
                let tile = nearest.saturating_sub(back as u32) as usize;
                // SAFETY: the tile is an earlier one.
                atomic::load(unsafe { self.words.get_unchecked(tile * RADIX + thread_idx().x) })
            });
            #[unroll]
            for word in words {
                match word.cast::<u32>().wrapping_sub(2 * self.pass) % 4 {
                    TOTAL => (sum, nearest) = (sum + word / 4.cast(), nearest - 1),
                    PREFIX => return sum + word / 4.cast(),
                    _ => break,
                }
            }
        }
    }
}
