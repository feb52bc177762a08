//! Checks that a guard stands in for: a kernel still faults where the host panics, after the same stores.
//!
//! Each loop runs with its numbers as arguments, which the launch's guard sees, and with its numbers read
//! from memory, which only a guard on the loop does.

use crate::harness::{Test, quietly};
use terrane::Result;
use terrane::prelude::*;

const CASES: usize = 300;

macro_rules! loops {
    ($($name:ident($out:ident, $a:ident, $b:ident, $c:ident) $body:block)*) => {
        $(
            mod $name {
                use terrane::prelude::*;

                #[device]
                pub fn run($out: &mut [u32], $a: usize, $b: usize, $c: usize) $body

                #[kernel]
                pub fn from_arguments(out: &mut [u32], a: usize, b: usize, c: usize) {
                    run(out, a, b, c);
                }

                #[kernel]
                pub fn from_memory(out: &mut [u32], numbers: &[usize]) {
                    run(out, numbers[0], numbers[1], numbers[2]);
                }
            }

            fn $name(device: &Device) -> Result<()> {
                let one = Grid::new(1, 1);
                agrees(device, $name::run, |out, [a, b, c]| $name::from_arguments::launch(device, one, out, a, b, c))?;
                agrees(device, $name::run, |out, numbers| $name::from_memory::launch(device, one, out, &device.upload(&numbers)?))
            }
        )*

        pub fn tests() -> Vec<Test> {
            tests![$($name,)* one_thread_of_many_is_out_of_bounds, one_kernel_serves_good_and_bad_launches]
        }
    };
}

loops! {
    strided(out, a, b, c) {
        for i in 0..a.min(40) {
            out[i * b + c] += 1;
        }
    }
    strided_wrapping(out, a, b, c) {
        for i in 0..a.min(40) {
            out[i.wrapping_mul(b).wrapping_add(c)] += 1;
        }
    }
    behind_and_ahead(out, a, b, c) {
        for i in a..b {
            out[i] = out[i - 1] + out[i + c] % 7 + 1;
        }
    }
    falling(out, a, b, c) {
        for i in (a..b).rev() {
            out[i - c] += 1;
        }
    }
    mirrored(out, a, b, c) {
        for i in a..=b {
            out[c.wrapping_sub(i)] += 1;
        }
    }
    stepping(out, a, b, c) {
        for i in (a..b).step_by(4) {
            out[i + 3] += 1;
        }
        for i in (a..c).step_by(3) {
            out[i + 2] += 2;
        }
    }
    second_counter(out, a, b, c) {
        let mut at = c;
        for _ in 0..a.min(40) {
            out[at] += 1;
            at = at.wrapping_add(b);
        }
    }
    nested(out, a, b, c) {
        for row in 0..a.min(6) {
            for col in row..b {
                out[row * c + col] += 1;
            }
        }
    }
    conditional(out, a, b, c) {
        for i in 0..a.min(40) {
            if i != 0 && i + 1 < b {
                out[i - 1] += out[i + 1] % 3 + 1;
            } else if c > 9 {
                out[i.min(c) / 2] += 5;
            }
        }
    }
    signed(out, a, b, c) {
        for i in (a as i32 - 2).max(-3)..(b as i32).min(40) {
            out[(i + c as i32) as usize] += 1;
        }
    }
    narrow(out, a, b, c) {
        for i in 0..a as u8 {
            out[(i.wrapping_mul(b as u8) as usize + (c & 7)) % (c | 1)] += 1;
        }
    }
    window(out, a, b, c) {
        for offset in -2..=2 {
            let at = (a as i32).wrapping_add(offset);
            if at >= 0 && at < b as i32 {
                out[at as usize] += 1;
            }
        }
        for i in 0..a.min(20) {
            out[i.saturating_sub(c)] += 2;
        }
    }
    halving(out, a, b, c) {
        let mut stride = a;
        while stride > b {
            out[stride + c] += 1;
            stride /= 2;
        }
    }
}

/// Mostly near the buffer's length, and sometimes where 32 or 64 bits wrap.
fn number(random: &mut fastrand::Rng) -> usize {
    match random.u8(..12) {
        0 => [1usize << 31, 1 << 32, 1 << 63, 0][random.usize(..4)]
            .wrapping_add(random.usize(..5))
            .wrapping_sub(2),
        1..6 => random.usize(..4),
        _ => random.usize(..16),
    }
}

fn agrees(
    device: &Device,
    host: fn(&mut [u32], usize, usize, usize),
    launch: impl Fn(&mut DeviceSlice<u32>, [usize; 3]) -> Result<()>,
) -> Result<()> {
    let (mut random, mut faults) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..CASES {
        let numbers @ [a, b, c] = [(); 3].map(|()| number(&mut random));
        let mut expected = vec![0; random.usize(..24)];
        let mut out = device.upload(&expected)?;
        let panic = quietly(|| host(&mut expected, a, b, c)).err();
        launch(&mut out, numbers)?;
        let fault = device.synchronize().err().map(|error| error.fault().expect("a fault").message.clone());
        out.clear_fault();
        faults += usize::from(fault.is_some());
        assert_eq!((fault, out.to_vec()?), (panic, expected), "with {numbers:?}");
    }
    assert!(faults > 0 && faults < CASES, "{faults} of the cases fault");
    Ok(())
}

#[kernel]
fn column_sums(matrix: &[u32], sums: &mut [u32], rows: usize, cols: usize) {
    let col = global_idx().x;
    if col < cols {
        for row in 0..rows {
            sums[col] += matrix[row * cols + col];
        }
    }
}

fn one_thread_of_many_is_out_of_bounds(device: &Device) -> Result<()> {
    let (matrix, mut sums) = (device.upload(&vec![1; 5 * 100 - 1])?, device.zeros(100)?);
    column_sums::launch(device, Grid::cover(100, 64), &matrix, &mut sums, 5, 100)?;
    let error = device.synchronize().unwrap_err();
    let fault = error.fault().unwrap();
    assert_eq!((fault.block, fault.thread), ([1, 0, 0], [35, 0, 0]));
    assert_eq!(fault.message, "index out of bounds: the len is 499 but the index is 499");
    sums.clear_fault();
    assert_eq!(sums.to_vec()?[99], 4);
    Ok(())
}

#[kernel]
fn unguarded(out: &mut [usize]) {
    out[global_idx().y * global_dim().x + global_idx().x] = 1;
}

fn one_kernel_serves_good_and_bad_launches(device: &Device) -> Result<()> {
    for (blocks, len, fits) in
        [((2, 3), 96, true), ((2, 3), 95, false), ((3, 3), 96, false), ((1, 1), 16, true)]
    {
        let mut out = device.zeros(len)?;
        unguarded::launch(device, Grid::new(blocks, (4, 4)), &mut out)?;
        assert_eq!(device.synchronize().is_ok(), fits);
        assert_eq!(out.to_vec().ok(), fits.then(|| vec![1; len]));
    }
    Ok(())
}
