//! The Sun and the four outer planets, with structs, operators and iterators in the kernel.
//!
//! The initial conditions and the two energies are those of the Computer Language Benchmarks Game.

use std::f64::consts::PI;
use std::ops::{Add, Mul, Sub};

use terrane::prelude::*;

#[derive(Clone, Copy, Default, DeviceType)]
struct Vector(f64, f64, f64);

#[device]
impl Add for Vector {
    type Output = Self;

    fn add(self, v: Self) -> Self {
        Self(self.0 + v.0, self.1 + v.1, self.2 + v.2)
    }
}

#[device]
impl Sub for Vector {
    type Output = Self;

    fn sub(self, v: Self) -> Self {
        self + v * -1.0
    }
}

#[device]
impl Mul<f64> for Vector {
    type Output = Self;

    fn mul(self, scale: f64) -> Self {
        Self(self.0 * scale, self.1 * scale, self.2 * scale)
    }
}

#[device]
impl Vector {
    fn length(self) -> f64 {
        (self.0 * self.0 + self.1 * self.1 + self.2 * self.2).sqrt()
    }
}

#[derive(Clone, Copy, DeviceType)]
struct Body {
    position: Vector,
    velocity: Vector,
    mass: f64,
}

/// Runs in one block, with a thread for each body.
#[kernel]
fn advance(bodies: &mut [Body], steps: u32, dt: f64) {
    let me = thread_idx().x;
    for _ in 0..steps {
        let others = (0..bodies.len()).filter(|&other| other != me).map(|other| &bodies[other]);
        let pull = others.fold(Vector::default(), |pull, other| {
            let towards = other.position - bodies[me].position;
            let distance = towards.length();
            pull + towards * (other.mass / (distance * distance * distance))
        });
        sync_threads();
        let body = &mut bodies[me];
        body.velocity = body.velocity + pull * dt;
        body.position = body.position + body.velocity * dt;
        sync_threads();
    }
}

fn energy(bodies: &[Body]) -> f64 {
    let share = |(i, a): (usize, &Body)| {
        let potential: f64 = bodies[..i].iter().map(|b| b.mass / (a.position - b.position).length()).sum();
        a.mass * (0.5 * a.velocity.length().powi(2) - potential)
    };
    bodies.iter().enumerate().map(share).sum()
}

/// In astronomical units, years, and masses that make the gravitational constant 1.
fn solar_system() -> Vec<Body> {
    let body = |position: Vector, per_day: Vector, suns: f64| Body {
        position,
        velocity: per_day * 365.24,
        mass: suns * 4.0 * PI * PI,
    };
    let mut bodies = vec![
        body(Vector::default(), Vector::default(), 1.0),
        body(
            Vector(4.841431442464721, -1.1603200440274284, -0.10362204447112311),
            Vector(0.001660076642744037, 0.007699011184197404, -6.90460016972063e-5),
            9.547919384243266e-4,
        ),
        body(
            Vector(8.34336671824458, 4.124798564124305, -0.4035234171143214),
            Vector(-0.002767425107268624, 0.004998528012349172, 2.304172975737639e-5),
            2.858859806661308e-4,
        ),
        body(
            Vector(12.894369562139131, -15.111151401698631, -0.22330757889265573),
            Vector(0.002964601375647612, 0.0023784717395948095, -2.9658956854023756e-5),
            4.366244043351563e-5,
        ),
        body(
            Vector(15.379697114850917, -25.919314609987964, 0.17925877295037118),
            Vector(0.0026806777249038932, 0.001628241700382423, -9.515922545197159e-5),
            5.151389020466115e-5,
        ),
    ];
    let momentum = bodies.iter().fold(Vector::default(), |sum, body| sum + body.velocity * body.mass);
    bodies[0].velocity = momentum * (-1.0 / bodies[0].mass);
    bodies
}

fn main() -> terrane::Result<()> {
    let (device, start) = (Device::open()?, solar_system());
    let mut bodies = device.upload(&start)?;
    advance::launch(&device, Grid::new(1, start.len()), &mut bodies, 1000, 0.01)?;

    let energies = [start, bodies.to_vec()?].map(|bodies| format!("{:.9}", energy(&bodies)));
    println!("energy before: {}\nenergy after:  {}", energies[0], energies[1]);
    assert_eq!(energies, ["-0.169075164", "-0.169087605"]);
    Ok(())
}
