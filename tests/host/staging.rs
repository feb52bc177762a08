//! Staged kernels and bundles on the stand-in for the driver, which counts calls. `driver` runs them.

use crate::compiler::entries;
use crate::driver::{calls, fail_once};
use terrane::prelude::*;
use terrane::{Args, Bundle, ErrorKind, KernelBuilder, Result};

#[derive(Clone, Copy, DeviceType)]
struct Padded(u8, u64);

/// The stand-in knows the name and the two slices.
#[kernel]
fn mix(x: &[u32], y: &mut [u32], f: impl Fn(u32) -> u32, #[comptime] _shapes: &[Padded]) {
    y[0] = f(x[0]);
}

fn adding(step: u32) -> Expr<fn(u32) -> u32> {
    let table = [1u32, 2];
    Expr::function(|x: Expr<u32>| expr!(#x + #(Expr::argument(step)) + #table[1]))
}

fn launch(device: &Device, f: &Expr<fn(u32) -> u32>, shape: u64) -> Result<()> {
    mix::launch(device, 1, &device.upload(&[1])?, &mut device.zeros(1)?, f, &[Padded(0, shape)])
}

fn loads() -> usize {
    calls(c"cuModuleLoadDataEx")
}

pub fn equal_sources_are_compiled_once() -> Result<()> {
    let device = Device::open()?;
    (0..20).try_for_each(|round| launch(&device, &adding(round), u64::from(round % 2)))?;
    assert_eq!(loads(), 2);
    Ok(())
}

pub fn a_cached_launch_allocates_nothing() -> Result<()> {
    let device = Device::open()?;
    let (x, mut y, table) =
        (device.upload(&[1])?, device.zeros(1)?, std::sync::Arc::new(device.upload(&[1u32])?));
    let f = expr!(|v: u32| #(adding(1))(v) + #table[0]);
    let mut builder = KernelBuilder::new("mix");
    let (from, to) = (builder.slice::<u32>(), builder.slice_mut::<u32>());
    let built = builder.build(&expr!(#to[0] = #f(#from[0])));
    let mut both = || {
        mix::launch(&device, 1, &x, &mut y, &f, &[Padded(1, 2); 30])?;
        built.launch(&device, 1, Args::new().slice(&x).slice_mut(&mut y))
    };
    both().and_then(|()| both()).and_then(|()| device.synchronize())?;
    assert_eq!(crate::allocations::during(|| (0..50).try_for_each(|_| both()))?, 0);
    Ok(())
}

pub fn few_kernels_stay_loaded() -> Result<()> {
    let (device, f) = (Device::open()?, adding(1));
    (0..1100).try_for_each(|shape| launch(&device, &f, shape))?;
    device.synchronize()?;
    assert!(loads() == 1100 && loads() - calls(c"cuModuleUnload") <= 1024);
    launch(&device, &f, 0)
}

pub fn a_bundle_stands_in_for_llvm() -> Result<()> {
    let mut bundle = Bundle::new();
    for (capability, shape) in [(75, 1), (75, 2), (120, 3)] {
        bundle.add(&mix::compile(Target::sm(capability), &adding(0), &[Padded(0, shape)])?);
    }
    bundle.install();
    // SAFETY: this test has the process to itself, and has opened no device yet.
    unsafe { std::env::set_var("TERRANE_LLVM", "/no/llvm") };
    let device = Device::open()?;
    launch(&device, &adding(7), 2)?;
    let unbundled = KernelBuilder::new("other").build(&expr!()).launch(&device, 1, Args::new());
    for (outcome, words) in [
        (unbundled, "the bundle has no kernel `other`, and it cannot be compiled: TERRANE_LLVM"),
        (launch(&device, &adding(7), 3), "has `mix` only for sm_120"),
        (launch(&device, &adding(7), 4), "has `mix` only for other types or `#[comptime]` values"),
        (launch(&device, &expr!(|v| v), 2), "`mix` was made from other source"),
    ] {
        let error = outcome.unwrap_err();
        assert!(error.kind() == ErrorKind::NoLlvm && error.to_string().contains(words), "{error:?}");
    }
    Ok(())
}

pub fn cached_ptx_serves_until_it_is_refused() -> Result<()> {
    const INVALID_PTX: u32 = 218;
    let cache = tempfile::tempdir().unwrap();
    // SAFETY: this test has the process to itself, and has opened no device yet.
    unsafe { std::env::set_var("TERRANE_CACHE", cache.path()) };
    // A device forgets its kernels when it is closed.
    let entries_after_a_launch = || launch(&Device::open()?, &adding(1), 0).map(|()| entries(&cache));
    let first = entries_after_a_launch()?;
    assert_eq!(entries_after_a_launch()?, first);
    assert_eq!((first.len(), loads()), (2, 2));
    fail_once(c"cuModuleLoadDataEx", INVALID_PTX);
    let replaced = entries_after_a_launch()?;
    assert!(replaced.len() == 2 && replaced.is_disjoint(&first));
    Ok(())
}
