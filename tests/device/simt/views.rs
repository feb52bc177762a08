//! Matrices and volumes.

use super::assert_faults;
use crate::harness::Test;
use terrane::prelude::*;
use terrane::{Matrix, Result, Volume};

pub fn tests() -> Vec<Test> {
    tests![the_last_index_varies_fastest, each_axis_is_checked, views_stay_in_registers]
}

/// Adds up the layers, and transposes the result.
#[kernel]
fn flattens(x: &[u32], y: &mut [u32], layers: usize, rows: usize, cols: usize) {
    let (x, mut y) = (Volume::new(x, layers, rows, cols), Matrix::new_mut(y, cols, rows));
    let (row, col) = (global_idx().y, global_idx().x);
    for layer in 0..x.layers() {
        y[[col, row]] += x[[layer, row, col]];
    }
}

fn the_last_index_varies_fastest(device: &Device) -> Result<()> {
    let (x, mut y) = ((0..12).collect::<Vec<_>>(), device.zeros(6)?);
    flattens::launch(device, Grid::new(1, (3, 2)), &device.upload(&x)?, &mut y, 2, 2, 3)?;
    assert_eq!(y.to_vec()?, [6, 12, 8, 14, 10, 16]);
    assert_eq!((Volume::new(&x, 2, 2, 3)[[1, 0, 2]], Matrix::new(&x, 3, 4)[[2, 1]]), (8, 9));
    Ok(())
}

#[kernel]
fn writes(x: &mut [u32], shape: [usize; 3], at: [usize; 3]) {
    Volume::new_mut(x, shape[0], shape[1], shape[2])[at] = 1;
}

fn each_axis_is_checked(device: &Device) -> Result<()> {
    let cases = [
        ([2, 3, 4], [2, 0, 0], "2 layers but the layer is 2"),
        ([2, 3, 4], [0, 3, 0], "3 rows but the row is 3"),
        ([2, 3, 4], [0, 0, 5], "4 columns but the column is 5"),
        ([5, 5, 1], [0, 0, 0], "25 elements does not fit a slice of 24"),
        ([1 << 32, 1 << 32, 1], [9, 9, 0], "does not fit a slice of 24"),
    ];
    for (shape, at, message) in cases {
        let launch = writes::launch(device, Grid::new(1, 1), &mut device.zeros(24)?, shape, at);
        assert_faults(device, launch, &[message, "simt/views.rs"]);
    }
    Ok(())
}

fn views_stay_in_registers(_: &Device) -> Result<()> {
    assert!(!flattens::compile(Target::sm(90))?.nvvm_ir().contains("= alloca ["));
    Ok(())
}
