//! Lints that the user allows in one place, in a crate that forbids others.

use terrane::prelude::*;

#[kernel]
#[allow(clippy::while_immutable_condition)]
pub fn on_a_function(flag: &mut [bool]) {
    while !flag[0] {
        sync_threads();
    }
}

#[device]
pub fn on_a_statement(x: u32) -> bool {
    #[expect(clippy::eq_op, reason = "it is a test")]
    let is_same = x == x;
    is_same && x > 0
}

#[derive(DeviceType)]
pub struct Number(pub u32);

#[device]
#[allow(clippy::erasing_op)]
impl Number {
    pub fn on_an_impl(&self) -> u32 {
        self.0 * 0
    }
}
