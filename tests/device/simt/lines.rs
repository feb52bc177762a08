//! Line information.

use crate::harness::{Test, run_scenario};
use terrane::Result;
use terrane::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![
        the_ptx_names_rust_lines_when_asked,
        #[scenario]
        prints_ptx_with_lines
    ]
}

const STORE_LINE: u32 = line!() + 4;

#[kernel]
fn located(x: &mut [u32]) {
    x[thread_idx().x] = warp::sum(1);
    sync_grid();
}

fn prints_ptx_with_lines() -> Result<()> {
    print!("{}", located::compile(Target::sm(90))?.ptx());
    let device = Device::open()?;
    let mut x = device.zeros(32)?;
    located::launch(&device, 32, &mut x)?;
    assert_eq!(x.to_vec()?, [32; 32]);
    Ok(())
}

fn the_ptx_names_rust_lines_when_asked(_: &Device) -> Result<()> {
    let [with, without, wrong] = ["1", "0", "maybe"]
        .map(|value| run_scenario("prints_ptx_with_lines", &[("TERRANE_LINE_INFO", value)]));
    assert_eq!([with.code, without.code], [Some(0); 2], "{with:?}");
    let before_store = with.stdout.split("redux.sync").next().unwrap();
    let place = before_store.rsplit(".loc\t").next().unwrap();
    assert!(
        place.starts_with(&format!("1 {STORE_LINE} ")) && with.stdout.contains("simt/lines.rs"),
        "{}",
        with.stdout
    );
    assert!(!with.stdout.contains(", debug") && !without.stdout.contains(".loc\t"));
    assert!(wrong.stderr.contains("TERRANE_LINE_INFO must be 0 or 1"), "{wrong:?}");
    Ok(())
}
