//! Reductions by an operator of the caller's.

mod columns;
mod gradient;
mod numbers;
mod rows;

pub use columns::reduce_columns;
pub use numbers::{
    arg_max, arg_max_into, arg_max_rows, dot, dot_into, max, max_into, min, min_into, sum, sum_into,
};
pub(crate) use rows::{Reduction, element, unchanged};

use terrane::Result;
use terrane::extend::profile_caller;
use terrane::prelude::*;

use crate::check::{has_shape, one_element, one_for_each};
use crate::map::map;
use crate::rule::{is_recorded, is_sum};
use gradient::row_sums;
use rows::are_grouped_alike;

/// Combines the elements in their order, and waits for the result. An empty `x` gives `identity`.
///
/// `combine` must be associative, and need not be commutative. Only the length and the type decide how its
/// operands are grouped, so floats come out the same on every run and every device.
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let x = device.upload(&[0, 7, 0, 4, 0])?;
/// let last_nonzero = expr!(|a: u32, b: u32| if b != 0 { b } else { a });
/// assert_eq!(terrane_kernels::reduce(&device, &x, 0, &last_nonzero)?, 4);
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn reduce<T: DeviceCopy>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    identity: T,
    combine: &Expr<fn(T, T) -> T>,
) -> Result<T> {
    fetched(on.as_ref(), |result| reduce_into(on, x, result, identity, combine))
}

/// Queues [`reduce()`], into a `result` of one element.
#[profile_caller]
pub fn reduce_into<T: DeviceCopy>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    result: &mut DeviceSlice<T>,
    identity: T,
    combine: &Expr<fn(T, T) -> T>,
) -> Result<()> {
    one_element("reduce_into", ("result", result.len()))?;
    reduce_rows(on, (1, x.len()), x, result, identity, combine)
}

/// [`reduce()`] of `f` of each element, in one pass.
///
/// ```
/// use terrane::prelude::*;
/// use terrane_kernels::map_reduce;
///
/// let device = Device::open()?;
/// let x = device.upload(&[0.5, -1.0, -2.0])?;
/// let negatives = map_reduce(&device, &x, &expr!(|v: f32| (v < 0.0) as usize), 0, &expr!(|a, b| a + b))?;
/// assert_eq!(negatives, 2);
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn map_reduce<T: DeviceCopy, A: DeviceCopy>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    f: &Expr<fn(T) -> A>,
    identity: A,
    combine: &Expr<fn(A, A) -> A>,
) -> Result<A> {
    fetched(on.as_ref(), |result| map_reduce_into(on, x, result, f, identity, combine))
}

/// Queues [`map_reduce()`], into a `result` of one element.
#[profile_caller]
pub fn map_reduce_into<T: DeviceCopy, A: DeviceCopy>(
    on: &impl AsRef<Stream>,
    x: &DeviceSlice<T>,
    result: &mut DeviceSlice<A>,
    f: &Expr<fn(T) -> A>,
    identity: A,
    combine: &Expr<fn(A, A) -> A>,
) -> Result<()> {
    one_element("map_reduce_into", ("result", result.len()))?;
    // With another grouping the bits would change, so then the tape differentiates the one kernel as it is.
    if const { are_grouped_alike::<T, A>() } && is_recorded!(on, A) && is_sum(identity, combine) {
        // SAFETY: the map writes all of it.
        let mut terms = unsafe { Buffer::uninit(on, x.len()) }?;
        map(on, x, &mut terms, f)?;
        return reduce_into(on, &terms, result, identity, combine);
    }
    let term = expr!(|_: usize, value: T, _: T| #f(value));
    in_order(identity, combine, &unchanged()).of_rows(on.as_ref(), x.len(), (x, x), &term, result)
}

/// Reduces each row of the row-major matrix `x`, from left to right, to one element of `results`.
///
/// It is otherwise as [`reduce()`].
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let (x, mut sums) = (device.upload(&[1, 2, 3, 4, 5, 6])?, device.zeros(2)?);
/// terrane_kernels::reduce_rows(&device, (2, 3), &x, &mut sums, 0, &expr!(|a: i32, b: i32| a + b))?;
/// assert_eq!(sums.to_vec()?, [6, 15]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn reduce_rows<T: DeviceCopy>(
    on: &impl AsRef<Stream>,
    (rows, cols): (usize, usize),
    x: &DeviceSlice<T>,
    results: &mut DeviceSlice<T>,
    identity: T,
    combine: &Expr<fn(T, T) -> T>,
) -> Result<()> {
    has_shape("reduce_rows", ("x", x.len()), &[rows, cols])?;
    one_for_each("reduce_rows", ("results", results.len()), rows, "rows")?;
    if is_recorded!(on, T) && is_sum(identity, combine) {
        return row_sums((rows, cols), identity, combine.clone()).record(on.as_ref(), x, results);
    }
    in_order(identity, combine, &unchanged()).of_rows(on.as_ref(), cols, (x, x), &element(), results)
}

fn in_order<'a, A: DeviceCopy>(
    identity: A,
    combine: &'a Expr<fn(A, A) -> A>,
    finish: &'a Expr<fn(A) -> A>,
) -> Reduction<'a, A, A> {
    Reduction { identity, combine, is_commutative: false, finish }
}

/// The one element that `write` leaves on the device.
fn fetched<T: DeviceCopy>(on: &Stream, write: impl FnOnce(&mut DeviceSlice<T>) -> Result<()>) -> Result<T> {
    // SAFETY: it is read only after `write` has succeeded.
    let mut result = unsafe { Buffer::uninit(on, 1) }?;
    write(&mut result)?;
    Ok(result.to_vec()?[0])
}
