//! The geometry of vectors with two lanes.

use super::common::*;
use super::scalar::angle_of_cosine;

#[twin(SignedVec2Methods)]
#[inline(always)]
impl<T: crate::Scalar + DeviceNeg, V: Negatable<Lane = T, Len = Two>> V {
    fn perp(self) -> V {
        let v = lanes(self);
        convert((-v.y, v.x))
    }

    fn perp_dot(self, other: V) -> T {
        let a = lanes(self);
        let b = lanes(other);
        a.x * b.y - a.y * b.x
    }

    fn rotate(self, other: V) -> V {
        let a = lanes(self);
        let b = lanes(other);
        convert((a.x * b.x - a.y * b.y, a.y * b.x + a.x * b.y))
    }
}

#[twin(FloatVec2Methods)]
#[inline(always)]
impl<T: Real, V: FloatVector<T, Len = Two> + Negatable> V {
    fn from_angle(angle: T) -> V {
        let (sin, cos) = angle.sin_cos();
        convert((cos, sin))
    }

    fn to_angle(self) -> T {
        let v = lanes(self);
        v.y.atan2(v.x)
    }

    fn angle_to(self, other: V) -> T {
        angle_of_cosine(self.dot(other) / (self.length() * other.length())) * self.perp_dot(other).signum()
    }

    fn rotate_angle(self, angle: T) -> V {
        self.rotate(V::from_angle(angle))
    }

    fn rotate_towards(self, target: V, most: T) -> V {
        let whole = self.angle_to(target);
        self.rotate_angle(most.clamp(whole.abs() - T::PI, whole.abs()) * whole.signum())
    }
}
