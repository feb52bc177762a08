//! Another library's tensors: as a function's parameters, and as slices while it runs.

use crate::error::{about, tuple};
use crate::layout::{Contiguous, Geometry};
use pyo3::prelude::*;
use std::convert::Infallible;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use terrane::{Error, ErrorKind, Result};

macro_rules! parameters {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name<'py, T, L = Contiguous>(pub(crate) Bound<'py, PyAny>, PhantomData<(T, L)>);

        impl<'py, T, L> From<Bound<'py, PyAny>> for $name<'py, T, L> {
            fn from(object: Bound<'py, PyAny>) -> Self {
                Self(object, PhantomData)
            }
        }

        impl<'py, T, L> FromPyObject<'_, 'py> for $name<'py, T, L> {
            type Error = Infallible;

            fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self, Infallible> {
                Ok(object.to_owned().into())
            }
        }
    )*};
}

parameters! {
    /// A parameter for a tensor that the function reads, with [elements](crate::Element) of type `T` in the
    /// [layout](crate::Layout) `L`. [`with_stream!`](crate::with_stream) checks the argument, and opens it.
    Tensor;

    /// As [`Tensor`], for one that the function may write. It may overlap no other argument.
    TensorMut;
}

/// An argument inside [`with_stream!`](crate::with_stream). It derefs to the [`DeviceSlice`](terrane::DeviceSlice) that
/// a launch takes. `S` is a [`View`](terrane::memory::View) or a [`ViewMut`](terrane::memory::ViewMut).
#[derive(Debug)]
pub struct TensorView<'a, S> {
    pub(crate) name: &'static str,
    pub(crate) geometry: &'a Geometry,
    pub(crate) slice: S,
}

impl<'a, S> TensorView<'a, S> {
    /// The size of each axis.
    pub fn shape(&self) -> &'a [usize] {
        &self.geometry.shape
    }

    /// How many elements of the slice lie from one index of each axis to the next.
    pub fn strides(&self) -> &'a [usize] {
        &self.geometry.strides
    }

    /// The shape, or an error that names the argument if it has not `N` axes.
    pub fn dims<const N: usize>(&self) -> Result<[usize; N]> {
        let axes = if N == 1 { "axis" } else { "axes" };
        self.shape().try_into().map_err(|_| self.wrong_shape(&format!("{N} {axes}")))
    }

    /// Gives an error that names the argument, unless it has this shape.
    pub fn require_shape(&self, shape: &[usize]) -> Result<()> {
        if self.shape() == shape {
            Ok(())
        } else {
            Err(self.wrong_shape(&format!("the shape {}", tuple(shape))))
        }
    }

    fn wrong_shape(&self, wanted: &str) -> Error {
        let complaint = format!("must have {wanted}, but has the shape {}", tuple(self.shape()));
        Error::new(ErrorKind::InvalidInput, about(self.name, complaint))
    }
}

impl<S: Deref> Deref for TensorView<'_, S> {
    type Target = S::Target;

    fn deref(&self) -> &S::Target {
        &self.slice
    }
}

impl<S: DerefMut> DerefMut for TensorView<'_, S> {
    fn deref_mut(&mut self) -> &mut S::Target {
        &mut self.slice
    }
}
