//! Branches, loops and calls.

use super::{agrees, assert_close, gradient};
use crate::harness::Test;
use terrane::prelude::*;
use terrane::{ErrorKind, Result, Tape};

pub fn tests() -> Vec<Test> {
    tests![
        jumps_of_every_kind,
        counters_of_every_kind,
        nested_loops,
        nested_loops_over_changing_memory,
        calls_closures_and_recursion,
        #[unchecked]
        a_loop_of_a_million_rounds,
        sums_save_nothing,
        stacks_run_in_waves_or_out_of_room,
        an_unused_infinity_gives_no_nan,
        an_array_that_is_partly_written,
    ]
}

fn jumps_of_every_kind(device: &Device) -> Result<()> {
    #[kernel]
    fn wander(x: &[f64], y: &mut [f64]) {
        let i = global_idx().x;
        if i >= y.len() || i % 7 == 3 {
            return;
        }
        let mut value = x[i];
        'outer: for j in 0..x.len() {
            if (i + j) % 3 == 0 {
                continue;
            }
            let mut k = j;
            while value < 3.0 && k > 0 {
                value = value * x[k] + 0.3;
                k /= 2;
                if k == 5 {
                    continue 'outer;
                } else if k == 9 {
                    break 'outer;
                }
            }
            value = match j % 4 {
                0 => value.sin() + 1.0,
                1 if i == 8 => {
                    y[i] = value * value;
                    return;
                }
                _ => value.sqrt(),
            };
        }
        y[i] *= value;
    }
    agrees(device, 24, 20, |on, x, y| wander::launch(on, 20, x, y))
}

fn counters_of_every_kind(device: &Device) -> Result<()> {
    #[kernel]
    fn count(step: usize, x: &[f64], y: &mut [f64]) {
        let i = thread_idx().x;
        let mut value = 1.0;
        let mut visit = |j: usize| value = (value * x[j % x.len()]).cos();
        (i..x.len()).step_by(step).for_each(&mut visit);
        (i..x.len()).rev().for_each(&mut visit);
        (250 - i as u8..=255).for_each(|j| visit(j as usize));
        (0..=i as u8 + 20).rev().for_each(|j| visit(j as usize));
        (-(i as i32) - 20..3).step_by(step).for_each(|j| visit(j.unsigned_abs() as usize));
        let mut j = i;
        while j < 30 {
            visit(j);
            j += step;
        }
        visit(j);
        y[i] = x
            .iter()
            .zip(x.iter().skip(i))
            .enumerate()
            .fold(value, |sum, (k, (a, b))| sum * a + b / (k + 1) as f64);
    }
    agrees(device, 11, 5, |on, x, y| count::launch(on, Grid::new(1, 5), 3, x, y))
}

fn nested_loops(device: &Device) -> Result<()> {
    #[kernel]
    fn layers(x: &[f64], y: &mut [f64]) {
        let i = global_idx().x;
        let mut state = x[i];
        for layer in 0..x.len() - i {
            let mut product = 1.0;
            for j in 0..layer {
                let sum: f64 = x[..j].iter().map(|v| (v * state).sin()).sum();
                product = (product * sum).cos();
            }
            state = state.sin() * product + 0.5;
        }
        y[i] = state;
    }
    agrees(device, 7, 6, |on, x, y| layers::launch(on, Grid::new((3, 1), 2), x, y))
}

fn nested_loops_over_changing_memory(device: &Device) -> Result<()> {
    #[kernel]
    fn relax(x: &mut [f64], y: &mut [f64]) {
        for sweep in 0..y.len() {
            let mut scale = 1.0;
            for _ in 0..sweep {
                scale = (scale * y[0]).sin();
            }
            for j in 1..x.len() {
                x[j] = (x[j] * x[j - 1]).sin() + scale;
            }
            y[sweep] *= x.iter().product::<f64>();
        }
    }
    agrees(device, 5, 4, |on, x, y| relax::launch(on, Grid::new(1, 1), x, y))
}

