//! Reduced programs on which a kernel once differed from the host.

use terrane::prelude::*;
use terrane::{Result, tensor};

use crate::harness::{Test, quietly};

pub fn tests() -> Vec<Test> {
    tests![
        a_conditional_remainder_that_neighbours_share,
        faults_point_where_panics_do,
        a_guard_runs_for_each_alternative_that_matches,
        a_loop_in_a_macro_can_be_unrolled,
        generic_code_updates_from_the_left,
        the_least_integer_negates_to_itself,
        a_parameter_has_an_address,
        a_long_proof_truncates_the_bound_that_it_tested,
        a_long_proof_subtracts_the_bounds_that_it_tested,
        each_thread_has_its_own_quotient,
        the_low_bits_of_a_float_are_stored_as_bits,
        a_vote_counts_the_lanes_that_skip_its_use,
        #[gpu]
        a_contained_panic_excuses_no_later_check,
    ]
}

#[kernel]
fn misplaced(case: u32, zero: usize, out: &mut [usize]) {
    out[0] = match case {
        0 => 1 + (7 / zero),
        1 => 1 + (out[9]),
        2 => out[9..].len(),
        _ => 1 + (zero.checked_sub(1).unwrap()),
    };
}

fn faults_point_where_panics_do(device: &Device) -> Result<()> {
    for (case, column) in [(0, 18), (1, 18), (2, 17), (3, 39)] {
        misplaced::launch(device, Grid::new(1, 1), case, 0, &mut device.zeros(1)?)?;
        let error = device.synchronize().unwrap_err();
        assert_eq!(error.fault().map(|fault| fault.column), Some(column), "{error}");
    }
    Ok(())
}

#[device]
fn refuse(calls: &mut u32) -> bool {
    *calls += 1;
    false
}

#[device]
#[allow(unreachable_patterns, clippy::manual_range_patterns)]
fn guard_calls(value: u32) -> [u32; 4] {
    let mut calls = [0; 4];
    _ = matches!(value, 4..=9 | 5 | 7 if refuse(&mut calls[0]));
    _ = matches!(value, 4 | 5 | 7 if refuse(&mut calls[1]));
    _ = matches!((value, value), (5 | 0x5, 0..9 | 3..) if refuse(&mut calls[2]));
    _ = matches!(Some(value), None | Some(5 | 5..) if { calls[3] += 1; false });
    calls
}

#[kernel]
fn count_guard_calls(out: &mut [[u32; 4]]) {
    out[thread_idx().x] = guard_calls(thread_idx().x as u32);
}

fn a_guard_runs_for_each_alternative_that_matches(device: &Device) -> Result<()> {
    let mut out = device.zeros(10)?;
    count_guard_calls::launch(device, Grid::new(1, 10), &mut out)?;
    assert_eq!(guard_calls(5), [2, 1, 4, 2]);
    assert_eq!(out.to_vec()?, (0..10).map(guard_calls).collect::<Vec<_>>());
    Ok(())
}

#[kernel]
fn require_total(values: &[u32], total: u32) {
    assert_eq!(total, {
        let mut sum = 0;
        #[unroll(2)]
        for value in values {
            sum += value;
        }
        sum
    });
}

fn a_loop_in_a_macro_can_be_unrolled(device: &Device) -> Result<()> {
    require_total::launch(device, Grid::new(1, 1), &device.upload(&[1, 2, 3])?, 7)?;
    let error = device.synchronize().unwrap_err();
    assert!(error.to_string().ends_with("left: 7\n right: 6"), "{error}");
    Ok(())
}

#[device]
fn next(count: &mut usize) -> usize {
    *count += 1;
    *count - 1
}

#[device]
fn update_in_turn<T: Scalar>(generic: &mut [T], step: T, plain: &mut [u32]) {
    let (mut count, mut inferred) = (0, [0; 2]);
    generic[next(&mut count)] += [step, step + step][next(&mut count)];
    count = 0;
    inferred[next(&mut count)] += [1, 2][next(&mut count)];
    count = 0;
    plain[next(&mut count)] += inferred[next(&mut count)] + 10 * inferred[1];
}

#[kernel]
fn update_both(generic: &mut [u32], plain: &mut [u32]) {
    update_in_turn(generic, 5, plain);
}

fn generic_code_updates_from_the_left(device: &Device) -> Result<()> {
    let (mut generic, mut plain) = (device.zeros(2)?, device.zeros(2)?);
    update_both::launch(device, Grid::new(1, 1), &mut generic, &mut plain)?;
    let mut host = ([0; 2], [0; 2]);
    update_in_turn(&mut host.0, 5u32, &mut host.1);
    assert_eq!(host, ([10, 0], [0, 10]));
    assert_eq!((generic.to_vec()?, plain.to_vec()?), (host.0.to_vec(), host.1.to_vec()));
    Ok(())
}

