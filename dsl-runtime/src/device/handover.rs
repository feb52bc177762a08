//! Moves a queue's work between its own stream and another library's.
//!
//! The other library may destroy its stream, or capture it, whenever it is not adopted. So the queue uses that
//! stream only while it is, and records an event there as the adoption ends. All else goes to the queue's own stream,
//! which first waits for the event. The next adoption waits for the own stream in turn, if that was used. So the
//! queue's work stays in one order, and an adoption that follows another costs one event.
//!
//! The callers hold the queue's lock, until they have given the stream their work.

use crate::backend::{Backend, RawEvent, RawStream};
use crate::error::Result;
use crate::sync::lock;
use std::sync::{Arc, Mutex};

pub(super) struct Handover {
    backend: Arc<dyn Backend>,
    own: RawStream,
    event: RawEvent,
    place: Mutex<Place>,
}

/// Where the queue's newest work is.
#[derive(Clone, Copy)]
enum Place {
    Own,
    Adopted {
        foreign: RawStream,
        adoptions: usize,
    },
    /// On the other library's stream, before the event.
    BeforeEvent,
}

impl Handover {
    pub fn new(backend: &Arc<dyn Backend>, own: RawStream) -> Result<Self> {
        let event = backend.create_event(false)?;
        Ok(Self { backend: backend.clone(), own, event, place: Mutex::new(Place::Own) })
    }

    /// The stream for the queue's next work.
    pub fn stream(&self) -> RawStream {
        let mut place = lock(&self.place);
        match *place {
            Place::Adopted { foreign, .. } => return foreign,
            Place::BeforeEvent => self.follow_event(),
            Place::Own => {}
        }
        *place = Place::Own;
        self.own
    }

    /// A stream that follows all the queue's work, and that the host may wait for without the queue's lock.
    pub fn stream_to_wait_for(&self) -> Result<RawStream> {
        let newest = self.stream();
        if newest != self.own {
            // SAFETY: a stream is alive while it is adopted.
            unsafe { self.order(newest, self.own) }?;
        }
        Ok(self.own)
    }

    /// # Safety
    /// `foreign` is the stream that this queue stands for. Until [`Handover::end`] it is alive, and not captured.
    pub unsafe fn begin(&self, foreign: RawStream) -> Result<()> {
        if foreign == RawStream::PER_THREAD {
            // The handle means another stream on each thread, so the work stays on the own one.
            // SAFETY: the caller's promise.
            return unsafe { self.order(foreign, self.own) };
        }
        let mut place = lock(&self.place);
        let adoptions = match *place {
            Place::Adopted { adoptions, .. } => adoptions + 1,
            Place::BeforeEvent => 1,
            // SAFETY: the caller's promise.
            Place::Own => unsafe { self.order(self.own, foreign) }.map(|()| 1)?,
        };
        *place = Place::Adopted { foreign, adoptions };
        Ok(())
    }

    /// # Safety
    /// It ends a [`Handover::begin`] of this thread with the same stream.
    pub unsafe fn end(&self, foreign: RawStream) -> Result<()> {
        let mut place = lock(&self.place);
        // SAFETY: the stream is alive until this returns.
        unsafe {
            match &mut *place {
                Place::Own | Place::BeforeEvent => self.order(self.own, foreign),
                Place::Adopted { adoptions: adoptions @ 2.., .. } => {
                    *adoptions -= 1;
                    Ok(())
                }
                Place::Adopted { .. } => {
                    *place = Place::BeforeEvent;
                    self.backend.record(self.event, foreign)
                }
            }
        }
    }

    /// If the stream cannot wait, the host does. If that cannot either, the context is lost and nothing more runs.
    fn follow_event(&self) {
        // SAFETY: the queue owns both handles.
        unsafe {
            if self.backend.follow(self.own, self.event).is_err() {
                let _ = self.backend.wait_for_event(self.event);
            }
        }
    }

    /// Makes the later work of `second` wait for the work so far of `first`.
    ///
    /// # Safety
    /// Both are alive.
    unsafe fn order(&self, first: RawStream, second: RawStream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            self.backend.record(self.event, first)?;
            self.backend.follow(second, self.event)
        }
    }
}

impl Drop for Handover {
    fn drop(&mut self) {
        // SAFETY: it owns the event.
        unsafe { self.backend.destroy_event(self.event) }
    }
}
