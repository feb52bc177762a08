//! The CPU back end against rayon and PoCL, and the checker's rate.
//!
//! `cargo bench --bench cpu [-- rayon|pocl|checker]`

mod kernels;
mod pocl;
#[path = "../support/mod.rs"]
mod support;

use kernels::{GROUP, TILE};
use pocl::Pocl;
use std::time::{Duration, Instant};
use support::{Random, Result, Work, require_close};
use terrane::{Device, Grid};

fn main() -> Result<()> {
    let parts: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    let (cpu, mut random) = (Device::cpu()?, Random(6));
    println!("{cpu}; each time is the best of {TURNS}, by the clock and in CPU time");
    if wants("rayon") {
        saxpy(&cpu, &mut random)?;
        stencil(&cpu, &mut random)?;
        mandelbrot(&cpu)?;
    }
    match wants("pocl").then(|| Pocl::open(include_str!("peers.cl"))).transpose()? {
        Some(Ok(pocl)) => matmul(&cpu, &pocl, &mut random).and_then(|()| reduce(&cpu, &pocl, &mut random))?,
        Some(Err(reason)) => println!("PoCL is skipped (install pocl-opencl-icd): {reason}"),
        None => {}
    }
    if wants("checker") { checker(&mut random) } else { Ok(()) }
}

const TURNS: usize = 60;

