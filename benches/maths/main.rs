//! Maths functions in a compute-bound loop, against libdevice and CUDA's fast intrinsics.

#[path = "../support/mod.rs"]
mod support;

use support::peer::Peer;
use support::{Random, Result, geometric_mean, race, require_close};
use terrane::math::{erf, erfc};
use terrane::prelude::*;
use terrane::{fast, math};

const THREADS: usize = 256;
const BLOCKS: usize = 4096;
const ROUNDS: u32 = 1024;

/// Our loop, in CUDA C++.
fn peer_kernel(name: &str, ty: &str, call: &str) -> String {
    format!(
        r#"extern "C" __global__ void {name}(const {ty}* start, {ty}* sums, unsigned rounds) {{
            size_t i = blockIdx.x * blockDim.x + threadIdx.x;
            {ty} x = start[i], sum = 0;
            for (unsigned round = 0; round < rounds; round++) {{
                sum += {call};
                x += ({ty})0.001;
            }}
            sums[i] = sum;
        }}
        "#
    )
}

type Launch<T> = fn(&Device, &DeviceSlice<T>, &mut DeviceSlice<T>) -> terrane::Result<()>;

struct Case<T> {
    name: &'static str,
    peer: &'static str,
    /// Where `x` starts.
    range: (f32, f32),
    launch: Launch<T>,
}

macro_rules! cases {
    ($float:ident, $x:ident: $($name:ident: $ours:expr, $peer:literal, $range:expr;)*) => {
        [$({
            #[kernel]
            fn $name(start: &[$float], sums: &mut [$float], rounds: u32) {
                let i = global_idx().x;
                let (mut $x, mut sum) = (start[i], 0.0);
                for _ in 0..rounds {
                    sum += $ours;
                    $x += 0.001;
                }
                sums[i] = sum;
            }
            Case::<$float> {
                name: stringify!($name),
                peer: $peer,
                range: $range,
                launch: |device, start, sums| $name::launch(device, Grid::new(BLOCKS, THREADS), start, sums, ROUNDS),
            }
        }),*]
    };
}

/// The first four make the headline.
macro_rules! accurate_cases {
    ($float:ident) => {
        cases! { $float, x:
            of_exp: x.exp(), "exp(x)", (-10.0, 10.0);
            of_ln: x.ln(), "log(x)", (0.01, 100.0);
            of_sin: x.sin(), "sin(x)", (-100.0, 100.0);
            of_erf: erf(x), "erf(x)", (-3.0, 3.0);
            of_tanh: x.tanh(), "tanh(x)", (-3.0, 3.0);
            of_atan: x.atan(), "atan(x)", (-3.0, 3.0);
            of_erfc: erfc(x), "erfc(x)", (-3.0, 3.0);
            of_powf: x.powf(x), "pow(x, x)", (0.01, 5.0);
            of_rsqrt: math::rsqrt(x), "rsqrt(x)", (0.01, 100.0);
        }
    };
}

fn fast_cases() -> [Case<f32>; 10] {
    cases! { f32, x:
        fast_exp: fast::exp(x), "__expf(x)", (-10.0, 10.0);
        fast_ln: fast::ln(x), "__logf(x)", (0.01, 100.0);
        fast_sin: fast::sin(x), "__sinf(x)", (-3.0, 3.0);
        fast_cos: fast::cos(x), "__cosf(x)", (-3.0, 3.0);
        fast_tan: fast::tan(x), "__tanf(x)", (-1.0, 0.0);
        fast_tanh: fast::tanh(x), "tanhf(x)", (-3.0, 3.0);
        fast_sqrt: fast::sqrt(x), "sqrtf(x)", (0.01, 100.0);
        fast_rsqrt: fast::rsqrt(x), "rsqrtf(x)", (0.01, 100.0);
        fast_div: fast::div(3.0, x), "__fdividef(3.0f, x)", (0.01, 100.0);
        fast_powf: fast::powf(x, x), "__powf(x, x)", (0.01, 5.0);
    }
}

/// Prints and returns our speed over the peer's, for each case.
fn compare<T: Float + Into<f64>>(
    device: &Device,
    cases: &[Case<T>],
    ty: &str,
    flags: &[&str],
) -> Result<Vec<f64>> {
    let source: String = cases.iter().map(|case| peer_kernel(case.name, ty, case.peer)).collect();
    let peers = Peer::compile(device, &source, flags)?;
    let measure = |case: &Case<T>| {
        let start = Random(1).floats(BLOCKS * THREADS, case.range.0, case.range.1);
        let start = device.upload(&start.into_iter().map(f32::cast).collect::<Vec<T>>())?;
        let unwritten = vec![T::NAN; start.len()];
        let (mut ours, theirs) = (device.upload(&unwritten)?, device.upload(&unwritten)?);
        let (peer, arguments) =
            (peers.function(case.name)?, [start.address(), theirs.address(), ROUNDS.into()]);
        let mut run_ours = || Ok((case.launch)(device, &start, &mut ours)?);
        // SAFETY: these are the kernel's arguments, and `race` waits for the device.
        let mut run_theirs = || unsafe { peer.launch([BLOCKS, 1], [THREADS, 1], &arguments) };
        let [our_time, their_time] = race(device, [&mut run_ours, &mut run_theirs])?;
        require_close(case.name, &ours.to_vec()?, &theirs.to_vec()?, 50.0 * T::EPSILON.into())?;
        let ratio = their_time.div_duration_f64(our_time);
        let rate = (start.len() as f64 * f64::from(ROUNDS)) / our_time.as_secs_f64() / 1e9;
        println!("{ty:6} {:20} {rate:6.0} Gcalls/s  {ratio:.3}x", case.peer);
        Ok(ratio)
    };
    cases.iter().map(measure).collect()
}

fn main() -> Result<()> {
    let device = Device::open()?;
    println!("{device}: our rate, and our speed over nvcc's");
    let single = compare(&device, &accurate_cases!(f32), "float", &[])?;
    let double = compare(&device, &accurate_cases!(f64), "double", &[])?;
    let fast = compare(&device, &fast_cases(), "float", &["--use_fast_math"])?;
    println!("geometric mean of exp, ln, sin and erf in f32: {:.3}x", geometric_mean(&single[..4]));
    println!("geometric mean of exp, ln, sin and erf in f64: {:.3}x", geometric_mean(&double[..4]));
    println!("geometric mean of fast: {:.3}x", geometric_mean(&fast));
    Ok(())
}
