//! Products with batches, strides, accumulation, scales and other types.

use super::matmul_case::Batching::{Apart, Broadcast, Interleaved, Stacked};
use super::matmul_case::Scaling::{Line, LineOfBatch, Whole};
use super::matmul_case::{Case, Input, LAYOUTS, PLAIN, Shape};
use super::support::{assert_faulted, assert_refused};
use crate::harness::Test;
use half::{bf16, f16};
use terrane::prelude::*;
use terrane::{F8E4M3, F8E5M2, Result};
use terrane_kernels::Matmul;

pub fn tests() -> Vec<Test> {
    tests![
        batches_and_strides,
        #[unchecked]
        more_batches_than_a_grid_has,
        accumulation_survives_parts_and_no_terms,
        #[unchecked]
        accumulation_survives_tuning_and_graphs,
        accumulation_rounds_once,
        bytes_with_scales,
        #[unchecked]
        sums_of_bytes_wrap,
        strides_that_do_not_fit_are_refused,
        only_outputs_that_overlap_are_refused,
        #[gpu]
        singles_with_every_option,
        #[gpu]
        tf32_with_every_option,
        #[gpu]
        doubles_with_every_option,
        #[gpu]
        halves_with_every_option,
        #[gpu]
        brain_floats_with_every_option,
        #[gpu]
        integers_with_every_option,
        #[gpu]
        e4m3_with_every_option,
        #[gpu]
        e5m2_with_every_option,
        #[gpu]
        a_fault_in_the_epilogue_is_reported_for_each_type,
    ]
}

fn batches_and_strides(device: &Device) -> Result<()> {
    let case = Case { batches: 3, ..Case::new((37, 35, 21), PLAIN, true) };
    case.check::<f32>(device)?;
    Case { gaps: [2, 4, 6], batching: [Apart(1), Broadcast, Apart(3)], ..case }.check::<f32>(device)?;
    Case { batching: [Interleaved; 3], ..case }.check::<f32>(device)?;
    Case { shape: (1, 35, 21), gaps: [3, 0, 5], ..case }.check::<f32>(device)?;
    Case { batches: 0, ..case }.check::<f32>(device)?;
    // The sides allow wide accesses, but at first the strides do not.
    let case = Case { batches: 2, is_accumulating: true, ..Case::new((36, 40, 24), LAYOUTS[3], true) };
    Case { gaps: [1, 0, 2], batching: [Broadcast, Apart(2), Stacked], ..case }
        .check_into::<bf16, f32>(device)?;
    Case { gaps: [4, 8, 4], batching: [Interleaved; 3], ..case }.check_into::<bf16, f32>(device)
}

fn more_batches_than_a_grid_has(device: &Device) -> Result<()> {
    Case { batches: 65_539, ..Case::new((1, 3, 1), PLAIN, true) }.check::<f32>(device)
}

fn accumulation_survives_parts_and_no_terms(device: &Device) -> Result<()> {
    for shape in [(35, 33, 0), (35, 33, 1201)] {
        let case = Case { batches: 2, gaps: [0, 0, 3], ..Case::new(shape, PLAIN, true) };
        Case { is_accumulating: true, ..case }.check::<f32>(device)?;
    }
    let none = device.zeros::<f32>(0)?;
    Matmul::new((usize::MAX, usize::MAX, usize::MAX)).batches(0).run(
        device,
        &none,
        &none,
        &mut device.zeros(0)?,
    )
}

/// Tuning runs each candidate many times.
fn accumulation_survives_tuning_and_graphs(device: &Device) -> Result<()> {
    let case = Case { is_accumulating: true, is_tuned: true, ..Case::new((200, 136, 520), LAYOUTS[1], true) };
    case.check::<f32>(device)?;
    if device.is_gpu() {
        case.check::<bf16>(device)?;
    }

    let (m, n, k) = (35, 33, 1201);
    let (a, b) = (device.upload(&vec![1.0f32; m * k])?, device.upload(&vec![2.0; k * n])?);
    let mut c = device.upload(&vec![5.0; m * n])?;
    let graph =
        device.record(|stream| Matmul::new((m, n, k)).accumulate(true).run(stream, &a, &b, &mut c))?;
    graph.replay()?;
    graph.replay()?;
    assert_eq!(c.to_vec()?, vec![5.0 + 4.0 * k as f32; m * n]);
    Ok(())
}

