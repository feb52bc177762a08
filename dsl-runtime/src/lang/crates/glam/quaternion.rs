//! `Quat` and `DQuat`.

use ::glam::{Affine3A, DQuat, Mat3A, Quat, Vec3A};

use super::common::*;
use super::scalar::{angle_of_cosine, multiply_add, sine};
use super::vector::cross;

#[terrane_macros::intrinsic(Convert)]
fn vector<T: Real, Q: Quaternion<Lane = T>>(quaternion: Q) -> T::Vec4;

#[twin]
#[inline(always)]
pub fn from_axis_angle<T: Real, V: FloatVector<T>, Q>(axis: V, angle: T) -> Q {
    let (sin, cos) = (angle * real(0.5)).sin_cos();
    convert((axis * sin, cos))
}

/// `V` is any vector of three lanes.
#[twin]
#[inline(always)]
pub fn rotate<T: Real, Q: Quaternion<Lane = T>, V>(rotation: Q, value: V) -> V {
    let v: T::Vec3A = convert(value);
    let axis: T::Vec3A = convert(rotation);
    let w = lanes(rotation).w;
    let two: T = real(2.0);
    convert(v * (w * w - axis.dot(axis)) + axis * (v.dot(axis) * two) + cross(axis, v) * (w * two))
}

/// The rotation whose matrix has these columns. It is worked out from a lane that cannot be small.
#[twin]
#[inline(always)]
pub fn from_axes<T: Real, V: Lanes<Lane = T>>(axes: Xyzw<V>) -> T::Quat {
    let a = lanes(axes.x);
    let b = lanes(axes.y);
    let c = lanes(axes.z);
    // Each is the quaternion times four times that lane, and so holds four times the lane's square.
    let (square, scaled) = if c.z <= T::ZERO {
        let difference = b.y - a.x;
        if difference <= T::ZERO {
            let square = T::ONE - c.z - difference;
            (square, (square, a.y + b.x, a.z + c.x, b.z - c.y))
        } else {
            let square = T::ONE - c.z + difference;
            (square, (a.y + b.x, square, b.z + c.y, c.x - a.z))
        }
    } else {
        let sum = b.y + a.x;
        if sum <= T::ZERO {
            let square = T::ONE + c.z - sum;
            (square, (a.z + c.x, b.z + c.y, square, a.y - b.x))
        } else {
            let square = T::ONE + c.z + sum;
            (square, (b.z - c.y, c.x - a.z, a.y - b.x, square))
        }
    };
    convert(convert::<_, T::Vec4>(scaled) * (real::<T>(0.5) / square.sqrt()))
}

#[twin]
fn identity<Q>() -> Q {
    convert((0, 0, 0, 1))
}

/// Unit vectors with a greater dot product are taken to be the same.
#[twin]
fn parallel<T: Real>() -> T {
    T::ONE - (T::EPSILON + T::EPSILON)
}

#[twin(QuatConstructors)]
#[inline(always)]
impl<T: Real, Q: Quaternion<Lane = T>> Q {
    fn from_xyzw(x: T, y: T, z: T, w: T) -> Q {
        convert((x, y, z, w))
    }

    fn from_array(values: Q::Array) -> Q {
        convert(values)
    }

    fn from_vec4(value: T::Vec4) -> Q {
        convert(value)
    }

    fn from_slice(slice: &[T]) -> Q {
        convert(*array_in::<Q, T>(slice))
    }

    fn from_axis_angle(axis: T::Vec3, angle: T) -> Q {
        same_as!(from_axis_angle)
    }

    fn from_scaled_axis(axis: T::Vec3) -> Q {
        let angle = axis.length();
        if angle == T::ZERO { identity() } else { from_axis_angle(axis / angle, angle) }
    }

    fn from_rotation_x(angle: T) -> Q {
        let (sin, cos) = (angle * real(0.5)).sin_cos();
        convert((sin, 0, 0, cos))
    }

    fn from_rotation_y(angle: T) -> Q {
        let (sin, cos) = (angle * real(0.5)).sin_cos();
        convert((0, sin, 0, cos))
    }

