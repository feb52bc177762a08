//! LLVM, loaded when it is first needed and never closed.
//!
//! Every call into it is made with a [`Permit`], and each compile has a context of its own.

mod api;
pub(super) mod exit;
mod halt;
mod isolate;
mod jit;
mod link;
mod locate;
mod symbols;

pub(super) use jit::Loaded;
pub(super) use link::Symbol;
pub(super) use locate::identity;

use super::emit::{GPU_TRIPLE, HOST_TRIPLE};
use super::input::Architecture;
use crate::error::{Error, ErrorKind, Result};
use api::{Api, Owned};
use exit::Permit;
use llvm_sys::analysis::LLVMVerifierFailureAction::LLVMReturnStatusAction;
use llvm_sys::prelude::{LLVMContextRef, LLVMDiagnosticInfoRef, LLVMModuleRef};
use llvm_sys::target_machine::{
    LLVMCodeGenFileType, LLVMCodeGenOptLevel, LLVMCodeModel, LLVMOpaqueTargetMachine, LLVMRelocMode,
};
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::{Mutex, Once, PoisonError};

const OLDEST: u32 = 19;

const HOST_BACKEND: &str = if cfg!(target_arch = "aarch64") { "AArch64" } else { "X86" };

const PASSES: &CStr = c"default<O3>";
const LEAST_PASSES: &CStr = c"always-inline,globaldce";
/// Part of the disk cache's key: change it with anything that is asked of LLVM here.
pub(super) const OPTIONS: &str = "O3, PIC, vectorised on the CPU, divisions whole";

/// LLVM 23's loop vectoriser does a conditional division lane by lane. If the result is an index, as in
/// `if wanted { a[i % n] }`, it then gives every lane the first one's. With this option it divides whole vectors, or
/// leaves the loop alone. A conditional load has the same fault, but only at a forced vector width, so never force one.
const WHOLE_DIVISIONS: &CStr = c"-force-widen-divrem-via-masked-intrinsic";
const WHOLE_DIVISIONS_FROM: u32 = 23;

struct Library {
    api: Api,
    path: PathBuf,
    major: u32,
}

/// The use of LLVM. The process does not exit while there is one, unless it has halted the thread.
pub(super) struct Llvm {
    library: &'static Library,
    _permit: Permit,
}

/// A kernel's module.
pub(super) struct Input<'a> {
    pub name: &'a str,
    pub ir: &'a str,
    /// The modules to link, in order. Present, even if empty, when the kernel calls anything by name.
    pub outside: Option<Vec<&'a [u8]>>,
    /// False only in a test mode.
    pub optimises: bool,
}

/// What a module became.
pub(super) struct Output {
    pub code: Vec<u8>,
    /// The IR after LLVM's passes, if it was asked for.
    pub optimised: Option<String>,
}

impl Llvm {
    pub fn get() -> Result<Self> {
        static LIBRARY: Mutex<Option<&'static Library>> = Mutex::new(None);
        let _permit = Permit::take()?;
        let mut loaded = LIBRARY.lock().unwrap_or_else(PoisonError::into_inner);
        let library = match *loaded {
            Some(library) => library,
            None => *loaded.insert(Box::leak(Box::new(Library::find()?))),
        };
        Ok(Self { library, _permit })
    }

    pub fn path(&self) -> &Path {
        &self.library.path
    }

    pub fn major(&self) -> u32 {
        self.library.major
    }

    /// The CPU's name and features.
    pub fn host(&self) -> [String; 2] {
        let api = &self.library.api;
        // SAFETY: both functions give a message that is ours to free.
        [api.host_cpu, api.host_features].map(|ask| unsafe { api.take_message(ask()) })
    }

    /// Compiles NVVM IR to PTX. The architecture must be one that this version knows.
    pub fn ptx(&self, input: Input, architecture: Architecture, keep_optimised: bool) -> Result<Output> {
        let Architecture { capability, ptx, specific, .. } = architecture;
        let processor = format!("sm_{capability}{}", if specific { "a" } else { "" });
        Job::new(&self.library.api, true, keep_optimised)
            .compile(&input, [GPU_TRIPLE, &processor, &format!("+ptx{ptx}")])
    }

