//! Products with few rows or few columns, which have kernels of their own.

use super::matmul_case::Batching::{Apart, Broadcast, Interleaved};
use super::matmul_case::Scaling::{Line, LineOfBatch};
use super::matmul_case::{Case, Input, LAYOUTS};
use crate::harness::Test;
use half::{bf16, f16};
use terrane::prelude::*;
use terrane::{F8E4M3, Result};
use terrane_kernels::Matmul;

pub fn tests() -> Vec<Test> {
    tests![
        few_rows_and_few_columns,
        vectors,
        with_batches_strides_and_scales,
        an_infinity_among_the_last_terms_makes_no_nan,
        #[gpu]
        halves_at_the_shapes_of_decoding,
        #[gpu]
        other_types_at_the_shapes_of_decoding,
        #[gpu]
        tuning_changes_no_result,
        #[gpu]
        each_run_gives_the_same_bits,
    ]
}

/// Each has whole rounds of `k`, and terms after them.
fn few_rows_and_few_columns(device: &Device) -> Result<()> {
    Case::new((11, 37, 328), LAYOUTS[1], true).check::<bf16>(device)?;
    Case::new((40, 20, 136), LAYOUTS[2], false).check::<bf16>(device)?;
    Case::new((5, 36, 92), LAYOUTS[0], true).check::<f32>(device)?;
    Case::new((19, 3, 45), LAYOUTS[3], true).check::<f64>(device)
}

fn vectors(device: &Device) -> Result<()> {
    Case::new((1, 13, 512), LAYOUTS[1], true).check::<bf16>(device)?;
    Case::new((1, 301, 41), LAYOUTS[0], true).check::<bf16>(device)?;
    Case::new((21, 1, 1100), LAYOUTS[0], true).check::<f32>(device)
}

fn with_batches_strides_and_scales(device: &Device) -> Result<()> {
    let case = Case { batches: 2, is_accumulating: true, ..Case::new((3, 21, 144), LAYOUTS[1], true) };
    Case { batching: [Interleaved, Broadcast, Apart(3)], ..case }.check_into::<i8, i32>(device)?;
    Case { gaps: [4, 16, 1], scaling: Some([LineOfBatch, Line]), ..case }.check_into::<F8E4M3, bf16>(device)
}

/// Lanes with no terms left read the last again, and must not multiply it by the other factor's zero.
fn an_infinity_among_the_last_terms_makes_no_nan(device: &Device) -> Result<()> {
    const K: usize = 37;
    let mut x = [bf16::ONE; 2 * K];
    x[2 * K - 1] = bf16::INFINITY;
    let (x, mut c) = (device.upload(&x)?, device.zeros(4)?);
    Matmul::new((2, 2, K)).transpose_b(true).output::<f32>().run(device, &x, &x, &mut c)?;
    assert_eq!(c.to_vec()?, [K as f32, f32::INFINITY, f32::INFINITY, f32::INFINITY]);
    Ok(())
}

/// With 132 multiprocessors, blocks take each number of lines. The last shape is summed in parts.
fn decoding<T: Input, C: Scalar>(device: &Device, every: usize) -> Result<()> {
    let shapes = [
        (8, 768, 3072),
        (1, 5027, 768),
        (1, 776, 1000),
        (16, 4096, 1024),
        (2, 14_336, 200),
        (32, 1536, 2080),
        (8192, 7, 256),
        (4, 64, 65_600),
    ];
    for (index, shape) in shapes.into_iter().enumerate().step_by(every) {
        for layout in [LAYOUTS[0], LAYOUTS[1 + index % 2 * 2]] {
            Case { is_accumulating: index % 3 == 1, ..Case::new(shape, layout, true) }
                .check_into::<T, C>(device)?;
        }
    }
    Ok(())
}

fn halves_at_the_shapes_of_decoding(device: &Device) -> Result<()> {
    decoding::<bf16, f32>(device, 1)?;
    decoding::<f16, f16>(device, 3)
}

fn other_types_at_the_shapes_of_decoding(device: &Device) -> Result<()> {
    decoding::<f32, f32>(device, 2)?;
    decoding::<f64, f64>(device, 3)?;
    decoding::<i8, i32>(device, 5)?;
    decoding::<F8E4M3, f32>(device, 7)
}

fn tuning_changes_no_result(device: &Device) -> Result<()> {
    let case = Case::new((12, 2304, 800), LAYOUTS[1], true);
    Case { is_tuned: true, is_accumulating: true, ..case }.check::<bf16>(device)
}

fn each_run_gives_the_same_bits(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for shape @ (m, n, k) in [(8, 768, 3072), (4, 64, 65_600)] {
        let mut upload =
            |len| device.upload(&Vec::from_iter((0..len).map(|_| bf16::from_f32(random.f32() - 0.5))));
        let (a, b, mut c) = (upload(m * k)?, upload(k * n)?, device.zeros(m * n)?);
        let product = Matmul::new(shape).transpose_b(true).output::<f32>();
        let mut run = || product.run(device, &a, &b, &mut c).and_then(|()| c.to_vec());
        let first = run()?;
        for _ in 0..20 {
            assert!(run()? == first);
        }
    }
    Ok(())
}
