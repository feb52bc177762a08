//! Gives the tiled kernel copies of factors whose rows no wide load fits.

use terrane::Result;
use terrane::prelude::*;

use super::super::copies::Matrices;
use super::super::element::Widen;
use super::super::shape::Shape;
use super::factor::Layout;
use super::run;

/// With sides this long, aligned copies of `f32` factors cost less than they gain.
const LEAST_SIDE: usize = 1536;

/// A product whose factors take the widest loads.
pub struct Padded<T> {
    pub shape: Shape,
    /// Of `a` and `b`, unless that one serves as it is.
    pub copies: [Option<Buffer<T>>; 2],
}

impl<T: Widen> Padded<T> {
    /// `None` if the factors are aligned already, the product is too small, or memory is too short.
    pub fn if_worthwhile(
        on: &Stream,
        shape: Shape,
        layouts: [Layout; 2],
        factors: [&DeviceSlice<T>; 2],
    ) -> Result<Option<Self>> {
        let Shape { m, n, k, batches, .. } = shape;
        let is_large = size_of::<T>() == size_of::<f32>() && batches > 0 && m.min(n).min(k) >= LEAST_SIDE;
        if !is_large || layouts.iter().all(|layout| layout.width == run::WIDEST) {
            return Ok(None);
        }
        // Where one factor's rows gain terms, so must the other, and they are zeros in both.
        let is_any_along_k = layouts.iter().any(|layout| layout.is_along_k);
        let steps = if is_any_along_k { k.next_multiple_of(run::WIDEST) } else { k };
        let mut strides = [shape.a, shape.b];
        let mut copies = [None, None];
        for (side, factor) in Matrices::factors(shape, factors).into_iter().enumerate() {
            if layouts[side].width == run::WIDEST && steps == k {
                continue;
            }
            let rows = if layouts[side].is_along_k { factor.size[0] } else { steps };
            let Some(copy) = factor.padded(on, rows)? else { return Ok(None) };
            strides[side] = copy.strides;
            copies[side] = Some(copy.elements);
        }
        Ok(Some(Self { shape: Shape { k: steps, a: strides[0], b: strides[1], ..shape }, copies }))
    }
}
