//! The usual reductions of numbers.

use terrane::Result;
use terrane::extend::profile_caller;
use terrane::prelude::*;

use super::fetched;
use super::gradient::{Dot, total};
use super::rows::{Reduction, element, unchanged};
use crate::check::{has_shape, one_element, one_for_each, same_length};
use crate::number::{is_float, is_half, is_nan, nan_or};
use crate::rule::is_recorded;

/// The sum of the elements. It waits for the result.
///
/// Integers wrap, and halves are added as `f32`s. Floats come out the same on every run and every device.
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// assert_eq!(terrane_kernels::sum(&device, &device.upload(&[1.5, 2.0, 4.0])?)?, 7.5);
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn sum<T: Scalar>(on: &impl AsRef<Stream>, x: &DeviceSlice<T>) -> Result<T> {
    fetched(on.as_ref(), |result| sum_into(on, x, result))
}

/// Queues [`sum()`], into a `result` of one element.
#[profile_caller]
pub fn sum_into<T: Scalar>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    result: &mut DeviceSlice<T>,
) -> Result<()> {
    one_element("sum_into", ("result", result.len()))?;
    if is_recorded!(on, T) {
        return total().record(on.as_ref(), x, result);
    }
    if is_half::<T>() {
        let term = expr!(|_: usize, value: T, _: T| value.cast::<f32>());
        return add_up(on.as_ref(), (x, x), &term, &rounded(), result);
    }
    add_up(on.as_ref(), (x, x), &element(), &unchanged(), result)
}

/// The [`sum()`] of each `x[i] * y[i]`.
#[profile_caller]
pub fn dot<T: Scalar>(on: &impl AsRef<Stream>, x: &DeviceSlice<T>, y: &DeviceSlice<T>) -> Result<T> {
    same_length("dot", ("x", x.len()), ("y", y.len()))?;
    fetched(on.as_ref(), |result| dot_into(on, x, y, result))
}

/// Queues [`dot()`], into a `result` of one element.
#[profile_caller]
pub fn dot_into<T: Scalar>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    y: &DeviceSlice<T>,
    result: &mut DeviceSlice<T>,
) -> Result<()> {
    fn term<T: Scalar, A: Scalar>() -> Expr<fn(usize, T, T) -> A> {
        expr!(|_: usize, a: T, b: T| times(a.cast::<A>(), b.cast::<A>()))
    }
    same_length("dot_into", ("x", x.len()), ("y", y.len()))?;
    one_element("dot_into", ("result", result.len()))?;
    if is_recorded!(on, T) {
        return terrane::gradient::apply(on.as_ref(), Dot, &[x, y], result);
    }
    if is_half::<T>() {
        return add_up(on.as_ref(), (x, y), &term(), &rounded(), result);
    }
    add_up(on.as_ref(), (x, y), &term(), &unchanged(), result)
}

/// The least element, or `None` if there is none. As in [`f32::min`], it is NaN only if all are.
#[profile_caller]
pub fn min<T: Scalar>(on: &impl AsRef<Stream>, x: &DeviceSlice<T>) -> Result<Option<T>> {
    fetched(on.as_ref(), |result| min_into(on, x, result)).map(|least| (!x.is_empty()).then_some(least))
}

/// Queues [`min()`], into a `result` of one element. An empty `x` gives NaN, or an integer's `MAX`.
#[profile_caller]
pub fn min_into<T: Scalar>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    result: &mut DeviceSlice<T>,
) -> Result<()> {
    one_element("min_into", ("result", result.len()))?;
    choose(
        on.as_ref(),
        x,
        result,
        nan_or(T::MAX),
        &expr!(|a: T, b: T| if b < a || is_nan(a) { b } else { a }),
    )
}

/// The greatest element, or `None` if there is none. As in [`f32::max`], it is NaN only if all are.
#[profile_caller]
pub fn max<T: Scalar>(on: &impl AsRef<Stream>, x: &DeviceSlice<T>) -> Result<Option<T>> {
    fetched(on.as_ref(), |result| max_into(on, x, result)).map(|greatest| (!x.is_empty()).then_some(greatest))
}

/// Queues [`max()`], into a `result` of one element. An empty `x` gives NaN, or an integer's `MIN`.
#[profile_caller]
pub fn max_into<T: Scalar>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    result: &mut DeviceSlice<T>,
) -> Result<()> {
    one_element("max_into", ("result", result.len()))?;
    choose(
        on.as_ref(),
        x,
        result,
        nan_or(T::MIN),
        &expr!(|a: T, b: T| if b > a || is_nan(a) { b } else { a }),
    )
}

