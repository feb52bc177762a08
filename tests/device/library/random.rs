//! Random numbers.

use super::support::assert_refused;
use crate::harness::Test;
use half::{bf16, f16};
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::random;

pub fn tests() -> Vec<Test> {
    tests![
        philox_gives_the_published_answers,
        fills_give_the_elements_of_their_indices,
        sequences_keep_their_bits,
        distributions_have_their_shape,
        halves_are_the_singles_rounded,
    ]
}

#[kernel]
fn philox(counter: [u32; 4], key: [u32; 2], out: &mut [[u32; 4]]) {
    out[0] = random::philox4x32(counter, key);
}

/// The answers are those of Random123's `tests/kat_vectors`.
fn philox_gives_the_published_answers(device: &Device) -> Result<()> {
    let answers = [
        ([0; 4], [0; 2], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
        ([u32::MAX; 4], [u32::MAX; 2], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
        (
            [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
            [0xa4093822, 0x299f31d0],
            [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
        ),
    ];
    let mut out = device.zeros(1)?;
    for (counter, key, answer) in answers {
        philox::launch(device, Grid::new(1, 1), counter, key, &mut out)?;
        assert_eq!([random::philox4x32(counter, key), out.to_vec()?[0]], [answer; 2]);
    }
    assert_eq!([0, 1, 2, 3].map(|index| random::bits(0, index)), answers[0].2);
    assert_eq!(random::bits(5 << 32 | 6, (7 << 32 | 8) * 4 + 1), random::philox4x32([8, 7, 0, 0], [6, 5])[1]);
    Ok(())
}

type Fill<T> = fn(&Device, &mut DeviceSlice<T>, u64, usize) -> Result<()>;

fn fills_give_the_elements_of_their_indices(device: &Device) -> Result<()> {
    fn check<T: Scalar>(device: &Device, fill: Fill<T>, one: fn(u64, usize) -> T, within: f64) -> Result<()> {
        for (first, len) in [(0, 0), (0, 1001), (usize::MAX - 1004, 1), (usize::MAX - 1004, 1004)] {
            let mut x = device.upload(&vec![T::MAX; len + 2])?;
            fill(device, &mut x.slice_mut(1..=len), 9 << 40, first)?;
            let x = x.to_vec()?;
            assert_eq!([x[0], x[len + 1]], [T::MAX; 2]);
            for i in 0..len {
                let expected = one(9 << 40, first + i).cast::<f64>();
                assert!((x[i + 1].cast::<f64>() - expected).abs() <= within, "{first} + {i}");
            }
        }
        assert_refused(fill(device, &mut device.zeros(9)?, 0, usize::MAX - 8), &["9 elements", "end"]);
        Ok(())
    }
    check(device, random::fill_bits, random::bits, 0.0)?;
    check::<f32>(device, random::fill_uniform, random::uniform, 0.0)?;
    check::<f64>(device, random::fill_uniform, random::uniform, 0.0)?;
    check::<f32>(device, random::fill_normal, random::normal, 2e-6)?;
    check::<f64>(device, random::fill_normal, random::normal, 4e-15)
}

#[kernel]
fn each_kind(out: &mut [f64]) {
    out[0] = random::uniform::<f32>(1, 5) as f64;
    out[1] = random::uniform::<f64>(1, 5);
    out[2] = random::normal::<f32>(1, 5) as f64;
    out[3] = random::normal::<f64>(1, 5);
}

/// Users store seeds, so no device and no later version may give other numbers.
fn sequences_keep_their_bits(device: &Device) -> Result<()> {
    let mut out = device.zeros(4)?;
    each_kind::launch(device, Grid::new(1, 1), &mut out)?;
    let out = out.to_vec()?;
    // The formulas, worked in Python's doubles.
    assert_eq!(out[..2], [0.938633918762207, 0.607087350089864]);
    assert!((out[2] - 0.6420137447047662).abs() < 3e-7 && (out[3] + 0.35937253115636786).abs() < 1e-15);
    assert_eq!(out[2..], [0.642013669013977, -0.35937253115636786]);
    Ok(())
}

fn distributions_have_their_shape(_: &Device) -> Result<()> {
    const COUNT: usize = 20_000;
    let normal_below: fn(f64) -> f64 = |x| libm::erfc(-x / 2f64.sqrt()) / 2.0;
    let kinds: [fn(usize) -> f64; 4] = [
        |i| random::uniform::<f32>(3, i).into(),
        |i| random::uniform::<f64>(3, i),
        |i| random::normal::<f32>(3, i).into(),
        |i| random::normal::<f64>(3, i),
    ];
    let mut earlier: Vec<Vec<f64>> = Vec::new();
    for (kind, below) in kinds.into_iter().zip([|x| x, |x| x, normal_below, normal_below]) {
        let even: Vec<f64> = (0..COUNT).map(|i| below(kind(i))).collect();
        // Kolmogorov and Smirnov's test, and then correlations, each at about one in a thousand.
        let mut sorted = even.clone();
        sorted.sort_by(f64::total_cmp);
        let gaps = sorted.iter().enumerate().map(|(rank, x)| (x - rank as f64 / COUNT as f64).abs());
        assert!(gaps.fold(0.0, f64::max) < 1.95 / (COUNT as f64).sqrt());
        assert!(sorted[0] >= 0.0 && sorted[COUNT - 1] < 1.0);
        for other in earlier.iter().map(Vec::as_slice).chain([&even[1..], &even[2..]]) {
            let products = even.iter().zip(other).map(|(a, b)| 12.0 * (a - 0.5) * (b - 0.5));
            assert!(products.sum::<f64>().abs() < 3.3 * (COUNT as f64).sqrt());
        }
        earlier.push(even);
    }
    Ok(())
}

fn halves_are_the_singles_rounded(device: &Device) -> Result<()> {
    fn check<T: Float>(device: &Device) -> Result<()> {
        const LEN: usize = 30_001;
        let (mut halves, mut singles) = (device.zeros::<T>(LEN)?, device.zeros::<f32>(LEN)?);
        random::fill_uniform(device, &mut halves, 4, 3)?;
        let uniform = halves.to_vec()?;
        for (i, &half) in uniform.iter().enumerate() {
            let single = random::uniform::<f32>(4, 3 + i);
            assert!(half.cast::<f32>() <= single && single < half.next_up().cast(), "{half} for {single}");
            assert_eq!(half, random::uniform(4, 3 + i));
        }
        assert!(uniform.contains(&T::ONE.next_down()));

        random::fill_normal(device, &mut halves, 4, 3)?;
        random::fill_normal(device, &mut singles, 4, 3)?;
        assert!(halves.to_vec()?.into_iter().eq(singles.to_vec()?.into_iter().map(f32::cast)));
        Ok(())
    }
    check::<f16>(device)?;
    check::<bf16>(device)
}
