//! The algebra of square matrices, and what affine transforms share with them.

use ::glam::{DMat2, DMat3, DMat4, Mat2, Mat3, Mat3A, Mat4, Vec3A};

use super::common::*;
use super::vector::cross;
use crate::lang::intrinsics::transmute;

/// The matrix times a vector.
#[twin]
#[inline(always)]
pub fn transform<T, V: FloatVector<T>, M: Lanes<Lane = V>>(matrix: M, value: V) -> V {
    let scaled: M = zip(matrix, value, |column, factor| column * factor);
    reduce(scaled, |sum, column| sum + column)
}

#[twin]
#[inline(always)]
pub fn multiply<T, V: FloatVector<T>, M: Lanes<Lane = V>>(left: M, right: M) -> M {
    map(right, |column| transform(left, column))
}

#[twin]
#[inline(always)]
fn transpose<V: Lanes, M: Lanes<Lane = V>>(matrix: M) -> M {
    let x: V = map(matrix, |column| lanes(column).x);
    let y: V = map(matrix, |column| lanes(column).y);
    let z: V = map(matrix, |column| lanes(column).z);
    let w: V = map(matrix, |column| lanes(column).w);
    convert((x, y, z, w))
}

/// The cofactors of a column that would stand before these three, in a matrix of four.
#[twin]
#[inline(always)]
fn cofactors<T: Real, V: Lanes<Lane = T>>(first: V, second: V, third: V) -> V {
    let p = lanes(first);
    let q = lanes(second);
    let r = lanes(third);
    let xy = q.x * r.y - r.x * q.y;
    let xz = q.x * r.z - r.x * q.z;
    let xw = q.x * r.w - r.x * q.w;
    let yz = q.y * r.z - r.y * q.z;
    let yw = q.y * r.w - r.y * q.w;
    let zw = q.z * r.w - r.z * q.w;
    convert((
        p.y * zw - p.z * yw + p.w * yz,
        -(p.x * zw - p.z * xw + p.w * xz),
        p.x * yw - p.y * xw + p.w * xy,
        -(p.x * yz - p.y * xz + p.z * xy),
    ))
}

/// The matrix of cofactors.
#[twin]
#[inline(always)]
fn cofactor_matrix<T: Real, V: FloatVector<T>, M: Lanes<Lane = V>>(matrix: M) -> M {
    let Xyzw { x, y, z, w } = lanes(matrix);
    match M::LEN {
        2 => convert((lanes(y).y, -lanes(y).x, -lanes(x).y, lanes(x).x)),
        3 => convert((cross(y, z), cross(z, x), cross(x, y))),
        _ => {
            let minus = -T::ONE;
            convert((
                cofactors(y, z, w),
                cofactors(x, z, w) * minus,
                cofactors(x, y, w),
                cofactors(x, y, z) * minus,
            ))
        }
    }
}

/// A matrix without one column and one row.
#[twin]
fn minor<V: Lanes, Large: Lanes<Lane = V>, M: Lanes<Lane: Lanes>>(
    matrix: Large,
    column: usize,
    row: usize,
) -> M {
    check_index::<Large>(column);
    check_index::<Large>(row);
    let skipping = |index: usize, left_out: usize| index + (index >= left_out) as usize;
    let shape: M = convert(0);
    map_indexed(shape, |i, rows| -> M::Lane {
        let whole = lane(matrix, skipping(i, column));
        map_indexed(rows, |j, _| lane(whole, skipping(j, row)))
    })
}

#[twin(ColumnMethods)]
#[inline(always)]
impl<T: Real, V: FloatVector<T>, M: Columns<Lane = V>> M {
    fn from_cols_array(values: &M::Array) -> M {
        convert(values)
    }

    fn to_cols_array(&self) -> M::Array {
        convert(self)
    }

    fn from_cols_array_2d(values: &M::Nested) -> M {
        convert(values)
    }

    fn to_cols_array_2d(&self) -> M::Nested {
        convert(self)
    }

    fn from_cols_slice(slice: &[T]) -> M {
        convert(*array_in::<M, T>(slice))
    }

    fn write_cols_to_slice(&self, slice: &mut [T]) {
        *array_in::<M, T>(slice) = convert(self);
    }

    fn is_finite(&self) -> bool {
        all(*self, |column| column.is_finite())
    }

    fn is_nan(&self) -> bool {
        !all(*self, |column| !column.is_nan())
    }

    fn abs_diff_eq(&self, other: M, tolerance: T) -> bool {
        all_pairs(*self, other, |a, b| a.abs_diff_eq(b, tolerance))
    }
}

#[twin(MatrixMethods)]
#[inline(always)]
impl<T: Real, V: FloatVector<T>, M: Matrix<Lane = V>> M {
    fn from_rows_array(values: &M::Array) -> M {
        transpose(convert::<_, M>(values))
    }

    fn to_rows_array(&self) -> M::Array {
        convert(transpose(*self))
    }

    fn from_rows_slice(slice: &[T]) -> M {
        transpose(M::from_cols_slice(slice))
    }

    fn col(&self, index: usize) -> V {
        lane(*self, index)
    }

    fn col_mut(&mut self, index: usize) -> &mut V {
        transmute(lane_address::<M>(self, index))
    }

    fn row(&self, index: usize) -> V {
        lane(transpose(*self), index)
    }

