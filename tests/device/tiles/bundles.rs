//! A stored kernel keeps the size of its tiles' memory, and the layout of their parameters.

use crate::harness::{Test, run_scenario};
use terrane::prelude::*;
use terrane::tile::{Layout, Pipeline, Tiles, TilesMut};
use terrane::{Bundle, Result};

/// `negate` for sm_75 and sm_90. It is never made again: a new format or layout gets a new file.
const STORED: &[u8] = include_bytes!("tiles.bundle");

pub fn tests() -> Vec<Test> {
    tests![
        a_stored_kernel_still_serves,
        #[gpu]
        a_stored_kernel_runs_with_no_llvm,
        #[scenario]
        run_stored_tiles,
    ]
}

#[kernel]
fn negate(x: Tiles<'_, f32, 16, 32>, mut y: TilesMut<'_, f32, 16, 32>) {
    let tile = Pipeline::new(1, 1, |_| x.at([0, 0], [0, 0])).next(|x| x.load());
    y.at([0, 0], [0, 0]).store(&tile.map(|value| -value));
}

fn stored() -> Result<Bundle> {
    // SAFETY: the bytes came from `Bundle::to_bytes`.
    unsafe { Bundle::from_bytes(STORED) }
}

fn a_stored_kernel_still_serves(_: &Device) -> Result<()> {
    let bundle = stored()?;
    for sm in [75, 90] {
        assert!(bundle.contains(&negate::compile(Target::sm(sm))?));
    }
    assert_eq!(bundle.to_bytes(), STORED);
    Ok(())
}

fn a_stored_kernel_runs_with_no_llvm(_: &Device) -> Result<()> {
    let child = run_scenario("run_stored_tiles", &[("TERRANE_LLVM", "/no/llvm"), ("TERRANE_CACHE", "off")]);
    assert_eq!((child.code, &*child.stderr), (Some(0), ""));
    Ok(())
}

fn run_stored_tiles() -> Result<()> {
    stored()?.install();
    let device = Device::open()?;
    let x = device.upload(&Vec::from_iter((0..60).map(|index| index as f32)))?;
    let mut y = device.zeros(60)?;
    let layout = Layout::new(5, 12);
    negate::launch(&device, Grid::new(1, 32), layout.of(&x)?, layout.of_mut(&mut y)?)?;
    assert_eq!(y.to_vec()?, Vec::from_iter((0..60).map(|index| -index as f32)));
    Ok(())
}
