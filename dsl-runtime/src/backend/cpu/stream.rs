//! Streams and events on the CPU.
//!
//! Work runs at once on the caller's thread while a stream is idle, which costs no hand-off. Host work and
//! waits for other streams may block, so they go to a thread, and so does whatever is queued behind them.

use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::Instant;

pub(super) type Task = Box<dyn FnOnce() -> Result<()> + Send>;

/// The moment at which a stream reaches some point.
pub(super) type Moment = Arc<OnceLock<Instant>>;

#[derive(Default)]
pub(super) struct CpuStream {
    state: Mutex<StreamState>,
    progress: Condvar,
}

#[derive(Default)]
struct StreamState {
    backlog: VecDeque<Task>,
    queued: u64,
    finished: u64,
    /// Why a task failed. Later work may have read what it never wrote, so this stays.
    failure: Option<Error>,
}

impl CpuStream {
    pub fn is_idle(&self) -> bool {
        let state = lock(&self.state);
        state.finished == state.queued
    }

    pub fn queue(self: &Arc<Self>, task: Task) -> Result<()> {
        let mut state = lock(&self.state);
        if state.finished == state.queued {
            let stream = self.clone();
            let thread = std::thread::Builder::new().name("terrane-stream".into());
            if let Err(error) = thread.spawn(move || stream.work()) {
                drop(state);
                // The task may own buffers, and the caller holds the lock that dropping them would take.
                crate::backend::callback::run(|| drop(task));
                return Err(Error::new(
                    ErrorKind::OutOfMemory,
                    format!("a stream's thread cannot start: {error}"),
                ));
            }
        }
        state.backlog.push_back(task);
        state.queued += 1;
        Ok(())
    }

    fn work(&self) {
        let mut state = lock(&self.state);
        while let Some(task) = state.backlog.pop_front() {
            drop(state);
            let outcome = task();
            state = lock(&self.state);
            state.failure = state.failure.take().or(outcome.err());
            state.finished += 1;
            self.progress.notify_all();
        }
    }

    pub fn wait(&self) -> Result<()> {
        let state = lock(&self.state);
        let queued = state.queued;
        let state = self.progress.wait_while(state, |state| state.finished < queued);
        state.unwrap_or_else(PoisonError::into_inner).failure.clone().map_or(Ok(()), Err)
    }

    /// The moment at which the work queued so far ends.
    pub fn end(self: &Arc<Self>) -> Result<Moment> {
        if self.is_idle() {
            return Ok(Arc::new(Instant::now().into()));
        }
        let moment = Moment::default();
        let reached = moment.clone();
        self.queue(Box::new(move || {
            reached.get_or_init(Instant::now);
            Ok(())
        }))?;
        Ok(moment)
    }
}