    fn set_row(&mut self, index: usize, row: V) {
        *self = transpose(with_lane(transpose(*self), index, row));
    }

    fn transpose(&self) -> M {
        transpose(*self)
    }

    fn determinant(&self) -> T {
        lanes(*self).x.dot(lanes(cofactor_matrix(*self)).x)
    }

    fn inverse(&self) -> M {
        let cofactors = cofactor_matrix(*self);
        let determinant = lanes(*self).x.dot(lanes(cofactors).x);
        transpose(cofactors).mul_scalar(T::ONE / determinant)
    }

    fn try_inverse(&self) -> Option<M> {
        let inverse = self.inverse();
        if inverse.is_finite() { Some(inverse) } else { None }
    }

    fn inverse_or_zero(&self) -> M {
        self.try_inverse().unwrap_or(real(0.0))
    }

    fn mul_scalar(&self, factor: T) -> M {
        map(*self, |column| column * factor)
    }

    fn div_scalar(&self, divisor: T) -> M {
        map(*self, |column| column / divisor)
    }

    fn recip(&self) -> M {
        map(*self, |column| column.recip())
    }

    fn abs(&self) -> M {
        map(*self, |column| column.abs())
    }
}

/// The methods whose names or types depend on the size. `$vector` is the plain vector, even for `Mat3A`.
macro_rules! sizes {
    ($(
        $methods:ident $len:ident $vector:ident [$($axis:ident)*]:
        $mul_vec:ident $transpose_mul_vec:ident $mul:ident $add:ident $sub:ident, $single:ident $as_single:ident,
        $double:ident $as_double:ident { $($own:tt)* }
    )*) => {$(
        #[twin($methods)]
        #[inline(always)]
        impl<T: Real, V: FloatVector<T>, M: Matrix<Lane = V, Len = $len>> M {
            fn from_cols($($axis: V),*) -> M {
                convert(($($axis),*))
            }

            fn from_rows($($axis: V),*) -> M {
                transpose(convert::<_, M>(($($axis),*)))
            }

            fn from_diagonal(diagonal: T::$vector) -> M {
                map_indexed(diagonal, |index, value| with_lane::<V>(real(0.0), index, value))
            }

            fn diagonal(&self) -> V {
                map_indexed(*self, |index, column| lane(column, index))
            }

            fn mul_diagonal_scale(&self, scale: T::$vector) -> M {
                zip(*self, scale, |column, factor| column * factor)
            }

            fn $mul_vec(&self, value: T::$vector) -> T::$vector {
                convert(transform(*self, convert(value)))
            }

            fn $transpose_mul_vec(&self, value: T::$vector) -> T::$vector {
                map(*self, |column| column.dot(convert(value)))
            }

            fn $mul(&self, other: &M) -> M {
                multiply(*self, *other)
            }

            fn $add(&self, other: &M) -> M {
                zip(*self, *other, |a, b| a + b)
            }

            fn $sub(&self, other: &M) -> M {
                zip(*self, *other, |a, b| a - b)
            }

            fn $as_single(&self) -> $single {
                convert(self)
            }

            fn $as_double(&self) -> $double {
                convert(self)
            }

            $($own)*
        }
    )*};
}

sizes! {
    Mat2Methods Two Vec2 [x y]: mul_vec2 transpose_mul_vec2 mul_mat2 add_mat2 sub_mat2, Mat2 as_mat2, DMat2 as_dmat2 {
        fn from_scale_angle(scale: T::Vec2, angle: T) -> M {
            convert(super::transform_plane::scaled_rotation::<T>(scale, angle))
        }

        fn from_mat3(matrix: T::Mat3) -> M {
            minor(matrix, 2, 2)
        }

        fn from_mat3a(matrix: Mat3A) -> M {
            minor(matrix, 2, 2)
        }

        fn from_mat3_minor(matrix: T::Mat3, column: usize, row: usize) -> M {
            same_as!(minor)
        }

        fn from_mat3a_minor(matrix: Mat3A, column: usize, row: usize) -> M {
            same_as!(minor)
        }
    }

    Mat3Methods Three Vec3 [x y z]: mul_vec3 transpose_mul_vec3 mul_mat3 add_mat3 sub_mat3, Mat3 as_mat3, DMat3 as_dmat3 {
        fn from_mat4(matrix: T::Mat4) -> M {
            minor(matrix, 3, 3)
        }

        fn from_mat4_minor(matrix: T::Mat4, column: usize, row: usize) -> M {
            same_as!(minor)
        }

        fn mul_vec3a(&self, value: Vec3A) -> Vec3A {
            convert(transform(*self, convert(value)))
        }

        fn transpose_mul_vec3a(&self, value: Vec3A) -> Vec3A {
            convert(self.transpose_mul_vec3(convert(value)))
        }
    }

    Mat4Methods Four Vec4 [x y z w]: mul_vec4 transpose_mul_vec4 mul_mat4 add_mat4 sub_mat4, Mat4 as_mat4, DMat4 as_dmat4 {
        fn project_point3(&self, point: T::Vec3) -> T::Vec3 {
            let image: V = transform(*self, convert((point, 1.0)));
            convert(image / lanes(image).w)
        }

        fn project_point3a(&self, point: Vec3A) -> Vec3A {
            convert(self.project_point3(convert(point)))
        }
    }
}
