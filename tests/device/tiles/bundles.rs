//! A stored kernel keeps the size of its tiles' memory, and the layout of their parameters.

use crate::harness::{Test, run_scenario};
use terrane::prelude::*;
use terrane::tile::{Layout, Pipeline, Tiles, TilesMut};
use terrane::{Bundle, Result};

/// `negate` for sm_75 and sm_90, with overflow checks and without. A new format or layout gets new files.
const STORED: [&[u8]; 2] = [include_bytes!("checked.bundle"), include_bytes!("unchecked.bundle")];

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

fn read(bytes: &[u8]) -> Result<Bundle> {
    // SAFETY: the bytes came from `Bundle::to_bytes`.
    unsafe { Bundle::from_bytes(bytes) }
}

fn a_stored_kernel_still_serves(_: &Device) -> Result<()> {
    let bundles = [read(STORED[0])?, read(STORED[1])?];
    for sm in [75, 90] {
        let code = negate::compile(Target::sm(sm))?;
        assert!(bundles.iter().any(|bundle| bundle.contains(&code)));
    }
    assert_eq!(bundles.map(|bundle| bundle.to_bytes()), STORED);
    Ok(())
}

fn a_stored_kernel_runs_with_no_llvm(_: &Device) -> Result<()> {
    let child = run_scenario("run_stored_tiles", &[("TERRANE_LLVM", "/no/llvm"), ("TERRANE_CACHE", "off")]);
    assert_eq!((child.code, &*child.stderr), (Some(0), ""));
    Ok(())
}

fn run_stored_tiles() -> Result<()> {
    for bytes in STORED {
        read(bytes)?.install();
    }
    let device = Device::open()?;
    let x = device.upload(&Vec::from_iter((0..60).map(|index| index as f32)))?;
    let mut y = device.zeros(60)?;
    let layout = Layout::new(5, 12);
    negate::launch(&device, Grid::new(1, 32), layout.of(&x)?, layout.of_mut(&mut y)?)?;
    assert_eq!(y.to_vec()?, Vec::from_iter((0..60).map(|index| -index as f32)));
    Ok(())
}
