//! The greatest elements of each row.

mod held;
mod key;
mod order;
mod sorted;

use terrane::Result;
use terrane::extend::profile_caller;
use terrane::prelude::*;

use crate::SortKey;
use crate::check::{has_shape, invalid};
use held::Cut;

/// Sets each row of `values` to the `k` greatest elements of that row of `x`, in descending order, and each
/// row of `indices` to their columns. All three are row-major, and the outputs have `k` columns.
///
/// Of equal elements, such as the two zeros, the earlier comes first. NaNs come after all numbers. So a row's
/// first index is the one that [`arg_max_rows()`](crate::arg_max_rows()) gives.
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let x = device.upload(&[1, 7, 3, 7, 9, 0, 2, 4])?;
/// let (mut values, mut indices) = (device.zeros(4)?, device.zeros(4)?);
/// terrane_kernels::top_k(&device, (2, 4), &x, 2, &mut values, &mut indices)?;
/// assert_eq!(values.to_vec()?, [7, 7, 9, 4]);
/// assert_eq!(indices.to_vec()?, [1, 3, 0, 3]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn top_k<T: Scalar>(
    on: &impl AsRef<Stream>,
    (rows, cols): (usize, usize),
    x: &DeviceSlice<T>,
    k: usize,
    values: &mut DeviceSlice<T>,
    indices: &mut DeviceSlice<usize>,
) -> Result<()> {
    has_shape("top_k", ("x", x.len()), &[rows, cols])?;
    if k > cols {
        return Err(invalid(format!("top_k: `k` is {k}, but `x` has {cols} columns")));
    }
    has_shape("top_k", ("values", values.len()), &[rows, k])?;
    has_shape("top_k", ("indices", indices.len()), &[rows, k])?;
    let (shape, k) = if values.is_empty() { ((0, 0), 0) } else { ((rows, cols), k) };
    if const { size_of::<T>() <= 4 } {
        with_keys::<T, u32>(on.as_ref(), shape, x, k, values, indices)
    } else if const { size_of::<T>() == 8 } {
        with_keys::<T, u64>(on.as_ref(), shape, x, k, values, indices)
    } else {
        with_keys::<T, u128>(on.as_ref(), shape, x, k, values, indices)
    }
}

fn with_keys<T: Scalar, K: Scalar + SortKey>(
    on: &Stream,
    (rows, cols): (usize, usize),
    x: &DeviceSlice<T>,
    k: usize,
    values: &mut DeviceSlice<T>,
    indices: &mut DeviceSlice<usize>,
) -> Result<()> {
    if k > held::most_results::<K>() {
        return sorted::select::<T, K>(on, (rows, cols), x, k, values, indices);
    }
    in_rounds::<T, K>(on, (rows, cols), (x, &on.zeros(0)?), k, values, indices)
}

/// A long row is cut into pieces, whose greatest elements make the next round's row. Equal elements keep
/// their order in it.
fn in_rounds<T: Scalar, K: Scalar>(
    on: &Stream,
    (rows, cols): (usize, usize),
    (x, origins): (&DeviceSlice<T>, &DeviceSlice<usize>),
    k: usize,
    values: &mut DeviceSlice<T>,
    indices: &mut DeviceSlice<usize>,
) -> Result<()> {
    let cut = Cut::new(cols, k);
    if cut.pieces == 1 {
        return cut.select::<T, K>(on, x, origins, values, indices);
    }
    let len = rows * cut.pieces * k;
    // SAFETY: the launch writes all of both.
    let (mut winners, mut columns) = unsafe { (Buffer::uninit(on, len)?, Buffer::uninit(on, len)?) };
    cut.select::<T, K>(on, x, origins, &mut winners, &mut columns)?;
    in_rounds::<T, K>(on, (rows, cut.pieces * k), (&winners, &columns), k, values, indices)
}
