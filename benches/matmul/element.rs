//! The types that both sides multiply.

use cudarc::cublas::sys::cublasComputeType_t::{self, *};
use cudarc::cublas::sys::cudaDataType::{self, *};
use half::{bf16, f16};
use terrane::{F8E4M3, Scalar};
use terrane_kernels::MatmulInput;

pub trait Element: MatmulInput {
    type Output: Scalar + Into<f64>;

    /// Of the factors, of the results and of the sums.
    const DATA: [cudaDataType; 3];
    /// For `f32` this rules out TF32, which has a compute type of its own.
    const COMPUTE: cublasComputeType_t;
    /// How far two right results may lie apart, relative to their norm.
    const TOLERANCE: f64;
    /// The greatest value that a quantised factor holds.
    const RANGE: Option<f32>;

    fn from_f32(value: f32) -> Self;

    /// Whether each factor has a scale. cuBLAS has none for integers.
    fn has_scales() -> bool {
        Self::RANGE.is_some() && Self::COMPUTE != CUBLAS_COMPUTE_32I
    }
}

macro_rules! elements {
    ($($element:ty => $output:ty: $data:expr, $compute:ident, $tolerance:literal, $range:expr, $from:expr;)*) => {$(
        impl Element for $element {
            type Output = $output;

            const DATA: [cudaDataType; 3] = $data;
            const COMPUTE: cublasComputeType_t = $compute;
            const TOLERANCE: f64 = $tolerance;
            const RANGE: Option<f32> = $range;

            fn from_f32(value: f32) -> Self {
                $from(value)
            }
        }
    )*};
}
elements! {
    f32 => f32: [CUDA_R_32F; 3], CUBLAS_COMPUTE_32F, 2e-5, None, Scalar::cast;
    f64 => f64: [CUDA_R_64F; 3], CUBLAS_COMPUTE_64F, 1e-13, None, Scalar::cast;
    f16 => f16: [CUDA_R_16F, CUDA_R_16F, CUDA_R_32F], CUBLAS_COMPUTE_32F, 1e-3, None, Scalar::cast;
    bf16 => bf16: [CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F], CUBLAS_COMPUTE_32F, 5e-3, None, Scalar::cast;
    i8 => i32: [CUDA_R_8I, CUDA_R_32I, CUDA_R_32I], CUBLAS_COMPUTE_32I, 0.0, Some(127.0), Scalar::cast;
    F8E4M3 => bf16: [CUDA_R_8F_E4M3, CUDA_R_16BF, CUDA_R_32F], CUBLAS_COMPUTE_32F, 5e-3, Some(448.0), F8E4M3::from_f32;
}
