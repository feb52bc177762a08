//! The checker, and how threads wait for each other on any device.

mod accesses;
mod correct;
mod global_races;
mod names;
mod planted;
mod reports;
mod shared_races;
mod waiting;

use crate::harness::{Body, Test};
use terrane::{Device, Result};

pub fn tests() -> Vec<Test> {
    let planted = planted::all().into_iter().map(|(case, text)| Test {
        module: "device::checker::planted",
        name: case.name,
        body: Body::Made(Box::new(move |device| case.test(text, device))),
    });
    planted
        .chain(correct::tests())
        .chain(names::tests())
        .chain(reports::tests())
        .chain(tests![
            #[scenario]
            planted_bugs
        ])
        .collect()
}

/// For other tools to judge: runs the bugs that `PLANTED` names, or else lists them with their findings.
fn planted_bugs() -> Result<()> {
    let wanted = std::env::var("PLANTED");
    let device = wanted.is_ok().then(Device::open).transpose()?;
    for (case, _) in planted::all() {
        match wanted.as_ref().ok().zip(device.as_ref()) {
            None => println!("{} {}", case.name, case.finding),
            Some((names, device)) if names.split(',').any(|name| name == case.name) => {
                println!("ran {}: {:?}", case.name, case.run(device, false).map(drop));
            }
            Some(_) => {}
        }
    }
    Ok(())
}
