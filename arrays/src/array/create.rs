//! Arrays from nothing.

use super::Array;
use crate::element::{Element, Number, Real};
use crate::handle::Handle;
use crate::op::{Code, Counter, Function, Operand, Quoted, Value, View};
use crate::session::Session;
use crate::shape::invalid;
use ndarray::{Dimension, IntoDimension};
use terrane::Result;
use terrane::prelude::*;

impl<T: Element> Array<T> {
    /// Every element is zero, or `false`. A shape is a number, a tuple, an array or a slice, as in ndarray.
    #[track_caller]
    pub fn zeros(session: &Session, shape: impl IntoDimension) -> Self {
        Self::constant(session, "zeros", shape, Value::new(T::default()))
    }

    /// Every element is one, or `true`.
    #[track_caller]
    pub fn ones(session: &Session, shape: impl IntoDimension) -> Self {
        Self::constant(session, "ones", shape, Value::new(true))
    }

    /// Every element is `value`.
    #[doc(alias = "from_elem")]
    #[track_caller]
    pub fn full(session: &Session, shape: impl IntoDimension, value: T) -> Self {
        Self::constant(session, "full", shape, Value::new(value))
    }

    /// Each element is a quoted function of its index.
    ///
    /// ```
    /// use terrane::expr;
    /// use terrane_arrays::{Array, Session};
    ///
    /// let table = Array::from_fn(&Session::open()?, [2, 3], &expr!(|[i, j]: [usize; 2]| (10 * i + j) as u8));
    /// assert_eq!(table.to_vec()?, [0, 1, 2, 10, 11, 12]);
    /// # Ok::<(), terrane::Error>(())
    /// ```
    #[doc(alias = "from_shape_fn")]
    #[track_caller]
    pub fn from_fn<const N: usize>(
        session: &Session,
        shape: [usize; N],
        f: &Expr<fn([usize; N]) -> T>,
    ) -> Self {
        let f = match super::deferrable(f) {
            Ok(f) => f,
            Err(cause) => return Self::new(Handle::refused(session, "from_fn", &cause)),
        };
        let along =
            |axis: usize| Counter { start: 0, steps: (0..N).map(|other| (other == axis).into()).collect() };
        let function = Function::Quoted(Quoted::new("from_fn", f, call_at_index::<T, N>));
        let operands = |_: &View| (0..N).map(along).map(Operand::Counter).collect();
        Self::new(Handle::generate(session, ("from_fn", T::__DTYPE), &shape, function, operands))
    }

    /// Random elements: floats are spread evenly over `0.0..1.0`, and other types over all their values.
    ///
    /// Each depends only on the seed and its place in row-major order, so it is the same on every device.
    #[track_caller]
    pub fn random(session: &Session, shape: impl IntoDimension, seed: u64) -> Self {
        Self::draw(session, Function::Uniform, shape, seed)
    }

    #[track_caller]
    fn constant(session: &Session, name: &str, shape: impl IntoDimension, value: Value) -> Self {
        let (shape, operands) = (shape.into_dimension(), |_: &View| vec![Operand::Value(value)]);
        Self::new(Handle::generate(session, (name, T::__DTYPE), shape.slice(), Function::Cast, operands))
    }

    #[track_caller]
    fn draw(session: &Session, function: Function, shape: impl IntoDimension, seed: u64) -> Self {
        let operands = |new: &View| vec![Operand::Value(Value::new(seed)), Operand::Counter(new.places())];
        let (name, shape) = (function.name(), shape.into_dimension());
        Self::new(Handle::generate(session, (name, T::__DTYPE), shape.slice(), function, operands))
    }

    /// 0, 1, 2 and so on.
    #[track_caller]
    fn count(session: &Session, name: &str, len: usize) -> Self {
        let operands = |new: &View| vec![Operand::Counter(new.places())];
        Self::new(Handle::generate(session, (name, T::__DTYPE), &[len], Function::Cast, operands))
    }
}

