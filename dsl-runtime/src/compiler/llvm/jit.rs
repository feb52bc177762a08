//! Links an object file into this process, with ORC.

use super::codegen::bug;
use super::exit::Permit;
use super::library::{Llvm, LlvmLibrary};
use super::symbols;
use crate::compiler::abi::BlockEntry;
use crate::error::Result;
use llvm_sys::orc2::lljit::LLVMOrcLLJITRef;
use llvm_sys::orc2::{LLVMJITEvaluatedSymbol, LLVMJITSymbolFlags, LLVMOrcCSymbolMapPair};
use std::ffi::CString;
use std::ptr::null_mut;

/// LLVM's flags for a symbol that is exported and callable.
const FUNCTION: u8 = 1 | 4;

/// Owns a kernel's machine code.
pub(crate) struct JitModule {
    library: &'static LlvmLibrary,
    jit: LLVMOrcLLJITRef,
}

// SAFETY: after loading, the JIT is only ever disposed of, which any thread may do.
unsafe impl Send for JitModule {}
// SAFETY: a shared reference gives no access to the JIT.
unsafe impl Sync for JitModule {}

impl Llvm {
    /// Gives the function named `entry`, which is valid for as long as the [`JitModule`] lives.
    ///
    /// # Safety
    /// The object came from [`Self::object`] on this kind of CPU, and `entry` is its [`BlockEntry`].
    pub unsafe fn load(&self, object: &[u8], entry: &str) -> Result<(JitModule, BlockEntry)> {
        let api = &self.library.api;
        let entry = CString::new(entry).unwrap_or_default();
        // SAFETY: the JIT takes over the symbols and the buffer, and `JitModule` takes over the JIT.
        unsafe {
            let mut jit = null_mut();
            let mut address = 0;
            api.check((api.create_jit)(&mut jit, null_mut())).map_err(bug)?;
            let loaded = JitModule { library: self.library, jit };
            let main = (api.main_library)(jit);
            let pair = |(name, address): (&std::ffi::CStr, *const ())| LLVMOrcCSymbolMapPair {
                Name: (api.intern)(jit, name.as_ptr()),
                Sym: LLVMJITEvaluatedSymbol {
                    Address: address as u64,
                    Flags: LLVMJITSymbolFlags { GenericFlags: FUNCTION, TargetFlags: 0 },
                },
            };
            let mut pairs: Vec<_> = symbols::all().into_iter().map(pair).collect();
            api.check((api.define)(main, (api.absolute_symbols)(pairs.as_mut_ptr(), pairs.len())))
                .map_err(bug)?;
            api.check((api.add_object)(jit, main, api.buffer(object))).map_err(bug)?;
            api.check((api.look_up)(jit, &mut address, entry.as_ptr())).map_err(bug)?;
            Ok((loaded, std::mem::transmute::<usize, BlockEntry>(address as usize)))
        }
    }
}

impl Drop for JitModule {
    fn drop(&mut self) {
        if let Some(_permit) = Permit::try_take() {
            let api = &self.library.api;
            // SAFETY: the JIT is ours, and its code's users borrow what owns `self`.
            _ = unsafe { api.check((api.dispose_jit)(self.jit)) };
        }
    }
}
