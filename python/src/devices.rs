//! The devices that calls from Python run on. Each stays open until the process ends.

use crate::error::Failure;
use crate::library::RawStream;
use crate::released::{Released, lock};
use crate::source::Place;
use dlpark::AllocationDeleter;
use pyo3::prelude::*;
use std::collections::VecDeque;
use std::sync::{Mutex, OnceLock, RwLock};
use terrane::memory::{AdoptedStream, DeviceAllocator};
use terrane::{Device, Event, Result, Stream};

static GPUS: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());
static CPU: OnceLock<Device> = OnceLock::new();
static CHECKER: OnceLock<Device> = OnceLock::new();
/// Each call on one of those two holds this shared, so that no other thread takes its faults.
static HOST_CALLS: RwLock<()> = RwLock::new(());

pub(crate) struct Gpu {
    pub device: Device,
    pub released: Released,
    /// JAX's arrays, each until an event that follows its call.
    held: Mutex<VecDeque<(Event, Vec<AllocationDeleter>)>>,
}

impl Gpu {
    pub fn get(ordinal: usize) -> Result<&'static Self> {
        let mut gpus = lock(&GPUS);
        if let Some(gpu) = gpus.iter().find(|gpu| gpu.device.properties().ordinal == Some(ordinal)) {
            return Ok(gpu);
        }
        let device = Device::cuda(ordinal)?;
        let gpu = Box::leak(Box::new(Self { device, released: Released::default(), held: Mutex::default() }));
        gpus.push(gpu);
        Ok(gpu)
    }

    /// Runs `work` on another library's stream, unless an earlier call's work has failed by now.
    ///
    /// # Safety
    /// The stream is a default one of this GPU, or one that a library has named during this call from Python.
    pub unsafe fn run<R>(
        &self,
        stream: RawStream,
        work: impl FnOnce(&AdoptedStream) -> Result<R>,
    ) -> Result<R, Failure> {
        let mut may_wait = false;
        let checked_work = |stream: &AdoptedStream| {
            may_wait = !stream.is_capturing();
            if may_wait {
                self.device.check_faults()?;
                self.released.free_on(stream)?;
            }
            work(stream)
        };
        // SAFETY: the caller's promise. Libraries use the primary context, and keep their current stream alive.
        let outcome = unsafe { self.device.adopt(stream.handle(), checked_work) };
        outcome.map_err(|error| {
            Failure::gather(error, || if may_wait { self.device.check_faults() } else { Ok(()) })
        })
    }

    pub fn hold(&self, until: Event, tensors: Vec<AllocationDeleter>) {
        lock(&self.held).push_back((until, tensors));
    }

    /// Lets go of the arguments whose calls have ended. Their libraries' deleters may need the GIL.
    pub fn let_go(&self, _py: Python<'_>) {
        // An error means that the context is lost, so that nothing runs any more.
        let next = || lock(&self.held).pop_front_if(|(until, _)| until.is_done().unwrap_or(true));
        std::iter::from_fn(next).for_each(drop);
    }
}

/// The checker if `TERRANE_DEVICE` names it, and else the CPU.
pub(crate) fn host() -> Result<&'static Device> {
    let wants_checker = std::env::var_os("TERRANE_DEVICE").is_some_and(|name| name == "checker");
    let known = if wants_checker { &CHECKER } else { &CPU };
    if let Some(device) = known.get() {
        return Ok(device);
    }
    let device = if wants_checker { Device::checker() } else { Device::cpu() }?;
    Ok(known.get_or_init(|| device))
}

/// Runs `work` on the CPU or the checker, and waits for it. Each call has a stream of its own, and so its own faults.
pub(crate) fn run_on_host<R>(
    device: &Device,
    work: impl FnOnce(&AdoptedStream) -> Result<R>,
) -> Result<R, Failure> {
    let running = HOST_CALLS.read();
    let mut used = None;
    let finished_work = |adopted: &AdoptedStream| {
        let stream = used.insert(adopted.as_ref().clone());
        let outcome = work(adopted);
        stream.synchronize().and(outcome)
    };
    // SAFETY: the CPU takes a null stream.
    let outcome = unsafe { device.adopt(std::ptr::null_mut(), finished_work) };
    let next_fault = || used.as_ref().map_or(Ok(()), Stream::synchronize);
    let outcome = outcome.map_err(|error| Failure::gather(error, next_fault));
    drop(running);
    Failure::both(outcome, stray_faults(device, Device::check_faults))
}

/// The faults of the streams that calls on the host made for themselves, unless a call is running.
fn stray_faults(device: &Device, find: fn(&Device) -> Result<()>) -> Result<(), Failure> {
    let Ok(_alone) = HOST_CALLS.try_write() else { return Ok(()) };
    find(device).map_err(|error| Failure::gather(error, || device.check_faults()))
}

/// Where a call with no tensor runs: on the device that [`Device::open`] chooses.
pub(crate) fn default_place() -> Result<Place> {
    // It stays open, as closing it would wait, which spoils a capture.
    static OPENED: OnceLock<Result<Device>> = OnceLock::new();
    let device = OPENED.get_or_init(Device::open).as_ref().map_err(Clone::clone)?;
    Ok(device.properties().ordinal.map_or(Place::Cpu, Place::Gpu))
}

pub(crate) fn synchronize(py: Python<'_>) -> PyResult<()> {
    for gpu in py.detach(|| lock(&GPUS).clone()) {
        let gather = |error| Failure::gather(error, || gpu.device.check_faults());
        let outcome = py.detach(|| gpu.released.free_all(&gpu.device).map_err(gather));
        gpu.let_go(py);
        outcome.map_err(|failure| failure.into_py_err(py))?;
    }
    for device in [&CPU, &CHECKER].into_iter().filter_map(OnceLock::get) {
        py.detach(|| stray_faults(device, Device::synchronize)).map_err(|failure| failure.into_py_err(py))?;
    }
    Ok(())
}

/// Empties each GPU's pool.
pub(crate) fn trim() -> Result<()> {
    let gpus = lock(&GPUS).clone();
    gpus.iter().try_for_each(|gpu| DeviceAllocator::new(&gpu.device)?.trim())
}
