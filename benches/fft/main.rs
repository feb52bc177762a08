//! Transforms with a cached plan beside bare cuFFT: `cargo bench --bench fft` needs a GPU and cuFFT.

#[path = "../support/mod.rs"]
mod support;

use libloading::Library;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::time::Instant;
use support::{Random, Result, race, require_close};
use terrane::prelude::*;
use terrane_kernels::{Complex, Fft};

type Extents = *mut c_int;
type PlanMany = unsafe extern "C" fn(
    *mut c_int,
    c_int,
    Extents,
    Extents,
    c_int,
    c_int,
    Extents,
    c_int,
    c_int,
    c_int,
    c_int,
) -> c_int;
type SetStream = unsafe extern "C" fn(c_int, *mut c_void) -> c_int;
type Execute = unsafe extern "C" fn(c_int, u64, u64, c_int) -> c_int;

fn succeeded(status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("cuFFT failed with status {status}").into()) }
}

/// The peer is a plan that owns its work area, with nothing but cuFFT's call in each run.
fn compare<T: Float + Into<f64>>(
    device: &Device,
    cufft: &Library,
    shape: &[usize],
    batch: usize,
) -> Result<()> {
    let len = shape.iter().product::<usize>() * batch;
    let parts = Random(1).floats(2 * len, -1.0, 1.0);
    let values: Vec<Complex<T>> =
        parts.chunks(2).map(|pair| Complex::new(pair[0].cast(), pair[1].cast())).collect();
    let (x, mut ours, theirs) =
        (device.upload(&values)?, device.zeros(len)?, device.zeros::<Complex<T>>(len)?);

    let (kind, name) = if size_of::<T>() == 4 { (0x29, "cufftExecC2C") } else { (0x69, "cufftExecZ2Z") };
    let (mut plan, mut axes) = (0, shape.iter().map(|&extent| extent as c_int).collect::<Vec<_>>());
    let stream = device.as_ref().with_raw(&[], Ok)?;
    let (rank, packed) = (axes.len() as c_int, null_mut());
    // SAFETY: these are the functions of cufft.h, and the context is current.
    let execute = unsafe {
        let plan_many = cufft.get::<PlanMany>("cufftPlanMany")?;
        succeeded(plan_many(
            &mut plan,
            rank,
            axes.as_mut_ptr(),
            packed,
            1,
            0,
            packed,
            1,
            0,
            kind,
            batch as c_int,
        ))?;
        succeeded(cufft.get::<SetStream>("cufftSetStream")?(plan, stream))?;
        cufft.get::<Execute>(name)?
    };

    let (fft, start) = (Fft::forward(shape).batch(batch), Instant::now());
    fft.run(device, &x, &mut ours)?;
    let first = start.elapsed();
    let [time, bare] = race(
        device,
        [&mut || Ok(fft.run(device, &x, &mut ours)?), &mut || {
            // SAFETY: the plan is for these buffers, which outlive the race.
            succeeded(unsafe { execute(plan, x.address(), theirs.address(), -1) })
        }],
    )?;
    let flat = |buffer: &Buffer<Complex<T>>| -> Result<Vec<T>> {
        Ok(buffer.to_vec()?.iter().flat_map(|value| [value.re, value.im]).collect())
    };
    require_close("the transform", &flat(&ours)?, &flat(&theirs)?, 1e-6)?;
    println!(
        "{} {shape:?} x {batch}: {time:.1?}, cuFFT {bare:.1?}: {:.3}x; the first call took {first:.1?}",
        std::any::type_name::<T>(),
        bare.div_duration_f64(time)
    );
    Ok(())
}

fn main() -> Result<()> {
    let device = Device::cuda(0)?;
    println!("{device}");
    // SAFETY: this is cuFFT. It stays loaded, as its plans are never destroyed.
    let cufft = unsafe { Library::new("libcufft.so.12").or_else(|_| Library::new("libcufft.so.11")) }?;
    let cufft = &*Box::leak(Box::new(cufft));
    let shapes: [(&[usize], usize); 6] = [
        (&[1 << 20], 1),
        (&[1_000_003], 1),
        (&[1 << 24], 1),
        (&[4096], 4096),
        (&[4096, 4096], 1),
        (&[256; 3], 1),
    ];
    device.with_context(|| {
        let single =
            shapes.iter().try_for_each(|&(shape, batch)| compare::<f32>(&device, cufft, shape, batch));
        Ok(single.and_then(|()| compare::<f64>(&device, cufft, &[1 << 24], 1)))
    })?
}
