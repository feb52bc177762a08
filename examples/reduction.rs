//! Sums a buffer in two launches: each block adds up its share, then one block adds up the blocks' sums.

use terrane::prelude::*;

const THREADS: usize = 256;
const BLOCKS: usize = 64;

/// The sum of `value` over the block.
#[device]
fn block_sum(value: u64) -> u64 {
    let (sums, t) = (shared::<[u64; THREADS]>(), thread_idx().x);
    sums[t] = value;
    sync_threads();
    let mut half = THREADS / 2;
    while half > 0 {
        if t < half {
            sums[t] += sums[t + half];
        }
        sync_threads();
        half /= 2;
    }
    sums[0]
}

#[kernel]
fn partial_sums(values: &[u64], sums: &mut [u64]) {
    let share = (global_idx().x..values.len()).step_by(global_dim().x).map(|i| values[i]).sum();
    let sum = block_sum(share);
    if thread_idx().x == 0 {
        sums[block_idx().x] = sum;
    }
}

fn main() -> terrane::Result<()> {
    let device = Device::open()?;
    let values: Vec<u64> = (0..1_000_003).map(|i| i * i % 1009).collect();
    let (mut sums, mut total) = (device.zeros(BLOCKS)?, device.zeros(1)?);

    partial_sums::launch(&device, Grid::new(BLOCKS, THREADS), &device.upload(&values)?, &mut sums)?;
    partial_sums::launch(&device, Grid::new(1, THREADS), &sums, &mut total)?;

    let total = total.to_vec()?[0];
    assert_eq!(total, values.iter().sum());
    println!("{} values add up to {total} on {device}", values.len());
    Ok(())
}
