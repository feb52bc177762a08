//! More of each row's greatest elements than a block has room for, by sorting the whole matrix.

use terrane::Result;
use terrane::prelude::*;

use super::key::key_of;
use crate::{SortKey, map, sort_by_key};

/// Sorts the elements' places by their keys, and then by their rows. Both sorts are stable.
pub(super) fn select<T: Scalar, K: Scalar + SortKey>(
    on: &Stream,
    (rows, cols): (usize, usize),
    x: &DeviceSlice<T>,
    k: usize,
    values: &mut DeviceSlice<T>,
    indices: &mut DeviceSlice<usize>,
) -> Result<()> {
    // SAFETY: the launch writes all of both.
    let (mut keys, mut places) = unsafe { (Buffer::<K>::uninit(on, x.len())?, Buffer::uninit(on, x.len())?) };
    descending_keys::launch(on, x.len(), x, &mut keys, &mut places)?;
    sort_by_key(on, &mut keys, &mut places)?;
    if rows > 1 {
        // A row has hundreds of elements, so no memory holds more rows than a key counts.
        let cols = Expr::argument(cols);
        map(on, &places, &mut keys, &expr!(|place: usize| (place / #cols).cast::<K>()))?;
        sort_by_key(on, &mut keys, &mut places)?;
    }
    take_first::launch(on, values.len(), cols, k, x, &places, values, indices)
}

#[kernel]
fn descending_keys<T: Scalar, K: Scalar>(x: &[T], keys: &mut [K], places: &mut [usize]) {
    let i = global_idx().x;
    if i < x.len() {
        keys[i] = K::MAX - key_of::<T, K>(x[i]);
        places[i] = i;
    }
}

#[kernel]
fn take_first<T: Scalar>(
    cols: usize,
    k: usize,
    x: &[T],
    places: &[usize],
    values: &mut [T],
    indices: &mut [usize],
) {
    let i = global_idx().x;
    if i < values.len() {
        let row_start = i / k * cols;
        let place = places[row_start + i % k];
        values[i] = x[place];
        indices[i] = place - row_start;
    }
}
