//! What a pass over a tape gives.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::floats::Floats;
use super::kernel::Derived;
use super::marks::{Marks, refusal_error};
use super::saved::Bytes;
use super::shadows::Shadows;
use super::step::{Allocations, Place};
use crate::compiler::{Code, Target};
use crate::device::{Mode, observer};
use crate::error::Result;
use crate::launch::compile_source;
use crate::memory::{DeviceSlice, SliceHandle};
use crate::tree::DeviceCopy;

/// The gradients from a backward pass, or the tangents from a forward one. It outlives its tape.
pub struct Derivatives {
    pub(super) allocations: Arc<Allocations>,
    pub(super) shadows: Shadows,
    pub(super) marks: Marks,
    /// The buffers that a backward pass was seeded at. Absent for a forward one.
    pub(super) results: Option<Vec<SliceHandle<u8>>>,
    pub(super) kernels: Vec<Arc<Derived>>,
}

/// The derivative of one buffer or view, with its type and length. It derefs to a [`DeviceSlice`].
///
/// Each float is the derivative for the float in that place. What lies between them is zero, unless a seed had something
/// there.
pub struct Derivative<T>(SliceHandle<T>);

impl Derivatives {
    /// After a backward pass, the gradient with respect to what a buffer or a view held when the recording began. After
    /// a forward one, the tangent of what it held when the recording ended.
    ///
    /// It is an error if that derivative would pass through something that has none, or if the tape did not follow the
    /// buffer. A fault in the recorded work poisons it.
    pub fn of<T: DeviceCopy>(&self, buffer: &DeviceSlice<T>) -> Result<Derivative<T>> {
        Floats::require(T::__describe)?;
        let claim = buffer.claim(Mode::Read)?;
        if buffer.is_empty() {
            return Ok(Derivative(SliceHandle::new(buffer)));
        }
        let place = self.allocations.require(&claim)?;
        if self.results.is_some() {
            self.allocations.list[place.allocation].require_input()?;
        }
        if let Some(refusal) = self.marks.floats(place.allocation).refusal {
            return Err(refusal_error(refusal));
        }
        observer::with_observer(None, || {
            let memory = self.memory_of(place)?;
            let results = self.results.iter().flatten().map(|result| result.claim(Mode::Read));
            let mut claims = results.collect::<Result<Vec<_>>>()?;
            claims.extend(self.results.is_none().then_some(claim));
            claims.push(memory.handle.claim(Mode::Update)?);
            // SAFETY: there is no work to cover. It passes the results' poison on.
            unsafe { self.shadows.stream.transfer(&claims, &[]) }?;
            Ok(Derivative(memory.handle.cast()))
        })
    }

    fn memory_of(&self, place: Place) -> Result<Bytes> {
        let existing = self.shadows.existing(place);
        if let Some((_, memory)) = existing.as_ref().filter(|(known, _)| *known == place) {
            return Ok(memory.clone());
        }
        let stream = &self.shadows.stream;
        let whole = Bytes::zeros(stream, place.bytes())?;
        if let Some((known, memory)) = existing {
            place.part_for(&whole, known).copy_from(stream, &memory)?;
        }
        Ok(whole)
    }

    /// Compiles the kernels that this pass made of the recorded ones, for a [`Bundle`](crate::Bundle). The tape may have
    /// been on any device.
    ///
    /// Each serves passes like this one: with the same size of block, the same buffers named and seeded, and slices that
    /// the grid covers as well. The kernels of a [`Rule`](super::Rule) are not among them.
    pub fn compile(&self, target: Target) -> Result<Vec<Code>> {
        let derived = self.kernels.iter().filter_map(|kernel| {
            let [x, y, z] = kernel.source.derivative()?.block.map(|size| size as usize);
            Some(compile_source(&kernel.source, target.block((x, y, z))))
        });
        derived.chain(self.shadows.adders.iter().map(|adder| adder.compile(target))).collect()
    }
}

impl fmt::Debug for Derivatives {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Derivatives").field("is_backward", &self.results.is_some()).finish_non_exhaustive()
    }
}

impl<T> Deref for Derivative<T> {
    type Target = DeviceSlice<T>;

    fn deref(&self) -> &DeviceSlice<T> {
        &self.0
    }
}

impl<T> fmt::Debug for Derivative<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
