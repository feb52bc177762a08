//! Inline PTX.

use super::assert_refused;
use crate::harness::Test;
use terrane::prelude::*;
use terrane::{Result, target_sm};

pub fn tests() -> Vec<Test> {
    tests![
        ptx_and_its_fallback_agree,
        what_a_target_lacks_is_refused,
        a_kernel_can_ask_for_its_target,
        a_constant_must_be_known,
        #[gpu]
        tensor_cores_multiply,
        #[gpu]
        a_warpgroup_multiplies,
        #[gpu]
        bad_ptx_is_an_error,
    ]
}

type Assorted = (u32, f32, bool, i8, [u16; 2], u64);

#[device]
fn assorted(x: &[u32], n: u32) -> Assorted {
    let (loaded, is_odd, negated, wide): (u32, bool, i8, u64);
    let (mut float, mut pair) = (n as f32, [n as u16, 9]);
    // SAFETY: the load is of a reference, and the rest touch only their operands.
    unsafe {
        ptx!("ld.global.u32 {}, [{}+{}];", out(loaded), global(&x[0]), const(4), else { loaded = x[1] });
        ptx!("fma.rn.f32 {0}, {0}, {0}, {1};", inout(float), in(0.5f32), options(pure), else {
            float = float * float + 0.5;
        });
        ptx!(
            "{{ .reg .b32 low;",
            "and.b32 low, {n}, 1; setp.{test}.u32 {odd}, low, 0; }}",
            "neg.s16 {negated}, {small};",
            "bra $skip; $skip: mul.wide.u32 {wide}, {n}, {n};",
            n = in(n), test = const("ne"), odd = out(is_odd), small = in(n as i8), negated = out(negated),
            wide = out(wide),
            else { (is_odd, negated, wide) = (n % 2 == 1, -(n as i8), n as u64 * n as u64) },
        );
        ptx!("prmt.b32 {0}, {0}, 0, 0x1032;", inout(pair), options(pure), else { pair = [pair[1], pair[0]] });
    }
    (loaded, float, is_odd, negated, pair, wide)
}

#[kernel]
fn runs_assorted(x: &[u32], out: &mut [Assorted]) {
    out[thread_idx().x] = assorted(x, thread_idx().x as u32);
}

fn ptx_and_its_fallback_agree(device: &Device) -> Result<()> {
    let mut out = device.zeros(32)?;
    runs_assorted::launch(device, 32, &device.upload(&[1, 2])?, &mut out)?;
    assert_eq!(assorted(&[1, 2], 3), (2, 9.5, true, -3, [9, 3], 9));
    assert_eq!(out.to_vec()?, (0..32).map(|n| assorted(&[1, 2], n)).collect::<Vec<_>>());
    assert!(runs_assorted::compile(Target::sm(75))?.ptx().contains("setp.ne.u32"));
    Ok(())
}

#[kernel]
fn fences_warpgroup() {
    // SAFETY: it has no operands.
    unsafe { ptx!("wgmma.fence.sync.aligned;", options(sm_90a, ptx_8_3)) }
}

#[kernel]
fn needs_the_future() {
    // SAFETY: it has no operands.
    unsafe { ptx!("nanosleep.u32 1;", options(ptx_9_9)) }
}

fn what_a_target_lacks_is_refused(_: &Device) -> Result<()> {
    let code = fences_warpgroup::compile(Target::sm(90))?;
    assert!(code.ptx().contains(".target sm_90a") && code.ptx().contains(".version 8.3"), "{}", code.ptx());
    for sm in [80, 120] {
        assert_refused(fences_warpgroup::compile(Target::sm(sm)), &["needs sm_90a", &format!("sm_{sm}")]);
    }
    assert!(multiplies::compile(Target::sm(80))?.ptx().contains("ldmatrix"));
    assert!(multiplies_as_warpgroup::compile(Target::sm(90))?.ptx().contains("m64n64k16"));
    assert_refused(needs_the_future::compile(Target::sm(90)), &["needs PTX 9.9"]);
    let parts = ["`fences_warpgroup`", "`wgmma.fence.sync.aligned;`", "CPU", "assembly.rs"];
    assert_refused(fences_warpgroup::launch(&Device::cpu()?, 32), &parts);
    Ok(())
}

#[kernel]
fn reads_target(out: &mut [u32]) {
    out[0] = target_sm();
    if target_sm() >= 80 {
        // SAFETY: no copy is in flight.
        unsafe { ptx!("cp.async.wait_all;", options(sm_80)) }
    }
}

fn a_kernel_can_ask_for_its_target(device: &Device) -> Result<()> {
    let mut out = device.zeros(1)?;
    reads_target::launch(device, Grid::new(1, 1), &mut out)?;
    assert_eq!(out.to_vec()?[0] >= 75, device.is_gpu());
    assert!(!reads_target::compile(Target::sm(75))?.ptx().contains("cp.async"));
    assert!(reads_target::compile(Target::sm(80))?.ptx().contains("cp.async"));
    Ok(())
}

