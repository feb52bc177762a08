//! The product on the CPU, where a block is one thread.

mod dots;
mod panels;

use terrane::Result;
use terrane::prelude::*;

use super::MatmulInput;
use super::problem::Problem;
use super::shape::Shape;

pub fn multiply<T: MatmulInput, C: Scalar>(
    on: &Stream,
    problem: &Problem<T, C>,
    a: &DeviceSlice<T>,
    b: &DeviceSlice<T>,
    c: &mut DeviceSlice<C>,
) -> Result<()> {
    let Problem { shape, ref finish, is_accumulating, .. } = *problem;
    // With no batches, the other sides may be too long to count tiles of.
    let shape = if shape.batches == 0 { Shape { m: 0, n: 0, ..shape } } else { shape };
    shape.batch_groups().try_for_each(|batches| {
        let grid = |tiles: usize| Grid::new((tiles, 1, batches.len()), 1);
        if dots::suits(shape) {
            dots::matmul_by_dots::launch(
                on,
                grid(dots::tiles(shape)),
                is_accumulating,
                finish,
                shape,
                batches.start,
                a,
                b,
                c,
            )
        } else {
            panels::matmul_on_cpu::launch(
                on,
                grid(panels::tiles(shape)),
                is_accumulating,
                finish,
                shape,
                batches.start,
                a,
                b,
                c,
            )
        }
    })
}
