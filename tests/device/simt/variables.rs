//! Variables that live on a device.

use super::{assert_faults, assert_refused};
use crate::harness::Test;
use terrane::prelude::*;
use terrane::{Constant, Global, Result};

pub fn tests() -> Vec<Test> {
    tests![
        kernels_and_streams_share_them,
        each_device_has_its_own,
        a_fault_spoils_a_global,
        one_must_be_named
    ]
}

static WEIGHTS: Constant<[u64; 4]> = Constant::new([1, 2, 3, 4]);
static TOTAL: Global<(u8, u64)> = Global::new((7, 100));

#[kernel]
fn weighs(scale: u8) {
    atomic::add(&mut TOTAL.get().1, scale as u64 * WEIGHTS.get()[thread_idx().x]);
}

#[kernel]
fn copies(out: &mut [u64]) {
    out[0] = WEIGHTS.get()[0] + TOTAL.get().1 + WEIGHTS.get()[1];
}

fn kernels_and_streams_share_them(device: &Device) -> Result<()> {
    let (other, mut out) = (device.new_stream()?, device.zeros(1)?);
    weighs::launch(device, Grid::new(1, 4), 1)?;
    WEIGHTS.write(device, &[10, 20, 30, 40])?;
    weighs::launch(&other, Grid::new(1, 4), 2)?;
    copies::launch(device, Grid::new(1, 1), &mut out)?;
    assert_eq!((out.to_vec()?[0], TOTAL.read(&other)?, WEIGHTS.read(device)?[3]), (340, (7, 310), 40));
    Ok(())
}

fn each_device_has_its_own(device: &Device) -> Result<()> {
    static LEVEL: Global<f32> = Global::new(0.5);
    let other = if device.is_checker() { Device::cpu()? } else { Device::checker()? };
    LEVEL.write(device, &2.0)?;
    assert_eq!((LEVEL.read(device)?, LEVEL.read(&other)?), (2.0, 0.5));
    Ok(())
}

static MARKS: Global<[bool; 2]> = Global::new([false; 2]);

#[kernel]
fn marks() {
    MARKS.get()[thread_idx().x] = true;
}

fn a_fault_spoils_a_global(device: &Device) -> Result<()> {
    assert_faults(device, marks::launch(device, Grid::new(1, 3)), &["index is 2"]);
    assert_refused(MARKS.read(device), &["index is 2"]);
    MARKS.write(device, &[false; 2])?;
    marks::launch(device, Grid::new(1, 1))?;
    assert_eq!(MARKS.read(device)?, [true, false]);
    Ok(())
}

static LEFT: Constant<u32> = Constant::new(1);
static RIGHT: Constant<u32> = Constant::new(2);

#[kernel]
fn chooses(out: &mut [u32]) {
    out[0] = *(if out[0] == 0 { &LEFT } else { &RIGHT }).get();
}

fn one_must_be_named(device: &Device) -> Result<()> {
    assert_refused(
        chooses::launch(device, 1, &mut device.zeros(1)?),
        &["on the `static` itself", "variables.rs"],
    );
    Ok(())
}
