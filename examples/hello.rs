//! Printing from a kernel, with Rust's formats and with C's.

use terrane::prelude::*;

#[kernel]
fn hello(greeted: &mut [bool]) {
    let (block, thread) = (block_idx().x, thread_idx());
    println!("Hello from block {block}, {thread:?}");
    printf!("Hello from thread %zu of %zu\n", global_idx().x, global_dim().x);
    greeted[global_idx().x] = true;
}

fn main() -> terrane::Result<()> {
    let device = Device::open()?;
    let mut greeted = device.zeros(4)?;
    hello::launch(&device, Grid::new(2, 2), &mut greeted)?;
    device.synchronize()?;
    assert_eq!(greeted.to_vec()?, [true; 4]);
    Ok(())
}
