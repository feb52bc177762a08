//! The geometry of vectors of three floats, and their homogeneous form.

use ::glam::{Vec3, Vec3A};

use super::common::*;
use super::quaternion::{from_axis_angle, rotate};
use super::scalar::{angle_of_cosine, sine};
use super::vector::cross;

#[twin(FloatVec3Methods)]
#[inline(always)]
impl<T: Real, V: FloatVector<T, Len = Three>> V {
    fn to_vec3(self) -> Vec3 {
        convert(self)
    }

    fn to_vec3a(self) -> Vec3A {
        convert(self)
    }

    fn from_vec4(value: T::Vec4) -> V {
        convert(value)
    }

    fn from_homogeneous(value: T::Vec4) -> V {
        convert::<T::Vec4, V>(value) / lanes(value).w
    }

    fn to_homogeneous(self) -> T::Vec4 {
        convert((self, 1.0))
    }

    fn angle_between(self, other: V) -> T {
        angle_of_cosine(self.dot(other) / (self.length() * other.length()))
    }

    fn angle_to(self, other: V, axis: V) -> T {
        cross(self, other).dot(axis).atan2(self.dot(other))
    }

    fn rotate_x(self, angle: T) -> V {
        let Xyzw { x, y, z, .. } = lanes(self);
        let (sin, cos) = angle.sin_cos();
        convert((x, y * cos - z * sin, y * sin + z * cos))
    }

    fn rotate_y(self, angle: T) -> V {
        let Xyzw { x, y, z, .. } = lanes(self);
        let (sin, cos) = angle.sin_cos();
        convert((x * cos + z * sin, y, z * cos - x * sin))
    }

    fn rotate_z(self, angle: T) -> V {
        let Xyzw { x, y, z, .. } = lanes(self);
        let (sin, cos) = angle.sin_cos();
        convert((x * cos - y * sin, x * sin + y * cos, z))
    }

    fn rotate_axis(self, axis: V, angle: T) -> V {
        rotate(from_axis_angle::<T, V, T::Quat>(axis, angle), self)
    }

    fn rotate_towards(self, target: V, most: T) -> V {
        let whole = self.angle_between(target);
        let angle = most.clamp(whole - T::PI, whole);
        let axis =
            cross(self, target).try_normalize().unwrap_or_else(|| self.any_orthogonal_vector().normalize());
        self.rotate_axis(axis, angle)
    }

    fn any_orthogonal_vector(self) -> V {
        let Xyzw { x, y, z, .. } = lanes(self);
        if x.abs() > y.abs() { convert((-z, 0.0, x)) } else { convert((0.0, z, -y)) }
    }

    fn any_orthonormal_vector(self) -> V {
        self.any_orthonormal_pair().1
    }

    /// The branchless basis of Duff and others.
    fn any_orthonormal_pair(self) -> (V, V) {
        let Xyzw { x, y, z, .. } = lanes(self);
        let sign = z.signum();
        let scale = -T::ONE / (sign + z);
        let mixed = x * y * scale;
        let first = convert((T::ONE + sign * x * x * scale, sign * mixed, -sign * x));
        let second = convert((mixed, sign + y * y * scale, -y));
        (first, second)
    }

    fn slerp(self, end: V, t: T) -> V {
        let start_length = self.length();
        let end_length = end.length();
        let length = start_length + (end_length - start_length) * t;
        let cosine = self.dot(end) / (start_length * end_length);
        if cosine.abs() < T::ONE - real::<T>(3e-7) {
            let angle = angle_of_cosine(cosine);
            let from_start = self * (length / start_length) * sine::<V, T>(angle * (T::ONE - t));
            let from_end = end * (length / end_length) * sine::<V, T>(angle * t);
            (from_start + from_end) * (T::ONE / sine::<V, T>(angle))
        } else if cosine < T::ZERO {
            self.rotate_axis(self.any_orthogonal_vector().normalize(), T::PI * t) * (length / start_length)
        } else {
            self.lerp(end, t)
        }
    }
}

#[twin(FloatVec4Methods)]
#[inline(always)]
impl<T: Real, V: FloatVector<T, Len = Four>> V {
    fn project(self) -> T::Vec3 {
        convert(self / lanes(self).w)
    }
}
