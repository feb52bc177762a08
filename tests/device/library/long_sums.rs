//! No sum stops growing or drifts with its length. Equal terms that no float holds exactly drift the fastest.

use super::matmul_case::{Case, LAYOUTS};
use super::support::one_huge_test_at_a_time;
use crate::harness::Test;
use half::{bf16, f16};
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::*;

pub fn tests() -> Vec<Test> {
    tests![
        long_products_count_each_term_once,
        #[gpu]
        long_products_of_many_tiles_count_each_term_once,
        #[unchecked]
        products_of_tall_matrices_do_not_drift,
        #[gpu]
        long_products_of_many_tiles_do_not_drift,
        an_infinity_survives_a_long_product,
        #[unchecked]
        reductions_do_not_drift,
        #[unchecked]
        scans_do_not_drift,
        #[gpu]
        sums_of_four_billion_floats_do_not_drift,
    ]
}

const TERM: f32 = 0.3;

/// A few times what a thousand additions in a row can lose.
const TOLERANCE: f64 = 3e-5;

fn filled<T: Scalar>(device: &Device, len: usize, value: T) -> Result<Buffer<T>> {
    let mut x = device.zeros(len)?;
    x.fill(device, value)?;
    Ok(x)
}

#[track_caller]
fn assert_near(found: &[f32], expected: f64) {
    for &found in found {
        assert!((f64::from(found) / expected - 1.0).abs() < TOLERANCE, "{found} is not {expected}");
    }
}

fn long_products_count_each_term_once(device: &Device) -> Result<()> {
    Case::new((2, 3, 70_001), LAYOUTS[1], true).check::<f32>(device)?;
    Case::new((5, 2, 66_560), LAYOUTS[2], false).check::<bf16>(device)
}

/// The halves are multiplied by warpgroups where they are aligned, and by warps where they are not.
fn long_products_of_many_tiles_count_each_term_once(device: &Device) -> Result<()> {
    Case::new((1100, 1032, 8200), LAYOUTS[0], true).check::<f32>(device)?;
    Case::new((264, 328, 32_840), LAYOUTS[0], true).check::<f16>(device)?;
    Case { is_tuned: true, ..Case::new((264, 328, 36_864), LAYOUTS[3], false) }.check::<bf16>(device)?;
    Case::new((131, 391, 33_001), LAYOUTS[1], true).check::<f16>(device)
}

