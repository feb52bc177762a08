//! Kernels whose backward pass does without atomics, and kernels that only nearly can.

use super::agrees;
use crate::harness::Test;
use terrane::prelude::*;
use terrane::{Result, Tape, Target};

pub fn tests() -> Vec<Test> {
    tests![
        stencils_along_one_axis,
        stencils_in_a_plane,
        stencils_in_a_volume,
        rows_that_overlap_or_do_not,
        several_passes_over_a_row,
        an_element_that_all_threads_read,
        all_pairs,
        a_map_that_reads_an_axis_of_one_block,
        a_short_table_that_all_blocks_read,
        the_short_cuts_are_taken,
    ]
}

#[kernel]
fn line(reach: usize, x: &[f64], y: &mut [f64]) {
    let i = global_idx().x;
    if i >= reach && i + reach < x.len() && i < y.len() {
        y[i] = y[i] * x[i - reach] + x[i] * x[i + 1] * x[i + reach];
    }
}

fn stencils_along_one_axis(device: &Device) -> Result<()> {
    for (inputs, outputs, threads, reach) in
        [(70, 70, 70, 3), (90, 50, 64, 1), (40, 64, 33, 7), (500, 40, 32, 2)]
    {
        agrees(device, inputs, outputs, |on, x, y| {
            line::launch(on, Grid::cover(threads, 32), reach, x, y)?;
            line::launch(on, Grid::cover(threads, 32), reach, y, x)?;
            line::launch(on, Grid::cover(threads, 32), reach, &x.slice(1..), &mut y.slice_mut(2..))
        })?;
    }
    Ok(())
}

#[kernel]
fn plane(width: usize, height: usize, x: &[f64], y: &mut [f64]) {
    let (col, row) = (global_idx().x, global_idx().y);
    if col >= 1 && col + 1 < width && row >= 1 && row + 1 < height {
        let i = row * width + col;
        y[i] = x[i - 1] * x[i + 1] + x[i - width] * x[(row + 1) * width + col + 1] - 4.0 * x[i];
    }
}

fn stencils_in_a_plane(device: &Device) -> Result<()> {
    /// Nothing keeps the threads past the end of a row from reading the next.
    #[kernel]
    fn unguarded(width: usize, x: &[f64], y: &mut [f64]) {
        let i = global_idx().y * width + global_idx().x;
        if i + width + 2 < x.len() {
            atomic::add(&mut y[global_idx().x % y.len()], x[i] * x[i + 2] * x[i + width]);
        }
    }
    for (width, height) in [(16, 8), (13, 7), (3, 20)] {
        let grid = Grid::cover((width, height), (8, 4));
        agrees(device, width * height, width * height, |on, x, y| {
            plane::launch(on, grid, width, height, x, y)
        })?;
        agrees(device, width * height, 5, |on, x, y| unguarded::launch(on, grid, width, x, y))?;
    }
    agrees(device, 9, 5, |on, x, y| unguarded::launch(on, Grid::new(1, (8, 4)), 0, x, y))
}

fn stencils_in_a_volume(device: &Device) -> Result<()> {
    #[kernel]
    fn volume([nx, ny, nz]: [usize; 3], x: &[f64], y: &mut [f64]) {
        let at = global_idx();
        if at.x + 1 < nx && at.y >= 1 && at.y < ny && at.z + 1 < nz {
            let i = (at.z * ny + at.y) * nx + at.x;
            y[i] *= x[i + 1] * x[i - nx] + x[i + nx * ny].sin();
        }
    }
    agrees(device, 7 * 5 * 4, 7 * 5 * 4, |on, x, y| {
        volume::launch(on, Grid::cover((7, 5, 4), (4, 2, 2)), [7, 5, 4], x, y)
    })
}

#[kernel]
fn rows(cols: usize, pitch: usize, x: &[f64], y: &mut [f64]) {
    let row = global_idx().x / 32;
    let mut sum = 0.0;
    for col in (warp::lane()..cols).step_by(32) {
        sum += x[row * cols + col];
    }
    let sum = warp::sum(sum);
    for col in (warp::lane()..cols).step_by(32) {
        y[row * cols + col] = x[row * pitch + col] / sum;
    }
}

fn rows_that_overlap_or_do_not(device: &Device) -> Result<()> {
    #[kernel]
    fn twice_over(x: &[f64], y: &mut [f64]) {
        for round in 0..x.len() {
            y[thread_idx().x * 2 + round % 2] = x[round] * x[thread_idx().x];
        }
    }
    agrees(device, 4 * 70, 4 * 70, |on, x, y| rows::launch(on, Grid::new(2, 64), 70, 3, x, y))?;
    agrees(device, 4 * 70, 4 * 70, |on, x, y| rows::launch(on, Grid::new(2, 64), 70, 70, x, y))?;
    agrees(device, 5, 8, |on, x, y| twice_over::launch(on, Grid::new(1, 4), x, y))
}

/// Each thread takes a row. The rows of `x` may overlap by all but two elements.
#[kernel]
fn standardise(cols: usize, #[comptime] overlaps: bool, x: &[f64], y: &mut [f64]) {
    let start = global_idx().x * if overlaps { 2 } else { cols };
    let mean = (0..cols).map(|col| x[start + col]).sum::<f64>() / cols as f64;
    let squares: f64 = (0..cols).map(|col| (x[start + col] - mean).powi(2)).sum();
    for col in 0..cols {
        y[global_idx().x * cols + col] = (x[start + col] - mean) / squares.sqrt();
    }
}

