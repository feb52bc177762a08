//! Which elements of an array an operation means.

use super::DType;
use smallvec::{SmallVec, smallvec};

/// The most axes that an array or a view has.
pub const MOST_AXES: usize = 8;

/// Something for each axis.
pub type Dims<T = usize> = SmallVec<[T; 4]>;

/// Names an array. No two arrays of a session ever share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrayId(pub u64);

/// A lattice of an array's elements. No two of its axes move along the same axis of the array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub array: ArrayId,
    pub dtype: DType,
    /// The shape of the array.
    pub base: Dims,
    /// The index in the array of the view's first element. It means nothing if the view is empty.
    pub origin: Dims,
    pub axes: Dims<Axis>,
}

/// An axis of a view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub len: usize,
    /// The axis of the array that it moves along. It means nothing if `step` is zero.
    pub along: usize,
    /// How far each element is from the one before. Zero for a new or broadcast axis.
    pub step: isize,
}

impl Axis {
    /// An axis on which all elements are the same one.
    pub fn repeat(len: usize) -> Self {
        Self { len, along: 0, step: 0 }
    }
}

impl View {
    pub fn whole(array: ArrayId, dtype: DType, shape: &[usize]) -> Self {
        let axes = shape.iter().enumerate().map(|(along, &len)| Axis { len, along, step: 1 }).collect();
        Self { array, dtype, base: Dims::from_slice(shape), origin: smallvec![0; shape.len()], axes }
    }

    pub fn shape(&self) -> Dims {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// Whether it is the array itself, with the same shape and order.
    pub fn is_whole(&self) -> bool {
        let is_same = |(at, axis): (usize, &Axis)| *axis == Axis { len: self.base[at], along: at, step: 1 };
        self.axes.len() == self.base.len() && self.axes.iter().enumerate().all(is_same)
    }

    /// Whether it has some element more than once.
    pub fn is_broadcast(&self) -> bool {
        self.axes.iter().any(|axis| axis.step == 0 && axis.len > 1)
    }

    /// Keeps `len` elements of an axis: the one at `first`, and those `step` apart from there.
    pub fn narrow(&mut self, axis: usize, first: usize, len: usize, step: isize) {
        let axis = &mut self.axes[axis];
        if axis.step != 0 && len > 0 {
            let origin = &mut self.origin[axis.along];
            *origin = origin.wrapping_add_signed(first as isize * axis.step);
        }
        axis.len = len;
        if len > 1 {
            axis.step *= step;
        }
    }

    /// Where its elements lie in the array's buffer.
    pub fn places(&self) -> Counter {
        let mut steps: Dims<isize> = smallvec![1; self.base.len()];
        for axis in (1..steps.len()).rev() {
            steps[axis - 1] = steps[axis] * self.base[axis] as isize;
        }
        Counter { start: 0, steps }.through(self)
    }

    /// The part of this view that `outer` picks from an array of its shape.
    pub fn through(&self, outer: &Self) -> Self {
        let mut origin = self.origin.clone();
        for (axis, &first) in self.axes.iter().zip(&outer.origin).filter(|(axis, _)| axis.step != 0) {
            origin[axis.along] = origin[axis.along].wrapping_add_signed(first as isize * axis.step);
        }
        let axes = outer.axes.iter().map(|&Axis { len, along, step }| match step {
            0 => Axis::repeat(len),
            _ => Axis { len, along: self.axes[along].along, step: self.axes[along].step * step },
        });
        Self { base: self.base.clone(), origin, axes: axes.collect(), ..*self }
    }

    /// False only if it shares no element with another view of the same buffer.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let meet_along = |axis| {
            let ((low, high, step), (other_low, other_high, other_step)) =
                (self.span(axis), other.span(axis));
            let interleave = step == other_step && !low.abs_diff(other_low).is_multiple_of(step);
            low <= other_high && other_low <= high && !interleave
        };
        self.len() > 0 && other.len() > 0 && (self.base != other.base || (0..self.base.len()).all(meet_along))
    }

    /// The least and greatest indices that it has along an axis of the array, and the distance between two.
    fn span(&self, along: usize) -> (usize, usize, usize) {
        let first = self.origin[along];
        let Some(axis) = self.axes.iter().find(|axis| axis.step != 0 && axis.along == along) else {
            return (first, first, 1);
        };
        let last = first.wrapping_add_signed((axis.len - 1) as isize * axis.step);
        (first.min(last), first.max(last), axis.step.unsigned_abs())
    }
}

/// The indices along the first axis that a rank owns of an array of this shape. An array with no axes counts as
/// one row that every rank owns.
///
/// The cuts are proportional, so arrays of nearly the same length are cut at nearly the same rows.
pub fn owned(shape: &[usize], rank: usize, ranks: usize) -> std::ops::Range<usize> {
    let Some(&rows) = shape.first() else { return 0..1 };
    let start = |rank: usize| rows / ranks * rank + (rows % ranks * rank).div_ceil(ranks);
    start(rank)..start(rank + 1)
}

/// The `u64` that is `start` plus each index times its step. Arrays that are made from nothing are functions
/// of counters, so any part of one can be made alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Counter {
    pub start: usize,
    pub steps: Dims<isize>,
}

impl Counter {
    /// The part of it that `outer` picks from an array of its shape.
    pub fn through(&self, outer: &View) -> Self {
        let skipped = self.steps.iter().zip(&outer.origin).map(|(&step, &first)| step * first as isize);
        let step = |axis: &Axis| if axis.step == 0 { 0 } else { axis.step * self.steps[axis.along] };
        Self {
            start: self.start.wrapping_add_signed(skipped.sum()),
            steps: outer.axes.iter().map(step).collect(),
        }
    }
}
