//! glam's vectors of floats.
//!
//! All types share one twin of each method. So the methods are split by whether their formulas depend on the type.

use glam::*;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    tests![
        of_vec2,
        of_vec3,
        of_vec3a,
        of_vec4,
        of_dvec4,
        shared,
        plane,
        space,
        space_sse2,
        space_f64,
        conversions
    ]
}

/// Defines a test that sees three vectors and two numbers.
macro_rules! vectors {
    ($name:ident $t:ident $real:ty, |$a:ident, $b:ident, $c:ident, $s:ident, $u:ident| $($cases:tt)*) => {
        floats! {
            $name(x: $real) {
                let ($a, $b, $c) = ($t::from_slice(x), $t::from_slice(&x[4..]), $t::from_slice(&x[8..]));
                let ($s, $u) = (x[12], x[13]);
            }
            $($cases)*
        }
    };
}

macro_rules! by_type {
    ($($name:ident $t:ident $real:ty;)*) => {$(vectors! {
        $name $t $real, |a, b, c, s, u|
        exact {
            (a + b * s, s - a / b, a % b, -a);
            (a.dot(b), a.element_sum(), a.element_product(), a.normalize());
            (a.min_element(), a.max_element(), a.min_position(), a.max_position());
            (a.floor(), a.ceil(), a.round(), a.trunc());
            ($t::select(a.cmplt(b), a, c), a.cmpne(b).bitmask(), a.lerp_monotonic(b, s), a[1]);
        }
        close {}
    })*};
}

by_type! {
    of_vec2 Vec2 f32;
    of_vec3 Vec3 f32;
    of_vec3a Vec3A f32;
    of_vec4 Vec4 f32;
    of_dvec4 DVec4 f64;
}

vectors! {
    shared Vec4 f32, |a, b, c, s, u|
    exact {
        (&a * &b - &s, &s / &a, s % a, -&a);
        { let mut v = a; v += b; v *= s; v -= &c; v /= &u; v %= b; v[2] = s; v.w += u; v };
        ([a, b, c].iter().sum::<Vec4>(), [a, b].into_iter().product::<Vec4>(), a == b, a != a);
        (Vec4::splat(s), a.with_x(s).with_y(u).with_z(s).with_w(u), a.map(|lane| lane * s), a.to_array());
        { let mut out = [s; 6]; a.write_to_slice(&mut out[1..]); (out, Vec4::from_array([s, u, s, s])) };
        (a.min(b), a.max(b), a.clamp(b, c), a.dot_into_vec(b));
        (a.cmpeq(b).any(), a.cmple(b).all(), (a.cmpgt(b) ^ !a.cmpge(c)).bitmask(), a.is_negative_bitmask());
        (a.is_finite(), a.is_nan(), (a.is_finite_mask() & a.is_negative_mask() | a.is_nan_mask()).bitmask());
        (a.abs(), a.signum(), a.copysign(b), a.recip());
        (a.sqrt(), a.div_euclid(b), a.rem_euclid(b), a.mul_add(b, c));
        (a.fract(), a.fract_gl(), a.step(b), a.smoothstep(b, c));
        (a.length(), a.length_recip(), a.distance(b), a.distance_squared(b));
        (a.try_normalize(), a.normalize_or(b), a.normalize_or_zero(), a.normalize_and_length());
        (a.is_normalized(), a.abs_diff_eq(b, s), a.project());
        (a.project_onto(b), a.reject_from(b), a.project_onto_normalized(b), a.reject_from_normalized(b));
        (a.lerp(b, s), a.midpoint(b), a.move_towards(b, s), a.saturate());
        (a.clamp_length(s, u), a.clamp_length_min(s), a.clamp_length_max(s));
        (a.reflect(b), a.refract(b, s));
        (s.lerp(u, a.x), s.lerp_monotonic(u, a.x), s.remap(u, a.x, a.y, a.z), s.smoothstep(u, a.x));
        (s.fract_gl(), s.step(u), s.saturate(), s.move_towards(u, a.x));
    }
    close {
        (a.exp(), a.exp2(), a.ln(), a.log2());
        (a.powf(s), a.sin(), a.cos(), a.sin_cos());
    }
}

vectors! {
    plane Vec2 f32, |a, b, c, s, u|
    exact {
        (a.perp(), a.perp_dot(b), a.rotate(b), a.extend(s));
    }
    close {
        (Vec2::from_angle(s), a.to_angle(), a.angle_to(b));
        (a.rotate_angle(s), a.rotate_towards(b, s));
    }
}

vectors! {
    space Vec3 f32, |a, b, c, s, u|
    exact {
        (a.cross(b), a.angle_between(b), a.any_orthogonal_vector(), a.any_orthonormal_pair());
        (Vec3::from_homogeneous(a.extend(s)), a.to_homogeneous(), a.truncate(), a.to_vec3a());
    }
    close {
        (a.rotate_x(s), a.rotate_y(s), a.rotate_z(s), a.angle_to(b, c));
        (a.rotate_axis(b.normalize(), s), a.rotate_towards(b, s), a.rotate_towards(a, s));
        (a.slerp(b, s), Vec3::X.slerp(Vec3::X * s, u));
    }
}

vectors! {
    space_sse2 Vec3A f32, |a, b, c, s, u|
    exact {
        (a.cross(b), a.to_vec3(), Vec3A::from_vec4(a.extend(s)), a.zxy());
        // Away from parallel vectors, the only sine in it is the polynomial of the SSE2 code.
        if a.normalize().dot(b.normalize()).abs() < 0.99 { a.slerp(b, s) } else { a };
    }
    close {}
}

vectors! {
    space_f64 DVec3 f64, |a, b, c, s, u|
    exact {
        (a.any_orthonormal_vector(), a.is_normalized(), a.as_vec3(), DVec3::from(a.as_vec3()));
    }
    close {
        (a.angle_between(b), a.slerp(b, s));
    }
}

vectors! {
    conversions Vec3 f32, |a, b, c, s, u|
    exact {
        (vec2(s, u), glam::vec3(s, u, s), vec3a(u, s, s), vec4(s, u, u, s));
        (Vec3::from([s, u, s]), Vec3::from((a.truncate(), s)), Vec4::from((s, a)), Vec4::from((b.xy(), c.zx())));
        (<[f32; 3]>::from(a), <(f32, f32, f32)>::from(a), Vec3A::from(a), Vec3::from(Vec3A::from(a).cmplt(b.into())));
        (a.as_ivec3().as_vec3a(), a.as_u8vec3().as_dvec3(), a.yzzx(), a.extend(s).wyx());
        { let Vec3 { x, z, .. } = a; Vec3 { y: x * z, ..b } };
    }
    close {}
}
