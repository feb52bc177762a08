//! Halts a thread for good, with a signal, while the process exits.
//!
//! A thread that halted in `malloc` would keep a lock that exit needs. So the handler halts its thread only
//! in LLVM's own code or where it is blocked, and otherwise returns for exit to try again.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// Programs seldom use it, and ignore it by default. Its handler is set only once the process is exiting.
const SIGNAL: c_int = libc::SIGURG;

/// A thread that so many signals in a row find at one instruction is blocked. Time would not show that, as a busy
/// machine can keep a thread from running for long.
const BLOCKED_AFTER: u32 = 200;

static LLVM_CODE: OnceLock<Range<usize>> = OnceLock::new();
static HALTED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_ALLOWED: Cell<bool> = const { Cell::new(false) };
    static LAST_INTERRUPTED_AT: Cell<usize> = const { Cell::new(0) };
    static REPEATS: Cell<u32> = const { Cell::new(0) };
}

/// Notes where LLVM's code lies, given one of its functions.
pub(super) fn locate_llvm(function: *const ()) {
    unsafe extern "C" fn visit(file: *mut libc::dl_phdr_info, _: usize, function: *mut c_void) -> c_int {
        // SAFETY: the loader describes a file that stays loaded during this call.
        let file = unsafe { &*file };
        // SAFETY: as above.
        let headers = unsafe { std::slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into()) };
        for header in headers.iter().filter(|header| header.p_type == libc::PT_LOAD) {
            let start = file.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            let segment = start..start + header.p_memsz as usize;
            if segment.contains(&function.addr()) {
                _ = LLVM_CODE.set(segment);
            }
        }
        0
    }
    // SAFETY: `visit` only compares its last argument.
    unsafe { libc::dl_iterate_phdr(Some(visit), function.cast_mut().cast()) };
}

/// Lets [`request`] halt this thread.
pub(super) fn allow() {
    IS_ALLOWED.set(true);
    // SAFETY: it changes only this thread's mask, which came from whoever started the thread.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigaddset(&mut signals, SIGNAL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, std::ptr::null_mut());
    }
}

pub(super) fn forbid() {
    IS_ALLOWED.set(false);
}

/// How many threads have halted.
pub(super) fn count() -> usize {
    HALTED.load(SeqCst)
}

/// Asks a thread to halt if it is in LLVM's code, or is blocked. Does not wait.
///
/// # Safety
/// The thread is alive, and the process is exiting.
pub(super) unsafe fn request(thread: libc::pthread_t) {
    // SAFETY: the handler has the signature that `SA_SIGINFO` asks for, and the caller vouches for the thread.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigfillset(&mut action.sa_mask);
        libc::sigaction(SIGNAL, &action, std::ptr::null_mut());
        libc::pthread_kill(thread, SIGNAL);
    }
}

extern "C" fn on_signal(_: c_int, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    // SAFETY: the kernel passes the state of the thread that it interrupted.
    let interrupted_at = program_counter(unsafe { &(*context).uc_mcontext });
    let is_in_llvm = LLVM_CODE.get().is_some_and(|code| code.contains(&interrupted_at));
    let has_moved = LAST_INTERRUPTED_AT.replace(interrupted_at) != interrupted_at;
    REPEATS.set(if has_moved { 0 } else { REPEATS.get().saturating_add(1) });
    if IS_ALLOWED.get() && (is_in_llvm || REPEATS.get() >= BLOCKED_AFTER) {
        HALTED.fetch_add(1, SeqCst);
        loop {
            // SAFETY: a handler may call it.
            unsafe { libc::pause() };
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn program_counter(registers: &libc::mcontext_t) -> usize {
    registers.gregs[libc::REG_RIP as usize] as usize
}

#[cfg(target_arch = "aarch64")]
fn program_counter(registers: &libc::mcontext_t) -> usize {
    registers.pc as usize
}
