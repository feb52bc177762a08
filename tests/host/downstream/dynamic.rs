//! Prints the message and the line of a fault.

use terrane::prelude::*;

#[kernel]
fn fail(a: u32) {
    let value = a ^ 10;
    panic!("{value}");
}

fn main() -> terrane::Result<()> {
    let device = runtime::Device::cpu()?;
    fail::launch(&device, Grid::new(1, 1), 1)?;
    let error = device.synchronize().unwrap_err();
    let fault = error.fault().unwrap();
    println!("{} at line {}", fault.message, fault.line);
    Ok(())
}