/// 257 is no `bf16`, and 2^24 + 1 no `f32`.
fn accumulation_rounds_once(device: &Device) -> Result<()> {
    let (a, b) = (device.upload(&[256.0, 1.0].map(bf16::from_f32))?, device.upload(&[bf16::ONE; 2])?);
    let product = Matmul::new((1, 1, 2)).accumulate(true);
    let mut c = device.upload(&[bf16::from_f32(-256.0)])?;
    product.run(device, &a, &b, &mut c)?;
    assert_eq!(c.to_vec()?, [bf16::ONE]);
    let mut c = device.upload(&[16_777_217.0])?;
    product.output::<f64>().run(device, &a, &b, &mut c)?;
    assert_eq!(c.to_vec()?, [16_777_474.0]);
    Ok(())
}

fn bytes_with_scales(device: &Device) -> Result<()> {
    let case = Case { batches: 2, ..Case::new((35, 33, 37), LAYOUTS[1], true) };
    Case { is_accumulating: true, ..case }.check_into::<i8, i32>(device)?;
    Case { scaling: Some([Line, LineOfBatch]), is_accumulating: true, ..case }
        .check_into::<i8, f32>(device)?;
    Case { scaling: Some([LineOfBatch, Line]), ..case }.check_into::<F8E4M3, bf16>(device)?;
    Case { scaling: Some([Whole, Whole]), transposed: LAYOUTS[2], ..case }
        .check_into::<F8E5M2, f32>(device)?;

    let (x, scale) = (device.upload(&[3i8, -1])?, device.upload(&[0.5])?);
    let mut c = device.zeros(1)?;
    let product = Matmul::new((1, 1, 2)).output::<f32>();
    let product = product.scaled_epilogue(&expr!(|value: f32, _row: usize, _column: usize| value + 0.125));
    product.run_scaled(device, &x, &scale, &x, &scale, &mut c)?;
    assert_eq!(c.to_vec()?, [2.625]);
    let two = device.zeros(2)?;
    assert_refused(product.run_scaled(device, &x, &two, &x, &scale, &mut c), &["`a_scales` has 2", "1 rows"]);
    assert_refused(
        product.run_scaled(device, &x, &scale, &x, &two, &mut c),
        &["`b_scales` has 2", "1 columns"],
    );
    Ok(())
}

fn sums_of_bytes_wrap(device: &Device) -> Result<()> {
    const K: usize = 140_000;
    for side in if device.is_gpu() { &[1, 16, 384][..] } else { &[1] } {
        let x = device.upload(&vec![-127i8; side * K])?;
        let mut c = device.upload(&vec![i32::MIN; side * side])?;
        Matmul::new((*side, *side, K))
            .transpose_b(true)
            .output()
            .accumulate(true)
            .run(device, &x, &x, &mut c)?;
        assert_eq!(c.to_vec()?, vec![i32::MIN.wrapping_add((127 * 127 * K) as i32); side * side]);
    }
    Ok(())
}

fn strides_that_do_not_fit_are_refused(device: &Device) -> Result<()> {
    let (x, mut c) = (device.zeros::<f32>(12)?, device.upload(&[7.0; 12])?);
    let product = || Matmul::new((2, 2, 3)).batches(2);
    let mut refuses =
        |product: Matmul<f32>, parts| assert_refused(product.run(device, &x, &x, &mut c), parts);
    refuses(product(), &["`c` has 12 elements", "[2, 2, 2] has 8"]);
    refuses(product().row_strides(2, 2, 2), &["row stride of `a` is 2", "3 elements"]);
    refuses(product().row_strides(3, 3, 2), &["`b` has 12", "[2, 3, 2]", "[9, 3, 1] needs 17"]);
    refuses(product().batch_strides(6, 6, 9), &["`c` has 12", "needs 13"]);
    refuses(product().batch_strides(0, 0, 0), &["matrices 0 and 1 of `c` overlap"]);
    refuses(product().batch_strides(usize::MAX, 0, 4), &["`a` has 12", "more than"]);
    refuses(product().row_strides(usize::MAX / 2, 2, 2), &["`a` has 12", "more than"]);
    refuses(product().batches(usize::MAX).batch_strides(0, 0, 4), &["`c` has 12", "more than"]);
    Matmul::new((0, 2, 3)).batches(usize::MAX).batch_strides(0, 0, 0).run(device, &x, &x, &mut c)?;
    assert_eq!(c.to_vec()?, [7.0; 12]);
    Ok(())
}

fn only_outputs_that_overlap_are_refused(device: &Device) -> Result<()> {
    let (none, mut c) = (device.zeros::<f32>(0)?, device.zeros(80)?);
    for (row_stride, batch_stride) in (2..9).flat_map(|row| (0..20).map(move |batch| (row, batch))) {
        let mut places =
            Vec::from_iter((0..18).map(|i| i / 6 * batch_stride + i / 2 % 3 * row_stride + i % 2));
        places.sort_unstable();
        places.dedup();
        let product = Matmul::new((3, 2, 0)).batches(3).row_strides(0, 2, row_stride);
        let outcome = product.batch_strides(0, 0, batch_stride).run(device, &none, &none, &mut c);
        assert_eq!(outcome.is_ok(), places.len() == 18, "{row_stride}, {batch_stride}: {outcome:?}");
    }
    Ok(())
}

