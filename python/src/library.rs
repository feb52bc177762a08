//! The libraries that need more than DLPack says, and their current streams. None of them is imported here.

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString};
use std::ffi::c_void;

/// A `CUstream`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RawStream(usize);

impl RawStream {
    /// `CU_STREAM_LEGACY`, for which a null handle stands too.
    pub const LEGACY: Self = Self(1);
    /// `CU_STREAM_PER_THREAD`.
    pub const PER_THREAD: Self = Self(2);

    pub fn new(handle: usize) -> Self {
        if handle == 0 { Self::LEGACY } else { Self(handle) }
    }

    pub fn handle(self) -> *mut c_void {
        self.0 as *mut c_void
    }

    /// The stream for a call whose arguments name none: PyTorch's or CuPy's current one.
    pub fn ambient(py: Python<'_>, ordinal: usize) -> PyResult<Self> {
        let pytorch = Library::PyTorch.current_stream(py, ordinal)?.unwrap_or(Self::LEGACY);
        let cupy = Library::CuPy.current_stream(py, ordinal)?.unwrap_or(Self::LEGACY);
        match (pytorch, cupy) {
            (stream, Self::LEGACY) | (Self::LEGACY, stream) => Ok(stream),
            _ if pytorch == cupy => Ok(pytorch),
            _ => Err(PyValueError::new_err(
                "PyTorch and CuPy have different current streams, and no argument says which to use",
            )),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Library {
    PyTorch,
    CuPy,
    Jax,
    Other,
}

impl Library {
    pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = object.py();
        let classes = [
            (Self::PyTorch, intern!(py, "torch"), intern!(py, "Tensor")),
            (Self::CuPy, intern!(py, "cupy"), intern!(py, "ndarray")),
            (Self::Jax, intern!(py, "jax"), intern!(py, "Array")),
        ];
        for (library, module, class) in classes {
            if let Some(class) = imported(module, class)?
                && object.is_instance(&class)?
            {
                return Ok(library);
            }
        }
        Ok(Self::Other)
    }

    /// On this GPU. `None` if the library has no such thing, or is not in use.
    pub fn current_stream(self, py: Python<'_>, ordinal: usize) -> PyResult<Option<RawStream>> {
        let (module, getter, handle) = match self {
            Self::PyTorch => {
                (intern!(py, "torch.cuda"), intern!(py, "current_stream"), intern!(py, "cuda_stream"))
            }
            Self::CuPy => (intern!(py, "cupy.cuda"), intern!(py, "get_current_stream"), intern!(py, "ptr")),
            Self::Jax | Self::Other => return Ok(None),
        };
        // PyTorch would start to use the GPU, or fail if it was built without CUDA.
        if let Some(is_initialized) = imported(module, intern!(py, "is_initialized"))?
            && !is_initialized.call0()?.is_truthy()?
        {
            return Ok(None);
        }
        let Some(getter) = imported(module, getter)? else { return Ok(None) };
        getter.call1((ordinal,))?.getattr(handle)?.extract().map(RawStream::new).map(Some)
    }
}

/// An attribute of a module, if the program has imported that.
fn imported<'py>(
    module: &Bound<'py, PyString>,
    name: &Bound<'py, PyString>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let module = MODULES.import(module.py(), "sys", "modules")?.get_item(module)?;
    module.map_or(Ok(None), |module| module.getattr_opt(name))
}
