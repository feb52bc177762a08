//! The functions of `f16` and `bf16` on every value, beside the host's.

use crate::harness::Test;
use half::{bf16, f16};
use terrane::math::{erf, erfc, rsqrt};
use terrane::prelude::*;
use terrane::{ErrorKind, FloatConstants, Result};
use terrane_kernels::{Complex, Fft};

pub fn tests() -> Vec<Test> {
    tests![
        every_function_agrees_with_the_host,
        functions_round_their_f32_result,
        num_traits_has_them_too,
        a_transform_of_halves_is_refused,
    ]
}

/// How many results of [`functions`] have the host's bits. For the rest the host calls std.
const EXACT: usize = 27;

#[device]
#[rustfmt::skip]
fn functions<T: Float>(a: T, b: T) -> ([T; 48], [bool; 8]) {
    let values = [
        a.abs(), a.signum(), a.copysign(b), a.floor(), a.ceil(), a.trunc(), a.round(), a.round_ties_even(), a.fract(),
        a.min(b), a.max(b), a.clamp(-T::ONE, T::PI), a.midpoint(b), a.mul_add(b, T::E), a.recip(), a.div_euclid(b),
        a.rem_euclid(b), a.next_up(), a.next_down(), a.to_degrees(), a.to_radians(), a.sqrt(), a.powi(-3), a.powi(5),
        erf(a), erfc(a), rsqrt(a),
        a.cbrt(), a.hypot(b), a.powf(b), a.exp(), a.exp2(), a.exp_m1(), a.ln(), a.log(b), a.log2(), a.log10(),
        a.ln_1p(), a.sin(), a.sin_cos().1, a.tan(), a.asin(), a.acos(), a.atan2(b), a.sinh(), a.cosh(), a.tanh(),
        // The host's overflows for the greatest numbers.
        a.min(T::TAU).acosh(),
    ];
    let tests = [
        a.is_nan(), a.is_infinite(), a.is_finite(), a.is_normal(), a.is_subnormal(), a.is_sign_positive(),
        a.classify() == std::num::FpCategory::Zero, a.total_cmp(&b).is_lt(),
    ];
    (values, tests)
}

#[kernel]
fn tabulate<T: Float>(pairs: &[[T; 2]], out: &mut [([T; 48], [bool; 8])]) {
    let i = global_idx().x;
    if let Some(&[a, b]) = pairs.get(i) {
        out[i] = functions(a, b);
    }
}

fn check_functions<T: Float>(device: &Device, from_bits: fn(u16) -> T) -> Result<()> {
    let step = if std::env::var_os("TERRANE_TEST_THOROUGH").is_some() { 1 } else { 37 };
    let edges = [0x8000, 0x3800, 0x3F00, 0x7BFF, 0x7C00, 0xFC00, 0x7F7F, 0x7F80, 0xFF80];
    let bits = (0..=u16::MAX).step_by(step).chain(edges);
    let pairs: Vec<_> = bits.map(|a| [from_bits(a), from_bits(a.wrapping_mul(40_503) ^ 0x3C00)]).collect();
    let mut out = device.zeros(pairs.len())?;
    tabulate::launch(device, pairs.len(), &device.upload(&pairs)?, &mut out)?;
    for ([a, b], (values, tests)) in pairs.into_iter().zip(out.to_vec()?) {
        let (expected_values, expected_tests) = functions(a, b);
        assert_eq!(tests, expected_tests, "{a} and {b}");
        for (index, (found, expected)) in values.into_iter().zip(expected_values).enumerate() {
            let is_same = found.total_cmp(&expected).is_eq() || found.is_nan() && expected.is_nan();
            let is_neighbour = index >= EXACT && [expected.next_up(), expected.next_down()].contains(&found);
            assert!(is_same || is_neighbour, "function {index} of {a} and {b}: {found}, not {expected}");
        }
    }
    Ok(())
}

fn every_function_agrees_with_the_host(device: &Device) -> Result<()> {
    check_functions(device, f16::from_bits)?;
    check_functions(device, bf16::from_bits)
}

#[kernel]
fn by_name(x: &mut [bf16], y: &mut [f16]) {
    x[0] = x[0].exp();
    x[1] = bf16::sqrt(x[1]).max(x[1].ln());
    y[0] = y.iter().map(|value| value.powi(-2)).sum();
    y[1] = Float::atan(y[1]);
}

fn functions_round_their_f32_result(device: &Device) -> Result<()> {
    let mut x = device.upload(&[1.0, 2.0].map(bf16::from_f32))?;
    // Its square is past the greatest `f16`.
    let mut y = device.upload(&[300.0, f32::INFINITY].map(f16::from_f32))?;
    by_name::launch(device, Grid::new(1, 1), &mut x, &mut y)?;
    assert_eq!(x.to_vec()?, [bf16::E, bf16::SQRT_2]);
    assert_eq!(y.to_vec()?, [f16::from_f32(1.0 / 90_000.0), f16::FRAC_PI_2]);
    assert_eq!(<f16 as FloatConstants>::LN_2, f16::LN_2);
    assert_eq!(<bf16 as FloatConstants>::PI, bf16::PI);
    assert_eq!(f16::ONE.next_up() - f16::ONE, f16::EPSILON);
    assert_eq!(bf16::ZERO.next_down(), -bf16::MIN_POSITIVE_SUBNORMAL);
    Ok(())
}

#[device]
fn generic<T: num_traits::Float>(x: T) -> (T, u8, u64) {
    let scaled = x.abs().sqrt() * T::from(2.5).unwrap() + T::one();
    (scaled, x.to_u8().unwrap_or(99), x.integer_decode().0)
}

#[kernel]
fn by_num_traits<T: num_traits::Float + DeviceCopy>(x: &[T], out: &mut [(T, u8, u64)]) {
    out[thread_idx().x] = generic(x[thread_idx().x]);
}

fn num_traits_has_them_too(device: &Device) -> Result<()> {
    let x = [-0.5, -4.0, 255.0, 256.0].map(bf16::from_f32);
    let mut out = device.zeros(x.len())?;
    by_num_traits::launch(device, Grid::new(1, x.len()), &device.upload(&x)?, &mut out)?;
    assert_eq!(out.to_vec()?, x.map(generic));
    Ok(())
}

fn a_transform_of_halves_is_refused(device: &Device) -> Result<()> {
    let error = Fft::forward(&[4]).run_in_place(device, &mut device.zeros::<Complex<f16>>(4)?).unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains("f16"), "{error}");
    Ok(())
}
