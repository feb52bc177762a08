//! Times the launches of one opening of a device, each between two events on its stream.
//!
//! A launch never waits for a time. It reads those that are ready once enough have gathered, so the events
//! follow the work in flight, and the totals the number of lines that launch.

use super::profile::{KernelTime, Profile};
use super::queue::Queue;
use super::{CallSite, Device};
use crate::backend::{Kernel, Reading, Stopwatch, callback};
use crate::error::Result;
use crate::output::warn;
use crate::report::Sites;
use crate::sync::lock;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Fewer running stopwatches than this are left until the profile is read.
const LEAST_SWEPT: usize = 256;

pub(super) struct Profiler {
    /// Whether `TERRANE_PROFILE` asks for a table at the end.
    prints_at_close: bool,
    /// That setting, and each call of [`Device::profile`] that is running.
    readers: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: Vec<Timing>,
    spare: Vec<Arc<Stopwatch>>,
    /// The number of running stopwatches at which they are next read.
    sweep_at: usize,
    totals: Totals,
}

struct Timing {
    stopwatch: Arc<Stopwatch>,
    /// It has the kernel's name.
    kernel: Arc<Sites>,
    site: CallSite,
}

/// The launches and their time, for each line and kernel's name. They only grow.
type Totals = BTreeMap<(CallSite, String), (u64, Duration)>;

impl Profiler {
    pub fn new(prints_at_close: bool) -> Self {
        Self { prints_at_close, readers: usize::from(prints_at_close).into(), state: Mutex::default() }
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.readers.load(Relaxed) > 0
    }

    /// Times the kernel that `launch` gives to the queue, whose lock the caller holds.
    #[cold]
    pub fn time(
        &self,
        queue: &Queue,
        kernel: &Kernel,
        site: CallSite,
        launch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if queue.may_be_captured() {
            return launch();
        }
        let spare = lock(&self.state).spare.pop();
        let stopwatch = spare.unwrap_or_else(|| Stopwatch::new(queue.context.backend.clone()));
        // SAFETY: the queue keeps its stream alive, and all of an opening's are on one device.
        unsafe { stopwatch.time(queue.raw(), launch) }?;
        let mut state = lock(&self.state);
        state.running.push(Timing { stopwatch, kernel: kernel.sites.clone(), site });
        if state.running.len() >= state.sweep_at.max(LEAST_SWEPT) {
            state.sweep();
        }
        Ok(())
    }

    /// The totals of the launches that have ended.
    fn totals(&self) -> Totals {
        let mut state = lock(&self.state);
        state.sweep();
        state.totals.clone()
    }

    /// Prints the table that the setting asks for, once. The opening's work has ended.
    pub fn close(&self, device: &dyn std::fmt::Display) {
        if !self.prints_at_close {
            return;
        }
        let mut state = lock(&self.state);
        state.sweep();
        let profile = since(&Totals::new(), std::mem::take(&mut state.totals));
        if !profile.kernels().is_empty() {
            warn(&format!("the time of kernels on {device}\n{profile}"));
        }
    }
}

impl State {
    fn sweep(&mut self) {
        for mut timing in std::mem::take(&mut self.running) {
            match timing.stopwatch.read() {
                Reading::Running => self.running.push(timing),
                Reading::Void => {}
                Reading::Time(time) => {
                    let key = (timing.site, timing.kernel.kernel.clone());
                    let (launches, total) = self.totals.entry(key).or_default();
                    *launches += 1;
                    *total += time;
                    self.spare.push(timing.stopwatch);
                }
            }
        }
        self.sweep_at = 2 * self.running.len();
    }
}

fn since(before: &Totals, after: Totals) -> Profile {
    let added = after.into_iter().filter_map(|(key, (launches, total))| {
        let (old_launches, old_total) = before.get(&key).copied().unwrap_or_default();
        let (site, name) = key;
        let kernel = KernelTime {
            name,
            site,
            launches: launches.saturating_sub(old_launches),
            total: total.saturating_sub(old_total),
        };
        (kernel.launches > 0).then_some(kernel)
    });
    Profile::new(added.collect())
}

/// Keeps a profiler on, until it is dropped.
struct Reader<'a>(&'a Profiler);

impl<'a> Reader<'a> {
    fn new(profiler: &'a Profiler) -> Self {
        profiler.readers.fetch_add(1, Relaxed);
        Self(profiler)
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        self.0.readers.fetch_sub(1, Relaxed);
    }
}

impl Device {
    /// Runs `work`, and gives the device's time for each kernel that was launched meanwhile on any stream of
    /// this opening. It calls [`Device::synchronize`] before and after.
    ///
    /// ```
    /// use terrane::prelude::*;
    ///
    /// #[kernel]
    /// fn count(x: &mut [u32]) {
    ///     x[thread_idx().x] += 1;
    /// }
    ///
    /// let device = Device::open()?;
    /// let mut x = device.zeros(32)?;
    /// let profile = device.profile(|| (0..3).try_for_each(|_| count::launch(&device, Grid::new(1, 32), &mut x)))?;
    /// assert_eq!(profile.kernels()[0].launches, 3);
    /// println!("{profile}");
    /// # Ok::<(), terrane::Error>(())
    /// ```
    pub fn profile(&self, work: impl FnOnce() -> Result<()>) -> Result<Profile> {
        callback::refuse_inside()?;
        let profiler = &self.0.opening.profiler;
        self.synchronize()?;
        let before = profiler.totals();
        let reader = Reader::new(profiler);
        work()?;
        drop(reader);
        self.synchronize()?;
        Ok(since(&before, profiler.totals()))
    }
}
