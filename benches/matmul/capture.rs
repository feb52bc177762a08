//! Graphs of a peer's calls, which Terrane's own recording cannot hold.

use crate::support::Result;
use cudarc::driver::sys::{self, CUgraphExec, CUstreamCaptureMode};
use std::ffi::c_void;
use std::ptr::null_mut;

/// It lasts as long as the process.
pub struct Captured(CUgraphExec);

impl Captured {
    /// Captures what `queue` puts on a stream whose context is current.
    pub fn new(stream: *mut c_void, queue: impl FnOnce() -> Result<()>) -> Result<Self> {
        let mut graph = null_mut();
        let mut executable = null_mut();
        // SAFETY: the stream is alive, and each capture that begins also ends.
        unsafe {
            sys::cuStreamBeginCapture_v2(stream.cast(), CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)
                .result()?;
            let queued = queue();
            let ended = sys::cuStreamEndCapture(stream.cast(), &mut graph);
            queued?;
            ended.result()?;
            sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).result()?;
        }
        Ok(Self(executable))
    }

    pub fn launch(&self, stream: *mut c_void) -> Result<()> {
        // SAFETY: the graph is never destroyed.
        Ok(unsafe { sys::cuGraphLaunch(self.0, stream.cast()) }.result()?)
    }
}
