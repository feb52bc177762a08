//! Work that counts for nothing in a tape's derivatives.

use std::any::Any;
use std::sync::Arc;

use super::recorder::{Draft, Recorder};
use super::step::Action;
use crate::device::Mode;
use crate::device::observer::{self, Event, Listener, Observer, Work};
use crate::error::Result;

/// Runs `work`, which counts for nothing in the derivatives of a tape that is recording.
///
/// No gradient flows from what it reads, and all of each slice that it may write is constant afterwards. It is for
/// showing progress, testing for convergence, and making random numbers or a step's size.
pub fn unrecorded<R>(work: impl FnOnce() -> R) -> R {
    let own = observer::of_thread();
    let recorder = own.clone().and_then(Recorder::downcast);
    if own.is_some() && recorder.is_none() || observer::is_paused() {
        return work();
    }
    observer::with_observer(Some(Arc::new(Unrecorded(recorder))), work)
}

/// What is to see the work of a recording that starts now. Outside any tape, [`unrecorded`] has nothing to add to it.
pub(super) fn outer_observer() -> Option<Arc<dyn Observer>> {
    let has_no_tape = |observer: &dyn Any| matches!(observer.downcast_ref(), Some(Unrecorded(None)));
    observer::of_thread().filter(|observer| !has_no_tape(&**observer))
}

/// Holds this thread's recorder, if it has one.
struct Unrecorded(Option<Arc<Recorder>>);

impl Observer for Unrecorded {
    fn observe(&self, event: &Event<'_>, run: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let elsewhere = || event.stream?.observer().and_then(Recorder::downcast);
        let Some(recorder) = self.0.clone().or_else(elsewhere) else { return run() };
        observer::pass_on(recorder.outer.as_deref(), event, &mut || record_writes(&recorder, event, run))
    }

    fn reports_to(&self, listener: &dyn Listener) -> bool {
        self.0.as_ref().is_some_and(|recorder| recorder.reports_to(listener))
    }

    fn is_unrecorded(&self) -> bool {
        true
    }
}

fn record_writes(recorder: &Recorder, event: &Event<'_>, run: &mut dyn FnMut() -> Result<()>) -> Result<()> {
    match event.work {
        _ if recorder.ignores(event.stream, event.claims) => return run(),
        Work::Rehearsal => return recorder.rehearse(event.claims, run),
        Work::Move(_) => return recorder.record_event(event, run),
        Work::Nothing => return run(),
        _ => {}
    }
    event.with_all_claims(|claims| {
        let mut written: Vec<_> = claims.iter().copied().filter(|claim| claim.touch.writes()).collect();
        if matches!(event.work, Work::Release) {
            written = recorder.known_parts(&written);
        }
        if written.is_empty() {
            return run();
        }
        for claim in written.iter_mut().filter(|claim| claim.touch.mode == Mode::Update) {
            claim.touch.mode = Mode::Overwrite;
        }
        recorder.record_draft(
            &Event { claims: &written, ..*event },
            Draft::new(Action::Opaque, [], false),
            run,
        )
    })
}
