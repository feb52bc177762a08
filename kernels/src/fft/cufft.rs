//! Finds cuFFT when it is first needed, and names its errors.

use libloading::Library;
use std::ffi::{OsString, c_int, c_void};
use std::fmt::Display;
use std::sync::OnceLock;
use terrane::{Error, ErrorKind, Result};

const SETTING: &str = "TERRANE_CUFFT";
/// Those of CUDA 13 and CUDA 12.
const NAMES: [&str; 2] = ["libcufft.so.12", "libcufft.so.11"];
const TOOLKIT: &str = "/usr/local/cuda/lib64";

pub(super) type Handle = c_int;
type Status = c_int;
type Execute = unsafe extern "C" fn(Handle, u64, u64, c_int) -> Status;
type Extents = *mut i64;
type MakePlan = unsafe extern "C" fn(
    Handle,
    c_int,
    Extents,
    Extents,
    i64,
    i64,
    Extents,
    i64,
    i64,
    c_int,
    i64,
    *mut usize,
) -> Status;

pub(super) struct Cufft {
    pub create: unsafe extern "C" fn(*mut Handle) -> Status,
    pub set_auto_allocation: unsafe extern "C" fn(Handle, c_int) -> Status,
    pub make_plan: MakePlan,
    pub set_stream: unsafe extern "C" fn(Handle, *mut c_void) -> Status,
    pub set_work_area: unsafe extern "C" fn(Handle, u64) -> Status,
    pub execute_single: Execute,
    pub execute_double: Execute,
    pub destroy: unsafe extern "C" fn(Handle) -> Status,
    _library: Library,
}

impl Cufft {
    pub const C2C: c_int = 0x29;
    pub const Z2Z: c_int = 0x69;

    /// Once found, it is never unloaded. A failure is not remembered.
    pub fn get() -> Result<&'static Self> {
        static LOADED: OnceLock<Cufft> = OnceLock::new();
        if let Some(cufft) = LOADED.get() {
            return Ok(cufft);
        }
        let found = Self::first_of(match std::env::var_os(SETTING) {
            Some(file) => vec![file],
            None => {
                let in_toolkit = NAMES.map(|name| format!("{TOOLKIT}/{name}").into());
                NAMES.map(OsString::from).into_iter().chain(in_toolkit).collect()
            }
        })?;
        Ok(LOADED.get_or_init(|| found))
    }

    fn first_of(files: Vec<OsString>) -> Result<Self> {
        let mut tried = String::new();
        for file in files {
            match Self::load(&file) {
                Ok(cufft) => return Ok(cufft),
                Err(error) => {
                    let cause = std::error::Error::source(&error).map(ToString::to_string);
                    tried +=
                        &format!("\n  {}", cause.unwrap_or_else(|| format!("{}: {error}", file.display())));
                }
            }
        }
        let message = format!(
            "an FFT on a GPU needs cuFFT, which was not found:{tried}\nInstall the CUDA toolkit, or run `pip \
             install nvidia-cufft` (`nvidia-cufft-cu12` for a CUDA 12 driver) and set {SETTING} to its libcufft.so.*"
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    fn load(file: &OsString) -> Result<Self, libloading::Error> {
        // SAFETY: a library of this name is cuFFT, whose header declares these functions with these types.
        unsafe {
            let library = Library::new(file)?;
            Ok(Self {
                create: *library.get("cufftCreate")?,
                set_auto_allocation: *library.get("cufftSetAutoAllocation")?,
                make_plan: *library.get("cufftMakePlanMany64")?,
                set_stream: *library.get("cufftSetStream")?,
                set_work_area: *library.get("cufftSetWorkArea")?,
                execute_single: *library.get("cufftExecC2C")?,
                execute_double: *library.get("cufftExecZ2Z")?,
                destroy: *library.get("cufftDestroy")?,
                _library: library,
            })
        }
    }
}

pub(super) fn check(action: impl Display, status: Status) -> Result<()> {
    let (kind, cause) = match status {
        0 => return Ok(()),
        2 => (ErrorKind::OutOfMemory, "there is not enough memory"),
        5 => (ErrorKind::Driver, "an internal error; this cuFFT may be newer than the driver"),
        6 => (ErrorKind::Driver, "its kernel could not be launched"),
        7 => (ErrorKind::Driver, "it could not start; this cuFFT may be newer than the driver"),
        8 | 14 | 16 => (ErrorKind::Unsupported, "it has no transform of this size"),
        17 => (ErrorKind::Unsupported, "a library that it needs, such as nvJitLink, is missing"),
        _ => (ErrorKind::Driver, "see `cufftResult` in cufft.h"),
    };
    Err(Error::new(kind, format!("cuFFT failed with status {status} in {action}: {cause}")))
}

#[test]
fn a_missing_library_says_where_it_was_sought_and_how_to_get_it() {
    let error = Cufft::first_of(vec!["/nowhere/libcufft.so".into(), "libc.so.6".into()]).err().unwrap();
    let parts = ["/nowhere/libcufft.so", "cufftCreate", "pip install nvidia-cufft", SETTING];
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}
