//! Matrices and affine transforms as transforms of space.

use ::glam::{Mat3A, Vec3A};

use super::affine::homogeneous;
use super::common::*;
use super::quaternion::from_axes;
use super::vector::cross;

/// The transform with a linear part of nine scalars. A `Mat3` has no room for the translation.
#[twin]
pub fn embed<T: Real, Linear, M: Lanes<Lane: Lanes>>(linear: Linear, translation: T::Vec3) -> M {
    let affine: T::Affine3 = convert((linear, translation));
    if <M::Lane as Lanes>::LEN == 4 { homogeneous(affine) } else { convert(affine) }
}

#[twin]
#[inline(always)]
pub fn rotation_matrix<T: Real>(rotation: T::Quat) -> T::Mat3 {
    let Xyzw { x, y, z, w } = lanes(rotation);
    // Each of these is twice the product that it is named for.
    let Xyzw { x: xx, y: xy, z: xz, .. } = lanes(convert::<_, T::Vec3>((x + x, y + y, z + z)) * x);
    let Xyzw { x: wx, y: wy, z: wz, .. } = lanes(convert::<_, T::Vec3>((x + x, y + y, z + z)) * w);
    let yy = y * (y + y);
    let yz = y * (z + z);
    let zz = z * (z + z);
    convert((
        (T::ONE - (yy + zz), xy + wz, xz - wy),
        (xy - wz, T::ONE - (xx + zz), yz + wx),
        (xz + wy, yz - wx, T::ONE - (xx + yy)),
    ))
}

#[twin(SpaceRotations)]
#[inline(always)]
impl<T: Real, V: FloatVector<T>, M: SpaceRotation<Lane = V>> M {
    fn from_quat(rotation: T::Quat) -> M {
        embed::<T, _, M>(rotation_matrix::<T>(rotation), real(0.0))
    }

    /// Rodrigues' formula.
    fn from_axis_angle(axis: T::Vec3, angle: T) -> M {
        let (sin, cos) = angle.sin_cos();
        let versine = T::ONE - cos;
        let Xyzw { x, y, z, .. } = lanes(axis);
        let diagonal = |lane: T| lane * lane * versine + cos;
        let xy = x * y * versine;
        let xz = x * z * versine;
        let yz = y * z * versine;
        let columns = (
            (diagonal(x), xy + z * sin, xz - y * sin),
            (xy - z * sin, diagonal(y), yz + x * sin),
            (xz + y * sin, yz - x * sin, diagonal(z)),
        );
        embed::<T, _, M>(columns, real(0.0))
    }

    fn from_rotation_x(angle: T) -> M {
        let (sin, cos) = angle.sin_cos();
        embed::<T, _, M>(((1, 0, 0), (0, cos, sin), (0, -sin, cos)), real(0.0))
    }

    fn from_rotation_y(angle: T) -> M {
        let (sin, cos) = angle.sin_cos();
        embed::<T, _, M>(((cos, 0, -sin), (0, 1, 0), (sin, 0, cos)), real(0.0))
    }

    fn from_rotation_z(angle: T) -> M {
        let (sin, cos) = angle.sin_cos();
        embed::<T, _, M>(((cos, sin, 0), (-sin, cos, 0), (0, 0, 1)), real(0.0))
    }
}

#[twin(SpaceTransforms)]
#[inline(always)]
impl<T: Real, V: FloatVector<T>, M: SpaceTransform<Lane = V>> M {
    fn from_scale(scale: T::Vec3) -> M {
        let Xyzw { x, y, z, .. } = lanes(scale);
        embed::<T, _, M>(((x, 0, 0), (0, y, 0), (0, 0, z)), real(0.0))
    }

    fn from_translation(translation: T::Vec3) -> M {
        embed::<T, _, M>(((1, 0, 0), (0, 1, 0), (0, 0, 1)), translation)
    }

    fn from_mat3(matrix: T::Mat3) -> M {
        embed::<T, _, M>(matrix, real(0.0))
    }

    fn from_mat3a(matrix: Mat3A) -> M {
        embed::<T, _, M>(matrix, real(0.0))
    }

    fn from_mat3_translation(matrix: T::Mat3, translation: T::Vec3) -> M {
        same_as!(embed::<T, _, M>)
    }

    fn from_rotation_translation(rotation: T::Quat, translation: T::Vec3) -> M {
        embed::<T, _, M>(rotation_matrix::<T>(rotation), translation)
    }

    fn from_scale_rotation_translation(scale: T::Vec3, rotation: T::Quat, translation: T::Vec3) -> M {
        let columns = lanes(M::from_rotation_translation(rotation, translation));
        let scale = lanes(scale);
        convert((columns.x * scale.x, columns.y * scale.y, columns.z * scale.z, columns.w))
    }

    /// A reflection shows as a negative scale of `x`.
    fn to_scale_rotation_translation(&self) -> (T::Vec3, T::Quat, T::Vec3) {
        let columns = lanes(*self);
        let Xyzw { x, y, z, w } = map::<M, _, Xyzw<T::Vec3>>(*self, |column| convert::<V, T::Vec3>(column));
        let determinant = x.dot(convert(cross(columns.y, columns.z)));
        let scale: T::Vec3 = convert((x.length() * determinant.signum(), y.length(), z.length()));
        let axes = zip(convert::<_, T::Mat3>((x, y, z)), scale, |axis, scale| axis * (T::ONE / scale));
        (scale, from_axes::<T, T::Vec3>(axes), w)
    }

    fn transform_vector3(&self, vector: T::Vec3) -> T::Vec3 {
        let columns = lanes(*self);
        let Xyzw { x, y, z, .. } = lanes(vector);
        convert(columns.x * x + columns.y * y + columns.z * z)
    }

    fn transform_point3(&self, point: T::Vec3) -> T::Vec3 {
        self.transform_vector3(point) + convert::<V, T::Vec3>(lanes(*self).w)
    }

    fn transform_vector3a(&self, vector: Vec3A) -> Vec3A {
        convert(self.transform_vector3(convert(vector)))
    }

    fn transform_point3a(&self, point: Vec3A) -> Vec3A {
        convert(self.transform_point3(convert(point)))
    }
}
