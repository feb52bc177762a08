//! Runs LLVM in a forked child, where input that makes it abort, exit or crash costs only an error.

use super::api::Api;
use std::ffi::{CStr, c_char};
use std::io::{PipeWriter, Read, Write};
use std::sync::{OnceLock, PoisonError, RwLock, RwLockReadGuard};

/// A child that takes longer is ended.
const MOST_SECONDS: u32 = 300;

/// The last byte of a child's reply. One that was cut short has neither.
const SUCCESS: u8 = 0xfe;
const FAILURE: u8 = 0xff;

/// Held to compile, and held alone to fork: a child could never take a lock that another thread had.
static COMPILING: RwLock<()> = RwLock::new(());
/// Set only in a child.
static REPLY: OnceLock<PipeWriter> = OnceLock::new();

pub(super) fn keep_from_forking() -> RwLockReadGuard<'static, ()> {
    COMPILING.read().unwrap_or_else(PoisonError::into_inner)
}

/// `None` if a thread is forking, or waits to.
pub(super) fn try_keep_from_forking() -> Option<RwLockReadGuard<'static, ()>> {
    COMPILING.try_read().ok()
}

/// What `work` gives, which is text or an object file. It may use only LLVM and the heap.
pub(super) fn run(api: &Api, work: impl FnOnce() -> Result<Vec<u8>, String>) -> Result<Vec<u8>, String> {
    super::exit::compiling(|| fork_and_wait(api, work))
}

fn fork_and_wait(api: &Api, work: impl FnOnce() -> Result<Vec<u8>, String>) -> Result<Vec<u8>, String> {
    let unable = |error: std::io::Error| format!("no process could be started for LLVM: {error}");
    let alone = COMPILING.write().unwrap_or_else(PoisonError::into_inner);
    let (mut reader, writer) = std::io::pipe().map_err(unable)?;
    let parent = std::process::id();
    // SAFETY: the child uses the heap, which the C library keeps sound across a fork, and LLVM, in which no
    // other thread is compiling. It never returns.
    let child = match unsafe { libc::fork() } {
        -1 => return Err(unable(std::io::Error::last_os_error())),
        0 => serve(api, parent, writer, work),
        child => child,
    };
    drop((writer, alone));
    let mut reply = Vec::new();
    let mut status = 0;
    let read = reader.read_to_end(&mut reply);
    // SAFETY: the process is our child, and `status` is writable.
    while unsafe { libc::waitpid(child, &mut status, 0) } < 0
        && std::io::Error::last_os_error().kind() == std::io::ErrorKind::Interrupted
    {}
    match read.ok().filter(|_| status == 0).and_then(|_| reply.pop()) {
        Some(SUCCESS) => Ok(reply),
        Some(FAILURE) => Err(String::from_utf8_lossy(&reply).into_owned()),
        _ if libc::WIFSIGNALED(status) && libc::WTERMSIG(status) == libc::SIGALRM => {
            Err(format!("LLVM took more than {MOST_SECONDS} seconds"))
        }
        _ => Err("LLVM crashed on it".to_owned()),
    }
}

fn serve(api: &Api, parent: u32, writer: PipeWriter, work: impl FnOnce() -> Result<Vec<u8>, String>) -> ! {
    extern "C" fn fatal(reason: *const c_char) {
        // SAFETY: LLVM passes a C string.
        finish(unsafe { CStr::from_ptr(reason) }.to_bytes(), FAILURE)
    }
    extern "C" fn exited() {
        finish(b"LLVM gave up on it", FAILURE)
    }
    _ = REPLY.set(writer);
    // SAFETY: these change only the child. None of the program's own handlers may run in it, nor may it dump core.
    unsafe {
        for signal in [libc::SIGABRT, libc::SIGALRM, libc::SIGBUS, libc::SIGILL, libc::SIGSEGV] {
            libc::signal(signal, libc::SIG_DFL);
        }
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        // It holds the parent's standard output open, so it must not outlive the parent.
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        if std::os::unix::process::parent_id() != parent {
            libc::_exit(1);
        }
        libc::alarm(MOST_SECONDS);
        libc::atexit(exited);
        (api.on_fatal_error)(Some(fatal));
    }
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)) {
        Ok(Ok(output)) => finish(&output, SUCCESS),
        Ok(Err(message)) => finish(message.as_bytes(), FAILURE),
        Err(_) => finish(b"the compiler panicked", FAILURE),
    }
}

fn finish(reply: &[u8], outcome: u8) -> ! {
    let sent =
        REPLY.get().is_some_and(|mut pipe| pipe.write_all(reply).and(pipe.write_all(&[outcome])).is_ok());
    // SAFETY: it runs none of the destructors or handlers that the child inherited.
    unsafe { libc::_exit(i32::from(!sent)) }
}
