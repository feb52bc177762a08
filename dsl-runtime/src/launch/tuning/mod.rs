//! Tunes hot kernels in the background, on the program's own launches.
//!
//! Every [plan](crate::compiler::Plan) gives the same bits, so any launch can be the trial of any. A kernel goes
//! through these phases, and after a search starts again with the launches that no winner serves.
//!
//! | Phase | Does | In |
//! |---|---|---|
//! | Probing | Times a few launches, to estimate the device time used | `probe.rs` |
//! | Observing | Notes which arguments change | `history.rs` |
//! | Searching | Has [plans] [compiled](candidate), and holds a [contest] among them | `search.rs` |
//!
//! The usual launch reads the winners, which are only ever added to, and takes its blocks off a credit. Only one that
//! exhausts the credit *visits* the state, and only if no other thread is there.

mod candidate;
mod contest;
mod history;
mod log;
mod plans;
mod probe;
mod search;
mod state;
mod stored;

use crate::backend::cuda::Cuda;
use crate::backend::{Backend, Kernel, Properties, Shape, Stopwatch, most_dynamic_shared};
use crate::compiler::abi::Variant;
use crate::compiler::{Request, Sample, Source, TuningMode, tuning_mode};
use crate::device::{Context, Stream};
use crate::error::Result;
use crate::sync::{lock, try_lock};
use log::Log;
use state::State;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use stored::Memory;

/// A kernel is tuned for this many sizes at most.
const MOST_WINNERS: usize = 4;
/// So many launches of the first one's size pass before any is timed.
const UNTIMED_LAUNCHES: u64 = 4;
/// And so many blocks, as a launch of few is most often short.
const UNTIMED_BLOCKS: u64 = 256;

/// A launch, as its caller gave it.
#[derive(Clone, Copy)]
pub(super) struct Launch<'a> {
    pub shape: &'a Shape,
    pub params: &'a [u8],
}

impl Launch<'_> {
    /// How many there are in all.
    #[inline]
    fn blocks(self) -> u64 {
        self.shape.blocks.iter().map(|&size| u64::from(size)).product()
    }

    pub fn sample(self, device: &Properties) -> Sample {
        Sample {
            params: self.params.to_vec(),
            blocks: self.shape.blocks,
            threads: self.shape.threads,
            multiprocessors: device.multiprocessors as u32,
            threads_per_multiprocessor: device.threads_per_multiprocessor as u32,
            is_example: false,
        }
    }
}

/// The kernel that is tuned, as the compiler's model arranged it.
struct Subject {
    cuda: Arc<Cuda>,
    kernel: Arc<Kernel>,
    variant: Variant,
    memory: Memory,
    log: Log,
}

impl Subject {
    /// Whether some other code for this kernel can run the launch.
    #[inline]
    fn can_run(&self, code: &Kernel, launch: Launch<'_>) -> bool {
        let Shape { blocks, threads, dynamic_shared_bytes, .. } = *launch.shape;
        let room =
            most_dynamic_shared(code.written_shared_bytes(), self.cuda.properties().shared_bytes_per_block);
        dynamic_shared_bytes as usize <= room && code.guard.holds(launch.params, blocks, threads)
    }
}

/// The fastest code for launches of about one size. It may be the model's own.
struct Winner {
    kernel: Arc<Kernel>,
    blocks: RangeInclusive<u64>,
}

/// What to do with one launch.
pub(super) enum Choice<'a> {
    /// Run the model's code.
    Untuned,
    Winner(&'a Arc<Kernel>),
    Trial(Trial),
}

/// Code to run in a launch that the tuner has a hand in. If it cannot be queued, the model's code can stand in.
pub(super) struct Trial {
    pub kernel: Arc<Kernel>,
    pub stopwatch: Option<Arc<Stopwatch>>,
}

/// The tuning of one loaded kernel.
pub(super) struct Tuning {
    subject: Subject,
    winners: [OnceLock<Winner>; MOST_WINNERS],
    /// How many blocks may be launched before the next visit. Threads may lose each other's updates.
    credit: AtomicU64,
    state: Mutex<State>,
}

