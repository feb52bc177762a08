//! The graphs that other libraries capture: taking part in them, and keeping out of them.

use super::driver::call;
use super::{Cuda, HostWork, bound, run_host_work};
use crate::backend::{RawGraph, RawStream};
use crate::error::{Error, Result};
use cudarc::driver::sys::{CUstreamCaptureMode, CUstreamCaptureStatus};
use std::ptr::null_mut;

const NOT_CAPTURING: u32 = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE as u32;
const CAPTURING: u32 = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE as u32;
pub(super) const RELAXED: u32 = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as u32;
/// `CU_USER_OBJECT_NO_DESTRUCTOR_SYNC`, which the driver requires.
const NO_DESTRUCTOR_SYNC: u32 = 1;

impl Cuda {
    /// Whether the stream's work would go into a graph, or that cannot be told.
    ///
    /// # Safety
    /// The stream is alive.
    pub unsafe fn may_be_capturing(&self, stream: RawStream) -> bool {
        let mut status = NOT_CAPTURING;
        // SAFETY: the caller's promise, and a query into a local.
        unsafe { bound!(self, cuStreamIsCapturing(stream.cu(), &mut status)) }.is_err()
            || status != NOT_CAPTURING
    }

    /// The graph that the stream's work goes into, if it is being captured.
    ///
    /// # Safety
    /// The stream is alive.
    pub unsafe fn captured_graph(&self, stream: RawStream) -> Result<Option<RawGraph>> {
        let stream = stream.cu();
        let mut status = NOT_CAPTURING;
        let mut graph = null_mut();
        // SAFETY: the caller's promise, and a query into locals.
        unsafe {
            bound!(
                self,
                cuStreamGetCaptureInfo_v2(
                    stream,
                    &mut status,
                    null_mut(),
                    &mut graph,
                    null_mut(),
                    null_mut()
                )
            )
        }?;
        match status {
            NOT_CAPTURING => Ok(None),
            CAPTURING => Ok(Some(RawGraph(graph as usize))),
            _ => Err(Error::invalid("the stream's capture has been invalidated by an earlier call")),
        }
    }

    /// Has `release` called once the graph and all that were made from it are gone, and their replays have ended.
    ///
    /// # Safety
    /// The graph came from [`Cuda::captured_graph`], and is still being captured. `release` does not unwind, and
    /// does not call the driver.
    pub unsafe fn when_graph_is_gone(&self, graph: RawGraph, release: HostWork) -> Result<()> {
        let release = Box::into_raw(Box::new(release));
        // SAFETY: the caller's promise. The object owns `release` if it could be made.
        unsafe {
            let object =
                bound!(self, cuUserObjectCreate(out, release.cast(), run_host_work, 1, NO_DESTRUCTOR_SYNC))
                    .inspect_err(|_| drop(Box::from_raw(release)))?;
            let retained = bound!(self, cuGraphRetainUserObject(graph.0 as _, object, 1, 0));
            retained.and(bound!(self, cuUserObjectRelease(object, 1)))
        }
    }

    /// Has every later call for this context run as in [`Cuda::apart_from_captures`].
    pub fn expect_captures(&self) {
        self.context.relax_calls();
    }

    /// Runs calls that have nothing to do with any capture. Without this, a query of an event or a load of a module
    /// spoils a capture that any thread has begun in the global mode.
    pub(super) fn apart_from_captures<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut bound = self.context.bind()?;
        bound.relax(&self.context)?;
        calls()
    }
}
