//! Joins outside modules to a kernel's.

use super::api::Api;
use super::codegen::{Codegen, CodegenInput, CodegenOutput, TargetSpec};
use super::library::Llvm;
use super::{isolate, symbols};
use crate::compiler::emit::GPU_TRIPLE;
use crate::error::{Error, ErrorKind};
use llvm_sys::LLVMLinkage::{LLVMExternalLinkage, LLVMLinkOnceODRLinkage};
use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef, LLVMValueRef};
use std::ffi::{CStr, CString};

/// A function that a module defines for others, or needs from them.
pub(super) struct LinkSymbol {
    pub name: String,
    pub is_defined: bool,
}

impl Llvm {
    /// Checks a module of IR or bitcode, and lists its functions.
    pub(super) fn symbols(&self, module: &[u8]) -> Result<Vec<LinkSymbol>, String> {
        let api = &self.library.api;
        let codegen = Codegen::new(api, true);
        // SAFETY: the context owns the module, and is dropped after their last use and before `codegen`.
        let listing = isolate::run(api, || unsafe {
            let context = codegen.context();
            let public = functions(api, codegen.parse(context.raw, module)?).filter(|&f| is_public(api, f));
            let line = |function| {
                [&[(api.is_declaration)(function) as u8 + 1], name(api, function).to_bytes_with_nul()]
                    .concat()
            };
            Ok(public.flat_map(line).collect())
        })?;
        let lines = listing.split(|&byte| byte == 0).filter_map(<[u8]>::split_first);
        Ok(lines
            .map(|(&kind, name)| LinkSymbol {
                name: String::from_utf8_lossy(name).into(),
                is_defined: kind == 1,
            })
            .collect())
    }
}

impl Codegen<'_> {
    /// Compiles in another process. Whatever goes wrong there is taken for the outside code's doing.
    pub(super) fn run_apart(
        &self,
        input: &CodegenInput,
        target: TargetSpec,
    ) -> crate::error::Result<CodegenOutput> {
        let reply = isolate::run(self.api, || {
            let CodegenOutput { code, optimised_ir } = self.run(input, target)?;
            Ok([optimised_ir.unwrap_or_default().as_bytes(), &[0], &code].concat())
        });
        let reply = reply.map_err(|cause| {
            let message = format!(
                "cannot compile the LLVM calls of `{}` for {}: {}",
                input.name,
                target.processor,
                cause.trim_end()
            );
            Error::new(ErrorKind::Compile, message)
        })?;
        let mut parts = reply.splitn(2, |&byte| byte == 0);
        let optimised_ir = parts.next().map(|text| String::from_utf8_lossy(text).into_owned());
        Ok(CodegenOutput { optimised_ir, code: parts.next().unwrap_or_default().to_vec() })
    }

    /// Brings in what `kernel` needs of each module.
    ///
    /// # Safety
    /// The kernel's module is alive, and belongs to the context.
    pub(super) unsafe fn link(
        &self,
        context: LLVMContextRef,
        kernel: LLVMModuleRef,
        modules: &[&[u8]],
    ) -> Result<(), String> {
        let api = self.api;
        for bytes in modules {
            // SAFETY: both modules are alive until linking consumes the outside one.
            unsafe {
                let module = self.parse(context, bytes)?;
                let triple = CStr::from_ptr((api.triple)(module)).to_string_lossy();
                let ours = CStr::from_ptr((api.triple)(kernel)).to_string_lossy();
                if !triple.is_empty() && triple.split('-').next() != ours.split('-').next() {
                    let here = if ours == GPU_TRIPLE { "a GPU" } else { "the CPU" };
                    return Err(format!("a linked module is for {triple}, and cannot run on {here}"));
                }
                (api.set_triple)(module, (api.triple)(kernel));
                (api.set_layout)(module, (api.layout)(kernel));
                for function in
                    functions(api, module).filter(|&f| is_public(api, f) && (api.is_declaration)(f) == 0)
                {
                    require_same_type(
                        api,
                        (api.named_function)(kernel, name(api, function).as_ptr()),
                        function,
                    )?;
                    // Such a function is linked only if it is called, and dropped once it is inlined.
                    (api.set_linkage)(function, LLVMLinkOnceODRLinkage);
                }
                if (api.link)(kernel, module) != 0 {
                    return Err(self.errors.take().join("; "));
                }
            }
        }
        Ok(())
    }

    /// Fails if the module calls a function that neither LLVM nor the device has.
    ///
    /// # Safety
    /// The module is alive.
    pub(super) unsafe fn require_complete(&self, module: LLVMModuleRef) -> Result<(), String> {
        let api = self.api;
        let on_cpu = symbols::all();
        let is_supplied = |name: &CStr| match self.is_gpu {
            true => name == c"vprintf",
            false => on_cpu.iter().any(|(supplied, _)| *supplied == name),
        };
        // SAFETY: the functions are the module's.
        unsafe {
            let declared =
                functions(api, module).filter(|&f| (api.is_declaration)(f) != 0 && (api.intrinsic)(f) == 0);
            let missing = declared.map(|function| name(api, function)).find(|name| !is_supplied(name));
            missing
                .map_or(Ok(()), |name| Err(format!("no linked module defines `{}`", name.to_string_lossy())))
        }
    }
}