/// What all of this process's threads have used.
fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes the one `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Each contender's best time by the clock, and best CPU time, in seconds. They take turns.
fn best<const N: usize>(turns: usize, mut contenders: [Work<'_>; N]) -> Result<[[f64; 2]; N]> {
    let mut best = [[f64::INFINITY; 2]; N];
    for _ in 0..turns {
        for (work, [clock, cpu]) in contenders.iter_mut().zip(&mut best) {
            let (start, used) = (Instant::now(), cpu_time());
            work()?;
            *clock = clock.min(start.elapsed().as_secs_f64());
            // Time that other threads have used counts only once they have gone to sleep.
            std::thread::sleep(Duration::from_millis(2));
            *cpu = cpu.min((cpu_time() - used).as_secs_f64());
        }
    }
    Ok(best)
}

fn compare(name: &str, peer: &str, contenders: [Work<'_>; 2]) -> Result<()> {
    let [ours, theirs] = best(TURNS, contenders)?;
    let [clock, cpu] = [0, 1].map(|kind| {
        let (ours, theirs) = (ours[kind] * 1e3, theirs[kind] * 1e3);
        format!("{ours:7.3} ms against {theirs:7.3}, {:.2}x", theirs / ours)
    });
    println!("{name:<22} {peer:<16} clock {clock}; CPU {cpu}");
    Ok(())
}

fn infallible(mut work: impl FnMut()) -> impl FnMut() -> Result<()> {
    move || {
        work();
        Ok(())
    }
}

fn require_equal<T: PartialEq>(what: &str, found: &[T], expected: &[T]) -> Result<()> {
    if found == expected { Ok(()) } else { Err(format!("{what} is wrong").into()) }
}

fn saxpy(cpu: &Device, random: &mut Random) -> Result<()> {
    const N: usize = 1 << 23;
    let (x, mut y) = (random.floats(N, -1.0, 1.0), random.floats(N, -1.0, 1.0));
    let (our_x, mut our_y) = (cpu.upload(&x)?, cpu.upload(&y)?);
    let ours: Work =
        &mut || Ok(kernels::saxpy::launch(cpu, N, 0.3, &our_x, &mut our_y).and(cpu.synchronize())?);
    compare("saxpy, 2^23", "rayon", [ours, &mut infallible(|| kernels::rayon_saxpy(0.3, &x, &mut y))])?;
    require_equal("saxpy", &our_y.to_vec()?, &y)
}

fn stencil(cpu: &Device, random: &mut Random) -> Result<()> {
    const N: usize = 2048;
    let (from, mut to) = (random.floats(N * N, -1.0, 1.0), vec![0.0; N * N]);
    let (our_from, mut our_to) = (cpu.upload(&from)?, cpu.zeros(N * N)?);
    let n = std::hint::black_box(N);
    for block in [(256, 1), (32, 8), (16, 16)] {
        let grid = Grid::cover((n, n), block);
        let ours: Work = &mut || {
            Ok(kernels::stencil::launch(cpu, grid, &our_from, &mut our_to, n).and(cpu.synchronize())?)
        };
        let name = format!("stencil, {}x{} blocks", block.0, block.1);
        compare(&name, "rayon", [ours, &mut infallible(|| kernels::rayon_stencil(&from, &mut to, n))])?;
        require_equal("stencil", &our_to.to_vec()?, &to)?;
    }
    Ok(())
}

fn mandelbrot(cpu: &Device) -> Result<()> {
    let n = std::hint::black_box(256);
    let (mut image, mut our_image, grid) = (vec![0; n * n], cpu.zeros(n * n)?, Grid::cover((n, n), (16, 16)));
    let ours: Work =
        &mut || Ok(kernels::mandelbrot::launch(cpu, grid, &mut our_image, n).and(cpu.synchronize())?);
    compare(
        "mandelbrot, 256^2",
        "rayon",
        [ours, &mut infallible(|| kernels::rayon_mandelbrot(&mut image, n))],
    )?;
    require_equal("mandelbrot", &our_image.to_vec()?, &image)
}

fn matmul(cpu: &Device, pocl: &Pocl, random: &mut Random) -> Result<()> {
    const N: usize = 384;
    let [a, b, c] = [(); 3].map(|()| random.floats(N * N, -1.0, 1.0));
    let (our_a, our_b, mut our_c) = (cpu.upload(&a)?, cpu.upload(&b)?, cpu.upload(&c)?);
    let (a, b, c) = (pocl.upload(&a)?, pocl.upload(&b)?, pocl.upload(&c)?);
    let kernel = pocl.kernel(c"matmul", &[a.argument(), b.argument(), c.argument(), N as u64])?;
    let grid = Grid::cover((N, N), (TILE, TILE));
    let ours: Work =
        &mut || Ok(kernels::matmul::launch(cpu, grid, &our_a, &our_b, &mut our_c, N).and(cpu.synchronize())?);
    // SAFETY: each buffer holds N by N floats.
    let theirs: Work = &mut || unsafe { pocl.run(&kernel, [N, N], [TILE, TILE]) };
    compare("tiled matmul, 384^3", &pocl.version, [ours, theirs])?;
    require_close("matmul", &our_c.to_vec()?, &pocl.download(&c)?, 1e-6)
}

fn reduce(cpu: &Device, pocl: &Pocl, random: &mut Random) -> Result<()> {
    const N: usize = 1 << 21;
    let x = random.floats(N, -1.0, 1.0);
    let (our_x, mut our_sums) = (cpu.upload(&x)?, cpu.zeros(N / GROUP)?);
    let (x, sums) = (pocl.upload(&x)?, pocl.upload(&[0.0; N / GROUP])?);
    let (kernel, grid) = (pocl.kernel(c"reduce", &[x.argument(), sums.argument()])?, Grid::cover(N, GROUP));
    let ours: Work =
        &mut || Ok(kernels::reduce::launch(cpu, grid, &our_x, &mut our_sums).and(cpu.synchronize())?);
    // SAFETY: there is a float for each thread, and a sum for each group.
    let theirs: Work = &mut || unsafe { pocl.run(&kernel, [N, 1], [GROUP, 1]) };
    compare("block reduction, 2^21", &pocl.version, [ours, theirs])?;
    require_equal("the reduction", &our_sums.to_vec()?, &pocl.download(&sums)?)
}

/// A finding would fail a launch, so each run also shows that there is none.
fn checker(random: &mut Random) -> Result<()> {
    const N: usize = 1 << 20;
    const SIDE: usize = 128;
    let checker = Device::checker()?;
    let (x, mut y) = (checker.upload(&random.floats(N, -1.0, 1.0))?, checker.zeros(N)?);
    let rate = |name: &str, accesses: usize, launch: &mut dyn FnMut() -> terrane::Result<()>| -> Result<()> {
        let [[_, seconds]] = best(5, [&mut || Ok(launch().and(checker.synchronize())?)])?;
        println!("checker, {name:<16} {:6.1} million accesses a second", accesses as f64 / seconds / 1e6);
        Ok(())
    };
    rate("saxpy", 3 * N, &mut || kernels::saxpy::launch(&checker, N, 0.3, &x, &mut y))?;
    let grid = Grid::cover((1024, 1024), (16, 16));
    rate("stencil", 6 * 1022 * 1022, &mut || kernels::stencil::launch(&checker, grid, &x, &mut y, 1024))?;
    let (grid, accesses) =
        (Grid::cover((SIDE, SIDE), (TILE, TILE)), SIDE * SIDE * (SIDE / TILE * (4 + 2 * TILE) + 1));
    rate("tiled matmul", accesses, &mut || kernels::matmul::launch(&checker, grid, &x, &x, &mut y, SIDE))?;
    let (grid, accesses) = (Grid::cover(N, GROUP), N / GROUP * (2 * GROUP + 3 * (GROUP - 1) + 2));
    rate("block reduction", accesses, &mut || kernels::reduce::launch(&checker, grid, &x, &mut y))
}
