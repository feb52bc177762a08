//! The devices that calls from Python run on. Each stays open until the process ends.

use crate::error::Failure;
use crate::released::{Released, lock};
use crate::source::{Place, RawStream};
use dlpark::AllocationDeleter;
use pyo3::prelude::*;
use std::collections::VecDeque;
use std::sync::{Mutex, OnceLock};
use terrane::memory::{AdoptedStream, DeviceAllocator};
use terrane::{Device, Event, Result, Stream};

static GPUS: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());
static CPU: OnceLock<Device> = OnceLock::new();
static CHECKER: OnceLock<Device> = OnceLock::new();

pub(crate) struct Gpu {
    pub device: Device,
    pub released: Released,
    /// The arguments of libraries that would reuse their memory too early, each until an event.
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
            Failure::gather(error, || if may_wait { self.device.synchronize() } else { Ok(()) })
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
    let mut used = None;
    let finished_work = |adopted: &AdoptedStream| {
        let stream = used.insert(adopted.as_ref().clone());
        let outcome = work(adopted);
        stream.synchronize().and(outcome)
    };
    // SAFETY: the CPU takes a null stream.
    let outcome = unsafe { device.adopt(std::ptr::null_mut(), finished_work) };
    outcome.map_err(|error| Failure::gather(error, || used.as_ref().map_or(Ok(()), Stream::synchronize)))
}

/// Where a call with no tensor runs: on the device that [`Device::open`] chooses.
pub(crate) fn default_place() -> Result<Place> {
    static PLACE: OnceLock<Result<Place>> = OnceLock::new();
    let choose = || Ok(Device::open()?.properties().ordinal.map_or(Place::Cpu, Place::Gpu));
    PLACE.get_or_init(choose).clone()
}

pub(crate) fn synchronize(py: Python<'_>) -> PyResult<()> {
    for gpu in py.detach(|| lock(&GPUS).clone()) {
        let gather = |error| Failure::gather(error, || gpu.device.synchronize());
        let outcome = py.detach(|| gpu.released.free_all(&gpu.device).map_err(gather));
        gpu.let_go(py);
        outcome.map_err(|failure| failure.into_py_err(py))?;
    }
    // The other streams of these belong to calls that are running, which raise their own faults.
    for stream in [&CPU, &CHECKER].into_iter().filter_map(OnceLock::get).map(Device::as_ref) {
        let gather = |error| Failure::gather(error, || stream.synchronize());
        py.detach(|| stream.synchronize().map_err(gather)).map_err(|failure| failure.into_py_err(py))?;
    }
    Ok(())
}

/// Empties each GPU's pool.
pub(crate) fn trim() -> Result<()> {
    let gpus = lock(&GPUS).clone();
    gpus.iter().try_for_each(|gpu| DeviceAllocator::new(&gpu.device)?.trim())
}
