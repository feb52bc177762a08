//! `Option`, `Result` and the `?` operator.

use terrane_macros::{DeviceType, foreign, twin};

use super::convert::DeviceFrom;
use crate::tree::DeviceType;

#[foreign]
#[derive(Clone, PartialEq, PartialOrd, Ord)]
enum Option<T> {
    None,
    Some(T),
}

#[foreign]
#[derive(Clone, PartialEq, PartialOrd, Ord)]
enum Result<T, E> {
    Ok(T),
    Err(E),
}

/// What `?` takes out of a `None`.
#[derive(DeviceType)]
pub struct Nothing;

/// What `?` takes out of an `Err`.
#[derive(DeviceType)]
pub struct Failure<E>(E);

#[twin]
#[diagnostic::on_unimplemented(message = "in a kernel, `?` takes an `Option` or a `Result`, not `{Self}`")]
pub trait Try: DeviceType + Sized {
    type Output: DeviceType;
    type Residual: DeviceType;

    fn branch(self) -> Result<Self::Output, Self::Residual>;
}

#[twin]
#[diagnostic::on_unimplemented(
    message = "this `?` cannot return a `{Self}` in device code",
    note = "the function must return an `Option` or a `Result`, and a conversion between errors must be `#[device]`"
)]
pub trait FromResidual<R: DeviceType>: DeviceType + Sized {
    fn from_residual(residual: R) -> Self;
}

#[twin]
impl<T> Try for Option<T> {
    type Output = T;
    type Residual = Nothing;

    fn branch(self) -> Result<T, Nothing> {
        if let Some(value) = self { Ok(value) } else { Err(Nothing) }
    }
}

#[twin]
impl<T> FromResidual<Nothing> for Option<T> {
    fn from_residual(_: Nothing) -> Self {
        None
    }
}

#[twin]
impl<T, E> Try for Result<T, E> {
    type Output = T;
    type Residual = Failure<E>;

    fn branch(self) -> Result<T, Failure<E>> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(Failure(error)),
        }
    }
}

#[twin]
impl<T, E, F: DeviceFrom<E>> FromResidual<Failure<E>> for Result<T, F> {
    fn from_residual(residual: Failure<E>) -> Self {
        Err(F::from(residual.0))
    }
}

#[twin]
pub fn branch<T: Try>(value: T) -> Result<T::Output, T::Residual> {
    value.branch()
}

#[twin]
pub fn from_residual<T: FromResidual<R>, R>(residual: R) -> T {
    T::from_residual(residual)
}
