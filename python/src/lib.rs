//! Call Terrane's kernels from PyTorch, CuPy, JAX and NumPy, with no copy and no wait.
//!
//! ```no_run
//! use pyo3::prelude::*;
//! use terrane::prelude::*;
//! use terrane_python::{Tensor, TensorMut, with_stream};
//!
//! #[kernel]
//! fn add_scaled(a: f32, x: &[f32], y: &mut [f32]) {
//!     let i = global_idx().x;
//!     if i < y.len() {
//!         y[i] += a * x[i];
//!     }
//! }
//!
//! #[pyfunction]
//! fn saxpy(py: Python<'_>, a: f32, x: Tensor<'_, f32>, y: TensorMut<'_, f32>) -> PyResult<()> {
//!     with_stream!(py, |stream, x, y| {
//!         x.require_shape(y.shape())?;
//!         add_scaled::launch(stream, y.len(), a, &x, &mut y)
//!     })
//! }
//!
//! #[pymodule]
//! fn kernels(module: &Bound<'_, PyModule>) -> PyResult<()> {
//!     terrane_python::register(module)?;
//!     module.add_function(wrap_pyfunction!(saxpy, module)?)
//! }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Take another library's tensors | [`Tensor`], [`TensorMut`], [`Strided`], [`Dtype`] |
//! | Launch on the caller's stream | [`with_stream!`], [`TensorView`] |
//! | Return a buffer or an array | [`OwnedTensor`] |
//! | Let Python wait, and catch faults | [`register`], [`KernelFault`] |
#![warn(missing_docs)]

// Each module imports only from those above it.
mod error;

mod element;

mod layout;

mod library;

mod source;

mod pytorch;

mod released;

mod devices;

mod owned;

mod unordered;

mod tensor;

#[allow(missing_docs)]
mod call;

#[allow(missing_docs)]
mod arguments;

pub use element::{Dtype, Element};
pub use error::{KernelFault, to_py_err};
pub use layout::{Contiguous, Layout, Strided};
pub use owned::OwnedTensor;
pub use tensor::{Tensor, TensorMut, TensorView};

use pyo3::prelude::*;

/// Adds `synchronize`, `empty_cache`, [`KernelFault`] and [`OwnedTensor`] to an extension module.
pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let fault = module.py().get_type::<KernelFault>();
    // pickle looks for a class in the module that it names.
    fault.setattr("__module__", module.name()?)?;
    module.add("KernelFault", fault)?;
    module.add_class::<OwnedTensor>()?;
    module.add_function(wrap_pyfunction!(synchronize, module)?)?;
    module.add_function(wrap_pyfunction!(empty_cache, module)?)
}

/// Waits for each GPU that this module has used, and raises the faults that no call has raised.
#[pyfunction]
fn synchronize(py: Python<'_>) -> PyResult<()> {
    devices::synchronize(py)
}

/// As `synchronize`, and then gives the driver back the memory of this module's freed buffers.
#[pyfunction]
fn empty_cache(py: Python<'_>) -> PyResult<()> {
    devices::synchronize(py)?;
    py.detach(devices::trim).map_err(|error| to_py_err(py, &error))
}

/// What the macro's expansion names. Not part of the public interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::arguments::{Argument, Imported, Surveyed};
    pub use crate::call::Call;
    pub use pyo3::PyResult;
}