/// The first index of the [`max()`], or `None` if there are no elements.
#[profile_caller]
pub fn arg_max<T: Scalar>(on: &impl AsRef<Stream>, x: &DeviceSlice<T>) -> Result<Option<usize>> {
    fetched(on.as_ref(), |result| arg_max_into(on, x, result)).map(|index| (!x.is_empty()).then_some(index))
}

/// Queues [`arg_max()`], into a `result` of one element. An empty `x` gives `usize::MAX`.
#[profile_caller]
pub fn arg_max_into<T: Scalar>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    result: &mut DeviceSlice<usize>,
) -> Result<()> {
    one_element("arg_max_into", ("result", result.len()))?;
    arg_max_rows(on, (1, x.len()), x, result)
}

/// Sets each of `indices` to the [`arg_max()`] of a row of the row-major matrix `x`. Empty rows give `usize::MAX`.
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let (x, mut indices) = (device.upload(&[1.0, 7.0, 7.0, f32::NAN, 0.0, 2.0])?, device.zeros(2)?);
/// terrane_kernels::arg_max_rows(&device, (2, 3), &x, &mut indices)?;
/// assert_eq!(indices.to_vec()?, [1, 2]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn arg_max_rows<T: Scalar>(
    on: &impl AsRef<Stream>,
    (rows, cols): (usize, usize),
    x: &DeviceSlice<T>,
    indices: &mut DeviceSlice<usize>,
) -> Result<()> {
    has_shape("arg_max_rows", ("x", x.len()), &[rows, cols])?;
    one_for_each("arg_max_rows", ("indices", indices.len()), rows, "rows")?;
    let reduction = Reduction {
        identity: Candidate { value: nan_or(T::MIN), index: usize::MAX },
        combine: &expr!(|a: Candidate<T>, b: Candidate<T>| if b.beats(a) { b } else { a }),
        is_commutative: true,
        finish: &expr!(|best: Candidate<T>| best.index),
    };
    let term = expr!(|index: usize, value: T, _: T| Candidate { value, index });
    reduction.of_rows(on.as_ref(), cols, (x, x), &term, indices)
}

#[derive(Clone, Copy, DeviceType)]
struct Candidate<T> {
    value: T,
    index: usize,
}

#[device]
impl<T: Scalar> Candidate<T> {
    fn beats(self, other: Self) -> bool {
        let is_earlier = self.index < other.index;
        let over_number = (self.value > other.value) | (self.value == other.value) & is_earlier;
        over_number | is_nan(other.value) & (is_earlier | !is_nan(self.value))
    }
}

pub(super) fn add_up<T: Scalar, A: Scalar>(
    on: &Stream,
    inputs: (&DeviceSlice<T>, &DeviceSlice<T>),
    term: &Expr<fn(usize, T, T) -> A>,
    finish: &Expr<fn(A) -> T>,
    result: &mut DeviceSlice<T>,
) -> Result<()> {
    let combine = &expr!(|a: A, b: A| plus(a, b));
    let reduction = Reduction { identity: A::ZERO, combine, is_commutative: true, finish };
    reduction.of_rows(on, inputs.0.len(), inputs, term, result)
}

fn rounded<T: Scalar>() -> Expr<fn(f32) -> T> {
    expr!(|total: f32| total.cast::<T>())
}

fn choose<T: Scalar>(
    on: &Stream,
    x: &DeviceSlice<T>,
    result: &mut DeviceSlice<T>,
    identity: T,
    combine: &Expr<fn(T, T) -> T>,
) -> Result<()> {
    let reduction = Reduction { identity, combine, is_commutative: true, finish: &unchanged() };
    reduction.of_rows(on, x.len(), (x, x), &element(), result)
}

// Integers wrap, or whether they overflow would depend on the grouping. The compiler narrows them again.

#[device]
fn plus<T: Scalar>(a: T, b: T) -> T {
    if is_float::<T>() { a + b } else { a.cast::<u128>().wrapping_add(b.cast()).cast() }
}

#[device]
fn times<T: Scalar>(a: T, b: T) -> T {
    if is_float::<T>() { a * b } else { a.cast::<u128>().wrapping_mul(b.cast()).cast() }
}