fn several_passes_over_a_row(device: &Device) -> Result<()> {
    for overlaps in [false, true] {
        agrees(device, 3 * 20, 3 * 20, |on, x, y| {
            standardise::launch(on, Grid::new(1, 3), 20, overlaps, x, y)
        })?;
    }
    // The second launch finds an adjoint that is no longer zero.
    agrees(device, 20, 2 * 20, |on, x, y| {
        standardise::launch(on, Grid::new(1, 1), 20, false, x, &mut y.slice_mut(..20))?;
        standardise::launch(on, Grid::new(1, 1), 20, false, x, &mut y.slice_mut(20..))
    })
}

#[kernel]
fn polynomial(x: &[f64], y: &mut [f64]) {
    let i = global_idx().x;
    if i < y.len() {
        y[i] = (x[0] * y[i] + x[1]) * y[i] + x[2 + block_idx().x];
    }
}

fn an_element_that_all_threads_read(device: &Device) -> Result<()> {
    agrees(device, 5, 150, |on, x, y| polynomial::launch(on, Grid::new(3, 64), x, y))?;
    agrees(device, 5, 100, |on, x, y| polynomial::launch(on, Grid::new(3, 40), x, y))
}

#[kernel]
fn attract(x: &[f64], y: &mut [f64]) {
    let i = global_idx().x;
    if i < y.len() {
        let mut force = 0.0;
        for j in 0..x.len() / 2 {
            if j != i {
                let gap = x[2 * j] - x[2 * i];
                force += x[2 * j + 1] * gap / (gap * gap + 0.1);
            }
        }
        y[i] = force;
    }
}

fn all_pairs(device: &Device) -> Result<()> {
    for bodies in [20, 64, 77] {
        agrees(device, 2 * bodies, bodies, |on, x, y| attract::launch(on, Grid::cover(bodies, 64), x, y))?;
    }
    Ok(())
}

fn a_short_table_that_all_blocks_read(device: &Device) -> Result<()> {
    #[kernel]
    fn look_up(table: &[[f32; 2]], y: &mut [f32]) {
        let i = global_idx().x;
        let [slope, level] = table[i % table.len()];
        y[i] = 3.0 * slope + level;
    }
    let threads = 5 << 14;
    let table = device.upload(&[[1.0, 2.0]; 6])?;
    let (mut y, ones) = (device.zeros(threads)?, device.upload(&vec![1.0; threads])?);
    let tape = Tape::record(device, |on| look_up::launch(on, threads, &table.slice(1..), &mut y))?;
    let gradient = tape.seed(&y, &ones).backward()?.of(&table)?.to_vec()?;
    assert_eq!((gradient[0], &gradient[1..]), ([0.0; 2], &[[49152.0, 16384.0]; 5][..]));
    Ok(())
}

fn a_map_that_reads_an_axis_of_one_block(device: &Device) -> Result<()> {
    #[kernel]
    fn flat(x: &[f64], y: &mut [f64]) {
        let i = global_idx().x;
        if i < y.len() && block_idx().z < x.len() / 8 {
            y[i] = x[i] * x[i];
        }
    }
    agrees(device, 40, 40, |on, x, y| flat::launch(on, Grid::cover(40, 32), x, y))
}

fn the_short_cuts_are_taken(device: &Device) -> Result<()> {
    type Map<'a> = &'a dyn Fn(&Stream, &DeviceSlice<f64>, &mut DeviceSlice<f64>) -> Result<()>;
    let ptx_of = |work: Map| {
        let x = device.upload(&[1.0; 128])?;
        let mut y = device.zeros(128)?;
        let tape = Tape::options().with_respect_to(&x).record(device, |on| work(on, &x, &mut y))?;
        Ok::<_, terrane::Error>(tape.seed(&y, &x).backward()?.compile(Target::sm(90))?[0].ptx().to_owned())
    };
    let has_atomics = |ptx: &str| ptx.contains("add.f64 [") || ptx.contains("exch.b64 %");
    assert!(!has_atomics(&ptx_of(&|on, x, y| line::launch(on, 128, 2, x, y))?));
    assert!(!has_atomics(&ptx_of(&|on, x, y| plane::launch(on, Grid::cover((16, 8), (8, 4)), 16, 8, x, y))?));
    let of_rows = ptx_of(&|on, x, y| rows::launch(on, Grid::new(1, 64), 64, 64, x, y))?;
    assert!(has_atomics(&of_rows) && !of_rows.contains("exch.b64 %"));
    assert!(!has_atomics(&ptx_of(&|on, x, y| standardise::launch(on, Grid::new(1, 4), 32, false, x, y))?));
    assert!(ptx_of(&|on, x, y| polynomial::launch(on, 128, x, y))?.contains("shfl.sync.bfly"));
    assert!(
        ptx_of(&|on, x, y| attract::launch(on, 64, x, &mut y.slice_mut(..64)))?.contains("shfl.sync.bfly")
    );
    Ok(())
}
