//! The module's kernels.

use terrane::prelude::*;

#[kernel]
pub fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = global_idx().x;
    if i < y.len() {
        y[i] += a * x[i];
    }
}

#[kernel]
pub fn add_matrix(shape: [usize; 2], x: &[f32], from: [usize; 2], y: &mut [f32], to: [usize; 2]) {
    let row = global_idx().x / shape[1];
    let column = global_idx().x % shape[1];
    if row < shape[0] {
        y[row * to[0] + column * to[1]] += x[row * from[0] + column * from[1]];
    }
}

/// Where `gather` indexes `x`.
pub const GATHER_LINE: u32 = line!() + 6;

#[kernel]
pub fn gather(x: &[f32], indices: &[i64], out: &mut [f32]) {
    let i = global_idx().x;
    if i < out.len() {
        out[i] = x[indices[i] as usize];
    }
}

#[kernel]
pub fn race(out: &mut [f32]) {
    out[0] = thread_idx().x as f32;
}

#[kernel]
pub fn print_first(x: &[f32]) {
    println!("first: {}", x[0]);
}
