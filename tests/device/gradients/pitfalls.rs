//! The cases for which NVIDIA Warp's manual lists wrong gradients.

use super::{assert_close, gradient};
use crate::harness::Test;
use terrane::prelude::*;
use terrane::{Result, Tape};

pub fn tests() -> Vec<Test> {
    tests![
        product_in_a_loop_of_run_time_length,
        sum_divided_by_a_norm_after_a_loop,
        input_overwritten_by_a_later_kernel,
        input_overwritten_within_the_kernel,
        product_assigned_in_place,
        index_from_an_atomic,
    ]
}

fn product_in_a_loop_of_run_time_length(device: &Device) -> Result<()> {
    #[kernel]
    fn product(x: &[f64], y: &mut [f64]) {
        let mut running = 1.0;
        for i in 0..x.len() {
            running *= x[i];
        }
        y[0] = running;
    }
    assert_eq!(
        gradient(device, &[2.0; 3], 1, |on, x, y| product::launch(on, Grid::new(1, 1), x, y))?,
        [4.0; 3]
    );
    Ok(())
}

fn sum_divided_by_a_norm_after_a_loop(device: &Device) -> Result<()> {
    #[kernel]
    fn mean(x: &[f64], y: &mut [f64]) {
        let mut sum = 0.0;
        let mut norm = 0.0;
        for value in x {
            sum += value;
            norm += 1.0;
        }
        y[0] = sum / norm;
    }
    let found = gradient(device, &[1.0, 2.0, 3.0], 1, |on, x, y| mean::launch(on, Grid::new(1, 1), x, y))?;
    assert_eq!(found, [1.0 / 3.0; 3]);
    Ok(())
}

#[kernel]
fn square(x: &[f64], y: &mut [f64]) {
    let i = thread_idx().x;
    y[i] = x[i] * x[i];
}

fn input_overwritten_by_a_later_kernel(device: &Device) -> Result<()> {
    #[kernel]
    fn overwrite(x: &mut [f64]) {
        x[thread_idx().x] = -1.0 - thread_idx().x as f64;
    }
    let found = gradient(device, &[1.0, 2.0, 3.0], 3, |on, x, y| {
        square::launch(on, Grid::new(1, 3), x, y)?;
        overwrite::launch(on, Grid::new(1, 3), x)
    })?;
    assert_eq!(found, [2.0, 4.0, 6.0]);
    Ok(())
}

fn input_overwritten_within_the_kernel(device: &Device) -> Result<()> {
    #[kernel]
    fn square_then_reset(x: &mut [f64], y: &mut [f64]) {
        let i = thread_idx().x;
        y[i] = x[i] * x[i];
        x[i] = 1.0;
    }
    let found = gradient(device, &[1.0, 2.0, 3.0], 3, |on, x, y| {
        square_then_reset::launch(on, Grid::new(1, 3), x, y)
    })?;
    assert_eq!(found, [2.0, 4.0, 6.0]);
    Ok(())
}

fn product_assigned_in_place(device: &Device) -> Result<()> {
    #[kernel]
    fn scale(x: &[f64], y: &mut [f64]) {
        let i = thread_idx().x;
        y[i] *= x[i];
        y[i] /= x[i] + 1.0;
    }
    let x = device.upload(&[1.0, 3.0])?;
    let mut y = device.upload(&[8.0, 32.0])?;
    let tape = Tape::record(device, |on| scale::launch(on, Grid::new(1, 2), &x, &mut y))?;
    let gradients = tape.seed(&y, &device.upload(&[1.0; 2])?).backward()?;
    assert_eq!(gradients.of(&x)?.to_vec()?, [2.0, 2.0]);
    assert_eq!(gradients.of(&y)?.to_vec()?, [0.5, 0.75]);
    Ok(())
}

/// Each slot has its own weight, so the gradient is right only for the order that the recorded launch had.
fn index_from_an_atomic(device: &Device) -> Result<()> {
    #[kernel]
    fn compact(x: &[f64], count: &mut [u32], y: &mut [f64]) {
        for i in (global_idx().x..x.len()).step_by(global_dim().x) {
            if !(x[i] as usize).is_multiple_of(3) {
                y[atomic::add(&mut count[0], 1) as usize] = x[i] * x[i];
            }
        }
    }
    let values: Vec<f64> = (0..3000).map(f64::from).collect();
    let x = device.upload(&values)?;
    let mut count = device.zeros(1)?;
    let mut y = device.zeros(2000)?;
    let tape = Tape::record(device, |on| compact::launch(on, Grid::new(20, 64), &x, &mut count, &mut y))?;
    let mut expected = vec![0.0; 3000];
    let mut tangents = Vec::new();
    for (slot, square) in y.to_vec()?.into_iter().enumerate() {
        expected[square.sqrt() as usize] = 2.0 * square.sqrt() * values[slot];
        tangents.push(2.0 * square);
    }
    assert_eq!(count.to_vec()?, [2000]);
    assert_close(&tape.seed(&y, &x.slice(..2000)).backward()?.of(&x)?.to_vec()?, &expected, 0.0);
    assert_close(&tape.seed(&x, &x).forward()?.of(&y)?.to_vec()?, &tangents, 0.0);
    Ok(())
}
