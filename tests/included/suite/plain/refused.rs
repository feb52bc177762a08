//! Functions that only the host can run.
#![allow(dead_code, reason = "some are only to be compiled")]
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

pub(crate) static SCALE: AtomicU32 = AtomicU32::new(1);

/// Only the host writes that static.
pub fn scales(n: u32) -> u32 {
    n * SCALE.load(Ordering::Relaxed)
}

// None of these may keep the bindings from compiling.

extern crate alloc;
use std::cmp;

mod hidden {
    pub use std::num::Wrapping as Wraps;
}
use hidden::Wraps;

type Bytes<'a> = &'a [u8];

pub fn formats(_: &mut std::fmt::Formatter) {}

pub fn measures(bytes: Bytes) -> usize {
    bytes.len() + crate::plain::refused::is_generic(0u8) as usize
}

pub fn wraps(_: Wraps<u32>) {}

pub fn collects() -> alloc::vec::Vec<u8> {
    include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/build.rs")).to_vec()
}

pub fn cmp(a: u32, b: u32) -> cmp::Ordering {
    a.cmp(&b)
}

pub fn u32(a: u32) -> u32 {
    a
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
pub fn fast() {}
