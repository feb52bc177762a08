//! Work that is recorded once and replayed.

use super::ledger::Script;
use super::recording::{Recording, Used};
use super::stream::Stream;
use super::submit::Fate;
use super::tracker::Claim;
use crate::backend::{Op, RawGraph};
use crate::error::{Error, ErrorKind, Result};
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
    stream: Stream,
    raw: RawGraph,
    script: Arc<Script>,
    memories: Vec<Used>,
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
        let open = Open(Arc::new(Recording::new()));
        // Each replay gives its launches the same names, so the last one's fault must be forgotten.
        open.0.note(&[], |notes| {
            let mut state = queue.lock()?;
            queue.open_mailbox(&mut state)?;
            let to = state.ledger.graph_header(&notes.number, 0).reports;
            notes.ops.push(Op::Fill { to, value: 0, width: 4, count: 2 }.store());
            Ok(())
        })?;
        work(&Stream { recording: Some(open.0.clone()), ..self.clone() })?;
        let notes = open.0.end().ok_or_else(|| Error::new(ErrorKind::Internal, "a recording ended twice"))?;
        let script = Arc::new(Script { number: notes.number, ops: notes.ops.into() });
        // SAFETY: the graph keeps the kernels, the memory and the stream's mailbox.
        let raw = unsafe { queue.backend().create_graph(script.ops.clone()) }?;
        Ok(Graph { stream: self.clone(), raw, script, memories: notes.memories.into_values().collect() })
    }
}

impl Graph {
    /// Queues the recorded work on the stream that recorded it, ordered as one launch that uses all
    /// of its buffers.
    pub fn replay(&self) -> Result<()> {
        crate::backend::callback::refuse_inside()?;
        let claims: SmallVec<[_; 16]> = self.claims().collect();
        let mut gates = SmallVec::<[_; 16]>::new();
        for used in &self.memories {
            gates.push(used.memory.tracker().shut(used.is_written())?);
        }
        // Nobody else could clear it, so one fault would spoil every later replay.
        for used in self.memories.iter().filter(|used| used.is_scratch()) {
            used.memory.tracker().clear_fault();
        }
        let queue = &self.stream.queue;
        queue.submit(&claims, Fate::Open, |state, ticket| {
            state.ledger.enter_replay(&self.script, ticket);
            // SAFETY: the claims cover the memory, none of which has moved, and the ledger keeps the kernels.
            unsafe { queue.backend().replay(queue.raw, self.raw) }
        })
    }

    /// What a replay uses.
    pub(crate) fn claims(&self) -> impl Iterator<Item = Claim<'_>> {
        let each = self.memories.iter();
        each.flat_map(|used| used.touches.iter().map(|&touch| Claim::new(&*used.memory, touch)))
    }

    /// Whether it has only the step that [`Stream::record`] puts first.
    pub(crate) fn is_empty(&self) -> bool {
        self.script.ops.len() == 1
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph owns the handle.
        unsafe { self.stream.queue.backend().destroy_graph(self.raw) }
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("stream", &self.stream).finish_non_exhaustive()
    }
}
