//! Runs expressions of floats on the host and in a kernel, and compares every number in their values.

use fastrand::Rng;
use glam::*;
use num_complex::Complex;
use terrane::Result;
use terrane::prelude::*;

use crate::harness::quietly;

/// The numbers from which a test makes its variables.
pub type Input<T> = [T; 36];

/// The numbers in one value, and then zeros.
pub type Output = [f64; 64];

/// Defines a test of expressions, which see the variables that the statements make from the input.
///
/// An `exact` one must have the host's bits for any input. A `close` one holds a transcendental function, and must be
/// near the host's value for ordinary inputs.
macro_rules! floats {
    ($name:ident($input:ident: $real:ty) { $($setup:tt)* } exact { $($exact:expr;)* } close { $($close:expr;)* }) => {
        fn $name(device: &terrane::Device) -> terrane::Result<()> {
            use $crate::crates::oracle::{Input, Numbers, Output, compare};

            #[terrane::device]
            #[allow(warnings, clippy::all, reason = "each expression is written to reach one twin")]
            fn evaluate(case: u32, $input: &Input<$real>, out: &mut Output) -> usize {
                $($setup)*
                let next = 0;
                $(if case == next { return Numbers::put($exact, out, 0) } let next = next + 1;)*
                $(if case == next { return Numbers::put($close, out, 0) } let next = next + 1;)*
                0
            }

            #[terrane::kernel]
            fn run(jobs: &[(u32, Input<$real>)], out: &mut [Output]) {
                let i = terrane::global_idx().x;
                if i < jobs.len() {
                    evaluate(jobs[i].0, &jobs[i].1, &mut out[i]);
                }
            }

            compare(&[$(stringify!($exact)),*], &[$(stringify!($close)),*], evaluate, |jobs| {
                let mut out = device.zeros(jobs.len())?;
                run::launch(device, jobs.len(), &device.upload(jobs)?, &mut out)?;
                out.to_vec()
            })
        }
    };
}

/// `count` inputs between -2 and 2.
fn ordinary<T: Float>(count: usize) -> Vec<Input<T>> {
    let mut random = Rng::with_seed(1);
    (0..count).map(|_| [(); 36].map(|()| (4.0 * random.f64() - 2.0).cast())).collect()
}

/// Inputs of which a few, or nearly all, are values that formulas treat differently.
fn special<T: Float>(count: usize) -> Vec<Input<T>> {
    let finite = [0.0, -0.0, 0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, -2.5, 2.0, 1e-30, 8_388_608.5, -3e9];
    let extreme = [T::NAN, T::INFINITY, T::NEG_INFINITY, T::MAX, T::MIN_POSITIVE * T::EPSILON];
    let mut random = Rng::with_seed(2);
    let mut inputs = ordinary::<T>(count);
    for (index, input) in inputs.iter_mut().enumerate() {
        for value in input {
            match (index % 4, random.usize(..8)) {
                (0, 0) | (1, 0..4) => *value = extreme[random.usize(..extreme.len())],
                (2, _) => *value = finite[random.usize(..6)].cast(),
                (_, 0..5) => *value = finite[random.usize(..finite.len())].cast(),
                _ => {}
            }
        }
    }
    inputs
}

type Job<T> = (u32, Input<T>);