fn call_at_index<T: Element, const N: usize>(
    f: &Expr<fn([usize; N]) -> T>,
    counters: &[Code],
) -> Result<Code> {
    let index = Symbol::<[usize; N]>::new("index");
    let set = counters.iter().enumerate().map(|(axis, counter)| {
        let counter = counter.typed::<u64>()?;
        Ok(expr!(#index[#axis] = #counter as usize;))
    });
    let set = set.collect::<Result<Vec<Expr<()>>>>()?;
    Ok(Code::new::<T>(expr!({
        let mut #index = [0; N];
        #(#set)*
        #f(#index)
    })))
}

/// How many steps from `start` fall short of `end`, if that is finite.
fn float_steps<T: Scalar>(start: T, end: T, step: T) -> Option<usize> {
    if (end - start).cast::<f64>().is_infinite()
        && start.cast::<f64>().is_finite()
        && end.cast::<f64>().is_finite()
    {
        let two: T = 2.cast();
        return float_steps(start / two, end / two, step / two);
    }
    let rounded = ((end - start) / step).cast::<f64>();
    let [start, end, step] = [start, end, step].map(T::cast::<f64>);
    // In `T`, tenths reach 0.3 in three steps, as the caller means. But an `f32` cannot count far.
    let count = if rounded < f64::from(1 << 23) { rounded } else { (end - start) / step };
    let least = if step > 0.0 { start < end } else { start > end };
    (rounded.is_finite() && step.is_finite()).then_some((count.ceil() as usize).max(least.into()))
}

/// `len` numbers from `start` on, in `f64`, which counts further than `f32` does. `step` has been multiplied by
/// `scale`, a power of two that keeps it and its multiples within range.
#[track_caller]
fn progression(session: &Session, name: &str, len: usize, start: f64, step: f64, scale: f64) -> Array<f64> {
    (Array::<f64>::count(session, name, len) * step + start * scale) * scale.recip()
}

impl<T: Number + Real + Scalar> Array<T> {
    /// `start`, `start + step` and so on, up to but not including `end`. The step may be negative.
    ///
    /// As in NumPy, rounding can bring the last of some floats to `end`. [`linspace`](Self::linspace) has a sure length.
    #[doc(alias = "range")]
    #[track_caller]
    pub fn arange(session: &Session, start: T, end: T, step: T) -> Self {
        let len = if T::__DTYPE.is_integer() {
            let (distance, step) = (end.cast::<i128>() - start.cast::<i128>(), step.cast::<i128>());
            (step != 0).then(|| ((distance + step - step.signum()) / step).max(0) as usize)
        } else {
            float_steps(start, end, step)
        };
        let Some(len) = len else {
            let cause = invalid(format!("steps of {step} do not lead from {start} to {end}"));
            return Self::new(Handle::refused(session, "arange", &cause));
        };
        if T::__DTYPE.is_integer() {
            return Self::count(session, "arange", len) * step + start;
        }
        let [start, end, step] = [start, end, step].map(T::cast::<f64>);
        let scale = if (end - start).is_infinite() { 0.5 } else { 1.0 };
        progression(session, "arange", len, start, step * scale, scale).cast()
    }
}

impl<T: Number + Float> Array<T> {
    /// `len` evenly spaced numbers, the first being `start` and the last `end`.
    ///
    /// If an end is infinite, so is each number between them. Between opposite infinities they are NaN.
    #[track_caller]
    pub fn linspace(session: &Session, start: T, end: T, len: usize) -> Self {
        if len < 2 {
            return Self::full(session, len, start);
        }
        let last = len as u64 - 1;
        let between = if start.is_finite() && end.is_finite() {
            let [start, end] = [start, end].map(T::cast::<f64>);
            let scale = match (end - start).abs() {
                f64::INFINITY => 0.5,
                // A subnormal step would have too few bits.
                span if span > 0.0 && span / (last as f64) < f64::MIN_POSITIVE => 2f64.powi(128),
                _ => 1.0,
            };
            let step = (end * scale - start * scale) / last as f64;
            progression(session, "linspace", len, start, step, scale).cast()
        } else {
            Self::full(session, (), start + end)
        };
        let index = Array::<u64>::count(session, "linspace", len);
        index.eq(0).select(start, index.eq(last).select(end, between))
    }

    /// As [`random`](Self::random), from the normal distribution with mean 0 and variance 1.
    #[track_caller]
    pub fn random_normal(session: &Session, shape: impl IntoDimension, seed: u64) -> Self {
        Self::draw(session, Function::Normal, shape, seed)
    }
}
