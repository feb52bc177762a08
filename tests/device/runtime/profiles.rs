//! The device time of each kernel.

use crate::harness::{Test, run_scenario};
use std::time::Instant;
use terrane::prelude::*;
use terrane::{Profile, Result};
use terrane_arrays::{Array, Session};

pub fn tests() -> Vec<Test> {
    tests![
        each_kernel_and_line_has_its_time,
        only_the_openings_launches_within_the_call_count,
        each_launch_of_a_replay_counts,
        a_librarys_launches_have_its_callers_line,
        the_setting_prints_a_table,
        #[scenario]
        launch_then_exit,
    ]
}

#[kernel]
fn churn(rounds: u32, x: &mut [u32]) {
    for _ in 0..rounds {
        x[0] = (x[0] ^ x[0] << 5 ^ x[0] >> 3).wrapping_add(1);
    }
    x[1] += 1;
}

fn one() -> Grid {
    Grid::new(1, 1)
}

/// The name, the line and the launches of each kernel, in the order of the lines, which are all in this file.
fn rows(profile: &Profile) -> Vec<(&str, u32, u64)> {
    assert!(profile.kernels().iter().all(|kernel| kernel.site.file == file!()), "{profile}");
    let mut rows: Vec<_> =
        profile.kernels().iter().map(|kernel| (&*kernel.name, kernel.site.line, kernel.launches)).collect();
    rows.sort_by_key(|row| row.1);
    rows
}

fn each_kernel_and_line_has_its_time(device: &Device) -> Result<()> {
    let mut x = device.zeros(2)?;
    let other = device.new_stream()?;
    let start = Instant::now();
    let line = line!();
    let profile = device.profile(|| {
        (0..2).try_for_each(|_| churn::launch(device, one(), 100_000, &mut x))?;
        (0..600).try_for_each(|_| churn::launch(&other, one(), 0, &mut x))
    })?;
    assert_eq!(rows(&profile), [("churn", line + 2, 2), ("churn", line + 3, 600)]);
    let mean_at = |line| profile.kernels().iter().find(|kernel| kernel.site.line == line).unwrap().mean();
    assert!(mean_at(line + 2).as_micros() > 20 && !mean_at(line + 3).is_zero(), "{profile}");
    assert!(profile.total() < start.elapsed());
    assert!(profile.kernels().is_sorted_by(|a, b| a.total >= b.total));
    let shares: f64 = profile.kernels().iter().map(|kernel| profile.share(kernel)).sum();
    assert!((shares - 1.0).abs() < 1e-9);
    Ok(())
}

fn only_the_openings_launches_within_the_call_count(device: &Device) -> Result<()> {
    let mut x = device.zeros(2)?;
    let mut launch = |on: &Device| churn::launch(on, one(), 1, &mut x);
    launch(device)?;
    let outer = device.profile(|| {
        launch(device)?;
        launch(&Device::open()?)?;
        let inner = device.profile(|| launch(device))?;
        assert_eq!(inner.kernels()[0].launches, 1);
        Ok(())
    })?;
    assert_eq!(outer.kernels()[0].launches, 2);
    launch(device)?;
    assert!(device.profile(|| Ok(()))?.kernels().is_empty());
    let faulty = device.profile(|| churn::launch(device, one(), 1, &mut x.slice_mut(..1)));
    assert!(faulty.unwrap_err().to_string().contains("out of bounds"));
    Ok(())
}

fn each_launch_of_a_replay_counts(device: &Device) -> Result<()> {
    let mut x = device.zeros(2)?;
    let line = line!();
    let graph = device.record(|on| {
        churn::launch(on, one(), 1, &mut x)?;
        x.slice_mut(..1).fill(on, 7)?;
        (0..2).try_for_each(|_| churn::launch(on, one(), 0, &mut x))
    })?;
    let profile = device.profile(|| (0..3).try_for_each(|_| graph.replay()))?;
    assert_eq!(rows(&profile), [("churn", line + 2, 3), ("churn", line + 4, 6)]);
    assert_eq!(x.to_vec()?, [7, 9]);
    Ok(())
}

fn a_librarys_launches_have_its_callers_line(device: &Device) -> Result<()> {
    let mut x = device.zeros::<u32>(5)?;
    let session = Session::new(device)?;
    let line = line!();
    let profile = device.profile(|| {
        terrane_kernels::map_in_place(device, &mut x, &expr!(|v: u32| v + 1))?;
        let doubled = Array::arange(&session, 0u32, 3, 1) * 2;
        doubled.to_vec().map(drop)
    })?;
    let lines: Vec<_> = rows(&profile).iter().map(|row| row.1).collect();
    assert_eq!(lines, [line + 2, line + 3]);
    Ok(())
}

fn launch_then_exit() -> Result<()> {
    for is_last in [false, true] {
        let device = Device::open()?;
        let mut x = device.zeros(2)?;
        (0..17).try_for_each(|_| churn::launch(&device, one(), 1, &mut x))?;
        if is_last {
            std::process::exit(0);
        }
    }
    Ok(())
}

fn the_setting_prints_a_table(_: &Device) -> Result<()> {
    let stderr = |value| run_scenario("launch_then_exit", &[("TERRANE_PROFILE", value)]).stderr;
    let tables = stderr("1");
    let is_row = |row: &&str| ["100.0%", " 17 ", "churn", file!()].iter().all(|part| row.contains(part));
    assert_eq!(tables.lines().filter(is_row).count(), 2, "{tables}");
    assert_eq!(stderr("0"), "");
    assert!(stderr("yes").contains("TERRANE_PROFILE must be 0 or 1"));
    Ok(())
}
