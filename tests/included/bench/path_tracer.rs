//! One path tracer of matte, metal and glass spheres, on glam's `Vec3` and on a plain struct.

use terrane::prelude::*;

use crate::Bench;
use crate::support::{Random, Result, require_close};

const SAMPLES: u32 = 16;
const BOUNCES: u32 = 8;

/// A centre, a radius, a colour, and how the surface scatters: matte below 0, glass above 1, and metal between.
type Sphere = ([f32; 3], f32, [f32; 3], f32);

/// PCG's hash of a counter, in `0.0..1.0`.
#[device]
fn uniform(state: &mut u32) -> f32 {
    *state = state.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
    let word = (*state >> ((*state >> 28) + 4) ^ *state).wrapping_mul(277_803_737);
    ((word >> 22 ^ word) >> 8) as f32 / 16_777_216.0
}

macro_rules! tracer {
    () => {
        #[device]
        fn any_direction(state: &mut u32) -> Vec3 {
            let z = 2.0 * super::uniform(state) - 1.0;
            let (sin, cos) = (std::f32::consts::TAU * super::uniform(state)).sin_cos();
            let radius = (1.0 - z * z).sqrt();
            Vec3::new(radius * cos, radius * sin, z)
        }

        #[device]
        fn scatter(finish: f32, incoming: Vec3, normal: Vec3, state: &mut u32) -> Vec3 {
            if finish < 0.0 {
                return normal + any_direction(state);
            }
            if finish <= 1.0 {
                return incoming.reflect(normal) + any_direction(state) * finish;
            }
            let (normal, ratio) =
                if incoming.dot(normal) < 0.0 { (normal, finish.recip()) } else { (-normal, finish) };
            let refracted = incoming.refract(normal, ratio);
            if refracted == Vec3::ZERO { incoming.reflect(normal) } else { refracted }
        }

        #[device]
        fn trace(scene: &[super::Sphere], mut direction: Vec3, state: &mut u32) -> Vec3 {
            let mut origin = Vec3::ZERO;
            let mut light = Vec3::ONE;
            for _ in 0..super::BOUNCES {
                let mut nearest = f32::INFINITY;
                let mut hit = None;
                for sphere in scene {
                    let offset = Vec3::from_array(sphere.0) - origin;
                    let along = offset.dot(direction);
                    let square = along * along - offset.dot(offset) + sphere.1 * sphere.1;
                    if square > 0.0 {
                        let distance = if along - square.sqrt() > 1e-3 {
                            along - square.sqrt()
                        } else {
                            along + square.sqrt()
                        };
                        if distance > 1e-3 && distance < nearest {
                            nearest = distance;
                            hit = Some(sphere);
                        }
                    }
                }
                let Some(&(centre, radius, colour, finish)) = hit else {
                    return light * (Vec3::ONE - Vec3::new(0.25, 0.15, 0.0) * (direction.y + 1.0));
                };
                origin = origin + direction * nearest;
                light = light * Vec3::from_array(colour);
                direction = scatter(finish, direction, (origin - Vec3::from_array(centre)) / radius, state)
                    .normalize();
            }
            Vec3::ZERO
        }

        #[kernel]
        pub fn render(side: usize, scene: &[super::Sphere], pixels: &mut [[f32; 3]]) {
            let [x, y] = [global_idx().x, global_idx().y];
            if x < side && y < side {
                let mut state = (y * side + x) as u32;
                let mut sum = Vec3::ZERO;
                for _ in 0..super::SAMPLES {
                    let right = (x as f32 + super::uniform(&mut state)) / side as f32 - 0.5;
                    let up = 0.5 - (y as f32 + super::uniform(&mut state)) / side as f32;
                    sum = sum + trace(scene, Vec3::new(right, up, -1.0).normalize(), &mut state);
                }
                pixels[y * side + x] = [sum.x, sum.y, sum.z];
            }
        }
    };
}

#[allow(clippy::assign_op_pattern, reason = "the plain struct has no `+=`")]
mod on_glam {
    use glam::Vec3;
    use terrane::prelude::*;

    tracer!();
}

mod on_plain_struct {
    use std::ops::{Add, Div, Mul, Neg, Sub};

    use terrane::prelude::*;

    tracer!();

    #[derive(Clone, Copy, PartialEq, DeviceType)]
    struct Vec3 {
        x: f32,
        y: f32,
        z: f32,
    }

    macro_rules! operators {
        ($($Trait:ident $method:ident $op:tt),*) => {$(
            #[device]
            impl $Trait for Vec3 {
                type Output = Self;

                fn $method(self, v: Self) -> Self {
                    Self::new(self.x $op v.x, self.y $op v.y, self.z $op v.z)
                }
            }

            #[device]
            impl $Trait<f32> for Vec3 {
                type Output = Self;

                fn $method(self, s: f32) -> Self {
                    self $op Self::new(s, s, s)
                }
            }
        )*};
    }
    operators!(Add add +, Sub sub -, Mul mul *, Div div /);

    #[device]
    impl Neg for Vec3 {
        type Output = Self;

        fn neg(self) -> Self {
            Self::new(-self.x, -self.y, -self.z)
        }
    }

    #[device]
    impl Vec3 {
        const ZERO: Self = Self::new(0.0, 0.0, 0.0);
        const ONE: Self = Self::new(1.0, 1.0, 1.0);

        const fn new(x: f32, y: f32, z: f32) -> Self {
            Self { x, y, z }
        }

        fn from_array([x, y, z]: [f32; 3]) -> Self {
            Self { x, y, z }
        }

        fn dot(self, v: Self) -> f32 {
            self.x * v.x + self.y * v.y + self.z * v.z
        }

        fn normalize(self) -> Self {
            self * self.dot(self).sqrt().recip()
        }

        fn reflect(self, normal: Self) -> Self {
            self - normal * (2.0 * self.dot(normal))
        }

        /// Zero if all the light is reflected.
        fn refract(self, normal: Self, ratio: f32) -> Self {
            let cos = normal.dot(self);
            let k = 1.0 - ratio * ratio * (1.0 - cos * cos);
            if k >= 0.0 { self * ratio - normal * (ratio * cos + k.sqrt()) } else { Self::ZERO }
        }
    }
}

pub fn run(bench: &Bench) -> Result<()> {
    let device = &bench.device;
    let side = bench.size(1024);
    let mut random = Random(3);
    let mut spheres = vec![([0.0, -100.5, -4.0], 100.0, [0.5; 3], -1.0)];
    for _ in 0..20 {
        let centre = [random.float(-2.0, 2.0), random.float(-0.3, 0.8), random.float(-6.0, -3.0)];
        let colour = [(); 3].map(|()| random.float(0.3, 1.0));
        spheres.push((centre, random.float(0.1, 0.4), colour, random.float(-1.0, 1.8)));
    }
    let scene = device.upload(&spheres)?;
    let grid = Grid::cover((side, side), (16, 8));
    let [mut by_glam, mut by_plain] = [device.zeros(side * side)?, device.zeros(side * side)?];
    let mut run_glam = || Ok(on_glam::render::launch(device, grid, side, &scene, &mut by_glam)?);
    let mut run_plain = || Ok(on_plain_struct::render::launch(device, grid, side, &scene, &mut by_plain)?);
    bench.compare("glam path tracer, plain struct", 0.97, [&mut run_glam, &mut run_plain])?;
    require_close("glam's picture", by_glam.to_vec()?.as_flattened(), by_plain.to_vec()?.as_flattened(), 0.0)
}