/// # Safety
/// The module stays alive, and keeps its functions, while the iterator is used.
unsafe fn functions(api: &Api, module: LLVMModuleRef) -> impl Iterator<Item = LLVMValueRef> {
    let present = |function: LLVMValueRef| (!function.is_null()).then_some(function);
    // SAFETY: as the caller promises.
    unsafe {
        std::iter::successors(present((api.first_function)(module)), move |&f| {
            present((api.next_function)(f))
        })
    }
}

/// # Safety
/// The function is alive.
unsafe fn is_public(api: &Api, function: LLVMValueRef) -> bool {
    use llvm_sys::LLVMLinkage::{LLVMLinkOnceAnyLinkage, LLVMWeakAnyLinkage, LLVMWeakODRLinkage};
    // SAFETY: as the caller promises.
    let (linkage, intrinsic) = unsafe { ((api.linkage)(function), (api.intrinsic)(function)) };
    let public = [
        LLVMExternalLinkage,
        LLVMLinkOnceAnyLinkage,
        LLVMLinkOnceODRLinkage,
        LLVMWeakAnyLinkage,
        LLVMWeakODRLinkage,
    ];
    intrinsic == 0 && public.contains(&linkage)
}

/// # Safety
/// The function is alive.
unsafe fn name(api: &Api, function: LLVMValueRef) -> CString {
    let mut len = 0;
    // SAFETY: LLVM gives `len` bytes that live as long as the function.
    let bytes = unsafe {
        let start = (api.value_name)(function, &mut len);
        if len == 0 { &[] } else { std::slice::from_raw_parts(start.cast::<u8>(), len) }
    };
    CString::new(bytes).unwrap_or_default()
}

/// LLVM would take a call at another type, and make it undefined.
///
/// # Safety
/// `called` is null or alive, and `defined` is alive in the same context.
unsafe fn require_same_type(api: &Api, called: LLVMValueRef, defined: LLVMValueRef) -> Result<(), String> {
    // SAFETY: as the caller promises. Each text is ours to free.
    unsafe {
        if called.is_null()
            || (api.is_declaration)(called) == 0
            || (api.type_of)(called) == (api.type_of)(defined)
        {
            return Ok(());
        }
        let [called_as, is] = [called, defined].map(|f| api.take_message((api.print_type)((api.type_of)(f))));
        Err(format!(
            "`{}` is a `{is}`, but is called as a `{called_as}`",
            name(api, defined).to_string_lossy()
        ))
    }
}
