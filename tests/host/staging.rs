//! Staged kernels and bundles on the stand-in for the driver, which counts calls. `driver` runs them.

use crate::compiler::entries;
use crate::driver::{ask, calls, fail_once};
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
    for offset in [0, 4, 8] {
        let table = device.zeros::<u32>(offset + 3)?;
        launch(&device, &expr!(|v: u32| v + #(table.slice(offset..))[0]), 0)?;
    }
    assert_eq!(loads(), 3);
    Ok(())
}

pub fn a_cached_launch_allocates_nothing() -> Result<()> {
    let device = Device::open()?;
    let (x, mut y, table) =
        (device.upload(&[1])?, device.zeros(1)?, std::sync::Arc::new(device.upload(&[1u32])?));
    let f = expr!(|v: u32| #(adding(1))(v) + #table[0] + #x[0]);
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

pub fn bundled_code_serves_only_the_launches_that_it_assumes() -> Result<()> {
    let f = adding(1);
    let general = |target| mix::compile(target, &f, &[]);
    let install = |code: Result<terrane::Code>| {
        let mut bundle = Bundle::new();
        bundle.add(&code?);
        // SAFETY: the bytes came from `to_bytes`.
        unsafe { Bundle::from_bytes(&bundle.to_bytes()) }.map(Bundle::install)
    };
    let device = Device::open()?;
    let (x, mut y) = (device.upload(&[1; 4])?, device.zeros(1)?);
    // Gives how many threads the code that it loaded requires in a block, or zero.
    let mut launch = |threads: usize, start: usize| {
        mix::launch(&device, Grid::new(1, threads), &x.slice(start..), &mut y, &f, &[])?;
        Ok::<_, terrane::Error>(ask("fake_required_threads"))
    };
    install(general(Target::sm(75).block(64).aligned()))?;
    // SAFETY: this test has the process to itself, and no other thread reads the environment.
    unsafe { std::env::set_var("TERRANE_LLVM", "/no/llvm") };
    for (threads, start) in [(32, 0), (64, 1)] {
        let error = launch(threads, start).unwrap_err();
        let words = "`mix` only for launches with blocks of 64 x 1 x 1 and slices aligned to 16 bytes";
        assert!(error.kind() == ErrorKind::NoLlvm && error.to_string().contains(words), "{error:?}");
    }
    // SAFETY: as above.
    unsafe { std::env::remove_var("TERRANE_LLVM") };
    assert_eq!(launch(96, 0)?, 96, "it is compiled");
    install(general(Target::sm(75)))?;
    assert_eq!([launch(64, 0)?, launch(32, 0)?, launch(64, 1)?], [64, 0, 0]);
    let example = |threads: usize, len: usize| {
        let grid = Grid::new(1, threads);
        mix::compile_for(Target::sm(75), grid, &device.zeros(len)?, &mut device.zeros(1)?, &f, &[])
    };
    install(example(160, 0))?;
    assert_eq!(launch(160, 0)?, 160, "a launch may pass more checks than the example");
    install(example(128, 1))?;
    assert_eq!([launch(128, 0)?, launch(128, 4)?], [128, 0], "`x` is empty in the second");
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
