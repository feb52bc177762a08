//! A lint refuses this, so it needs a program with no other error.
use terrane::prelude::*;

static mut COUNTER: u32 = 0;

#[device]
fn mutable_static() -> u32 {
    unsafe { COUNTER } //~ mutable static
}
