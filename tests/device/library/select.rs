//! Selection.

use super::support::{HUGE, LENGTHS, assert_faulted, assert_refused, one_huge_test_at_a_time, unaligned};
use crate::harness::Test;
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::{select, select_into};

pub fn tests() -> Vec<Test> {
    tests![
        kept_elements_stay_in_order,
        views_may_be_unaligned_and_elements_large,
        the_count_can_stay_on_the_device,
        bad_slices_are_refused,
        a_fault_in_the_test_ends_the_selection,
        #[gpu]
        a_selection_passes_32_bits,
    ]
}

/// It faults on zero, and so on anything that pads a tile.
fn below(limit: u32) -> Expr<fn(u32) -> bool> {
    let limit = Expr::argument(limit);
    expr!(|v: u32| v.checked_sub(1).expect("no element is zero") < #limit)
}

fn kept_elements_stay_in_order(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for len in LENGTHS.into_iter().chain([8192, if device.is_gpu() { 5_000_011 } else { 40_009 }]) {
        let values: Vec<_> = (0..len).map(|_| random.u32(1..=1000)).collect();
        let x = device.upload(&values)?;
        for limit in [0, 1, 500, 1000] {
            let mut kept = device.zeros(len)?;
            let mut expected: Vec<_> = values.iter().copied().filter(|&value| value <= limit).collect();
            assert_eq!(select(device, &x, &mut kept, &below(limit))?, expected.len());
            expected.resize(len, 0);
            assert!(kept.to_vec()? == expected, "of {len} elements, up to {limit}");
        }
    }
    Ok(())
}

fn views_may_be_unaligned_and_elements_large(device: &Device) -> Result<()> {
    let values: Vec<[u16; 21]> = (0..9001).map(|i| std::array::from_fn(|j| i + j as u16)).collect();
    let (x, mut kept) = (unaligned(device, &values)?, device.zeros(values.len() + 3)?);
    let count =
        select(device, &x.slice(1..), &mut kept.slice_mut(3..), &expr!(|v: [u16; 21]| v[20] % 3 != 0))?;
    assert!(kept.slice(3..3 + count).to_vec()?.iter().eq(values.iter().filter(|v| v[20] % 3 != 0)));

    // These are too large to pass through shared memory.
    let values: Vec<[u64; 17]> = (0..701).map(|i| [i; 17]).collect();
    let (x, mut kept) = (device.upload(&values)?, device.zeros(values.len())?);
    let count = select(device, &x, &mut kept, &expr!(|v: [u64; 17]| v[16] % 3 == 1))?;
    assert!(kept.slice(..count).to_vec()?.iter().eq(values.iter().filter(|v| v[16] % 3 == 1)));
    Ok(())
}

fn the_count_can_stay_on_the_device(device: &Device) -> Result<()> {
    let (mut x, mut kept, mut count) =
        (device.upload(&[9, 1, 8, 2])?, device.zeros(4)?, device.upload(&[7])?);
    select_into(device, &x.slice(..0), &mut kept.slice_mut(..0), &mut count, &below(5))?;
    assert_eq!(count.to_vec()?, [0]);
    let graph = device.record(|stream| select_into(stream, &x, &mut kept, &mut count, &below(5)))?;
    graph.replay()?;
    assert_eq!((kept.to_vec()?, count.to_vec()?), (vec![1, 2, 0, 0], vec![2]));
    x.copy_from_slice(&[3, 4, 6, 5])?;
    graph.replay()?;
    assert_eq!((kept.to_vec()?, count.to_vec()?), (vec![3, 4, 5, 0], vec![3]));
    Ok(())
}

fn bad_slices_are_refused(device: &Device) -> Result<()> {
    let (x, mut kept) = (device.zeros(5)?, device.zeros(4)?);
    assert_refused(select(device, &x, &mut kept, &below(1)), &["select:", "`x` has 5", "`kept` has 4"]);
    let outcome = select_into(device, &x.slice(1..), &mut kept, &mut device.zeros(2)?, &below(1));
    assert_refused(outcome, &["select_into", "`count` has 2"]);
    assert_refused(select(device, &x.slice(3..9), &mut kept.slice_mut(..0), &below(1)), &["3..9"]);
    Ok(())
}

fn a_fault_in_the_test_ends_the_selection(device: &Device) -> Result<()> {
    let len = if device.is_gpu() { 20_000_003 } else { 40_009 };
    for zeros in [0..1, 700..701, len - 1..len, 0..len / 2] {
        let (mut x, mut kept) = (device.zeros(len)?, device.zeros(len)?);
        x.fill(device, 1)?;
        x.slice_mut(zeros).fill(device, 0)?;
        assert_refused(select(device, &x, &mut kept, &below(5)), &["no element is zero"]);
        assert_faulted(device, "no element is zero");
    }
    Ok(())
}

fn a_selection_passes_32_bits(device: &Device) -> Result<()> {
    let _turn = one_huge_test_at_a_time();
    let (mut x, mut kept) = (device.zeros(HUGE)?, device.zeros(HUGE)?);
    x.fill(device, 1)?;
    x.slice_mut(..3).copy_from_slice(&[2, 0, 3])?;
    x.slice_mut(HUGE - 4..).copy_from_slice(&[4, 0, 0, 5])?;
    assert_eq!(select(device, &x, &mut kept, &expr!(|v: u8| v != 0))?, HUGE - 3);
    assert_eq!(kept.slice(..3).to_vec()?, [2, 3, 1]);
    assert_eq!(kept.slice(HUGE - 6..).to_vec()?, [1, 4, 5, 0, 0, 0]);
    Ok(())
}
