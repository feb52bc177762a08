//! What glam computes on single floats: its own approximations, what its SSE2 code does to one lane, and `FloatExt`.

use std::f32::consts::{FRAC_PI_2, PI, TAU};

use super::common::*;

/// Whether the host's SSE2 code has fused instructions.
const HOST_FUSES: bool = cfg!(target_feature = "fma");

/// `a * b + c`, fused where the host's code for a `V` is.
#[twin]
#[inline(always)]
pub fn multiply_add<V: Lanes, T: crate::Scalar>(a: T, b: T, c: T) -> T {
    if host!(V::IS_SSE2 && HOST_FUSES) { crate::lang::intrinsics::fma(a, b, c) } else { a * b + c }
}

/// `a * b - c * d`, likewise.
#[twin]
#[inline(always)]
pub fn difference_of_products<V: Lanes, T: crate::Scalar>(a: T, b: T, c: T, d: T) -> T {
    if host!(V::IS_SSE2 && HOST_FUSES) {
        convert((-convert::<T, f32>(c)).mul_add(convert(d), convert(a * b)))
    } else {
        a * b - c * d
    }
}

/// A float that has been rounded to a whole number. The SSE2 code gives no negative zero.
#[twin]
pub fn whole<V: Lanes, T: Real>(rounded: T) -> T {
    if V::IS_SSE2 { rounded + T::ZERO } else { rounded }
}

/// The remainder of the floored quotient, where scalar code truncates.
#[twin]
pub fn sse2_remainder(dividend: f32, divisor: f32) -> f32 {
    dividend - ((dividend / divisor).floor() + 0.0) * divisor
}

/// The sine with which a `V` interpolates. The SSE2 code has a polynomial of degree 11.
#[twin]
pub fn sine<V: Lanes, T: Real>(angle: T) -> T {
    if !V::IS_SSE2 {
        return angle.sin();
    }
    let angle: f32 = convert(angle);
    let turns = (angle * 0.159_154_94).round_ties_even() + 0.0;
    let reduced = multiply_add::<V, f32>(-TAU, turns, angle);
    let x = if reduced.abs() <= FRAC_PI_2 { reduced } else { PI.copysign(reduced) - reduced };
    let mut sum = -2.388_985_9e-8;
    #[unroll]
    for coefficient in [2.752_556_2e-6, -0.000_198_408_74, 0.008_333_331, -0.166_666_67, 1.0] {
        sum = multiply_add::<V, f32>(sum, x * x, coefficient);
    }
    convert(sum * x)
}

/// The angle with this cosine, which is first clamped. For `f32` it is formula 4.4.46 of Abramowitz and Stegun.
#[twin]
pub fn angle_of_cosine<T: Real>(cosine: T) -> T {
    if !T::IS_SINGLE {
        return cosine.clamp(-T::ONE, T::ONE).acos();
    }
    let size: f32 = convert(cosine.abs());
    let x = if size > 1.0 { 1.0 } else { size };
    let mut sum = -0.001_262_491_1;
    #[unroll]
    for coefficient in
        [0.006_670_09, -0.017_088_126, 0.030_891_88, -0.050_174_303, 0.088_978_99, -0.214_598_8, 1.570_796_3]
    {
        sum = sum * x + coefficient;
    }
    let acute = sum * (1.0 - x).sqrt();
    convert(if cosine >= T::ZERO { acute } else { PI - acute })
}

#[twin(DeviceFloatExt)]
#[inline(always)]
impl<T: Real> T {
    fn lerp(self, end: T, t: T) -> T {
        self * (T::ONE - t) + end * t
    }

    fn lerp_monotonic(self, end: T, t: T) -> T {
        self + (end - self) * t
    }

    fn inverse_lerp(start: T, end: T, value: T) -> T {
        (value - start) / (end - start)
    }

    fn remap(self, from_start: T, from_end: T, to_start: T, to_end: T) -> T {
        to_start.lerp(to_end, T::inverse_lerp(from_start, from_end, self))
    }

    fn smoothstep(self, start: T, end: T) -> T {
        let t = T::inverse_lerp(start, end, self).saturate();
        t * t * (real::<T>(3.0) - (t + t))
    }

    fn fract_gl(self) -> T {
        self - self.floor()
    }

    fn step(self, value: T) -> T {
        if value < self { T::ZERO } else { T::ONE }
    }

    fn saturate(self) -> T {
        self.clamp(T::ZERO, T::ONE)
    }

    fn move_towards(self, target: T, distance: T) -> T {
        let way = target - self;
        if way.abs() <= distance { target } else { self + way.signum() * distance }
    }
}
