//! A warpgroup's finished tiles, on their way from its registers to the product.

use terrane::prelude::*;
use terrane::tensor::{self, Fragment, Half, TensorMapMut, Tile, warpgroup};

use super::tiles::SIDE;

/// A warpgroup fills one of these while the copy engine reads the other.
pub type Outbox<T> = [Tile<T>; 2];

/// This warp's strip of each tile in a row of `WIDTH`.
type Strips<T, const WIDTH: usize> = [[Fragment<T>; 4]; WIDTH];

#[derive(DeviceType)]
pub struct Results<T, const WIDTH: usize> {
    /// The next to be stored is the first, as registers have no run-time index.
    strips: Strips<T, WIDTH>,
    corner: [usize; 2],
    remaining: u32,
    /// How many tiles the warpgroup has stored.
    stored: u32,
}

#[device]
impl<T: Half, const WIDTH: usize> Results<T, WIDTH> {
    pub fn none() -> Self {
        Results { strips: Self::zeros(), corner: [0, 0], remaining: 0, stored: 0 }
    }

    fn zeros() -> Strips<T, WIDTH> {
        [[Fragment::from_f32([0.0; 8]); 4]; WIDTH]
    }

    /// Takes the next tiles, once the last are stored. A thread that has faulted has none, and stores zeros.
    pub fn refill(&mut self, strips: Option<Strips<T, WIDTH>>, corner: [usize; 2]) {
        (self.strips, self.corner, self.remaining) = (strips.unwrap_or(Self::zeros()), corner, WIDTH as u32);
    }

    pub fn is_empty(&self) -> bool {
        self.remaining == 0
    }

    /// # Safety
    /// The whole warpgroup calls it, with its own outbox in shared memory, and waits for its stores before it ends.
    pub unsafe fn store_next(&mut self, c: &mut TensorMapMut<'_, T>, outbox: &mut Outbox<T>) {
        let tile = &mut outbox[self.stored as usize % 2];
        #[unroll]
        for (part, fragment) in self.strips[0].iter().enumerate() {
            fragment.store(tile, [warp::index() % 4, part]);
        }
        tensor::publish_tiles();
        // This frees the other tile for the next call.
        tensor::wait_for_stores::<0>();
        // SAFETY: the caller's promise.
        unsafe {
            warpgroup::sync();
            if thread_idx().x.is_multiple_of(warpgroup::SIZE) {
                c.store(self.corner, tile);
            }
        }
        #[unroll]
        for index in 1..WIDTH {
            self.strips[index - 1] = self.strips[index];
        }
        self.corner[1] = self.corner[1].wrapping_add(SIDE);
        (self.remaining, self.stored) = (self.remaining.wrapping_sub(1), self.stored.wrapping_add(1));
    }

    /// # Safety
    /// As for [`Results::store_next`].
    pub unsafe fn store_rest(&mut self, c: &mut TensorMapMut<'_, T>, outbox: &mut Outbox<T>) {
        #[unroll(1)]
        for _ in 0..self.remaining {
            // SAFETY: the caller's promise.
            unsafe { self.store_next(c, outbox) };
        }
    }
}
