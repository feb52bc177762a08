//! Reductions and scans within a block.

use super::support::{Affine, then};
use crate::harness::Test;
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::block;

pub fn tests() -> Vec<Test> {
    tests![blocks_of_any_shape_keep_the_order, a_thread_that_returned_is_a_fault]
}

const ROUNDS: usize = 3;

#[kernel]
fn rounds(count: usize, x: &[Affine], out: &mut [[Affine; 5]]) {
    let (thread, size) = (thread_idx(), block_dim());
    let place = thread.x + size.x * (thread.y + size.y * thread.z);
    for round in 0..count {
        let i = round * size.x * size.y * size.z + place;
        let (before, total) = block::exclusive_scan_and_total(x[i], Affine::IDENTITY, then);
        out[i] = [
            block::inclusive_scan(x[i], then),
            block::exclusive_scan(x[i], Affine::IDENTITY, then),
            before,
            block::reduce(x[i], then),
            total,
        ];
    }
}

fn blocks_of_any_shape_keep_the_order(device: &Device) -> Result<()> {
    for shape in [(1, 1, 1), (33, 1, 1), (7, 5, 3), (32, 32, 1)] {
        let threads = shape.0 * shape.1 * shape.2;
        let x = Affine::random(ROUNDS * threads);
        let mut out = device.zeros(x.len())?;
        rounds::launch(device, Grid::new(1, shape), ROUNDS, &device.upload(&x)?, &mut out)?;
        for (x, out) in x.chunks(threads).zip(out.to_vec()?.chunks(threads)) {
            let (mut before, total) = (Affine::IDENTITY, Affine::all(x));
            for (&own, &found) in x.iter().zip(out) {
                assert_eq!(found, [then(before, own), before, before, total, total], "{shape:?}");
                before = then(before, own);
            }
        }
    }
    Ok(())
}

#[kernel]
fn leaves_early(x: &mut [u32]) {
    let i = thread_idx().x;
    if i >= x.len() {
        return;
    }
    x[i] = block::reduce(x[i], |a, b| a + b);
}

fn a_thread_that_returned_is_a_fault(device: &Device) -> Result<()> {
    leaves_early::launch(device, Grid::new(1, 96), &mut device.zeros(64)?)?;
    let message = device.synchronize().unwrap_err().to_string();
    assert!(message.contains("needs all 96 threads, but has 64"), "{message}");
    Ok(())
}
