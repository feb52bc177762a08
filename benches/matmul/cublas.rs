//! cuBLAS and cuBLASLt as peers. They are loaded here, as cudarc does not look for CUDA 13's files.
//!
//! Both are column-major, so they are asked for the transpose, `bᵀ * aᵀ`. Nothing that they make is ever freed.

use crate::case::Case;
use crate::element::Element;
use crate::support::Result;
use cudarc::cublas::sys::{cublasComputeType_t, cublasGemmAlgo_t, cudaDataType};
use libloading::Library;
use std::ffi::{c_int, c_void};
use std::ptr::{from_ref, null_mut};
use terrane::{Device, Scalar};

/// cuBLASLt comes with it.
const FILES: [&str; 3] = ["libcublas.so", "libcublas.so.13", "libcublas.so.12"];

/// What NVIDIA recommends for Hopper, which is more than a handle has by default.
const WORKSPACE_BYTES: usize = 32 << 20;

// The attributes of cublasLt.h.
const TRANSPOSE_A: c_int = 3;
const TRANSPOSE_B: c_int = 4;
const A_SCALE_POINTER: c_int = 17;
const B_SCALE_POINTER: c_int = 18;
const BATCH_COUNT: c_int = 5;
const BATCH_STRIDE: c_int = 6;
const MOST_WORKSPACE_BYTES: c_int = 1;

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
#[rustfmt::skip]
type BatchedGemm = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int,
    *const c_void, u64, cudaDataType, c_int, i64, u64, cudaDataType, c_int, i64,
    *const c_void, u64, cudaDataType, c_int, i64,
    c_int, cublasComputeType_t, cublasGemmAlgo_t,
) -> c_int;
type CreateOperation = unsafe extern "C" fn(*mut Handle, cublasComputeType_t, cudaDataType) -> c_int;
type CreateLayout = unsafe extern "C" fn(*mut Handle, cudaDataType, usize, usize, usize) -> c_int;
type SetAttribute = unsafe extern "C" fn(Handle, c_int, *const c_void, usize) -> c_int;
#[rustfmt::skip]
type Heuristic = unsafe extern "C" fn(
    Handle, Handle, Handle, Handle, Handle, Handle, Handle, c_int, *mut Choice, *mut c_int,
) -> c_int;
#[rustfmt::skip]
type LtMatmul = unsafe extern "C" fn(
    Handle, Handle, *const c_void, u64, Handle, u64, Handle,
    *const c_void, u64, Handle, u64, Handle, *const Choice, u64, usize, *mut c_void,
) -> c_int;

/// A `cublasLtMatmulHeuristicResult_t`, which starts with the algorithm.
type Choice = [u64; 12];

/// Queues a product on the default stream, given the addresses of `a`, `b` and `c`. The context must be current,
/// and the slices must have the case's lengths.
pub type Product = Box<dyn Fn([u64; 3]) -> Result<()>>;

/// Handles on the device's default stream.
pub struct Cublas {
    device: Device,
    library: &'static Library,
    handle: Handle,
    lt_handle: Handle,
    stream: *mut c_void,
    workspace: u64,
}

fn succeeded(status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("cuBLAS failed with status {status}").into()) }
}

fn compute_type<T: Element>(case: &Case) -> cublasComputeType_t {
    if case.is_tf32() { cublasComputeType_t::CUBLAS_COMPUTE_32F_FAST_TF32 } else { T::COMPUTE }
}

/// What the product and the old `c` are multiplied by.
fn alpha_and_beta<T: Element>(case: &Case) -> [T::Accumulator; 2] {
    [1, case.is_accumulating.into()].map(i32::cast)
}

/// The length of a row and the count of rows of `a`, `b` and `c`, as they are stored.
fn stored(case: &Case) -> [[usize; 2]; 3] {
    let (m, n, k) = case.shape;
    [if case.transpose_a { [m, k] } else { [k, m] }, if case.transpose_b { [k, n] } else { [n, k] }, [n, m]]
}

impl Cublas {
    pub fn load(device: &Device) -> Result<Self> {
        // SAFETY: cuBLAS is made to be loaded so.
        let library = FILES.iter().find_map(|file| unsafe { Library::new(*file) }.ok());
        let library = Box::leak(Box::new(library.ok_or(format!("none of {FILES:?} could be loaded"))?));
        let workspace = Box::leak(Box::new(device.zeros::<u8>(WORKSPACE_BYTES)?)).address();
        let stream = device.as_ref().with_raw(&[], Ok)?;
        let [mut handle, mut lt_handle] = [null_mut(); 2];
        // SAFETY: the signatures are those of the headers, and the context is current.
        device.with_context(|| unsafe {
            let mut start = || {
                succeeded(library.get::<Create>("cublasCreate_v2")?(&mut handle))?;
                succeeded(library.get::<SetStream>("cublasSetStream_v2")?(handle, stream))?;
                succeeded(library.get::<SetWorkspace>("cublasSetWorkspace_v2")?(
                    handle,
                    workspace,
                    WORKSPACE_BYTES,
                ))?;
                succeeded(library.get::<Create>("cublasLtCreate")?(&mut lt_handle))
            };
            Ok(start())
        })??;
        Ok(Self { device: device.clone(), library, handle, lt_handle, stream, workspace })
    }