impl Tuning {
    /// `None` if the kernel is not to be tuned. Loads the winner that an earlier process found for such a launch.
    pub fn new(
        context: &Context,
        kernel: &Arc<Kernel>,
        source: &Source,
        variant: Variant,
        first: Launch<'_>,
    ) -> Result<Option<Self>> {
        let mode = tuning_mode()?;
        let Some(cuda) = context.backend.clone().gpu() else { return Ok(None) };
        // A grid barrier needs all blocks to be resident, which other code may not leave room for.
        if mode == TuningMode::Off || !kernel.explanation.is_tunable || kernel.is_cooperative {
            return Ok(None);
        }
        let memory = Memory::new(kernel, cuda.properties())?;
        let log = Log::new(mode == TuningMode::Logged, source.name());
        let state = Mutex::new(State::new(&cuda));
        let tuning = Self {
            subject: Subject { cuda, kernel: kernel.clone(), variant, memory, log },
            winners: Default::default(),
            credit: first.blocks().saturating_mul(UNTIMED_LAUNCHES).max(UNTIMED_BLOCKS).into(),
            state,
        };
        if let Some(winner) = tuning.recall(source, first) {
            tuning.add(winner);
        }
        Ok(Some(tuning))
    }

    fn recall(&self, source: &Source, launch: Launch<'_>) -> Option<Winner> {
        let Subject { cuda, kernel, variant, memory, log } = &self.subject;
        let sample = launch.sample(cuda.properties());
        let (blocks, plan) = memory.recall(&sample)?;
        log.recalled(plan.as_ref().unwrap_or(&kernel.explanation.plan));
        if plan.is_none() {
            return Some(Winner { kernel: kernel.clone(), blocks });
        }
        let request = Request { variant: *variant, sample: Some(sample), plan };
        let code = cuda.clone().load(source, &request).ok()?;
        let is_usable =
            code.host_values == kernel.host_values && candidate::room(kernel, &code, *launch.shape).is_ok();
        is_usable.then(|| Winner { kernel: Arc::new(code), blocks })
    }

    fn add(&self, winner: Winner) {
        if let Some(free) = self.winners.iter().find(|slot| slot.get().is_none()) {
            _ = free.set(winner);
        }
    }

    /// The code that has won for launches like this one.
    #[inline(always)]
    pub fn winner(&self, launch: Launch<'_>) -> Option<&Arc<Kernel>> {
        let mut winners = self.winners.iter().map_while(OnceLock::get);
        let serves = |winner: &&Winner| {
            winner.blocks.contains(&launch.blocks()) && self.subject.can_run(&winner.kernel, launch)
        };
        winners.find(serves).map(|winner| &winner.kernel)
    }

    /// For a launch that the model's code can run. It allocates nothing and takes no lock, unless it visits.
    #[inline(always)]
    pub fn choose(&self, stream: &Stream, launch: Launch<'_>, source: &dyn Fn() -> Source) -> Choice<'_> {
        if let Some(winner) = self.winner(launch) {
            return Choice::Winner(winner);
        }
        if let Some(rest) = self.credit.load(Relaxed).checked_sub(launch.blocks()) {
            self.credit.store(rest, Relaxed);
            return Choice::Untuned;
        }
        self.visit(stream, launch, source).map_or(Choice::Untuned, Choice::Trial)
    }

    #[cold]
    fn visit(&self, stream: &Stream, launch: Launch<'_>, source: &dyn Fn() -> Source) -> Option<Trial> {
        if !stream.runs_at_once() {
            return None;
        }
        let mut state = try_lock(&self.state)?;
        let visit = state.visit(&self.subject, launch, source);
        visit.winner.into_iter().for_each(|winner| self.add(winner));
        let is_full = self.winners.iter().all(|slot| slot.get().is_some());
        self.credit.store(if is_full { u64::MAX } else { visit.credit }, Relaxed);
        visit.trial
    }

    /// Whether a search is under way.
    pub fn is_searching(&self) -> bool {
        lock(&self.state).is_searching()
    }
}
