//! The softmax of rows.

use super::support::{HUGE, assert_refused, one_huge_test_at_a_time, unaligned};
use crate::harness::Test;
use half::{bf16, f16};
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::{random, softmax};

pub fn tests() -> Vec<Test> {
    tests![
        rows_of_any_length_agree_with_doubles,
        halves_are_rounded_once,
        infinities_and_nans_stay_in_their_rows,
        mismatched_shapes_are_refused,
        #[gpu]
        softmax_passes_32_bits,
    ]
}

/// The softmax of an unaligned view, which must leave its neighbours alone.
fn of<T: Float>(device: &Device, shape: (usize, usize), x: &[T]) -> Result<Vec<T>> {
    let mut y = device.upload(&vec![T::MAX; x.len() + 2])?;
    softmax(device, shape, &unaligned(device, x)?.slice(1..), &mut y.slice_mut(1..=x.len()))?;
    let y = y.to_vec()?;
    assert_eq!([y[0], y[x.len() + 1]], [T::MAX; 2]);
    Ok(y[1..=x.len()].to_vec())
}

fn rows_of_any_length_agree_with_doubles(device: &Device) -> Result<()> {
    fn check<T: Float>(device: &Device, (rows, cols): (usize, usize), within: f64) -> Result<()> {
        let x: Vec<T> =
            (0..rows * cols).map(|i| (1000.0 + 9.0 * random::uniform::<f64>(5, i)).cast()).collect();
        let y = of(device, (rows, cols), &x)?;
        for (x, y) in x.chunks(cols).zip(y.chunks(cols)) {
            let powers: Vec<f64> = x.iter().map(|x| (x.cast::<f64>() - 1000.0).exp()).collect();
            let sum: f64 = powers.iter().sum();
            let is_close = |(power, y): (&f64, &T)| (y.cast::<f64>() * sum / power - 1.0).abs() < within;
            assert!(powers.iter().zip(y).all(is_close), "{rows} x {cols}");
        }
        let cpu = Device::cpu()?;
        assert!(!device.is_gpu() || of(&cpu, (rows, cols), &x)? == y, "{rows} x {cols}");
        Ok(())
    }
    for shape in [(300, 1), (67, 50), (3, 4096), (2, 20_001), (2, 32_771)] {
        check::<f32>(device, shape, 2e-6)?;
    }
    [(9, 511), (2, 16_388)].into_iter().try_for_each(|shape| check::<f64>(device, shape, 1e-14))
}

fn halves_are_rounded_once(device: &Device) -> Result<()> {
    fn check<T: Float>(device: &Device, (rows, cols): (usize, usize)) -> Result<()> {
        let x: Vec<T> = (0..rows * cols).map(|i| (40.0 + random::normal::<f64>(5, i)).cast()).collect();
        let y = of(device, (rows, cols), &x)?;
        let within = T::EPSILON.cast::<f64>() / 2.0 + 2e-6;
        for (x, y) in x.chunks(cols).zip(y.chunks(cols)) {
            let sum: f64 = x.iter().map(|x| x.cast::<f64>().exp()).sum();
            let is_close =
                |(x, y): (&T, &T)| (y.cast::<f64>() * sum / x.cast::<f64>().exp() - 1.0).abs() < within;
            assert!(x.iter().zip(y).all(is_close), "{rows} x {cols}");
        }
        Ok(())
    }
    check::<f16>(device, (67, 51))?;
    check::<bf16>(device, (3, 1096))?;
    check::<bf16>(device, (2, 32_771))
}

fn infinities_and_nans_stay_in_their_rows(device: &Device) -> Result<()> {
    for cols in [50, 32_771] {
        let mut x = vec![f32::NEG_INFINITY; 4 * cols];
        (x[7], x[cols - 1], x[cols + 3], x[cols + 40], x[2 * cols + 9]) =
            (f32::MIN, f32::MIN, 1.0, f32::NAN, f32::INFINITY);
        let y = of(device, (4, cols), &x)?;
        assert!((0..cols).all(|i| y[i] == if x[i] == f32::MIN { 0.5 } else { 0.0 }), "{cols}");
        assert!(y[cols..].iter().all(|y| y.is_nan()), "{cols}");
    }
    Ok(())
}

fn mismatched_shapes_are_refused(device: &Device) -> Result<()> {
    let (x, mut y) = (device.zeros::<f32>(6)?, device.zeros(5)?);
    assert_refused(softmax(device, (2, 3), &x, &mut y), &["`y` has 5", "[2, 3] has 6"]);
    assert_refused(softmax(device, (1, 5), &x, &mut y), &["`x` has 6", "[1, 5] has 5"]);
    for empty in [(0, usize::MAX), (usize::MAX, 0)] {
        assert_eq!(of::<f32>(device, empty, &[])?, []);
    }
    Ok(())
}

/// It takes 32 GiB.
fn softmax_passes_32_bits(device: &Device) -> Result<()> {
    let _turn = one_huge_test_at_a_time();
    let len = HUGE.next_multiple_of(4096);
    let (mut x, mut y) = (device.zeros::<f32>(len)?, device.zeros(len)?);
    x.slice_mut(len - 2..).fill(device, 200.0)?;
    softmax(device, (len / 4096, 4096), &x, &mut y)?;
    assert_eq!(y.slice(len - 4097..).to_vec()?, [&[1.0 / 4096.0][..], &[0.0; 4094], &[0.5; 2]].concat());
    softmax(device, (1, len), &x, &mut y)?;
    assert_eq!(y.slice(len - 4097..).to_vec()?, [&[0.0; 4095][..], &[0.5; 2]].concat());
    Ok(())
}
