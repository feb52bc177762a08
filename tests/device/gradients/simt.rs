//! Threads that work together.

use super::{agrees, gradient};
use crate::harness::Test;
use terrane::prelude::*;
use terrane::{DynamicShared, Result};

pub fn tests() -> Vec<Test> {
    tests![
        tiles_in_a_loop,
        threads_that_return_before_barriers,
        shuffles_of_every_kind,
        warp_reductions_with_missing_lanes,
        dynamic_shared_memory,
        shared_memory_too_large_to_double,
        the_barrier_of_a_grid,
        #[unchecked]
        threads_that_store_the_same_value,
    ]
}

fn tiles_in_a_loop(device: &Device) -> Result<()> {
    #[kernel]
    fn pairs(x: &[f64], y: &mut [f64]) {
        let tile = shared::<[f64; 8]>();
        let i = global_idx().x;
        let mut sum = 0.0;
        for start in (0..x.len()).step_by(8) {
            tile[thread_idx().x] = x[start + thread_idx().x];
            sync_threads();
            for other in &tile[..x.len().min(8)] {
                sum += (x[i] * other).sin();
            }
            sync_threads();
        }
        y[i] = sum;
    }
    agrees(device, 24, 24, |on, x, y| pairs::launch(on, Grid::new(3, 8), x, y))
}

fn threads_that_return_before_barriers(device: &Device) -> Result<()> {
    #[kernel]
    fn halve(x: &[f64], y: &mut [f64]) {
        let tile = shared::<[f64; 64]>();
        let t = thread_idx().x;
        tile[t] = x[global_idx().x];
        let mut width = x.len() / 2;
        while width > 1 {
            let live = sync_threads_count(true);
            width /= 2;
            if t >= width {
                return;
            }
            tile[t] = (tile[t] * tile[t + width]).cos() + 1.0 / live as f64;
        }
        y[block_idx().x] = tile[0];
    }
    agrees(device, 128, 2, |on, x, y| halve::launch(on, Grid::new(2, 64), x, y))
}

fn shuffles_of_every_kind(device: &Device) -> Result<()> {
    #[kernel]
    fn pass_around(distance: usize, x: &[f64], y: &mut [f64]) {
        let i = thread_idx().x;
        let mut value = x[i];
        value *= warp::shuffle_up(value, 3);
        value += warp::shuffle_down(value, 5).sin();
        value *= warp::shuffle_xor(value, 6).cos();
        value += warp::shuffle(value, 7) * warp::shuffle(value, i * i);
        let (pair, id) = warp::shuffle_down(([value as f32 as f64 * 0.0 + value, x[i]], i as u8), distance);
        y[i] = warp::group(8).shuffle_up(pair[0], 2) * pair[1] + id as f64;
    }
    agrees(device, 64, 64, |on, x, y| pass_around::launch(on, Grid::new(1, 64), 2, x, y))
}

fn warp_reductions_with_missing_lanes(device: &Device) -> Result<()> {
    #[kernel]
    fn reduce(x: &[f64], y: &mut [f64]) {
        let i = global_idx().x;
        if i % 5 == 4 || i >= y.len() {
            return;
        }
        let scaled = x[i] / warp::sum(x[i] * x[i]) + warp::max(x[i]) * warp::sum(i as u32) as f64;
        let odd = warp::ballot(i % 2 == 1);
        y[i] = warp::inclusive_sum(scaled) * warp::group(4).reduce(x[i], |a, b| a * b);
        if i % 2 == 1 {
            y[i] += warp::lanes(odd).exclusive_sum(x[i]).sqrt().max(0.1);
        }
    }
    agrees(device, 75, 75, |on, x, y| reduce::launch(on, Grid::new(2, 40), x, y))?;
    agrees(device, 75, 75, |on, x, y| reduce::launch(on, Grid::new(2, 64), x, y))
}

fn dynamic_shared_memory(device: &Device) -> Result<()> {
    #[kernel]
    fn turn(x: &[f64], y: &mut [f64]) {
        let mut memory = DynamicShared::take();
        let places = memory.slice::<u32>(3);
        let values = memory.rest::<f64>();
        let t = thread_idx().x;
        places[t] = 2 - t as u32;
        values[t] = x[t] * x[t];
        sync_threads();
        y[t] = values[places[t] as usize] * x[t] * (values.len() + places[t] as usize) as f64;
    }
    agrees(device, 3, 3, |on, x, y| turn::launch(on, Grid::new(1, 3).shared_bytes(56), x, y))
}

fn shared_memory_too_large_to_double(device: &Device) -> Result<()> {
    #[kernel]
    fn spread(x: &[f64], y: &mut [f64]) {
        let tile = shared::<[f64; 3500]>();
        let t = thread_idx().x;
        tile[t * 110] = x[t].exp();
        sync_threads();
        y[t] = tile[(31 - t) * 110] * x[t];
    }
    agrees(device, 32, 32, |on, x, y| spread::launch(on, Grid::new(1, 32), x, y))
}

fn the_barrier_of_a_grid(device: &Device) -> Result<()> {
    #[kernel]
    fn diffuse(steps: usize, x: &mut [f64], y: &mut [f64]) {
        let i = global_idx().x;
        if i >= x.len() {
            return;
        }
        for _ in 0..steps {
            y[i] = (x[i] * x[(i + 5) % x.len()]).sin();
            sync_grid();
            x[i] += y[(i + 1) % x.len()];
            sync_grid();
        }
    }
    agrees(device, 7, 7, |on, x, y| diffuse::launch(on, Grid::new(3, 4), 3, x, y))
}

/// That is a race, but a common and harmless one. The gradient counts once.
fn threads_that_store_the_same_value(device: &Device) -> Result<()> {
    #[kernel]
    fn total(x: &[f64], y: &mut [f64]) {
        y[block_idx().x] = warp::sum(x[global_idx().x]);
    }
    assert_eq!(
        gradient(device, &[1.0; 64], 2, |on, x, y| total::launch(on, Grid::new(2, 32), x, y))?,
        [1.0; 64]
    );
    Ok(())
}
