//! Loads that run ahead of the loop that uses them.
//!
//! | Device | A stage is filled by | The threads meet |
//! |---|---|---|
//! | sm_90 | The copy engine, which thread 0 starts during the next step's first product | Never, so that one warpgroup can multiply while another does something else |
//! | Others from sm_80 | `cp.async`, in all threads | At each step |
//! | The rest | Plain loads and stores, with one stage | Before and after each step's loads |

use std::marker::PhantomData;

use terrane_macros::{DeviceType, in_launch, twin};

use super::block::{
    agree_on, agreed_warp, barrier, counter, is_in_loop, publish, require_warps, ring, stage_barriers,
    sync_warp, together, with_chore,
};
use super::element::Element;
use super::engine::StageBarriers;
use super::shared::SharedTile;
use super::window::Window;
use crate::lang::intrinsics::{offset, thread_x, transmute, uninit, wrapping_add, wrapping_sub};
use crate::lang::simt::target_sm;
use crate::tree::DeviceType;

/// What one step of a [`Pipeline`] loads: a [`Window`], or a pair of these, which may be pairs in turn.
pub trait Windows: Load {}

impl<W: Load> Windows for W {}

#[twin]
pub trait Load: DeviceType + Sized {
    /// A [`SharedTile`] for each window.
    type Tiles: DeviceType;

    const __BYTES: usize;

    fn tiles(start: *const u8) -> Self::Tiles;
    fn agree_on_all(&self);
    fn all_suit_engine(&self) -> bool;
    fn load_by_engine(&self, start: *const u8, barriers: &StageBarriers);
    fn load_by_threads(&self, start: *const u8);
}

#[twin]
impl<T: Element, const R: usize, const C: usize> Load for Window<'_, T, R, C> {
    type Tiles = SharedTile<T, R, C>;

    const __BYTES: usize = R * C * size_of::<T>();

    fn tiles(start: *const u8) -> SharedTile<T, R, C> {
        SharedTile::new(start)
    }

    fn agree_on_all(&self) {
        self.agree();
    }

    fn all_suit_engine(&self) -> bool {
        self.suits_engine()
    }

    fn load_by_engine(&self, start: *const u8, barriers: &StageBarriers) {
        barriers.load(self, start);
    }

    fn load_by_threads(&self, start: *const u8) {
        self.copy_by_threads(start);
    }
}

#[twin]
impl<A: Load, B: Load> Load for (A, B) {
    type Tiles = (A::Tiles, B::Tiles);

    const __BYTES: usize = A::__BYTES + B::__BYTES;

    fn tiles(start: *const u8) -> (A::Tiles, B::Tiles) {
        (A::tiles(start), B::tiles(offset(start, A::__BYTES)))
    }

    fn agree_on_all(&self) {
        self.0.agree_on_all();
        self.1.agree_on_all();
    }

    fn all_suit_engine(&self) -> bool {
        self.0.all_suit_engine() && self.1.all_suit_engine()
    }

    fn load_by_engine(&self, start: *const u8, barriers: &StageBarriers) {
        self.0.load_by_engine(start, barriers);
        self.1.load_by_engine(offset(start, A::__BYTES), barriers);
    }

    fn load_by_threads(&self, start: *const u8) {
        self.0.load_by_threads(start);
        self.1.load_by_threads(offset(start, A::__BYTES));
    }
}

/// A step, its stage, and the parity of the number of earlier steps in that stage.
#[derive(Clone, Copy, DeviceType)]
struct Cursor {
    step: usize,
    stage: u32,
    parity: u32,
}

#[twin]
impl Cursor {
    fn advanced(self, stages: usize) -> Self {
        let is_last_stage = self.stage as usize + 1 == stages;
        Cursor {
            step: wrapping_add(self.step, 1),
            stage: if is_last_stage { 0 } else { wrapping_add(self.stage, 1) },
            parity: self.parity ^ is_last_stage as u32,
        }
    }
}

/// A sequence of tiles, which are loaded into shared memory some steps before they are used.
///
/// A pipeline that is made in a loop takes the place of the one from the round before.
#[derive(DeviceType)]
pub struct Pipeline<W, F: FnMut(usize) -> W> {
    fetch: F,
    memory: *const u8,
    barriers: *mut StageBarriers,
    stages: usize,
    steps: usize,
    /// The step that is to be used next.
    used: Cursor,
    /// The step that the copy engine is to load next.
    filled: Cursor,
    /// How many pipelines have been made in this place, now and when this one was.
    made: *mut usize,
    number: usize,
    windows: PhantomData<W>,
}

#[in_launch("a tile")]
impl<W: Windows, F: FnMut(usize) -> W> Pipeline<W, F> {
    /// Starts to load the first of `steps` steps. `fetch(step)` says what each one loads, and is called in order.
    ///
    /// `stages` is a constant from 1 to 16: the most steps that are in shared memory at once. A GPU with too little of
    /// that gets fewer.
    pub fn new(stages: usize, steps: usize, fetch: F) -> Self {
        require_warps();
        agree_on(steps);
        let (memory, slots) = ring(W::__BYTES, if target_sm() >= 80 { stages } else { stages.min(1) });
        // This refuses a size that cannot be loaded.
        W::tiles(memory);
        let barriers = if target_sm() == 90 { stage_barriers(stages) } else { std::ptr::null_mut() };
        let made = counter();
        *made = wrapping_add(*made, 1);
        let mut pipeline = Pipeline {
            fetch,
            memory,
            barriers,
            stages: slots,
            steps,
            used: Cursor { step: 0, stage: 0, parity: 0 },
            filled: Cursor { step: 0, stage: 0, parity: 0 },
            made,
            number: *made,
            windows: uninit(),
        };
        if is_in_loop() {
            ptx!("cp.async.wait_all;", options(sm_80), else {});
            barrier();
        }
        if target_sm() == 90 {
            pipeline.start_engine()
        } else {
            pipeline.start_threads()
        }
        pipeline
    }

