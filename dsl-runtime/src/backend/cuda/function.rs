//! Loading PTX, and launching it.

use super::driver::call;
use super::{Cuda, printf};
use crate::backend::kernel::Code;
use crate::backend::{Kernel, Shape, most_dynamic_shared};
use crate::compiler::abi::Variant;
use crate::compiler::{self, Compiled, GpuCode, Metadata, Source};
use crate::error::{Error, ErrorKind, Result};
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::sys::CUjit_option::{
    CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_GENERATE_LINE_INFO,
};
use cudarc::driver::sys::CUstream;
use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

/// The keys of `cuLaunchKernel`'s `extra`, which a null ends.
const PARAM_BUFFER_POINTER: usize = 1;
const PARAM_BUFFER_SIZE: usize = 2;

/// A module, and its one entry.
pub(in crate::backend) struct Function {
    pub(super) cuda: Arc<Cuda>,
    module: usize,
    pub(super) entry: usize,
    pub(super) declared_local_bytes: usize,
    /// Whether it, or a module that is linked into it, leaves records of `printf!`.
    calls_printf: bool,
}

pub(super) fn load(cuda: &Arc<Cuda>, source: &Source, variant: Variant) -> Result<Kernel> {
    cuda.context.check()?;
    let mut compiled = compiler::for_gpu(source, variant, cuda.target)?;
    let function = match Function::load(cuda, &compiled) {
        Err(error) if compiled.is_cached && error.kind() == ErrorKind::Driver => {
            compiled = compiler::for_gpu_uncached(source, variant, cuda.target)?;
            Function::load(cuda, &compiled)?
        }
        outcome => outcome?,
    };
    let metadata = Metadata { calls_printf: function.calls_printf, ..compiled.metadata };
    Ok(Kernel::new(source.name(), metadata, Code::Gpu(function)))
}

impl Function {
    fn load(cuda: &Arc<Cuda>, compiled: &Compiled<GpuCode>) -> Result<Self> {
        let code = &compiled.code;
        let context = &cuda.context;
        let c_string = |text: &str| {
            CString::new(text).map_err(|_| Error::new(ErrorKind::Internal, "the PTX holds a NUL"))
        };
        let redirected = printf::redirect(&code.ptx, &code.entry);
        let calls_printf = redirected.is_some();
        let ptx = c_string(redirected.as_deref().unwrap_or(&code.ptx))?;
        let name = c_string(&code.entry)?;
        let mut log = [0u8; 4096];
        let mut options =
            [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_GENERATE_LINE_INFO];
        let has_lines = usize::from(code.ptx.contains("\t.file\t"));
        let mut values = [log.as_mut_ptr().cast(), (log.len() - 1) as *mut c_void, has_lines as *mut c_void];
        let declared_local_bytes = super::cooperative::declared_local_bytes(&code.ptx);
        let _bound = context.bind()?;
        // SAFETY: the strings end in NULs, and the log is as long as the options say.
        unsafe {
            let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
            let module = cuda
                .with_room(|| {
                    call!(context, cuModuleLoadDataEx(out, ptx.as_ptr().cast(), 3, options, values))
                })
                .map_err(|error| refused(&code.entry, &log, error))?;
            let mut function = Self {
                cuda: cuda.clone(),
                module: module as usize,
                entry: 0,
                declared_local_bytes,
                calls_printf,
            };
            let entry = call!(context, cuModuleGetFunction(out, module, name.as_ptr()))?;
            let most = most_dynamic_shared(
                compiled.metadata.shared_bytes as usize,
                context.properties.shared_bytes_per_block,
            );
            let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            call!(context, cuFuncSetAttribute(entry, limit, most as i32))?;
            function.entry = entry as usize;
            Ok(function)
        }
    }

    /// # Safety
    /// The context is current, and `params` suit the kernel.
    #[inline]
    pub(super) unsafe fn launch(&self, stream: CUstream, shape: Shape, params: &[u8]) -> Result<()> {
        let Shape { blocks: [bx, by, bz], threads: [tx, ty, tz], dynamic_shared_bytes: shared, .. } = shape;
        let size = params.len();
        let mut extra =
            [PARAM_BUFFER_POINTER, params.as_ptr() as usize, PARAM_BUFFER_SIZE, &raw const size as usize, 0];
        let (entry, extra) = (self.entry as _, extra.as_mut_ptr().cast());
        let context = &self.cuda.context;
        // SAFETY: the caller's promise. The driver copies the parameters before it returns.
        unsafe {
            if shape.is_cooperative || shape.cluster > 1 {
                return self.launch_together(stream, shape, extra);
            }
            call!(context, cuLaunchKernel(entry, bx, by, bz, tx, ty, tz, shared, stream, null_mut(), extra))
        }
    }
}

fn refused(entry: &str, log: &[u8], error: Error) -> Error {
    if error.kind() != ErrorKind::Driver {
        return error;
    }
    let log = CStr::from_bytes_until_nul(log).unwrap_or_default().to_string_lossy();
    Error::new(ErrorKind::Driver, format!("the driver refused kernel `{entry}`: {error}\n{log}").trim_end())
}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: whoever launches a kernel keeps it until the launch has ended.
        let _ = unsafe { super::bound!(self.cuda, cuModuleUnload(self.module as _)) };
    }
}
