//! What device code can say about its own derivative.

use terrane_macros::{intrinsic, library};

use crate::tree::DeviceType;

#[intrinsic(Derivative(DerivativeStep::IsTaken))]
fn is_derivative_taken() -> bool {
    false
}

#[intrinsic(Derivative(DerivativeStep::Detach))]
fn detach<T>(value: T) -> T {
    value
}

#[intrinsic(Derivative(DerivativeStep::Tangent))]
fn tangent<T>(value: T) -> T {
    value
}

#[intrinsic(Derivative(DerivativeStep::Attach))]
fn attach<T, U>(value: U, _change: U, _argument: T) -> U {
    value
}

/// The same value, through which no gradient flows.
///
/// It takes a value of up to 4,096 bytes that holds no reference. Some enums that hold floats are refused, such as one
/// with an array in a variant: take the floats out first.
///
/// ```
/// use terrane::{gradient, prelude::*};
///
/// /// Rounds, but passes the gradient on as if it had not.
/// #[device]
/// fn straight_through(x: f32) -> f32 {
///     x + gradient::constant(x.round() - x)
/// }
/// assert_eq!(straight_through(1.25), 1.0);
/// ```
#[library]
pub fn constant<T: Copy + DeviceType>(value: T) -> T {
    if is_derivative_taken() { detach(value) } else { value }
}

/// Gives `f(x)`, with a derivative of your own.
///
/// `derivative(x, y, dx)` gives the change of `y = f(x)` for a change `dx` of `x`, and must be linear in `dx`. It
/// serves the backward pass too. Pass several arguments or results as a tuple or a struct. What `f` captures is
/// differentiated as usual, and what `derivative` captures is a constant factor.
///
/// `dx` may be added to other multiples of it, and multiplied or divided by what does not depend on it. A gradient is
/// refused if `derivative` does anything else with `dx`, even a comparison, or if its result has a term without `dx`.
///
/// ```
/// use terrane::{gradient, prelude::*};
///
/// #[device]
/// fn softplus<T: Float>(x: T) -> T {
///     gradient::with_derivative(
///         x,
///         |x: T| x.max(T::ZERO) + (-x.abs()).exp().ln_1p(),
///         |x: T, y: T, dx: T| dx * (x - y).exp(),
///     )
/// }
/// assert_eq!(softplus(0.0), 2f64.ln());
/// ```
#[library]
pub fn with_derivative<T: Copy + DeviceType, U: Copy + DeviceType>(
    x: T,
    f: impl Fn(T) -> U,
    derivative: impl Fn(T, U, T) -> U,
) -> U {
    if !is_derivative_taken() {
        return f(x);
    }
    let y = f(detach(x));
    attach(y, derivative(detach(x), detach(y), tangent(x)), x)
}
