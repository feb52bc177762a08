//! glam's matrices and affine transforms.

use glam::*;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    tests![of_mat2, of_mat3a, of_mat4, of_dmat4, shared, plane, space]
}

macro_rules! by_size {
    ($($name:ident $t:ident $vector:ident $real:ty;)*) => {$(floats! {
        $name(x: $real) {
            let (m, n, v) = ($t::from_cols_slice(x), $t::from_cols_slice(&x[16..]), $vector::from_slice(&x[32..]));
        }
        exact {
            (m * n, m * v, m.determinant(), m.transpose());
            m.inverse();
        }
        close {}
    })*};
}

by_size! {
    of_mat2 Mat2 Vec2 f32;
    of_mat3a Mat3A Vec3A f32;
    of_mat4 Mat4 Vec4 f32;
    of_dmat4 DMat4 DVec4 f64;
}

floats! {
    shared(x: f32) {
        let (m, n, v, s) = (Mat3::from_cols_slice(x), Mat3::from_rows_slice(&x[9..]), Vec3::from_slice(&x[18..]), x[21]);
        let (large, i, j) = (Mat4::from_cols_slice(&x[16..]), x[22].to_bits() as usize % 3, x[23].to_bits() as usize % 3);
    }
    exact {
        (m + n - &m * s, s / -m, [m, n].iter().product::<Mat3>(), m == n);
        { let mut m = m; m *= n; m.set_row(i, v); m.col_mut(j).y = s; (m, m.row(j), m.col(i), m.diagonal()) };
        (m.to_cols_array(), m.to_rows_array(), Mat3::from_cols_array_2d(&m.to_cols_array_2d()));
        (Mat3::from_rows(v, m.x_axis, v), mat3(v, v, m.y_axis), Mat3::from_diagonal(v), m.as_dmat3());
        (m.try_inverse(), m.inverse_or_zero(), m.is_finite(), (m.is_nan(), m.abs_diff_eq(n, s)));
        (m.abs(), m.recip(), m.div_scalar(s), m.mul_diagonal_scale(v));
        (m.mul_vec3(v), m.mul_vec3a(v.into()), m.transpose_mul_vec3(v), m.mul_mat3(&n).add_mat3(&m).sub_mat3(&n));
        (Mat3::from_mat4_minor(large, i + 1, j), Mat2::from_mat3_minor(m, i, j), Mat2::from_mat3(m), Mat3A::from(m));
    }
    close {}
}

floats! {
    plane(x: f32) {
        let (a, b, m) = (Affine2::from_cols_slice(x), Affine2::from_cols_slice(&x[6..]), Mat3::from_cols_slice(&x[12..]));
        let (v, w, s) = (Vec2::from_slice(&x[21..]), Vec2::from_slice(&x[23..]), x[25]);
    }
    exact {
        (a * b, a.inverse(), a * m, m * a);
        (a.transform_point2(v), a.transform_vector2(v), m.transform_point2(v), Affine2::from_mat3(m));
        (Mat3::from_scale(v), Mat3::from_translation(v), Mat3::from_mat2(a.matrix2), Affine2::from_scale(v));
        { let mut a = a; a.z_axis += v; a.x_axis.y = s; (a.matrix2, a.translation, a.as_daffine2()) };
    }
    close {
        (Mat2::from_angle(s), Mat2::from_scale_angle(v, s), Mat3::from_scale_angle_translation(v, s, w));
        (Affine2::from_angle_translation(s, v), a.to_scale_angle_translation());
    }
}

floats! {
    space(x: f32) {
        let (a, m) = (Affine3A::from_cols_slice(x), Mat4::from_cols_slice(&x[12..]));
        let (v, q, s) = (Vec3::from_slice(&x[28..]), Quat::from_slice(&x[31..]), x[35]);
    }
    exact {
        (a * a, a.inverse(), a * m, Affine3::from(a));
        (a.transform_point3(v), a.transform_vector3a(v.into()), m.transform_point3(v), m.project_point3(v));
        (Mat3::from_quat(q), Mat4::from_scale_rotation_translation(v, q, -v), Affine3A::from_rotation_translation(q, v));
        (Mat4::from_scale(v), Mat4::from_translation(v), Mat4::from_mat3a(a.matrix3), Affine3A::from_mat4(m));
        (m.to_scale_rotation_translation(), a.to_scale_rotation_translation());
    }
    close {
        (Mat3::from_rotation_x(s), Mat4::from_rotation_y(s), Affine3A::from_rotation_z(s), Mat3::from_axis_angle(v, s));
    }
}
