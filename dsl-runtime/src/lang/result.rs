//! `Result`, and the `?` operator.

use std::fmt::Debug;

use terrane_macros::{DeviceType, foreign, twin};

use super::convert::DeviceFrom;
use crate::tree::DeviceType;

#[foreign]
#[derive(Clone, PartialEq, PartialOrd, Ord)]
enum Result<T, E> {
    Ok(T),
    Err(E),
}

#[twin(ResultMethods)]
impl<T, E> Result<T, E> {
    fn is_ok(&self) -> bool {
        matches!(self, Ok(_))
    }

    fn is_err(&self) -> bool {
        matches!(self, Err(_))
    }

    fn is_ok_and<F: FnOnce(T) -> bool>(self, f: F) -> bool {
        if let Ok(value) = self { f(value) } else { false }
    }

    fn ok(self) -> Option<T> {
        if let Ok(value) = self { Some(value) } else { None }
    }

    fn err(self) -> Option<E> {
        if let Err(error) = self { Some(error) } else { None }
    }

    fn as_ref(&self) -> Result<&T, &E> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(error),
        }
    }

    fn map<U, F: FnOnce(T) -> U>(self, f: F) -> Result<U, E> {
        match self {
            Ok(value) => Ok(f(value)),
            Err(error) => Err(error),
        }
    }

    fn map_err<U, F: FnOnce(E) -> U>(self, f: F) -> Result<T, U> {
        self.or_else(|error| Err(f(error)))
    }

    fn map_or<U, F: FnOnce(T) -> U>(self, default: U, f: F) -> U {
        if let Ok(value) = self { f(value) } else { default }
    }

    fn and_then<U, F: FnOnce(T) -> Result<U, E>>(self, f: F) -> Result<U, E> {
        match self {
            Ok(value) => f(value),
            Err(error) => Err(error),
        }
    }

    fn or_else<U, F: FnOnce(E) -> Result<T, U>>(self, f: F) -> Result<T, U> {
        match self {
            Err(error) => f(error),
            Ok(value) => Ok(value),
        }
    }

    fn unwrap_or(self, default: T) -> T {
        if let Ok(value) = self { value } else { default }
    }

    fn unwrap_or_else<F: FnOnce(E) -> T>(self, f: F) -> T {
        match self {
            Ok(value) => value,
            Err(error) => f(error),
        }
    }

    fn unwrap_or_default(self) -> T
    where
        T: Default,
    {
        self.unwrap_or(T::default())
    }

    fn unwrap(self) -> T
    where
        E: Debug,
    {
        match self {
            Ok(value) => value,
            Err(error) => panic!("called `Result::unwrap()` on an `Err` value: {error:?}"),
        }
    }

    fn expect(self, message: &str) -> T
    where
        E: Debug,
    {
        match self {
            Ok(value) => value,
            Err(error) => panic!("{message}: {error:?}"),
        }
    }

    fn unwrap_err(self) -> E
    where
        T: Debug,
    {
        match self {
            Ok(value) => panic!("called `Result::unwrap_err()` on an `Ok` value: {value:?}"),
            Err(error) => error,
        }
    }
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

    fn from_output(output: Self::Output) -> Self;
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

    fn from_output(output: T) -> Self {
        Some(output)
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

    fn from_output(output: T) -> Self {
        Ok(output)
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
