//! Each kind of parameter and result, from each kind of caller.

use terrane::prelude::*;
use terrane::{Opaque, Result};

use crate::harness::Test;
use crate::plain::language::text;
use crate::plain::signatures::{self, Foreign, Mode, Particle};

pub fn tests() -> Vec<Test> {
    tests![own_types_and_methods, references_and_text, plain_data, from_quotes_and_as_values, many_calls]
}

fn own_types_and_methods(device: &Device) -> Result<()> {
    #[device]
    fn step(particles: &[Particle], mode: Mode) -> (Particle, [f32; 3]) {
        let mut particle = signatures::first_alive(particles).unwrap_or(Particle::new(-7.0));
        particle.apply(mode);
        (particle, particle.into_place())
    }
    #[kernel]
    fn run(particles: &[Particle], modes: &[Mode], out: &mut [(Particle, [f32; 3])]) {
        let i = global_idx().x;
        out[i] = step(&particles[i..], modes[i % 2]);
    }
    let particles = [-1.0, 2.0, 3.0, -4.0].map(Particle::new);
    let modes = [Mode::Keep, Mode::Scale(1.5)];
    let mut out = device.zeros(5)?;
    run::launch(device, Grid::new(1, 5), &device.upload(&particles)?, &device.upload(&modes)?, &mut out)?;
    assert_eq!(out.to_vec()?, Vec::from_iter((0..5).map(|i| step(&particles[i..], modes[i % 2]))));
    Ok(())
}

fn references_and_text(device: &Device) -> Result<()> {
    #[device]
    fn work(i: usize) -> ([i32; 4], usize) {
        let mut values = [3, 9, -2, 12];
        if let Some(largest) = signatures::largest(&mut values[..i]) {
            *largest = 100;
        }
        signatures::nothing();
        // SAFETY: the index is below 4.
        let order = unsafe { signatures::trusted(&values, i % 4) }.cmp(&-2);
        (values, signatures::letters(signatures::name(order), (i as u8, ())))
    }
    #[kernel]
    fn run(out: &mut [([i32; 4], usize)]) {
        out[global_idx().x] = work(global_idx().x);
    }
    let mut out = device.zeros(5)?;
    run::launch(device, Grid::new(1, 5), &mut out)?;
    assert_eq!(out.to_vec()?, Vec::from_iter((0..5).map(work)));
    Ok(())
}

fn plain_data(device: &Device) -> Result<()> {
    const TWICE: Opaque<Foreign> = Opaque(Foreign([0.25, 0.5]));
    #[kernel]
    fn run(points: &[Opaque<Foreign>], by: Opaque<Foreign>, out: &mut [Opaque<Foreign>]) {
        let i = global_idx().x;
        out[i] = signatures::shifted(&[signatures::shifted(points, i, by)], 0, TWICE);
    }
    let points = device.upload(Opaque::wrap_slice(&[Foreign([1.0, 2.0]), Foreign([3.0, 4.0])]))?;
    let mut out = device.upload(&[TWICE; 2])?;
    run::launch(device, Grid::new(1, 2), &points, Opaque(Foreign([10.0, 20.0])), &mut out)?;
    assert_eq!(Opaque::peel_slice(&out.to_vec()?), [Foreign([11.25, 22.5]), Foreign([13.25, 24.5])]);
    Ok(())
}

fn from_quotes_and_as_values(device: &Device) -> Result<()> {
    #[kernel]
    fn run(first: impl Fn(u64) -> u64, out: &mut [u64]) {
        let i = global_idx().x;
        out[i] = [first(i as u64), 2].into_iter().fold(1, text);
    }
    let salt = 5u64;
    let mut out = device.zeros(4)?;
    run::launch(device, Grid::new(1, 4), &expr!(|i: u64| text(i, #salt)), &mut out)?;
    assert_eq!(out.to_vec()?, Vec::from_iter((0..4).map(|i| text(text(1, text(i, 5)), 2))));
    Ok(())
}

/// The later calls are not inlined.
fn many_calls(device: &Device) -> Result<()> {
    #[device]
    fn thrice(x: u64, step: impl Fn(u64) -> u64) -> u64 {
        step(step(step(x)))
    }
    #[device]
    fn work(x: u64) -> u64 {
        thrice(x, |x| thrice(x, |x| thrice(x, |x| crate::plain::language::moving_memory(x, x >> 7))))
    }
    #[kernel]
    fn run(out: &mut [u64]) {
        out[global_idx().x] = work(global_idx().x as u64);
    }
    let mut out = device.zeros(3)?;
    run::launch(device, Grid::new(1, 3), &mut out)?;
    assert_eq!(out.to_vec()?, [0, 1, 2].map(work));
    Ok(())
}
