//! Plain, safe Rust with every check on. It says `mul_add` where nvcc contracts peers.cu.

use terrane::prelude::*;

pub const TILE: usize = 16;
pub const BLOCK: usize = 256;

#[kernel]
pub fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = global_idx().x;
    if i < y.len() {
        y[i] = a.mul_add(x[i], y[i]);
    }
}

#[kernel]
pub fn transpose(input: &[f32], output: &mut [f32], rows: usize, cols: usize) {
    let tile = shared::<[[f32; TILE + 1]; TILE]>();
    let (tx, ty) = (thread_idx().x, thread_idx().y);
    let (top, left) = (block_idx().y * TILE, block_idx().x * TILE);
    if top + ty < rows && left + tx < cols {
        tile[ty][tx] = input[(top + ty) * cols + left + tx];
    }
    sync_threads();
    if left + ty < cols && top + tx < rows {
        output[(left + ty) * rows + top + tx] = tile[tx][ty];
    }
}

#[kernel]
pub fn naive_matmul(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
    let (row, col) = (global_idx().y, global_idx().x);
    if row < n && col < n {
        let mut sum = 0.0;
        for k in 0..n {
            sum = a[row * n + k].mul_add(b[k * n + col], sum);
        }
        c[row * n + col] = sum;
    }
}

#[kernel]
pub fn tiled_matmul(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
    let (a_tile, b_tile) = (shared::<[[f32; TILE]; TILE]>(), shared::<[[f32; TILE]; TILE]>());
    let (tx, ty) = (thread_idx().x, thread_idx().y);
    let (row, col) = (block_idx().y * TILE + ty, block_idx().x * TILE + tx);
    let mut sum = 0.0;
    for start in (0..n).step_by(TILE) {
        a_tile[ty][tx] = if row < n && start + tx < n { a[row * n + start + tx] } else { 0.0 };
        b_tile[ty][tx] = if start + ty < n && col < n { b[(start + ty) * n + col] } else { 0.0 };
        sync_threads();
        #[unroll]
        for k in 0..TILE {
            sum = a_tile[ty][k].mul_add(b_tile[k][tx], sum);
        }
        sync_threads();
    }
    if row < n && col < n {
        c[row * n + col] = sum;
    }
}

#[kernel]
pub fn reduction(x: &[f32], sums: &mut [f32]) {
    let partial = shared::<[f32; BLOCK]>();
    let (t, i) = (thread_idx().x, global_idx().x);
    partial[t] = if i < x.len() { x[i] } else { 0.0 };
    sync_threads();
    let mut stride = BLOCK / 2;
    while stride > 0 {
        if t < stride {
            partial[t] += partial[t + stride];
        }
        sync_threads();
        stride /= 2;
    }
    if t == 0 {
        sums[block_idx().x] = partial[0];
    }
}

#[kernel]
pub fn stencil(input: &[f32], output: &mut [f32], width: usize, height: usize) {
    let (x, y) = (global_idx().x, global_idx().y);
    if x >= width || y >= height {
        return;
    }
    let i = y * width + x;
    if x > 0 && y > 0 && x + 1 < width && y + 1 < height {
        let around = input[i - 1] + input[i + 1] + input[i - width] + input[i + width];
        output[i] = around.mul_add(0.125, 0.5 * input[i]);
    } else {
        output[i] = input[i];
    }
}

/// A body is its position and then its mass.
#[kernel]
pub fn n_body(bodies: &[[f32; 4]], pulls: &mut [f32]) {
    let i = global_idx().x;
    if i >= bodies.len() {
        return;
    }
    let own = bodies[i];
    let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
    for other in bodies {
        let (dx, dy, dz) = (other[0] - own[0], other[1] - own[1], other[2] - own[2]);
        let squared = dx.mul_add(dx, dy.mul_add(dy, dz.mul_add(dz, 0.01)));
        let scale = other[3] / (squared * squared.sqrt());
        ax = dx.mul_add(scale, ax);
        ay = dy.mul_add(scale, ay);
        az = dz.mul_add(scale, az);
    }
    pulls[3 * i] = ax;
    pulls[3 * i + 1] = ay;
    pulls[3 * i + 2] = az;
}

#[kernel]
pub fn mandelbrot(
    counts: &mut [u32],
    width: usize,
    height: usize,
    left: f32,
    top: f32,
    step: f32,
    limit: u32,
) {
    let (px, py) = (global_idx().x, global_idx().y);
    if px >= width || py >= height {
        return;
    }
    let (cx, cy) = ((px as f32).mul_add(step, left), (py as f32).mul_add(step, top));
    let (mut x, mut y, mut count) = (0.0f32, 0.0f32, 0);
    while count < limit && x * x + y * y <= 4.0 {
        (x, y) = (x * x - y * y + cx, (2.0 * x).mul_add(y, cy));
        count += 1;
    }
    counts[py * width + px] = count;
}

/// Counts the bytes of `words`, first within each block.
#[kernel]
pub fn histogram(words: &[u32], counts: &mut [u32]) {
    let (bins, t) = (shared::<[u32; BLOCK]>(), thread_idx().x);
    bins[t] = 0;
    sync_threads();
    for i in (global_idx().x..words.len()).step_by(global_dim().x) {
        let word = words[i];
        for byte in 0..4 {
            atomic::add(&mut bins[(word >> (8 * byte)) as u8 as usize], 1);
        }
    }
    sync_threads();
    atomic::add(&mut counts[t], bins[t]);
}

#[kernel]
pub fn warp_reduction(x: &[f32], sums: &mut [f32]) {
    let (partial, i) = (shared::<[f32; BLOCK / 32]>(), global_idx().x);
    let sum = warp::sum(if i < x.len() { x[i] } else { 0.0 });
    if warp::lane() == 0 {
        partial[warp::index()] = sum;
    }
    sync_threads();
    if warp::index() == 0 {
        let sum = warp::sum(if warp::lane() < BLOCK / 32 { partial[warp::lane()] } else { 0.0 });
        if warp::lane() == 0 {
            sums[block_idx().x] = sum;
        }
    }
}
