//! Chooses a tensor-core kernel for a product of halves.

use terrane::Result;
use terrane::prelude::*;

use super::MatmulElement;
use super::problem::Problem;

/// Queues the product and gives true, or gives false to leave it to the portable kernels.
pub fn try_multiply<T: MatmulElement<Accumulator = f32>>(
    _on: &Stream,
    _problem: &Problem<T>,
    _a: &DeviceSlice<T>,
    _b: &DeviceSlice<T>,
    _c: &mut DeviceSlice<T>,
) -> Result<bool> {
    Ok(false)
}
