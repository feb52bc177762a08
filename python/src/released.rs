//! The GPU's buffers that Python has let go, but that another library's queued work may still use.
//!
//! DLPack's deleter can run at any time, when a stream that got the buffer may be destroyed or being captured. So the
//! buffer waits here for the next call on each such stream, and is then freed in that stream's order.

use std::sync::{Mutex, MutexGuard, PoisonError};
use terrane::extend::StreamId;
use terrane::memory::AdoptedStream;
use terrane::{Buffer, Device, ErrorKind, Result};

/// A buffer that has waited for this many calls on other streams is stale. Its stream may never come back.
const PATIENCE: u64 = 16;
/// Past either of these, a call waits for the whole GPU and frees the stale buffers.
const MOST_STALE_BUFFERS: usize = 256;
const MOST_STALE_BYTES: usize = 256 << 20;

/// A buffer of any type.
pub(crate) trait AnyBuffer: Send + Sync {
    fn bytes(&self) -> usize;
    fn lend(&self, stream: &AdoptedStream) -> Result<()>;
    /// Waits for the work that wrote it, and fails if a fault spoiled it.
    fn require_sound(&self) -> Result<()>;
}

impl<T: terrane::DeviceCopy + Send + Sync> AnyBuffer for Buffer<T> {
    fn bytes(&self) -> usize {
        self.len() * size_of::<T>()
    }

    fn lend(&self, stream: &AdoptedStream) -> Result<()> {
        stream.lend(self)
    }

    fn require_sound(&self) -> Result<()> {
        self.slice(..0).to_vec().map(drop)
    }
}

/// The streams on which other libraries got a buffer. `None` is for one that named no stream.
pub(crate) type Consumers = Vec<Option<StreamId>>;

#[derive(Default)]
pub(crate) struct Released(Mutex<State>);

#[derive(Default)]
struct State {
    waiting: Vec<Waiting>,
    calls: u64,
}

struct Waiting {
    buffer: Box<dyn AnyBuffer>,
    consumers: Consumers,
    /// The number of calls when it was let go.
    since: u64,
}

/// A panic leaves nothing here half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Released {
    pub fn add(&self, buffer: Box<dyn AnyBuffer>, consumers: Consumers) {
        let mut state = lock(&self.0);
        let since = state.calls;
        state.waiting.push(Waiting { buffer, consumers, since });
    }

    /// Frees what waited only for this stream, which is not being captured.
    pub fn free_on(&self, stream: &AdoptedStream) -> Result<()> {
        let mut state = lock(&self.0);
        state.calls += 1;
        let this = Some(stream.as_ref().id());
        for waiting in state.waiting.iter_mut().filter(|waiting| waiting.consumers.contains(&this)) {
            waiting.buffer.lend(stream)?;
            waiting.consumers.retain(|&consumer| consumer != this);
        }
        state.waiting.retain(|waiting| !waiting.consumers.is_empty());
        let stale = state.waiting.iter().take_while(|waiting| state.calls - waiting.since > PATIENCE);
        let is_much = stale.clone().count() > MOST_STALE_BUFFERS
            || stale.map(|waiting| waiting.buffer.bytes()).sum::<usize>() > MOST_STALE_BYTES;
        drop(state);
        if is_much { self.free_all(&stream.as_ref().device()) } else { Ok(()) }
    }

    /// Calls [`Device::synchronize_context`], after which no work uses the buffers.
    pub fn free_all(&self, device: &Device) -> Result<()> {
        let waiting = std::mem::take(&mut lock(&self.0).waiting);
        let outcome = device.synchronize_context();
        if outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::Fault) {
            lock(&self.0).waiting.splice(..0, waiting);
        }
        outcome
    }
}
