//! Another library's stream, for a while.

use super::Device;
use super::capture::Capture;
use super::handover::Handover;
use super::opening::Opening;
use super::queue::{Owner, Queue};
use super::recording::Recording;
use super::stream::Stream;
use crate::backend::{RawStream, callback};
use crate::error::{Error, Result};
use crate::sync::lock;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

/// An opening keeps the queues of this many streams between their adoptions.
const MOST_REMEMBERED: usize = 64;

/// The queue for each stream that was adopted lately, the latest first. The key is the driver's id of the stream,
/// as a new stream may get the handle of an old one.
#[derive(Default)]
pub(super) struct AdoptedQueues(Mutex<VecDeque<(u64, Arc<Queue>)>>);

pub(crate) struct Adoption {
    pub stream: Stream,
    foreign: RawStream,
}

impl Adoption {
    /// # Safety
    /// `foreign` is a stream of the device's context. Until [`Adoption::end`] it is alive, and no capture of it
    /// begins or ends.
    pub unsafe fn begin(device: &Device, foreign: RawStream) -> Result<Self> {
        callback::refuse_inside()?;
        let Some(gpu) = device.context().backend.clone().gpu() else {
            if foreign.0 != 0 {
                return Err(Error::invalid("the CPU has no CUDA stream to adopt; pass a null pointer"));
            }
            return Ok(Self { stream: device.new_stream()?, foreign });
        };
        gpu.expect_captures();
        let default = device.as_ref();
        let opening = &default.opening;
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(graph) = gpu.captured_graph(foreign)? {
                let capture = Capture::begin(&gpu, foreign, graph, opening.captured.clone())?;
                let recording = Some(Arc::new(Recording::of_capture(capture)));
                return Ok(Self { stream: Stream { recording, ..default.clone() }, foreign });
            }
            let queue = opening.adopted_queue(gpu.stream_id(foreign)?)?;
            queue.with_handover(|handover| handover.begin(foreign))?;
            Ok(Self { stream: default.sibling(queue), foreign })
        }
    }

    /// Gives the stream back. On the CPU, where the host's own order stands for it, this waits for the work.
    ///
    /// # Safety
    /// It is called once, on the thread that began the adoption.
    pub unsafe fn end(&self) -> Result<()> {
        let Stream { queue, recording, opening, .. } = &self.stream;
        if let Some(recording) = recording {
            recording.end();
            return Ok(());
        }
        if !self.stream.device().is_gpu() {
            return queue.drain().map(|()| opening.release_if_spent(queue));
        }
        // SAFETY: the caller's promise.
        queue.with_handover(|handover| unsafe { handover.end(self.foreign) })
    }
}

impl Opening {
    fn adopted_queue(&self, id: u64) -> Result<Arc<Queue>> {
        let mut known = lock(&self.adopted.0);
        if let Some(entry) =
            known.iter().position(|entry| entry.0 == id).and_then(|place| known.remove(place))
        {
            let queue = entry.1.clone();
            known.push_front(entry);
            return Ok(queue);
        }
        // Making a queue settles old ones, which may run the user's `Display`.
        drop(known);
        let backend = &self.default.context.backend;
        let own = backend.create_stream()?;
        // SAFETY: the stream was made just now.
        let handover = Handover::new(backend, own).inspect_err(|_| unsafe { backend.destroy_stream(own) })?;
        let queue = self.new_queue(own, Owner::Adopter(handover));
        let mut known = lock(&self.adopted.0);
        known.push_front((id, queue.clone()));
        let forgotten = if known.len() > MOST_REMEMBERED { known.pop_back() } else { None };
        drop(known);
        drop(forgotten);
        Ok(queue)
    }
}
