//! The twins of the methods of `f32` and `f64`.

use terrane_macros::twin;

use super::intrinsics as raw;
use super::number::Float;

#[twin(FloatMethods)]
impl<T: Float> T {
    fn sqrt(self) -> T {
        raw::sqrt(self)
    }

    fn mul_add(self, a: T, b: T) -> T {
        raw::fma(self, a, b)
    }

    fn abs(self) -> T {
        raw::abs(self)
    }

    fn min(self, other: T) -> T {
        raw::float_min(self, other)
    }

    fn max(self, other: T) -> T {
        raw::float_max(self, other)
    }

    fn is_nan(self) -> bool {
        self != self
    }
}
