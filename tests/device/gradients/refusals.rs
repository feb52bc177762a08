//! What has no derivative is an error at its line, and only where a gradient flows through it.

use super::{Work, gradient};
use crate::harness::Test;
use half::f16;
use terrane::atomic::{Ordering, Scope};
use terrane::prelude::*;
use terrane::{ErrorKind, Result, Tape, gradient as rules};

pub fn tests() -> Vec<Test> {
    tests![
        a_float_rebuilt_from_its_bits,
        bits_that_pass_through_another_buffer,
        halves,
        memory_read_as_another_type,
        atomics_other_than_add,
        memory_ordered_by_a_fence,
        #[gpu]
        inline_ptx,
        only_the_gradients_that_pass_through_it,
        a_value_that_the_host_reads,
        a_graph_replay,
        lanes_that_meet_at_different_shuffles,
    ]
}

/// Asserts that both modes are refused, at the line of this file that ends in the comment `mark`.
fn is_refused(device: &Device, mark: &str, cause: &str, work: impl Work) -> Result<()> {
    is_refused_at(device, &place("refusals.rs", include_str!("refusals.rs"), mark), cause, work)
}

/// How an error names the line of a file that ends in the comment `mark`.
pub(super) fn place(file: &str, text: &str, mark: &str) -> String {
    let line = text.lines().position(|line| line.ends_with(&format!("// {mark}"))).unwrap() + 1;
    format!("{file}:{line}:")
}

pub(super) fn is_refused_at(device: &Device, place: &str, cause: &str, work: impl Work) -> Result<()> {
    let mut x = device.upload(&[1.5; 2])?;
    let mut y = device.zeros(2)?;
    let tape = Tape::record(device, |on| work(on, &mut x, &mut y))?;
    for error in
        [tape.seed(&y, &y).backward()?.of(&x).unwrap_err(), tape.seed(&x, &x).forward()?.of(&y).unwrap_err()]
    {
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains(cause), "{error}");
        assert!(error.to_string().contains(place), "{error} is not at {place}");
    }
    Ok(())
}

pub(super) fn one() -> Grid {
    Grid::new(1, 1)
}

fn a_float_rebuilt_from_its_bits(device: &Device) -> Result<()> {
    #[kernel]
    fn halve(x: &[f64], y: &mut [f64]) {
        let bits = x[0].to_bits() - (1 << 52);
        y[0] = x[1] + f64::from_bits(bits); // rebuilt
    }
    is_refused(device, "rebuilt", "rebuilt from its bits", |on, x, y| halve::launch(on, one(), x, y))
}

fn bits_that_pass_through_another_buffer(device: &Device) -> Result<()> {
    #[kernel]
    fn pack(x: &[f64], bytes: &mut [[u8; 8]]) {
        bytes[0] = x[0].to_le_bytes();
    }
    #[kernel]
    fn unpack(bytes: &[[u8; 8]], y: &mut [f64]) {
        y[0] = f64::from_le_bytes(bytes[0]); // unpacked
    }
    let mut x = device.upload(&[1.5])?;
    let mut y = device.zeros(1)?;
    let tape = Tape::record(device, |on| {
        let mut bytes = on.zeros(1)?;
        pack::launch(on, one(), &x, &mut bytes)?;
        x.fill(on, 0.0)?;
        unpack::launch(on, one(), &bytes.try_clone()?, &mut y)
    })?;
    let error = tape.backward(&y)?.of(&x).unwrap_err().to_string();
    assert!(error.contains("refusals.rs") && error.contains("rebuilt from its bits"), "{error}");
    Ok(())
}

fn halves(device: &Device) -> Result<()> {
    #[kernel]
    fn round_trip(x: &[f64], y: &mut [f64]) {
        y[0] = f16::from_f32(x[0] as f32).to_f64(); // halved
    }
    is_refused(device, "halved", "no derivative", |on, x, y| round_trip::launch(on, one(), x, y))?;
    let mut x = device.upload(&[f16::ONE])?;
    let error = Tape::record(device, |on| x.fill(on, f16::ONE))?.backward(&x).unwrap_err();
    assert!(error.to_string().contains("holds floats of under 32 bits"), "{error}");
    Ok(())
}

fn memory_read_as_another_type(device: &Device) -> Result<()> {
    #[kernel]
    fn pun(x: &[f64], y: &mut [f64]) {
        // SAFETY: both slices have an element, which is aligned.
        unsafe { *(y.as_mut_ptr() as *mut u64) = *(x.as_ptr() as *const u64) }; // punned
    }
    is_refused(device, "punned", "another type", |on, x, y| pun::launch(on, one(), x, y))
}

fn atomics_other_than_add(device: &Device) -> Result<()> {
    #[kernel]
    fn update(#[comptime] which: u32, x: &[f64], y: &mut [f64]) {
        match which {
            0 => _ = atomic::swap(&mut y[0], x[0]),                  // swapped
            1 => _ = atomic::max(&mut y[0], x[0]),                   // maximised
            2 => _ = atomic::compare_exchange(&mut y[0], 0.0, x[0]), // exchanged
            _ => y[1] = atomic::add(&mut y[0], x[0]),                // added
        }
    }
    for (which, mark) in (0..).zip(["swapped", "maximised", "exchanged", "added"]) {
        is_refused(device, mark, "atomic", |on, x, y| update::launch(on, one(), which, x, y))?;
    }
    Ok(())
}

