//! Matrix products. The factors are small integers, so every path must give the exact sums, rounded once.

use super::matmul_case::{Case, Input, LAYOUTS, PLAIN, Shape, stored, sum_at, sums};
use super::support::{HUGE, assert_faulted, assert_refused, one_huge_test_at_a_time};
use crate::harness::Test;
use half::{bf16, f16};
use std::sync::Arc;
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::{Matmul, MatmulElement, matmul};

pub fn tests() -> Vec<Test> {
    tests![
        singles_at_awkward_shapes,
        doubles_at_awkward_shapes,
        halves_at_awkward_shapes,
        #[gpu]
        large_floats_in_every_layout,
        #[gpu]
        large_unaligned_singles,
        #[gpu]
        large_halves_in_every_layout,
        #[gpu]
        large_brain_floats_in_every_layout,
        shapes_that_suit_each_tiling,
        #[unchecked]
        skinny_and_long_products,
        views_may_be_unaligned,
        empty_products,
        an_infinity_stays_in_its_row_and_column,
        sums_keep_the_accumulators_precision,
        a_fault_in_the_epilogue_is_reported,
        mismatched_shapes_are_refused,
        a_product_can_be_recorded,
        #[unchecked]
        tuning_changes_no_result,
        #[gpu]
        more_than_four_billion_elements,
    ]
}

/// Seeded shapes whose sides are multiples of `unit`, in each layout. The checker takes the first of each.
fn awkward_shapes<T: Input + Scalar>(device: &Device, unit: usize) -> Result<()> {
    let mut random = fastrand::Rng::with_seed((size_of::<T>() * unit) as u64);
    let (rounds, most) = if device.is_checker() { (1, 72) } else { (6, 280) };
    for round in 0..rounds {
        for (index, layout) in LAYOUTS.into_iter().enumerate() {
            let [m, n, k] = [(); 3].map(|()| unit * random.usize(1..=most / unit));
            Case::new((m, n, k), layout, (round + index) % 2 == 1).check::<T>(device)?;
        }
    }
    Ok(())
}

fn singles_at_awkward_shapes(device: &Device) -> Result<()> {
    [1, 4].into_iter().try_for_each(|unit| awkward_shapes::<f32>(device, unit))
}

fn doubles_at_awkward_shapes(device: &Device) -> Result<()> {
    awkward_shapes::<f64>(device, 1)?;
    // On tensor cores these go round the ring of pages, with wide copies.
    Case::new((34, 66, 106), LAYOUTS[0], true).check::<f64>(device)?;
    Case::new((34, 66, 106), LAYOUTS[3], false).check::<f64>(device)
}

/// Rows of whole 16 bytes are what the tensor cores' loads need.
fn halves_at_awkward_shapes(device: &Device) -> Result<()> {
    awkward_shapes::<f16>(device, 8)?;
    awkward_shapes::<bf16>(device, if device.is_gpu() { 8 } else { 1 })?;
    Case::new((33, 35, 37), PLAIN, true).check::<f16>(device)
}

/// Whole tiles; ragged ones, more than a GPU holds at once; and rows that no wide access fits.
fn large_in_every_layout<T: Input + Scalar>(device: &Device) -> Result<()> {
    for (index, layout) in LAYOUTS.into_iter().enumerate() {
        Case::new((512, 768, 640), layout, index % 2 == 0).check::<T>(device)?;
        Case::new((2696, 2312, 200), layout, index % 2 == 1).check::<T>(device)?;
        Case::new((1001, 999, 131), layout, index < 2).check::<T>(device)?;
    }
    Ok(())
}

fn large_floats_in_every_layout(device: &Device) -> Result<()> {
    large_in_every_layout::<f32>(device)?;
    large_in_every_layout::<f64>(device)
}

/// These are copied to aligned rows first: both factors, with more terms or not, and then only one.
fn large_unaligned_singles(device: &Device) -> Result<()> {
    for layout in [LAYOUTS[0], LAYOUTS[1], LAYOUTS[2]] {
        Case::new((1537, 1539, 1541), layout, true).check::<f32>(device)?;
    }
    let case = Case { batches: 2, is_accumulating: true, ..Case::new((1536, 1538, 1540), PLAIN, true) };
    Case { gaps: [4, 3, 0], ..case }.check::<f32>(device)
}

fn large_halves_in_every_layout(device: &Device) -> Result<()> {
    large_in_every_layout::<f16>(device)
}

fn large_brain_floats_in_every_layout(device: &Device) -> Result<()> {
    large_in_every_layout::<bf16>(device)
}

/// One tile each, but for the last two, which are summed in few parts and in many.
fn shapes_that_suit_each_tiling(device: &Device) -> Result<()> {
    let sides = [(124, 120), (60, 124), (60, 63), (30, 31), (125, 15), (16, 124), (125, 3), (1, 124)];
    let shapes = sides.into_iter().map(|(m, n)| (m, n, 68)).chain([(28, 30, 1500), (2, 3, 9000)]);
    shapes.enumerate().try_for_each(|(i, shape)| Case::new(shape, LAYOUTS[i % 4], true).check::<f32>(device))
}