pub fn compare<T: Float>(
    exact: &[&str],
    close: &[&str],
    on_host: fn(u32, &Input<T>, &mut Output) -> usize,
    on_device: impl Fn(&[Job<T>]) -> Result<Vec<Output>>,
) -> Result<()> {
    let texts = [exact, close].concat();
    let ordinary = ordinary::<T>(40);
    let special = special::<T>(160);
    let mut jobs = Vec::new();
    let mut expected = Vec::new();
    for (case, text) in (0..).zip(&texts) {
        let special = if exact.contains(text) { &special[..] } else { &[] };
        for input in ordinary.iter().chain(special) {
            let mut values = [0.0; 64];
            if let Ok(len) = quietly(|| on_host(case, input, &mut values)) {
                jobs.push((case, *input));
                expected.push(values[..len].to_vec());
            }
        }
        assert!(jobs.last().is_some_and(|job| job.0 == case), "`{text}` panics for every input");
    }

    let tolerance = 256.0 * T::EPSILON.cast::<f64>();
    let mut differences = std::collections::BTreeMap::new();
    for (((case, input), want), got) in jobs.iter().zip(expected).zip(on_device(&jobs)?) {
        let text = texts[*case as usize];
        let agree = |(a, b): (&f64, &f64)| {
            let is_close = close.contains(&text) && (a - b).abs() <= tolerance * (1.0 + a.abs());
            a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan() || is_close
        };
        if let Some(at) = want.iter().zip(&got).position(|pair| !agree(pair)) {
            let describe =
                || format!("number {at} of `{text}` is {:?}, not {:?}, for {input:?}", got[at], want[at]);
            differences.entry(case).or_insert_with(describe);
        }
    }
    assert!(differences.is_empty(), "{}", Vec::from_iter(differences.into_values()).join("\n"));
    Ok(())
}

#[device]
pub trait Numbers: DeviceType + Sized {
    /// Writes the value's numbers from the index `at` on, and gives the next index.
    fn put(value: Self, out: &mut Output, at: usize) -> usize;
}

macro_rules! numbers {
    ($([$($generics:tt)*] $($t:ty),* => |$value:pat_param, $out:ident, $at:ident| $next:expr;)*) => {$(
        numbers!(@each [$($generics)*] $($t),* => |$value, $out, $at| $next);
    )*};
    (@each $generics:tt $($t:ty),* => |$value:pat_param, $out:ident, $at:ident| $next:expr) => {$(
        numbers!(@one $generics $t => |$value, $out, $at| $next);
    )*};
    (@one [$($generics:tt)*] $t:ty => |$value:pat_param, $out:ident, $at:ident| $next:expr) => {
        #[device]
        impl<$($generics)*> Numbers for $t {
            fn put($value: Self, $out: &mut Output, $at: usize) -> usize {
                $next
            }
        }
    };
}

numbers! {
    [] f64 => |value, out, at| {
        out[at] = value;
        at + 1
    };
    [] f32, i32, u32, usize => |value, out, at| f64::put(value as f64, out, at);
    [] bool => |value, out, at| u32::put(value as u32, out, at);
    [A: Numbers, B: Numbers] (A, B) => |(a, b), out, at| {
        let at = A::put(a, out, at);
        B::put(b, out, at)
    };
    [A: Numbers, B: Numbers, C: Numbers] (A, B, C) => |(a, b, c), out, at| Numbers::put(((a, b), c), out, at);
    [A: Numbers, B: Numbers, C: Numbers, D: Numbers] (A, B, C, D) =>
        |(a, b, c, d), out, at| Numbers::put(((a, b), (c, d)), out, at);
    [T: Numbers + Copy, const N: usize] [T; N] => |items, out, at| (0..N).fold(at, |at, i| T::put(items[i], out, at));
    [T: Numbers] Option<T> => |value, out, at| match value {
        Some(value) => Numbers::put((true, value), out, at),
        None => bool::put(false, out, at),
    };
    [T: Numbers] Complex<T> => |z, out, at| Numbers::put((z.re, z.im), out, at);
    [] Vec2, DVec2 => |v, out, at| Numbers::put((v.x, v.y), out, at);
    [] Vec3, Vec3A, DVec3 => |v, out, at| Numbers::put((v.x, v.y, v.z), out, at);
    [] Vec4, DVec4, Quat, DQuat => |v, out, at| Numbers::put((v.x, v.y, v.z, v.w), out, at);
    [] Mat2, DMat2 => |m, out, at| Numbers::put((m.x_axis, m.y_axis), out, at);
    [] Mat3, Mat3A, DMat3, Affine2, DAffine2 => |m, out, at| Numbers::put((m.x_axis, m.y_axis, m.z_axis), out, at);
    [] Mat4, DMat4, Affine3, Affine3A, DAffine3 =>
        |m, out, at| Numbers::put((m.x_axis, m.y_axis, m.z_axis, m.w_axis), out, at);
}