    /// Waits for the next step's tiles, and lends them to `work`. Taking more steps than there are is a fault.
    #[allow(clippy::should_implement_trait, reason = "it lends its item")]
    pub fn next<V>(&mut self, work: impl FnOnce(&W::Tiles) -> V) -> V {
        require!(
            *self.made == self.number,
            "a later round of the loop that made this pipeline has replaced it"
        );
        require!(self.used.step < self.steps, "a pipeline of {} steps has no more", self.steps);
        agree_on(self.memory as usize | self.used.step);
        let tiles = W::tiles(self.memory_of(self.used.stage as usize));
        if target_sm() == 90 {
            return self.next_by_engine(|| work(&tiles));
        }
        self.wait_for_threads();
        self.used = self.used.advanced(self.stages);
        work(&tiles)
    }

    /// Calls `work(step, tiles)` for each step that is left.
    pub fn for_each(mut self, mut work: impl FnMut(usize, &W::Tiles)) {
        #[unroll(1)]
        for step in self.used.step..self.steps {
            self.next(|tiles| work(step, tiles));
        }
    }

    fn memory_of(&self, stage: usize) -> *const u8 {
        offset(self.memory, stage * W::__BYTES)
    }

    fn barriers_of<'a>(&self, stage: usize) -> &'a mut StageBarriers {
        transmute(offset(self.barriers, stage))
    }

    fn start_engine(&mut self) {
        let is_reused = is_in_loop();
        if is_reused && agreed_warp() == 0 {
            for stage in 0..self.stages {
                self.barriers_of(stage).drain();
            }
            sync_warp();
        }
        if thread_x() == 0 {
            for stage in 0..self.stages {
                self.barriers_of(stage).start(is_reused);
            }
            publish();
        }
        sync_warp();
        self.fill_all();
        barrier();
    }

    /// Starting a load takes its warp some hundreds of cycles. So the last step's stage is filled again while the tensor
    /// cores are at this step's first product. If there is none, this step's own is filled at its end.
    fn next_by_engine<V>(&mut self, work: impl FnOnce() -> V) -> V {
        let barriers = self.barriers_of(self.used.stage as usize);
        barriers.wait_until_full(self.used.parity);
        let mut has_refilled = false;
        let refill = || {
            if self.stages > 1 && !has_refilled {
                has_refilled = true;
                if self.has_stage_to_fill() {
                    self.fill_by_engine();
                }
            }
        };
        let result: V = with_chore(refill, work);
        together();
        barriers.release();
        self.used = self.used.advanced(self.stages);
        if !has_refilled {
            self.fill_all();
        }
        result
    }

    fn has_stage_to_fill(&self) -> bool {
        self.filled.step < self.steps
            && (wrapping_sub(self.filled.step, self.used.step) as u32) < self.stages as u32
    }

    fn fill_all(&mut self) {
        #[unroll(1)]
        while self.has_stage_to_fill() {
            self.fill_by_engine();
        }
    }

    fn fill_by_engine(&mut self) {
        let Cursor { step, stage, parity } = self.filled;
        self.filled = self.filled.advanced(self.stages);
        let stage = stage as usize;
        let windows = (self.fetch)(step);
        let memory = self.memory_of(stage);
        let barriers = self.barriers_of(stage);
        windows.agree_on_all();
        if windows.all_suit_engine() {
            if agreed_warp() == 0 {
                // A new barrier counts the phase before its first as over.
                barriers.wait_until_free(parity ^ 1);
                if thread_x() == 0 {
                    barriers.expect(W::__BYTES, parity);
                    windows.load_by_engine(memory, barriers);
                }
            }
        } else {
            barrier();
            windows.load_by_threads(memory);
            ptx!("cp.async.wait_all;", options(sm_80));
            publish();
            barrier();
            if thread_x() == 0 {
                barriers.expect(0, parity);
            }
        }
    }

    /// One stage stays empty, so that one barrier in each step is enough.
    fn start_threads(&mut self) {
        #[unroll(1)]
        for step in 0..self.stages - 1 {
            self.fill_by_threads(step, step);
        }
    }

    fn wait_for_threads(&mut self) {
        let Cursor { step, stage, .. } = self.used;
        let stage = stage as usize;
        if self.stages == 1 {
            barrier();
            self.fill_by_threads(step, 0);
        }
        // Other pipelines' groups count too, which can only make this wait for more.
        ptx!("cp.async.wait_group {};", const(self.stages.saturating_sub(2)), options(sm_80), else {});
        barrier();
        if self.stages > 1 {
            let previous = if stage == 0 { self.stages - 1 } else { stage - 1 };
            self.fill_by_threads(step.saturating_add(self.stages - 1), previous);
        }
    }

    fn fill_by_threads(&mut self, step: usize, stage: usize) {
        if step < self.steps {
            let windows = (self.fetch)(step);
            windows.agree_on_all();
            windows.load_by_threads(self.memory_of(stage));
        }
        ptx!("cp.async.commit_group;", options(sm_80), else {});
    }
}
