//! Loads and stores of several elements at once.

use super::{assert_faults, scattered};
use crate::harness::Test;
use std::fmt::Debug;
use terrane::Result;
use terrane::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![any_alignment_works, a_part_past_the_end_faults, an_aligned_access_is_one_instruction]
}

/// Thread `t` copies the `N` elements at `t + from`, through shared memory, to `t * (N + 1)`.
#[kernel]
fn spreads<T: DeviceCopy, const N: usize>(x: &[T], from: usize, out: &mut [T]) {
    let (t, stage) = (thread_idx().x, shared::<[T; 640]>());
    wide::store::<T, N>(stage, t * (N + 1), wide::load(x, from.wrapping_add(t)));
    wide::store::<T, N>(out, t * (N + 1), wide::load(stage, t * (N + 1)));
}

fn any_alignment_works(device: &Device) -> Result<()> {
    fn check<T: DeviceCopy + PartialEq + Debug, const N: usize>(
        device: &Device,
        make: fn(u32) -> T,
    ) -> Result<()> {
        let x: Vec<T> = scattered(64).into_iter().map(make).collect();
        let (on_device, mut expected) = (device.upload(&x)?, vec![x[63]; 32 * (N + 1)]);
        let mut out = device.upload(&expected)?;
        for skip in [0, 1] {
            spreads::launch::<T, N>(device, 32, &on_device.slice(skip..), 0, &mut out)?;
            (0..32).for_each(|t| wide::store::<T, N>(&mut expected, t * (N + 1), wide::load(&x, skip + t)));
            assert_eq!(out.to_vec()?, expected);
        }
        Ok(())
    }
    check::<f32, 4>(device, |n| n as f32)?;
    check::<u8, 16>(device, |n| n as u8)?;
    check::<i16, 4>(device, |n| n as i16)?;
    check::<f64, 6>(device, f64::from)?;
    check::<u32, 3>(device, |n| n)?;
    check::<(bool, u16), 4>(device, |n| (n > 1 << 31, n as u16))
}

fn a_part_past_the_end_faults(device: &Device) -> Result<()> {
    let (x, mut out) = (device.zeros::<f32>(34)?, device.zeros(160)?);
    let launch = spreads::launch::<f32, 4>(device, 32, &x, 0, &mut out);
    assert_faults(device, launch, &["range end index 35 out of range for slice of length 34", "wide.rs"]);
    let launch = spreads::launch::<f32, 4>(device, Grid::new(1, 1), &x, usize::MAX - 1, &mut out);
    assert_faults(device, launch, &["out of range for slice of length 34"]);
    Ok(())
}

#[kernel]
fn doubles(x: &[f32], y: &mut [f32]) {
    let at = 4 * global_idx().x;
    let [a, b, c, d] = wide::load(x, at);
    wide::store(y, at, [2.0 * a, 2.0 * b, 2.0 * c, 2.0 * d]);
    wide::store::<f32, 2>(y, 0, wide::load(x, 0));
}

fn llvm_version() -> Result<u32> {
    let mut version = [0u32; 3];
    // SAFETY: Terrane has loaded this library, and the function has this signature.
    unsafe {
        let llvm = libloading::Library::new(terrane::llvm_path()?).unwrap();
        let get = llvm.get::<unsafe extern "C" fn(&mut u32, &mut u32, &mut u32)>(b"LLVMGetVersion").unwrap();
        let [major, minor, patch] = &mut version;
        get(major, minor, patch);
    }
    Ok(version[0])
}

fn an_aligned_access_is_one_instruction(_: &Device) -> Result<()> {
    let code = doubles::compile(Target::sm(90))?;
    let has = |access: &str, widths: &[&str]| {
        widths.iter().any(|width| code.ptx().contains(&format!("{access}.{width}")))
    };
    let keeps_16_bytes_whole = llvm_version()? >= 22;
    for access in ["ld.global.nc", "st.global"] {
        assert!(has(access, &["v4.", "v2.b64", "v2.u64"]) || !keeps_16_bytes_whole, "{}", code.ptx());
        assert!(has(access, &["v2.b32", "v2.f32", "b64", "u64"]), "{}", code.ptx());
    }
    Ok(())
}
