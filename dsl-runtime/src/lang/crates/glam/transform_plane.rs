//! Matrices and affine transforms as transforms of the plane.

use super::affine::homogeneous;
use super::common::*;

/// The two columns of a rotation that follows a scaling.
#[twin]
#[inline(always)]
pub fn scaled_rotation<T: Real>(scale: T::Vec2, angle: T) -> (T::Vec2, T::Vec2) {
    let (sin, cos) = angle.sin_cos();
    let Xyzw { x, y, .. } = lanes(scale);
    convert((cos * x, sin * x, -sin * y, cos * y))
}

/// The transform with a linear part of four scalars. A `Mat2` has no room for the translation.
#[twin]
fn embed<T: Real, Linear, M: Lanes<Lane: Lanes>>(linear: Linear, translation: T::Vec2) -> M {
    let affine: T::Affine2 = convert((linear, translation));
    if <M::Lane as Lanes>::LEN == 3 { homogeneous(affine) } else { convert(affine) }
}

#[twin(PlaneRotations)]
impl<T: Real, V: FloatVector<T>, M: PlaneRotation<Lane = V>> M {
    fn from_angle(angle: T) -> M {
        embed::<T, _, M>(scaled_rotation::<T>(real(1.0), angle), real(0.0))
    }
}

#[twin(PlaneTransforms)]
#[inline(always)]
impl<T: Real, V: FloatVector<T>, M: PlaneTransform<Lane = V>> M {
    fn from_scale(scale: T::Vec2) -> M {
        embed::<T, _, M>((lanes(scale).x, 0, 0, lanes(scale).y), real(0.0))
    }

    fn from_translation(translation: T::Vec2) -> M {
        embed::<T, _, M>((1, 0, 0, 1), translation)
    }

    fn from_mat2(matrix: T::Mat2) -> M {
        embed::<T, _, M>(matrix, real(0.0))
    }

    fn from_scale_angle_translation(scale: T::Vec2, angle: T, translation: T::Vec2) -> M {
        embed::<T, _, M>(scaled_rotation::<T>(scale, angle), translation)
    }

    fn transform_vector2(&self, vector: T::Vec2) -> T::Vec2 {
        let columns = lanes(*self);
        convert(columns.x * lanes(vector).x + columns.y * lanes(vector).y)
    }

    fn transform_point2(&self, point: T::Vec2) -> T::Vec2 {
        self.transform_vector2(point) + convert::<V, T::Vec2>(lanes(*self).z)
    }
}
