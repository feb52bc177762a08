//! What the library's rules for gradients share.
//!
//! While a tape records, a function with a rule hands its work to `gradient::apply`. Nothing is recorded within
//! a rule, so that calls the same function again, and gets the same bits as without a tape.

use std::any::Any;

use terrane::Result;
use terrane::extend::quote_is_sum;
use terrane::gradient::{self, Rule, Values};
use terrane::prelude::*;

/// Whether a tape records the work on a stream, and the type is `f32` or `f64`.
///
/// It starts with a constant, so rustc generates no code for the rules of a type of another size.
macro_rules! is_recorded {
    ($on:expr, $t:ty) => {
        const { matches!(size_of::<$t>(), 4 | 8) }
        &&terrane::gradient::is_recording($on) && $crate::rule::is_real::<$t>()
    };
}
pub(crate) use is_recorded;

pub(crate) fn is_real<T: Any>() -> bool {
    <dyn Any>::is::<T>(&0f32) || <dyn Any>::is::<T>(&0f64)
}

/// Whether an operator adds floats, from zero.
pub(crate) fn is_sum<T: DeviceCopy>(identity: T, combine: &Expr<fn(T, T) -> T>) -> bool {
    let identity: &dyn Any = &identity;
    (identity.downcast_ref() == Some(&0f32) || identity.downcast_ref() == Some(&0f64))
        && quote_is_sum(combine)
}

type Map<T> = Box<dyn Fn(&Stream, &DeviceSlice<T>, &mut DeviceSlice<T>) -> Result<()> + Send + Sync>;

/// A linear function of one slice. It is its own derivative, so a tape keeps no values for it.
pub(crate) struct Linear<T> {
    pub function: Map<T>,
    /// The function whose matrix is the transpose.
    pub adjoint: Map<T>,
}

impl<T: DeviceCopy> Linear<T> {
    pub fn record(self, on: &Stream, x: &DeviceSlice<T>, y: &mut DeviceSlice<T>) -> Result<()> {
        gradient::apply(on, self, &[x], y)
    }
}

impl<T: DeviceCopy> Rule<T> for Linear<T> {
    fn run(&self, on: &Stream, inputs: &[&DeviceSlice<T>], y: &mut DeviceSlice<T>) -> Result<()> {
        (self.function)(on, inputs[0], y)
    }

    fn backward(
        &self,
        on: &Stream,
        _: &Values<'_, T>,
        d_y: &DeviceSlice<T>,
        d_inputs: &mut [Option<&mut DeviceSlice<T>>],
    ) -> Result<()> {
        let [Some(d_x)] = d_inputs else { return Ok(()) };
        (self.adjoint)(on, d_y, d_x)
    }

    fn forward(
        &self,
        on: &Stream,
        _: &Values<'_, T>,
        d_inputs: &[Option<&DeviceSlice<T>>],
        d_y: &mut DeviceSlice<T>,
    ) -> Result<()> {
        let [Some(d_x)] = d_inputs else { return Ok(()) };
        (self.function)(on, d_x, d_y)
    }

    fn needs_input(&self, _: usize) -> bool {
        false
    }

    fn needs_output(&self) -> bool {
        false
    }
}

/// Sets each `y[i]` to `f(i)`.
pub(crate) fn tabulate<T: DeviceCopy>(
    on: &Stream,
    y: &mut DeviceSlice<T>,
    f: &Expr<fn(usize) -> T>,
) -> Result<()> {
    tabulate_each::launch(on, y.len(), f, y)
}

#[kernel]
fn tabulate_each<T: DeviceCopy>(f: impl Fn(usize) -> T, y: &mut [T]) {
    let i = global_idx().x;
    if i < y.len() {
        y[i] = f(i);
    }
}

/// The chain rule's product. As in a tape's own kernels, a `change` of zero hides an infinite or NaN `partial`.
#[device]
pub(crate) fn chained<T: Scalar>(change: T, partial: T) -> T {
    if change == T::ZERO { T::ZERO } else { change * partial }
}