fn skinny_and_long_products(device: &Device) -> Result<()> {
    let shapes =
        [(1, 1, 1), (1, 1, 20_001), (700, 1, 520), (1, 700, 520), (24, 16, 9000), (3000, 3, 2), (8, 2056, 8)];
    for (index, shape) in shapes.into_iter().enumerate() {
        for layout in [LAYOUTS[index % 4], LAYOUTS[3 - index % 4]] {
            Case::new(shape, layout, index % 2 == 0).check::<f32>(device)?;
        }
        Case::new(shape, LAYOUTS[index % 2], index % 2 == 1).check::<bf16>(device)?;
    }
    Ok(())
}

fn views_may_be_unaligned(device: &Device) -> Result<()> {
    for offsets in [[1, 0, 0], [0, 2, 0], [0, 0, 3], [4, 4, 4]] {
        let case = Case { offsets, ..Case::new((72, 40, 24), PLAIN, true) };
        case.check::<f32>(device)?;
        case.check::<bf16>(device)?;
    }
    Ok(())
}

/// With no products the sums are zero, and still pass through the epilogue.
fn empty_products(device: &Device) -> Result<()> {
    for shape in [(0, 0, 0), (0, 8, 8), (8, 0, 8), (8, 24, 0), (3, 5, 0)] {
        Case::new(shape, PLAIN, true).check::<f32>(device)?;
        Case::new(shape, [true, true], false).check::<bf16>(device)?;
    }
    let (empty, mut none) = (device.zeros::<f32>(0)?, device.zeros(0)?);
    for shape in [(usize::MAX, 0, 0), (0, usize::MAX, 0), (0, 0, usize::MAX)] {
        Matmul::new(shape).tuned(true).run(device, &empty, &empty, &mut none)?;
    }
    Ok(())
}

/// A kernel that pads one factor with zeros, and reads on in the other, would make NaNs.
fn an_infinity_stays_in_its_row_and_column(device: &Device) -> Result<()> {
    fn check<T: MatmulElement>(device: &Device, side: usize) -> Result<()> {
        let (mut a, mut b) = (vec![T::ONE; side * side], vec![T::ONE; side * side]);
        (a[side], b[side * side - 1]) = (f32::INFINITY.cast(), f32::INFINITY.cast());
        let mut c = device.zeros(side * side)?;
        matmul(device, (side, side, side), &device.upload(&a)?, &device.upload(&b)?, &mut c)?;
        let expected = |i| if i / side == 1 || i % side == side - 1 { f32::INFINITY } else { side as f32 };
        assert_eq!(c.to_vec()?, (0..side * side).map(|i| expected(i).cast()).collect::<Vec<T>>());
        Ok(())
    }
    check::<f32>(device, 21)?;
    check::<f16>(device, 40)
}

/// Large terms cancel, and leave what TF32 or a sum of halves would have lost.
fn sums_keep_the_accumulators_precision(device: &Device) -> Result<()> {
    fn check<T: MatmulElement>(device: &Device, terms: [f64; 3]) -> Result<()> {
        const SIDE: usize = 40;
        let a: Vec<T> = (0..SIDE * SIDE).map(|i| terms.get(i % SIDE).unwrap_or(&0.0).cast()).collect();
        let mut c = device.zeros(SIDE * SIDE)?;
        matmul(
            device,
            (SIDE, SIDE, SIDE),
            &device.upload(&a)?,
            &device.upload(&[T::ONE; SIDE * SIDE])?,
            &mut c,
        )?;
        assert_eq!(c.to_vec()?, [terms.iter().sum::<f64>().cast::<T>(); SIDE * SIDE]);
        Ok(())
    }
    check::<f64>(device, [1.0 + f64::EPSILON, 0.0, -1.0])?;
    check::<f32>(device, [1.0 + f64::from(f32::EPSILON), 0.0, -1.0])?;
    check::<f16>(device, [1024.0, 1.0 / 1024.0, -1024.0])?;
    check::<bf16>(device, [1024.0, 1.0 / 1024.0, -1024.0])
}

