//! A rule of `with_derivative` must be linear in its change.

use super::refusals::{is_refused_at, one, place};
use super::{agrees, gradient};
use crate::harness::Test;
use terrane::Result;
use terrane::gradient::{constant, with_derivative};
use terrane::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![
        faulty_rules_are_refused,
        linear_rules_are_taken,
        a_rule_across_threads,
        a_faulty_rule_with_no_flow
    ]
}

#[device]
fn square(x: f64) -> f64 {
    x * x
}

fn faulty_rules_are_refused(device: &Device) -> Result<()> {
    #[kernel]
    fn faulty(#[comptime] which: u32, x: &[f64], y: &mut [f64]) {
        let v = x[0];
        let w = x[1];
        let rule = |x: f64, _: f64, dx: f64| match which {
            0 => (2.0 * x * dx).clamp(-1.0, 1.0), // clamped
            1 => dx * (dx + x),                   // squared
            2 => x / dx,                          // divided
            3 => dx.sin(),                        // bent
            4 => dx * (dx as i32) as f64,         // truncated
            5 => dx * (dx != 0.0) as u8 as f64,   // tested
            6 => 2.0 * x,
            7 => 2.0 * w,
            8 => 2.0 * x * dx + w,
            _ if x > 0.0 => 1.0,
            _ => dx,
        };
        y[0] = with_derivative(v, square, rule); // called
    }
    let marks = ["clamped", "squared", "divided", "bent", "truncated", "tested"];
    for (which, mark) in (0..).zip(marks.into_iter().chain(["called"; 4])) {
        let place = place("linearity.rs", include_str!("linearity.rs"), mark);
        is_refused_at(device, &place, "a rule of `with_derivative`", |on, x, y| {
            faulty::launch(on, one(), which, x, y)
        })?;
    }
    Ok(())
}

fn linear_rules_are_taken(device: &Device) -> Result<()> {
    #[device]
    fn cube(x: f64) -> f64 {
        with_derivative(
            x,
            |x: f64| x * x * x,
            |x: f64, _: f64, dx: f64| {
                let mut change = 3.0 * x;
                if x > 1.0 {
                    change *= x * dx;
                } else {
                    change = change.mul_add(dx * x, 0.0);
                }
                change
            },
        )
    }
    #[kernel]
    fn linear(x: &[f64], y: &mut [f64]) {
        let rounds = x.len();
        let mut all = [0.0; 20];
        all.copy_from_slice(x);
        y[0] = with_derivative(
            all,
            |all: [f64; 20]| all.iter().map(|&it| cube(it) * it).sum::<f64>(),
            |all: [f64; 20], _: f64, changes: [f64; 20]| {
                (0..rounds).map(|i| 4.0 * cube(all[i]) * changes[i]).sum::<f64>()
            },
        );
        let mut value = x[0];
        for _ in 0..rounds {
            value = cube(value).sin() + x[1];
            value = with_derivative(
                value,
                |x: f64| x.abs().ln_1p(),
                |x: f64, _: f64, dx: f64| {
                    if x == 0.0 { 0.0 } else { (if x < 0.0 { -dx } else { dx }) / (1.0 + x.abs()) }
                },
            );
        }
        y[1] = value + with_derivative(x[2], |x: f64| x.floor(), |_: f64, _: f64, _: f64| 0.0);
    }
    agrees(device, 20, 2, |on, x, y| linear::launch(on, one(), x, y))
}

fn a_rule_across_threads(device: &Device) -> Result<()> {
    #[device]
    fn mix(value: f64) -> f64 {
        let i = thread_idx().x;
        let all = shared::<[f64; 32]>();
        all[i] = value;
        sync_threads();
        all[31 - i] + warp::shuffle(value, 3)
    }
    #[kernel]
    fn mixed(x: &[f64], y: &mut [f64]) {
        let i = thread_idx().x;
        y[i] = with_derivative(x[i], |x: f64| mix(x * x), |x: f64, _: f64, dx: f64| mix(2.0 * x * dx));
    }
    agrees(device, 32, 32, |on, x, y| mixed::launch(on, Grid::new(1, 32), x, y))
}

fn a_faulty_rule_with_no_flow(device: &Device) -> Result<()> {
    #[kernel]
    fn frozen(x: &[f64], y: &mut [f64]) {
        y[0] = x[0] * with_derivative(constant(x[0]), square, |x: f64, _: f64, _: f64| 2.0 * x);
    }
    assert_eq!(gradient(device, &[3.0], 1, |on, x, y| frozen::launch(on, one(), x, y))?, [9.0]);
    Ok(())
}
