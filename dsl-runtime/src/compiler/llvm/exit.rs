//! Keeps the process from running LLVM's destructors while a thread is inside LLVM.
//!
//! Exit closes a gate. It waits for the brief uses of LLVM, and halts the threads that are compiling, as a
//! compile can take minutes and LLVM cannot cancel one.
//!
//! LLVM registers more destructors as it runs, which would come before any `atexit` handler of ours. So the
//! main thread closes the gate from a thread-local's destructor, which `exit` runs first of all; the handler
//! covers an `exit` from another thread, and is registered again and again during a process's first compiles.

use super::halt;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

/// A thread at a closed gate expects the process to end. If exit is waiting for that very thread, it
/// gets an error after this long.
const PATIENCE: Duration = Duration::from_secs(5);

/// How often the handler is registered again while LLVM compiles, and how many times in all. Each takes 32 bytes.
pub(super) const RENEWAL_INTERVAL: Duration = Duration::from_millis(5);
const MOST_RENEWALS: u32 = 4096;

struct Gate {
    permits: usize,
    /// The threads that are in [`compiling`]. Each holds one permit.
    compiling: Vec<libc::pthread_t>,
    /// The thread that closed it.
    closer: Option<libc::pthread_t>,
}

static GATE: Mutex<Gate> = Mutex::new(Gate { permits: 0, compiling: Vec::new(), closer: None });
/// The last process to enter. A forked child has none of the threads that its parent counted.
static PROCESS: AtomicU32 = AtomicU32::new(0);

fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

/// The right to call LLVM.
pub(crate) struct Permit(());

impl Permit {
    /// Fails at once if the process is exiting.
    pub fn try_take() -> Option<Self> {
        let mut gate = lock(&GATE);
        if PROCESS.swap(std::process::id(), Relaxed) != std::process::id() {
            gate.permits = 0;
            gate.compiling.clear();
        }
        gate.closer.is_none().then(|| {
            gate.permits += 1;
            Self(())
        })
    }

    pub fn take() -> Result<Self> {
        Self::try_take().ok_or_else(refusal)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        lock(&GATE).permits -= 1;
    }
}

/// Has exit wait for a brief use of another library on a thread that the program does not know of. `None` if the
/// process is exiting.
pub(crate) fn delay_exit() -> Option<Permit> {
    // That library registers destructors as it runs, too.
    if let Some(_no_fork) = super::isolate::try_keep_from_forking() {
        renew_handler();
    }
    Permit::try_take()
}

/// The error for a thread that needs LLVM once the gate is closed. It comes late: see [`PATIENCE`].
pub(super) fn refusal() -> Error {
    let is_exiting_thread = lock(&GATE).closer == Some(this_thread());
    if !is_exiting_thread {
        std::thread::sleep(PATIENCE);
    }
    Error::new(ErrorKind::NoLlvm, "LLVM cannot be used, as the process is exiting")
}

/// Runs `work`, in which exit may halt this thread for good.
///
/// The thread is one of the compiler's own. It holds one permit, and no lock that exit needs.
pub(super) fn compiling<T>(work: impl FnOnce() -> T) -> T {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            halt::forbid();
            lock(&GATE).compiling.retain(|&thread| thread != this_thread());
        }
    }
    lock(&GATE).compiling.push(this_thread());
    let _leave = Leave;
    halt::allow();
    work()
}

/// Whether exit has halted this thread, which then never runs again.
pub(super) fn has_halted(thread: libc::pthread_t) -> bool {
    let gate = lock(&GATE);
    gate.compiling.contains(&thread) && gate.compiling.len() == halt::count()
}

extern "C" fn close() {
    if ![0, std::process::id()].contains(&PROCESS.load(Relaxed)) {
        return;
    }
    loop {
        let mut gate = lock(&GATE);
        gate.closer = Some(this_thread());
        if gate.permits == halt::count() {
            return;
        }
        for &thread in &gate.compiling {
            // SAFETY: the thread is alive, as it needs the gate's lock to leave the list.
            unsafe { halt::request(thread) };
        }
        drop(gate);
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Puts the handler ahead of every destructor that LLVM has registered so far.
pub(super) fn register_handler() {
    // SAFETY: `close` can run at any time and does not unwind.
    unsafe { libc::atexit(close) };
}

/// Puts the handler ahead of what a running compile has registered. Gives the time until it should be called again.
///
/// No thread may fork meanwhile, as its child would inherit the C library's lock on the handlers.
pub(super) fn renew_handler() -> Duration {
    static RENEWALS: AtomicU32 = AtomicU32::new(0);
    if RENEWALS.load(Relaxed) >= MOST_RENEWALS || lock(&GATE).closer.is_some() {
        return PATIENCE;
    }
    RENEWALS.fetch_add(1, Relaxed);
    register_handler();
    RENEWAL_INTERVAL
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
