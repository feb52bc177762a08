//! One call from Python: the checks on its arguments, and the running of its work.

use crate::devices::{self, Gpu};
use crate::element::{Dtype, Element};
use crate::error::{Failure, refusal, to_py_err};
use crate::layout::{Geometry, Layout};
use crate::library::{Library, RawStream};
use crate::owned::OwnedTensor;
use crate::pytorch;
use crate::source::{Exported, Place, Source, validated};
use crate::unordered::Unordered;
use dlpark::AllocationDeleter;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use smallvec::SmallVec;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use terrane::Result;
use terrane::memory::AdoptedStream;

pub struct Call<'py> {
    py: Python<'py>,
    /// Each with the first argument that named it.
    place: Option<(Place, &'static str)>,
    named_stream: Option<(RawStream, &'static str)>,
    ambient_stream: Option<RawStream>,
    extents: SmallVec<[Extent; 8]>,
    /// Keeps the tensors that need no more than that.
    kept: SmallVec<[AllocationDeleter; 8]>,
    unordered: Unordered,
    /// PyTorch's tensors that it may write.
    versioned: SmallVec<[Bound<'py, PyAny>; 4]>,
}

/// The addresses from an argument's first byte to its last.
struct Extent {
    name: &'static str,
    addresses: Range<u64>,
    is_written: bool,
}

/// An argument that has passed its checks.
pub struct Checked {
    pub(crate) name: &'static str,
    pub(crate) address: u64,
    pub(crate) geometry: Geometry,
}

impl<'py> Call<'py> {
    pub fn new(py: Python<'py>) -> Self {
        Self {
            py,
            place: None,
            named_stream: None,
            ambient_stream: None,
            extents: SmallVec::new(),
            kept: SmallVec::new(),
            unordered: Unordered::default(),
            versioned: SmallVec::new(),
        }
    }

    pub(crate) fn survey(&mut self, name: &'static str, object: Bound<'py, PyAny>) -> PyResult<Source<'py>> {
        let source = Source::new(name, object)?;
        let (place, first) = *self.place.get_or_insert((source.place, name));
        if source.place != place {
            return Err(refusal::<PyValueError>(
                name,
                format!("is on {}, but '{first}' is on {place}", source.place),
            ));
        }
        if let Some(own) = source.stream {
            let (stream, first) = *self.named_stream.get_or_insert((own, name));
            if own != stream {
                let complaint = format!("is of a library whose current stream is not that of '{first}'");
                return Err(refusal::<PyValueError>(name, complaint));
            }
        }
        Ok(source)
    }

    /// The stream to run on, once every argument has been surveyed. The CPU ignores it.
    fn stream(&mut self, place: Place) -> PyResult<RawStream> {
        let known = self.named_stream.map(|(stream, _)| stream).or(self.ambient_stream);
        match (known, place) {
            (None, Place::Gpu(ordinal)) => {
                Ok(*self.ambient_stream.insert(RawStream::ambient(self.py, ordinal)?))
            }
            _ => Ok(known.unwrap_or(RawStream::LEGACY)),
        }
    }

    fn export(&mut self, source: Source<'py>) -> PyResult<Exported> {
        let stream = self.stream(source.place)?;
        if let (Place::Gpu(ordinal), None) = (source.place, source.stream)
            && !source.object.is_instance_of::<OwnedTensor>()
        {
            // SAFETY: it is the legacy stream, or a library's current one.
            let ask = || unsafe { Gpu::get(ordinal)?.run(stream, |stream| Ok(stream.is_capturing())) };
            if self.py.detach(ask).map_err(|failure| failure.into_py_err(self.py))? {
                let complaint = "is of a library that cannot take part in the capture of a CUDA graph";
                return Err(refusal::<PyValueError>(source.name, complaint));
            }
        }
        source.export(stream)
    }

    pub(crate) fn import<T: Element, L: Layout>(
        &mut self,
        source: Source<'py>,
        is_written: bool,
    ) -> PyResult<Checked> {
        let Source { name, library, .. } = source;
        let object = source.object.clone();
        let is_ordered = source.place == Place::Cpu || source.stream.is_some();
        let Exported { tensor, read_only } = self.export(source)?;
        let described = validated(name, &tensor)?;
        let dtype = Dtype::from_dlpack(described.dtype());
        if dtype != Some(T::DTYPE) {
            let found = dtype.map_or("a type that Terrane lacks".to_owned(), |dtype| dtype.to_string());
            return Err(refusal::<PyTypeError>(name, format!("must hold {}, not {found}", T::DTYPE)));
        }
        let refuse = |complaint| refusal::<PyValueError>(name, complaint);
        if let Some(reason) = read_only.filter(|_| is_written) {
            return Err(refuse(format!("is written, but {reason}")));
        }
        let geometry =
            Geometry::accept::<L>(described.shape(), described.strides(), is_written).map_err(refuse)?;
        let addresses = addresses::<T>(&described, geometry.span).map_err(refuse)?;
        let address = addresses.start;
        if library == Library::PyTorch && !addresses.is_empty() {
            pytorch::require_storage(name, &object, address, size_of::<T>())?;
            pytorch::require_resolved(
                name,
                &object,
                matches!(T::DTYPE, Dtype::Complex64 | Dtype::Complex128),
            )?;
            if is_written {
                pytorch::require_unrecorded(name, &object)?;
                self.versioned.push(object.clone());
            }
        }
        self.add_extent(Extent { name, addresses, is_written })?;
        if is_ordered {
            self.kept.push(tensor.into_deleter());
        } else if let Ok(owned) = object.cast::<OwnedTensor>() {
            self.unordered.owned.push(owned.get().shared.clone());
        } else if library == Library::Jax {
            self.unordered.immutable.push(tensor.into_deleter());
        } else {
            self.unordered.unknown.push(tensor.into_deleter());
        }
        Ok(Checked { name, address, geometry })
    }

    fn add_extent(&mut self, new: Extent) -> PyResult<()> {
        let conflicts = |old: &&Extent| {
            let start = old.addresses.start.max(new.addresses.start);
            let end = old.addresses.end.min(new.addresses.end);
            start < end && (old.is_written || new.is_written)
        };
        if let Some(old) = self.extents.iter().find(conflicts) {
            let (written, other) = if new.is_written { (new.name, old.name) } else { (old.name, new.name) };
            return Err(refusal::<PyValueError>(
                written,
                format!("is written, but overlaps '{other}' in memory"),
            ));
        }
        self.extents.push(new);
        Ok(())
    }

    pub fn run<R: Send>(mut self, work: impl FnOnce(&AdoptedStream) -> Result<R> + Send) -> PyResult<R> {
        let py = self.py;
        let place = match self.place {
            Some((place, _)) => place,
            None => py.detach(devices::default_place).map_err(|error| to_py_err(py, &error))?,
        };
        let stream = self.stream(place)?;
        self.versioned.iter().try_for_each(pytorch::note_write)?;
        let unordered = &mut self.unordered;
        let mut used_gpu = None;
        let outcome = py.detach(|| match place {
            Place::Cpu => devices::run_on_host(devices::host()?, work),
            Place::Gpu(ordinal) => {
                let gpu = *used_gpu.insert(Gpu::get(ordinal)?);
                // SAFETY: it is the legacy stream, or a library's current one.
                unsafe { run_and_guard(gpu, stream, unordered, work) }
            }
        });
        used_gpu.inspect(|gpu| gpu.let_go(py));
        outcome.map_err(|failure| failure.into_py_err(py))
    }
}

/// The guard has an adoption of its own, so that it also follows what `work` gave to other streams.
///
/// # Safety
/// As for [`Gpu::run`].
unsafe fn run_and_guard<R>(
    gpu: &Gpu,
    stream: RawStream,
    unordered: &mut Unordered,
    work: impl FnOnce(&AdoptedStream) -> Result<R>,
) -> Result<R, Failure> {
    // SAFETY: the caller's promise.
    unsafe {
        let outcome = catch_unwind(AssertUnwindSafe(|| gpu.run(stream, work)));
        let guarded = match unordered.is_empty() {
            true => Ok(()),
            false => gpu.device.adopt(stream.handle(), |stream| unordered.guard(gpu, stream)),
        };
        Failure::both(outcome.unwrap_or_else(|panic| resume_unwind(panic)), guarded.map_err(Failure::from))
    }
}

impl Dtype {
    /// The type of a tensor's elements, for a function that takes several. `name` is the argument's, for errors.
    pub fn of(name: &'static str, tensor: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(owned) = tensor.cast::<OwnedTensor>() {
            return Ok(owned.get().dtype);
        }
        let mut call = Call::new(tensor.py());
        let source = call.survey(name, tensor.clone())?;
        let exported = call.export(source)?;
        let dtype = Self::from_dlpack(validated(name, &exported.tensor)?.dtype());
        dtype.ok_or_else(|| refusal::<PyTypeError>(name, "has elements of a type that Terrane lacks"))
    }
}

/// Those of `span` elements from the tensor's first, or the complaint.
fn addresses<T>(tensor: &dlpark::TensorRef<'_>, span: usize) -> Result<Range<u64>, String> {
    let data = tensor.data_ptr() as u64;
    let start = data.wrapping_add(tensor.byte_offset());
    if span == 0 {
        return Ok(0..0);
    }
    if !start.is_multiple_of(align_of::<T>() as u64) {
        return Err(format!("is not aligned to {} bytes; pass a copy", align_of::<T>()));
    }
    let end = span.checked_mul(size_of::<T>()).and_then(|bytes| start.checked_add(bytes as u64));
    end.filter(|_| data != 0).map(|end| start..end).ok_or_else(|| "has no memory of its own".to_owned())
}
