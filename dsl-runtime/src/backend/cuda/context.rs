//! A GPU's primary context: opening it, making it current, and noticing that it is lost.

use super::capture::RELAXED;
use super::driver::{CONTEXT_DESTROYED, Driver, DriverStatus, STICKY, SUCCESS, call};
use super::epoch::{Epoch, Memo};
use crate::backend::{Properties, callback};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;
use cudarc::driver::sys::{CUcontext, CUdevice, CUdevice_attribute::*};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

static EPOCH: Epoch = Epoch::new(super::AtomicU64::new(0));

/// The devices that have had a sticky error, with that error. It outlasts their contexts.
static UNUSABLE: Mutex<Vec<(CUdevice, Error)>> = Mutex::new(Vec::new());

thread_local! {
    /// The device of the context that is current, by its address.
    static DEVICE_OF: Memo<CUcontext, CUdevice> = const { Memo::new() };
    /// The unique id of the context that this thread binds for each device, by its address.
    static BOUND: [Memo<CUcontext, u64>; 16] = const { [const { Memo::new() }; 16] };
}

/// One retain of a primary context, which other libraries in the process share.
pub(super) struct CudaContext {
    driver: &'static Driver,
    pub device: CUdevice,
    pub properties: Properties,
    address: usize,
    id: u64,
    lost: OnceLock<Error>,
    /// Whether another library may be capturing a graph, which no call of ours must spoil.
    relaxes_calls: AtomicBool,
}

/// Keeps a context current, and then gives the thread back the one that it had.
pub(super) struct Bound {
    driver: &'static Driver,
    previous: CUcontext,
    /// The thread's capture mode, if it has been relaxed.
    previous_mode: Option<u32>,
}

pub(crate) fn count() -> Result<usize> {
    let driver = Driver::get()?;
    // SAFETY: a query into a local.
    Ok(unsafe { call!(driver, cuDeviceGetCount(out)) }? as usize)
}

fn device(ordinal: usize) -> Result<CUdevice> {
    let driver = Driver::get()?;
    let count = count()?;
    if ordinal >= count {
        let message = format!("there is no GPU cuda:{ordinal}; the driver found {count}");
        return Err(Error::new(ErrorKind::NoDevice, message));
    }
    // SAFETY: a query into a local.
    unsafe { call!(driver, cuDeviceGet(out, ordinal as i32)) }
}

