//! Each row's greatest elements, against std's stable sort.

use super::support::{HUGE, assert_refused, one_huge_test_at_a_time, unaligned};
use crate::harness::Test;
use half::{bf16, f16};
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::{arg_max_rows, random, top_k};

pub fn tests() -> Vec<Test> {
    tests![
        rows_of_any_length_give_their_greatest,
        ties_go_by_index_and_nans_last,
        integers_keep_their_order,
        k_may_be_the_whole_row,
        a_graph_replays_both,
        bad_selections_are_refused,
        #[gpu]
        any_k_and_type_can_be_selected,
        #[gpu]
        a_selection_passes_32_bits,
    ]
}

/// Checks `top_k` on unaligned views, which must leave their neighbours alone. Gives each row's first index.
fn check<T: Scalar>(device: &Device, cols: usize, x: &[T], k: usize) -> Result<Vec<usize>> {
    let rows = x.len() / cols;
    let len = rows * k;
    let mut values = device.upload(&vec![T::ONE; len + 2])?;
    let mut indices = device.upload(&vec![usize::MAX; len + 2])?;
    let input = unaligned(device, x)?;
    top_k(
        device,
        (rows, cols),
        &input.slice(1..),
        k,
        &mut values.slice_mut(1..=len),
        &mut indices.slice_mut(1..=len),
    )?;
    let (values, indices) = (values.to_vec()?, indices.to_vec()?);
    assert_eq!([values[0], values[len + 1]], [T::ONE; 2]);
    assert_eq!([indices[0], indices[len + 1]], [usize::MAX; 2]);

    for (row, x) in x.chunks(cols).enumerate() {
        // `None`, which stands for a NaN, is less than any number.
        let number = |col: usize| x[col].partial_cmp(&T::ZERO).map(|_| x[col]);
        let mut order: Vec<usize> = (0..cols).collect();
        order.sort_by(|&a, &b| number(b).partial_cmp(&number(a)).expect("numbers are ordered"));
        assert_eq!(indices[1 + row * k..][..k], order[..k], "row {row} of {cols}, with k = {k}");
        let bits = |value: T| (value.cast::<f64>().to_bits(), value.cast::<u128>());
        assert!((0..k).all(|rank| bits(values[1 + row * k + rank]) == bits(x[order[rank]])));
    }
    Ok(indices[1..=len].iter().copied().step_by(k).collect())
}

/// Also checks that `arg_max_rows` agrees.
fn check_both<T: Scalar>(device: &Device, cols: usize, x: &[T], k: usize) -> Result<()> {
    let firsts = check(device, cols, x, k)?;
    let mut indices = device.zeros(firsts.len())?;
    arg_max_rows(device, (firsts.len(), cols), &unaligned(device, x)?.slice(1..), &mut indices)?;
    assert_eq!(indices.to_vec()?, firsts, "rows of {cols}");
    Ok(())
}

fn normal<T: Scalar>(len: usize) -> Vec<T> {
    (0..len).map(|i| (30.0 * random::normal::<f32>(2, i)).cast()).collect()
}

fn rows_of_any_length_give_their_greatest(device: &Device) -> Result<()> {
    check_both::<f32>(device, 5, &normal(67 * 5), 3)?;
    check_both::<f32>(device, 100, &normal(11 * 100), 7)?;
    check_both::<bf16>(device, 17_003, &normal(2 * 17_003), 50)
}

fn ties_go_by_index_and_nans_last(device: &Device) -> Result<()> {
    let rows: [fn(usize) -> f32; 7] = [
        |_| f32::NAN,
        |col| if col % 40 == 39 { f32::NEG_INFINITY } else { -f32::NAN },
        |col| [-0.0, 0.0, -1e-45, f32::NAN][col % 4],
        |col| [f32::MAX, 1e-45, f32::INFINITY][col % 3],
        |col| col as f32,
        |col| -(col as f32),
        |col| if col % 32 < 9 { 1.0 } else { 0.0 },
    ];
    let x: Vec<f32> = rows.iter().flat_map(|row| (0..100).map(row)).collect();
    check_both(device, 100, &x, 7)?;
    // A few threads hold all the great elements, so the bound from each thread's best lets too many pass.
    let clustered: Vec<f32> = (0..500).map(|col| ((col % 32) * 20 + col / 32 % 5) as f32).collect();
    check(device, 500, &clustered, 7).map(drop)
}

