//! num-traits' traits as the bounds of generic functions, on the language's own numbers.

use num_traits::float::FloatCore;
use num_traits::ops::overflowing::OverflowingMul;
use num_traits::*;
use terrane::device;

use crate::harness::Test;
use crate::std_oracle::integers;

pub fn tests() -> Vec<Test> {
    tests![of_floats, of_integers, casts]
}

#[device]
fn horner<T: Float>(coefficients: &[T], x: T) -> T {
    coefficients.iter().fold(T::zero(), |higher, &c| higher * x + c)
}

#[device]
fn limits<T: num_traits::Float + FloatConst>(x: T) -> [T; 5] {
    [T::epsilon(), T::neg_zero(), <T as Float>::max_value(), T::PI() * x, T::from(0.1).unwrap() - x]
}

#[device]
fn exact_methods<T>(x: T, y: T) -> [T; 8]
where
    T: Float + NumAssign,
{
    let mut z = -x;
    z *= y;
    let (significand, exponent, sign) =
        x.abs().min(T::max_value()).copysign(y.max(-T::one())).integer_decode();
    let decoded = T::from(significand % 1000).unwrap() + T::from(exponent * sign as i16).unwrap();
    [z, x.sqrt(), x.mul_add(y, z), x.abs_sub(y), x.round(), x.to_degrees(), Float::powi(x, 3), decoded]
}

#[device]
fn core_methods<T: FloatCore>(x: T) -> (T, T, bool) {
    (x.floor(), x.recip(), x.is_subnormal())
}

#[device]
fn signs<T: Signed + Copy>(x: T, y: T) -> (T, T, T, (bool, bool)) {
    (x.abs(), abs_sub(x, y), signum(x), (x.is_positive(), x.is_negative()))
}

floats! {
    of_floats(x: f32) {
        let (a, b) = (x[0], x[1]);
    }
    exact {
        (horner(&x[2..6], a), limits(a), limits(a as f64));
        (exact_methods(a, b), exact_methods(a as f64, b as f64), core_methods(a), signs(a, b));
        // With the traits in scope, a number's own methods still come first.
        (a.abs().sqrt(), f32::abs(a), a.is_zero(), f32::one() + <f32 as Float>::nan().min(f32::SQRT_2()));
        (a.inv(), a.pow(3u8), MulAdd::mul_add(a, b, a), Euclid::div_rem_euclid(&a, &b));
        (pow(a, 11), num_traits::clamp(a, -1.0, 1.0), zero::<f32>() + one::<f32>());
        (a.to_i32(), a.to_u32(), (a * 128.0).to_i8().map(|n| n as i32), (a * 1e30).to_u128().is_some());
    }
    close {
        (Float::sin(a), Float::atan2(a, b), Float::exp(a), a.abs().pow(b));
    }
}

#[device]
fn bits<T: PrimInt>(a: T, b: T, n: u32) -> (u32, T, T, Option<T>) {
    let mixed = (a & b | !a ^ T::max_value()) >> 1;
    (a.count_ones() + a.leading_zeros(), mixed.rotate_left(n).max(b), a.saturating_sub(b), a.checked_mul(&b))
}

#[device]
fn shifts<T: PrimInt>(a: T, n: u32) -> (T, T, T) {
    (a.signed_shr(n), a.unsigned_shr(n), a.unsigned_shl(n))
}

#[device]
fn overflows<T: WrappingAdd + WrappingShl + SaturatingMul + CheckedNeg + OverflowingMul>(
    a: T,
    b: T,
) -> (T, T, Option<T>, (T, bool)) {
    (a.wrapping_add(&b).wrapping_shl(35), a.saturating_mul(&b), a.checked_neg(), a.overflowing_mul(&b))
}

#[device]
fn by_reference<T: NumRef + Unsigned>(a: T, b: &T) -> T {
    a / b + T::one()
}

cases! {
    of_integers(input in integers(32)) {
        let (a, b, n) = (input.a as i32, input.b as i32, input.n as u32);
    }
    bits(a, b, n);
    shifts(a, n);
    overflows(a, b);
    signs(a, b);
    by_reference(a as u32, &(b as u32));
    (Pow::pow(a, n as u8), Pow::pow(a % 2, input.n));
    MulAdd::mul_add(a, b, 3);
}

#[device]
fn narrowed<A: AsPrimitive<B>, B: FromPrimitive + Copy + 'static>(value: A) -> (B, Option<B>) {
    (value.as_(), B::from_f64(255.5))
}

cases! {
    casts(input in integers(64)) {
        let (signed, unsigned) = (input.a as i64, input.b as u64);
    }
    (signed.to_u64(), signed.to_i8(), unsigned.to_i64(), unsigned.to_f32());
    ((signed as f64).to_i64(), (unsigned as f32).to_u64(), (signed as f64 / 2.0).to_u32(), (signed as f32).to_i32());
    (cast::<i64, u16>(signed), <i32 as NumCast>::from(unsigned), u8::from_i64(signed), narrowed::<i64, u8>(signed));
}
