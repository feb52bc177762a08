//! `#[comptime]` parameters.

use super::assert_refused;
use crate::harness::Test;
use terrane::prelude::*;
use terrane::{ErrorKind, Result};

pub fn tests() -> Vec<Test> {
    tests![
        each_value_has_its_own_kernel,
        slices_differ_by_where_they_are_split,
        floats_are_told_apart_by_their_bits,
        branches_vanish_and_loops_unroll,
        a_value_sizes_shared_memory,
        a_run_time_length_of_shared_memory_is_refused,
    ]
}

#[derive(Clone, Copy, DeviceType)]
#[repr(u8)]
enum Step {
    Add(u64),
    Shift { by: u8 },
    Keep,
}

#[derive(Clone, Copy, DeviceType)]
struct Ending {
    negate: bool,
    offsets: [u64; 2],
}

#[kernel]
fn run_steps(#[comptime] steps: &[Step], out: &mut [u64], #[comptime] ending: &Ending, start: u64) {
    let mut value = start;
    #[unroll]
    for &step in steps {
        match step {
            Step::Add(amount) => value += amount,
            Step::Shift { by } => value <<= by,
            Step::Keep => {}
        }
    }
    out[0] = ending.offsets[1] + if ending.negate { !value & 0xff } else { value };
}

fn each_value_has_its_own_kernel(device: &Device) -> Result<()> {
    let mut out = device.zeros::<u64>(1)?;
    let (plain, negated) =
        (Ending { negate: false, offsets: [0, 0] }, Ending { negate: true, offsets: [0, 100] });
    let cases: [(&[Step], _, _); 5] = [
        (&[Step::Add(2), Step::Shift { by: 2 }], plain, 12),
        (&[Step::Shift { by: 2 }, Step::Add(2)], plain, 6),
        (&[Step::Shift { by: 2 }, Step::Add(2)], negated, 349),
        (&[Step::Keep], plain, 1),
        (&[], plain, 1),
    ];
    for (steps, ending, expected) in cases.iter().chain(&cases) {
        run_steps::launch(device, Grid::new(1, 1), steps, &mut out, ending, 1)?;
        assert_eq!(out.to_vec()?, [*expected]);
    }
    Ok(())
}

#[kernel]
fn lengths<T: Scalar>(#[comptime] a: &[T], #[comptime] b: &[T], out: &mut [usize]) {
    out[0] = a.len() * 10 + b.len();
}

fn slices_differ_by_where_they_are_split(device: &Device) -> Result<()> {
    let mut out = device.zeros::<usize>(1)?;
    for split in 0..=2 {
        let (a, b) = [0u8; 2].split_at(split);
        lengths::launch(device, Grid::new(1, 1), a, b, &mut out)?;
        assert_eq!(out.to_vec()?, [a.len() * 10 + b.len()]);
    }
    Ok(())
}

#[kernel]
fn reciprocal(#[comptime] x: f32, out: &mut [f32]) {
    out[0] = 1.0 / x;
}

fn floats_are_told_apart_by_their_bits(device: &Device) -> Result<()> {
    let mut out = device.zeros::<f32>(1)?;
    for x in [0.0, -0.0] {
        reciprocal::launch(device, Grid::new(1, 1), x, &mut out)?;
        assert_eq!(out.to_vec()?, [1.0 / x]);
    }
    Ok(())
}

#[kernel]
fn weigh(#[comptime] divide: bool, #[comptime] weights: &[f32], x: &mut [f32]) {
    let mut sum = x[0];
    #[unroll]
    for weight in weights {
        sum = if divide { sum / weight } else { sum * weight };
    }
    x[0] = sum;
}

fn branches_vanish_and_loops_unroll(_: &Device) -> Result<()> {
    let counts = |divide| -> Result<_> {
        let code = weigh::compile(Target::sm(90), divide, &[3.0, 5.0, 7.0, 11.0, 13.0])?;
        Ok(["mul.rn.f32", "div.rn.f32"].map(|instruction| code.ptx().matches(instruction).count()))
    };
    assert_eq!([counts(false)?, counts(true)?], [[5, 0], [0, 5]]);
    Ok(())
}

#[kernel]
fn reverse(#[comptime] half: usize, x: &mut [u32]) {
    let (tile, t) = (shared_slice::<u32>(2 * half), thread_idx().x);
    tile[t] = x[t];
    sync_threads();
    x[t] = tile[tile.len() - 1 - t];
}

fn a_value_sizes_shared_memory(device: &Device) -> Result<()> {
    for half in [3, 50] {
        let values: Vec<u32> = (0..2 * half as u32).collect();
        let mut x = device.upload(&values)?;
        reverse::launch(device, Grid::new(1, 2 * half), half, &mut x)?;
        assert!(x.to_vec()?.iter().eq(values.iter().rev()));
    }
    for half in [1 << 20, usize::MAX / 2] {
        assert_refused(reverse::compile(Target::sm(90), half), ErrorKind::Compile, "shared memory");
    }
    Ok(())
}

#[kernel]
fn unsized_tile(len: usize) {
    shared_slice::<u32>(len)[0] = 1;
}

fn a_run_time_length_of_shared_memory_is_refused(device: &Device) -> Result<()> {
    assert_refused(unsized_tile::launch(device, 1, 4), ErrorKind::Compile, "is not known when");
    Ok(())
}