    fn from_rotation_z(angle: T) -> Q {
        let (sin, cos) = (angle * real(0.5)).sin_cos();
        convert((0, 0, sin, cos))
    }

    fn from_rotation_axes(x: T::Vec3, y: T::Vec3, z: T::Vec3) -> Q {
        convert(from_axes::<T, T::Vec3>(convert((x, y, z))))
    }

    fn from_mat3(matrix: &T::Mat3) -> Q {
        convert(from_axes::<T, T::Vec3>(convert(matrix)))
    }

    fn from_mat3a(matrix: &Mat3A) -> Q {
        convert(from_axes::<T, T::Vec3>(convert(matrix)))
    }

    fn from_mat4(matrix: &T::Mat4) -> Q {
        convert(from_axes::<T, T::Vec4>(convert(matrix)))
    }

    fn from_affine3(transform: &T::Affine3) -> Q {
        convert(from_axes::<T, T::Vec3>(convert(transform)))
    }

    fn from_affine3a(transform: &Affine3A) -> Q {
        convert(from_axes::<T, T::Vec3>(convert(transform)))
    }

    fn from_rotation_arc(from: T::Vec3, to: T::Vec3) -> Q {
        let cosine = from.dot(to);
        if cosine > parallel() {
            identity()
        } else if cosine < -parallel::<T>() {
            from_axis_angle(from.any_orthonormal_vector(), T::PI)
        } else {
            convert::<_, Q>((cross(from, to), T::ONE + cosine)).normalize()
        }
    }

    fn from_rotation_arc_colinear(from: T::Vec3, to: T::Vec3) -> Q {
        Q::from_rotation_arc(from, if from.dot(to) < T::ZERO { to * -T::ONE } else { to })
    }

    fn from_rotation_arc_2d(from: T::Vec2, to: T::Vec2) -> Q {
        let cosine = from.dot(to);
        if cosine > parallel() {
            identity()
        } else if cosine < -parallel::<T>() {
            convert((0, 0, 1, 0))
        } else {
            let a = lanes(from);
            let b = lanes(to);
            let zw: T::Vec2 = convert((a.x * b.y - b.x * a.y, T::ONE + cosine));
            convert((0, 0, zw.normalize()))
        }
    }
}

/// Interpolates along the line from `start` to `end`, and normalises.
#[twin]
#[inline(always)]
fn along_chord<T: Real, Q>(start: T::Vec4, end: T::Vec4, t: T) -> Q {
    convert(start.lerp(end, t).normalize())
}

/// Interpolates along the arc from `start` to `end`, whose dot product is `cosine`.
#[twin]
#[inline(always)]
fn along_arc<T: Real, Q: Lanes>(start: T::Vec4, end: T::Vec4, cosine: T, t: T) -> Q {
    if cosine.abs() > T::ONE - T::EPSILON {
        return along_chord::<T, Q>(start, end, t);
    }
    let angle = angle_of_cosine(cosine);
    let from_start = start * sine::<Q, T>(angle * (T::ONE - t));
    let end_weight = sine::<Q, T>(angle * t);
    let sum: T::Vec4 = zip(end, from_start, |end, start| multiply_add::<Q, T>(end, end_weight, start));
    let total = sine::<Q, T>(angle);
    convert(if Q::IS_SSE2 { sum / total } else { sum * (T::ONE / total) })
}

#[twin(QuatMethods)]
#[inline(always)]
impl<T: Real, Q: Quaternion<Lane = T>> Q {
    fn to_array(&self) -> Q::Array {
        convert(self)
    }

    fn write_to_slice(self, slice: &mut [T]) {
        *array_in::<Q, T>(slice) = convert(self);
    }

    fn xyz(self) -> T::Vec3 {
        convert(self)
    }

    fn as_quat(self) -> Quat {
        convert(self)
    }

    fn as_dquat(self) -> DQuat {
        convert(self)
    }

