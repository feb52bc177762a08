//! The hardware's approximations, and what `fast_math` must leave alone.

use super::samples::{self, Format};
use crate::harness::Test;
use std::f64::consts::PI;
use terrane::prelude::*;
use terrane::{Result, fast, math};

pub fn tests() -> Vec<Test> {
    tests![
        approximations_keep_their_bounds,
        fast_math_switches_the_methods,
        fast_math_leaves_the_exact_algorithms_alone,
    ]
}

/// A name, the exact function, its domain, and the greatest error over `max(1, |exact|)`.
type Bound = (&'static str, fn(f64) -> f64, (f64, f64), f64);

const BOUNDS: [Bound; 14] = [
    ("exp", f64::exp, (-10.0, 10.0), 1e-6),
    ("exp2", f64::exp2, (-100.0, 100.0), 3e-7),
    ("ln", f64::ln, (1e-3, 100.0), 4e-7),
    ("log2", f64::log2, (1e-3, 100.0), 4e-7),
    ("log10", f64::log10, (1e-3, 100.0), 4e-7),
    ("sin", f64::sin, (-PI, PI), 1e-6),
    ("cos", f64::cos, (-PI, PI), 1e-6),
    ("tan", f64::tan, (-1.0, 1.0), 2e-6),
    ("tanh", f64::tanh, (-10.0, 10.0), 5e-4),
    ("sqrt", f64::sqrt, (0.0, 100.0), 3e-7),
    ("recip", f64::recip, (1e-3, 100.0), 3e-7),
    ("powf", |x| x.powf(1.5), (1e-3, 10.0), 2e-6),
    ("rsqrt", |x| x.sqrt().recip(), (1e-3, 100.0), 3e-7),
    ("div", |x| 3.0 / x, (1e-3, 100.0), 3e-7),
];

#[kernel]
fn by_name(which: usize, x: &mut [f32]) {
    let i = global_idx().x;
    x[i] = match which {
        0 => fast::exp(x[i]),
        1 => fast::exp2(x[i]),
        2 => fast::ln(x[i]),
        3 => fast::log2(x[i]),
        4 => fast::log10(x[i]),
        5 => fast::sin(x[i]),
        6 => fast::cos(x[i]),
        7 => fast::tan(x[i]),
        8 => fast::tanh(x[i]),
        9 => fast::sqrt(x[i]),
        10 => fast::recip(x[i]),
        11 => fast::powf(x[i], 1.5),
        12 => fast::rsqrt(x[i]),
        _ => fast::div(3.0, x[i]),
    };
}

#[kernel(fast_math)]
fn by_method(which: usize, x: &mut [f32]) {
    let i = global_idx().x;
    x[i] = match which {
        0 => x[i].exp(),
        1 => x[i].exp2(),
        2 => x[i].ln(),
        3 => x[i].log2(),
        4 => x[i].log10(),
        5 => x[i].sin(),
        6 => x[i].cos(),
        7 => x[i].tan(),
        8 => x[i].tanh(),
        9 => x[i].sqrt(),
        10 => x[i].recip(),
        11 => x[i].powf(1.5),
        _ => math::rsqrt(x[i]),
    };
}

fn spread((low, high): (f64, f64)) -> Vec<f32> {
    (0..4096).map(|i| (low + (high - low) * f64::from(i) / 4095.0) as f32).collect()
}

fn approximations_keep_their_bounds(device: &Device) -> Result<()> {
    for (which, (name, exact, domain, bound)) in BOUNDS.into_iter().enumerate() {
        let x = spread(domain);
        let mut out = device.upload(&x)?;
        by_name::launch(device, Grid::new(16, 256), which, &mut out)?;
        for (x, got) in x.into_iter().zip(out.to_vec()?) {
            let exact = exact(x.widen());
            assert!((got.widen() - exact).abs() <= bound * exact.abs().max(1.0), "{name}({x}) is {got}");
        }
    }
    Ok(())
}

fn fast_math_switches_the_methods(device: &Device) -> Result<()> {
    for (which, &(name, _, domain, _)) in BOUNDS[..13].iter().enumerate() {
        let (mut named, mut switched) = (device.upload(&spread(domain))?, device.upload(&spread(domain))?);
        by_name::launch(device, Grid::new(16, 256), which, &mut named)?;
        by_method::launch(device, Grid::new(16, 256), which, &mut switched)?;
        assert!(named.to_vec()? == switched.to_vec()?, "{name} differs");
    }
    Ok(())
}

#[device]
fn unswitched(x: f64, y: f64) -> [f64; 12] {
    let (a, b) = (x as f32, y as f32);
    [
        x.exp(),
        x.ln(),
        x.tan(),
        x.powf(y),
        x % y,
        x.round(),
        (a % b) as f64,
        a.round() as f64,
        a.exp_m1() as f64,
        a.asinh() as f64,
        a.hypot(b) as f64,
        math::erfc(a) as f64,
    ]
}

#[kernel]
fn strict(x: &[f64], y: &[f64], out: &mut [[f64; 12]]) {
    let i = block_idx().x;
    out[i] = unswitched(x[i], y[i]);
}

#[kernel(fast_math)]
fn relaxed(x: &[f64], y: &[f64], out: &mut [[f64; 12]]) {
    let i = block_idx().x;
    out[i] = unswitched(x[i], y[i]);
}

fn fast_math_leaves_the_exact_algorithms_alone(device: &Device) -> Result<()> {
    let (x, y) = samples::all::<f64>(5000);
    let (grid, on_x, on_y) = (Grid::new(x.len(), 1), device.upload(&x)?, device.upload(&y)?);
    let (mut expected, mut got) = (device.zeros(x.len())?, device.zeros(x.len())?);
    strict::launch(device, grid, &on_x, &on_y, &mut expected)?;
    relaxed::launch(device, grid, &on_x, &on_y, &mut got)?;
    for (i, (got, expected)) in got.to_vec()?.into_iter().zip(expected.to_vec()?).enumerate() {
        let same = got.iter().zip(expected).all(|(got, expected)| got.same(expected));
        assert!(same, "at {:e}, {:e}: {got:?}, not {expected:?}", x[i], y[i]);
    }
    Ok(())
}