    /// Compiles host IR to an object file for this CPU.
    pub fn object(&self, input: Input, keep_optimised: bool) -> Result<Output> {
        let [cpu, features] = self.host();
        Job::new(&self.library.api, false, keep_optimised).compile(&input, [HOST_TRIPLE, &cpu, &features])
    }
}

fn bug(message: String) -> Error {
    if message.contains("constraint 'n'") {
        return Error::new(
            ErrorKind::Compile,
            "a `const` operand of `ptx!` is not known when the kernel is compiled",
        );
    }
    Error::new(
        ErrorKind::Internal,
        format!("a bug in Terrane: LLVM refused its code: {}", message.trim_end()),
    )
}

impl Library {
    fn find() -> Result<Self> {
        let (places, mut reasons) = (locate::places(), Vec::new());
        for place in &places {
            let files = place.files();
            reasons.extend(files.is_empty().then(|| place.emptiness()));
            for file in files {
                match Self::open(&file) {
                    Ok(library) => return Ok(library),
                    Err(reason) => reasons.push(format!("{}: {reason}", file.display())),
                }
            }
        }
        Err(locate::nowhere(&places, &reasons))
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

/// One module's way through LLVM.
struct Job<'a> {
    api: &'a Api,
    is_gpu: bool,
    keep_optimised: bool,
    /// What LLVM has reported. Without a handler it would end the process.
    errors: RefCell<Vec<String>>,
}

extern "C" fn diagnose(diagnostic: LLVMDiagnosticInfoRef, job: *mut c_void) {
    // SAFETY: `Job::run` passes itself, and outlives the context. The description is ours to free.
    unsafe {
        let job = &*job.cast::<Job>();
        if (job.api.severity)(diagnostic) == llvm_sys::LLVMDiagnosticSeverity::LLVMDSError {
            job.errors.borrow_mut().push(job.api.take_message((job.api.describe)(diagnostic)));
        }
    }
}

impl<'a> Job<'a> {
    fn new(api: &'a Api, is_gpu: bool, keep_optimised: bool) -> Self {
        Self { api, is_gpu, keep_optimised, errors: RefCell::default() }
    }

    /// `target` is a triple, a processor and its features.
    fn compile(&self, input: &Input, target: [&str; 3]) -> Result<Output> {
        if input.outside.is_some() {
            return self.run_apart(input, target);
        }
        exit::compiling(|| {
            let _compiling = isolate::keep_from_forking();
            self.run(input, target).map_err(bug)
        })
    }

    /// # Safety
    /// The context is dropped before `self` is moved or dropped.
    unsafe fn context(&self) -> Owned<llvm_sys::LLVMContext> {
        // SAFETY: the context is new, and its handler's argument outlives it.
        unsafe {
            let context = Owned::new((self.api.create_context)(), self.api.dispose_context);
            (self.api.set_handler)(context.raw, Some(diagnose), std::ptr::from_ref(self).cast_mut().cast());
            context
        }
    }

    fn run(&self, input: &Input, target: [&str; 3]) -> Result<Output, String> {
        static FIRST: [Once; 2] = [Once::new(), Once::new()];
        let api = self.api;
        let machine = self.machine(target, input.optimises)?;
        // SAFETY: the context owns the module, and is dropped after their last use and before `self`.
        let output = unsafe {
            let context = self.context();
            let module = self.parse(context.raw, input.ir.as_bytes())?;
            self.link(context.raw, module, input.outside.as_deref().unwrap_or_default())?;
            self.optimise(module, &machine, if input.optimises { PASSES } else { LEAST_PASSES })?;
            input.outside.iter().try_for_each(|_| self.require_complete(module))?;
            let optimised = self.keep_optimised.then(|| api.take_message((api.print_module)(module)));
            Output { optimised, code: self.emit(module, &machine)? }
        };
        FIRST[usize::from(self.is_gpu)].call_once(exit::register_handler);
        let errors = self.errors.take();
        if errors.is_empty() { Ok(output) } else { Err(errors.join("; ")) }
    }

