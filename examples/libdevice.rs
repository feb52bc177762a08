//! Links NVIDIA's libdevice, and calls its Bessel function. It needs a GPU and the CUDA toolkit's file.
//!
//!     cargo run --example libdevice -- /usr/local/cuda/nvvm/libdevice/libdevice.10.bc

use terrane::prelude::*;
use terrane::{call_llvm, link_llvm};

#[device]
fn bessel_j0(x: f64) -> f64 {
    // SAFETY: the function takes any number, and touches no memory of ours.
    unsafe { call_llvm("__nv_j0", (x,)) }
}

#[kernel]
fn tabulate(out: &mut [f64]) {
    let i = global_idx().x;
    if i < out.len() {
        out[i] = bessel_j0(i as f64);
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::path::PathBuf::from(std::env::args_os().nth(1).ok_or("usage: libdevice LIBDEVICE.bc")?);
    link_llvm(std::fs::read(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?)?;
    println!("the kernel has {} lines of PTX", tabulate::compile(Target::sm(75))?.ptx().lines().count());

    let device = Device::open()?;
    let mut out = device.zeros(4)?;
    tabulate::launch(&device, 4, &mut out)?;
    println!("J0 of 0, 1, 2 and 3: {:.10?}", out.to_vec()?);
    Ok(())
}
