//! Times one launch at a time, and is never waited for.

use super::{Backend, RawEvent, RawStream};
use crate::error::Result;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// A pair of events, which are made when they are first needed.
pub(crate) struct Stopwatch {
    backend: Arc<dyn Backend>,
    start: OnceLock<Option<RawEvent>>,
    end: OnceLock<Option<RawEvent>>,
    is_queued: AtomicBool,
}

pub(crate) enum Reading {
    Running,
    Time(Duration),
    /// The launch or one of the events failed.
    Void,
}

impl Stopwatch {
    pub fn new(backend: Arc<dyn Backend>) -> Arc<Self> {
        Arc::new(Self { backend, start: OnceLock::new(), end: OnceLock::new(), is_queued: false.into() })
    }

    /// Forgets its last time, and gives the handle that the next launch holds until it is queued.
    pub fn lend(self: &Arc<Self>) -> Arc<Self> {
        self.is_queued.store(false, Relaxed);
        self.clone()
    }

    /// Times what `launch` queues. Only that can fail.
    ///
    /// # Safety
    /// The stream is alive, and belongs to this device.
    #[cold]
    pub unsafe fn time(&self, stream: RawStream, launch: impl FnOnce() -> Result<()>) -> Result<()> {
        let [start, end] =
            [&self.start, &self.end].map(|event| *event.get_or_init(|| self.backend.create_event(true).ok()));
        let record = |event: Option<RawEvent>| {
            // SAFETY: the caller's promise, and the stopwatch owns the events.
            event.is_some_and(|event| unsafe { self.backend.record(event, stream) }.is_ok())
        };
        let has_started = record(start);
        launch()?;
        self.is_queued.store(has_started && record(end), Relaxed);
        Ok(())
    }

    pub fn read(self: &mut Arc<Self>) -> Reading {
        let Some(Self { backend, start, end, is_queued }) = Arc::get_mut(self) else {
            return Reading::Running;
        };
        let (true, Some(&Some(start)), Some(&Some(end))) = (*is_queued.get_mut(), start.get(), end.get())
        else {
            return Reading::Void;
        };
        // SAFETY: no launch holds the events, which are timed, and the start comes before the end.
        match unsafe { backend.try_elapsed(start, end) } {
            Ok(Some(time)) => Reading::Time(time),
            Ok(None) => Reading::Running,
            Err(_) => Reading::Void,
        }
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        for event in [self.start.take(), self.end.take()].into_iter().flatten().flatten() {
            // SAFETY: the stopwatch owns the event.
            unsafe { self.backend.destroy_event(event) };
        }
    }
}
