//! Reductions of slices, rows and columns.

use super::support::{
    Affine, HUGE, LENGTHS, assert_faulted, assert_refused, one_huge_test_at_a_time, then, unaligned,
};
use crate::harness::Test;
use half::f16;
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::*;

pub fn tests() -> Vec<Test> {
    tests![
        reductions_keep_the_order,
        rows_and_columns_keep_the_order,
        #[unchecked]
        parts_of_several_rounds_keep_the_order,
        integers_wrap_and_halves_do_not_stall,
        float_sums_have_fixed_bits,
        extremes_pass_over_nan,
        results_can_stay_on_the_device,
        mismatched_shapes_are_refused,
        a_fault_in_the_operator_is_reported,
        #[gpu]
        reductions_pass_32_bits,
    ]
}

fn composition() -> Expr<fn(Affine, Affine) -> Affine> {
    expr!(|a, b| then(a, b))
}

fn reductions_keep_the_order(device: &Device) -> Result<()> {
    for len in LENGTHS {
        let x = Affine::random(len);
        let view = unaligned(device, &x)?;
        assert_eq!(
            reduce(device, &view.slice(1..), Affine::IDENTITY, &composition())?,
            Affine::all(&x),
            "{len}"
        );
    }
    Ok(())
}

fn rows_and_columns_keep_the_order(device: &Device) -> Result<()> {
    for (rows, cols) in [(0, 0), (0, 3), (70, 0), (4099, 3), (65, 31), (5, 1024), (3, 16_388)] {
        let x = Affine::random(rows * cols);
        let (matrix, mut results) = (device.upload(&x)?, device.zeros(rows)?);
        reduce_rows(device, (rows, cols), &matrix, &mut results, Affine::IDENTITY, &composition())?;
        let expected = (0..rows).map(|row| Affine::all(&x[row * cols..][..cols]));
        assert!(results.to_vec()?.into_iter().eq(expected), "the rows of {rows} x {cols}");

        let mut results = device.zeros(cols)?;
        reduce_columns(device, (rows, cols), &matrix, &mut results, Affine::IDENTITY, &composition())?;
        let expected = (0..cols).map(|col| Affine::all(x.iter().skip(col).step_by(cols)));
        assert!(results.to_vec()?.into_iter().eq(expected), "the columns of {rows} x {cols}");
    }
    Ok(())
}

fn parts_of_several_rounds_keep_the_order(device: &Device) -> Result<()> {
    const LEN: usize = (1 << 24) + 4099;
    let mut x = device.zeros(LEN)?;
    random::fill_bits(device, &mut x, 1, 0)?;
    let function = |bits: u32| Affine { scale: bits | 1, shift: bits >> 1 };
    let expected = x.to_vec()?.into_iter().map(function).fold(Affine::IDENTITY, then);
    let function = expr!(|bits: u32| Affine { scale: bits | 1, shift: bits >> 1 });
    assert_eq!(map_reduce(device, &x, &function, Affine::IDENTITY, &composition())?, expected);
    Ok(())
}

fn integers_wrap_and_halves_do_not_stall(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(2);
    for len in [0, 3, 20_001] {
        let (x, y): (Vec<i16>, Vec<i16>) = (0..len).map(|_| (random.i16(..), random.i16(..))).unzip();
        let (x_buffer, y_buffer) = (device.upload(&x)?, unaligned(device, &y)?);
        assert_eq!(sum(device, &x_buffer)?, x.iter().copied().fold(0, i16::wrapping_add));
        let products = x.iter().zip(&y).map(|(x, &y)| x.wrapping_mul(y));
        assert_eq!(dot(device, &x_buffer, &y_buffer.slice(1..))?, products.fold(0, i16::wrapping_add));
    }
    // In `f16`, 2048 + 1 is 2048, and 2048 * 2048 is infinite.
    let halves = |values: [f32; 4]| device.upload(&values.map(f16::from_f32));
    let x = halves([2048.0, 1.0, 1.0, -2048.0])?;
    assert_eq!(sum(device, &x)?.to_f32(), 2.0);
    assert_eq!(dot(device, &x, &halves([2048.0, 1.0, 2.0, 2048.0])?)?.to_f32(), 3.0);
    Ok(())
}

fn float_sums_have_fixed_bits(device: &Device) -> Result<()> {
    let x: Vec<f32> = (0..70_001).map(|i| random::uniform::<f32>(4, i) - 0.5).collect();
    let total = sum(device, &device.upload(&x)?)?;
    assert!((f64::from(total) - x.iter().map(|&x| f64::from(x)).sum::<f64>()).abs() < 1e-4);
    assert_eq!(sum(device, &unaligned(device, &x)?.slice(1..))?, total);
    let cpu = Device::cpu()?;
    assert_eq!(sum(&cpu, &cpu.upload(&x)?)?, total);
    Ok(())
}

