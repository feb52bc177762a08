//! Calls that no rule matches. rustc checks no types after one of those, so they have a file of their own.
use terrane::prelude::*;

macro_rules! pair { ($a:tt $b:tt) => { $a + $b }; }

#[device]
macro_rules! marked { (1) => { pair!(1 2) }; }

#[device]
fn unmarked_within_a_marked_one() -> u32 {
    marked!(1) //~ mark its definition with `#[device]`
}

fn unmarked_in_a_quote() -> Expr<u32> {
    expr!(pair!(1 2)) //~ mark its definition with `#[device]`
}

#[device]
fn no_rule() -> u32 {
    marked!(2) //~ no rules expected `2`
}
