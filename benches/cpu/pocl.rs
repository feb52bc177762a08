//! Just enough OpenCL to run kernels on PoCL, loaded at run time. Its objects last as long as the process.

use crate::support::Result;
use libloading::Library;
use std::ffi::{CStr, c_void};
use std::ptr::{from_ref, null, null_mut};

type Handle = *mut c_void;

const DEVICE_TYPE_CPU: u64 = 2;
const PLATFORM_VERSION: u32 = 0x0901;
const COPY_HOST_POINTER: u64 = 1 << 5;

/// Calls an OpenCL function, whose signature the arguments' types give.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $ty:ty),*) -> $result:ty) => {
        $library.get::<unsafe extern "C" fn($($ty),*) -> $result>(stringify!($name))?($($argument),*)
    };
    ($library:expr, $name:ident($($argument:expr => $ty:ty),*)) => {
        succeed(stringify!($name), call!($library, $name($($argument => $ty),*) -> i32))?
    };
}

/// Calls one that makes an object, and takes the place for its status last.
macro_rules! create {
    ($library:expr, $name:ident($($argument:expr => $ty:ty),*)) => {{
        let mut status = 0;
        let made = call!($library, $name($($argument => $ty,)* &mut status => *mut i32) -> Handle);
        succeed(stringify!($name), status)?;
        made
    }};
}

fn succeed(function: &str, status: i32) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("{function} gave {status}").into()) }
}

pub struct Pocl {
    library: &'static Library,
    pub version: String,
    context: Handle,
    queue: Handle,
    program: Handle,
}

pub struct Kernel(Handle);

/// A buffer of floats.
pub struct Floats(Handle, usize);

impl Floats {
    pub fn argument(&self) -> u64 {
        self.0 as u64
    }
}

#[allow(clippy::undocumented_unsafe_blocks, reason = "each call has the signature that OpenCL specifies")]
impl Pocl {
    fn platform(library: &Library) -> Result<(Handle, String)> {
        let (mut platforms, mut count) = ([null_mut(); 16], 0);
        unsafe {
            call!(library, clGetPlatformIDs(16 => u32, platforms.as_mut_ptr() => *mut Handle, &mut count => *mut u32));
            for platform in platforms.into_iter().take(count as usize) {
                let mut text = [0u8; 512];
                call!(library, clGetPlatformInfo(platform => Handle, PLATFORM_VERSION => u32, text.len() => usize,
                    text.as_mut_ptr() => *mut u8, null_mut() => *mut usize));
                let version = CStr::from_bytes_until_nul(&text)?.to_string_lossy();
                if let Some(start) = version.find("PoCL") {
                    return Ok((
                        platform,
                        version[start..].split_whitespace().take(2).collect::<Vec<_>>().join(" "),
                    ));
                }
            }
        }
        Err("OpenCL has no PoCL platform".into())
    }

    /// Gives the reason if PoCL is absent.
    pub fn open(source: &str) -> Result<Result<Self>> {
        let found = unsafe { Library::new("libOpenCL.so.1") }.map_err(Into::into).and_then(|library| {
            let library: &Library = Box::leak(Box::new(library));
            Ok((library, Self::platform(library)?))
        });
        let (library, (platform, version)) = match found {
            Ok(found) => found,
            Err(reason) => return Ok(Err(reason)),
        };
        let mut device = null_mut();
        unsafe {
            call!(library, clGetDeviceIDs(platform => Handle, DEVICE_TYPE_CPU => u64, 1 => u32,
                &mut device => *mut Handle, null_mut() => *mut u32));
            let context = create!(library, clCreateContext(null() => *const isize, 1 => u32,
                &device => *const Handle, null_mut() => Handle, null_mut() => Handle));
            let queue = create!(library, clCreateCommandQueue(context => Handle, device => Handle, 0 => u64));
            let program = create!(library, clCreateProgramWithSource(context => Handle, 1 => u32,
                &source.as_ptr() => *const *const u8, &source.len() => *const usize));
            call!(library, clBuildProgram(program => Handle, 1 => u32, &device => *const Handle,
                null() => *const u8, null_mut() => Handle, null_mut() => Handle));
            Ok(Ok(Self { library, version, context, queue, program }))
        }
    }

    pub fn upload(&self, values: &[f32]) -> Result<Floats> {
        let buffer = unsafe {
            create!(self.library, clCreateBuffer(self.context => Handle, COPY_HOST_POINTER => u64,
                size_of_val(values) => usize, values.as_ptr() => *const f32))
        };
        Ok(Floats(buffer, values.len()))
    }

    pub fn download(&self, &Floats(buffer, len): &Floats) -> Result<Vec<f32>> {
        let mut values = vec![0.0; len];
        unsafe {
            call!(self.library, clEnqueueReadBuffer(self.queue => Handle, buffer => Handle, 1 => u32, 0 => usize,
                4 * len => usize, values.as_mut_ptr() => *mut f32, 0 => u32, null_mut() => Handle, null_mut() => Handle));
        }
        Ok(values)
    }

    /// A kernel with its arguments set, each of eight bytes.
    pub fn kernel(&self, name: &CStr, arguments: &[u64]) -> Result<Kernel> {
        unsafe {
            let kernel = create!(self.library, clCreateKernel(self.program => Handle, name.as_ptr().cast() => *const u8));
            for (argument, index) in arguments.iter().zip(0..) {
                call!(self.library, clSetKernelArg(kernel => Handle, index => u32, 8 => usize, from_ref(argument) => *const u64));
            }
            Ok(Kernel(kernel))
        }
    }

    /// Runs a kernel to its end.
    ///
    /// # Safety
    /// Its buffers are large enough for these sizes.
    pub unsafe fn run(&self, kernel: &Kernel, global: [usize; 2], local: [usize; 2]) -> Result<()> {
        unsafe {
            call!(self.library, clEnqueueNDRangeKernel(self.queue => Handle, kernel.0 => Handle, 2 => u32,
                null() => *const usize, global.as_ptr() => *const usize, local.as_ptr() => *const usize,
                0 => u32, null_mut() => Handle, null_mut() => Handle));
            call!(self.library, clFinish(self.queue => Handle));
        }
        Ok(())
    }
}
