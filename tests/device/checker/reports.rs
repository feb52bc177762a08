//! What the checker's errors say, and what follows them.

use crate::harness::Test;
use std::alloc::Layout;
use terrane::memory::{Allocator, Foreign};
use terrane::prelude::*;
use terrane::{ErrorKind, Result};

pub fn tests() -> Vec<Test> {
    tests![
        every_finding_is_listed_with_races_first,
        a_fault_keeps_the_findings_before_it,
        what_a_launch_writes_counts_as_written,
        a_constant_index_out_of_bounds_is_seen,
        a_plain_spin_ends_in_a_report,
        the_cpu_reports_lanes_that_wait_for_each_other,
        a_grid_past_the_limit_is_refused,
    ]
}

const FIRST_LINE: u32 = line!() + 3;
#[kernel]
fn several(out: &mut [u32]) {
    let never = *shared::<u32>();
    out[0] = never;
    out[1 + global_idx().x + 2 * thread_idx().y] = 1;
}

fn every_finding_is_listed_with_races_first(_: &Device) -> Result<()> {
    let checker = Device::checker()?;
    let mut out = checker.zeros(5)?;
    several::launch(&checker, Grid::new(2, (1, 2)), &mut out)?;
    let error = checker.synchronize().unwrap_err();
    let (file, read, write) = (file!(), FIRST_LINE, FIRST_LINE + 1);
    let expected = format!(
        "kernel `several` has 2 problems:
1. data race within a block, on global memory, element 0 of `out`
   {file}:{write}:5: block (0, 0, 0), thread (0, 0, 0) writes 4 bytes
   {file}:{write}:5: block (0, 0, 0), thread (0, 1, 0) writes 4 bytes
2. read of memory that was never written: shared memory, byte 0 of allocation 1
   {file}:{read}:17: block (0, 0, 0), thread (0, 0, 0) reads 4 bytes"
    );
    assert_eq!(error.to_string(), expected);
    assert_eq!(error.fault().map(|fault| fault.line), Some(write));
    assert_eq!(out.to_vec().unwrap_err().to_string(), expected);
    out.clear_fault();
    assert_eq!(out.to_vec()?[1..], [1; 4], "the launch ran to its end");
    Ok(())
}

#[kernel]
fn race_to_a_fault(out: &mut [u32]) {
    out[0] += 1;
    out[out[0] as usize] = 0;
}

fn a_fault_keeps_the_findings_before_it(_: &Device) -> Result<()> {
    let checker = Device::checker()?;
    race_to_a_fault::launch(&checker, Grid::new(1, 4), &mut checker.zeros(3)?)?;
    let error = checker.synchronize().unwrap_err();
    let message = "index out of bounds: the len is 3 but the index is 3";
    assert_eq!(error.fault().map(|fault| &*fault.message), Some(message));
    assert!(error.to_string().contains("1. data race") && error.to_string().ends_with(message), "{error}");
    Ok(())
}

#[kernel]
fn write_every(bytes: &mut [u8], step: usize) {
    if global_idx().x.is_multiple_of(step) {
        bytes[global_idx().x] = 1;
    }
}

#[kernel]
fn read_every(bytes: &[u8], step: usize, total: &mut [u32]) {
    if global_idx().x.is_multiple_of(step) {
        atomic::add(&mut total[0], bytes[global_idx().x] as u32);
    }
}

fn what_a_launch_writes_counts_as_written(_: &Device) -> Result<()> {
    let checker = Device::checker()?;
    let allocator = DeviceAllocator::new(&checker)?;
    let block = allocator.allocate(Layout::new::<[u8; 640]>())?;
    // SAFETY: the block is this device's, and is freed only after the view has gone.
    let mut bytes = unsafe { Foreign::new(&checker, block.address(), 640) }?;
    let mut total = checker.zeros(1)?;
    write_every::launch(&checker, Grid::new(5, 128), &mut bytes, 2)?;
    read_every::launch(&checker, Grid::new(5, 128), &bytes, 4, &mut total)?;
    assert_eq!(total.to_vec()?, [160]);
    read_every::launch(&checker, Grid::new(5, 128), &bytes, 3, &mut total)?;
    let report = checker.synchronize().unwrap_err().to_string();
    assert!(report.contains("never written: global memory, element 3 of `bytes`"), "{report}");
    drop(bytes);
    // SAFETY: dropping the view waited for its work.
    unsafe { allocator.deallocate(block) };
    Ok(())
}

#[kernel]
fn past_a_local(out: &mut [u32]) {
    let pair = [out[0], out[1]];
    // SAFETY: only the checker runs this, and it skips the access.
    out[0] = unsafe { *pair.as_ptr().add(2) };
}

fn a_constant_index_out_of_bounds_is_seen(_: &Device) -> Result<()> {
    let checker = Device::checker()?;
    past_a_local::launch(&checker, Grid::new(1, 1), &mut checker.zeros(2)?)?;
    let report = checker.synchronize().unwrap_err().to_string();
    assert!(report.contains("out of bounds: byte 8 of a value of 8 bytes"), "{report}");
    Ok(())
}

#[kernel]
#[allow(clippy::while_immutable_condition, reason = "that is the bug")]
fn plain_spin(flag: &mut [u32], value: u32) {
    if block_idx().x == 1 {
        flag[0] = value;
    }
    while flag[0] == 0 {}
}

fn a_plain_spin_ends_in_a_report(_: &Device) -> Result<()> {
    let checker = Device::checker()?;
    for value in [1, 0] {
        plain_spin::launch(&checker, Grid::new(2, 1), &mut checker.zeros(1)?, value)?;
        let report = checker.synchronize().unwrap_err().to_string();
        assert!(report.contains("1. data race between blocks"), "{report}");
        assert_eq!(report.contains("deadlock"), value == 0, "{report}");
    }
    Ok(())
}

fn the_cpu_reports_lanes_that_wait_for_each_other(_: &Device) -> Result<()> {
    let cpu = Device::cpu()?;
    let is_wanted = |(case, _): &(super::planted::Case, _)| case.name == "barrier_against_warp_sync";
    let (case, _) = super::planted::all().into_iter().find(is_wanted).unwrap();
    let report = case.run(&cpu, false).unwrap_err().to_string();
    assert!(report.contains("deadlock") && report.contains("0xffffffff in a warp sync"), "{report}");
    case.run(&cpu, true).map(drop)
}

fn a_grid_past_the_limit_is_refused(_: &Device) -> Result<()> {
    let checker = Device::checker()?;
    let error = several::launch(&checker, Grid::new(1 << 23, 1024), &mut checker.zeros(1)?).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("at most 4194304 blocks"), "{error}");
    Ok(())
}
