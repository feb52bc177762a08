//! The algebra of affine transforms.

use ::glam::{Affine2, Affine3, Affine3A, DAffine2, DAffine3, Mat3A};

use super::common::*;
use super::matrix::{multiply, transform};
use super::transform_plane::scaled_rotation;

/// An affine transform's matrix and translation.
#[terrane_macros::intrinsic(Convert)]
fn parts<A: Affine>(transform: A) -> (A::Matrix, A::Lane);

#[twin]
#[inline(always)]
pub fn compose<T, V: FloatVector<T>, A: Affine<Lane = V>>(outer: A, inner: A) -> A {
    let (matrix, translation) = parts(outer);
    let (inner_matrix, inner_translation) = parts(inner);
    convert((multiply(matrix, inner_matrix), transform(matrix, inner_translation) + translation))
}

/// The matrix of the same transform, which has one more row.
#[twin]
pub fn homogeneous<A: Lanes, M>(transform: A) -> M {
    map_indexed(transform, |index, column| (column, index == host!(A::LEN - 1)))
}

/// The reverse, which drops the last row.
#[twin]
fn without_last_row<M: Lanes, A: Lanes>(matrix: M) -> A {
    map(matrix, |column| convert::<M::Lane, A::Lane>(column))
}

#[twin(AffineMethods)]
#[inline(always)]
impl<T: Real, V: FloatVector<T>, A: Affine<Lane = V>> A {
    fn inverse(&self) -> A {
        let (matrix, translation) = parts(*self);
        let inverse = matrix.inverse();
        convert((inverse, transform(inverse, translation) * -T::ONE))
    }
}

#[twin(Affine2Methods)]
#[inline(always)]
impl<T: Real, V: FloatVector<T>, A: Affine<Lane = V, Len = Three>> A {
    fn from_cols(x: V, y: V, translation: V) -> A {
        convert((x, y, translation))
    }

    fn from_mat2_translation(matrix: T::Mat2, translation: V) -> A {
        convert((matrix, translation))
    }

    fn from_angle_translation(angle: T, translation: V) -> A {
        convert((scaled_rotation::<T>(real(1.0), angle), translation))
    }

    fn from_mat3(matrix: T::Mat3) -> A {
        same_as!(without_last_row)
    }

    fn from_mat3a(matrix: Mat3A) -> A {
        same_as!(without_last_row)
    }

    fn to_scale_angle_translation(&self) -> (V, T, V) {
        let (matrix, translation) = parts(*self);
        let Xyzw { x, y, .. } = lanes(matrix);
        let scale = convert((x.length() * matrix.determinant().signum(), y.length()));
        (scale, (-lanes(y).x).atan2(lanes(y).y), translation)
    }

    fn as_affine2(&self) -> Affine2 {
        convert(self)
    }

    fn as_daffine2(&self) -> DAffine2 {
        convert(self)
    }
}

#[twin(Affine3Methods)]
#[inline(always)]
impl<T: Real, V: FloatVector<T>, A: Affine<Lane = V, Len = Four>> A {
    fn from_cols(x: V, y: V, z: V, translation: V) -> A {
        convert((x, y, z, translation))
    }

    fn from_mat4(matrix: T::Mat4) -> A {
        same_as!(without_last_row)
    }

    fn as_affine3(&self) -> Affine3 {
        convert(self)
    }

    fn as_affine3a(&self) -> Affine3A {
        convert(self)
    }

    fn as_daffine3(&self) -> DAffine3 {
        convert(self)
    }
}
