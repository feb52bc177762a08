//! glam's vectors of integers and its masks, with their faults.

use glam::*;

use crate::harness::Test;
use crate::std_oracle::{indices, integers};

pub fn tests() -> Vec<Test> {
    tests![signed, unsigned, masks_and_indices]
}

cases! {
    signed(input in integers(32)) {
        let a = ivec3(input.a as i32, input.data[0], input.b as i32);
        let b = IVec3::new(input.b as i32, input.data[1], input.data[2]);
        let (n, c) = (input.n as u32, b.as_uvec3());
    }
    (a + b * 2).to_array();
    (-a / b % 7).to_array();
    (!a & b | a ^ 5, a.min(b).max_element()).0.to_array();
    (a << n >> c % 32).to_array();
    (a.dot(b), a.cross(b).to_array());
    (a.abs().to_array(), a.signum().to_array(), a.is_negative_bitmask(), a.is_negative_mask().bitmask());
    (a.div_euclid(b).to_array(), a.rem_euclid(b).to_array());
    (a.wrapping_mul(b).wrapping_sub(a).to_array(), a.saturating_add(b).saturating_mul(b).to_array());
    (a.checked_add(b).map(|v| v.to_array()), a.checked_div(b).map(|v| v.to_array()));
    (a.checked_add_unsigned(c).map(|v| v.x), a.checked_sub_unsigned(c).map(|v| v.x));
    (a.wrapping_add_unsigned(c).x, a.wrapping_sub_unsigned(c).x);
    (a.saturating_add_unsigned(c).x, a.saturating_sub_unsigned(c).x);
    (a.checked_manhattan_distance(b), a.chebyshev_distance(b));
    a.manhattan_distance(b);
    (a.xz().perp().to_array(), I64Vec3::from(a).to_array());
}

cases! {
    unsigned(input in integers(8)) {
        let a = u8vec2(input.a as u8, input.b as u8);
        let b = a.yx().as_i8vec2();
    }
    { let mut v = a; v >>= 1; v ^= a; v += 3; v.to_array() };
    (a.checked_add_signed(b).map(|v| v.to_array()), a.wrapping_add_signed(b).x, a.saturating_add_signed(b).x);
}

cases! {
    masks_and_indices(input in indices()) {
        let (i, xs) = (input.a as usize, &input.data[..input.len]);
        let (p, q) = (input.data[0] > 2, input.data[1] > 2);
    }
    { let mut v = IVec4::from_slice(&input.data); v[i] += 1; (v[input.b as usize], v.to_array()) };
    { let mut m = BVec3::new(p, q, true); m.set(i, q); (m.bitmask(), m.test(input.n), <[u32; 3]>::from(m)) };
    { let mut m = bvec3a(p, q, false); m.set(i, p); m |= BVec3A::splat(q); (m.any(), m.all(), <[bool; 3]>::from(!m)) };
    (BVec2::from([p, q]) == BVec2::from_array([q, true]), IVec2::from(bvec2(p, q)).to_array());
    Mat3::IDENTITY.col(i).to_array();
}
