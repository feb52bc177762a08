//! The tape, its options and its seeds.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::derivatives::Derivatives;
use super::floats::Floats;
use super::marks::{Marks, refusal_error};
use super::pass::Pass;
use super::recorder::Recorder;
use super::saved::Bytes;
use super::shadows::Shadows;
use super::step::{Place, Record};
use crate::device::observer::{self, Observer};
use crate::device::{Mode, Stream, open_recordings};
use crate::error::{Error, Result};
use crate::lang::Float;
use crate::memory::{Buffer, DeviceSlice, SliceHandle};
use crate::tree::{Describe, DeviceCopy};

/// Launches, copies and fills that have run, and whose derivatives can be taken.
///
/// ```
/// use terrane::{Tape, prelude::*};
///
/// #[kernel]
/// fn energy(x: &[f32], total: &mut [f32]) {
///     let i = global_idx().x;
///     if i < x.len() {
///         atomic::add(&mut total[0], x[i] * x[i]);
///     }
/// }
///
/// let device = Device::open()?;
/// let (x, mut total) = (device.upload(&[1.0, 2.0, 3.0])?, device.zeros(1)?);
/// let tape = Tape::record(&device, |on| energy::launch(on, x.len(), &x, &mut total))?;
/// assert_eq!(tape.backward(&total)?.of(&x)?.to_vec()?, [2.0, 4.0, 6.0]);
/// # Ok::<(), terrane::Error>(())
/// ```
pub struct Tape(Record);

/// How a [`Tape`] is to record.
#[derive(Clone)]
#[must_use]
pub struct TapeOptions {
    pub(super) inputs: Vec<SliceHandle<u8>>,
    pub(super) has_checkpoints: bool,
    pub(super) room: usize,
    pub(super) log_entries: Option<usize>,
    /// Why one of the inputs cannot be used.
    error: Option<Error>,
}

/// The weights that a pass over a tape starts from. Each has the type and the length of its buffer.
#[must_use]
pub struct Seeds<'a> {
    record: &'a Record,
    seeds: Result<Vec<Seed>>,
    borrows: PhantomData<&'a [u8]>,
}

struct Seed {
    place: Place,
    buffer: SliceHandle<u8>,
    seed: SliceHandle<u8>,
    element: Describe,
}

impl Tape {
    /// Runs `work`, and records each launch, copy and fill that it queues.
    ///
    /// That is all that this thread does on the device meanwhile. It is also what other threads do on the stream that `work`
    /// is given. A gradient is refused if it may pass through anything else that they do.
    ///
    /// The tape keeps what its derivatives need. Of a buffer that `work` leaves as it is, it makes no copy, so
    /// derivatives must be taken before that is changed.
    pub fn record(on: &impl AsRef<Stream>, work: impl FnOnce(&Stream) -> Result<()>) -> Result<Self> {
        Self::options().record(on, work)
    }

    /// The options of [`Tape::record`], to be changed.
    pub fn options() -> TapeOptions {
        TapeOptions {
            inputs: Vec::new(),
            has_checkpoints: false,
            room: usize::MAX,
            log_entries: None,
            error: None,
        }
    }

    /// Queues the backward pass for a result of one element. It leaves all buffers as they are, and can be repeated.
    pub fn backward<T: Float>(&self, result: &DeviceSlice<T>) -> Result<Derivatives> {
        result.claim(Mode::Read)?;
        if result.len() != 1 {
            let message =
                format!("the result has {} elements: reduce it to one, or use `Tape::seed`", result.len());
            return Err(Error::invalid(message));
        }
        let stream = &self.0.stream;
        // SAFETY: it is filled at once.
        let mut one = observer::with_observer(None, || unsafe { Buffer::uninit(stream, 1) })?;
        observer::with_observer(None, || one.fill(stream, T::ONE))?;
        self.seed(result, &one).backward()
    }

    /// Starts a pass with a weight for each float of a buffer or a view. See [`Seeds`].
    pub fn seed<'a, T: DeviceCopy>(&'a self, buffer: &DeviceSlice<T>, seed: &'a DeviceSlice<T>) -> Seeds<'a> {
        Seeds { record: &self.0, seeds: Ok(Vec::new()), borrows: PhantomData }.seed(buffer, seed)
    }

    /// The most device memory that it has held at one time for saved values, also during its passes. The derivatives
    /// themselves do not count.
    pub fn peak_bytes(&self) -> usize {
        self.0.ledger.peak()
    }
}

impl TapeOptions {
    /// Names a buffer that derivatives will be taken with respect to. If any is named, nothing is saved or computed for
    /// the others.
    pub fn with_respect_to<T>(mut self, buffer: &DeviceSlice<T>) -> Self {
        match buffer.claim(Mode::Read) {
            Ok(claim) => self.inputs.push(SliceHandle::of_claim(&claim)),
            Err(error) => self.error = Some(error),
        }
        self
    }

    /// Says whether to keep only checkpoints, and to run the steps between them again in each pass.
    ///
    /// The memory for saved values then grows with the square root of the number of steps.
    pub fn checkpoints(self, is_on: bool) -> Self {
        Self { has_checkpoints: is_on, ..self }
    }

