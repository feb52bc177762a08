//! cuBLAS as a peer. It is loaded here, as cudarc does not look for CUDA 13's file.

use crate::case::Case;
use crate::support::Result;
use cudarc::cublas::sys::{cublasComputeType_t, cublasGemmAlgo_t, cudaDataType};
use half::{bf16, f16};
use libloading::Library;
use std::ffi::{c_int, c_void};
use std::ptr::{from_ref, null_mut};
use terrane::extend::Access;
use terrane::{Device, DeviceSlice, Scalar};
use terrane_kernels::MatmulElement;

const FILES: [&str; 3] = ["libcublas.so", "libcublas.so.13", "libcublas.so.12"];

/// What NVIDIA recommends for Hopper, which is more than a handle has by default.
const WORKSPACE_BYTES: usize = 32 << 20;

type Handle = *mut c_void;
type Create = unsafe extern "C" fn(*mut Handle) -> c_int;
type SetStream = unsafe extern "C" fn(Handle, *mut c_void) -> c_int;
type SetWorkspace = unsafe extern "C" fn(Handle, u64, usize) -> c_int;
#[rustfmt::skip]
type Gemm = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int,
    *const c_void, u64, cudaDataType, c_int, u64, cudaDataType, c_int,
    *const c_void, u64, cudaDataType, c_int,
    cublasComputeType_t, cublasGemmAlgo_t,
) -> c_int;

/// A type that both sides multiply.
pub trait Element: MatmulElement + Into<f64> {
    const DATA: cudaDataType;
    /// For `f32` this rules out TF32, which has a compute type of its own.
    const COMPUTE: cublasComputeType_t;
    /// How far two right results may lie apart, relative to their norm.
    const TOLERANCE: f64;
}

macro_rules! elements {
    ($($element:ty: $data:ident, $compute:ident, $tolerance:literal;)*) => {$(
        impl Element for $element {
            const DATA: cudaDataType = cudaDataType::$data;
            const COMPUTE: cublasComputeType_t = cublasComputeType_t::$compute;
            const TOLERANCE: f64 = $tolerance;
        }
    )*};
}
elements! {
    f32: CUDA_R_32F, CUBLAS_COMPUTE_32F, 2e-5;
    f64: CUDA_R_64F, CUBLAS_COMPUTE_64F, 1e-13;
    f16: CUDA_R_16F, CUBLAS_COMPUTE_32F, 1e-3;
    bf16: CUDA_R_16BF, CUBLAS_COMPUTE_32F, 5e-3;
}

/// A handle on the device's default stream. It lasts as long as the process.
pub struct Cublas {
    device: Device,
    handle: Handle,
    gemm: Gemm,
}

fn succeeded(status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("cuBLAS failed with status {status}").into()) }
}

impl Cublas {
    pub fn load(device: &Device) -> Result<Self> {
        // SAFETY: cuBLAS is made to be loaded so.
        let library = FILES.iter().find_map(|file| unsafe { Library::new(*file) }.ok());
        let library = Box::leak(Box::new(library.ok_or(format!("none of {FILES:?} could be loaded"))?));
        let workspace = Box::leak(Box::new(device.zeros::<u8>(WORKSPACE_BYTES)?)).address();
        let mut handle = null_mut();
        // SAFETY: the signatures are those of cublas_api.h, the context is current, and neither the library
        // nor the workspace is ever freed.
        let gemm = unsafe {
            let create = library.get::<Create>("cublasCreate_v2")?;
            let set_stream = library.get::<SetStream>("cublasSetStream_v2")?;
            let set_workspace = library.get::<SetWorkspace>("cublasSetWorkspace_v2")?;
            succeeded(device.with_context(|| Ok(create(&mut handle)))?)?;
            succeeded(device.as_ref().with_raw(&[], |stream| Ok(set_stream(handle, stream)))?)?;
            succeeded(device.with_context(|| Ok(set_workspace(handle, workspace, WORKSPACE_BYTES)))?)?;
            *library.get::<Gemm>("cublasGemmEx")?
        };
        Ok(Self { device: device.clone(), handle, gemm })
    }

    /// Queues the case's product. cuBLAS is column-major, so it is asked for the transpose, `bᵀ * aᵀ`.
    pub fn multiply<T: Element>(
        &self,
        case: &Case,
        a: &DeviceSlice<T>,
        b: &DeviceSlice<T>,
        c: &mut DeviceSlice<T>,
    ) -> Result<()> {
        let (m, n, k) = case.shape;
        assert_eq!([a.len(), b.len(), c.len()], [m * k, k * n, m * n]);
        let (m, n, k) = (c_int::try_from(m)?, c_int::try_from(n)?, c_int::try_from(k)?);
        let (a_pitch, b_pitch) = (if case.transpose_a { m } else { k }, if case.transpose_b { k } else { n });
        let (a_at, b_at, c_at) = (a.address(), b.address(), c.address());
        let (one, zero) = (T::Accumulator::ONE, T::Accumulator::ZERO);
        let accesses = [Access::read(a), Access::read(b), Access::write(c)];
        #[rustfmt::skip]
        let status = self.device.as_ref().with_raw(&accesses, |_| {
            // SAFETY: the slices have the lengths of their shapes, and the factors have the compute type.
            Ok(unsafe {
                (self.gemm)(
                    self.handle, case.transpose_b.into(), case.transpose_a.into(), n, m, k,
                    from_ref(&one).cast(), b_at, T::DATA, b_pitch, a_at, T::DATA, a_pitch,
                    from_ref(&zero).cast(), c_at, T::DATA, n,
                    T::COMPUTE, cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
                )
            })
        })?;
        succeeded(status)
    }
}
