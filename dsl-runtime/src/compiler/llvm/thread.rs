//! The thread that LLVM compiles on.

use super::{Llvm, exit, isolate};
use crate::error::{Error, ErrorKind, Result};
use crate::stack::STACK_BYTES;
use std::os::unix::thread::JoinHandleExt;
use std::sync::mpsc::{self, RecvTimeoutError};

/// Runs `work` on a new thread, with a stack for LLVM's recursion.
///
/// Exit halts a compiling thread for good. That must not be the caller's, which an exit handler may be waiting for.
pub(crate) fn on_own_thread<T: Send>(work: impl FnOnce(&Llvm) -> Result<T> + Send) -> Result<T> {
    let failure = |cause: String| Error::new(ErrorKind::Internal, cause);
    let (running, ended) = mpsc::channel::<()>();
    let work = move || {
        let _running = running;
        work(&Llvm::get()?)
    };
    let builder = std::thread::Builder::new().name("terrane-compiler".into()).stack_size(STACK_BYTES);
    // SAFETY: what `work` borrows outlives its use, as this returns only once the thread has ended or halted.
    let thread = unsafe { builder.spawn_unchecked(work) };
    let thread =
        thread.map_err(|error| failure(format!("the compiler's thread could not start: {error}")))?;
    let mut interval = exit::RENEWAL_INTERVAL;
    while ended.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
        if exit::has_halted(thread.as_pthread_t()) {
            return Err(exit::refusal());
        }
        if let Some(_no_fork) = isolate::try_keep_from_forking() {
            interval = exit::renew_handler();
        }
    }
    thread.join().map_err(|_| failure("a bug in Terrane: the compiler panicked".into()))?
}