fn memory_ordered_by_a_fence(device: &Device) -> Result<()> {
    #[kernel]
    fn publish(x: &[f64], y: &mut [f64]) {
        y[0] = x[0];
        atomic::fence(Ordering::Release, Scope::Device); // fenced
    }
    is_refused(device, "fenced", "not by a barrier", |on, x, y| publish::launch(on, one(), x, y))
}

fn inline_ptx(device: &Device) -> Result<()> {
    #[device]
    fn doubled(x: f64) -> f64 {
        let y: f64;
        // SAFETY: the instruction only computes.
        unsafe { ptx!("add.f64 {}, {1}, {1};", out(y), in(x), options(pure)) }; // assembled
        y
    }
    #[kernel]
    fn assemble(#[comptime] has_rule: bool, x: &[f64], y: &mut [f64]) {
        let clock: u32;
        // SAFETY: it only reads a register.
        unsafe { ptx!("mov.u32 {}, %clock;", out(clock)) };
        y[1] = x[1] * (clock % 1000) as f64;
        y[0] = match has_rule {
            true => rules::with_derivative(x[0], |x: f64| doubled(x), |_: f64, _: f64, dx: f64| 2.0 * dx),
            false => doubled(x[0]),
        };
    }
    is_refused(device, "assembled", "inline PTX", |on, x, y| assemble::launch(on, one(), false, x, y))?;
    let x = device.upload(&[1.0; 2])?;
    let mut y = device.zeros(2)?;
    let tape = Tape::record(device, |on| assemble::launch(on, one(), true, &x, &mut y))?;
    assert_eq!(tape.seed(&y, &x).backward()?.of(&x)?.to_vec()?, y.to_vec()?);
    Ok(())
}

fn only_the_gradients_that_pass_through_it(device: &Device) -> Result<()> {
    #[kernel]
    fn mixed(x: &[f64], z: &[f64], y: &mut [f64], peak: &mut [f64]) {
        let sign = if x[0].to_bits() >> 63 == 0 { 1.0 } else { -1.0 };
        let frozen = f64::from_bits(rules::constant(x[0]).to_bits());
        y[0] = sign * x[0] * frozen * f64::from_bits(z[0].to_bits() + (1 << 52));
        atomic::max(&mut peak[0], x[0]);
    }
    let x = device.upload(&[3.0])?;
    let z = device.upload(&[5.0])?;
    let [mut y, mut peak] = [device.zeros(1)?, device.zeros(1)?];
    let mut work = |on: &Stream| mixed::launch(on, one(), &x, &z, &mut y, &mut peak);
    let tapes =
        [Tape::record(device, &mut work)?, Tape::options().with_respect_to(&z).record(device, &mut work)?];
    let gradients = tapes[0].backward(&y)?;
    assert_eq!(gradients.of(&x)?.to_vec()?, [30.0]);
    assert_eq!(gradients.of(&z).unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(tapes[0].backward(&peak)?.of(&x).unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(tapes[1].backward(&y).unwrap_err().kind(), ErrorKind::Unsupported);
    Ok(())
}

#[kernel]
fn scale(factor: f64, x: &[f64], y: &mut [f64]) {
    y[0] = factor * x[0];
}

fn a_value_that_the_host_reads(device: &Device) -> Result<()> {
    is_refused(device, "read", "the host read", |on, x, y| {
        let factor = x.to_vec()?[0]; // read
        scale::launch(on, one(), factor, x, y)
    })?;
    let found = gradient(device, &[3.0], 1, |on, x, y| {
        let factor = rules::unrecorded(|| x.to_vec())?[0];
        scale::launch(on, one(), factor, x, y)?;
        y.to_vec().map(drop)
    })?;
    assert_eq!(found, [3.0]);
    Ok(())
}

fn a_graph_replay(device: &Device) -> Result<()> {
    is_refused(device, "replayed", "a graph's replay", |on, x, y| {
        let graph = on.record(|on| scale::launch(on, one(), 2.0, x, y))?;
        graph.replay() // replayed
    })
}

fn lanes_that_meet_at_different_shuffles(device: &Device) -> Result<()> {
    #[kernel]
    fn cross(x: &[f64], y: &mut [f64]) {
        let i = thread_idx().x;
        y[i] = if i == 0 { warp::shuffle(x[i], 1).sin() } else { warp::shuffle(x[i], 0).exp() };
    }
    let error =
        gradient(device, &[1.0; 2], 2, |on, x, y| cross::launch(on, Grid::new(1, 2), x, y)).unwrap_err();
    assert!(error.to_string().contains("lanes that meet at different warp operations"), "{error}");
    assert!(device.synchronize().is_err());
    Ok(())
}
