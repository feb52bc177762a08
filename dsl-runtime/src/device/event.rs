//! Points in a stream's work.

use super::queue::Ticket;
use super::settle::Blocking;
use super::stream::Stream;
use super::submit::Work;
use super::weak::WeakStream;
use crate::backend::RawEvent;
use crate::error::Result;
use std::fmt;
use std::time::Duration;

/// The end of the work that a stream had been given when [`Stream::event`] was called.
pub struct Event {
    stream: WeakStream,
    raw: RawEvent,
    ticket: Ticket,
}

impl Stream {
    /// Marks the end of the work queued so far, to wait for or to time.
    pub fn event(&self) -> Result<Event> {
        let queue = self.live("record an event")?;
        let mut event =
            Event { stream: self.downgrade(), raw: queue.backend().create_event(true)?, ticket: 0 };
        // SAFETY: both handles are alive.
        let record = |ticket| unsafe { queue.backend().record(event.raw, queue.raw()) }.map(|()| ticket);
        event.ticket = queue.submit(&[], Work::Infallible, |_, ticket| record(ticket))?;
        Ok(event)
    }

    /// Makes this stream's later work wait for `event`. The host does not wait.
    ///
    /// Work that shares a buffer is ordered without this.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        let queue = self.live("wait for an event")?;
        queue.context.require_same(event.stream.context(), "the event")?;
        // SAFETY: both handles are alive.
        queue.submit(&[], Work::Infallible, |_, _| unsafe { queue.backend().follow(queue.raw(), event.raw) })
    }
}

impl Event {
    /// Whether the work before the event has ended.
    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the event owns the handle.
        unsafe { self.stream.context().backend.has_happened(self.raw) }
    }

    /// Waits for the work before the event. Its faults are left for `synchronize`.
    pub fn wait(&self) -> Result<()> {
        crate::backend::callback::refuse_inside()?;
        // SAFETY: the event owns the handle.
        unsafe { self.stream.context().backend.wait_for_event(self.raw) }?;
        let Some(stream) = self.stream.upgrade() else { return Ok(()) };
        stream.queue.settle(self.ticket, Blocking::Never)?;
        stream.queue.drain_if_much_is_printed()
    }

    /// Waits for both events, and gives the time from `start` to this one on the device's clock.
    /// It is zero if this one came first.
    pub fn elapsed_since(&self, start: &Event) -> Result<Duration> {
        self.stream.context().require_same(start.stream.context(), "the event")?;
        start.wait()?;
        self.wait()?;
        // SAFETY: each event owns its handle, is timed, and has happened.
        unsafe { self.stream.context().backend.elapsed(start.raw, self.raw) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event owns the handle.
        unsafe { self.stream.context().backend.destroy_event(self.raw) }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("stream", &self.stream.or_default()).finish_non_exhaustive()
    }
}
