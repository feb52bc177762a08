//! Has LLVM parse a module, optimise it, and make PTX or an object file of it.

use super::api::{Api, Owned};
use super::library::Llvm;
use super::{exit, isolate};
use crate::compiler::emit::{GPU_TRIPLE, HOST_TRIPLE};
use crate::compiler::input::Architecture;
use crate::error::{Error, ErrorKind, Result};
use llvm_sys::analysis::LLVMVerifierFailureAction::LLVMReturnStatusAction;
use llvm_sys::prelude::{LLVMContextRef, LLVMDiagnosticInfoRef, LLVMModuleRef};
use llvm_sys::target_machine::{
    LLVMCodeGenFileType, LLVMCodeGenOptLevel, LLVMCodeModel, LLVMOpaqueTargetMachine, LLVMRelocMode,
};
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::Once;

const PASSES: &CStr = c"default<O3>";
const LEAST_PASSES: &CStr = c"always-inline,globaldce";
/// Part of the disk cache's key: change it with anything that is asked of LLVM here.
pub(crate) const OPTIONS: &str = "O3, PIC, vectorised on the CPU, divisions whole";

/// A kernel's module.
pub(crate) struct CodegenInput<'a> {
    pub name: &'a str,
    pub ir: &'a str,
    /// The modules to link, in order. Present, even if empty, when the kernel calls anything by name.
    pub outside: Option<Vec<&'a [u8]>>,
    /// False only in a test mode.
    pub optimises: bool,
    pub keeps_optimised_ir: bool,
}

/// What a module became.
pub(crate) struct CodegenOutput {
    pub code: Vec<u8>,
    /// The IR after LLVM's passes, if it was asked for.
    pub optimised_ir: Option<String>,
}

/// What LLVM is to generate code for.
#[derive(Clone, Copy)]
pub(super) struct TargetSpec<'a> {
    triple: &'a str,
    pub processor: &'a str,
    features: &'a str,
}

impl Llvm {
    /// Compiles NVVM IR to PTX. The architecture must be one that this version knows.
    pub fn ptx(&self, input: &CodegenInput, architecture: Architecture) -> Result<CodegenOutput> {
        let Architecture { capability, ptx, specific, .. } = architecture;
        let processor = format!("sm_{capability}{}", if specific { "a" } else { "" });
        let target =
            TargetSpec { triple: GPU_TRIPLE, processor: &processor, features: &format!("+ptx{ptx}") };
        Codegen::new(&self.library.api, true).compile(input, target)
    }

    /// Compiles host IR to an object file for this CPU.
    pub fn object(&self, input: &CodegenInput) -> Result<CodegenOutput> {
        let cpu = self.host_cpu();
        let target = TargetSpec { triple: HOST_TRIPLE, processor: &cpu.name, features: &cpu.features };
        Codegen::new(&self.library.api, false).compile(input, target)
    }
}

pub(super) fn bug(message: String) -> Error {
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

/// One module's way through LLVM.
pub(super) struct Codegen<'a> {
    pub api: &'a Api,
    pub is_gpu: bool,
    /// What LLVM has reported. Without a handler it would end the process.
    pub errors: RefCell<Vec<String>>,
}

extern "C" fn diagnose(diagnostic: LLVMDiagnosticInfoRef, codegen: *mut c_void) {
    // SAFETY: `Codegen::run` passes itself, and outlives the context. The description is ours to free.
    unsafe {
        let codegen = &*codegen.cast::<Codegen>();
        if (codegen.api.severity)(diagnostic) == llvm_sys::LLVMDiagnosticSeverity::LLVMDSError {
            codegen.errors.borrow_mut().push(codegen.api.take_message((codegen.api.describe)(diagnostic)));
        }
    }
}

impl<'a> Codegen<'a> {
    pub fn new(api: &'a Api, is_gpu: bool) -> Self {
        Self { api, is_gpu, errors: RefCell::default() }
    }

    fn compile(&self, input: &CodegenInput, target: TargetSpec) -> Result<CodegenOutput> {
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
    pub unsafe fn context(&self) -> Owned<llvm_sys::LLVMContext> {
        // SAFETY: the context is new, and its handler's argument outlives it.
        unsafe {
            let context = Owned::new((self.api.create_context)(), self.api.dispose_context);
            (self.api.set_handler)(context.raw, Some(diagnose), std::ptr::from_ref(self).cast_mut().cast());
            context
        }
    }

    pub fn run(&self, input: &CodegenInput, target: TargetSpec) -> Result<CodegenOutput, String> {
        static FIRST: [Once; 2] = [Once::new(), Once::new()];
        let api = self.api;
        let machine = self.machine(target, input.optimises)?;
        // SAFETY: the context owns the module, and is dropped after their last use and before `self`.
        let output = unsafe {
            let context = self.context();
            let module = self.parse(context.raw, input.ir.as_bytes())?;
            self.link(context.raw, module, input.outside.as_deref().unwrap_or_default())?;
            self.optimise(module, &machine, if input.optimises { PASSES } else { LEAST_PASSES })?;
            if input.outside.is_some() {
                self.require_complete(module)?;
            }
            let optimised_ir = input.keeps_optimised_ir.then(|| api.take_message((api.print_module)(module)));
            CodegenOutput { optimised_ir, code: self.emit(module, &machine)? }
        };
        FIRST[usize::from(self.is_gpu)].call_once(exit::register_handler);
        let errors = self.errors.take();
        if errors.is_empty() { Ok(output) } else { Err(errors.join("; ")) }
    }

    fn machine(&self, target: TargetSpec, optimises: bool) -> Result<Owned<LLVMOpaqueTargetMachine>, String> {
        let [triple, processor, features] = [target.triple, target.processor, target.features]
            .map(|text| CString::new(text).unwrap_or_default());
        let mut target = null_mut();
        let mut message = null_mut();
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
    pub unsafe fn parse(&self, context: LLVMContextRef, ir: &[u8]) -> Result<LLVMModuleRef, String> {
        let api = self.api;
        let mut module = null_mut();
        let mut message = null_mut();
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
        let api = self.api;
        let mut buffer = null_mut();
        let mut message = null_mut();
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
