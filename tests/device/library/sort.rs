//! Sorting, against std's stable sort.

use super::support::{HUGE, LENGTHS, assert_refused, one_huge_test_at_a_time, unaligned};
use crate::harness::Test;
use half::{bf16, f16};
use std::cmp::Ordering;
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::{SortKey, random, sort, sort_by_key};

pub fn tests() -> Vec<Test> {
    tests![
        keys_sort_at_any_length,
        keys_may_be_skewed_or_in_order,
        integers_of_each_width_sort,
        floats_sort_in_their_total_order,
        equal_keys_keep_their_order,
        values_follow_random_keys,
        values_may_be_large_and_views_unaligned,
        a_graph_replays_a_sort,
        a_replay_in_mid_sort_causes_no_stray_write,
        bad_slices_are_refused,
        #[gpu]
        the_other_keys_sort,
        #[gpu]
        a_sort_passes_32_bits,
    ]
}

/// Enough for many tiles, and on a GPU for more than run at once.
fn long(device: &Device) -> usize {
    if device.is_gpu() { 5_000_011 } else { 5003 }
}

fn check<K: SortKey>(device: &Device, mut keys: Vec<K>, order: fn(&K, &K) -> Ordering) -> Result<()> {
    let mut x = device.upload(&keys)?;
    sort(device, &mut x)?;
    keys.sort_unstable_by(order);
    let wrong = x.to_vec()?.iter().zip(&keys).position(|(found, expected)| order(found, expected).is_ne());
    assert_eq!(wrong, None, "of {} keys of {}", keys.len(), std::any::type_name::<K>());
    Ok(())
}

/// Any bits, after the `special` keys.
fn keys<K: Copy>(device: &Device, special: &[K], from_bits: fn(u128) -> K) -> Vec<K> {
    let mut random = fastrand::Rng::with_seed(size_of::<K>() as u64);
    let len = long(device).min(300_007) / 2;
    special.iter().copied().chain((0..len).map(|_| from_bits(random.u128(..)))).collect()
}

macro_rules! check_integers {
    ($device:ident: $($t:ty)*) => {$(
        check($device, keys($device, &[<$t>::MAX, 0, <$t>::MIN, !0], |bits| bits as $t), <$t>::cmp)?;
    )*};
}

macro_rules! check_floats {
    ($device:ident: $($t:ty)*) => {$({
        let (zero, least, last) = (<$t>::from_bits(0), <$t>::from_bits(1), <$t>::from_bits(!0 >> 1));
        let special = [last, <$t>::NAN, <$t>::INFINITY, least, zero].map(|key| [key, -key]);
        check($device, keys($device, special.as_flattened(), |bits| <$t>::from_bits(bits as _)), <$t>::total_cmp)?;
    })*};
}

fn keys_sort_at_any_length(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for len in LENGTHS.into_iter().chain([1023, 1025, 16_384, long(device)]) {
        check(device, (0..len).map(|_| random.u32(..)).collect(), u32::cmp)?;
    }
    Ok(())
}

fn keys_may_be_skewed_or_in_order(device: &Device) -> Result<()> {
    let (mut random, len) = (fastrand::Rng::with_seed(2), long(device) as u32);
    check(device, vec![u32::MAX; len as usize], u32::cmp)?;
    check(device, (0..len).collect(), u32::cmp)?;
    check(device, (0..len).map(|i| !i).collect(), u32::cmp)?;
    check(device, (0..len).map(|_| random.u32(..) & random.u32(..) & random.u32(..)).collect(), u32::cmp)
}

fn integers_of_each_width_sort(device: &Device) -> Result<()> {
    check_integers!(device: i8 i16 i32 u64 i128);
    Ok(())
}

fn floats_sort_in_their_total_order(device: &Device) -> Result<()> {
    check_floats!(device: f16 f32 f64);
    Ok(())
}

/// Each type compiles two kernels, which takes too long for all of them on the CPU.
fn the_other_keys_sort(device: &Device) -> Result<()> {
    check_integers!(device: u8 u16 i64 u128 usize isize);
    check_floats!(device: bf16);
    Ok(())
}

fn equal_keys_keep_their_order(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(3);
    for len in [0, 1, 33, 1024, long(device)] {
        // Each digit has few values, and some keys equal those that pad a tile.
        let mut pairs: Vec<_> = (0..len).map(|i| (random.u32(..) | 0xfcfe_7ffe, i)).collect();
        let (keys, values): (Vec<u32>, Vec<usize>) = pairs.iter().copied().unzip();
        let (mut keys, mut values) = (device.upload(&keys)?, device.upload(&values)?);
        sort_by_key(device, &mut keys, &mut values)?;
        pairs.sort_by_key(|pair| pair.0);
        assert!(keys.to_vec()?.into_iter().zip(values.to_vec()?).eq(pairs), "of {len} pairs");
    }
    Ok(())
}

