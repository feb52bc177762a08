//! How the user's quotes reach other ranks. They run the same executable, so a function is sent as its offset.

use super::function::{Apply, Quoted, downcast};
use std::any::Any;
use std::mem::transmute;
use terrane::extend::{quote_from_bytes, quote_to_bytes};
use terrane::{Expr, Result};

/// Makes a [`Quoted`] from its name, its `Apply` and the bytes of its quote.
type Revive = unsafe fn(&'static str, *const (), &[u8]) -> Result<Quoted>;

/// What offsets are measured from. A function may have several addresses, but a static has one.
static ORIGIN: u8 = 0;

fn origin() -> usize {
    (&raw const ORIGIN).addr()
}

/// The parts of a [`Quoted`] as bytes.
pub fn pack<F: 'static>(parts: &dyn Any) -> Result<Vec<u8>> {
    let (function, apply) = downcast::<(Expr<F>, Apply<F>)>(parts)?;
    let mut bytes = quote_to_bytes(function)?;
    for function in [revive::<F> as Revive as *const (), *apply as *const ()] {
        bytes.extend(function.expose_provenance().wrapping_sub(origin()).to_le_bytes());
    }
    Ok(bytes)
}

/// # Safety
/// [`pack`] made the bytes in this executable.
pub unsafe fn unpack(name: &'static str, bytes: &[u8]) -> Option<Quoted> {
    let (bytes, apply) = bytes.split_last_chunk()?;
    let (bytes, revive) = bytes.split_last_chunk()?;
    let [revive, apply] = [revive, apply].map(|offset| {
        std::ptr::with_exposed_provenance(origin().wrapping_add(usize::from_le_bytes(*offset)))
    });
    // SAFETY: `pack` wrote these two functions and the quote, all for one `F`.
    unsafe { transmute::<*const (), Revive>(revive)(name, apply, bytes) }.ok()
}

/// # Safety
/// `apply` is an `Apply<F>`, and `quote_to_bytes` made the bytes.
unsafe fn revive<F: 'static>(name: &'static str, apply: *const (), bytes: &[u8]) -> Result<Quoted> {
    // SAFETY: passed on from the caller.
    Ok(unsafe { Quoted::new(name, quote_from_bytes(bytes)?, transmute::<*const (), Apply<F>>(apply)) })
}
