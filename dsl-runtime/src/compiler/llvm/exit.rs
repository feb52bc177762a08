//! Keeps the process from running LLVM's destructors while a thread is inside LLVM.
//!
//! Exit closes a gate and waits for those inside. LLVM registers more destructors as it runs, which would
//! come before any `atexit` handler of ours. So the main thread closes the gate from a thread-local's
//! destructor, which `exit` runs first of all; the handler covers an `exit` from another thread.

use crate::error::{Error, ErrorKind, Result};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A thread at a closed gate expects the process to end. If exit is waiting for that very thread, it
/// gets an error after this long.
const PATIENCE: Duration = Duration::from_secs(5);

struct Gate {
    inside: usize,
    /// The thread that closed it.
    closer: Option<libc::pthread_t>,
}

static GATE: Mutex<Gate> = Mutex::new(Gate { inside: 0, closer: None });
static EMPTIED: Condvar = Condvar::new();
/// The last process to enter. A forked child has none of the threads that its parent counted.
static PROCESS: AtomicU32 = AtomicU32::new(0);

fn gate() -> MutexGuard<'static, Gate> {
    GATE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The right to call LLVM.
pub(super) struct Permit(());

impl Permit {
    /// Fails at once if the process is exiting.
    pub fn try_take() -> Option<Self> {
        let mut gate = gate();
        if PROCESS.swap(std::process::id(), Relaxed) != std::process::id() {
            gate.inside = 0;
        }
        gate.closer.is_none().then(|| {
            gate.inside += 1;
            Self(())
        })
    }

    pub fn take() -> Result<Self> {
        Self::try_take().ok_or_else(|| {
            // SAFETY: `pthread_self` has no preconditions.
            let is_exiting_thread = gate().closer == Some(unsafe { libc::pthread_self() });
            if !is_exiting_thread {
                std::thread::sleep(PATIENCE);
            }
            Error::new(ErrorKind::NoLlvm, "LLVM cannot be used, as the process is exiting")
        })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        gate().inside -= 1;
        EMPTIED.notify_all();
    }
}

extern "C" fn close() {
    // SAFETY: `pthread_self` has no preconditions.
    let closer = Some(unsafe { libc::pthread_self() });
    if [0, std::process::id()].contains(&PROCESS.load(Relaxed)) {
        let mut gate = gate();
        gate.closer = closer;
        drop(EMPTIED.wait_while(gate, |gate| gate.inside > 0));
    }
}

/// Puts the handler ahead of every destructor that LLVM has registered so far.
pub(super) fn register_handler() {
    // SAFETY: `close` can run at any time and does not unwind.
    unsafe { libc::atexit(close) };
}

struct Closer;

impl Drop for Closer {
    fn drop(&mut self) {
        close();
    }
}

extern "C" fn watch_main_thread() {
    thread_local!(static CLOSER: Closer = const { Closer });
    // A library that holds Terrane may be opened by any thread, whose end is not the process's.
    // SAFETY: `gettid` has no preconditions.
    if unsafe { libc::syscall(libc::SYS_gettid) } == std::process::id().into() {
        CLOSER.with(|_| {});
    }
}

// SAFETY: the section holds functions that take no arguments, and this one needs nothing from `main`.
#[unsafe(link_section = ".init_array")]
#[used]
static AT_START: extern "C" fn() = watch_main_thread;
