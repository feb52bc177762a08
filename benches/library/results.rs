//! Looks at results on the device, since downloading each would take longer than all the timing.

use crate::support::Result;
use terrane::prelude::*;

/// The distance between sampled elements. It shares no factor with a tile's length, and divides 2^20 − 1 and
/// 2^28 − 1, so the last element is sampled too.
pub const STRIDE: usize = 15;

/// Every [`STRIDE`]th element.
pub fn sample(device: &Device, x: &DeviceSlice<f32>) -> Result<Vec<f32>> {
    let mut picked = device.zeros(x.len().div_ceil(STRIDE))?;
    pick::launch(device, picked.len(), x, &mut picked)?;
    Ok(picked.to_vec()?)
}

#[kernel]
fn pick(x: &[f32], picked: &mut [f32]) {
    let i = global_idx().x;
    if i < picked.len() {
        picked[i] = x[i * STRIDE];
    }
}

/// Fails unless our result and CUB's, which are equally long, have the same elements.
pub fn require_same<T: Scalar>(
    device: &Device,
    case: &str,
    ours: &DeviceSlice<T>,
    theirs: &DeviceSlice<T>,
) -> Result<()> {
    let mut differences = device.zeros(1)?;
    count_differences::launch(device, ours.len(), ours, theirs, &mut differences)?;
    match differences.to_vec()?[0] {
        0 => Ok(()),
        count => Err(format!("our {case} differs from CUB's in {count} elements").into()),
    }
}

#[kernel]
fn count_differences<T: Scalar>(x: &[T], y: &[T], differences: &mut [usize]) {
    let i = global_idx().x;
    if i < x.len() && x[i] != y[i] {
        atomic::add(&mut differences[0], 1);
    }
}