fn calls_closures_and_recursion(device: &Device) -> Result<()> {
    #[device]
    #[inline(never)]
    fn twice(value: &mut f64, f: impl Fn(f64) -> f64) {
        *value = f(f(*value));
    }
    #[device]
    fn tree(x: &[f64], depth: usize) -> f64 {
        if x.len() == 1 {
            return x[0] * (depth + 1) as f64;
        }
        let (left, right) = x.split_at(x.len() / 2);
        (tree(left, depth + 1) * tree(right, depth + 1)).sin()
    }
    #[kernel]
    fn call(x: &[f64], y: &mut [f64]) {
        let i = thread_idx().x;
        let mut value = tree(&x[i..], 0);
        twice(&mut value, |v| v * x[i] + 1.0);
        assert!(value.is_finite(), "{value} is not finite");
        y[i] = value;
    }
    agrees(device, 9, 4, |on, x, y| call::launch(on, Grid::new(1, 4), x, y))
}

#[kernel]
fn power(rounds: usize, x: &[f64], y: &mut [f64]) {
    let i = global_idx().x;
    let mut value = 1.0;
    for _ in 0..rounds {
        value *= x[i];
    }
    y[i] = value;
}

fn a_loop_of_a_million_rounds(device: &Device) -> Result<()> {
    let found =
        gradient(device, &[1.0, -1.0], 2, |on, x, y| power::launch(on, Grid::new(1, 2), 1_000_000, x, y))?;
    assert_eq!(found, [1e6, -1e6]);
    Ok(())
}

fn sums_save_nothing(device: &Device) -> Result<()> {
    #[kernel]
    fn network(x: &[f64], y: &mut [f64]) {
        let mut total = 0.0;
        for row in x.chunks_exact(x.len() / 4) {
            let mut sum = 0.0;
            for j in (0..row.len()).step_by(2) {
                if row[j] > 0.0 {
                    sum += row[j] * row[j];
                }
            }
            total += sum.ln();
        }
        y[0] = total;
    }
    let x = device.upload(&[1.0; 16])?;
    let mut y = device.zeros(1)?;
    let tape = Tape::record(device, |on| network::launch(on, Grid::new(1, 1), &x, &mut y))?;
    assert_eq!(tape.backward(&y)?.of(&x)?.to_vec()?, [[1.0, 0.0]; 8].as_flattened());
    assert_eq!(tape.peak_bytes(), 0);
    Ok(())
}

fn stacks_run_in_waves_or_out_of_room(device: &Device) -> Result<()> {
    let x = device.upload(&[1.0; 80])?;
    let mut y = device.zeros(80)?;
    let mut backward = |room: usize| {
        let tape = Tape::options()
            .room(room)
            .record(device, |on| power::launch(on, Grid::new(10, 8), 100, &x, &mut y))?;
        let gradient = tape.seed(&y, &x).backward()?.of(&x)?.to_vec()?;
        assert!((1..=room).contains(&tape.peak_bytes()));
        Ok::<_, terrane::Error>(gradient)
    };
    assert_eq!(backward(40_000)?, [100.0; 80]);
    let error = backward(6_000).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory);
    assert!(error.to_string().contains("out of room for saved values: it needs 6400 more bytes"), "{error}");
    Ok(())
}

fn an_unused_infinity_gives_no_nan(device: &Device) -> Result<()> {
    #[kernel]
    fn guarded(x: &[f64], y: &mut [f64]) {
        let i = thread_idx().x;
        let direction = x[i] * (1.0 / (x[i] * x[i]).sqrt());
        y[i] = if x[i] > 0.0 { direction * x[i] } else { 3.0 * x[i] } + x[i] * x[i].abs().sqrt();
    }
    let found = gradient(device, &[0.0, 4.0], 2, |on, x, y| guarded::launch(on, Grid::new(1, 2), x, y))?;
    assert_close(&found, &[3.0, 4.0], 1e-15);
    Ok(())
}

fn an_array_that_is_partly_written(device: &Device) -> Result<()> {
    #[kernel]
    fn partly(x: &[f64], y: &mut [f64]) {
        let mut squares = [std::mem::MaybeUninit::<f64>::uninit(); 4];
        for i in 0..x.len() {
            squares[i].write(x[i] * x[i]);
        }
        let copy = squares;
        // SAFETY: `y` is shorter than `x`.
        y[0] = unsafe { squares[y.len()].assume_init() * copy[y.len() - 1].assume_init() };
    }
    agrees(device, 3, 1, |on, x, y| partly::launch(on, Grid::new(1, 1), x, y))
}