    fn to_axis_angle(self) -> (T::Vec3, T) {
        let axis: T::Vec3 = convert(self);
        let sin = axis.length();
        if sin >= real(1e-8) {
            (axis / sin, real::<T>(2.0) * sin.atan2(lanes(self).w))
        } else {
            (convert((1, 0, 0)), T::ZERO)
        }
    }

    fn to_scaled_axis(self) -> T::Vec3 {
        let (axis, angle) = self.to_axis_angle();
        axis * angle
    }

    fn conjugate(self) -> Q {
        let q = lanes(self);
        convert((-q.x, -q.y, -q.z, q.w))
    }

    fn inverse(self) -> Q {
        self.conjugate()
    }

    fn dot(self, other: Q) -> T {
        vector(self).dot(vector(other))
    }

    fn length(self) -> T {
        vector(self).length()
    }

    fn length_squared(self) -> T {
        self.dot(self)
    }

    fn length_recip(self) -> T {
        vector(self).length_recip()
    }

    fn normalize(self) -> Q {
        convert(vector(self).normalize())
    }

    fn is_finite(self) -> bool {
        vector(self).is_finite()
    }

    fn is_nan(self) -> bool {
        vector(self).is_nan()
    }

    fn is_normalized(self) -> bool {
        vector(self).is_normalized()
    }

    fn is_near_identity(self) -> bool {
        lanes(self).w.abs() > T::ONE - real::<T>(if T::IS_SINGLE { 1e-6 } else { 1e-14 })
    }

    fn abs_diff_eq(self, other: Q, tolerance: T) -> bool {
        vector(self).abs_diff_eq(vector(other), tolerance)
    }

    fn angle_between(self, other: Q) -> T {
        angle_of_cosine(self.dot(other).abs()) * real(2.0)
    }

    /// A negative angle turns away, towards the rotation that is farthest from `target`.
    fn rotate_towards(self, mut target: Q, mut most: T) -> Q {
        let is_there = |target: Q| self.angle_between(target) <= real(1e-4);
        if most < T::ZERO && !is_there(target) {
            target = convert(vector(self).reject_from_normalized(vector(target)).normalize());
            most = -most;
        }
        if is_there(target) {
            return target;
        }
        self.slerp(target, (most / self.angle_between(target)).clamp(T::ZERO, T::ONE))
    }

    fn lerp(self, end: Q, t: T) -> Q {
        let cosine = self.dot(end);
        // SSE2 code reads the sign bit, which x86 sets in a NaN that it makes, and a GPU does not.
        let is_near = cosine >= T::ZERO && (!Q::IS_SSE2 || cosine.is_sign_positive());
        along_chord::<T, Q>(vector(self), vector(end) * if is_near { T::ONE } else { -T::ONE }, t)
    }

    fn slerp(self, end: Q, t: T) -> Q {
        let cosine = self.dot(end);
        let sign = if cosine < T::ZERO { -T::ONE } else { T::ONE };
        along_arc::<T, Q>(vector(self), vector(end) * sign, cosine * sign, t)
    }

    fn slerp_long(self, end: Q, t: T) -> Q {
        along_arc::<T, Q>(vector(self), vector(end), self.dot(end), t)
    }

    fn mul_vec3(self, value: T::Vec3) -> T::Vec3 {
        same_as!(rotate)
    }

    fn mul_vec3a(self, value: Vec3A) -> Vec3A {
        same_as!(rotate)
    }

    fn mul_quat(self, other: Q) -> Q {
        let a = lanes(self);
        let b = lanes(other);
        let by_w = vector(other) * a.w;
        let by_x = convert::<_, T::Vec4>((b.w, -b.z, b.y, -b.x)) * a.x;
        let by_y = convert::<_, T::Vec4>((b.z, b.w, -b.x, -b.y)) * a.y;
        let by_z = convert::<_, T::Vec4>((-b.y, b.x, b.w, -b.z)) * a.z;
        convert(if Q::IS_SSE2 { (by_w + by_x) + (by_y + by_z) } else { by_w + by_x + by_y + by_z })
    }
}
