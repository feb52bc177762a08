//! The driver's entry points.
//!
//! cudarc's own wrappers panic on a missing library or symbol, and return a closed enum that a newer
//! driver's codes would not fit. So the calls are looked up here, with cudarc's types and a plain code.

use super::discovery::{self, LIBRARY};
use crate::error::{Error, ErrorKind, Result};
use cudarc::driver::sys::{
    CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUevent, CUfunction, CUfunction_attribute, CUgraph,
    CUgraphExec, CUjit_option, CUmemGenericAllocationHandle, CUmemPool_attribute, CUmemoryPool, CUmodule,
    CUstream, CUstreamCaptureMode, CUuserObject,
};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

/// cudarc has it only with some of its features.
type CUlibrary = *mut c_void;

/// A `CUresult`.
pub(super) type DriverStatus = c_uint;

pub(super) const SUCCESS: DriverStatus = 0;
pub(super) const INVALID_VALUE: DriverStatus = 1;
pub(super) const OUT_OF_MEMORY: DriverStatus = 2;
const STUB_LIBRARY: DriverStatus = 34;
const NO_DEVICE: DriverStatus = 100;
pub(super) const NOT_READY: DriverStatus = 600;
pub(super) const CONTEXT_DESTROYED: DriverStatus = 709;
const NOT_SUPPORTED: DriverStatus = 801;
/// The errors after which only a new process can use the GPU.
pub(super) const STICKY: [DriverStatus; 13] =
    [226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];

/// `CUmemLocation`. This and the next three are written out, as cudarc's fields vary with its features.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct MemoryLocation {
    pub kind: c_uint,
    pub device: CUdevice,
}

/// `CUmemPoolProps`, and with its shorter tail `CUmemAllocationProp`.
#[repr(C)]
pub(super) struct MemoryProperties {
    pub kind: c_uint,
    pub handle_types: c_uint,
    pub location: MemoryLocation,
    pub defaults: [u64; 9],
}

/// `CUmemAccessDesc`.
#[repr(C)]
pub(super) struct MemoryAccess {
    pub location: MemoryLocation,
    pub flags: c_uint,
}

/// `CUlaunchConfig`.
#[repr(C)]
pub(super) struct LaunchConfig {
    pub blocks: [c_uint; 3],
    pub threads: [c_uint; 3],
    pub dynamic_shared_bytes: c_uint,
    pub stream: CUstream,
    pub attributes: *const LaunchAttribute,
    pub count: c_uint,
}

/// `CUlaunchAttribute`.
#[repr(C)]
pub(super) struct LaunchAttribute {
    pub id: c_uint,
    pub value: [u64; 8],
}

macro_rules! entry_points {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub(super) struct Driver {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> DriverStatus,)*
        }

        impl Driver {
            /// # Safety
            /// `library` is the CUDA driver.
            unsafe fn find(library: &'static libloading::Library) -> Result<Self> {
                Ok(Self {
                    // SAFETY: the types below are those of cuda.h.
                    $($name: unsafe { crate::symbol::function(library, stringify!($name)) }
                        .ok_or_else(|| too_old(stringify!($name)))?,)*
                })
            }
        }
    };
}