fn extremes_pass_over_nan(device: &Device) -> Result<()> {
    fn extremes<T: Scalar>(device: &Device, x: &[T]) -> Result<String> {
        let x = device.upload(x)?;
        Ok(format!("{:?}", (min(device, &x)?, max(device, &x)?, arg_max(device, &x)?)))
    }
    const NAN: f32 = f32::NAN;
    assert_eq!(extremes::<f32>(device, &[])?, "(None, None, None)");
    assert_eq!(extremes(device, &[NAN, NAN])?, "(Some(NaN), Some(NaN), Some(0))");
    assert_eq!(extremes(device, &[NAN, f32::NEG_INFINITY, NAN])?, "(Some(-inf), Some(-inf), Some(1))");
    assert_eq!(extremes(device, &[i8::MIN, i8::MIN])?, "(Some(-128), Some(-128), Some(0))");
    assert_eq!(extremes(device, &[i8::MAX])?, "(Some(127), Some(127), Some(0))");
    let mut x: Vec<f32> = (0..20_001).map(|i| if i % 3 == 0 { NAN } else { -((i % 77) as f32) }).collect();
    for i in [20_000, 4100, 4097, 1030] {
        x[i] = 2.0;
        assert_eq!(extremes(device, &x)?, format!("(Some(-76.0), Some(2.0), Some({i}))"));
    }
    Ok(())
}

fn results_can_stay_on_the_device(device: &Device) -> Result<()> {
    let (mut x, mut total) = (device.zeros::<f32>(20_001)?, device.zeros(1)?);
    let graph = device.record(|stream| sum_into(stream, &x, &mut total))?;
    for value in [1.0, 2.0] {
        x.fill(device, value)?;
        graph.replay()?;
        assert_eq!(total.to_vec()?, [20_001.0 * value]);
    }
    let (empty, mut least, mut index) = (device.zeros::<i8>(0)?, device.zeros(1)?, device.zeros(1)?);
    min_into(device, &empty, &mut least)?;
    arg_max_into(device, &empty, &mut index)?;
    assert_eq!((least.to_vec()?[0], index.to_vec()?[0]), (i8::MAX, usize::MAX));
    Ok(())
}

fn mismatched_shapes_are_refused(device: &Device) -> Result<()> {
    let (x, mut two) = (device.zeros::<i16>(6)?, device.upload(&[7, 7])?);
    let add = expr!(|a: i16, b: i16| a + b);
    assert_refused(dot(device, &x, &two), &["dot: `x` has 6", "`y` has 2"]);
    assert_refused(sum_into(device, &x, &mut two), &["`result` has 2", "must have 1"]);
    assert_refused(sum(device, &x.slice(4..9)), &["4..9"]);
    assert_refused(reduce_rows(device, (2, 4), &x, &mut two, 0, &add), &["`x` has 6", "[2, 4] has 8"]);
    assert_refused(reduce_rows(device, (3, 2), &x, &mut two, 0, &add), &["`results` has 2", "3 rows"]);
    assert_refused(reduce_columns(device, (2, 3), &x, &mut two, 0, &add), &["`results` has 2", "3 columns"]);
    assert_refused(reduce_columns(device, (usize::MAX, 2), &x, &mut two, 0, &add), &["more than a usize"]);
    reduce_rows(device, (0, usize::MAX), &x.slice(..0), &mut two.slice_mut(..0), 0, &add)?;
    reduce_columns(device, (usize::MAX, 0), &x.slice(..0), &mut two.slice_mut(..0), 0, &add)?;
    assert_eq!(two.to_vec()?, [7, 7]);
    Ok(())
}

fn a_fault_in_the_operator_is_reported(device: &Device) -> Result<()> {
    let add = expr!(|a: u8, b: u8| a.checked_add(b).expect("too much"));
    // A thread meets the two by itself, in its warp, in its block, and in the second launch.
    for second in [1, 16, 512, 20_000] {
        let mut x = vec![0; 20_001];
        (x[0], x[second]) = (200, 200);
        assert_refused(reduce(device, &device.upload(&x)?, 0, &add), &["too much"]);
        // The second launch may fail too, on what the first left unwritten.
        while let Err(error) = device.synchronize() {
            assert!(error.fault().is_some(), "{error}");
        }
    }
    reduce_columns(device, (2, 1), &device.upload(&[200, 200])?, &mut device.zeros(1)?, 0, &add)?;
    assert_faulted(device, "too much");
    assert_eq!(reduce(device, &device.upload(&[200, 55])?, 0, &add)?, 255);
    Ok(())
}

fn reductions_pass_32_bits(device: &Device) -> Result<()> {
    let _turn = one_huge_test_at_a_time();
    let mut x = device.zeros::<u8>(HUGE)?;
    x.fill(device, 1)?;
    x.slice_mut(HUGE - 2..).fill(device, 9)?;
    assert_eq!(map_reduce(device, &x, &expr!(|v: u8| v as usize), 0, &expr!(|a, b| a + b))?, HUGE + 16);
    assert_eq!(arg_max(device, &x)?, Some(HUGE - 2));

    let (shape, greater) = ((HUGE / 5, 5), expr!(|a: u8, b: u8| a.max(b)));
    let (mut by_row, mut by_column) = (device.zeros(shape.0)?, device.zeros(shape.1)?);
    reduce_rows(device, shape, &x, &mut by_row, 0, &greater)?;
    reduce_columns(device, shape, &x, &mut by_column, 0, &greater)?;
    assert_eq!(by_row.slice(shape.0 - 2..).to_vec()?, [1, 9]);
    assert_eq!(by_column.to_vec()?, [1, 1, 1, 9, 9]);
    Ok(())
}