/// The low digits make short runs, which warps write one by one. The highest makes long ones.
fn values_follow_random_keys(device: &Device) -> Result<()> {
    fn check<V: Scalar>(device: &Device, offset: usize) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(1);
        let keys = Vec::from_iter((0..long(device).min(200_003)).map(|_| random.u32(..3 << 24)));
        let values = Vec::from_iter((0..keys.len() + offset).map(|index| index.cast::<V>()));
        let mut expected = Vec::from_iter(keys.iter().copied().zip(values[offset..].iter().copied()));
        expected.sort_by_key(|&(key, _)| key);
        let (mut keys, mut values) = (device.upload(&keys)?, device.upload(&values)?);
        sort_by_key(device, &mut keys, &mut values.slice_mut(offset..))?;
        assert!(keys.to_vec()?.into_iter().zip(values.slice(offset..).to_vec()?).eq(expected));
        Ok(())
    }
    check::<u32>(device, 1)?;
    if device.is_gpu() {
        check::<u16>(device, 0)?;
        check::<u128>(device, 0)?;
    }
    Ok(())
}

fn values_may_be_large_and_views_unaligned(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(4);
    let mut pairs: Vec<_> = (0..long(device).min(100_003) as u32).map(|i| (random.u8(..), [i; 9])).collect();
    let (keys, values): (Vec<u8>, Vec<[u32; 9]>) = pairs.iter().copied().unzip();
    let (mut keys, mut values) = (unaligned(device, &keys)?, unaligned(device, &values)?);
    let last = pairs.len() - 1;
    sort_by_key(device, &mut keys.slice_mut(1..=last), &mut values.slice_mut(1..=last))?;
    pairs[..last].sort_by_key(|pair| pair.0);
    pairs.insert(0, (0, [0; 9]));
    assert!(keys.to_vec()?.into_iter().zip(values.to_vec()?).eq(pairs));
    Ok(())
}

fn a_graph_replays_a_sort(device: &Device) -> Result<()> {
    let mut x = device.zeros::<u32>(3001)?;
    let graph = device.record(|stream| sort(stream, &mut x))?;
    for factor in [0x9e37_79b9u32, 0x85eb_ca6b] {
        let mut keys: Vec<_> = (0..3001).map(|i| factor.wrapping_mul(i)).collect();
        x.copy_from_slice(&keys)?;
        graph.replay()?;
        keys.sort_unstable();
        assert!(x.to_vec()? == keys);
    }
    Ok(())
}

/// A graph holds no borrow, so it can change the keys between their counting and a pass.
fn a_replay_in_mid_sort_causes_no_stray_write(device: &Device) -> Result<()> {
    const LEN: usize = 2000;
    let (mut x, other) = (device.zeros::<u32>(3 * LEN)?, device.new_stream()?);
    // Keys of this value were counted as starting near the end.
    let graph = other.record(|stream| x.slice_mut(..LEN).fill(stream, 0xfefe_fefe))?;
    std::thread::scope(|scope| {
        let sorter = scope.spawn(|| {
            (0..if device.is_checker() { 2 } else { 40 }).try_for_each(|seed| {
                let mut keys = x.slice_mut(..LEN);
                random::fill_bits(device, &mut keys, seed, 0)?;
                sort(device, &mut keys)?;
                device.as_ref().synchronize()
            })
        });
        while !sorter.is_finished() {
            graph.replay()?;
            other.synchronize()?;
        }
        sorter.join().unwrap()
    })?;
    assert!(x.slice(LEN..).to_vec()? == [0; 2 * LEN]);
    Ok(())
}

fn bad_slices_are_refused(device: &Device) -> Result<()> {
    let (mut keys, mut values) = (device.upload(&[3u32, 2, 1])?, device.zeros::<usize>(2)?);
    assert_refused(sort_by_key(device, &mut keys, &mut values), &["`keys` has 3", "`values` has 2"]);
    assert_refused(sort(device, &mut keys.slice_mut(2..9)), &["2..9"]);
    assert_refused(sort_by_key(device, &mut keys.slice_mut(..0), &mut values.slice_mut(1..7)), &["1..7"]);
    assert_eq!(keys.to_vec()?, [3, 2, 1]);
    Ok(())
}

/// Each stretch of 2^16 elements has each key once, and is tagged by its number. The greatest key follows.
#[kernel]
fn scramble(keys: &mut [u16], tags: &mut [u8]) {
    for i in (global_idx().x..keys.len()).step_by(global_dim().x) {
        (keys[i], tags[i]) = match i >> 32 {
            0 => ((i as u16).wrapping_mul(0x9e37), ((i >> 16) % 251) as u8),
            _ => (u16::MAX, (i % 241) as u8),
        };
    }
}

#[kernel]
fn find_misplaced(keys: &[u16], tags: &[u8], wrong: &mut [u32]) {
    for i in (global_idx().x..keys.len()).step_by(global_dim().x) {
        let (key, tag) = if i >> 32 == 0 { (i >> 16, (i & 0xffff) % 251) } else { (0xffff, i % 241) };
        if usize::from(keys[i]) != key || usize::from(tags[i]) != tag {
            atomic::max(&mut wrong[0], 1);
        }
    }
}

fn a_sort_passes_32_bits(device: &Device) -> Result<()> {
    let _turn = one_huge_test_at_a_time();
    let (mut keys, mut tags, mut wrong) = (device.zeros(HUGE)?, device.zeros(HUGE)?, device.zeros(1)?);
    scramble::launch(device, 1 << 20, &mut keys, &mut tags)?;
    sort_by_key(device, &mut keys, &mut tags)?;
    find_misplaced::launch(device, 1 << 20, &keys, &tags, &mut wrong)?;
    assert_eq!(wrong.to_vec()?, [0]);
    Ok(())
}