/// The relative error of a product of constant matrices, which the epilogue takes before it rounds to a `T`.
fn drift<T: MatmulElement>(device: &Device, (m, n, k): (usize, usize, usize)) -> Result<f64> {
    let term: T = TERM.cast();
    let x = filled(device, m.max(n) * k, term)?;
    let mut errors = device.zeros::<T>(m * n)?;
    let expected = Expr::argument(term.cast::<f64>() * term.cast::<f64>() * k as f64);
    let error = expr!(|sum: T::Accumulator, _row: usize, _column: usize| {
        (sum.cast::<f64>() / #expected - 1.0).abs().cast::<T::Accumulator>()
    });
    let product = Matmul::new((m, n, k)).transpose_a(true).epilogue(&error);
    product.run(device, &x.slice(..m * k), &x.slice(..k * n), &mut errors)?;
    Ok(errors.to_vec()?.into_iter().map(T::cast::<f64>).max_by(f64::total_cmp).unwrap())
}

fn products_of_tall_matrices_do_not_drift(device: &Device) -> Result<()> {
    let drifts = [drift::<f32>(device, (2, 2, 1 << 23))?, drift::<f16>(device, (1, 1, 1 << 22))?];
    assert!(drifts.iter().all(|&drift| drift < TOLERANCE), "{drifts:?}");
    let doubles = drift::<f64>(device, (1, 2, 1 << 21))?;
    assert!(doubles < 1e-13, "{doubles}");

    let rows = (1 << 24) + (1 << 20);
    let ones = filled(device, rows, 1.0f32)?;
    let mut count = device.zeros(1)?;
    matmul(device, (1, 1, rows), &ones, &ones, &mut count)?;
    assert_eq!(count.to_vec()?, [rows as f32]);
    Ok(())
}

fn long_products_of_many_tiles_do_not_drift(device: &Device) -> Result<()> {
    let _turn = one_huge_test_at_a_time();
    let singles = [drift::<f32>(device, (2048, 2048, 1 << 18))?, drift::<f32>(device, (2, 2, 1 << 30))?];
    assert!(singles.iter().all(|&drift| drift < TOLERANCE), "{singles:?}");
    let doubles = drift::<f64>(device, (512, 512, (1 << 20) + 1))?;
    assert!(doubles < 1e-13, "{doubles}");
    // Tensor cores round towards zero. The last is the longest that they sum in one stretch.
    let halves = [
        drift::<f16>(device, (2048, 2048, 1 << 20))?,
        drift::<bf16>(device, (512, 512, 1 << 22))?,
        drift::<f16>(device, (131, 1001, 1 << 21))?,
        drift::<f16>(device, (512, 512, 1 << 15))?,
    ];
    assert!(halves.iter().all(|&drift| drift < f16::EPSILON.to_f64() / 2.0), "{halves:?}");
    Ok(())
}

fn an_infinity_survives_a_long_product(device: &Device) -> Result<()> {
    const LEN: usize = 70_001;
    let ones = filled(device, LEN, 1.0f32)?;
    let mut rows = filled(device, 2 * LEN, 1.0f32)?;
    rows.slice_mut(5..6).fill(device, f32::NEG_INFINITY)?;
    let mut sums = device.zeros(2)?;
    Matmul::new((2, 1, LEN)).transpose_b(true).run(device, &rows, &ones, &mut sums)?;
    assert_eq!(sums.to_vec()?, [f32::NEG_INFINITY, LEN as f32]);
    Ok(())
}

/// Whole, and as two long rows and two long columns.
fn check_reductions(device: &Device, len: usize) -> Result<()> {
    let x = filled(device, len, TERM)?;
    let total = f64::from(TERM) * len as f64;
    let add = expr!(|a: f32, b: f32| a + b);
    assert_near(&[sum(device, &x)?, reduce(device, &x, 0.0, &add)?], total);
    assert_near(&[dot(device, &x, &x)?], total * f64::from(TERM));
    let mut halves = device.zeros(2)?;
    reduce_rows(device, (2, len / 2), &x, &mut halves, 0.0, &add)?;
    assert_near(&halves.to_vec()?, total / 2.0);
    reduce_columns(device, (len / 2, 2), &x, &mut halves, 0.0, &add)?;
    assert_near(&halves.to_vec()?, total / 2.0);
    Ok(())
}

fn reductions_do_not_drift(device: &Device) -> Result<()> {
    const LEN: usize = 1 << 22;
    check_reductions(device, LEN)?;
    let mut x = filled(device, LEN, -TERM)?;
    x.slice_mut(..1).fill(device, 0.0)?;
    let mut shares = device.zeros(LEN)?;
    softmax(device, (1, LEN), &x, &mut shares)?;
    assert_near(&shares.slice(..1).to_vec()?, (1.0 + f64::from(-TERM).exp() * (LEN - 1) as f64).recip());
    Ok(())
}

/// Elements of over 64 bytes make small tiles, so that a short scan has several sections.
fn scans_do_not_drift(device: &Device) -> Result<()> {
    type Padded = (f32, u32, [u64; 8]);
    let len = if device.is_gpu() { 30_000_001 } else { 600_001 };
    let mut x = device.zeros::<Padded>(len)?;
    x.fill(device, (TERM, 1, [0; 8]))?;
    let mut y = device.zeros(len)?;
    let add = expr!(|a: Padded, b: Padded| (a.0 + b.0, a.1 + b.1, a.2));
    inclusive_scan(device, &x, &mut y, (0.0, 0, [0; 8]), &add)?;
    for last in (0..len).rev().step_by(len / 50) {
        let (total, count, _) = y.slice(last..=last).to_vec()?[0];
        assert_eq!(count as usize, last + 1);
        assert_near(&[total], f64::from(TERM) * f64::from(count));
    }
    Ok(())
}

/// It takes 32 GiB.
fn sums_of_four_billion_floats_do_not_drift(device: &Device) -> Result<()> {
    const LEN: usize = 1 << 32;
    let _turn = one_huge_test_at_a_time();
    check_reductions(device, LEN)?;
    let x = filled(device, LEN, TERM)?;
    let mut y = device.zeros(LEN)?;
    inclusive_scan(device, &x, &mut y, 0.0, &expr!(|a: f32, b: f32| a + b))?;
    assert_near(&y.slice(LEN - 1..).to_vec()?, f64::from(TERM) * LEN as f64);
    Ok(())
}
