//! Where blocks have each taken a part of the keys, this joins their results.

use terrane::Result;
use terrane::fast::exp2;
use terrane::prelude::*;

use super::Tensor;

/// `results` is `[batches, heads, parts, rows, columns]`, and `statistics` has an element for each of its rows.
pub fn join<T: Scalar>(
    on: &Stream,
    scale: f32,
    results: &DeviceSlice<f32>,
    statistics: &DeviceSlice<[f32; 2]>,
    tensor: Tensor,
    out: &mut DeviceSlice<T>,
) -> Result<()> {
    let elements: usize = tensor.shape.iter().product();
    let strides = [tensor.strides.batch, tensor.strides.head, tensor.strides.row];
    join_parts::launch(
        on,
        elements,
        scale,
        results.len() / elements,
        tensor.shape,
        strides,
        results,
        statistics,
        out,
    )
}

#[kernel]
fn join_parts<T: Scalar>(
    scale: f32,
    parts: usize,
    [batches, heads, rows, columns]: [usize; 4],
    strides: [usize; 3],
    results: &[f32],
    statistics: &[[f32; 2]],
    out: &mut [T],
) {
    let index = global_idx().x;
    let column = index % columns;
    let row = index / columns % rows;
    let head = index / columns / rows;
    if head >= batches * heads {
        return;
    }
    let row_of = |part: usize| (head * parts + part) * rows + row;
    let base = (0..parts).map(|part| statistics[row_of(part)][0]).fold(f32::MIN, |a, b| a.max(b));
    let mut sum = 0.0;
    let mut total = 0.0;
    for part in 0..parts {
        let [own_base, own_total] = statistics[row_of(part)];
        let weight = own_total * exp2((own_base - base) * scale);
        sum = weight.mul_add(results[row_of(part) * columns + column], sum);
        total += weight;
    }
    let result: f32 = if total == 0.0 { 0.0 } else { sum / total };
    out[head / heads * strides[0] + head % heads * strides[1] + row * strides[2] + column] = result.cast();
}
