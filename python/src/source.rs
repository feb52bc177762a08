//! Asks a Python object where its tensor lies, on which stream its library works, and then for the tensor.

use crate::error::{KernelFault, refusal};
use crate::library::{Library, RawStream};
use dlpark::DlpackFlags;
use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::python::consumer::exchange::ExchangeApi;
use dlpark::python::consumer::stream;
use dlpark::python::{DlpackStream, ImportedDlpack, StreamArg, dlpack_device, from_dlpack};
use pyo3::exceptions::{PyBufferError, PyException, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use std::fmt;

/// Where a tensor lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Cpu,
    Gpu(usize),
}

impl Place {
    fn of(device: DLDevice) -> Option<Self> {
        match device.device_type {
            DLDeviceType::CPU | DLDeviceType::CUDAHOST => Some(Self::Cpu),
            DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => device.device_id.try_into().ok().map(Self::Gpu),
            _ => None,
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("the CPU"),
            Self::Gpu(ordinal) => write!(f, "cuda:{ordinal}"),
        }
    }
}

// SAFETY: it is a default stream, or some library's current one.
unsafe impl DlpackStream for RawStream {
    fn as_python_arg(&self, _: Python<'_>, _: DLDevice) -> PyResult<StreamArg> {
        Ok(stream::cuda(self.handle()))
    }
}

/// An argument that has said where it lies.
pub struct Source<'py> {
    pub(crate) name: &'static str,
    pub(crate) library: Library,
    pub(crate) place: Place,
    /// On a GPU, the stream in whose order its library writes it, reads it and reuses its memory. JAX does not say.
    pub(crate) stream: Option<RawStream>,
    pub(crate) object: Bound<'py, PyAny>,
    /// DLPack's C interface gives the tensor with the stream.
    tensor: Option<ImportedDlpack>,
}

/// An argument's tensor, whose memory stays allocated as long as this.
pub(crate) struct Exported {
    pub tensor: ImportedDlpack,
    /// Why it cannot be written.
    pub read_only: Option<&'static str>,
}

impl<'py> Source<'py> {
    pub(crate) fn new(name: &'static str, object: Bound<'py, PyAny>) -> PyResult<Self> {
        let py = object.py();
        let blame = |cause| unreadable(py, name, cause);
        let mut tensor = None;
        let mut stream = None;
        let device = match ExchangeApi::from_object(object.as_borrowed()).map_err(blame)? {
            Some(api) => {
                let (managed, handle) =
                    api.import_managed_no_sync(object.as_borrowed()).map_err(blame)?.into_parts();
                stream = Some(RawStream::new(handle as usize));
                validated(name, tensor.insert(ImportedDlpack::Versioned(managed)))?.device()
            }
            None if object.hasattr(intern!(py, "__dlpack_device__"))? => {
                dlpack_device(object.as_borrowed()).map_err(blame)?
            }
            None => {
                let class = object.get_type().name()?;
                let complaint = format!("must be a tensor or an array that supports DLPack, not {class}");
                return Err(refusal::<PyTypeError>(name, complaint));
            }
        };
        let place = Place::of(device).ok_or_else(|| {
            let complaint =
                format!("is on a device of DLPack's type {}, not CUDA or the CPU", device.device_type.0);
            refusal::<PyValueError>(name, complaint)
        })?;
        let library = Library::of(&object)?;
        let stream = match place {
            Place::Cpu => None,
            Place::Gpu(ordinal) if stream.is_none() => library.current_stream(py, ordinal)?,
            Place::Gpu(_) => stream,
        };
        Ok(Self { name, library, place, stream, object, tensor })
    }

    /// On a GPU the tensor is ready for later work on `stream`, which is its library's own if that has one.
    pub(crate) fn export(self, stream: RawStream) -> PyResult<Exported> {
        let Self { name, library, place, object, tensor, .. } = self;
        let py = object.py();
        let tensor = match tensor {
            Some(tensor) => tensor,
            None => {
                let consumer = (place != Place::Cpu).then_some(&stream as &dyn DlpackStream);
                from_dlpack(object.as_borrowed(), consumer, None)
                    .map_err(|cause| unreadable(py, name, cause))?
            }
        };
        let read_only = match &tensor {
            _ if library == Library::Jax => Some("JAX's arrays are immutable"),
            ImportedDlpack::Legacy(_) => Some("its library's DLPack is too old to allow that"),
            _ if tensor.flags().contains(DlpackFlags::READ_ONLY) => Some("it is read-only"),
            _ if tensor.flags().contains(DlpackFlags::IS_COPIED) => Some("its library gave a copy of it"),
            _ => None,
        };
        Ok(Exported { tensor, read_only })
    }
}

pub(crate) fn validated<'a>(name: &str, tensor: &'a ImportedDlpack) -> PyResult<dlpark::TensorRef<'a>> {
    tensor
        .validate()
        .map_err(|error| refusal::<PyBufferError>(name, format!("is not a valid tensor: {error}")))
}

/// The exception for an object whose library refuses to export it.
fn unreadable(py: Python<'_>, name: &str, cause: PyErr) -> PyErr {
    if !cause.is_instance_of::<PyException>(py) || cause.is_instance_of::<KernelFault>(py) {
        return cause;
    }
    let text = cause.value(py).to_string();
    let reason = text.lines().next().unwrap_or_default();
    let error = refusal::<PyBufferError>(name, format!("cannot be shared: {reason}"));
    error.set_cause(py, Some(cause));
    error
}
