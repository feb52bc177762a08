//! Products at the shapes and alignments that choose each tensor-core kernel.

use super::matmul_case::{Case, LAYOUTS, PLAIN};
use super::support::assert_faulted;
use crate::harness::Test;
use half::{bf16, f16};
use std::sync::Arc;
use terrane::prelude::*;
use terrane::{F8E4M3, Result};
use terrane_kernels::{Matmul, matmul};

pub fn tests() -> Vec<Test> {
    tests![
        the_checker_finds_nothing_in_the_kernel_on_tiles,
        #[gpu]
        tiles_of_each_width,
        #[gpu]
        long_sums_on_tiles,
        #[gpu]
        parts_of_each_width,
        #[gpu]
        unaligned_products_with_a_short_side,
        #[gpu]
        large_unaligned_products,
        #[gpu]
        tuning_changes_no_result,
        #[gpu]
        a_padded_product_can_be_recorded,
        #[gpu]
        a_fault_in_the_epilogue_leaves_the_device_usable,
    ]
}

/// Both factors are transposed on the way.
fn the_checker_finds_nothing_in_the_kernel_on_tiles(_: &Device) -> Result<()> {
    let case = Case { batches: 2, is_accumulating: true, ..Case::new((33, 70, 40), LAYOUTS[2], true) };
    case.check_into::<i8, i32>(&Device::checker()?)
}

/// With 132 multiprocessors these take each width, and blocks take several tiles. Tuning runs all widths.
fn tiles_of_each_width(device: &Device) -> Result<()> {
    for (batches, shape) in
        [(150, (130, 56, 8)), (140, (250, 120, 72)), (140, (250, 184, 136)), (9, (1000, 1000, 200))]
    {
        Case { batches, is_accumulating: true, ..Case::new(shape, LAYOUTS[1], true) }
            .check::<bf16>(device)?;
    }
    let tuned = Case {
        batches: 2,
        is_accumulating: true,
        is_tuned: true,
        ..Case::new((1160, 1200, 528), LAYOUTS[1], false)
    };
    tuned.check_into::<F8E4M3, f32>(device)
}

fn long_sums_on_tiles(device: &Device) -> Result<()> {
    let case = Case { is_tf32: true, ..Case::new((385, 200, 8400), LAYOUTS[1], false) };
    case.check::<f32>(device)?;
    case.check_into::<f16, f32>(device)?;
    case.check_into::<F8E4M3, f32>(device)
}

/// With 132 multiprocessors, these take each width without and with clusters. Some have more parts than blocks.
fn parts_of_each_width(device: &Device) -> Result<()> {
    let alone = [(33, 4104, 72), (1280, 1280, 128), (2952, 3000, 8), (2048, 2048, 128)];
    let paired = [(520, 520, 1544), (1288, 1288, 712), (2952, 3000, 456), (2040, 2040, 328)];
    alone.into_iter().chain(paired).try_for_each(|shape| Case::new(shape, PLAIN, false).check::<f16>(device))
}

/// These are multiplied by warps on every GPU.
fn unaligned_products_with_a_short_side(device: &Device) -> Result<()> {
    for layout in LAYOUTS {
        Case { offsets: [0, 0, 1], ..Case::new((264, 136, 328), layout, true) }.check::<bf16>(device)?;
        Case::new((131, 257, 199), layout, false).check::<f16>(device)?;
    }
    for shape in [(1, 1, 1), (129, 63, 64), (129, 63, 65), (40, 40, 128)] {
        Case { offsets: [1, 2, 4], ..Case::new(shape, PLAIN, false) }.check::<f16>(device)?;
    }
    Ok(())
}

/// These are copied to aligned rows first.
fn large_unaligned_products(device: &Device) -> Result<()> {
    LAYOUTS
        .into_iter()
        .try_for_each(|layout| Case::new((391, 521, 711), layout, true).check::<bf16>(device))?;
    Case { offsets: [0, 3, 1], ..Case::new((392, 520, 712), PLAIN, true) }.check::<bf16>(device)
}

/// Tuning runs each plan, those with clusters too, on an odd number of parts.
fn tuning_changes_no_result(device: &Device) -> Result<()> {
    Case { is_tuned: true, ..Case::new((2184, 2312, 520), PLAIN, false) }.check::<f16>(device)
}

/// The graph must keep the copies' memory.
fn a_padded_product_can_be_recorded(device: &Device) -> Result<()> {
    const SIDE: usize = 201;
    let (mut a, mut c) = (device.zeros::<f16>(SIDE * SIDE)?, device.zeros(SIDE * SIDE)?);
    let graph = device.record(|stream| matmul(stream, (SIDE, SIDE, SIDE), &a, &a, &mut c))?;
    for value in [1.0, 3.0] {
        a.fill(device, f16::from_f32(value))?;
        graph.replay()?;
        assert!(c.to_vec()?.iter().all(|sum| sum.to_f32() == value * value * SIDE as f32));
    }
    Ok(())
}

fn a_fault_in_the_epilogue_leaves_the_device_usable(device: &Device) -> Result<()> {
    const SIDE: usize = 4096;
    let (a, mut c) = (device.zeros::<bf16>(SIDE * 520)?, device.zeros::<bf16>(SIDE * SIDE + 1)?);
    let short = Arc::new(device.zeros::<f32>(SIDE - 300)?);
    let in_one_place = expr!(|sum: f32, row: usize, col: usize| {
        assert!((row, col) != (77, 5), "no room at {row}, {col}");
        sum
    });
    let in_many = expr!(|sum: f32, _row: usize, col: usize| sum + #short[col]);
    let in_all = expr!(|_sum: f32, _row: usize, _col: usize| -> f32 { panic!("never") });
    for (epilogue, message) in
        [(in_one_place, "no room at 77, 5"), (in_many, "the len is 3796"), (in_all, "never")]
    {
        // On sm_90 the first is multiplied by clusters, and the second by warps.
        for (k, skip) in [(520, 0), (128, 1)] {
            let (product, a) = (Matmul::new((SIDE, SIDE, k)).epilogue(&epilogue), a.slice(..SIDE * k));
            product.run(device, &a, &a, &mut c.slice_mut(skip..skip + SIDE * SIDE))?;
            assert_faulted(device, message);
            assert!(c.to_vec().is_err());
            c.clear_fault();
        }
    }
    Case::new((392, 520, 712), PLAIN, true).check::<bf16>(device)
}
