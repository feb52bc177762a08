//! `Tuner`. A winner outlives its process, so tests that choose one run in children with a cache of their own.

use super::assert_refused;
use crate::harness::{Test, run_scenario};
use terrane::prelude::*;
use terrane::{ErrorKind, Result, Tuner};

pub fn tests() -> Vec<Test> {
    tests![
        measuring_leaves_buffers_as_they_were,
        a_fault_ends_the_tuning_and_spoils_nothing,
        a_spoiled_buffer_stays_spoiled,
        nothing_to_launch_is_an_error,
        the_winner_is_remembered_for_its_class,
        #[scenario]
        tune_two_classes,
    ]
}

#[kernel]
fn count(rounds: u32, x: &mut [u32]) {
    let mut mixed = rounds;
    for _ in 0..rounds {
        mixed = (mixed ^ mixed << 5 ^ mixed >> 3) | 1;
    }
    x[thread_idx().x] += 1 + (mixed == 12_345) as u32;
}

fn measuring_leaves_buffers_as_they_were(device: &Device) -> Result<()> {
    let mut x = device.upload(&[7; 64])?;
    count::launch(device, Grid::new(1, 64), 1, &mut x)?;
    let times = Tuner::new("count").measure(device, &[32, 4096, 1], |on, &threads| {
        count::launch(on, Grid::new(1, threads), 1, &mut x.slice_mut(8..))?;
        x.slice_mut(..16).fill(on, 0)
    })?;
    assert_eq!(times.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true]);
    assert_eq!(x.to_vec()?, [8; 64]);
    Ok(())
}

fn a_fault_ends_the_tuning_and_spoils_nothing(device: &Device) -> Result<()> {
    let mut x = device.upload(&[7; 40])?;
    let launch = |on: &Stream, &threads: &usize| count::launch(on, Grid::new(1, threads), 1, &mut x);
    assert_refused(Tuner::new("count").choose(device, &[32, 64], launch), ErrorKind::Fault, "out of bounds");
    assert_eq!(x.to_vec()?, [7; 40]);
    Ok(())
}

fn a_spoiled_buffer_stays_spoiled(device: &Device) -> Result<()> {
    let mut x = device.upload(&[7; 40])?;
    let mut launch = |on: &Stream, &threads: &usize| count::launch(on, Grid::new(1, threads), 1, &mut x);
    launch(device.as_ref(), &64)?;
    assert_refused(Tuner::new("count").measure(device, &[32], launch), ErrorKind::Fault, "out of bounds");
    assert_refused(x.to_vec(), ErrorKind::Fault, "out of bounds");
    assert_refused(device.synchronize(), ErrorKind::Fault, "out of bounds");
    Ok(())
}

fn nothing_to_launch_is_an_error(device: &Device) -> Result<()> {
    let (tuner, mut x) = (Tuner::new("hopeless"), device.zeros(1)?);
    let mut launch = |on: &Stream, &threads: &usize| count::launch(on, Grid::new(1, threads), 1, &mut x);
    assert_refused(tuner.choose(device, &[], &mut launch), ErrorKind::InvalidInput, "no candidates");
    assert_refused(
        tuner.choose(device, &[2000, 0], launch),
        ErrorKind::InvalidInput,
        "The first is 2000: cannot",
    );
    assert_refused(tuner.choose(device, &[1], |_, _| Ok(())), ErrorKind::InvalidInput, "queued nothing");
    Ok(())
}

/// Prints what was remembered, the winner and the number of candidates tried, for each of three choices.
fn tune_two_classes() -> Result<()> {
    let device = Device::open()?;
    let (mut x, candidates) = (device.zeros(1)?, ['a', 'b', 'c']);
    for quick in ['b', 'c', 'b'] {
        let (tuner, mut tried) = (Tuner::new("classes").class(quick), 0);
        let known = tuner.recall(&device, &candidates)?;
        let best = tuner.choose(&device, &candidates, |on, &candidate| {
            tried += 1;
            count::launch(on, Grid::new(1, 1), if candidate == quick { 1 } else { 5_000_000 }, &mut x)
        })?;
        print!("{}{best}{tried} ", known.unwrap_or(&'-'));
    }
    Ok(())
}

fn the_winner_is_remembered_for_its_class(_: &Device) -> Result<()> {
    let cache = tempfile::tempdir().unwrap();
    let run = || run_scenario("tune_two_classes", &[("TERRANE_CACHE", cache.path().to_str().unwrap())]);
    let first = run();
    assert_eq!((&*first.stdout, &*first.stderr), ("-b3 -c3 bb0 ", ""));
    assert_eq!(run().stdout, "bb0 cc0 bb0 ");
    Ok(())
}
