//! Layer norm and RMS norm.

use super::support::{HUGE, assert_refused, one_huge_test_at_a_time, unaligned};
use crate::harness::Test;
use half::{bf16, f16};
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::{layer_norm, random, rms_norm};

pub fn tests() -> Vec<Test> {
    tests![
        norms_agree_with_doubles,
        no_finite_row_overflows_or_cancels,
        nans_stay_in_their_rows,
        bad_norms_are_refused,
        #[gpu]
        norms_take_any_length_and_type,
        #[gpu]
        a_norm_passes_32_bits,
    ]
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Norm {
    Layer,
    Rms,
}

fn weight(col: usize) -> f64 {
    1.0 + (col % 7) as f64 / 8.0
}

fn bias(col: usize) -> f64 {
    (col % 5) as f64 - 2.0
}

impl Norm {
    /// The norm of unaligned views, which must leave their neighbours alone.
    fn of<T: Float>(self, device: &Device, cols: usize, x: &[T], epsilon: f64) -> Result<Vec<f64>> {
        let columns = |f: fn(usize) -> f64| (0..cols).map(|col| f(col).cast()).collect::<Vec<T>>();
        let weights = unaligned(device, &columns(weight))?;
        let biases = device.upload(&columns(bias))?;
        let input = unaligned(device, x)?;
        let mut y = device.upload(&vec![T::MAX; x.len() + 2])?;
        {
            let shape = (x.len() / cols, cols);
            let (input, weights) = (input.slice(1..), weights.slice(1..));
            let mut y = y.slice_mut(1..=x.len());
            match self {
                Norm::Layer => layer_norm(device, shape, &input, &weights, &biases, &mut y, epsilon)?,
                Norm::Rms => rms_norm(device, shape, &input, &weights, &mut y, epsilon)?,
            }
        }
        let y = y.to_vec()?;
        assert_eq!([y[0], y[x.len() + 1]], [T::MAX; 2]);
        Ok(y[1..=x.len()].iter().map(|y| y.cast()).collect())
    }

    fn expected<T: Float>(self, row: &[T], epsilon: f64) -> Vec<f64> {
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let mut row: Vec<f64> = row.iter().map(|x| x.cast()).collect();
        if self == Norm::Layer {
            // The second round takes off the first one's rounding.
            for _ in 0..2 {
                let mean = mean(&row);
                row.iter_mut().for_each(|x| *x -= mean);
            }
        }
        let spread = (mean(&row.iter().map(|x| x * x).collect::<Vec<_>>()) + epsilon).sqrt();
        let bias = |col: usize| if self == Norm::Layer { bias(col) } else { 0.0 };
        row.iter().enumerate().map(|(col, x)| x / spread * weight(col) + bias(col)).collect()
    }

    /// Each result must be rounded once, beyond the errors of the type that it is computed in.
    fn check<T: Float>(self, device: &Device, cols: usize, x: &[T], epsilon: f64) -> Result<()> {
        let y = self.of(device, cols, x, epsilon)?;
        let rounding = T::EPSILON.cast::<f64>() / 2.0;
        let error = if size_of::<T>() == 8 { 1e-13 } else { 1e-6 };
        for (row, (x, y)) in x.chunks(cols).zip(y.chunks(cols)).enumerate() {
            for (expected, y) in self.expected(x, epsilon).into_iter().zip(y) {
                let within = (rounding + error) * expected.abs() + 2.0 * error;
                assert!((y - expected).abs() <= within, "{self:?}, row {row} of {cols}: {y} for {expected}");
            }
        }
        assert!(!device.is_gpu() || self.of(&Device::cpu()?, cols, x, epsilon)? == y, "{self:?} of {cols}");
        Ok(())
    }

    fn check_random<T: Float>(self, device: &Device, (rows, cols): (usize, usize)) -> Result<()> {
        let x: Vec<T> = (0..rows * cols).map(|i| (3.0 + random::normal::<f64>(8, i)).cast()).collect();
        self.check(device, cols, &x, 0.01)
    }
}

fn norms_agree_with_doubles(device: &Device) -> Result<()> {
    Norm::Layer.check_random::<f32>(device, (67, 50))?;
    Norm::Layer.check_random::<bf16>(device, (9, 768))?;
    Norm::Layer.check_random::<f64>(device, (2, 16_387))?;
    Norm::Rms.check_random::<f32>(device, (300, 1))?;
    Norm::Rms.check_random::<f16>(device, (3, 1032))
}

/// Each shape compiles a kernel, which takes too long for all of them on the CPU.
fn norms_take_any_length_and_type(device: &Device) -> Result<()> {
    for norm in [Norm::Layer, Norm::Rms] {
        for shape in [(67, 3), (1400, 768), (3, 4099), (2, 32_768), (2, 40_004)] {
            norm.check_random::<f32>(device, shape)?;
            norm.check_random::<bf16>(device, shape)?;
        }
        norm.check_random::<f64>(device, (9, 511))?;
        norm.check_random::<f16>(device, (9, 511))?;
    }
    Ok(())
}

fn no_finite_row_overflows_or_cancels(device: &Device) -> Result<()> {
    let rows: [fn(f32) -> f32; 5] = [
        |r| 1e7 + 4.0 * r,
        |r| f32::MAX * (2.0 * r - 1.0),
        |r| f32::MAX * (1.0 - 1e-6 * r),
        |r| 1e-30 * r,
        |r| 1e-41 * r,
    ];
    let x: Vec<f32> = rows.iter().flat_map(|row| (0..50).map(move |i| row(random::uniform(1, i)))).collect();
    for epsilon in [0.0, 1e-60, 1e-5] {
        Norm::Layer.check(device, 50, &x, epsilon)?;
    }
    Norm::Rms.check(device, 1, &[f32::MAX, -1e20, 1e-30], 0.0)?;

    let equal = [0.0, 0.1, 1e10, f32::MIN].map(|value| [value; 50]);
    let y = Norm::Layer.of(device, 50, equal.as_flattened(), 0.0)?;
    assert!(y.iter().enumerate().all(|(i, &y)| y == bias(i % 50)), "{y:?}");
    Ok(())
}

fn nans_stay_in_their_rows(device: &Device) -> Result<()> {
    let mut x = [1.0f32; 150];
    x[49] = f32::NAN;
    x[100] = f32::INFINITY;
    let y = Norm::Layer.of(device, 50, &x, 1e-5)?;
    assert!((0..150).all(|i| y[i].is_nan() == (i / 50 != 1)), "{y:?}");
    Ok(())
}

fn bad_norms_are_refused(device: &Device) -> Result<()> {
    let (x, mut y) = (device.zeros::<f32>(6)?, device.upload(&[7.0; 6])?);
    let (two, three) = (device.zeros(2)?, device.zeros(3)?);
    assert_refused(rms_norm(device, (3, 3), &x, &three, &mut y, 0.0), &["`x` has 6", "[3, 3] has 9"]);
    assert_refused(rms_norm(device, (1, 3), &three, &three, &mut y, 0.0), &["`y` has 6"]);
    assert_refused(rms_norm(device, (2, 3), &x, &two, &mut y, 0.0), &["`weight` has 2", "3 columns"]);
    assert_refused(layer_norm(device, (2, 3), &x, &three, &two, &mut y, 0.0), &["layer_norm: `bias` has 2"]);
    for epsilon in [-1.0, f64::NAN, f64::INFINITY] {
        assert_refused(rms_norm(device, (2, 3), &x, &three, &mut y, epsilon), &["`epsilon`"]);
    }
    rms_norm(device, (0, 3), &x.slice(..0), &three, &mut y.slice_mut(..0), 0.0)?;
    rms_norm(device, (usize::MAX, 0), &x.slice(..0), &x.slice(..0), &mut y.slice_mut(..0), 0.0)?;
    assert_eq!(y.to_vec()?, [7.0; 6]);
    Ok(())
}

/// It takes 24 GiB.
fn a_norm_passes_32_bits(device: &Device) -> Result<()> {
    let _turn = one_huge_test_at_a_time();
    let len = HUGE.next_multiple_of(4096);
    let (mut x, mut y) = (device.zeros::<bf16>(len)?, device.zeros(len)?);
    let mut ones = device.zeros(len)?;
    ones.fill(device, bf16::ONE)?;
    x.slice_mut(len - 1..).fill(device, bf16::ONE)?;
    for (cols, expected) in [(4096, 64.0), (len, 65_536.0)] {
        rms_norm(device, (len / cols, cols), &x, &ones.slice(..cols), &mut y, 0.0)?;
        assert_eq!(y.slice(len - 2..).to_vec()?, [0.0, expected].map(bf16::from_f32));
    }
    Ok(())
}
