//! Random sequences of operations, across threads and streams, against a `Vec`.

use super::support::{Watched, mix, noise};
use crate::harness::Test;
use fastrand::Rng;
use std::sync::Mutex;
use std::time::Duration;
use terrane::prelude::*;
use terrane::{ErrorKind, Result};

const SEEDS: u64 = 6;
const THREADS: u64 = 3;
const STEPS: usize = 250;

pub fn tests() -> Vec<Test> {
    tests![random_operations_agree_with_a_vec_and_leak_nothing]
}

struct Pair {
    buffer: Buffer<u32>,
    model: Vec<u32>,
}

/// Threads take buffers from the shelf and put them back, so each passes through all of them.
struct World {
    streams: Vec<Stream>,
    allocators: [Watched; 5],
    shelf: Mutex<Vec<Pair>>,
    /// Read by all threads at once.
    common: Pair,
}

fn random_operations_agree_with_a_vec_and_leak_nothing(device: &Device) -> Result<()> {
    for seed in 0..SEEDS {
        let model = noise(1000, 0);
        let world = World {
            streams: vec![device.as_ref().clone(), device.new_stream()?, device.new_stream()?],
            allocators: Watched::all(device)?,
            shelf: Mutex::default(),
            common: Pair { buffer: device.upload(&model)?, model },
        };
        std::thread::scope(|scope| {
            let world = &world;
            let spawn = |thread| scope.spawn(move || world.run(Rng::with_seed(seed * THREADS + thread)));
            let threads: Vec<_> = (0..THREADS).map(spawn).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
        world.shelf.into_inner().unwrap().iter().try_for_each(Pair::check)?;
        device.synchronize()?;
        assert_eq!(world.allocators.map(|allocator| allocator.live()), [0; 5], "seed {seed}");
    }
    Ok(())
}

impl Pair {
    fn check(&self) -> Result<()> {
        assert!(self.buffer.to_vec()? == self.model, "the buffer and its model differ");
        Ok(())
    }
}

impl World {
    fn run(&self, mut rng: Rng) -> Result<()> {
        for _ in 0..STEPS {
            if rng.u8(..12) == 0 {
                self.allocators[rng.usize(..5)].fail(rng.usize(1..6));
            }
            match self.step(&mut rng) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn take(&self, rng: &mut Rng) -> Option<Pair> {
        let mut shelf = self.shelf.lock().unwrap();
        let index = rng.choice(0..shelf.len())?;
        Some(shelf.swap_remove(index))
    }

    fn step(&self, rng: &mut Rng) -> Result<()> {
        let Some(mut target) = self.take(rng) else { return self.create(rng) };
        let source = self.take(rng);
        let outcome = match rng.u8(..16) {
            0 => self.create(rng),
            1 => return Ok(()),
            2..6 => self.reshape(&mut target, rng),
            _ => self.compute(&mut target, source.as_ref().unwrap_or(&self.common), rng),
        };
        self.shelf.lock().unwrap().extend(source.into_iter().chain([target]));
        outcome
    }

    fn create(&self, rng: &mut Rng) -> Result<()> {
        for _ in 0..2 {
            let model = noise(rng.usize(..600), rng.u32(..));
            let buffer = Buffer::from_slice_in(&model, &self.allocators[rng.usize(..5)])?;
            self.shelf.lock().unwrap().push(Pair { buffer, model });
        }
        Ok(())
    }

    /// The model changes only after the buffer has, so a failure must leave the buffer as it was.
    fn reshape(&self, Pair { buffer, model }: &mut Pair, rng: &mut Rng) -> Result<()> {
        let (len, value) = (rng.usize(..2000), rng.u32(..));
        match rng.u8(..6) {
            0 => buffer.resize(len, value).map(|()| model.resize(len, value)),
            1 => buffer.extend_from_slice(&noise(len, value)).map(|()| model.extend(noise(len, value))),
            2 => buffer.reserve(len * 500),
            3 => buffer.shrink_to_fit(),
            4 => buffer.try_clone().map(|copy| *buffer = copy),
            _ => {
                buffer.truncate(len / 4);
                model.truncate(len / 4);
                Ok(())
            }
        }
    }

    fn compute(&self, target: &mut Pair, source: &Pair, rng: &mut Rng) -> Result<()> {
        let stream = &self.streams[rng.usize(..self.streams.len())];
        let len = rng.usize(..=target.model.len().min(source.model.len()));
        let (to, from) = (rng.usize(..=target.model.len() - len), rng.usize(..=source.model.len() - len));
        let (x, x_model) = (source.buffer.slice(from..from + len), &source.model[from..from + len]);
        let (mut y, y_model) = (target.buffer.slice_mut(to..to + len), &mut target.model[to..to + len]);
        match rng.u8(..12) {
            0..4 => {
                y_model.iter_mut().zip(x_model).for_each(|(y, x)| *y = y.wrapping_mul(3).wrapping_add(*x));
                mix::launch(stream, len, &x, &mut y)
            }
            4..6 => y.copy_from(stream, &x).map(|()| y_model.copy_from_slice(x_model)),
            6 => y.fill(stream, from as u32).map(|()| y_model.fill(from as u32)),
            7 => y.copy_from_slice(x_model).map(|()| y_model.copy_from_slice(x_model)),
            8 => y.to_vec().map(|part| assert!(part == y_model, "the view and its model differ")),
            9 => source.check(),
            _ => stream.host_work(&[], || {
                std::thread::sleep(Duration::from_micros(500));
                Ok(())
            }),
        }
    }
}