/// Defines `$name`, which uses each negation of a value in each way that depends on its sign.
macro_rules! negations {
    ($($name:ident: $int:ty),*) => {$(
        #[device]
        fn $name(bits: i64, zero: i64) -> [[i128; 4]; 4] {
            let value = (bits >> (64 - <$int>::BITS)) as $int;
            let difference = (zero as $int).wrapping_sub(value);
            let greater = value.max(value.wrapping_neg());
            [value.wrapping_neg(), value.wrapping_abs(), difference, greater].map(|result| {
                [i128::from(result), i128::from(result < 0), i128::from(result.min(1)), result as f64 as i128]
            })
        }
    )*};
}
negations!(of_i8: i8, of_i16: i16, of_i32: i32, of_i64: i64);

#[kernel]
fn negate(values: &[i64], zero: i64, out: &mut [[[[i128; 4]; 4]; 4]]) {
    let (i, value) = (thread_idx().x, values[thread_idx().x]);
    out[i] = [of_i8(value, zero), of_i16(value, zero), of_i32(value, zero), of_i64(value, zero)];
}

fn the_least_integer_negates_to_itself(device: &Device) -> Result<()> {
    let values = [i64::MIN, i64::MAX, -1, 0, -5 << 56];
    let mut out = device.zeros(values.len())?;
    negate::launch(device, Grid::new(1, values.len()), &device.upload(&values)?, 0, &mut out)?;
    assert_eq!(out.to_vec()?, values.map(|value| [of_i8, of_i16, of_i32, of_i64].map(|of| of(value, 0))));
    Ok(())
}

#[kernel]
fn compare_addresses(table: &[u32; 8], i: usize, j: usize, out: &mut [u32]) {
    out[0] = u32::from(&raw const table[i] < &raw const table[j]) + table[j];
}

#[kernel]
fn keep_addresses(table: &[u32; 8], i: usize, j: usize, out: &mut [u32]) {
    // The computed index keeps the whole pair in memory.
    let kept = (table, [0, 1, 2]);
    out[1] = kept.0[i] + kept.1[j % 4];
}

/// LLVM ends the process if it meets more than loads at the address of a parameter that it reads in place.
fn a_parameter_has_an_address(device: &Device) -> Result<()> {
    let (table, mut out) = ([0, 10, 20, 30, 40, 50, 60, 70], device.zeros(2)?);
    compare_addresses::compile(Target::sm(75))?;
    keep_addresses::compile(Target::sm(90))?;
    compare_addresses::launch(device, Grid::new(1, 1), &table, 2, 5, &mut out)?;
    keep_addresses::launch(device, Grid::new(1, 1), &table, 2, 5, &mut out)?;
    assert_eq!(out.to_vec()?, [51, 21]);
    Ok(())
}

#[device]
fn add_four_times(value: usize, term: usize) -> usize {
    value.wrapping_add(term).wrapping_add(term).wrapping_add(term).wrapping_add(term)
}

#[device]
fn add_sixteen_times(value: usize, term: usize) -> usize {
    add_four_times(add_four_times(add_four_times(add_four_times(value, term), term), term), term)
}

#[kernel]
fn store_at_low_bytes(limit: usize, count: usize, zero: usize, out: &mut [u32]) {
    let add_48_times =
        |value| add_sixteen_times(add_sixteen_times(add_sixteen_times(value, zero), zero), zero);
    for round in 0..count {
        let end = add_48_times(add_48_times(add_48_times(round)));
        for i in 0..limit {
            if i < end {
                out[i as u8 as usize] = 7;
            }
        }
    }
}

/// The prover has the fuel to find `end` once. A second search for a bound on `i` finds only `limit`.
fn a_long_proof_truncates_the_bound_that_it_tested(device: &Device) -> Result<()> {
    let mut whole = device.zeros(32)?;
    store_at_low_bytes::launch(device, Grid::new(1, 1), 257, 20, 0, &mut whole.slice_mut(..8))?;
    let error = device.synchronize().unwrap_err();
    assert!(error.to_string().ends_with("the len is 8 but the index is 8"), "{error}");
    whole.clear_fault();
    assert_eq!(whole.to_vec()?[8..], [0; 24]);
    Ok(())
}

#[device]
fn last_difference([start, end, zero, first, second]: [usize; 5]) -> usize {
    let mut last = 0;
    for i in start..end {
        last = add_sixteen_times(i, zero).wrapping_sub(first) - second;
    }
    last
}

#[kernel]
fn store_last_difference(numbers: [usize; 5], out: &mut [usize]) {
    out[0] = last_difference(numbers);
}