    /// Limits [`Tape::peak_bytes`]. To need more is an [`OutOfMemory`](crate::ErrorKind::OutOfMemory) error.
    pub fn room(self, bytes: usize) -> Self {
        Self { room: bytes, ..self }
    }

    /// Sets how many results of atomics within loops one launch can log, in all its threads together.
    pub fn log_entries(self, entries: usize) -> Self {
        Self { log_entries: Some(entries), ..self }
    }

    /// As [`Tape::record`].
    pub fn record(self, on: &impl AsRef<Stream>, work: impl FnOnce(&Stream) -> Result<()>) -> Result<Tape> {
        let stream = on.as_ref();
        refuse_nesting("record")?;
        self.error.clone().map_or(Ok(()), Err)?;
        let recorder = Arc::new(Recorder::new(stream, self)?);
        let observer: Arc<dyn Observer> = recorder.clone();
        let observed =
            || observer::with_observer(Some(observer.clone()), || work(&stream.observed_by(&observer)));
        observer::with_listener(recorder.clone(), observed)?;
        recorder.finish().map(Tape)
    }
}

fn refuse_nesting(action: &str) -> Result<()> {
    if observer::of_thread().and_then(Recorder::downcast).is_none() {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "a tape cannot {action} while another records, as there are no second derivatives; do it within a `Rule`, or \
         within `gradient::unrecorded`"
    )))
}

impl<'a> Seeds<'a> {
    /// Adds a seed for another buffer or view. Seeds that overlap are added up.
    pub fn seed<T: DeviceCopy>(self, buffer: &DeviceSlice<T>, seed: &'a DeviceSlice<T>) -> Self {
        let seeds = self.seeds.and_then(|mut seeds| {
            Floats::require(T::__describe)?;
            let claims = [buffer.claim(Mode::Read)?, seed.claim(Mode::Read)?];
            if buffer.len() != seed.len() {
                return Err(Error::invalid(format!(
                    "a seed of {} elements is for a buffer of {}",
                    seed.len(),
                    buffer.len()
                )));
            }
            if buffer.is_empty() {
                return Ok(seeds);
            }
            self.record.stream.context().require_same(claims[1].context, "a seed")?;
            let place = self.record.allocations.require(&claims[0])?;
            let [buffer, seed] = claims.each_ref().map(SliceHandle::of_claim);
            seeds.push(Seed { place, buffer, seed, element: T::__describe });
            Ok(seeds)
        });
        Self { seeds, ..self }
    }

    /// Reverse mode: gives the gradient of the sum of the buffers' final floats, each times its seed.
    pub fn backward(self) -> Result<Derivatives> {
        self.run(true)
    }

    /// Forward mode: gives the derivative of all final contents, as the buffers' first ones move along their seeds.
    pub fn forward(self) -> Result<Derivatives> {
        self.run(false)
    }

    fn run(self, is_backward: bool) -> Result<Derivatives> {
        refuse_nesting("take derivatives")?;
        let record = self.record;
        if open_recordings() > record.open_graphs && !record.stream.is_recording() {
            return Err(Error::invalid(
                "a graph is being recorded, but this pass would run now and not in its replays: record the tape \
                 within the graph too, or take the derivatives before the graph",
            ));
        }
        let seeds = self.seeds?;
        let allocations = &record.allocations.list;
        let is_input =
            |allocation: usize| allocations[allocation].is_input && !allocations[allocation].is_new;
        if !is_backward {
            seeds.iter().try_for_each(|seed| allocations[seed.place.allocation].require_input())?;
        }
        let shadows = Shadows::new(&record.stream, &record.allocations, seeds.iter().map(|seed| seed.place));
        let mut pass =
            Pass { record, is_backward, shadows, marks: Marks::default(), kernels: Default::default() };
        observer::with_observer(None, || {
            for seed in &seeds {
                pass.marks.seed(seed.place.allocation);
                pass.shadows.add(seed.place, Bytes::of(seed.seed.clone()), true, seed.element)?;
            }
            pass.run()?;
            for (number, allocation) in allocations.iter().enumerate() {
                match allocation.memory.strong_count() > 0 && (is_input(number) || !is_backward) {
                    true => pass.shadows.own(number)?,
                    false => pass.shadows.forget(number),
                }
            }
            Ok::<_, Error>(())
        })?;
        let named = (0..allocations.len())
            .filter(|&number| is_backward && record.has_named_inputs && is_input(number));
        if let Some(refusal) = named.into_iter().find_map(|number| pass.marks.floats(number).refusal) {
            return Err(refusal_error(refusal));
        }
        Ok(Derivatives {
            allocations: record.allocations.clone(),
            shadows: pass.shadows,
            marks: pass.marks,
            results: is_backward.then(|| seeds.into_iter().map(|seed| seed.buffer).collect()),
            kernels: pass.kernels.into_values().collect(),
        })
    }
}

impl fmt::Debug for Tape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tape").field("steps", &self.0.steps.len()).finish_non_exhaustive()
    }
}

impl fmt::Debug for TapeOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TapeOptions")
            .field("inputs", &self.inputs)
            .field("checkpoints", &self.has_checkpoints)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Seeds<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Seeds").finish_non_exhaustive()
    }
}
