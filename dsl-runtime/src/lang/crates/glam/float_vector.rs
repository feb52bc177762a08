//! The methods that vectors of floats have at every length.

use super::common::*;
use super::mask::compare;
use super::scalar::{multiply_add, whole};

macro_rules! lane_methods {
    ($($unary:ident)*; $($binary:ident)*; $($rounding:ident)*) => {
        #[twin(FloatLaneMethods)]
        #[inline(always)]
        impl<T: Real, V: FloatVector<T>> V {
            $(fn $unary(self) -> V {
                map(self, |lane| lane.$unary())
            })*

            $(fn $binary(self, other: V) -> V {
                zip(self, other, |a, b| a.$binary(b))
            })*

            $(fn $rounding(self) -> V {
                map(self, |lane| whole::<V, T>(lane.$rounding()))
            })*

            fn powf(self, exponent: T) -> V {
                map(self, |lane| lane.powf(exponent))
            }

            fn sin_cos(self) -> (V, V) {
                let both: Xyzw<(T, T)> = map(self, |lane| lane.sin_cos());
                let sines = convert((both.x.0, both.y.0, both.z.0, both.w.0));
                let cosines = convert((both.x.1, both.y.1, both.z.1, both.w.1));
                (sines, cosines)
            }

            fn mul_add(self, factor: V, addend: V) -> V {
                map_indexed(self, |index, own| own.mul_add(lane(factor, index), lane(addend, index)))
            }

            fn fract(self) -> V {
                self - self.trunc()
            }

            fn fract_gl(self) -> V {
                self - self.floor()
            }

            fn saturate(self) -> V {
                self.clamp(convert(0.0), convert(1.0))
            }

            fn step(self, values: V) -> V {
                zip(self, values, |edge, value| if value < edge { T::ZERO } else { T::ONE })
            }

            fn smoothstep(self, start: V, end: V) -> V {
                let t = ((self - start) / (end - start)).saturate();
                t * t * (real::<V>(3.0) - (t + t))
            }

            fn is_negative_bitmask(self) -> u32 {
                bitmask(self, |lane| lane.is_sign_negative())
            }

            fn is_negative_mask(self) -> V::Mask {
                compare(self, self, |lane, _| lane.is_sign_negative())
            }

            fn is_finite(self) -> bool {
                all(self, |lane| lane.is_finite())
            }

            fn is_finite_mask(self) -> V::Mask {
                compare(self, self, |lane, _| lane.is_finite())
            }

            fn is_nan(self) -> bool {
                !all(self, |lane| !lane.is_nan())
            }

            fn is_nan_mask(self) -> V::Mask {
                compare(self, self, |lane, _| lane.is_nan())
            }

            fn abs_diff_eq(self, other: V, tolerance: T) -> bool {
                all_pairs(self, other, |a, b| (a - b).abs() <= tolerance)
            }
        }
    };
}

lane_methods! {
    abs signum recip sqrt exp exp2 ln log2 sin cos;
    copysign div_euclid rem_euclid;
    round floor ceil trunc
}

/// Whether multiplying by this reciprocal of a length gives a unit vector.
#[twin]
fn normalizes<T: Real>(reciprocal: T) -> bool {
    reciprocal.is_finite() && reciprocal > T::ZERO
}

#[twin(GeometryMethods)]
#[inline(always)]
impl<T: Real, V: FloatVector<T>> V {
    fn length(self) -> T {
        self.dot(self).sqrt()
    }

    fn length_recip(self) -> T {
        T::ONE / self.length()
    }

    fn distance(self, other: V) -> T {
        (self - other).length()
    }

    fn is_normalized(self) -> bool {
        (self.length_squared() - T::ONE).abs() <= real(2e-4)
    }

    fn normalize(self) -> V {
        if V::IS_SSE2 { self / self.length() } else { self * self.length_recip() }
    }

    fn try_normalize(self) -> Option<V> {
        let reciprocal = self.length_recip();
        if normalizes(reciprocal) { Some(self * reciprocal) } else { None }
    }

    fn normalize_or(self, fallback: V) -> V {
        let reciprocal = self.length_recip();
        if normalizes(reciprocal) { self * reciprocal } else { fallback }
    }

    fn normalize_or_zero(self) -> V {
        self.normalize_or(real(0.0))
    }

    fn normalize_and_length(self) -> (V, T) {
        let length = self.length();
        let reciprocal = T::ONE / length;
        if normalizes(reciprocal) { (self * reciprocal, length) } else { (convert((1, 0, 0, 0)), T::ZERO) }
    }

    fn project_onto(self, other: V) -> V {
        other * (self.dot(other) / other.dot(other))
    }

    fn reject_from(self, other: V) -> V {
        self - self.project_onto(other)
    }

    fn project_onto_normalized(self, unit: V) -> V {
        unit * self.dot(unit)
    }

    fn reject_from_normalized(self, unit: V) -> V {
        self - self.project_onto_normalized(unit)
    }

    fn lerp(self, end: V, t: T) -> V {
        self * (T::ONE - t) + end * t
    }

    fn lerp_monotonic(self, end: V, t: T) -> V {
        zip(self, end, |start, end| multiply_add::<V, T>(end - start, t, start))
    }

    fn midpoint(self, other: V) -> V {
        (self + other) * real::<T>(0.5)
    }

    fn move_towards(self, target: V, distance: T) -> V {
        let way = target - self;
        let length = way.length();
        if length <= distance || length <= real(1e-4) { target } else { self + way / length * distance }
    }

    fn clamp_length(self, min: T, max: T) -> V {
        if self.length_squared() < min * min {
            self / self.length() * min
        } else {
            self.clamp_length_max(max)
        }
    }

    fn clamp_length_min(self, min: T) -> V {
        if self.length_squared() < min * min { self / self.length() * min } else { self }
    }

    fn clamp_length_max(self, max: T) -> V {
        if self.length_squared() > max * max { self / self.length() * max } else { self }
    }

    fn reflect(self, normal: V) -> V {
        self - normal * (real::<T>(2.0) * self.dot(normal))
    }

    fn refract(self, normal: V, ratio: T) -> V {
        let cosine = normal.dot(self);
        let square = T::ONE - ratio * ratio * (T::ONE - cosine * cosine);
        if square >= T::ZERO { self * ratio - normal * (ratio * cosine + square.sqrt()) } else { real(0.0) }
    }
}
