//! Matte, metal and glass spheres under a sky. The host runs the same code to check the picture.
//!
//! Takes the file to write. A release build draws a large picture.

use std::error::Error;
use std::f32::consts::TAU;
use std::fs::File;
use std::iter::Sum;
use std::ops::{Add, Div, Mul, MulAssign, Neg, Sub};

use terrane::prelude::*;
use terrane_kernels::random;

const HEIGHT: usize = if cfg!(debug_assertions) { 64 } else { 600 };
const WIDTH: usize = HEIGHT * 3 / 2;
const SAMPLES: u32 = if cfg!(debug_assertions) { 8 } else { 64 };
const BOUNCES: u32 = 8;
/// The host draws this many pixels again.
const CHECKED: usize = 1000;

#[derive(Clone, Copy, DeviceType)]
struct Vec3 {
    x: f32,
    y: f32,
    z: f32,
}

macro_rules! elementwise {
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
                self $op Self::splat(s)
            }
        }
    )*};
}
elementwise!(Add add +, Sub sub -, Mul mul *, Div div /);

#[device]
impl Mul<Vec3> for f32 {
    type Output = Vec3;

    fn mul(self, v: Vec3) -> Vec3 {
        v * self
    }
}

#[device]
impl Neg for Vec3 {
    type Output = Vec3;

    fn neg(self) -> Vec3 {
        -1.0 * self
    }
}

#[device]
impl MulAssign for Vec3 {
    fn mul_assign(&mut self, v: Vec3) {
        *self = *self * v
    }
}

#[device]
impl Sum for Vec3 {
    fn sum<I: Iterator<Item = Self>>(iter: I) -> Self {
        iter.fold(Self::ZERO, Add::add)
    }
}

#[device]
impl From<Vec3> for [f32; 3] {
    fn from(v: Vec3) -> Self {
        [v.x, v.y, v.z]
    }
}

#[device]
impl Vec3 {
    const ZERO: Self = Self::splat(0.0);
    const ONE: Self = Self::splat(1.0);

    const fn new(x: f32, y: f32, z: f32) -> Self {
        Self { x, y, z }
    }

    const fn splat(s: f32) -> Self {
        Self::new(s, s, s)
    }

    fn dot(self, v: Self) -> f32 {
        self.x * v.x + self.y * v.y + self.z * v.z
    }

    fn unit(self) -> Self {
        self / self.dot(self).sqrt()
    }

    fn reflect(self, normal: Self) -> Self {
        self - 2.0 * self.dot(normal) * normal
    }

    /// `None` if all the light is reflected.
    fn refract(self, normal: Self, ratio: f32) -> Option<Self> {
        let cos = -self.dot(normal);
        let k = 1.0 - ratio.powi(2) * (1.0 - cos * cos);
        (k >= 0.0).then(|| ratio * self + (ratio * cos - k.sqrt()) * normal)
    }
}

#[derive(DeviceType)]
struct Rng {
    seed: u64,
    index: usize,
}

#[device]
impl Rng {
    fn uniform(&mut self) -> f32 {
        self.index += 1;
        random::uniform(self.seed, self.index)
    }

    /// Uniform over the unit sphere.
    fn direction(&mut self) -> Vec3 {
        let z = 2.0 * self.uniform() - 1.0;
        let (sin, cos) = (TAU * self.uniform()).sin_cos();
        let r = f32::sqrt(1.0 - z * z);
        Vec3::new(r * cos, r * sin, z)
    }
}

#[derive(Clone, Copy, DeviceType)]
struct Ray {
    origin: Vec3,
    direction: Vec3,
}

#[derive(Clone, Copy, DeviceType)]
#[repr(u8)] // An enum with data needs one to lie in a buffer.
enum Material {
    Matte(Vec3),
    Metal { colour: Vec3, fuzz: f32 },
    Glass { index: f32 },
}

#[derive(Clone, Copy, DeviceType)]
struct Sphere {
    centre: Vec3,
    radius: f32,
    material: Material,
}

#[derive(DeviceType)]
struct Hit<'a> {
    distance: f32,
    normal: Vec3,
    material: &'a Material,
}

#[device]
trait Shape {
    fn hit(&self, ray: &Ray) -> Option<Hit<'_>>;
}

#[device]
impl Shape for Sphere {
    fn hit(&self, ray: &Ray) -> Option<Hit<'_>> {
        let offset = self.centre - ray.origin;
        let along = offset.dot(ray.direction);
        let half_chord = (along * along - offset.dot(offset) + self.radius.powi(2)).sqrt();
        // A ray that misses has NaN for both.
        let distance = [along - half_chord, along + half_chord].into_iter().find(|&t| t > 1e-3)?;
        let normal = (ray.direction * distance - offset) / self.radius;
        Some(Hit { distance, normal, material: &self.material })
    }
}

