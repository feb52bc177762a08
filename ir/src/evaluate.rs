//! What each operation gives on known bits. `None` means that it is undefined, or left to LLVM.
//!
//! Constant folding, a launch's guard and `terrane-build` all use these, so they agree.

use crate::{Binary, Cast, Compare, Overflow, Type};

fn signed(bits: u128, ty: Type) -> i128 {
    let unused = 128 - ty.bits();
    (bits << unused) as i128 >> unused
}

/// Widening is exact. So is one `f32` operation done in `f64` and rounded again, as `f64` has more
/// than twice the precision.
pub fn float(bits: u128, ty: Type) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

pub fn float_bits(value: f64, ty: Type) -> u128 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits().into() }
}

pub fn binary(op: Binary, a: u128, b: u128, ty: Type) -> Option<u128> {
    let shift = || (b < ty.bits().into()).then_some(b as u32);
    let bits = match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::UDiv => a.checked_div(b)?,
        Binary::URem => a.checked_rem(b)?,
        Binary::SDiv => signed(a, ty).checked_div(signed(b, ty))? as u128,
        Binary::SRem => signed(a, ty).checked_rem(signed(b, ty))? as u128,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << shift()?,
        Binary::LShr => a >> shift()?,
        Binary::AShr => (signed(a, ty) >> shift()?) as u128,
        Binary::FAdd => float_bits(float(a, ty) + float(b, ty), ty),
        Binary::FSub => float_bits(float(a, ty) - float(b, ty), ty),
        Binary::FMul => float_bits(float(a, ty) * float(b, ty), ty),
        Binary::FDiv => float_bits(float(a, ty) / float(b, ty), ty),
    };
    Some(bits & ty.mask())
}

/// `ty` is the operands' type.
pub fn compare(op: Compare, a: u128, b: u128, ty: Type) -> bool {
    match op {
        Compare::Eq => a == b,
        Compare::Ne => a != b,
        Compare::ULt => a < b,
        Compare::ULe => a <= b,
        Compare::SLt => signed(a, ty) < signed(b, ty),
        Compare::SLe => signed(a, ty) <= signed(b, ty),
        Compare::FEq => float(a, ty) == float(b, ty),
        Compare::FNe => float(a, ty) != float(b, ty),
        Compare::FLt => float(a, ty) < float(b, ty),
        Compare::FLe => float(a, ty) <= float(b, ty),
    }
}

/// `ty` is the operands' type.
pub fn overflows(op: Overflow, a: u128, b: u128, ty: Type) -> bool {
    let unsigned = |exact: Option<u128>| exact.is_none_or(|exact| exact > ty.mask());
    let with_sign = |exact: fn(i128, i128) -> Option<i128>| {
        exact(signed(a, ty), signed(b, ty)).is_none_or(|exact| signed(exact as u128, ty) != exact)
    };
    match op {
        Overflow::UAdd => unsigned(a.checked_add(b)),
        Overflow::USub => a < b,
        Overflow::UMul => unsigned(a.checked_mul(b)),
        Overflow::SAdd => with_sign(i128::checked_add),
        Overflow::SSub => with_sign(i128::checked_sub),
        Overflow::SMul => with_sign(i128::checked_mul),
    }
}

pub fn cast(op: Cast, bits: u128, from: Type, to: Type) -> u128 {
    let greatest = (to.mask() >> 1) as i128;
    let bits = match op {
        Cast::Truncate | Cast::ZeroExtend | Cast::Bits => bits,
        Cast::SignExtend => signed(bits, from) as u128,
        // Going through `f64` would round twice.
        Cast::UnsignedToFloat if to == Type::F32 => (bits as f32).to_bits().into(),
        Cast::SignedToFloat if to == Type::F32 => (signed(bits, from) as f32).to_bits().into(),
        Cast::UnsignedToFloat => float_bits(bits as f64, to),
        Cast::SignedToFloat => float_bits(signed(bits, from) as f64, to),
        Cast::FloatToUnsigned => (float(bits, from) as u128).min(to.mask()),
        Cast::FloatToSigned => (float(bits, from) as i128).clamp(-greatest - 1, greatest) as u128,
        Cast::FloatToFloat => float_bits(float(bits, from), to),
    };
    bits & to.mask()
}

/// The value that a load of these bytes gives.
pub fn from_bytes(bytes: &[u8], ty: Type) -> u128 {
    let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte));
    if ty == Type::Bool { (bits != 0).into() } else { bits }
}

pub fn negate(bits: u128, ty: Type) -> u128 {
    bits ^ 1 << (ty.bits() - 1)
}

/// `a * b + c`, rounded once. Going through `f64` would round twice.
pub fn fma(a: u128, b: u128, c: u128, ty: Type) -> u128 {
    if ty == Type::F32 {
        let [a, b, c] = [a, b, c].map(|bits| f32::from_bits(bits as u32));
        a.mul_add(b, c).to_bits().into()
    } else {
        float_bits(float(a, ty).mul_add(float(b, ty), float(c, ty)), ty)
    }
}