/// In each layout: several tiles with ragged edges, aligned and not; few rows; and few columns.
fn every_option<T: Input, Narrow: Scalar, Wide: Scalar>(device: &Device, is_tf32: bool) -> Result<()> {
    for (index, layout) in LAYOUTS.into_iter().enumerate() {
        let is_odd = index % 2 == 1;
        let case = |shape: Shape, has_epilogue| Case { is_tf32, ..Case::new(shape, layout, has_epilogue) };
        let scaling = Some([[Whole, Whole], [Line, Line], [LineOfBatch, Whole], [Line, LineOfBatch]][index]);
        let batching = [
            [Stacked; 3],
            [Interleaved; 3],
            [Broadcast, Apart(32), Apart(16)],
            [Stacked, Broadcast, Stacked],
        ];

        case((656, 1296, 592), false).check_into::<T, Wide>(device)?;
        let aligned =
            Case { batches: 3, gaps: [16, 32, 48], batching: batching[index], ..case((272, 336, 400), true) };
        Case { is_accumulating: is_odd, scaling, ..aligned }.check_into::<T, Narrow>(device)?;
        let unaligned = Case { batches: 2, batching: batching[3 - index], ..case((261, 203, 211), is_odd) };
        let unaligned =
            Case { gaps: [1, 0, 2], offsets: [0, 1, index], is_accumulating: !is_odd, ..unaligned };
        unaligned.check_into::<T, Wide>(device)?;
        // Only a stride or two spoil the alignment.
        let batching = [Apart(index), Apart(3 - index), Apart(1)];
        Case { batches: 2, batching, ..case((144, 80, 96), false) }.check_into::<T, Narrow>(device)?;

        let few = [(1, 1008, 784), (13, 1001, 1104), (528, 7, 2064), (27, 304, 333)];
        for shape in [few[index], few[(index + 1) % 4]] {
            let case = Case { batches: 2, gaps: [16, 0, 5], is_accumulating: is_odd, ..case(shape, true) };
            Case { scaling, ..case }.check_into::<T, Narrow>(device)?;
        }
    }
    Ok(())
}

fn singles_with_every_option(device: &Device) -> Result<()> {
    every_option::<f32, bf16, f32>(device, false)
}

fn tf32_with_every_option(device: &Device) -> Result<()> {
    every_option::<f32, bf16, f32>(device, true)
}

fn doubles_with_every_option(device: &Device) -> Result<()> {
    every_option::<f64, f64, f64>(device, false)
}

fn halves_with_every_option(device: &Device) -> Result<()> {
    every_option::<f16, f16, f16>(device, false)
}

fn brain_floats_with_every_option(device: &Device) -> Result<()> {
    every_option::<bf16, bf16, f32>(device, false)
}

fn integers_with_every_option(device: &Device) -> Result<()> {
    every_option::<i8, f32, i32>(device, false)
}

fn e4m3_with_every_option(device: &Device) -> Result<()> {
    every_option::<F8E4M3, bf16, f32>(device, false)
}

fn e5m2_with_every_option(device: &Device) -> Result<()> {
    every_option::<F8E5M2, f32, f32>(device, false)
}

/// The fault is in the last batch.
fn a_fault_in_the_epilogue_is_reported_for_each_type(device: &Device) -> Result<()> {
    fn check<T: Input, C: Scalar>(device: &Device) -> Result<()> {
        for shape @ (m, n, k) in [(1296, 1040, 272), (9, 1040, 272)] {
            let case = Case {
                batches: 3,
                is_accumulating: true,
                is_tf32: true,
                ..Case::new(shape, LAYOUTS[1], true)
            };
            let (a, b) = (device.zeros::<T>(3 * m * k)?, device.zeros(3 * k * n)?);
            let mut c = device.zeros::<C>(3 * m * n)?;
            let short = device.zeros::<T::Accumulator>(3 * m - 1)?;
            let epilogue = expr!(|sum: T::Accumulator, row: usize, _column: usize| sum + #short[row]);
            case.product().output().epilogue(&epilogue).run(device, &a, &b, &mut c)?;
            assert_faulted(device, &format!("the index is {}", 3 * m - 1));
            case.check_into::<T, C>(device)?;
        }
        Ok(())
    }
    check::<f32, f32>(device)?;
    check::<f64, f64>(device)?;
    check::<bf16, f32>(device)?;
    check::<i8, i32>(device)?;
    check::<F8E4M3, bf16>(device)
}
