//! Shapes and views, as users write them. Each error is a cause, which the caller gives a line.

use crate::op::{Axis, DType, Dims, MOST_AXES, View};
use ndarray::SliceInfoElem;
use terrane::{Error, ErrorKind, Result};

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

/// Refuses a shape whose sizes and places could overflow.
pub fn check(shape: &[usize], dtype: DType) -> Result<()> {
    if shape.len() > MOST_AXES {
        return Err(invalid(format!("an array has at most {MOST_AXES} axes, but this has {}", shape.len())));
    }
    match shape.iter().try_fold(dtype.size(), |bytes, &len| bytes.checked_mul(len.max(1))) {
        Some(bytes) if bytes < 1 << 62 => Ok(()),
        _ => Err(invalid(format!("the shape {shape:?} is too large"))),
    }
}

pub fn check_axis(shape: &[usize], axis: usize) -> Result<()> {
    if axis < shape.len() { Ok(()) } else { Err(invalid(format!("the shape {shape:?} has no axis {axis}"))) }
}

/// The shape that two are broadcast to, by NumPy's rule.
pub fn common(a: &[usize], b: &[usize]) -> Result<Dims> {
    let (longer, shorter) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Dims::from_slice(longer);
    for (len, &other) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
        if *len == 1 {
            *len = other;
        } else if other != 1 && other != *len {
            return Err(invalid(format!("the shapes {a:?} and {b:?} cannot be broadcast together")));
        }
    }
    Ok(shape)
}

pub fn broadcast(view: &View, shape: &[usize]) -> Result<View> {
    let refusal = || invalid(format!("the shape {:?} cannot be broadcast to {shape:?}", view.shape()));
    let added = shape.len().checked_sub(view.axes.len()).ok_or_else(refusal)?;
    let mut view = view.clone();
    view.axes.insert_many(0, shape[..added].iter().map(|&len| Axis::repeat(len)));
    for (axis, &len) in view.axes.iter_mut().zip(shape) {
        if axis.len != len {
            *axis = (axis.len == 1).then_some(Axis::repeat(len)).ok_or_else(refusal)?;
        }
    }
    Ok(view)
}

/// The part of a view that `s![..]` describes. Axes that it leaves out are kept whole.
pub fn slice(view: &View, parts: &[SliceInfoElem]) -> Result<View> {
    let named = parts.iter().filter(|part| !part.is_new_axis()).count();
    if named > view.axes.len() {
        return Err(invalid(format!("the slice has {named} axes, but the shape is {:?}", view.shape())));
    }
    let (mut sliced, mut at, mut original) = (view.clone(), 0, 0);
    for &part in parts {
        let len = view.axes.get(original).map_or(0, |axis| axis.len);
        let place = |index: isize, end: usize| {
            let place = if index < 0 { len.checked_add_signed(index) } else { Some(index as usize) };
            let refusal =
                || invalid(format!("{index} is out of bounds for axis {original}, whose length is {len}"));
            place.filter(|&place| place < end).ok_or_else(refusal)
        };
        match part {
            SliceInfoElem::NewAxis => sliced.axes.insert(at, Axis::repeat(1)),
            SliceInfoElem::Index(index) => {
                sliced.narrow(at, place(index, len)?, 1, 1);
                sliced.axes.remove(at);
            }
            SliceInfoElem::Slice { step: 0, .. } => return Err(invalid("a slice's step cannot be zero")),
            SliceInfoElem::Slice { start, end, step } => {
                let (start, end) = (place(start, len + 1)?, end.map_or(Ok(len), |end| place(end, len + 1))?);
                let count = end.saturating_sub(start).div_ceil(step.unsigned_abs());
                sliced.narrow(at, if step < 0 { end.saturating_sub(1) } else { start }, count, step);
            }
        }
        at += usize::from(!part.is_index());
        original += usize::from(!part.is_new_axis());
    }
    Ok(sliced)
}

pub fn permute(view: &View, order: &[usize]) -> Result<View> {
    if order.len() != view.axes.len() || !(0..order.len()).all(|axis| order.contains(&axis)) {
        return Err(invalid(format!(
            "{order:?} is not an order of the axes of the shape {:?}",
            view.shape()
        )));
    }
    Ok(View { axes: order.iter().map(|&axis| view.axes[axis]).collect(), ..view.clone() })
}
