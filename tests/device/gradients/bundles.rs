//! The kernels of a pass, compiled ahead of time.

use crate::harness::{Test, run_scenario};
use terrane::gradient::Derivatives;
use terrane::prelude::*;
use terrane::{Bundle, ErrorKind, Result, Tape};

const PATH: &str = "DEVICE_SUITE_BUNDLE";
const THREADS: usize = 32;

/// What `bundle_from_the_cpu` gave, with overflow checks or without. A new format or interface gets new files.
const STORED: &[u8] = if cfg!(debug_assertions) {
    include_bytes!("checked.bundle")
} else {
    include_bytes!("unchecked.bundle")
};

pub fn tests() -> Vec<Test> {
    tests![
        a_bundle_from_the_cpu_holds_the_kernels_of_a_longer_pass,
        #[gpu]
        a_bundled_pass_needs_no_llvm,
        #[scenario]
        run_bundled_pass,
    ]
}

/// Its backward kernel gathers.
#[kernel]
fn square(x: &[f64], y: &mut [f64]) {
    let i = global_idx().x;
    if i < y.len() {
        y[i] = x[i] * x[i];
    }
}

/// Its backward kernel needs a stack, and so another that measures it.
#[kernel]
fn multiply(rounds: usize, x: &[f64], y: &mut [f64]) {
    let i = global_idx().x;
    if i < y.len() {
        for _ in 0..rounds {
            y[i] *= x[i];
        }
    }
}

/// The gradient of the sum of the fifth powers of `x`.
fn differentiate(device: &Device, x: &DeviceSlice<f64>, threads: usize) -> Result<Derivatives> {
    let grid = Grid::cover(x.len(), threads);
    let mut y = device.zeros(x.len())?;
    let tape = Tape::options().with_respect_to(x).record(device, |on| {
        square::launch(on, grid, x, &mut y)?;
        multiply::launch(on, grid, 3, x, &mut y)
    })?;
    tape.seed(&y, &device.upload(&vec![1.0; x.len()])?).backward()
}

fn bundle_from_the_cpu() -> Result<Vec<u8>> {
    let target = Target::sm(75);
    let cpu = Device::cpu()?;
    let mut bundle = Bundle::new();
    bundle.add(&square::compile(target)?);
    bundle.add(&multiply::compile(target)?);
    for code in differentiate(&cpu, &cpu.zeros(100)?, THREADS)?.compile(target)? {
        bundle.add(&code);
    }
    Ok(bundle.to_bytes())
}

fn read(bytes: &[u8]) -> Result<Bundle> {
    // SAFETY: the bytes came from `Bundle::to_bytes`.
    unsafe { Bundle::from_bytes(bytes) }
}

fn a_bundle_from_the_cpu_holds_the_kernels_of_a_longer_pass(device: &Device) -> Result<()> {
    let bundles = [read(&bundle_from_the_cpu()?)?, read(STORED)?];
    let x = device.upload(&[2.0; 1000])?;
    for (threads, is_bundled) in [(THREADS, true), (2 * THREADS, false)] {
        let codes = differentiate(device, &x, threads)?.compile(Target::sm(75))?;
        // The last adds up copies of a gradient, whatever the block.
        let expected = [is_bundled, is_bundled, is_bundled, true];
        for bundle in &bundles {
            assert_eq!(Vec::from_iter(codes.iter().map(|code| bundle.contains(code))), expected);
        }
    }
    Ok(())
}

fn a_bundled_pass_needs_no_llvm(_: &Device) -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let settings =
        [(PATH, file.path().to_str().unwrap()), ("TERRANE_LLVM", "/no/llvm"), ("TERRANE_CACHE", "off")];
    for bytes in [&bundle_from_the_cpu()?, STORED] {
        std::fs::write(&file, bytes).unwrap();
        let child = run_scenario("run_bundled_pass", &settings);
        assert_eq!((child.code, &*child.stderr), (Some(0), ""));
    }
    Ok(())
}

fn run_bundled_pass() -> Result<()> {
    read(&std::fs::read(std::env::var(PATH).unwrap()).unwrap())?.install();
    let device = Device::open()?;
    let x = device.upload(&[2.0; 1000])?;
    let gradient = differentiate(&device, &x, THREADS)?.of(&x)?;
    assert_eq!(differentiate(&device, &x, 2 * THREADS).unwrap_err().kind(), ErrorKind::NoLlvm);
    assert_eq!(gradient.to_vec()?, [80.0; 1000]);
    Ok(())
}
