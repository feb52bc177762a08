//! Kernels at and past the limits on memory, and parameters of every layout.

use crate::harness::Test;
use terrane::prelude::*;
use terrane::{ErrorKind, Result};

pub fn tests() -> Vec<Test> {
    tests![
        big_local_arrays_work,
        a_huge_local_array_is_refused,
        too_much_shared_memory_is_refused,
        parameters_keep_their_layout,
        any_rust_name_will_do,
    ]
}

#[kernel]
fn scribble<const N: usize>(out: &mut [usize], wait: bool) {
    let (mut pad, t) = ([1; N], thread_idx().x);
    pad[(out[t] + t) % N] = t;
    if N < 10_000 && wait {
        sync_threads();
    }
    out[t] = pad[t] + pad[N - 1 - out[t]];
}

fn big_local_arrays_work(device: &Device) -> Result<()> {
    let mut out = device.zeros(64)?;
    scribble::launch::<4000>(device, Grid::new(1, 64), &mut out, true)?;
    assert_eq!(out.to_vec()?, Vec::from_iter(1..=64));
    let mut out = device.zeros(64)?;
    scribble::launch::<17_000>(device, Grid::new(1, 64), &mut out, false)?;
    assert_eq!(out.to_vec()?, Vec::from_iter(1..=64));
    Ok(())
}

fn a_huge_local_array_is_refused(device: &Device) -> Result<()> {
    let error = scribble::launch::<1_000_000>(device, 1, &mut device.zeros(1024)?, false).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Compile, "{error}");
    assert!(error.to_string().contains("bytes of local memory"), "{error}");
    Ok(())
}

#[kernel]
fn share<const N: usize>(out: &mut [u32]) {
    let words = shared::<[u32; N]>();
    words[N - 1 - thread_idx().x] = 7;
    out[0] = words[N - 1];
}

fn too_much_shared_memory_is_refused(device: &Device) -> Result<()> {
    let mut out = device.zeros(1)?;
    share::launch::<{ 12 << 10 }>(device, Grid::new(1, 1), &mut out)?;
    assert_eq!(out.to_vec()?, [7]);
    let error = share::launch::<{ (12 << 10) + 1 }>(device, Grid::new(1, 1), &mut out).unwrap_err();
    assert!(error.to_string().contains("49156 bytes of static shared memory"), "{error}");
    Ok(())
}

#[derive(Clone, Copy, DeviceType)]
#[repr(align(64))]
struct Aligned([u16; 3]);

#[kernel]
fn unpack(
    flag: bool,
    odd: [u8; 3],
    wide: u128,
    aligned: Aligned,
    big: &[u32; 1100],
    out: &mut [u128],
    last: u8,
) {
    let at = last as usize;
    out[0] = flag as u128 + odd[at] as u128;
    out[1] = wide;
    out[2] = aligned.0[at] as u128;
    out[3] = big[1097 + at] as u128;
}

fn parameters_keep_their_layout(device: &Device) -> Result<()> {
    let (big, mut out) = (std::array::from_fn(|index| index as u32), device.zeros(4)?);
    unpack::launch(
        device,
        Grid::new(1, 1),
        true,
        [1, 2, 3],
        u128::MAX - 5,
        Aligned([7, 8, 9]),
        &big,
        &mut out,
        2,
    )?;
    assert_eq!(out.to_vec()?, [4, u128::MAX - 5, 9, 1099]);
    Ok(())
}

#[kernel]
fn größe(out: &mut [u8]) {
    out[0] += 1;
}

#[kernel]
fn vprintf(out: &mut [u8]) {
    out[0] += 2;
}

fn any_rust_name_will_do(device: &Device) -> Result<()> {
    let mut out = device.zeros(1)?;
    größe::launch(device, Grid::new(1, 1), &mut out)?;
    vprintf::launch(device, Grid::new(1, 1), &mut out)?;
    assert_eq!(out.to_vec()?, [3]);
    Ok(())
}