fn integers_keep_their_order(device: &Device) -> Result<()> {
    check(device, 5, &[0, i8::MIN, i8::MAX, -1, i8::MIN], 5)?;
    check(device, 5, &[1 << 100, i128::MIN, i128::MAX, -1, (1 << 100) + 1], 5)?;
    check(device, 40, &(0..80).map(|i| (i % 3 / 2) * (u64::MAX - i % 2)).collect::<Vec<_>>(), 16).map(drop)
}

/// The first takes a sorting network, and the second the radix sort.
fn k_may_be_the_whole_row(device: &Device) -> Result<()> {
    check::<f64>(device, 300, &normal(2 * 300), 300)?;
    check::<i16>(device, 2051, &normal(3 * 2051), 2050).map(drop)
}

/// Each case compiles kernels, which takes too long for all of them on the CPU.
fn any_k_and_type_can_be_selected(device: &Device) -> Result<()> {
    for k in [1, 64, 129, 1000, 2048, 2049, 50_257] {
        check_both::<bf16>(device, 50_257, &normal(3 * 50_257), k)?;
    }
    for (cols, k) in [(1, 1), (32, 2), (33, 33), (64, 8), (4096, 5), (4097, 64), (600_001, 64)] {
        check_both::<f32>(device, cols, &normal(600_001 / cols * cols), k)?;
    }
    check_both::<f16>(device, 999, &normal(9 * 999), 9)?;
    check_both::<u8>(device, 20_001, &normal(2 * 20_001), 40)?;
    check_both::<f64>(device, 20_001, &normal(2 * 20_001), 1024)?;
    check_both::<i128>(device, 20_001, &normal(2 * 20_001), 512)?;
    check_both::<f64>(device, 1025, &normal(2 * 1025), 1025)
}

fn a_graph_replays_both(device: &Device) -> Result<()> {
    const SHAPE: (usize, usize) = (2, 17_003);
    let mut x = device.zeros::<bf16>(2 * 17_003)?;
    let (mut values, mut indices) = (device.zeros(2 * 50)?, device.zeros(2 * 50)?);
    let mut firsts = device.zeros(2)?;
    let graph = device.record(|stream| {
        top_k(stream, SHAPE, &x, 50, &mut values, &mut indices)?;
        arg_max_rows(stream, SHAPE, &x, &mut firsts)
    })?;
    for (col, value) in [(17_002, 1.0), (4000, 2.0)] {
        x.slice_mut(col..=col).fill(device, bf16::from_f32(value))?;
        graph.replay()?;
        assert_eq!([indices.to_vec()?[0], firsts.to_vec()?[0]], [col; 2]);
    }
    assert_eq!(indices.to_vec()?[..4], [4000, 17_002, 0, 1]);
    Ok(())
}

fn bad_selections_are_refused(device: &Device) -> Result<()> {
    let x = device.zeros::<f32>(6)?;
    let (mut values, mut indices) = (device.zeros(4)?, device.upload(&[7; 2])?);
    assert_refused(top_k(device, (2, 4), &x, 2, &mut values, &mut indices), &["`x` has 6", "[2, 4] has 8"]);
    assert_refused(top_k(device, (2, 3), &x, 4, &mut values, &mut indices), &["`k` is 4", "3 columns"]);
    assert_refused(
        top_k(device, (2, 3), &x, 1, &mut values, &mut indices),
        &["`values` has 4", "[2, 1] has 2"],
    );
    assert_refused(top_k(device, (2, 3), &x, 2, &mut values, &mut indices), &["`indices` has 2"]);
    assert_refused(arg_max_rows(device, (3, 2), &x, &mut indices), &["`indices` has 2", "3 rows"]);
    top_k(device, (2, 3), &x, 0, &mut values.slice_mut(..0), &mut indices.slice_mut(..0))?;
    top_k(
        device,
        (0, usize::MAX),
        &x.slice(..0),
        usize::MAX,
        &mut values.slice_mut(..0),
        &mut indices.slice_mut(..0),
    )?;
    assert_eq!(indices.to_vec()?, [7; 2]);
    arg_max_rows(device, (2, 0), &x.slice(..0), &mut indices)?;
    assert_eq!(indices.to_vec()?, [usize::MAX; 2]);
    Ok(())
}

fn a_selection_passes_32_bits(device: &Device) -> Result<()> {
    let _turn = one_huge_test_at_a_time();
    let mut x = device.zeros::<u8>(HUGE)?;
    x.slice_mut(HUGE - 2..).fill(device, 9)?;
    let (mut values, mut indices) = (device.zeros(3)?, device.zeros(3)?);
    top_k(device, (1, HUGE), &x, 3, &mut values, &mut indices)?;
    assert_eq!(indices.to_vec()?, [HUGE - 2, HUGE - 1, 0]);
    Ok(())
}
