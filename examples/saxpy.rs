//! `y = a * x + y`: the smallest useful kernel.

use terrane::prelude::*;

#[kernel]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = global_idx().x;
    if i < y.len() {
        y[i] += a * x[i];
    }
}

fn main() -> terrane::Result<()> {
    let device = Device::open()?;
    let values: Vec<f32> = (0..100_000).map(|i| (i as f32).sin()).collect();
    let (x, mut y) = (device.upload(&values)?, device.upload(&values)?);

    saxpy::launch(&device, y.len(), 2.5, &x, &mut y)?;

    let expected: Vec<f32> = values.iter().map(|v| v + 2.5 * v).collect();
    assert_eq!(y.to_vec()?, expected);
    println!("saxpy of {} values on {device} matches the host bit for bit", values.len());
    Ok(())
}
