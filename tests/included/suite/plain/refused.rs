//! Functions that only the host can run.

use std::sync::atomic::{AtomicU32, Ordering};

#[inline(never)]
fn squares(n: u32) -> Vec<u32> {
    (0..n).map(|x| x * x).collect()
}

pub fn allocates(n: u32) -> u32 {
    squares(n).iter().sum()
}

pub fn prints(n: u32) -> u32 {
    println!("{n}");
    n
}

pub fn reads_the_clock(n: u32) -> u32 {
    std::time::Instant::now().elapsed().subsec_nanos().min(n)
}

pub fn counts(n: u32) -> u32 {
    static CACHE: AtomicU32 = AtomicU32::new(0);
    CACHE.store(CACHE.load(Ordering::Relaxed) + n, Ordering::Relaxed);
    CACHE.load(Ordering::Relaxed)
}

pub fn has_a_thread_local(n: u32) -> u32 {
    thread_local!(static LAST: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
    LAST.replace(n)
}

pub fn has_assembly(n: u32) -> u32 {
    // SAFETY: it does nothing.
    unsafe { std::arch::asm!("nop") };
    n
}

pub fn gives_a_result(n: u32) -> Result<u32, u8> {
    if n > 0 { Ok(n) } else { Err(1) }
}

pub fn gives_a_vector(n: u32) -> Vec<u32> {
    squares(n)
}

pub fn is_generic<T: Into<u32>>(n: T) -> u32 {
    n.into()
}
