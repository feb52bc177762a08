//! A program that reaches Terrane only through a library.
#![deny(warnings)]

use facade::terrane::prelude::*;
use facade::{show as print_line, sum};

facade::each!(add, Count, |first| sum!(1, first));

#[derive(DeviceType, Arguments)]
#[terrane(crate = facade::terrane)]
struct Slices<'a> {
    values: &'a mut [u32],
}

#[device(crate = facade::terrane)]
fn negated(value: u32) -> Option<u32> {
    let result: u32;
    // SAFETY: the instruction only computes.
    unsafe { ptx!("not.b32 {}, {};", out(result), in(value), options(pure), else { result = !value }) };
    Some(result.checked_sub(u32::MAX - 9)?.max(1))
}

#[device(crate = facade::terrane)]
fn root<T: Float>(value: T) -> T {
    Float::sqrt(value)
}

#[kernel(max_threads = 32, crate = facade::terrane)]
fn apply(slices: Slices<'_>, change: impl Fn(u32) -> u32) {
    slices.values[0] = change(negated(slices.values[0]).unwrap());
    printf!("%u ", slices.values[0]);
    print_line!(facade::sum!());
}

fn main() -> facade::terrane::Result<()> {
    assert_eq!(root(4.0f32), 2.0);
    let device = Device::open()?;
    let mut counts = device.upload(&[Count(5)])?;
    add::launch(&device, Grid::new(1, 1), &mut counts)?;
    let step = counts.to_vec()?[0].0;
    let change = facade::quote!(|value: u32| sum!(value, #step));
    let mut values = device.upload(&[2])?;
    apply::launch(&device, Grid::new(1, 1), SlicesArgs { values: &mut values }, &change)?;
    device.synchronize()
}
