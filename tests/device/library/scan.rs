//! Inclusive and exclusive scans.

use super::support::{Affine, HUGE, LENGTHS, assert_faulted, assert_refused, one_huge_test_at_a_time};
use super::support::{then, unaligned};
use crate::harness::Test;
use std::fmt::Debug;
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::{exclusive_scan, inclusive_scan};

pub fn tests() -> Vec<Test> {
    tests![
        operands_keep_their_order_at_any_length,
        views_may_be_unaligned,
        elements_may_have_any_size,
        elements_may_have_padding_and_variants,
        floats_give_the_same_bits_on_every_run,
        an_exclusive_scan_leaves_out_the_last_element,
        a_graph_replays_a_scan,
        bad_slices_are_refused,
        a_fault_in_the_operator_ends_the_scan,
        #[gpu]
        a_scan_passes_32_bits,
        #[gpu]
        large_elements_get_smaller_tiles,
    ]
}

/// Enough for more groups of tiles than one look back covers.
fn long(device: &Device) -> usize {
    if device.is_gpu() { 5_000_011 } else { 300_007 }
}

fn running<T: Copy>(x: &[T], identity: T, combine: fn(T, T) -> T) -> Vec<T> {
    let step = |sum: &mut T, &next: &T| Some(std::mem::replace(sum, combine(*sum, next)));
    x.iter().chain([&identity]).scan(identity, step).collect()
}

#[track_caller]
fn assert_same<T: PartialEq + Debug>(found: &[T], expected: &[T]) {
    assert_eq!(found.len(), expected.len());
    if let Some(index) = found.iter().zip(expected).position(|(found, expected)| found != expected) {
        panic!("element {index} of {} is {:?}, not {:?}", found.len(), found[index], expected[index]);
    }
}

fn check_inclusive<T: DeviceCopy + PartialEq + Debug>(
    device: &Device,
    x: &[T],
    identity: T,
    combine: fn(T, T) -> T,
    quote: &Expr<fn(T, T) -> T>,
) -> Result<()> {
    let mut y = device.upload(x)?;
    inclusive_scan(device, &device.upload(x)?, &mut y, identity, quote)?;
    assert_same(&y.to_vec()?, &running(x, identity, combine)[1..]);
    Ok(())
}

fn composition() -> Expr<fn(Affine, Affine) -> Affine> {
    expr!(|a: Affine, b: Affine| then(a, b))
}

fn addition() -> Expr<fn(u32, u32) -> u32> {
    expr!(|a: u32, b: u32| a.checked_add(b).expect("the sum fits"))
}

fn operands_keep_their_order_at_any_length(device: &Device) -> Result<()> {
    for len in LENGTHS.into_iter().chain([1023, 1025, 4096, 4097, 32 << 10, (32 << 10) + 1, long(device)]) {
        let x = Affine::random(len);
        check_inclusive(device, &x, Affine::IDENTITY, then, &composition())?;
        let mut y = device.zeros(len)?;
        exclusive_scan(device, &device.upload(&x)?, &mut y, Affine::IDENTITY, &composition())?;
        assert_same(&y.to_vec()?, &running(&x, Affine::IDENTITY, then)[..len]);
    }
    Ok(())
}

fn views_may_be_unaligned(device: &Device) -> Result<()> {
    for len in LENGTHS {
        let x = Affine::random(len);
        let (input, mut y) = (unaligned(device, &x)?, device.zeros(len + 4)?);
        inclusive_scan(
            device,
            &input.slice(1..),
            &mut y.slice_mut(3..len + 3),
            Affine::IDENTITY,
            &composition(),
        )?;
        let zero = Affine { scale: 0, shift: 0 };
        let expected = [&[zero; 3], &running(&x, Affine::IDENTITY, then)[1..], &[zero]].concat();
        assert_same(&y.to_vec()?, &expected);
    }
    Ok(())
}

/// Keeps the last value that is not zero, in each place.
#[device]
fn overlay<const N: usize>(under: [u8; N], over: [u8; N]) -> [u8; N] {
    std::array::from_fn(|i| if over[i] == 0 { under[i] } else { over[i] })
}

#[device]
fn multiply(a: [[u64; 3]; 3], b: [[u64; 3]; 3]) -> [[u64; 3]; 3] {
    a.map(|row| {
        std::array::from_fn(|j| (0..3).fold(0u64, |sum, k| sum.wrapping_add(row[k].wrapping_mul(b[k][j]))))
    })
}

