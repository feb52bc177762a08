//! Times work, and puts back whatever it wrote.

use crate::backend::Op;
use crate::device::observer::{self, Work};
use crate::device::{Claim, Graph, Stream};
use crate::error::{Error, Result};
use crate::memory::Buffer;
use std::time::Duration;

const MOST_ROUNDS: usize = 9;
/// No round starts after this much has been timed.
const BUDGET: Duration = Duration::from_millis(50);

/// A copy of the memory that some work writes.
struct Backup<'a> {
    stream: &'a Stream,
    written: Vec<Claim<'a>>,
    copies: Vec<Buffer<u8>>,
}

fn bytes(claim: &Claim<'_>) -> usize {
    (claim.touch.end - claim.touch.start) as usize
}

impl<'a> Backup<'a> {
    fn take(stream: &'a Stream, graph: &'a Graph) -> Result<Self> {
        let written: Vec<_> =
            graph.claims().filter(|claim| claim.touch.writes() && bytes(claim) > 0).collect();
        let copies = written.iter().map(|claim| Buffer::with_capacity(stream, bytes(claim)));
        let backup = Self { stream, copies: copies.collect::<Result<_>>()?, written };
        backup.copy(|original, copy| [copy, original]).map(|()| backup)
    }

    fn restore(&self) -> Result<()> {
        self.copy(|original, copy| [original, copy])
    }

    /// `ends` gives the addresses to copy to and from.
    fn copy(&self, ends: fn(u64, u64) -> [u64; 2]) -> Result<()> {
        let ops = self.written.iter().zip(&self.copies).map(|(claim, copy)| {
            let [to, from] = ends(claim.touch.start, copy.address());
            Op::Copy { to, from, bytes: bytes(claim) }
        });
        // SAFETY: the claims cover the originals. The copies belong to this stream, and go in its order.
        unsafe { self.stream.transfer(&self.written, &ops.collect::<Vec<_>>()) }
    }
}

/// The median time of what `work` queues. Each round starts from the same data, and leaves it as it was.
///
/// Nothing else uses `stream`. The work is replayed as a graph, so the host's part is not timed.
pub(super) fn time(stream: &Stream, work: impl FnOnce(&Stream) -> Result<()>) -> Result<Duration> {
    let graph = stream.record(work)?;
    if graph.is_empty() {
        return Err(Error::invalid("it queued nothing on the stream that it was given"));
    }
    graph.claims().try_for_each(|claim| claim.tracker.check_poison(claim.touch))?;
    let claims: Vec<_> = graph.claims().collect();
    observer::observed(Some(stream), Work::Rehearsal, &claims, || time_graph(stream, &graph))
}

fn time_graph(stream: &Stream, graph: &Graph) -> Result<Duration> {
    let backup = Backup::take(stream, graph)?;
    let round = || {
        let start = stream.event()?;
        let end = graph.replay_unprofiled().and_then(|()| stream.event());
        backup.restore()?;
        stream.synchronize().inspect_err(|_| {
            backup.written.iter().for_each(|claim| claim.tracker.clear_poison(claim.touch));
        })?;
        end?.elapsed_since(&start)
    };
    let (warm_up, mut times) = (round()?, Vec::new());
    while times.is_empty() || times.len() < MOST_ROUNDS && warm_up + times.iter().sum::<Duration>() < BUDGET {
        times.push(round()?);
    }
    times.sort_unstable();
    Ok(times[(times.len() - 1) / 2])
}
