//! Loads LLVM's shared library.

use super::api::{self, Api};
use super::exit::{self, Permit};
use super::halt;
use super::locate::{self, OLDEST};
use crate::error::Result;
use crate::sync::lock;
use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::Mutex;

const HOST_BACKEND: &str = if cfg!(target_arch = "aarch64") { "AArch64" } else { "X86" };

/// LLVM 23's loop vectoriser does a conditional division lane by lane. If the result is an index, as in
/// `if wanted { a[i % n] }`, it then gives every lane the first one's. With this option it divides whole vectors, or
/// leaves the loop alone. A conditional load has the same fault, but only at a forced vector width, so never force one.
const WHOLE_DIVISIONS: &CStr = c"-force-widen-divrem-via-masked-intrinsic";
const WHOLE_DIVISIONS_FROM: u32 = 23;

pub(super) struct LlvmLibrary {
    pub api: Api,
    path: PathBuf,
    major: u32,
}

/// The use of LLVM. The process does not exit while there is one, unless it has halted the thread.
pub(crate) struct Llvm {
    pub(super) library: &'static LlvmLibrary,
    _permit: Permit,
}

/// This machine's CPU, in LLVM's terms.
#[derive(Hash)]
pub(crate) struct HostCpu {
    pub name: String,
    pub features: String,
}

/// The LLVM library that compiles kernels. Loads it, if that has not happened yet.
pub fn llvm_path() -> Result<PathBuf> {
    Ok(Llvm::get()?.path().to_owned())
}

impl Llvm {
    pub fn get() -> Result<Self> {
        static LIBRARY: Mutex<Option<&'static LlvmLibrary>> = Mutex::new(None);
        let _permit = Permit::take()?;
        let mut loaded = lock(&LIBRARY);
        let library = match *loaded {
            Some(library) => library,
            None => *loaded.insert(Box::leak(Box::new(LlvmLibrary::find()?))),
        };
        Ok(Self { library, _permit })
    }

    pub fn path(&self) -> &Path {
        &self.library.path
    }

    pub fn major(&self) -> u32 {
        self.library.major
    }

    pub fn host_cpu(&self) -> HostCpu {
        let api = &self.library.api;
        // SAFETY: both functions give a message that is ours to free.
        unsafe {
            HostCpu {
                name: api.take_message((api.host_cpu)()),
                features: api.take_message((api.host_features)()),
            }
        }
    }
}

impl LlvmLibrary {
    fn find() -> Result<Self> {
        let places = locate::places();
        let mut reasons = Vec::new();
        for place in &places {
            let files = place.files();
            if files.is_empty() {
                reasons.push(place.why_empty());
            }
            for file in files {
                match Self::open(&file) {
                    Ok(library) => return Ok(library),
                    Err(reason) => reasons.push(format!("{}: {reason}", file.display())),
                }
            }
        }
        Err(locate::not_found(&places, &reasons))
    }

    fn open(path: &Path) -> Result<Self, String> {
        // SAFETY: the file is one that the user or the toolchain offers as LLVM. It is never closed, so its
        // functions stay valid, and they have the types that llvm-sys gives them.
        unsafe {
            let library = libloading::Library::new(path).map_err(|error| {
                std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
            })?;
            let library = std::mem::ManuallyDrop::new(library);
            let version: api::Version = api::function(&library, "LLVMGetVersion")
                .map_err(|_| format!("it is not LLVM, or is older than LLVM {OLDEST}"))?;
            let mut major = 0;
            version(&mut major, null_mut(), null_mut());
            if major < OLDEST {
                return Err(format!("it is LLVM {major}, which is older than LLVM {OLDEST}"));
            }
            let api = Api::load(&library)?;
            for backend in ["NVPTX", HOST_BACKEND] {
                for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
                    api::function::<unsafe extern "C" fn()>(
                        &library,
                        &format!("LLVMInitialize{backend}{part}"),
                    )?();
                }
            }
            if major >= WHOLE_DIVISIONS_FROM {
                // It passes over an option that it does not know.
                let set_options: api::SetOptions = api::function(&library, "LLVMParseCommandLineOptions")?;
                set_options(2, [c"terrane".as_ptr(), WHOLE_DIVISIONS.as_ptr()].as_ptr(), c"".as_ptr());
            }
            exit::register_handler();
            halt::locate_llvm(version as *const ());
            Ok(Self { api, path: path.to_owned(), major })
        }
    }
}