#[device]
fn mix(a: [u32; 3], b: [u32; 3]) -> [u32; 3] {
    [a[0] ^ b[0], a[1].wrapping_add(b[1]), a[2].max(b[2])]
}

fn elements_may_have_any_size(device: &Device) -> Result<()> {
    let (mut random, len) = (fastrand::Rng::with_seed(1), 70_001);
    let bytes: Vec<_> = (0..len).map(|_| random.u8(..)).collect();
    check_inclusive(device, &bytes, 0, u8::wrapping_add, &expr!(|a: u8, b: u8| a.wrapping_add(b)))?;
    let shorts: Vec<_> = (0..len).map(|_| random.u16(..)).collect();
    check_inclusive(device, &shorts, 0, |a, b| a ^ b, &expr!(|a: u16, b: u16| a ^ b))?;
    let sparse: Vec<_> =
        (0..len).map(|_| [(); 3].map(|()| random.u32(..500_000).try_into().unwrap_or(0))).collect();
    check_inclusive(device, &sparse, [0; 3], overlay, &expr!(|a: [u8; 3], b: [u8; 3]| overlay(a, b)))?;
    let triples: Vec<_> = (0..len / 4).map(|_| [(); 3].map(|()| random.u32(..))).collect();
    check_inclusive(device, &triples, [0; 3], mix, &expr!(|a: [u32; 3], b: [u32; 3]| mix(a, b)))?;
    // Unit triangular matrices are invertible, so each shows in every later product.
    let triangular = |_| [[1, random.u64(..), random.u64(..)], [0, 1, random.u64(..)], [0, 0, 1]];
    let matrices: Vec<_> = (0..len / 4).map(triangular).collect();
    let product = expr!(|a: [[u64; 3]; 3], b: [[u64; 3]; 3]| multiply(a, b));
    check_inclusive(device, &matrices, [[1, 0, 0], [0, 1, 0], [0, 0, 1]], multiply, &product)?;
    check_inclusive(device, &[(); 10_000], (), |(), ()| (), &expr!(|_: (), _: ()| ()))
}

#[device]
fn differ(a: [u64; 40], b: [u64; 40]) -> [u64; 40] {
    std::array::from_fn(|i| a[i] ^ b[i])
}

