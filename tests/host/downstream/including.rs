//! A library with an included module, which reaches Terrane only through another library.
#![deny(warnings)]

use facade::terrane::{self, Device};

terrane::include_module!(plain);

#[terrane::kernel(crate = facade::terrane)]
fn step(x: &mut [u32]) {
    x[0] = plain::next(x[0]);
}

/// What a kernel makes of a number, and what the host does.
pub fn both_ways(x: u32) -> (u32, u32) {
    let device = Device::open().unwrap();
    let mut buffer = device.upload(&[x]).unwrap();
    step::launch(&device, terrane::Grid::new(1, 1), &mut buffer).unwrap();
    (buffer.to_vec().unwrap()[0], plain::next(x))
}
