//! Hands work to another library's stream while that library captures it into a graph.
//!
//! The graph replays without Terrane. So it keeps alive what its work needs, and the host waits, at the capture, for
//! the earlier work on the buffers of Terrane's that it uses.

use super::capture_marks::CaptureScope;
use super::captured::{CapturedLaunches, ReportCell};
use super::claim::{Claim, Memory};
use super::retire;
use crate::backend::cuda::Cuda;
use crate::backend::{Backend, Kernel, RawGraph, RawStream, StoredOp};
use crate::compiler::abi::Header;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;
use std::mem::offset_of;
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;

pub(super) struct Capture {
    gpu: Arc<Cuda>,
    stream: RawStream,
    thread: ThreadId,
    launches: Arc<CapturedLaunches>,
    kept: Arc<Mutex<Kept>>,
    scope: CaptureScope,
}

/// What the graph keeps alive.
#[derive(Default)]
struct Kept {
    launches: Vec<(Arc<Kernel>, ReportCell)>,
    memories: Vec<Arc<dyn Memory>>,
}

impl Capture {
    /// # Safety
    /// `stream` is being captured into `graph`, for as long as [`Capture::submit`] is called.
    pub unsafe fn begin(
        gpu: &Arc<Cuda>,
        stream: RawStream,
        graph: RawGraph,
        launches: Arc<CapturedLaunches>,
    ) -> Result<Self> {
        let kept = Arc::<Mutex<Kept>>::default();
        let by_graph = kept.clone();
        let release = move || retire::after(Default::default(), move || *lock(&by_graph) = Kept::default());
        // SAFETY: the caller's promise. Another thread drops what was kept.
        unsafe { gpu.when_graph_is_gone(graph, Box::new(release)) }?;
        Ok(Self {
            gpu: gpu.clone(),
            stream,
            thread: std::thread::current().id(),
            launches,
            kept,
            scope: CaptureScope::enter(),
        })
    }

    /// On the thread that began it.
    pub fn end(&self) {
        self.scope.leave();
    }

    /// Gives the stream the operations of one step, which makes these claims.
    pub fn submit(&self, claims: &[Claim<'_>], ops: &mut [StoredOp]) -> Result<()> {
        if self.stream == RawStream::PER_THREAD && std::thread::current().id() != self.thread {
            return Err(Error::invalid(
                "a per-thread stream that is being captured takes only its thread's work",
            ));
        }
        for claim in claims {
            claim.tracker.captures.admit(&self.scope, claim.touch.mode)?;
            claim.tracker.wait_for_conflicts(claim.touch)?;
            lock(&self.kept).memories.push(claim.memory.share());
        }
        for op in ops {
            if let StoredOp::Launch { kernel, params, .. } = op {
                let reports = self.keep_launch(kernel)?;
                params[offset_of!(Header, reports)..][..8].copy_from_slice(&reports.to_ne_bytes());
            }
            // SAFETY: the stream is being captured, and its graph keeps the kernel, its reports and the memory.
            unsafe { self.gpu.submit(self.stream, op.op()) }?;
        }
        Ok(())
    }

    /// Gives the address of the launch's reports.
    fn keep_launch(&self, kernel: &Arc<Kernel>) -> Result<u64> {
        if kernel.prints {
            let name = &kernel.sites.kernel;
            let message =
                format!("kernel `{name}` prints, so it cannot be captured into another library's graph");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let cell = self.launches.add(kernel.sites.clone())?;
        let reports = cell.reports();
        lock(&self.kept).launches.push((kernel.clone(), cell));
        Ok(reports)
    }
}