    /// Each way in which the libraries can do the case. `scales` are the addresses of those of `a` and `b`.
    pub fn products<T: Element>(&self, case: &Case, scales: [u64; 2]) -> Result<Vec<Product>> {
        let mut products = Vec::from_iter(self.device.with_context(|| Ok(self.by_lt::<T>(case, scales)))??);
        if !T::has_scales() {
            products.push(self.by_gemm::<T>(case)?);
        }
        if products.is_empty() { Err("cuBLASLt has no kernel for it".into()) } else { Ok(products) }
    }

    fn by_gemm<T: Element>(&self, case: &Case) -> Result<Product> {
        let (m, n, k) = case.shape;
        let (m, n, k) = (c_int::try_from(m)?, c_int::try_from(n)?, c_int::try_from(k)?);
        let batches = c_int::try_from(case.batches)?;
        let [a_pitch, b_pitch, _] = stored(case).map(|[length, _]| length as c_int);
        let [a_stride, b_stride, c_stride] = stored(case).map(|[length, rows]| (length * rows) as i64);
        let [flip_a, flip_b] = [case.transpose_a, case.transpose_b].map(c_int::from);
        let [input, output, _] = T::DATA;
        let factors = alpha_and_beta::<T>(case);
        let compute = compute_type::<T>(case);
        let algorithm = cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT;
        let handle = self.handle;
        // SAFETY: the signatures are those of cublas_api.h, and `Product` says what its caller promises.
        unsafe {
            let gemm = *self.library.get::<Gemm>("cublasGemmEx")?;
            let batched_gemm = *self.library.get::<BatchedGemm>("cublasGemmStridedBatchedEx")?;
            Ok(Box::new(move |[a, b, c]| {
                let [alpha, beta] = factors.each_ref().map(|factor| from_ref(factor).cast());
                #[rustfmt::skip]
                let status = if batches == 1 {
                    gemm(
                        handle, flip_b, flip_a, n, m, k, alpha, b, input, b_pitch, a, input, a_pitch,
                        beta, c, output, n, compute, algorithm,
                    )
                } else {
                    batched_gemm(
                        handle, flip_b, flip_a, n, m, k, alpha, b, input, b_pitch, b_stride, a, input, a_pitch, a_stride,
                        beta, c, output, n, c_stride, batches, compute, algorithm,
                    )
                };
                succeeded(status)
            }))
        }
    }

    /// With the first algorithm that its heuristic names, if there is one.
    fn by_lt<T: Element>(&self, case: &Case, scales: [u64; 2]) -> Result<Option<Product>> {
        let Self { library, lt_handle, stream, workspace, .. } = *self;
        let [input, output, sum] = T::DATA;
        let factors = alpha_and_beta::<T>(case);
        // SAFETY: the signatures and the attributes' types are those of cublasLt.h, and `Product` says what its
        // caller promises.
        unsafe {
            let mut operation = null_mut();
            let create = library.get::<CreateOperation>("cublasLtMatmulDescCreate")?;
            succeeded(create(&mut operation, compute_type::<T>(case), sum))?;
            self.set("MatmulDesc", operation, TRANSPOSE_A, c_int::from(case.transpose_b))?;
            self.set("MatmulDesc", operation, TRANSPOSE_B, c_int::from(case.transpose_a))?;
            if T::has_scales() {
                self.set("MatmulDesc", operation, A_SCALE_POINTER, scales[1])?;
                self.set("MatmulDesc", operation, B_SCALE_POINTER, scales[0])?;
            }

            let mut layouts = [null_mut(); 3];
            let create = library.get::<CreateLayout>("cublasLtMatrixLayoutCreate")?;
            for ((layout, [length, rows]), data) in
                layouts.iter_mut().zip(stored(case)).zip([input, input, output])
            {
                succeeded(create(layout, data, length, rows, length))?;
                self.set("MatrixLayout", *layout, BATCH_COUNT, c_int::try_from(case.batches)?)?;
                self.set("MatrixLayout", *layout, BATCH_STRIDE, length * rows)?;
            }
            let [of_a, of_b, of_c] = layouts;

            let mut preference = null_mut();
            succeeded(library.get::<Create>("cublasLtMatmulPreferenceCreate")?(&mut preference))?;
            self.set("MatmulPreference", preference, MOST_WORKSPACE_BYTES, WORKSPACE_BYTES)?;
            let mut choice = Choice::default();
            let mut choices = 0;
            let heuristic = library.get::<Heuristic>("cublasLtMatmulAlgoGetHeuristic")?;
            let status = heuristic(
                lt_handle,
                operation,
                of_b,
                of_a,
                of_c,
                of_c,
                preference,
                1,
                &mut choice,
                &mut choices,
            );
            if status != 0 || choices == 0 {
                return Ok(None);
            }

            let matmul = *library.get::<LtMatmul>("cublasLtMatmul")?;
            Ok(Some(Box::new(move |[a, b, c]| {
                let [alpha, beta] = factors.each_ref().map(|factor| from_ref(factor).cast());
                #[rustfmt::skip]
                let status = matmul(
                    lt_handle, operation, alpha, b, of_b, a, of_a, beta, c, of_c, c, of_c,
                    &choice, workspace, WORKSPACE_BYTES, stream,
                );
                succeeded(status)
            })))
        }
    }

    /// # Safety
    /// The object is of this kind, and the attribute takes a `V`.
    unsafe fn set<V>(&self, kind: &str, object: Handle, attribute: c_int, value: V) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            let set = self.library.get::<SetAttribute>(format!("cublasLt{kind}SetAttribute").as_str())?;
            succeeded(set(object, attribute, from_ref(&value).cast(), size_of::<V>()))
        }
    }
}
