//! glam's types in buffers, as arguments, as constants, in messages and beside the user's types, and the code that they give.

use std::ops::{Add, Mul};

use glam::*;
use terrane::Result;
use terrane::prelude::*;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    tests![values_cross_both_ways, a_message_shows_a_vector, with_own_types, code_is_that_of_plain_floats]
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
struct Body {
    flags: BVec3,
    position: Vec3A,
    cell: U8Vec3,
    mask: BVec4A,
    place: Affine2,
}

const START: Body = Body {
    flags: BVec3::new(true, false, true),
    position: Vec3A::new(1.0, 2.0, 3.0),
    cell: U8Vec3::new(4, 5, 6),
    mask: BVec4A::new(false, true, true, false),
    place: Affine2::from_cols(Vec2::X, Vec2::NEG_Y, Vec2::ONE),
};

#[device]
fn step(body: Body, turn: Quat) -> Body {
    let position = turn * body.position + START.position;
    Body { flags: !body.flags, position, mask: !body.mask, place: body.place * START.place, ..body }
}

fn values_cross_both_ways(device: &Device) -> Result<()> {
    #[kernel]
    fn run(turn: Quat, bodies: &mut [Body]) {
        let i = thread_idx().x;
        bodies[i] = step(bodies[i], turn);
    }

    let turn = Quat::from_rotation_y(0.7);
    let before = [START, step(START, turn)];
    let mut bodies = device.upload(&before)?;
    run::launch(device, Grid::new(1, 2), turn, &mut bodies)?;
    assert_eq!(bodies.to_vec()?, before.map(|body| step(body, turn)));
    Ok(())
}

fn a_message_shows_a_vector(device: &Device) -> Result<()> {
    #[kernel]
    fn run(body: Body) {
        panic!("{body:?}");
    }

    let error = run::launch(device, Grid::new(1, 1), START).and_then(|()| device.synchronize()).unwrap_err();
    assert_eq!(error.fault().expect("the kernel panics").message, format!("{START:?}"));
    Ok(())
}

#[derive(Clone, Copy, DeviceType)]
struct Gain(f32);

#[device]
impl Mul<Gain> for Vec3 {
    type Output = Vec3;

    fn mul(self, gain: Gain) -> Vec3 {
        self * gain.0
    }
}

#[device]
impl From<Gain> for Vec3 {
    fn from(gain: Gain) -> Vec3 {
        Vec3::splat(gain.0)
    }
}

#[device]
fn blend<V: Add<Output = V> + Mul<f32, Output = V>>(a: V, b: V) -> V {
    a * 0.25 + b * 0.75
}

floats! {
    with_own_types(x: f32) {
        let (v, gain) = (Vec3::from_slice(x), Gain(x[3]));
    }
    exact {
        blend(v * gain, gain.into());
        [v, 0.5 * v, Vec3::default()].into_iter().map(Vec3::abs).fold(Vec3::MIN, Vec3::max);
    }
    close {}
}

/// Both kernels have the same float instructions, fused alike, and glam's has no local memory.
fn code_is_that_of_plain_floats(_: &Device) -> Result<()> {
    #[kernel(contract)]
    fn with_glam(m: Mat3, n: Vec3, rays: &mut [Vec3]) {
        let v = m * rays[thread_idx().x];
        rays[thread_idx().x] = v.cross(n) + n * v.dot(n);
    }

    #[kernel(contract)]
    fn with_floats(m: [[f32; 3]; 3], n: (f32, f32, f32), rays: &mut [[f32; 3]]) {
        let [a, b, c] = rays[thread_idx().x];
        let row = |i: usize| m[0][i] * a + m[1][i] * b + m[2][i] * c;
        let (x, y, z) = (row(0), row(1), row(2));
        let dot = x * n.0 + y * n.1 + z * n.2;
        rays[thread_idx().x] =
            [y * n.2 - n.1 * z + n.0 * dot, z * n.0 - n.2 * x + n.1 * dot, x * n.1 - n.0 * y + n.2 * dot];
    }

    let counts =
        |ptx: &str| ["fma.", "mul.rn", "add.rn", "sub.rn", ".local", "bra"].map(|op| ptx.matches(op).count());
    let glam = with_glam::compile(Target::sm(90))?;
    let plain = with_floats::compile(Target::sm(90))?;
    assert_eq!(counts(glam.ptx()), counts(plain.ptx()), "{}", glam.ptx());
    Ok(())
}