entry_points! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(DriverStatus, *mut *const c_char);
    cuGetErrorString(DriverStatus, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut CUdevice, c_int);
    cuDeviceGetName(*mut c_char, c_int, CUdevice);
    cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
    cuDeviceTotalMem_v2(*mut usize, CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDevicePrimaryCtxRelease_v2(CUdevice);
    cuCtxGetCurrent(*mut CUcontext);
    cuCtxSetCurrent(CUcontext);
    cuCtxGetDevice(*mut CUdevice);
    cuCtxGetId(CUcontext, *mut u64);
    cuCtxSynchronize();
    cuModuleLoadDataEx(*mut CUmodule, *const c_void, c_uint, *mut CUjit_option, *mut *mut c_void);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuModuleUnload(CUmodule);
    cuLibraryLoadData(
        *mut CUlibrary, *const c_void, *mut CUjit_option, *mut *mut c_void, c_uint, *mut c_uint, *mut *mut c_void, c_uint
    );
    cuLibraryGetModule(*mut CUmodule, CUlibrary);
    cuLibraryUnload(CUlibrary);
    cuFuncSetAttribute(CUfunction, CUfunction_attribute, c_int);
    cuLaunchKernel(
        CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream,
        *mut *mut c_void, *mut *mut c_void
    );
    cuLaunchKernelEx(*const LaunchConfig, CUfunction, *mut *mut c_void, *mut *mut c_void);
    cuFuncGetAttribute(*mut c_int, CUfunction_attribute, CUfunction);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, CUfunction, c_int, usize);
    cuOccupancyMaxActiveClusters(*mut c_int, CUfunction, *const LaunchConfig);
    cuTensorMapEncodeTiled(
        *mut c_void, c_uint, c_uint, CUdeviceptr, *const u64, *const u64, *const u32, *const u32,
        c_uint, c_uint, c_uint, c_uint
    );
    cuLaunchHostFunc(CUstream, unsafe extern "C" fn(*mut c_void), *mut c_void);
    cuStreamCreate(*mut CUstream, c_uint);
    cuStreamDestroy_v2(CUstream);
    cuStreamSynchronize(CUstream);
    cuStreamWaitEvent(CUstream, CUevent, c_uint);
    cuStreamBeginCapture_v2(CUstream, CUstreamCaptureMode);
    cuStreamIsCapturing(CUstream, *mut c_uint);
    cuStreamGetCaptureInfo_v2(CUstream, *mut c_uint, *mut u64, *mut CUgraph, *mut *const c_void, *mut usize);
    cuStreamGetId(CUstream, *mut u64);
    cuThreadExchangeStreamCaptureMode(*mut c_uint);
    cuStreamEndCapture(CUstream, *mut CUgraph);
    cuEventCreate(*mut CUevent, c_uint);
    cuEventDestroy_v2(CUevent);
    cuEventRecord(CUevent, CUstream);
    cuEventSynchronize(CUevent);
    cuEventQuery(CUevent);
    cuEventElapsedTime(*mut f32, CUevent, CUevent);
    cuGraphInstantiateWithFlags(*mut CUgraphExec, CUgraph, u64);
    cuGraphLaunch(CUgraphExec, CUstream);
    cuGraphDestroy(CUgraph);
    cuGraphRetainUserObject(CUgraph, CUuserObject, c_uint, c_uint);
    cuUserObjectCreate(*mut CUuserObject, *mut c_void, unsafe extern "C" fn(*mut c_void), c_uint, c_uint);
    cuUserObjectRelease(CUuserObject, c_uint);
    cuGraphExecDestroy(CUgraphExec);
    cuMemcpyAsync(CUdeviceptr, CUdeviceptr, usize, CUstream);
    cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
    cuMemsetD16Async(CUdeviceptr, u16, usize, CUstream);
    cuMemsetD32Async(CUdeviceptr, u32, usize, CUstream);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemAlloc_v2(*mut CUdeviceptr, usize);
    cuMemAllocManaged(*mut CUdeviceptr, usize, c_uint);
    cuMemFree_v2(CUdeviceptr);
    cuMemHostAlloc(*mut CUdeviceptr, usize, c_uint);
    cuMemFreeHost(CUdeviceptr);
    cuMemHostRegister_v2(CUdeviceptr, usize, c_uint);
    cuMemHostUnregister(CUdeviceptr);
    cuMemPrefetchAsync(CUdeviceptr, usize, CUdevice, CUstream);
    cuMemPoolCreate(*mut CUmemoryPool, *const MemoryProperties);
    cuMemPoolDestroy(CUmemoryPool);
    cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, *const u64);
    cuMemPoolTrimTo(CUmemoryPool, usize);
    cuMemAllocFromPoolAsync(*mut CUdeviceptr, usize, CUmemoryPool, CUstream);
    cuMemFreeAsync(CUdeviceptr, CUstream);
    cuMemGetAllocationGranularity(*mut usize, *const MemoryProperties, c_uint);
    cuMemAddressReserve(*mut CUdeviceptr, usize, usize, CUdeviceptr, u64);
    cuMemAddressFree(CUdeviceptr, usize);
    cuMemCreate(*mut CUmemGenericAllocationHandle, usize, *const MemoryProperties, u64);
    cuMemRelease(CUmemGenericAllocationHandle);
    cuMemMap(CUdeviceptr, usize, usize, CUmemGenericAllocationHandle, u64);
    cuMemUnmap(CUdeviceptr, usize);
    cuMemSetAccess(CUdeviceptr, usize, *const MemoryAccess, usize);
}