fn a_fault_in_the_epilogue_is_reported(device: &Device) -> Result<()> {
    fn check<T: Input<Accumulator = f32> + Scalar>(device: &Device, (m, n, k): Shape) -> Result<()> {
        let (a, b, mut c) = (device.zeros::<T>(m * k)?, device.zeros(k * n)?, device.zeros(m * n)?);
        let short = Arc::new(device.zeros::<f32>(n - 1)?);
        let epilogue = expr!(|sum: f32, _row: usize, column: usize| sum + #short[column]);
        Matmul::new((m, n, k)).epilogue(&epilogue).run(device, &a, &b, &mut c)?;
        let message = format!("the len is {0} but the index is {0}", n - 1);
        assert_faulted(device, &message);
        assert_refused(c.to_vec(), &[&message]);
        Case::new((m, n, k), PLAIN, true).check::<T>(device)
    }
    // A GPU's blocks take several tiles in the first, and share one in the second.
    let shapes =
        if device.is_gpu() { [(2560, 2304, 136), (16, 16, 4096)] } else { [(72, 40, 24), (3, 4, 6000)] };
    shapes.into_iter().try_for_each(|shape| check::<f32>(device, shape).and(check::<bf16>(device, shape)))
}

fn mismatched_shapes_are_refused(device: &Device) -> Result<()> {
    let (a, b, mut c) = (device.zeros::<f32>(6)?, device.zeros(12)?, device.upload(&[7.0; 8])?);
    assert_refused(matmul(device, (2, 4, 5), &a, &b, &mut c), &["`a` has 6 elements", "[2, 5] has 10"]);
    assert_refused(matmul(device, (2, 5, 3), &a, &b, &mut c), &["`b` has 12 elements", "[3, 5] has 15"]);
    assert_refused(matmul(device, (3, 6, 2), &a, &b, &mut c), &["`c` has 8 elements", "[3, 6] has 18"]);
    assert_refused(Matmul::new((2, 5, 3)).transpose_b(true).run(device, &a, &b, &mut c), &["[5, 3] has 15"]);
    assert_refused(matmul(device, (usize::MAX / 2 + 4, 4, 2), &a, &b, &mut c), &["`a` has 6", "more than"]);
    assert_refused(matmul(device, (2, 4, 0), &a.slice(7..), &b.slice(..0), &mut c), &["7.."]);
    assert_eq!(c.to_vec()?, [7.0; 8]);
    Ok(())
}

/// The shape is long enough to be summed in parts, whose scratch memory the graph must keep.
fn a_product_can_be_recorded(device: &Device) -> Result<()> {
    let (m, n, k) = (3, 4, 6000);
    let (mut a, b, mut c) =
        (device.zeros(m * k)?, device.upload(&vec![2.0f32; k * n])?, device.zeros(m * n)?);
    let graph = device.record(|stream| matmul(stream, (m, n, k), &a, &b, &mut c))?;
    for value in [1.0, 3.0] {
        a.fill(device, value)?;
        graph.replay()?;
        assert_eq!(c.to_vec()?, vec![value * 2.0 * k as f32; m * n]);
    }
    Ok(())
}

/// The second shape is of the first's class, and gets its winner.
fn tuning_changes_no_result(device: &Device) -> Result<()> {
    for shape in [(200, 136, 520), (208, 152, 584)] {
        let case = Case { is_tuned: true, ..Case::new(shape, [false, true], true) };
        case.check::<f32>(device)?;
        case.check::<bf16>(device)?;
    }
    Ok(())
}

#[kernel]
fn fill_factor<T: Scalar>(side: usize, is_transposed: bool, lines: usize, steps: usize, x: &mut [T]) {
    let i = global_idx().x;
    if i < x.len() {
        x[i] = stored(side, is_transposed, (lines, steps), i).cast();
    }
}

#[kernel]
fn require_sums<T: Scalar>(sums: &[i32], n: usize, c: &[T]) {
    let i = global_idx().x;
    if i < c.len() {
        assert!(c[i] == sum_at(sums, i / n, i % n).cast(), "element {} is wrong", i);
    }
}

/// Each of the three matrices in turn, and then `k` alone.
fn more_than_four_billion_elements(device: &Device) -> Result<()> {
    fn check<T: Input + Scalar>(device: &Device, case: Case) -> Result<()> {
        let (m, n, k) = case.shape;
        let (mut a, mut b, mut c) = (device.zeros::<T>(m * k)?, device.zeros(k * n)?, device.zeros(m * n)?);
        fill_factor::launch(device, m * k, 0, case.transposed[0], m, k, &mut a)?;
        fill_factor::launch(device, k * n, 1, case.transposed[1], n, k, &mut b)?;
        case.product().run(device, &a, &b, &mut c)?;
        require_sums::launch(device, m * n, &device.upload(&sums([m, n], k))?, n, &c)?;
        device.synchronize()
    }
    let _turn = one_huge_test_at_a_time();
    let (long, short) = (HUGE.div_ceil(1000).next_multiple_of(8), 1000);
    for shape in [(long, short, 8), (long, 8, short), (8, long, short)] {
        check::<f32>(device, Case::new(shape, PLAIN, false))?;
        check::<bf16>(device, Case::new(shape, [true, true], false))?;
    }
    let (mut x, mut dot) = (device.zeros::<f16>(HUGE)?, device.zeros(1)?);
    x.slice_mut(..5).fill(device, f16::ONE)?;
    x.slice_mut(HUGE - 7..).fill(device, f16::from_f32(2.0))?;
    matmul(device, (1, 1, HUGE), &x, &x, &mut dot)?;
    assert_eq!(dot.to_vec()?, [f16::from_f32(33.0)]);
    Ok(())
}
