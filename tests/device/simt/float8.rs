//! The floats of 8 bits, beside their definition.

use crate::harness::Test;
use terrane::prelude::*;
use terrane::{F8E4M3, F8E5M2, Result};

pub fn tests() -> Vec<Test> {
    tests![the_host_follows_the_definition, kernels_agree_with_the_host]
}

/// The value of finite bits with no sign.
fn defined(bits: u8, fraction_bits: i32, bias: i32) -> f32 {
    let exponent = i32::from(bits) >> fraction_bits;
    let fraction = (i32::from(bits) % (1 << fraction_bits)) as f32 / (1 << fraction_bits) as f32;
    if exponent == 0 { fraction * 2f32.powi(1 - bias) } else { (1.0 + fraction) * 2f32.powi(exponent - bias) }
}

fn the_host_follows_the_definition(_: &Device) -> Result<()> {
    macro_rules! check {
        ($float:ty, $fraction_bits:literal, $bias:literal, $most:literal) => {
            let narrow = |value: f32| <$float>::from_f32(value).to_bits();
            for bits in 0..<$float>::MAX.to_bits() {
                let [low, high] = [bits, bits + 1].map(|bits| defined(bits, $fraction_bits, $bias));
                let middle = (low + high) / 2.0;
                assert_eq!(<$float>::from_bits(bits).to_f32(), low);
                assert_eq!(<$float>::from_bits(bits | 0x80).to_f32().to_bits(), (-low).to_bits());
                assert_eq!([low, middle.next_down()].map(narrow), [bits; 2]);
                assert_eq!(narrow(middle), bits.next_multiple_of(2));
                assert_eq!(narrow(-middle.next_up()), (bits + 1) | 0x80);
            }
            assert_eq!(<$float>::from_f32(f32::NEG_INFINITY).to_f32(), -$most);
            assert!(<$float>::from_f32(f32::NAN).to_f32().is_nan());
        };
    }
    check!(F8E4M3, 3, 7, 448.0);
    check!(F8E5M2, 2, 15, 57_344.0);
    assert_eq!(F8E5M2::from_bits(0x7C).to_f32(), f32::INFINITY);
    Ok(())
}

#[device]
fn convert(x: f32, bits: u8) -> [u32; 4] {
    let canonical = |value: f32| if value.is_nan() { u32::MAX } else { value.to_bits() };
    let narrowed = [F8E4M3::from_f32(x).to_f32(), F8E5M2::from_f32(x).to_f32()];
    [narrowed[0], narrowed[1], F8E4M3::from_bits(bits).to_f32(), F8E5M2::from_bits(bits).to_f32()]
        .map(canonical)
}

#[kernel]
fn convert_each(x: &[f32], results: &mut [[u32; 4]]) {
    let i = global_idx().x;
    results[i] = convert(x[i], i as u8);
}

fn kernels_agree_with_the_host(device: &Device) -> Result<()> {
    let x: Vec<f32> =
        (0..1 << 14).flat_map(|top: u32| [top << 18, top << 18 | 1]).map(f32::from_bits).collect();
    let mut results = device.zeros(x.len())?;
    convert_each::launch(device, x.len(), &device.upload(&x)?, &mut results)?;
    for (i, found) in results.to_vec()?.into_iter().enumerate() {
        assert_eq!(found, convert(x[i], i as u8), "{:e}", x[i]);
    }
    Ok(())
}