/// Calls an entry point of `$on.driver()`, and has `$on` turn a failure into an error.
/// An `out` in the first place stands for a pointer to the result.
macro_rules! call {
    ($on:expr, $name:ident(out $(, $argument:expr)*)) => {{
        let mut out = std::mem::zeroed();
        call!($on, $name(&mut out $(, $argument)*)).map(|()| out)
    }};
    ($on:expr, $name:ident($($argument:expr),*)) => {
        match ($on.driver().$name)($($argument),*) {
            $crate::backend::cuda::driver::SUCCESS => Ok(()),
            status => Err($on.error(stringify!($name), status)),
        }
    };
}
pub(super) use call;

fn too_old(symbol: &str) -> Error {
    let message = format!("the NVIDIA driver has no `{symbol}`; Terrane needs one for CUDA 12.0 or newer");
    Error::new(ErrorKind::Unsupported, message)
}

impl Driver {
    /// The initialised driver. The error is [`ErrorKind::NoDevice`] only if there is no driver or no GPU.
    pub fn get() -> Result<&'static Self> {
        static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
        let driver = DRIVER.get_or_init(Self::load);
        driver.as_ref().map_err(Clone::clone).inspect_err(|_| discovery::warn_of_hidden_gpus())
    }

    fn load() -> Result<Self> {
        let library = discovery::open_library()?;
        // SAFETY: the library is the driver, and is never unloaded.
        unsafe {
            // First, so that an old driver on a machine with no GPU is not an error.
            let init = library.get::<unsafe extern "C" fn(c_uint) -> DriverStatus>(b"cuInit\0");
            match init.map_err(|_| too_old("cuInit"))?(0) {
                STUB_LIBRARY => return Err(discovery::no_gpu(&format!("{LIBRARY} is the toolkit's stub"))),
                NO_DEVICE => return Err(discovery::none_visible()),
                _ => {}
            }
            let driver = Self::find(library)?;
            call!(driver, cuInit(0))?;
            if call!(driver, cuDeviceGetCount(out))? == 0 {
                return Err(discovery::none_visible());
            }
            Ok(driver)
        }
    }

    pub fn driver(&self) -> &Self {
        self
    }

    #[cold]
    pub fn error(&self, call: &str, status: DriverStatus) -> Error {
        let text = |describe: unsafe extern "C" fn(DriverStatus, *mut *const c_char) -> DriverStatus| {
            let mut text = std::ptr::null();
            // SAFETY: on success the driver gives a static string.
            unsafe {
                (describe(status, &mut text) == SUCCESS).then(|| CStr::from_ptr(text).to_string_lossy())
            }
        };
        let name = text(self.cuGetErrorName).unwrap_or("an unknown error".into());
        let meaning = text(self.cuGetErrorString).map_or(String::new(), |meaning| format!(": {meaning}"));
        let kind = match status {
            OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            NOT_SUPPORTED => ErrorKind::Unsupported,
            _ => ErrorKind::Driver,
        };
        Error::new(kind, format!("{call} failed with {name} ({status}){meaning}"))
    }
}
