//! Each function of the library is clean under the checker at empty and odd sizes, whatever the suite's device.

use super::matmul_case::{Case, LAYOUTS};
use crate::harness::Test;
use half::f16;
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::*;

pub fn tests() -> Vec<Test> {
    tests![functions_of_slices, functions_of_matrices, products_with_few_terms]
}

fn functions_of_slices(_: &Device) -> Result<()> {
    let device = &Device::checker()?;
    let add = expr!(|a: u32, b: u32| a + b);
    let next = expr!(|v: u32| v + 1);
    for len in [0, 1, 33, 2049] {
        let mut x = device.zeros::<u32>(len)?;
        let mut y = device.zeros::<u32>(len)?;
        let mut z = device.zeros::<u32>(len)?;
        let mut floats = device.zeros::<f32>(len)?;
        random::fill_bits(device, &mut y, 1, 3)?;
        random::fill_uniform(device, &mut floats, 1, 3)?;
        random::fill_normal(device, &mut floats, 1, 3)?;
        sort_by_key(device, &mut y, &mut floats)?;
        sort(device, &mut y)?;
        assert!(y.to_vec()?.is_sorted());

        map_in_place(device, &mut x, &next)?;
        map(device, &x, &mut y, &next)?;
        zip_map(device, &x, &y, &mut z, &add)?;
        zip_map_in_place(device, &x, &mut z, &add)?;
        assert_eq!(z.to_vec()?, vec![4; len]);

        let count = len as u32;
        assert_eq!([sum(device, &x)?, dot(device, &x, &x)?, reduce(device, &x, 0, &add)?], [count; 3]);
        assert_eq!(map_reduce(device, &x, &next, 0, &add)?, 2 * count);
        assert_eq!([min(device, &x)?, max(device, &x)?], [(len > 0).then_some(1); 2]);
        assert_eq!(arg_max(device, &x)?, (len > 0).then_some(0));

        inclusive_scan(device, &x, &mut y, 0, &add)?;
        exclusive_scan(device, &x, &mut z, 0, &add)?;
        assert!(y.to_vec()?.into_iter().eq(1..=count) && z.to_vec()?.into_iter().eq(0..count));
        assert_eq!(select(device, &y, &mut z, &expr!(|v: u32| v % 2 == 0))?, len / 2);
        for bins in [3, 12_001] {
            let mut counts = device.zeros(bins)?;
            histogram(device, &x, &mut counts, &expr!(|v: u32| v as usize))?;
            assert_eq!(counts.to_vec()?[..3], [0, len, 0]);
        }

        let mut values = device.upload(&vec![Complex::new(1.0f32, 0.0); len])?;
        Fft::inverse(&[len]).run_in_place(device, &mut values)?;
        assert!(values.to_vec()?.first().is_none_or(|mean| (mean.re - 1.0).abs() < 1e-5));
    }
    device.synchronize()
}

fn functions_of_matrices(_: &Device) -> Result<()> {
    let device = &Device::checker()?;
    let add = expr!(|a: f32, b: f32| a + b);
    for shape @ (rows, cols) in [(0, 0), (0, 5), (5, 0), (1, 1), (67, 3), (3, 67)] {
        let x = device.upload(&vec![1.0f32; rows * cols])?;
        let mut y = device.zeros(rows * cols)?;
        transpose(device, shape, &x, &mut y)?;
        assert_eq!(y.to_vec()?, x.to_vec()?);
        softmax(device, shape, &x, &mut y)?;
        assert_eq!(y.to_vec()?, vec![(cols as f32).recip(); rows * cols]);
        let ones = device.upload(&vec![1.0; cols])?;
        layer_norm(device, shape, &x, &ones, &ones, &mut y, 0.0)?;
        assert_eq!(y.to_vec()?, x.to_vec()?);
        let k = cols.min(2);
        let mut indices = device.zeros(rows * k)?;
        top_k(device, shape, &x, k, &mut y.slice_mut(..rows * k), &mut indices)?;
        assert_eq!(indices.to_vec()?, [0, 1][..k].repeat(rows));
        let mut sums = device.zeros(rows)?;
        reduce_rows(device, shape, &x, &mut sums, 0.0, &add)?;
        assert_eq!(sums.to_vec()?, vec![cols as f32; rows]);
        let mut sums = device.zeros(cols)?;
        reduce_columns(device, shape, &x, &mut sums, 0.0, &add)?;
        assert_eq!(sums.to_vec()?, vec![rows as f32; cols]);
    }
    device.synchronize()
}

/// At 200 by 200, one factor goes straight to shared memory. Each block has one page of `k`, or two.
fn products_with_few_terms(_: &Device) -> Result<()> {
    let device = &Device::checker()?;
    for (k, layout) in [(0, 0), (4, 0), (16, 3), (20, 0)] {
        Case::new((200, 200, k), LAYOUTS[layout], false).check::<f32>(device)?;
    }
    for shape in [(0, 3, 5), (3, 0, 5), (3, 5, 0), (1, 1, 1)] {
        Case::new(shape, LAYOUTS[1], true).check::<f64>(device)?;
        Case::new(shape, LAYOUTS[2], true).check::<f16>(device)?;
    }
    device.synchronize()
}
