//! `f16` and `bf16`, beside the half crate on the host.

use super::atomics::check_arithmetic;
use super::scattered;
use crate::harness::Test;
use half::{bf16, f16};
use terrane::Result;
use terrane::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![every_value_agrees_with_the_host, halves_are_scalars, arithmetic_is_native]
}

/// Defines a kernel for one type, and a check of it on every value of that type.
macro_rules! agreement {
    ($module:ident, $t:ident) => {
        mod $module {
            use super::*;

            #[device]
            fn results(a: $t, b: $t, wide: f32) -> ([$t; 13], f32, [bool; 7]) {
                let mut updated = a;
                updated *= &b;
                updated -= $t::ONE;
                // The midpoint of two neighbours, where rounding is hardest.
                let midpoint = a.to_f32() / 2.0 + $t::from_bits(a.to_bits() ^ 1).to_f32() / 2.0;
                let sum = [a, b, a].iter().sum();
                let [from_wide, from_midpoint] = [$t::from_f32(wide), $t::from_f32(midpoint)];
                let (least, most) = (a.min(b), a.max(b));
                (
                    [
                        a + b,
                        a - b,
                        a * b,
                        a / b,
                        a % b,
                        -a,
                        updated,
                        from_wide,
                        from_midpoint,
                        sum,
                        least,
                        most,
                        a.copysign(b),
                    ],
                    f32::from(a),
                    [a < b, a >= b, a == b, a.is_nan(), a.is_finite(), a.is_infinite(), a.is_sign_negative()],
                )
            }

            #[kernel]
            pub fn computes(noise: &[u32], out: &mut [([$t; 13], f32, [bool; 7])]) {
                let i = global_idx().x;
                out[i] = results(
                    $t::from_bits(i as u16),
                    $t::from_bits(noise[i] as u16),
                    f32::from_bits(noise[i]),
                );
            }

            pub fn check(device: &Device) -> Result<()> {
                let (noise, mut out) = (scattered(1 << 16), device.zeros(1 << 16)?);
                computes::launch(device, 1 << 16, &device.upload(&noise)?, &mut out)?;
                let bits = |value: f32| (!value.is_nan()).then(|| value.to_bits());
                let plain = |(halves, wide, tests): ([$t; 13], f32, _)| {
                    (halves.map(|h| bits(h.to_f32())), bits(wide), tests)
                };
                for ((a, found), noise) in (0..=u16::MAX).zip(out.to_vec()?).zip(noise) {
                    let expected =
                        results($t::from_bits(a), $t::from_bits(noise as u16), f32::from_bits(noise));
                    assert_eq!(plain(found), plain(expected), "{a:#x} and {noise:#x}");
                }
                Ok(())
            }
        }
    };
}

agreement!(binary16, f16);
agreement!(brain, bf16);

fn every_value_agrees_with_the_host(device: &Device) -> Result<()> {
    binary16::check(device)?;
    brain::check(device)
}

#[kernel]
fn converts<T: Scalar, U: Scalar>(x: &[T], y: &mut [U]) {
    y[warp::lane()] = (warp::max(x[warp::lane()]) + warp::sum(T::ONE)).cast();
}

fn halves_are_scalars(device: &Device) -> Result<()> {
    fn check<T: Scalar, U: Scalar>(device: &Device) -> Result<()> {
        let (x, mut y) = ((0..32).map(|n: i32| n.cast()).collect::<Vec<T>>(), device.zeros::<U>(32)?);
        converts::launch(device, 32, &device.upload(&x)?, &mut y)?;
        assert_eq!(y.to_vec()?, [63.cast(); 32]);
        Ok(())
    }
    check::<f16, bf16>(device)?;
    check::<bf16, u8>(device)?;
    check::<i64, f16>(device)?;
    check_arithmetic(device, |n| f16::from_f32((n >> 30) as f32 - 1.0))
}

fn arithmetic_is_native(_: &Device) -> Result<()> {
    let code = binary16::computes::compile(Target::sm(75))?;
    assert!(["add.rn.f16", "mul.rn.f16", "cvt.rn.f16.f32"].iter().all(|op| code.ptx().contains(op)));
    assert!(brain::computes::compile(Target::sm(90))?.ptx().contains("mul.rn.bf16"));
    assert!(!brain::computes::compile(Target::sm(75))?.ptx().contains(".bf16"));
    Ok(())
}
