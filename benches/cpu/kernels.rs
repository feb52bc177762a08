//! The kernels, and the same loops on rayon.

use rayon::prelude::*;
use terrane::prelude::*;

pub const TILE: usize = 16;
pub const GROUP: usize = 256;
const MOST_STEPS: u32 = 256;

#[kernel]
pub fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = global_idx().x;
    if i < y.len() {
        y[i] += a * x[i];
    }
}

pub fn rayon_saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    y.par_chunks_mut(4096).zip(x.par_chunks(4096)).for_each(|(y, x)| {
        y.iter_mut().zip(x).for_each(|(y, x)| *y += a * x);
    });
}

#[kernel]
pub fn stencil(from: &[f32], to: &mut [f32], n: usize) {
    let (x, y) = (global_idx().x, global_idx().y);
    if x > 0 && y > 0 && x + 1 < n && y + 1 < n {
        let i = y * n + x;
        to[i] = 0.2 * (from[i] + from[i - 1] + from[i + 1] + from[i - n] + from[i + n]);
    }
}

pub fn rayon_stencil(from: &[f32], to: &mut [f32], n: usize) {
    to.par_chunks_mut(n).enumerate().skip(1).take(n - 2).for_each(|(y, to)| {
        let [above, row, below] = [y - 1, y, y + 1].map(|y| &from[y * n..][..n]);
        let sources = row.windows(3).zip(&above[1..]).zip(&below[1..]);
        for (to, ((row, above), below)) in to[1..].iter_mut().zip(sources) {
            *to = 0.2 * (row[1] + row[0] + row[2] + above + below);
        }
    });
}

#[terrane::device]
fn escape_time(x: usize, y: usize, n: usize) -> u32 {
    let (cr, ci) = (3.0 * x as f32 / n as f32 - 2.0, 3.0 * y as f32 / n as f32 - 1.5);
    let (mut re, mut im, mut steps) = (0.0f32, 0.0f32, 0);
    while steps < MOST_STEPS && re * re + im * im <= 4.0 {
        (re, im) = (re * re - im * im + cr, 2.0 * re * im + ci);
        steps += 1;
    }
    steps
}

#[kernel]
pub fn mandelbrot(image: &mut [u32], n: usize) {
    let (x, y) = (global_idx().x, global_idx().y);
    if x < n && y < n {
        image[y * n + x] = escape_time(x, y, n);
    }
}

pub fn rayon_mandelbrot(image: &mut [u32], n: usize) {
    image.par_chunks_mut(n).enumerate().for_each(|(y, row)| {
        row.iter_mut().enumerate().for_each(|(x, pixel)| *pixel = escape_time(x, y, n));
    });
}

/// `n` is a multiple of the tile.
#[kernel]
pub fn matmul(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
    let (left, right) = (shared::<[[f32; TILE]; TILE]>(), shared::<[[f32; TILE]; TILE]>());
    let (x, y, column, row) = (thread_idx().x, thread_idx().y, global_idx().x, global_idx().y);
    let mut sum = 0.0;
    for tile in 0..n / TILE {
        left[y][x] = a[row * n + tile * TILE + x];
        right[y][x] = b[(tile * TILE + y) * n + column];
        sync_threads();
        for k in 0..TILE {
            sum = left[y][k].mul_add(right[k][x], sum);
        }
        sync_threads();
    }
    c[row * n + column] = sum;
}

#[kernel]
pub fn reduce(x: &[f32], sums: &mut [f32]) {
    let (partial, t) = (shared::<[f32; GROUP]>(), thread_idx().x);
    partial[t] = x[global_idx().x];
    sync_threads();
    let mut half = GROUP / 2;
    while half > 0 {
        if t < half {
            partial[t] += partial[t + half];
        }
        sync_threads();
        half /= 2;
    }
    if t == 0 {
        sums[block_idx().x] = partial[0];
    }
}
