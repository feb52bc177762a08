//! Reduced programs on which a kernel once differed from the host.

use terrane::Result;
use terrane::prelude::*;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    tests![faults_point_where_panics_do]
}

#[kernel]
fn misplaced(case: u32, zero: usize, out: &mut [usize]) {
    out[0] = match case {
        0 => 1 + (7 / zero),
        1 => 1 + (out[9]),
        2 => out[9..].len(),
        _ => 1 + (zero.checked_sub(1).unwrap()),
    };
}

fn faults_point_where_panics_do(device: &Device) -> Result<()> {
    for (case, column) in [(0, 18), (1, 18), (2, 17), (3, 39)] {
        misplaced::launch(device, Grid::new(1, 1), case, 0, &mut device.zeros(1)?)?;
        let error = device.synchronize().unwrap_err();
        assert_eq!(error.fault().map(|fault| fault.column), Some(column), "{error}");
    }
    Ok(())
}
