//! Terrane and cudarc on the same memory, with no copy: cuBLAS multiplies Terrane's buffers into one of
//! cudarc's slices, and a Terrane kernel finishes the result in place.

use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use cudarc::driver::CudaContext;
use terrane::cudarc_0_19::SharedStream;
use terrane::prelude::*;

#[kernel]
fn relu(x: &mut [f32]) {
    let i = global_idx().x;
    if i < x.len() {
        x[i] = x[i].max(0.0);
    }
}

const TWO_BY_TWO: GemmConfig<f32> = GemmConfig {
    transa: CUBLAS_OP_N,
    transb: CUBLAS_OP_N,
    m: 2,
    n: 2,
    k: 2,
    alpha: 1.0,
    lda: 2,
    ldb: 2,
    beta: 0.0,
    ldc: 2,
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::open()?;
    // SAFETY: this only tries to load cuBLAS. cudarc would panic if it were missing.
    let gpu = device.properties().ordinal.filter(|_| unsafe { cudarc::cublas::sys::is_culib_present() });
    let Some(ordinal) = gpu else {
        println!("This example needs a GPU and cuBLAS, and has {device}.");
        return Ok(());
    };
    let stream = CudaContext::new(ordinal)?.new_stream()?;
    let (blas, shared) = (CudaBlas::new(stream.clone())?, SharedStream::new(&device, &stream)?);

    // Column-major, as cuBLAS has it.
    let a = device.upload(&[1.0f32, 2.0, 3.0, 4.0])?;
    let b = device.upload(&[1.0f32, 1.0, 1.0, -1.0])?;
    let mut c = stream.alloc_zeros::<f32>(4)?;

    // SAFETY: all three matrices are 2 x 2.
    shared.lend(&a, |a| shared.lend(&b, |b| Ok(unsafe { blas.gemm(TWO_BY_TWO, a, b, &mut c) })))??;
    shared.borrow_mut(&mut c, |c| relu::launch(&shared, c.len(), c))?;

    let result = stream.clone_dtoh(&c)?;
    assert_eq!(result, [4.0, 6.0, 0.0, 0.0]);
    println!("relu(a * b) = {result:?} on {device}");
    Ok(())
}