#[kernel]
fn sleeps<const KNOWN: bool>(time: u32) {
    #[unroll]
    for step in 0..3 {
        // SAFETY: it only waits.
        unsafe { ptx!("nanosleep.u32 {};", const(if KNOWN { 10 + step } else { time })) }
    }
}

fn a_constant_must_be_known(_: &Device) -> Result<()> {
    assert!(sleeps::compile::<true>(Target::sm(90))?.ptx().contains("nanosleep.u32 12;"));
    assert_refused(sleeps::compile::<false>(Target::sm(90)), &["`const` operand"]);
    Ok(())
}

/// `d += a b` for a 16 x 16 and a 16 x 8 matrix of `bf16` bits, the second given by columns.
#[kernel]
fn multiplies(a: &[[u16; 8]], b: &[[u16; 2]], d: &mut [f32]) {
    let (lane, tile) = (warp::lane(), shared::<[[u16; 8]; 32]>());
    let (row, pair) = (lane / 4, lane % 4);
    let (left, right, mut sums): ([u32; 4], _, _);
    (right, sums) = ([b[8 * row + pair], b[8 * row + pair + 4]], [1.0f32; 4]);
    // SAFETY: each address is that of 16 aligned bytes, and the whole warp takes part.
    unsafe {
        ptx!(
            "cp.async.cg.shared.global [{}], [{}], 16;",
            "cp.async.wait_all;",
            shared(&mut tile[lane]),
            global(&a[lane]),
            options(sm_80),
        );
        warp::sync();
        ptx!(
            "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {}, [{}];",
            out(left),
            shared(&tile[lane % 16 * 2 + lane / 16])
        );
        ptx!(
            "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {d}, {a}, {b}, {d};",
            d = inout(sums), a = in(left), b = in(right), options(nomem, sm_80),
        );
    }
    wide::store(d, 8 * row + 2 * pair, [sums[0], sums[1]]);
    wide::store(d, 8 * (row + 8) + 2 * pair, [sums[2], sums[3]]);
}

fn tensor_cores_multiply(device: &Device) -> Result<()> {
    let numbers: Vec<f32> = super::scattered(384).into_iter().map(|n| (n >> 28) as f32).collect();
    let bits: Vec<u16> = numbers.iter().map(|n| (n.to_bits() >> 16) as u16).collect();
    let (a, b) = (device.upload(bits[..256].as_chunks().0)?, device.upload(bits[256..].as_chunks().0)?);
    let mut d = device.zeros(128)?;
    let launch = multiplies::launch(device, 32, &a, &b, &mut d);
    if device.properties().capability < Some((8, 0)) {
        assert_refused(launch, &["needs sm_80"]);
        return Ok(());
    }
    launch?;
    let cell =
        |i: usize| (0..16).map(|k| numbers[i / 8 * 16 + k] * numbers[256 + i % 8 * 16 + k]).sum::<f32>();
    assert_eq!(d.to_vec()?, (0..128).map(|i| 1.0 + cell(i)).collect::<Vec<_>>());
    Ok(())
}

/// Adds a product of matrices of ones, 16 deep, to each thread's index.
#[kernel]
fn multiplies_as_warpgroup(d: &mut [[f32; 32]]) {
    let (ones, t) = (shared::<[[u16; 8]; 128]>(), thread_idx().x);
    let (address, mut sums): (u32, _);
    (ones[t], sums) = ([0x3F80; 8], [t as f32; 32]);
    // SAFETY: the descriptor covers just `ones`, which is written first, and all four warps take part.
    unsafe {
        ptx!("fence.proxy.async;", "mov.u32 {}, {};", out(address), shared(&ones[0]), options(sm_90));
        sync_threads();
        let descriptor = (address as u64 & 0x3FFFF) >> 4 | 8 << 16 | 16 << 32;
        ptx!("wgmma.fence.sync.aligned;", inout(sums), options(sm_90a));
        ptx!(
            "wgmma.mma_async.sync.aligned.m64n{n}k16.f32.bf16.bf16 {d}, {ab}, {ab}, {adds}, 1, 1, 0, 0;",
            n = const(64), d = inout(sums), ab = in(descriptor), adds = in(true), options(sm_90a),
        );
        ptx!(
            "wgmma.commit_group.sync.aligned;",
            "wgmma.wait_group.sync.aligned 0;",
            inout(sums),
            options(sm_90a)
        );
    }
    d[t] = sums;
}

fn a_warpgroup_multiplies(device: &Device) -> Result<()> {
    let mut d = device.zeros(128)?;
    let launch = multiplies_as_warpgroup::launch(device, Grid::new(1, 128), &mut d);
    if device.properties().capability != Some((9, 0)) {
        assert_refused(launch, &["needs sm_90"]);
        return Ok(());
    }
    launch?;
    assert_eq!(d.to_vec()?, (16..144).map(|sum| [sum as f32; 32]).collect::<Vec<_>>());
    Ok(())
}

#[kernel]
fn misspelt() {
    // SAFETY: it never runs.
    unsafe { ptx!("frobnicate.u32;") }
}

fn bad_ptx_is_an_error(device: &Device) -> Result<()> {
    assert_refused(misspelt::launch(device, 32), &["`misspelt`", "frobnicate"]);
    Ok(())
}
