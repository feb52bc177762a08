//! A library with an included module, for a program that gets it from git.

use terrane::prelude::*;

terrane::include_module!(plain);

#[kernel]
fn hash(x: &mut [u32]) {
    x[global_idx().x] = plain::hash(x[global_idx().x]);
}

pub fn compare_with_host() {
    let device = Device::open().unwrap();
    let mut x = device.upload(&[1, 2, 3]).unwrap();
    hash::launch(&device, Grid::new(1, 3), &mut x).unwrap();
    assert_eq!(x.to_vec().unwrap(), [1, 2, 3].map(plain::hash));
}
