//! Arrays, structs and references.

use super::agrees;
use crate::harness::Test;
use glam::{DQuat, DVec3};
use terrane::prelude::*;
use terrane::{Global, Result, Tape};

pub fn tests() -> Vec<Test> {
    tests![
        local_arrays,
        references_to_either_of_two_slices,
        gathers_and_scatters,
        enums_and_vectors,
        structs_of_mixed_fields,
        wide_accesses,
        device_variables,
        quotes_with_buffers,
    ]
}

fn local_arrays(device: &Device) -> Result<()> {
    #[kernel]
    fn churn(x: &[f64], y: &mut [f64]) {
        let i = thread_idx().x;
        let mut a: [f64; 40] = std::array::from_fn(|k| x[(i + k) % x.len()]);
        let mut b = [0.5; 40];
        for step in 0..x.len() {
            let before = a;
            a[(7 * step + i) % 40] *= before[step] * b[3 * step];
            std::mem::swap(&mut a, &mut b);
        }
        y[i] = a.iter().zip(&b).map(|(a, b)| a * b).sum();
    }
    agrees(device, 9, 3, |on, x, y| churn::launch(on, Grid::new(1, 3), x, y))
}

fn references_to_either_of_two_slices(device: &Device) -> Result<()> {
    #[kernel]
    fn choose(a: &[f64], b: &[f64], y: &mut [f64]) {
        let i = thread_idx().x;
        let local = [a[0] * b[1], 2.0, b[2]];
        let sources = [a, &b[1..], &local];
        let mut current = a;
        for round in 0..a.len() {
            y[i] = (y[i] * current[round % 3]).sin();
            current = sources[(i + round) % 3];
        }
    }
    agrees(device, 10, 4, |on, x, y| choose::launch(on, Grid::new(1, 4), &x.slice(..5), &x.slice(5..), y))?;
    agrees(device, 10, 4, |on, x, y| choose::launch(on, Grid::new(1, 4), &x.slice(..7), &x.slice(2..), y))
}

fn gathers_and_scatters(device: &Device) -> Result<()> {
    #[kernel]
    fn spread(places: &[u32], x: &[f64], y: &mut [f64]) {
        let i = global_idx().x;
        if i < places.len() {
            let value = x[places[i] as usize];
            atomic::sub(&mut y[(value * 3.0) as usize], value * x[i % x.len()]);
        }
    }
    let places = device.upload(&(0..100).map(|i| i * i % 17).collect::<Vec<u32>>())?;
    agrees(device, 17, 5, |on, x, y| spread::launch(on, 100, &places, x, y))
}

fn enums_and_vectors(device: &Device) -> Result<()> {
    #[derive(Clone, Copy, DeviceType)]
    #[repr(u8)]
    enum Shape {
        Ball(f64),
        Brick([f64; 3]),
        Dots(u32),
    }
    #[kernel]
    fn measure(x: &[f64], y: &mut [f64]) {
        let i = thread_idx().x;
        let turned = DQuat::from_rotation_z(x[3]) * DVec3::new(x[0], x[1], x[2]).normalize();
        let shapes = [Shape::Ball(turned[i % 3]), Shape::Brick(turned.to_array()), Shape::Dots(i as u32)];
        let chosen = (i < 5).then_some(shapes[i % 3]);
        y[i] = match chosen {
            Some(Shape::Ball(radius)) => radius.powi(3),
            Some(Shape::Brick(sides)) => sides.iter().product(),
            Some(Shape::Dots(count)) => count as f64 * x[0],
            None => x[1],
        };
    }
    agrees(device, 4, 6, |on, x, y| measure::launch(on, Grid::new(1, 6), x, y))
}

fn structs_of_mixed_fields(device: &Device) -> Result<()> {
    #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
    struct Particle {
        place: [f32; 2],
        mass: f64,
        id: u32,
    }
    #[kernel]
    fn energy(particles: &[Particle], total: &mut [f64]) {
        let Particle { place: [x, y], mass, id } = particles[thread_idx().x];
        atomic::add(&mut total[0], mass * (x * y * id as f32) as f64);
    }
    let particles = device.upload(&[Particle { place: [2.0, 3.0], mass: 5.0, id: 7 }])?;
    let mut total = device.zeros(1)?;
    let tape = Tape::record(device, |on| {
        energy::launch(on, Grid::new(1, 1), &particles.try_clone()?, &mut total)?;
        energy::launch(on, Grid::new(1, 1), &particles, &mut total)
    })?;
    assert_eq!(
        tape.backward(&total)?.of(&particles)?.to_vec()?,
        [Particle { place: [210.0, 140.0], mass: 84.0, id: 0 }]
    );
    Ok(())
}

fn wide_accesses(device: &Device) -> Result<()> {
    #[kernel]
    fn by_fours(x: &[f64], y: &mut [f64]) {
        let start = 4 * thread_idx().x;
        let [a, b, c, d] = wide::load(x, start);
        wide::store(y, start, [a * b, b * c, c * d, d * a]);
    }
    agrees(device, 12, 12, |on, x, y| by_fours::launch(on, Grid::new(1, 3), x, y))
}

fn device_variables(device: &Device) -> Result<()> {
    static TOTAL: Global<f64> = Global::new(0.0);
    #[kernel]
    fn add_up(x: &[f64]) {
        atomic::add(TOTAL.get(), x[thread_idx().x].ln());
    }
    #[kernel]
    fn hand_out(x: &[f64], y: &mut [f64]) {
        y[thread_idx().x] = *TOTAL.get() * x[thread_idx().x];
    }
    agrees(device, 4, 4, |on, x, y| {
        TOTAL.write(on, &1.0)?;
        add_up::launch(on, Grid::new(1, 4), x)?;
        hand_out::launch(on, Grid::new(1, 4), x, y)?;
        add_up::launch(on, Grid::new(1, 4), x)
    })
}

fn quotes_with_buffers(device: &Device) -> Result<()> {
    #[kernel]
    fn tabulate(f: impl Fn(usize) -> f64, y: &mut [f64]) {
        y[thread_idx().x] = f(thread_idx().x);
    }
    agrees(device, 4, 3, |on, x, y| {
        let x = &*x;
        let scale = Expr::argument(2.0f64);
        tabulate::launch(on, Grid::new(1, 3), &expr!(|i: usize| #scale * #x[i] * #x[i + 1]), y)
    })
}
