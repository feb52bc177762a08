//! Staged kernels against ones that get the same facts at run time.

use crate::FORMULA;
use crate::formula::{self, Step};
use crate::support::peer::Peer;
use crate::support::{Random, Result, race, require_close};
use terrane::prelude::*;

#[kernel]
pub fn evaluate(f: impl Fn(f32, f32) -> f32, x: &[f32], y: &[f32], out: &mut [f32]) {
    let i = global_idx().x;
    if i < out.len() {
        out[i] = f(x[i], y[i]);
    }
}

/// The top of the stack stays in a register, and a mask spares the rest its bounds checks.
#[kernel]
fn interpret(steps: &[Step], x: &[f32], y: &[f32], out: &mut [f32]) {
    let i = global_idx().x;
    if i >= out.len() {
        return;
    }
    let (x, y) = (x[i], y[i]);
    let (mut below, mut depth, mut top) = ([0.0f32; 8], 0usize, 0.0f32);
    for step in steps {
        let mut swap = |value: f32, pushes: bool| {
            if pushes {
                below[depth & 7] = top;
                depth = depth.wrapping_add(1);
                value
            } else {
                depth = depth.wrapping_sub(1);
                below[depth & 7]
            }
        };
        top = match *step {
            Step::Number(number) => swap(number, true),
            Step::X => swap(x, true),
            Step::Y => swap(y, true),
            Step::Add => swap(0.0, false) + top,
            Step::Subtract => swap(0.0, false) - top,
            Step::Multiply => swap(0.0, false) * top,
            Step::Divide => swap(0.0, false) / top,
            Step::Power => swap(0.0, false).powf(top),
            Step::Negate => -top,
            Step::Abs => top.abs(),
            Step::Sqrt => top.sqrt(),
            Step::Exp => top.exp(),
            Step::Ln => top.ln(),
            Step::Sin => top.sin(),
            Step::Cos => top.cos(),
        };
    }
    out[i] = top;
}

pub fn formula(device: &Device) -> Result<()> {
    let (n, mut random) = (if device.is_gpu() { 1 << 24 } else { 1 << 16 }, Random(1));
    let (xs, ys) = (random.floats(n, -5.0, 5.0), random.floats(n, -5.0, 5.0));
    let steps = formula::parse(FORMULA)?;
    let (f, program) = (formula::stage(&steps), device.upload(&steps)?);
    let (x, y, mut ours, mut theirs) =
        (device.upload(&xs)?, device.upload(&ys)?, device.zeros(n)?, device.zeros(n)?);
    let [staged, interpreted] = race(
        device,
        [&mut || Ok(evaluate::launch(device, n, &f, &x, &y, &mut ours)?), &mut || {
            Ok(interpret::launch(device, n, &program, &x, &y, &mut theirs)?)
        }],
    )?;
    let exact = |(&x, &y): (&f32, &f32)| {
        (x * y).sin() + (x * x - y * y) / (1.0 + x * x + y * y) * 3.0
            - (x * y * (x - 2.0 * y)).abs().sqrt() / 4.0
    };
    let expected: Vec<f32> = xs.iter().zip(&ys).map(exact).collect();
    require_close("the staged formula", &ours.to_vec()?, &expected, 1e-6)?;
    require_close("the interpreted formula", &theirs.to_vec()?, &expected, 1e-6)?;
    let ratio = interpreted.div_duration_f64(staged);
    println!(
        "formula of {} steps: staged {staged:.1?}, interpreted {interpreted:.1?}: {ratio:.2}x",
        steps.len()
    );
    Ok(())
}

/// The input has a border of `radius` around a square of `side`.
#[kernel]
fn convolve(#[comptime] radius: usize, #[comptime] weights: &[f32], side: usize, x: &[f32], out: &mut [f32]) {
    let (at, width) = (global_idx(), 2 * radius + 1);
    if at.x < side && at.y < side {
        let mut sum = 0.0;
        #[unroll]
        for row in 0..width {
            #[unroll]
            for column in 0..width {
                sum = weights[row * width + column]
                    .mul_add(x[(at.y + row) * (side + 2 * radius) + at.x + column], sum);
            }
        }
        out[at.y * side + at.x] = sum;
    }
}

pub fn stencil(device: &Device) -> Result<()> {
    const SIDE: usize = 4096;
    let peer = Peer::compile(device, include_str!("stencil.cu"), &[])?;
    let (from_memory, from_parameters) = (peer.function("from_memory")?, peer.function("from_parameters")?);
    for radius in 1..=3usize {
        let mut random = Random(2);
        let weights = random.floats((2 * radius + 1).pow(2), -1.0, 1.0);
        let (x, table) =
            (device.upload(&random.floats((SIDE + 2 * radius).pow(2), -1.0, 1.0))?, device.upload(&weights)?);
        let mut ours = device.zeros(SIDE * SIDE)?;
        let theirs = [device.zeros::<f32>(SIDE * SIDE)?, device.zeros(SIDE * SIDE)?];

        let common = |out: &Buffer<f32>| vec![radius as u64, SIDE as u64, x.address(), out.address()];
        let bits = |index: usize| weights.get(index).map_or(0, |weight| u64::from(weight.to_bits()));
        let by_address = [common(&theirs[0]), vec![table.address()]].concat();
        let by_value =
            [common(&theirs[1]), (0..32).map(|i| bits(2 * i) | bits(2 * i + 1) << 32).collect()].concat();
        let (blocks, threads, grid) = ([SIDE / 32, SIDE / 8], [32, 8], Grid::cover((SIDE, SIDE), (32, 8)));
        let [staged, memory, parameters] = race(
            device,
            [
                &mut || Ok(convolve::launch(device, grid, radius, &weights, SIDE, &x, &mut ours)?),
                // SAFETY: these are the kernel's arguments, and the buffers outlive the race.
                &mut || unsafe { from_memory.launch(blocks, threads, &by_address) },
                // SAFETY: as above. The last parameter takes all of the remaining words.
                &mut || unsafe { from_parameters.launch(blocks, threads, &by_value) },
            ],
        )?;
        let found = ours.to_vec()?;
        theirs.iter().try_for_each(|out| require_close("the stencil", &found, &out.to_vec()?, 1e-6))?;
        println!(
            "stencil of radius {radius}: staged {staged:.1?}, nvcc with weights in memory {memory:.1?}, in parameters \
             {parameters:.1?}: {:.2}x",
            memory.min(parameters).div_duration_f64(staged)
        );
    }
    Ok(())
}