#[device]
impl<S: Shape> Shape for &[S] {
    fn hit(&self, ray: &Ray) -> Option<Hit<'_>> {
        self.iter().filter_map(|shape| shape.hit(ray)).min_by(|a, b| a.distance.total_cmp(&b.distance))
    }
}

#[device]
impl Material {
    /// The share of the light that goes on, and its direction.
    fn scatter(&self, incoming: Vec3, normal: Vec3, rng: &mut Rng) -> (Vec3, Vec3) {
        match *self {
            Self::Matte(colour) => (colour, normal + rng.direction()),
            Self::Metal { colour, fuzz } => (colour, incoming.reflect(normal) + fuzz * rng.direction()),
            Self::Glass { index } => {
                let (normal, ratio) =
                    if incoming.dot(normal) < 0.0 { (normal, index.recip()) } else { (-normal, index) };
                (Vec3::ONE, incoming.refract(normal, ratio).unwrap_or_else(|| incoming.reflect(normal)))
            }
        }
    }
}

#[device]
fn trace(scene: impl Shape, mut ray: Ray, rng: &mut Rng) -> Vec3 {
    let mut light = Vec3::ONE;
    for _ in 0..BOUNCES {
        let Some(Hit { distance, normal, material }) = scene.hit(&ray) else {
            return light * (Vec3::ONE - Vec3::new(0.25, 0.15, 0.0) * (ray.direction.y + 1.0));
        };
        let (colour, direction) = material.scatter(ray.direction, normal, rng);
        light *= colour;
        ray = Ray { origin: ray.origin + distance * ray.direction, direction: direction.unit() };
    }
    Vec3::ZERO
}

#[device]
fn pixel(scene: &[Sphere], x: usize, y: usize) -> [u8; 3] {
    let mut rng = Rng { seed: (y * WIDTH + x) as u64, index: 0 };
    let sample = |_| {
        let right = x as f32 + rng.uniform() - WIDTH as f32 / 2.0;
        let up = HEIGHT as f32 / 2.0 - y as f32 - rng.uniform();
        let direction = Vec3::new(right, up, -(HEIGHT as f32)).unit();
        trace(scene, Ray { origin: Vec3::ZERO, direction }, &mut rng)
    };
    let light: Vec3 = (0..SAMPLES).map(sample).sum();
    <[f32; 3]>::from(light / SAMPLES as f32).map(f32::sqrt).map(|c| (c * 255.0).round() as u8)
}

#[kernel]
fn render(scene: &[Sphere], pixels: &mut [[u8; 3]]) {
    let (x, y) = (global_idx().x, global_idx().y);
    if x < WIDTH && y < HEIGHT {
        pixels[y * WIDTH + x] = pixel(scene, x, y);
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let ball = |x, material| Sphere { centre: Vec3::new(x, 0.0, -2.6), radius: 0.5, material };
    let scene = [
        Sphere {
            centre: Vec3::new(0.0, -100.5, -2.6),
            radius: 100.0,
            material: Material::Matte(Vec3::splat(0.5)),
        },
        ball(-1.1, Material::Glass { index: 1.5 }),
        ball(0.0, Material::Matte(Vec3::new(0.7, 0.2, 0.1))),
        ball(1.1, Material::Metal { colour: Vec3::new(0.8, 0.7, 0.4), fuzz: 0.05 }),
    ];
    let device = Device::open()?;
    let mut pixels = device.zeros(WIDTH * HEIGHT)?;
    render::launch(&device, Grid::cover((WIDTH, HEIGHT), (16, 8)), &device.upload(&scene)?, &mut pixels)?;
    let pixels = pixels.to_vec()?;

    // The host's sines can differ in the last bit, which now and then sends a ray another way.
    let checked = (0..CHECKED).map(|k| k * pixels.len() / CHECKED);
    let same = checked.filter(|&i| pixels[i] == pixel(&scene, i % WIDTH, i / WIDTH)).count();
    assert!(same >= CHECKED * 99 / 100, "only {same} of {CHECKED} pixels are the host's");

    let path = std::env::args().nth(1).unwrap_or_else(|| "spheres.png".to_owned());
    let file = File::create(&path).map_err(|error| format!("cannot write {path}: {error}"))?;
    let mut encoder = png::Encoder::new(file, WIDTH as u32, HEIGHT as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(pixels.as_flattened())?;
    println!("drew {path} on {device}; {same} of {CHECKED} pixels are the host's");
    Ok(())
}
