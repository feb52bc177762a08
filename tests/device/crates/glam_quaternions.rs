//! glam's quaternions and Euler angles.

use glam::*;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    tests![of_quat, of_dquat, euler_angles]
}

floats! {
    of_quat(x: f32) {
        let (p, q, v, s) = (Quat::from_slice(x), Quat::from_slice(&x[4..]), Vec3::from_slice(&x[8..]), x[11]);
        let (unit, other, w) = (p.normalize(), q.normalize(), Vec3::from_slice(&x[12..]).normalize());
        let m = Mat4::from_cols_slice(&x[16..]);
    }
    exact {
        (p * q, p * v, p * Vec3A::from(v), -p * s + q / s - p);
        (p.conjugate(), p.inverse(), p.xyz(), [p, q].iter().product::<Quat>());
        (p.dot(q), p.length(), p.length_squared(), p.length_recip());
        ((p.is_finite(), p.is_nan()), unit.is_normalized(), unit.is_near_identity(), p.abs_diff_eq(q, s));
        // Only with SSE2 is the sine in these a polynomial, and so exact.
        (p.lerp(q, s), unit.slerp(other, s), unit.slerp_long(other, s), unit.slerp(unit, s));
        (unit.angle_between(other), unit.rotate_towards(other, s));
        (Quat::from_mat4(&m), Quat::from_mat3(&Mat3::from_mat4(m)), Quat::from_affine3a(&Affine3A::from_mat4(m)));
        (quat(s, 1.0, 2.0, 3.0).to_array(), Quat::from_vec4(Vec4::from(p)), p.as_dquat(), p == q);
        Quat::from_rotation_arc_2d(v.truncate().normalize(), w.truncate().normalize());
    }
    close {
        (Quat::from_rotation_x(s), Quat::from_rotation_y(s), Quat::from_rotation_z(s), Quat::from_scaled_axis(v));
        (Quat::from_axis_angle(w, s), unit.to_axis_angle(), unit.to_scaled_axis());
        (Quat::from_rotation_arc_colinear(v.normalize(), w), Quat::from_rotation_arc(Vec3::Y, Vec3::Y * s.signum()));
    }
}

floats! {
    of_dquat(x: f64) {
        let (p, q, s) = (DQuat::from_slice(x), DQuat::from_slice(&x[4..]), x[11]);
    }
    exact {
        (p * q, p * DVec3::from_slice(&x[8..]), p.lerp(q, s), p.is_near_identity());
    }
    close {
        p.normalize().slerp(q.normalize(), s);
    }
}

#[rustfmt::skip]
const ORDERS: [EulerRot; 24] = {
    use EulerRot::*;
    [
        ZYX, ZXY, YXZ, YZX, XYZ, XZY, ZYZ, ZXZ, YXY, YZY, XYX, XZX,
        ZYXEx, ZXYEx, YXZEx, YZXEx, XYZEx, XZYEx, ZYZEx, ZXZEx, YXYEx, YZYEx, XYXEx, XZXEx,
    ]
};

floats! {
    euler_angles(x: f32) {
        // One input gives six orders, so that the few inputs reach them all.
        let order = |i: usize| ORDERS[4 * i + (x[9] + 2.0) as usize];
        let turn = Quat::from_slice(x).normalize();
    }
    exact {}
    close {
        std::array::from_fn::<_, 6, _>(|i| Mat3::from_euler(order(i), x[0], x[1], x[2]));
        std::array::from_fn::<_, 6, _>(|i| Quat::from_euler(order(i), x[0], x[1], x[2]));
        std::array::from_fn::<_, 6, _>(|i| turn.to_euler(order(i)));
        Mat4::from_rotation_z(x[0]).to_euler(EulerRot::ZXZ);
    }
}