/// Likewise, a second search for the least value of the long sum finds only zero.
fn a_long_proof_subtracts_the_bounds_that_it_tested(device: &Device) -> Result<()> {
    let numbers = [10, 20, 0, 5, 8];
    let mut out = device.zeros(1)?;
    store_last_difference::launch(device, Grid::new(1, 1), numbers, &mut out)?;
    let found = device.synchronize().and_then(|()| out.to_vec());
    let found = found.map_err(|error| error.fault().expect("a fault").message.clone());
    assert_eq!(found, quietly(|| vec![last_difference(numbers)]));
    Ok(())
}

#[kernel]
fn store_after_a_panic(count: &[usize], out: &mut [u32]) {
    let _: Option<u32> = tensor::contain(|| panic!("always"));
    for i in 0..count[0] {
        out[i] = 7;
    }
}

/// The contained code never reaches its end, yet its thread goes on.
fn a_contained_panic_excuses_no_later_check(device: &Device) -> Result<()> {
    let mut whole = device.zeros(8)?;
    store_after_a_panic::launch(device, Grid::new(1, 1), &device.upload(&[8])?, &mut whole.slice_mut(..3))?;
    assert!(device.synchronize().is_err());
    whole.clear_fault();
    assert_eq!(whole.to_vec()?, [7, 7, 7, 0, 0, 0, 0, 0]);
    Ok(())
}

#[kernel]
fn look_up(#[comptime] divides: bool, wanted: &[u32], table: &[u64], divisor: usize, out: &mut [u64]) {
    let i = global_idx().x;
    if i < out.len() && wanted[i] != 0 {
        let index = if divides { i / divisor } else { i % divisor };
        // SAFETY: the table is as long as `out`.
        out[i] = unsafe { *table.get_unchecked(index) };
    }
}

/// With AVX-512, LLVM 23 gave eight threads the first one's index.
fn each_thread_has_its_own_quotient(device: &Device) -> Result<()> {
    const LEN: usize = 1024;
    let wanted = device.upload(&[1; LEN])?;
    let table = device.upload(&Vec::from_iter(0..LEN as u64))?;
    for divides in [false, true] {
        let mut out = device.zeros(LEN)?;
        look_up::launch(device, LEN, divides, &wanted, &table, 7, &mut out)?;
        let expected = (0..LEN as u64).map(|i| if divides { i / 7 } else { i % 7 });
        assert_eq!(out.to_vec()?, Vec::from_iter(expected));
    }
    Ok(())
}

#[kernel]
fn low_bits(x: f64, y: f32, words: &mut [u32], bytes: &mut [u8]) {
    words[0] = (x * x).to_bits() as u32;
    bytes[0] = (y * y).to_bits() as u8;
    bytes[2] = (x + x).to_bits() as u8;
}

fn the_low_bits_of_a_float_are_stored_as_bits(device: &Device) -> Result<()> {
    let (x, y) = (3.7f64, 5.3f32);
    let mut words = device.zeros(1)?;
    let mut bytes = device.zeros(3)?;
    low_bits::launch(device, Grid::new(1, 1), x, y, &mut words, &mut bytes)?;
    assert_eq!(words.to_vec()?, [(x * x).to_bits() as u32]);
    assert_eq!(bytes.to_vec()?, [(y * y).to_bits() as u8, 0, (x + x).to_bits() as u8]);
    Ok(())
}

#[kernel]
fn voted(limit: usize, out: &mut [f64]) {
    let i = global_idx().x;
    let is_inside = i < limit && i < out.len();
    let is_whole = warp::all(is_inside);
    if is_inside {
        for step in 0..limit {
            out[i] += if is_whole { warp::shuffle(step, 0) as f64 } else { 1.0 / (out[i] + 2.0) };
        }
    }
}

fn a_vote_counts_the_lanes_that_skip_its_use(device: &Device) -> Result<()> {
    let mut out = device.zeros(20)?;
    voted::launch(device, 32, 1, &mut out)?;
    assert_eq!(out.slice(..2).to_vec()?, [0.5, 0.0]);
    assert!(!voted::compile(Target::sm(90))?.ptx().contains("vote.sync.all"));
    Ok(())
}

/// LLVM's vectoriser computed it for the first lane alone, whose condition is false here.
fn a_conditional_remainder_that_neighbours_share(device: &Device) -> Result<()> {
    #[kernel]
    fn pick(wanted: &[f32], table: &[f32], y: &mut [f32]) {
        let i = global_idx().x;
        let mut value = wanted[i];
        if value > 0.5 {
            value = (value * table[block_idx().x % table.len()]).sqrt().sqrt();
        }
        y[i] = value;
    }
    let wanted = device.upload(&[0.0, 1.0].repeat(128))?;
    let table = device.upload(&[1.0, 16.0, 81.0])?;
    let mut y = device.zeros(256)?;
    pick::launch(device, Grid::new(8, 32), &wanted, &table, &mut y)?;
    assert_eq!(y.to_vec()?, Vec::from_iter((0..256).map(|i| (i % 2 * (i / 32 % 3 + 1)) as f32)));
    Ok(())
}
