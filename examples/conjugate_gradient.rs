//! Poisson's equation on a square, solved by conjugate gradients with a sparse matrix.

use terrane::prelude::*;
use terrane_kernels::{dot, zip_map_in_place};

/// Compressed sparse rows: row `r` has the entries `starts[r]..starts[r + 1]`.
struct Sparse<T: DeviceCopy> {
    starts: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<T>,
}

/// The same, as a kernel sees it.
#[derive(Clone, Copy, DeviceType, Arguments)]
struct Rows<'a, T> {
    starts: &'a [u32],
    columns: &'a [u32],
    values: &'a [T],
}

#[device]
impl<'a, T: Float> Rows<'a, T> {
    fn row(&self, r: usize) -> impl Iterator<Item = (usize, T)> + 'a {
        let entries = self.starts[r] as usize..self.starts[r + 1] as usize;
        self.columns[entries.clone()].iter().map(|&c| c as usize).zip(self.values[entries].iter().copied())
    }
}

#[kernel]
fn multiply<T: Float>(a: Rows<'_, T>, x: &[T], y: &mut [T]) {
    let r = global_idx().x;
    if let Some(y) = y.get_mut(r) {
        *y = a.row(r).map(|(column, value)| value * x[column]).sum();
    }
}

impl<T: Float> Sparse<T> {
    /// The five-point Laplacian of a square with `side` points each way.
    fn laplacian(device: &Device, side: u32) -> terrane::Result<Self> {
        let (mut starts, mut columns, mut values) = (vec![0], vec![], vec![]);
        for point in 0..side * side {
            for (dx, dy, value) in [(0, -1, -1), (-1, 0, -1), (0, 0, 4), (1, 0, -1), (0, 1, -1)] {
                let (x, y) = ((point % side).wrapping_add_signed(dx), (point / side).wrapping_add_signed(dy));
                if x < side && y < side {
                    columns.push(y * side + x);
                    values.push(value.cast());
                }
            }
            starts.push(columns.len() as u32);
        }
        Ok(Self {
            starts: device.upload(&starts)?,
            columns: device.upload(&columns)?,
            values: device.upload(&values)?,
        })
    }

    fn multiply(&self, device: &Device, x: &DeviceSlice<T>, y: &mut DeviceSlice<T>) -> terrane::Result<()> {
        let rows = RowsArgs { starts: &self.starts, columns: &self.columns, values: &self.values };
        multiply::launch(device, y.len(), rows, x, y)
    }

    /// Gives the `x` for which `self * x` is `b`, and the number of iterations.
    fn solve(&self, device: &Device, b: &Buffer<T>, tolerance: T) -> terrane::Result<(Buffer<T>, usize)> {
        let (mut x, mut product) = (device.zeros(b.len())?, device.zeros(b.len())?);
        let (mut residual, mut direction) = (b.try_clone()?, b.try_clone()?);
        let mut error = dot(device, &residual, &residual)?;
        let enough = error * tolerance * tolerance;
        let mut iterations = 0;
        while error > enough && iterations < b.len() {
            self.multiply(device, &direction, &mut product)?;
            // An argument is passed to the kernel. A plain `#alpha` would compile it again for each value.
            let alpha = Expr::argument(error / dot(device, &direction, &product)?);
            zip_map_in_place(device, &direction, &mut x, &expr!(|d, x| x + #alpha * d))?;
            zip_map_in_place(device, &product, &mut residual, &expr!(|p, r| r - #alpha * p))?;
            let previous = std::mem::replace(&mut error, dot(device, &residual, &residual)?);
            let beta = Expr::argument(error / previous);
            zip_map_in_place(device, &residual, &mut direction, &expr!(|r, d| r + #beta * d))?;
            iterations += 1;
        }
        Ok((x, iterations))
    }
}

fn main() -> terrane::Result<()> {
    const SIDE: u32 = 32;
    let device = Device::open()?;
    let a = Sparse::<f64>::laplacian(&device, SIDE)?;
    let expected: Vec<f64> = (0..SIDE * SIDE).map(|i| f64::from(i * i).sin()).collect();
    let mut b = device.zeros(expected.len())?;
    a.multiply(&device, &device.upload(&expected)?, &mut b)?;

    let (x, iterations) = a.solve(&device, &b, 1e-12)?;
    let error = x.to_vec()?.iter().zip(&expected).map(|(x, e)| (x - e).powi(2)).sum::<f64>().sqrt();
    println!("{} unknowns, {iterations} iterations, an error of {error:.1e} on {device}", b.len());
    assert!(error < 1e-8);
    Ok(())
}
