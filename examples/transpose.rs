//! Transposes a matrix through shared memory, so that both the reads and the writes are coalesced.

use terrane::prelude::*;

const TILE: usize = 16;

#[kernel]
fn transpose(input: &[f32], output: &mut [f32], rows: usize, cols: usize) {
    // The extra column spreads a column of the tile over the banks.
    let tile = shared::<[[f32; TILE + 1]; TILE]>();
    let (thread, top, left) = (thread_idx(), block_idx().y * TILE, block_idx().x * TILE);
    if top + thread.y < rows && left + thread.x < cols {
        tile[thread.y][thread.x] = input[(top + thread.y) * cols + left + thread.x];
    }
    sync_threads();
    if left + thread.y < cols && top + thread.x < rows {
        output[(left + thread.y) * rows + top + thread.x] = tile[thread.x][thread.y];
    }
}

fn main() -> terrane::Result<()> {
    let device = Device::open()?;
    let (rows, cols) = (301, 517);
    let matrix: Vec<f32> = (0..rows * cols).map(|i| i as f32).collect();
    let (input, mut output) = (device.upload(&matrix)?, device.zeros(matrix.len())?);

    transpose::launch(&device, Grid::cover((cols, rows), (TILE, TILE)), &input, &mut output, rows, cols)?;

    let expected: Vec<f32> = (0..rows * cols).map(|i| matrix[i % rows * cols + i / rows]).collect();
    assert_eq!(output.to_vec()?, expected);
    println!("transposed {rows} x {cols} on {device}");
    Ok(())
}
