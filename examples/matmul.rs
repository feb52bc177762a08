//! Multiplies matrices tile by tile, with one kernel for `f32` and `f64`.

use terrane::prelude::*;

const TILE: usize = 16;

/// `c = a * b`, row-major, where `a` is `m` by `k` and `b` is `k` by `n`.
#[kernel]
fn matmul<T: Float>((m, n, k): (usize, usize, usize), a: &[T], b: &[T], c: &mut [T]) {
    let (a_tile, b_tile) = (shared::<[[T; TILE]; TILE]>(), shared::<[[T; TILE]; TILE]>());
    let (x, y) = (thread_idx().x, thread_idx().y);
    let (row, col) = (global_idx().y, global_idx().x);
    let mut sum = T::ZERO;
    for start in (0..k).step_by(TILE) {
        a_tile[y][x] = if row < m && start + x < k { a[row * k + start + x] } else { T::ZERO };
        b_tile[y][x] = if start + y < k && col < n { b[(start + y) * n + col] } else { T::ZERO };
        sync_threads();
        #[unroll]
        for (i, b_row) in b_tile.iter().enumerate() {
            sum = a_tile[y][i].mul_add(b_row[x], sum);
        }
        sync_threads();
    }
    if row < m && col < n {
        c[row * n + col] = sum;
    }
}

fn multiply<T: Float>(device: &Device, (m, n, k): (usize, usize, usize)) -> terrane::Result<()> {
    let matrix = |len: usize| (0..len).map(|i| (i as f64).cos().cast()).collect::<Vec<T>>();
    let (a, b) = (matrix(m * k), matrix(k * n));
    let (grid, mut c) = (Grid::cover((n, m), (TILE, TILE)), device.zeros(m * n)?);

    matmul::launch(device, grid, (m, n, k), &device.upload(&a)?, &device.upload(&b)?, &mut c)?;

    let dot =
        |row: usize, col: usize| (0..k).fold(T::ZERO, |sum, i| a[row * k + i].mul_add(b[i * n + col], sum));
    assert_eq!(c.to_vec()?, (0..m * n).map(|i| dot(i / n, i % n)).collect::<Vec<T>>());
    println!("{m} x {k} times {k} x {n} in {} on {device} matches the host", std::any::type_name::<T>());
    Ok(())
}

fn main() -> terrane::Result<()> {
    let device = Device::open()?;
    multiply::<f32>(&device, (100, 75, 130))?;
    multiply::<f64>(&device, (33, 50, 20))
}
