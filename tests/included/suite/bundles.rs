//! A kernel with included code in a bundle.

use terrane::prelude::*;
use terrane::{Bundle, Result};

use crate::harness::{Test, run_scenario};
use crate::{assert_has, fault_of, stored};

/// `pick` for sm_75, from a debug build. It is never made again.
const STORED: &[u8] = include_bytes!("stored.bundle");

const PATH: &str = "INCLUDED_SUITE_BUNDLE";

pub fn tests() -> Vec<Test> {
    tests![
        a_stored_bundle_still_serves,
        #[gpu]
        a_bundled_program_needs_no_llvm,
        #[scenario]
        run_bundled,
    ]
}

#[kernel]
fn pick(table: &[i32], at: usize, out: &mut [i32]) {
    out[0] = stored::pick(table, at);
}

fn read(bytes: &[u8]) -> Result<Bundle> {
    // SAFETY: the bytes came from `Bundle::to_bytes`.
    unsafe { Bundle::from_bytes(bytes) }
}

fn a_stored_bundle_still_serves(_: &Device) -> Result<()> {
    assert_eq!(read(STORED)?.contains(&pick::compile(Target::sm(75))?), cfg!(debug_assertions));
    Ok(())
}

fn a_bundled_program_needs_no_llvm(_: &Device) -> Result<()> {
    let mut bundle = Bundle::new();
    bundle.add(&pick::compile(Target::sm(75))?);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, if cfg!(debug_assertions) { STORED.to_vec() } else { bundle.to_bytes() }).unwrap();
    let settings =
        [(PATH, file.path().to_str().unwrap()), ("TERRANE_LLVM", "/no/llvm"), ("TERRANE_CACHE", "off")];
    let child = run_scenario("run_bundled", &settings);
    assert_eq!((child.code, &*child.stderr), (Some(0), ""));
    Ok(())
}

fn run_bundled() -> Result<()> {
    read(&std::fs::read(std::env::var(PATH).unwrap()).unwrap())?.install();
    let device = Device::open()?;
    let table = device.upload(&[4, -5])?;
    let mut out = device.zeros(1)?;
    pick::launch(&device, Grid::new(1, 1), &table, 0, &mut out)?;
    assert_eq!(out.to_vec()?, [4]);
    pick::launch(&device, Grid::new(1, 1), &table, 1, &mut out)?;
    assert_has(&fault_of(&device), &["stored.rs:4:", "-5 is negative"]);
    Ok(())
}
