//! rustc stops at its recursion limit, so this has a file of its own.
use terrane::prelude::*;

#[device]
macro_rules! endless { ($x:expr) => { endless!($x + 1) + endless!($x) }; } //~ recursion limit reached

#[device]
fn runaway() -> u32 {
    endless!(0)
}
