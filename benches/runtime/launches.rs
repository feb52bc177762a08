//! The cost of starting small kernels.

use crate::{Result, race, report, timed};
use cudarc::driver::{CudaStream, DevicePtr, result, sys};
use std::ffi::{CString, c_void};
use std::sync::Arc;
use terrane::prelude::*;

const LEN: usize = 256;
/// Few enough to fit the driver's queue, so that the host's cost is what is timed.
const BATCH: usize = 500;
const ROUNDS: usize = 101;

#[kernel]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = global_idx().x;
    if i < y.len() {
        y[i] += a * x[i];
    }
}

/// The peer: `saxpy(float a, const float *x, float *y)` for one block.
const BARE_SAXPY: &str = "
.version 8.0
.target sm_75
.address_size 64
.visible .entry saxpy(.param .f32 a, .param .u64 x, .param .u64 y) {
    .reg .f32 %f<3>; .reg .b32 %t; .reg .b64 %x, %y;
    ld.param.f32 %f0, [a]; ld.param.u64 %x, [x]; ld.param.u64 %y, [y];
    mov.u32 %t, %tid.x; mad.wide.u32 %x, %t, 4, %x; mad.wide.u32 %y, %t, 4, %y;
    ld.global.f32 %f1, [%x]; ld.global.f32 %f2, [%y];
    fma.rn.f32 %f2, %f0, %f1, %f2; st.global.f32 [%y], %f2;
    ret;
}";

/// Small whole numbers, so that sums of them are exact.
fn inputs() -> Vec<f32> {
    (0..LEN).map(|_| f32::from(fastrand::u8(1..16))).collect()
}

fn check(x: &[f32], y: &[f32], launches: usize) {
    assert!(x.iter().zip(y).all(|(x, y)| x * launches as f32 == *y), "a launch went missing");
}

pub fn launch(device: &Device, stream: &Arc<CudaStream>) -> Result<()> {
    let values = inputs();
    let (x, mut y) = (device.upload(&values)?, device.zeros::<f32>(LEN)?);
    let (bare_x, bare_y) = (stream.clone_htod(&values)?, stream.alloc_zeros::<f32>(LEN)?);
    let (mut a, mut pointers) = (1.0f32, [&bare_x, &bare_y].map(|slice| slice.device_ptr(stream).0));
    let mut parameters: [*mut c_void; 3] =
        [(&raw mut a).cast(), (&raw mut pointers[0]).cast(), (&raw mut pointers[1]).cast()];
    let ptx = CString::new(BARE_SAXPY)?;
    // SAFETY: the text is PTX with that entry.
    let function = unsafe {
        result::module::get_function(result::module::load_data(ptx.as_ptr().cast())?, c"saxpy".into())
    }?;
    let (raw, parameters, none) = (stream.cu_stream(), parameters.as_mut_ptr(), std::ptr::null_mut());
    let bare = || {
        // SAFETY: the parameters match the entry, and both slices have a thread's element.
        unsafe { sys::cuLaunchKernel(function, 1, 1, 1, LEN as u32, 1, 1, 0, raw, parameters, none) }.result()
    };

    let times = race(
        ROUNDS,
        || {
            let time =
                timed(|| Ok((0..BATCH).try_for_each(|_| saxpy::launch(device, LEN, 1.0, &x, &mut y))?));
            device.synchronize()?;
            time
        },
        || {
            let time = timed(|| Ok((0..BATCH).try_for_each(|_| bare())?));
            stream.synchronize()?;
            time
        },
    )?;
    for result in [y.to_vec()?, stream.clone_dtoh(&bare_y)?] {
        check(&values, &result, (ROUNDS + 1) * BATCH);
    }
    report("cached launch", "cuLaunchKernel", times.map(|time| time / BATCH as f64), 1.0 / 1.1);
    Ok(())
}

pub fn graph(device: &Device) -> Result<()> {
    const KERNELS: usize = 100;
    let values = inputs();
    let (x, mut replayed, mut launched) = (device.upload(&values)?, device.zeros(LEN)?, device.zeros(LEN)?);
    let chain =
        |on: &Stream, y: &mut Buffer<f32>| (0..KERNELS).try_for_each(|_| saxpy::launch(on, LEN, 1.0, &x, y));
    let graph = device.record(|stream| chain(stream, &mut replayed))?;
    let to_the_end = |queued: terrane::Result<()>| Ok(queued.and_then(|()| device.synchronize())?);
    let times = race(
        ROUNDS,
        || timed(|| to_the_end(graph.replay())),
        || timed(|| to_the_end(chain(device.as_ref(), &mut launched))),
    )?;
    for result in [replayed, launched] {
        check(&values, &result.to_vec()?, (ROUNDS + 1) * KERNELS);
    }
    report("graph of 100 kernels, run", "launching them", times, 2.0);
    Ok(())
}
