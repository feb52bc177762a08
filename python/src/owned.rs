//! Terrane's buffers, for other libraries to take through `__dlpack__`.

use crate::devices::{self, Gpu};
use crate::element::{Dtype, Element};
use crate::error::{Failure, tuple};
use crate::layout::Geometry;
use crate::library::RawStream;
use crate::released::{AnyBuffer, Consumers, lock};
use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::metadata::Dynamic;
use dlpark::python::{CudaStreamRequest, ExportRequest};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::sync::{Arc, Mutex};
use terrane::memory::AdoptedStream;
use terrane::{Buffer, Device, Error, ErrorKind, Result};

/// A buffer with a shape, which `torch.from_dlpack` and its kin take with no copy.
///
/// The buffer lives as long as this, or any tensor that was made from it.
#[pyclass(frozen, module = "terrane")]
pub struct OwnedTensor {
    pub(crate) shared: Arc<Shared>,
    address: u64,
    pub(crate) dtype: Dtype,
    geometry: Geometry,
    device: Device,
}

/// What each of the other libraries' tensors holds.
pub(crate) struct Shared {
    /// Present until the drop.
    buffer: Option<Box<dyn AnyBuffer>>,
    gpu: Option<&'static Gpu>,
    consumers: Mutex<Consumers>,
}

impl Shared {
    /// As [`AdoptedStream::lend`].
    pub fn lend(&self, stream: &AdoptedStream) -> Result<()> {
        self.buffer.as_ref().map_or(Ok(()), |buffer| buffer.lend(stream))
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let consumers = std::mem::take(&mut *lock(&self.consumers));
        if let (Some(gpu), Some(buffer), false) = (self.gpu, self.buffer.take(), consumers.is_empty()) {
            gpu.released.add(buffer, consumers);
        }
    }
}

impl OwnedTensor {
    /// The buffer's elements, in row-major order. The shape must have as many.
    pub fn new<T: Element>(buffer: Buffer<T>, shape: &[usize]) -> Result<Self> {
        let geometry = Geometry::contiguous(shape).filter(|geometry| geometry.span == buffer.len());
        let geometry = geometry.ok_or_else(|| {
            let message =
                format!("a buffer of {} elements cannot have the shape {}", buffer.len(), tuple(shape));
            Error::new(ErrorKind::InvalidInput, message)
        })?;
        let device = buffer.device();
        let gpu = device.properties().ordinal.map(Gpu::get).transpose()?;
        let address = buffer.address();
        let shared = Arc::new(Shared { buffer: Some(Box::new(buffer)), gpu, consumers: Mutex::default() });
        Ok(Self { shared, address, dtype: T::DTYPE, geometry, device })
    }

    fn dlpack_device(&self) -> DLDevice {
        let on_gpu = |ordinal| DLDevice { device_type: DLDeviceType::CUDA, device_id: ordinal as i32 };
        self.device.properties().ordinal.map_or(DLDevice::CPU, on_gpu)
    }

    /// Makes the elements ready for a library's later work on `stream`. `None` leaves the order to that library.
    fn lend(&self, stream: Option<RawStream>) -> Result<(), Failure> {
        let Shared { buffer: Some(buffer), gpu, consumers } = &*self.shared else { return Ok(()) };
        let Some(gpu) = gpu else { return devices::run_on_host(&self.device, |stream| buffer.lend(stream)) };
        // No later call would hear of the faults of another opening.
        if self.device.as_ref().id() != gpu.device.as_ref().id() {
            buffer.require_sound()?;
        }
        let note = |consumer| {
            let mut consumers = lock(consumers);
            if !consumers.contains(&consumer) {
                consumers.push(consumer);
            }
        };
        let Some(stream) = stream else {
            note(None);
            return Ok(());
        };
        // SAFETY: DLPack has the library name a live stream.
        unsafe {
            gpu.run(stream, |stream| {
                // A graph keeps the buffer by itself.
                if !stream.is_capturing() {
                    note(Some(stream.as_ref().id()));
                }
                buffer.lend(stream)
            })
        }
    }

    fn managed<M: ManagedTensorBase>(&self) -> PyResult<Managed<M>> {
        let layout = Dynamic::new(&self.geometry.shape[..], &self.geometry.strides[..]).prepare_as::<M>();
        let mut tensor = layout
            .map_err(|error| PyBufferError::new_err(error.to_string()))?
            .initialize(self.shared.clone());
        let data = if self.geometry.span == 0 { 0 } else { self.address };
        tensor.set_data(data as *mut _).set_dtype(self.dtype.to_dlpack()).set_device(self.dlpack_device());
        // SAFETY: it describes the buffer, which it keeps.
        Ok(unsafe { tensor.finish() })
    }
}

#[pymethods]
impl OwnedTensor {
    /// The size of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.geometry.shape)
    }

    /// NumPy's name for the type of the elements.
    #[getter]
    fn dtype(&self) -> String {
        self.dtype.to_string()
    }

    fn __repr__(&self) -> String {
        format!(
            "OwnedTensor(shape={}, dtype={}, on {})",
            tuple(&self.geometry.shape),
            self.dtype,
            self.device
        )
    }

    /// Without it, NumPy would make an array that holds this object.
    #[pyo3(signature = (*_arguments, **_options))]
    fn __array__(&self, _arguments: &Bound<'_, PyAny>, _options: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        Err(PyTypeError::new_err("take an OwnedTensor with `from_dlpack`"))
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        let device = self.dlpack_device();
        (device.device_type.0, device.device_id)
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Py<PyAny>> {
        let request = ExportRequest::parse(stream.as_ref(), max_version, dl_device, copy)?;
        let flags = DlpackFlags::empty();
        request.validate_zero_copy(self.dlpack_device(), flags)?;
        let stream = match request.cuda_stream()? {
            CudaStreamRequest::NoSync => None,
            CudaStreamRequest::Omitted => Some(RawStream::LEGACY),
            _ if !self.device.is_gpu() => {
                return Err(PyValueError::new_err("a tensor on the CPU takes no stream"));
            }
            CudaStreamRequest::LegacyDefault => Some(RawStream::LEGACY),
            CudaStreamRequest::PerThreadDefault => Some(RawStream::PER_THREAD),
            CudaStreamRequest::Pointer(handle) => Some(RawStream::new(handle)),
        };
        py.detach(|| self.lend(stream)).map_err(|failure| failure.into_py_err(py))?;
        request.export_zero_copy(py, self.dlpack_device(), flags, || self.managed(), || self.managed())
    }
}

/// It waits for the arrays' worker, so convert inside [`with_stream!`](crate::with_stream), where the GIL is released.
#[cfg(feature = "arrays")]
impl<T: Element + terrane_arrays::Element> TryFrom<terrane_arrays::Array<T>> for OwnedTensor {
    type Error = Error;

    fn try_from(array: terrane_arrays::Array<T>) -> Result<Self> {
        let shape = array.shape().to_vec();
        Self::new(array.into_buffer()?, &shape)
    }
}