/// Only a GPU's tile would be too large for them.
fn large_elements_get_smaller_tiles(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(4);
    let pages: Vec<[u64; 40]> = (0..20_003).map(|_| std::array::from_fn(|_| random.u64(..))).collect();
    check_inclusive(device, &pages, [0; 40], differ, &expr!(|a: [u64; 40], b: [u64; 40]| differ(a, b)))
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
#[repr(u8)]
enum Edit {
    Keep,
    Add(u16),
    Set(u64),
}

#[device]
fn merge(first: Edit, second: Edit) -> Edit {
    match (first, second) {
        (_, Edit::Keep) => first,
        (Edit::Set(value), Edit::Add(more)) => {
            Edit::Set(value & !0xffff | u64::from((value as u16).wrapping_add(more)))
        }
        (Edit::Add(some), Edit::Add(more)) => Edit::Add(some.wrapping_add(more)),
        _ => second,
    }
}

#[device]
fn within_segments(a: (bool, u32), b: (bool, u32)) -> (bool, u32) {
    if b.0 { b } else { (a.0, a.1 + b.1) }
}

fn elements_may_have_padding_and_variants(device: &Device) -> Result<()> {
    let (mut random, len) = (fastrand::Rng::with_seed(2), 40_003);
    let flagged: Vec<_> = (0..len).map(|_| (random.u32(..5000) == 0, random.u32(..100))).collect();
    let segmented = expr!(|a: (bool, u32), b: (bool, u32)| within_segments(a, b));
    check_inclusive(device, &flagged, (false, 0), within_segments, &segmented)?;
    let edit = |_| match random.u32(..5000) {
        0 => Edit::Set(random.u64(..)),
        1..2000 => Edit::Keep,
        _ => Edit::Add(random.u16(..)),
    };
    let edits: Vec<_> = (0..len).map(edit).collect();
    check_inclusive(device, &edits, Edit::Keep, merge, &expr!(|a: Edit, b: Edit| merge(a, b)))
}

fn floats_give_the_same_bits_on_every_run(device: &Device) -> Result<()> {
    let (len, runs) = if device.is_gpu() { (30_000_001, 20) } else { (200_003, 2) };
    let mut random = fastrand::Rng::with_seed(3);
    let values: Vec<_> = (0..len).map(|_| random.f32()).collect();
    let (x, mut y, add) = (device.upload(&values)?, device.zeros(len)?, expr!(|a: f32, b: f32| a + b));
    inclusive_scan(device, &x, &mut y, 0.0, &add)?;
    let first = y.to_vec()?;
    let mut exact = 0.0;
    for (&value, &sum) in values.iter().zip(&first) {
        exact += f64::from(value);
        assert!((f64::from(sum) - exact).abs() <= 2e-6 * exact, "{sum} is not {exact}");
    }
    for _ in 0..runs {
        y.fill(device, 0.0)?;
        inclusive_scan(device, &x, &mut y, 0.0, &add)?;
        assert!(y.to_vec()? == first, "two runs differ");
    }
    Ok(())
}

fn an_exclusive_scan_leaves_out_the_last_element(device: &Device) -> Result<()> {
    for len in [2, 2048, 8192] {
        let (mut x, mut y) = (device.upload(&vec![1; len])?, device.zeros(len)?);
        x.slice_mut(len - 1..).fill(device, u32::MAX)?;
        exclusive_scan(device, &x, &mut y, 0, &addition())?;
        assert!(y.to_vec()?.into_iter().eq(0..len as u32));
    }
    Ok(())
}

fn a_graph_replays_a_scan(device: &Device) -> Result<()> {
    let (mut x, mut y) = (device.zeros(20_001)?, device.zeros(20_001)?);
    let graph = device.record(|stream| exclusive_scan(stream, &x, &mut y, 0, &addition()))?;
    for step in [1, 3] {
        x.fill(device, step)?;
        graph.replay()?;
        assert!(y.to_vec()?.into_iter().eq((0..20_001).map(|i| i * step)));
    }
    Ok(())
}

fn bad_slices_are_refused(device: &Device) -> Result<()> {
    let (x, mut y) = (device.zeros(5)?, device.upload(&[7; 4])?);
    let both = ["`x` has 5 elements", "`y` has 4"];
    assert_refused(inclusive_scan(device, &x, &mut y, 0, &addition()), &["inclusive_scan", both[0], both[1]]);
    assert_refused(exclusive_scan(device, &x, &mut y, 0, &addition()), &["exclusive_scan", both[0], both[1]]);
    assert_refused(exclusive_scan(device, &x.slice(3..9), &mut y.slice_mut(..0), 0, &addition()), &["3..9"]);
    assert_eq!(y.to_vec()?, [7; 4]);
    Ok(())
}

fn a_fault_in_the_operator_ends_the_scan(device: &Device) -> Result<()> {
    let len = if device.is_gpu() { 20_000_003 } else { 150_001 };
    // These overflow within a thread, across lanes, warps and tiles, and in a later group.
    for distance in [1, 8, 1100, 9000, len / 2] {
        let (mut x, mut y) = (device.zeros(len)?, device.zeros(len)?);
        for index in [0, distance] {
            x.slice_mut(index..=index).fill(device, u32::MAX)?;
        }
        exclusive_scan(device, &x, &mut y, 0, &addition())?;
        assert_faulted(device, "the sum fits");
        assert_refused(y.to_vec(), &["the sum fits"]);
    }
    Ok(())
}

#[kernel]
fn find_wrong_sums(sums: &[u8], wrong: &mut [u32]) {
    for i in (global_idx().x..sums.len()).step_by(global_dim().x) {
        if usize::from(sums[i]) != (i + 1) % 251 {
            atomic::max(&mut wrong[0], 1);
        }
    }
}

fn a_scan_passes_32_bits(device: &Device) -> Result<()> {
    let _turn = one_huge_test_at_a_time();
    let (mut x, mut y, mut wrong) = (device.zeros(HUGE)?, device.zeros(HUGE)?, device.zeros(1)?);
    x.fill(device, 1)?;
    // The modulus does not divide 2^32, so an index that wraps shows.
    inclusive_scan(
        device,
        &x,
        &mut y,
        0,
        &expr!(|a: u8, b: u8| ((u32::from(a) + u32::from(b)) % 251) as u8),
    )?;
    find_wrong_sums::launch(device, 1 << 20, &y, &mut wrong)?;
    assert_eq!(wrong.to_vec()?, [0]);
    Ok(())
}
