//! A step of the `wave` example, beside the same statements in CuPy.

use crate::basin::Basin;
use crate::support::Result;
use crate::{beside, micros, python, time};
use std::time::Duration;
use terrane::{Device, Float};
use terrane_arrays::{Number, Real, Session};

const SIDES: [usize; 2] = [4096, 256];
const BATCH: u32 = 300;

/// The time of a step, and the error after them all.
fn measure<T: Number + Real + Float>(device: &Device, cells: usize) -> Result<(Duration, f64)> {
    let session = Session::new(device)?;
    let mut basin = Basin::<T>::new(&session, cells)?;
    Ok((time(&session, BATCH, || basin.step())?, basin.error()?))
}

pub fn run(device: &Device) -> Result<()> {
    let mut rows = Vec::new();
    for cells in SIDES {
        rows.push((cells, "f32", measure::<f32>(device, cells)?));
        rows.push((cells, "f64", measure::<f64>(device, cells)?));
    }
    let peers = python::<2>(include_str!("wave.py"), &[BATCH as usize, SIDES[0], SIDES[1]])?;
    println!("| A wave step | µs | CuPy, µs | Speed |\n|---|---|---|---|");
    for (at, (cells, element, (time, error))) in rows.into_iter().enumerate() {
        let theirs = peers.get(at).map_or(error, |peer| peer[1]);
        if !(error < 2e-3 && (error - theirs).abs() < 1e-6) {
            return Err(format!("the wave is wrong: its error is {error:e}, and CuPy's is {theirs:e}").into());
        }
        let peer = beside(time, peers.get(at).map(|peer| peer[0]));
        println!("| {cells}² `{element}` | {:.1} | {peer} |", micros(time));
    }
    Ok(())
}
