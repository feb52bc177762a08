//! Work that is recorded once and replayed.

use super::call_site::CallSite;
use super::claim::Claim;
use super::launches::{Code, Replay};
use super::observer;
use super::recording::{Recording, Step, Used};
use super::stream::Stream;
use super::submit::Work;
use crate::backend::{Numbered, Op, RawGraph, StoredOp};
use crate::error::{Error, ErrorKind, Result};
use crate::report::Sites;
use smallvec::SmallVec;
use std::fmt;
use std::sync::Arc;

/// Launches, fills and device copies, recorded by [`Stream::record`], that replay as one.
///
/// A graph keeps its buffers alive. It refuses to replay once one of them has moved to other memory.
///
/// ```
/// let device = terrane::Device::open()?;
/// let mut x = device.upload(&[1u32, 2])?;
/// let graph = device.record(|stream| x.fill(stream, 7))?;
/// assert_eq!(x.to_vec()?, [1, 2]);
/// graph.replay()?;
/// assert_eq!(x.to_vec()?, [7, 7]);
/// # Ok::<(), terrane::Error>(())
/// ```
pub struct Graph {
    /// Absent if it has no work.
    raw: Option<RawGraph>,
    script: Arc<Script>,
    steps: Vec<Step>,
    /// Of each launch.
    call_sites: Vec<CallSite>,
    memories: Vec<Used>,
    /// Last, so that a stream that goes with its graph can give its mailbox back.
    stream: Stream,
}

/// What the stream keeps of a graph until its replays are settled. It holds no memory, whose drop would take
/// the stream's lock.
pub(super) struct Script {
    pub number: Numbered,
    /// For each step that is a launch.
    pub sites: Vec<Option<Arc<Sites>>>,
    pub prints: bool,
    /// Keeps the kernels loaded.
    ops: Arc<[StoredOp]>,
    /// Keeps the stream's mailbox, whose address the launches hold.
    _mailbox: Arc<()>,
}

/// Ends a recording, also on unwinding.
struct Open(Arc<Recording>);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl Stream {
    /// Records the launches, fills and device copies that `work` gives to the stream that it is passed.
    /// None of them runs until [`Graph::replay`].
    ///
    /// Buffers that `work` makes are made and initialised at once. Waiting on the recording stream, and
    /// the host's use of a buffer that the recording writes, are errors.
    pub fn record(&self, work: impl FnOnce(&Stream) -> Result<()>) -> Result<Graph> {
        let queue = self.live("record")?;
        let (reports, mailbox) = queue.submit(&[], Work::Infallible, |state, _| {
            Ok((queue.lease_mailbox(&mut state.mailbox)?.reports(), state.graphs.clone()))
        })?;
        let open = Open(Arc::new(Recording::new(reports)));
        work(&Stream { recording: Some(open.0.clone()), ..self.clone() })?;
        let notes = open.0.end().ok_or_else(|| Error::new(ErrorKind::Internal, "a recording ended twice"))?;
        let script = Arc::new(Script {
            number: notes.number,
            sites: notes.steps.iter().map(|step| step.sites.clone()).collect(),
            prints: notes.ops.iter().any(|op| matches!(op, StoredOp::Launch { kernel, .. } if kernel.prints)),
            ops: notes.ops.into(),
            _mailbox: mailbox,
        });
        // SAFETY: the graph keeps the kernels, the memory and the stream's mailbox.
        let create = || unsafe { queue.backend().create_graph(script.ops.clone()) };
        let raw = (!script.ops.is_empty()).then(create).transpose()?;
        let memories = notes.memories.into_values().collect();
        Ok(Graph {
            stream: self.clone(),
            raw,
            script,
            steps: notes.steps,
            call_sites: notes.call_sites,
            memories,
        })
    }
}

impl Graph {
    /// Queues the recorded work on the stream that recorded it, ordered as one launch that uses all
    /// of its buffers. Faults poison what they would if each step were queued by itself.
    #[track_caller]
    pub fn replay(&self) -> Result<()> {
        let queue = || self.queue(self.stream.opening.profiler.is_on());
        if observer::is_absent() {
            return queue();
        }
        let claims: Vec<_> = self.claims().collect();
        observer::observed(Some(&self.stream), observer::Work::Foreign, &claims, queue)
    }

    /// For a caller that times the replay, which a profile would slow down.
    pub(crate) fn replay_unprofiled(&self) -> Result<()> {
        self.queue(false)
    }

    fn queue(&self, is_profiled: bool) -> Result<()> {
        crate::backend::callback::refuse_inside()?;
        let claims: SmallVec<[_; 16]> = self.claims().collect();
        let mut guards = SmallVec::<[_; 16]>::new();
        for used in &self.memories {
            guards.push(used.memory.tracker().replay_lock.lock_for_replay(used.is_written)?);
        }
        let queue = &self.stream.queue;
        queue.submit(&claims, Work::Replay(&self.steps), |state, ticket| {
            let Some(raw) = self.raw else { return queue.backend().check() };
            let last = ticket + self.steps.len() as u64;
            queue.prepare_reports(state, Code::Script(&self.script), last)?;
            // With no earlier replay to tell it from, it is spared the stamp.
            let stamp = match &mut state.mailbox {
                Some(mailbox) if !state.replays.is_empty() => Some(mailbox.stamp(queue.raw())?),
                _ => None,
            };
            state.replays.push_back(Replay {
                graph: self.script.number.get(),
                first: ticket + 1,
                last,
                stamp,
            });
            // SAFETY: the claims cover the memory, none of which has moved, and the queue keeps the kernels.
            unsafe {
                if is_profiled { self.submit_timed() } else { queue.backend().replay(queue.raw(), raw) }
            }
        })
    }

    /// Gives the back end the operations one by one, so that each launch can be timed.
    ///
    /// # Safety
    /// As for a replay, and the queue is locked.
    #[cold]
    unsafe fn submit_timed(&self) -> Result<()> {
        let Stream { queue, opening, .. } = &self.stream;
        let mut call_sites = self.call_sites.iter();
        self.script.ops.iter().map(StoredOp::op).try_for_each(|op| {
            // SAFETY: the caller's promise.
            let submit = || unsafe { queue.backend().submit(queue.raw(), op) };
            if let Op::Launch { kernel, .. } = op
                && let Some(&site) = call_sites.next()
            {
                return opening.profiler.time(queue, kernel, site, submit);
            }
            submit()
        })
    }

    /// What a replay uses.
    pub(crate) fn claims(&self) -> impl Iterator<Item = Claim<'_>> {
        let each = self.memories.iter();
        each.flat_map(|used| used.touches.iter().map(|&touch| Claim::new(&*used.memory, touch)))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.raw.is_none()
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Some(raw) = self.raw {
            // SAFETY: the graph owns the handle.
            unsafe { self.stream.queue.backend().destroy_graph(raw) }
        }
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("stream", &self.stream).finish_non_exhaustive()
    }
}