    fn machine(&self, target: [&str; 3], optimises: bool) -> Result<Owned<LLVMOpaqueTargetMachine>, String> {
        let [triple, processor, features] = target.map(|text| CString::new(text).unwrap_or_default());
        let (mut target, mut message) = (null_mut(), null_mut());
        // SAFETY: the strings outlive the calls, and the target is used only if it was found.
        unsafe {
            if (self.api.target)(triple.as_ptr(), &mut target, &mut message) != 0 {
                return Err(self.api.take_message(message));
            }
            let machine = (self.api.create_machine)(
                target,
                triple.as_ptr(),
                processor.as_ptr(),
                features.as_ptr(),
                match optimises {
                    true => LLVMCodeGenOptLevel::LLVMCodeGenLevelAggressive,
                    false => LLVMCodeGenOptLevel::LLVMCodeGenLevelNone,
                },
                LLVMRelocMode::LLVMRelocPIC,
                LLVMCodeModel::LLVMCodeModelDefault,
            );
            Ok(Owned::new(machine, self.api.dispose_machine))
        }
    }

    /// Parses and verifies a module of text or bitcode.
    ///
    /// # Safety
    /// The context is alive.
    unsafe fn parse(&self, context: LLVMContextRef, ir: &[u8]) -> Result<LLVMModuleRef, String> {
        let (api, mut module, mut message) = (self.api, null_mut(), null_mut());
        // SAFETY: the buffer is freed once, by us or by the parser, and so is each message.
        unsafe {
            let buffer = api.buffer(ir);
            let _ours = (!api.parse_takes_buffer).then(|| Owned::new(buffer, api.dispose_buffer));
            let failed = (api.parse)(context, buffer, &mut module, &mut message) != 0
                || (api.verify)(module, LLVMReturnStatusAction, &mut message) != 0;
            let message = api.take_message(message);
            if failed { Err(message) } else { Ok(module) }
        }
    }

    /// # Safety
    /// The module is alive and verified.
    unsafe fn optimise(
        &self,
        module: LLVMModuleRef,
        machine: &Owned<LLVMOpaqueTargetMachine>,
        passes: &CStr,
    ) -> Result<(), String> {
        let api = self.api;
        // SAFETY: the options are freed once, after their last use.
        unsafe {
            let options = Owned::new((api.create_options)(), api.dispose_options);
            for set in [api.vectorise_loops, api.interleave_loops, api.vectorise_blocks] {
                set(options.raw, (!self.is_gpu).into());
            }
            api.check((api.run_passes)(module, passes.as_ptr(), machine.raw, options.raw))
        }
    }

    /// # Safety
    /// The module is alive and verified.
    unsafe fn emit(
        &self,
        module: LLVMModuleRef,
        machine: &Owned<LLVMOpaqueTargetMachine>,
    ) -> Result<Vec<u8>, String> {
        let (api, mut buffer, mut message) = (self.api, null_mut(), null_mut());
        let kind = if self.is_gpu {
            LLVMCodeGenFileType::LLVMAssemblyFile
        } else {
            LLVMCodeGenFileType::LLVMObjectFile
        };
        // SAFETY: on success the buffer is ours, and is copied before it is freed.
        unsafe {
            if (api.emit)(machine.raw, module, kind, &mut message, &mut buffer) != 0 {
                return Err(api.take_message(message));
            }
            let buffer = Owned::new(buffer, api.dispose_buffer);
            Ok(std::slice::from_raw_parts(
                (api.buffer_start)(buffer.raw).cast(),
                (api.buffer_size)(buffer.raw),
            )
            .to_vec())
        }
    }
}
