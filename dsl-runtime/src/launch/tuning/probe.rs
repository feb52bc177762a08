//! Estimates how much device time a kernel has used, by timing a few of its launches.
//!
//! The time of the others is taken to go with their blocks. So a kernel that has had small launches is soon timed
//! again when it gets large ones.

use crate::backend::cuda::Cuda;
use crate::backend::{Reading, Stopwatch};
use std::sync::Arc;
use std::time::Duration;

/// The cost of a shorter launch is mostly that of launching.
pub(super) const LEAST_TIME: Duration = Duration::from_micros(20);
/// So many short launches pass between two probes.
const SHORT_LAUNCHES: u64 = 1 << 14;
/// A probe is this many launches in a row, as any one may be held up.
const LAUNCHES: usize = 2;
/// The most launches between two looks at a probe that is still running.
const MOST_BACK_OFF: u64 = 256;

/// It allocates nothing once it is made.
pub(super) struct Probe {
    /// With the blocks of the launch that each has timed.
    stopwatches: [(Arc<Stopwatch>, u64); LAUNCHES],
    /// How many of them are in use.
    started: usize,
    back_off: u64,
    /// Launched since the last probe ended.
    blocks: u64,
    /// Used by launches that were not short.
    seconds: f64,
}

pub(super) enum Heat {
    /// This launch is to be timed.
    Timing(Arc<Stopwatch>),
    /// There is nothing to do until this many more blocks have been launched.
    Cold {
        credit: u64,
    },
    Hot {
        seconds_per_block: f64,
    },
}

impl Probe {
    pub fn new(cuda: &Arc<Cuda>) -> Self {
        let stopwatches = std::array::from_fn(|_| (Stopwatch::new(cuda.clone()), 0));
        Self { stopwatches, started: 0, back_off: 0, blocks: 0, seconds: 0.0 }
    }

    /// Takes in a launch of this many blocks. A kernel is hot once it has used `enough`, and the count then starts again.
    pub fn visit(&mut self, blocks: u64, enough: Duration) -> Heat {
        self.blocks = self.blocks.saturating_add(blocks);
        if let Some((stopwatch, timed_blocks)) = self.stopwatches.get_mut(self.started) {
            self.started += 1;
            *timed_blocks = blocks;
            return Heat::Timing(stopwatch.lend());
        }
        let mut seconds_per_block = f64::INFINITY;
        let mut most_blocks = 0;
        // The last launch ends last, so a probe that is still running costs one query.
        for (stopwatch, timed_blocks) in self.stopwatches.iter_mut().rev() {
            match stopwatch.read() {
                Reading::Time(time) => {
                    seconds_per_block = seconds_per_block.min(time.as_secs_f64() / *timed_blocks as f64);
                    most_blocks = most_blocks.max(*timed_blocks);
                }
                Reading::Running => {
                    let launches = self.back_off;
                    self.back_off = (2 * launches + 1).min(MOST_BACK_OFF);
                    return self.wait(blocks.saturating_mul(launches));
                }
                Reading::Void => return self.rest(blocks),
            }
        }
        if seconds_per_block * (most_blocks as f64) < LEAST_TIME.as_secs_f64() {
            return self.rest(most_blocks);
        }
        self.seconds += seconds_per_block * self.blocks as f64;
        self.end();
        let missing = enough.as_secs_f64() - self.seconds;
        if missing <= 0.0 {
            self.seconds = 0.0;
            return Heat::Hot { seconds_per_block };
        }
        // A little more than it should take, or the next probe would often come just too early.
        self.wait((1.125 * missing / seconds_per_block) as u64)
    }

    fn end(&mut self) {
        self.started = 0;
        self.back_off = 0;
        self.blocks = 0;
    }

    fn wait(&mut self, credit: u64) -> Heat {
        self.blocks = self.blocks.saturating_add(credit);
        Heat::Cold { credit }
    }

    /// Leaves many launches of this size alone, and does not count their time.
    fn rest(&mut self, blocks: u64) -> Heat {
        self.end();
        Heat::Cold { credit: blocks.saturating_mul(SHORT_LAUNCHES) }
    }
}
