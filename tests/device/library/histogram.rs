//! Histograms.

use super::support::{HUGE, LENGTHS, assert_faulted, assert_refused, one_huge_test_at_a_time, unaligned};
use crate::harness::Test;
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::histogram;

pub fn tests() -> Vec<Test> {
    tests![
        each_element_is_counted_once,
        a_missing_bin_is_a_fault,
        each_replay_counts_afresh,
        #[gpu]
        counts_pass_32_bits,
    ]
}

fn own_bin() -> Expr<fn(u16) -> usize> {
    expr!(|value: u16| value as usize)
}

fn each_element_is_counted_once(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(6);
    for (bins, len) in [1, 257, 12_000, 12_001].into_iter().flat_map(|bins| LENGTHS.map(|len| (bins, len))) {
        let x: Vec<u16> = (0..len).map(|_| random.u16(..bins)).collect();
        let mut counts = device.upload(&vec![9; bins.into()])?;
        histogram(device, &unaligned(device, &x)?.slice(1..), &mut counts, &own_bin())?;
        let mut expected = vec![0; bins.into()];
        x.iter().for_each(|&value| expected[usize::from(value)] += 1);
        assert!(counts.to_vec()? == expected, "{len} in {bins}");
    }
    Ok(())
}

fn a_missing_bin_is_a_fault(device: &Device) -> Result<()> {
    let x = device.upload(&[20_000])?;
    for bins in [0, 3, 20_000] {
        let mut counts = device.upload(&vec![9; bins])?;
        assert_refused(histogram(device, &x.slice(..2), &mut counts, &own_bin()), &["0..2"]);
        assert_refused(histogram(device, &x, &mut counts.slice_mut(..=bins), &own_bin()), &["out of bounds"]);
        device.synchronize()?;
        assert!(counts.to_vec()? == vec![9; bins]);
        histogram(device, &x, &mut counts, &own_bin())?;
        assert_faulted(device, &format!("in bin 20000, but `counts` has {bins} elements"));
        assert!(bins == 0 || counts.to_vec().is_err());
    }
    Ok(())
}

fn each_replay_counts_afresh(device: &Device) -> Result<()> {
    let (mut x, mut counts) = (device.upload(&[2; 5])?, device.zeros(2)?);
    let graph = device.record(|stream| histogram(stream, &x, &mut counts, &own_bin()))?;
    graph.replay()?;
    assert_faulted(device, "in bin 2");
    counts.clear_fault();
    for (value, expected) in [(0, [5, 0]), (1, [0, 5])] {
        x.fill(device, value)?;
        graph.replay()?;
        assert_eq!(counts.to_vec()?, expected);
    }
    Ok(())
}

fn counts_pass_32_bits(device: &Device) -> Result<()> {
    let _turn = one_huge_test_at_a_time();
    let (mut x, mut counts) = (device.zeros::<u8>(HUGE)?, device.zeros(2)?);
    x.slice_mut(HUGE - 20..).fill(device, 1)?;
    histogram(device, &x, &mut counts, &expr!(|value: u8| value as usize))?;
    assert_eq!(counts.to_vec()?, [HUGE - 20, 20]);
    Ok(())
}
