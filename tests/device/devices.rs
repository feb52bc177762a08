//! Opening and listing devices.

use crate::harness::{Test, run_scenario};
use terrane::Result;
use terrane::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![
        a_child_process_opens_the_same_device,
        #[scenario]
        say_whether_gpu
    ]
}

fn a_child_process_opens_the_same_device(device: &Device) -> Result<()> {
    let child = run_scenario("say_whether_gpu", &[]);
    assert_eq!(child.stdout, format!("{}\n", device.is_gpu()), "{child:?}");
    Ok(())
}

fn say_whether_gpu() -> Result<()> {
    println!("{}", Device::open()?.is_gpu());
    Ok(())
}