/// Describes a GPU without making a context on it.
pub(crate) fn properties(ordinal: usize) -> Result<Properties> {
    let driver = Driver::get()?;
    let device = device(ordinal)?;
    // SAFETY: queries into locals. The name's last byte stays zero.
    unsafe {
        let number =
            |attribute| call!(driver, cuDeviceGetAttribute(out, attribute, device)).map(|n| n as u32);
        let size = |attribute| number(attribute).map(|n| n as usize);
        let mut name = [0; 256];
        call!(driver, cuDeviceGetName(name.as_mut_ptr(), 255, device))?;
        let version = call!(driver, cuDriverGetVersion(out))? as u32;
        Ok(Properties {
            ordinal: Some(ordinal),
            name: std::ffi::CStr::from_ptr(name.as_ptr()).to_string_lossy().into_owned(),
            capability: Some((
                number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                number(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            )),
            driver_version: Some((version / 1000, version % 1000 / 10)),
            memory_bytes: call!(driver, cuDeviceTotalMem_v2(out, device))?,
            multiprocessors: size(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            threads_per_multiprocessor: size(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            shared_bytes_per_block: size(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            pools: number(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
            concurrent_managed: number(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)? != 0,
            is_checker: false,
            sees_registered: number(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM)? != 0,
        })
    }
}

impl CudaContext {
    pub fn retain(ordinal: usize, properties: Properties) -> Result<Self> {
        let driver = Driver::get()?;
        let device = device(ordinal)?;
        if let Some((_, error)) = lock(&UNUSABLE).iter().find(|(unusable, _)| *unusable == device) {
            return Err(error.clone());
        }
        let mut address = std::ptr::null_mut();
        // SAFETY: `Drop` balances the retain.
        let status = unsafe { (driver.cuDevicePrimaryCtxRetain)(&mut address, device) };
        if status != SUCCESS {
            let error = driver.error("cuDevicePrimaryCtxRetain", status);
            return Err(if STICKY.contains(&status) { lost_for_good(&properties, &error) } else { error });
        }
        let mut context = Self {
            driver,
            device,
            properties,
            address: address as usize,
            id: 0,
            lost: OnceLock::new(),
            relaxes_calls: false.into(),
        };
        context.id = context.driver_id(address)?;
        Ok(context)
    }

    pub fn driver(&self) -> &Driver {
        self.driver
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |lost| Err(lost.clone()))
    }

    #[cold]
    pub fn error(&self, call: &str, status: DriverStatus) -> Error {
        let error = self.driver.error(call, status);
        if status == CONTEXT_DESTROYED {
            EPOCH.change(|| {});
            return self.lose_to_reset();
        }
        if !STICKY.contains(&status) {
            return error;
        }
        let lose = || {
            let lost = lost_for_good(&self.properties, &error);
            lock(&UNUSABLE).push((self.device, lost.clone()));
            lost
        };
        self.lost.get_or_init(lose).clone()
    }

    fn lose_to_reset(&self) -> Error {
        let message = format!(
            "the context of {} is lost: other code in the process reset it; \
             drop its handles and buffers, and open the device again",
            self.properties
        );
        self.lost.get_or_init(|| Error::new(ErrorKind::ContextLost, message)).clone()
    }

    /// Makes this context current. The driver is asked each time, as other code may have switched it.
    #[inline(always)]
    pub fn bind(&self) -> Result<Bound> {
        self.check()?;
        callback::refuse_inside()?;
        let ours = self.address as CUcontext;
        let epoch = &EPOCH;
        let mut bound = Bound { driver: self.driver, previous: std::ptr::null_mut(), previous_mode: None };
        // SAFETY: queries into locals, and the context is retained.
        unsafe {
            let current: CUcontext = call!(self, cuCtxGetCurrent(out))?;
            if current != ours {
                call!(self, cuCtxSetCurrent(ours))?;
                bound.previous = current;
            }
            let device = DEVICE_OF.with(|memo| memo.get(epoch, ours, || call!(self, cuCtxGetDevice(out))))?;
            let id = BOUND.with(|memos| {
                memos[device as usize % memos.len()].get(epoch, ours, || self.driver_id(ours))
            })?;
            if (device, id) != (self.device, self.id) {
                return Err(self.lose_to_reset());
            }
        }
        if self.relaxes_calls.load(Relaxed) {
            bound.relax(self)?;
        }
        Ok(bound)
    }

    /// Has [`CudaContext::bind`] also put the thread into the relaxed capture mode, from now on.
    pub fn relax_calls(&self) {
        self.relaxes_calls.store(true, Relaxed);
    }

    fn driver_id(&self, context: CUcontext) -> Result<u64> {
        let mut id = 0;
        // SAFETY: a query into a local.
        unsafe { call!(self, cuCtxGetId(context, &mut id)) }.map(|()| id)
    }
}

fn lost_for_good(properties: &Properties, cause: &Error) -> Error {
    let message =
        format!("the context of {properties} is lost: {cause}; the process has to restart to use this GPU");
    Error::new(ErrorKind::ContextLost, message)
}

impl Drop for CudaContext {
    fn drop(&mut self) {
        // SAFETY: balances the retain in `CudaContext::retain`.
        EPOCH.change(|| _ = unsafe { (self.driver.cuDevicePrimaryCtxRelease_v2)(self.device) });
    }
}

impl Bound {
    /// Puts the thread into the relaxed capture mode, until this is dropped.
    #[inline]
    pub fn relax(&mut self, context: &CudaContext) -> Result<()> {
        if self.previous_mode.is_none() {
            let exchanged = exchange_capture_mode(self.driver, RELAXED);
            let failed = |status| context.error("cuThreadExchangeStreamCaptureMode", status);
            self.previous_mode = Some(exchanged.map_err(failed)?);
        }
        Ok(())
    }
}

/// Gives the mode that this thread had. It borrows no [`Bound`], so that a launch can keep that in registers.
#[cold]
fn exchange_capture_mode(driver: &Driver, mut mode: u32) -> Result<u32, DriverStatus> {
    // SAFETY: it swaps this thread's mode with a local.
    let status = unsafe { (driver.cuThreadExchangeStreamCaptureMode)(&mut mode) };
    if status == SUCCESS { Ok(mode) } else { Err(status) }
}

impl Drop for Bound {
    #[inline]
    fn drop(&mut self) {
        if let Some(mode) = self.previous_mode {
            _ = exchange_capture_mode(self.driver, mode);
        }
        if !self.previous.is_null() {
            // SAFETY: it was current a moment ago.
            unsafe { (self.driver.cuCtxSetCurrent)(self.previous) };
        }
    }
}
