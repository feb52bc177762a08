//! Kernels in CUDA C++, compiled by nvcc while the benchmark runs and launched through the driver.

use super::Result;
use cudarc::driver::{result, sys};
use std::ffi::{CString, c_void};
use std::process::Command;
use terrane::Device;

/// The `-arch` of the device, such as `sm_90`.
pub fn architecture(device: &Device) -> Result<String> {
    let (major, minor) = device.properties().capability.ok_or("this benchmark needs a GPU")?;
    Ok(format!("sm_{major}{minor}"))
}

/// A loaded module of `extern "C"` kernels. It stays loaded until the context ends.
pub struct Peer {
    device: Device,
    module: sys::CUmodule,
}

pub struct Function {
    device: Device,
    function: sys::CUfunction,
}

impl Peer {
    /// Compiles with `nvcc -O3` and the `flags`. nvcc must be on the `PATH`.
    pub fn compile(device: &Device, source: &str, flags: &[&str]) -> Result<Self> {
        let architecture = format!("-arch={}", architecture(device)?);
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("peer.cu"), source)?;
        let mut nvcc = Command::new("nvcc");
        nvcc.current_dir(&folder)
            .args(["-O3", "-cubin", &architecture, "-o", "peer.cubin", "peer.cu"])
            .args(flags);
        let output = nvcc.output().map_err(|error| format!("nvcc could not be run: {error}"))?;
        if !output.status.success() {
            return Err(format!("nvcc failed: {}", String::from_utf8_lossy(&output.stderr)).into());
        }
        Self::load(device, &std::fs::read(folder.path().join("peer.cubin"))?)
    }

    /// Loads a cubin, or PTX that ends in a NUL.
    pub fn load(device: &Device, image: &[u8]) -> Result<Self> {
        // SAFETY: the context is current, and the image comes whole from NVIDIA's compiler.
        let module =
            device.with_context(|| Ok(unsafe { result::module::load_data(image.as_ptr().cast()) }))??;
        Ok(Self { device: device.clone(), module })
    }

    pub fn function(&self, name: &str) -> Result<Function> {
        let name = CString::new(name)?;
        // SAFETY: the module is never unloaded.
        let function =
            self.device.with_context(|| Ok(unsafe { result::module::get_function(self.module, name) }))??;
        Ok(Function { device: self.device.clone(), function })
    }
}

impl Function {
    /// Queues the kernel on the device's default stream. Each argument lies in the low bytes of a `u64`.
    ///
    /// # Safety
    /// The arguments are the kernel's, and the memory that it touches lives until the device is next
    /// synchronised.
    pub unsafe fn launch(&self, blocks: [usize; 2], threads: [usize; 2], arguments: &[u64]) -> Result<()> {
        let mut pointers: Vec<*mut c_void> =
            arguments.iter().map(|word| std::ptr::from_ref(word).cast_mut().cast()).collect();
        let [blocks, threads] = [blocks, threads].map(|[x, y]| (x as u32, y as u32, 1));
        Ok(self.device.as_ref().with_raw(&[], |stream| {
            // SAFETY: as the caller promises.
            Ok(unsafe {
                result::launch_kernel(self.function, blocks, threads, 0, stream.cast(), &mut pointers)
            })
        })??)
    }
}
