//! The thread that a compile runs on.

use super::llvm::exit;
use crate::error::{Error, ErrorKind, Result};
use std::os::unix::thread::JoinHandleExt;
use std::sync::mpsc::{self, RecvTimeoutError};

const STACK_BYTES: usize = 128 << 20;

/// The lowering, the passes and LLVM recurse as deeply as the kernel nests, which the caller's stack may not allow.
pub(super) fn on_big_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let failure = |cause: String| Error::new(ErrorKind::Internal, cause);
    let (running, ended) = mpsc::channel::<()>();
    let work = move || {
        let _running = running;
        crate::stack::on_new_stack(work)?
    };
    let builder = std::thread::Builder::new().name("terrane-compiler".into()).stack_size(STACK_BYTES);
    // SAFETY: what `work` borrows outlives its use, as this returns only once the thread has ended or halted.
    let thread = unsafe { builder.spawn_unchecked(work) };
    let thread =
        thread.map_err(|error| failure(format!("the compiler's thread could not start: {error}")))?;
    // One of the program's exit handlers may be waiting for the caller.
    while ended.recv_timeout(exit::PATIENCE) == Err(RecvTimeoutError::Timeout) {
        if exit::has_halted(thread.as_pthread_t()) {
            return Err(exit::refusal());
        }
    }
    thread.join().map_err(|_| failure("a bug in Terrane: the compiler panicked".into()))?
}
