//! One call from Python: the checks on its arguments, and the running of its work.

use crate::devices::{self, Gpu};
use crate::element::{Dtype, Element};
use crate::error::{Failure, refusal};
use crate::layout::{Geometry, Layout};
use crate::pytorch;
use crate::source::{Exported, Place, RawStream, Source, validated};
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
    stream: Option<(RawStream, &'static str)>,
    extents: SmallVec<[Extent; 8]>,
    /// The tensors whose libraries work in the order of the call's stream.
    ordered: SmallVec<[AllocationDeleter; 8]>,
    /// The others on a GPU. Their libraries do not know when the call's work ends.
    unordered: Vec<AllocationDeleter>,
    writes_unordered: bool,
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
            stream: None,
            extents: SmallVec::new(),
            ordered: SmallVec::new(),
            unordered: Vec::new(),
            writes_unordered: false,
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
            let (stream, first) = *self.stream.get_or_insert((own, name));
            if own != stream {
                let complaint = format!("is of a library whose current stream is not that of '{first}'");
                return Err(refusal::<PyValueError>(name, complaint));
            }
        }
        Ok(source)
    }

    fn stream(&self) -> RawStream {
        self.stream.map_or(RawStream::LEGACY, |(stream, _)| stream)
    }

    pub(crate) fn import<T: Element, L: Layout>(
        &mut self,
        source: Source<'py>,
        is_written: bool,
    ) -> PyResult<Checked> {
        let name = source.name;
        let is_ordered = source.place == Place::Cpu || source.stream.is_some();
        if pytorch::is_tensor(&source.object)? {
            pytorch::require_resolved(
                name,
                &source.object,
                matches!(T::DTYPE, Dtype::Complex64 | Dtype::Complex128),
            )?;
            if is_written {
                pytorch::require_unrecorded(name, &source.object)?;
                self.versioned.push(source.object.clone());
            }
        }
        let Exported { tensor, dtype, read_only } = source.export(self.stream())?;
        if dtype != Some(T::DTYPE) {
            let found = dtype.map_or("a type that Terrane lacks".to_owned(), |dtype| dtype.to_string());
            return Err(refusal::<PyTypeError>(name, format!("must hold {}, not {found}", T::DTYPE)));
        }
        if let Some(reason) = read_only.filter(|_| is_written) {
            return Err(refusal::<PyValueError>(name, format!("is written, but {reason}")));
        }
        let described = validated(name, &tensor)?;
        let geometry = Geometry::accept::<L>(described.shape(), described.strides(), is_written)
            .map_err(|complaint| refusal::<PyValueError>(name, complaint))?;
        let addresses = addresses::<T>(&described, geometry.span)
            .map_err(|complaint| refusal::<PyValueError>(name, complaint))?;
        let address = addresses.start;
        self.add_extent(Extent { name, addresses, is_written })?;
        if is_ordered {
            self.ordered.push(tensor.into_deleter());
        } else {
            self.unordered.push(tensor.into_deleter());
            self.writes_unordered |= is_written;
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
        self.versioned.iter().try_for_each(pytorch::note_write)?;
        let place = self.place.map(|(place, _)| place);
        let stream = self.stream();
        let writes_unordered = self.writes_unordered;
        let unordered = &mut self.unordered;
        let mut used_gpu = None;
        let outcome: Result<R, Failure> =
            self.py.detach(|| match place.map_or_else(devices::default_place, Ok)? {
                Place::Cpu => devices::run_on_host(devices::host()?, work),
                Place::Gpu(ordinal) => {
                    let gpu = *used_gpu.insert(Gpu::get(ordinal)?);
                    let guarded_work = |stream: &AdoptedStream| {
                        let outcome = catch_unwind(AssertUnwindSafe(|| work(stream)));
                        let guarded = guard_unordered(gpu, stream, unordered, writes_unordered);
                        guarded.and(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
                    };
                    // SAFETY: it is the legacy stream, or the current one of an argument's library.
                    unsafe { gpu.run(stream, guarded_work) }
                }
            });
        used_gpu.inspect(|gpu| gpu.let_go(self.py));
        outcome.map_err(|failure| failure.into_py_err(self.py))
    }
}

/// Keeps libraries that know nothing of the stream from reading too early, or from reusing memory too early.
fn guard_unordered(
    gpu: &Gpu,
    stream: &AdoptedStream,
    tensors: &mut Vec<AllocationDeleter>,
    is_any_written: bool,
) -> Result<()> {
    if tensors.is_empty() || stream.is_capturing() {
        return Ok(());
    }
    if is_any_written {
        return stream.as_ref().synchronize();
    }
    gpu.hold(stream.as_ref().event()?, std::mem::take(tensors));
    Ok(())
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
