//! A short tour: where kernels run, a launch, a print, a fault, and the PTX.

use std::process::ExitCode;
use std::time::Instant;

use terrane::prelude::*;

#[kernel]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = global_idx().x;
    if i < y.len() {
        y[i] += a * x[i];
    }
}

#[kernel]
fn summarise(values: &[f32]) {
    let largest = values.iter().fold(f32::MIN, |largest, &value| largest.max(value));
    println!("   from the kernel: {:?}.. has the maximum {largest:.1}", &values[..3]);
}

fn tour() -> terrane::Result<()> {
    let device = Device::open()?;
    println!("device: {device}");
    println!("LLVM:   {}", terrane::llvm_path()?.display());
    println!(
        "cache:  {}",
        terrane::cache_dir()?.map_or("off".to_owned(), |folder| folder.display().to_string())
    );

    println!("\n1. A kernel is compiled at its first launch.");
    let values: Vec<f32> = (0..1 << 20).map(|i| i as f32).collect();
    let (x, mut y) = (device.upload(&values)?, device.zeros::<f32>(values.len())?);
    for launch in ["first", "second"] {
        let start = Instant::now();
        saxpy::launch(&device, y.len(), 2.0, &x, &mut y)?;
        device.synchronize()?;
        println!("   the {launch} saxpy of {} values took {:.2?}", y.len(), start.elapsed());
    }
    assert!(y.to_vec()?.iter().zip(&values).all(|(y, x)| *y == 4.0 * x));

    println!("\n2. Kernels are Rust, with iterators and `println!`.");
    summarise::launch(&device, Grid::new(1, 1), &y.slice(..100))?;
    device.synchronize()?;

    println!("\n3. What would panic is an error, and the device lives on.");
    saxpy::launch(&device, 4, 2.0, &x.slice(..3), &mut y.slice_mut(..4))?;
    println!("   {}", device.synchronize().expect_err("`x` is too short"));

    println!("\n4. Each stage can be read, with no GPU.");
    let code = saxpy::compile(Target::sm(90))?;
    code.ptx()
        .lines()
        .filter(|line| line.contains(".global") && line.contains("[%"))
        .take(3)
        .for_each(|line| println!("   {}", line.trim()));

    println!("\nNext: `cargo run --release --example mandelbrot`, and the pages in docs/.");
    Ok(())
}

fn main() -> ExitCode {
    tour().inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
