//! Each computation twice: as a chain of iterators, and as the loop that one would write by hand.

use terrane::prelude::*;

/// Defines a module with the kernels `chain` and `by_hand`.
macro_rules! pair {
    ($name:ident($x:ident, $table:ident, $out:ident) $chain:block $by_hand:block) => {
        pub mod $name {
            use super::*;

            #[kernel]
            pub fn chain($x: &[f32], $table: &[f32], $out: &mut [f32]) $chain

            #[kernel]
            pub fn by_hand($x: &[f32], $table: &[f32], $out: &mut [f32]) $by_hand
        }
    };
}

/// A pair in which each thread computes one output from its index, its input and the table.
macro_rules! per_thread {
    ($name:ident($x:ident, $i:ident, $own:ident, $table:ident) $chain:block $by_hand:block) => {
        pair! { $name($x, $table, out) {
            let $i = global_idx().x;
            let $own = $x[$i];
            out[$i] = $chain;
        } {
            let $i = global_idx().x;
            let $own = $x[$i];
            out[$i] = $by_hand;
        } }
    };
}

pair! { grid_stride(x, table, out) {
    for i in (global_idx().x..out.len()).step_by(global_dim().x) {
        out[i] = table[0] * x[i];
    }
} {
    let mut i = global_idx().x;
    while i < out.len() {
        out[i] = table[0] * x[i];
        i += global_dim().x;
    }
} }

pair! { zip_skip_step(x, table, out) {
    for (out, x) in out.iter_mut().zip(x).skip(global_idx().x).step_by(global_dim().x) {
        *out = table[0] * x;
    }
} {
    let mut i = global_idx().x;
    while i < out.len().min(x.len()) {
        out[i] = table[0] * x[i];
        i += global_dim().x;
    }
} }

per_thread! { zip_map_sum(x, i, own, table) {
    own + x[i..i + table.len()].iter().zip(table).map(|(x, tap)| x * tap).sum::<f32>()
} {
    let (mut sum, mut k) = (-0.0, 0);
    while k < table.len() {
        sum += x[i + k] * table[k];
        k += 1;
    }
    own + sum
} }

per_thread! { rev_fold(x, i, own, table) {
    table.iter().rev().fold(0.0, |value, coefficient| own.mul_add(value, *coefficient))
} {
    let (mut value, mut k) = (0.0, table.len());
    while k > 0 {
        k -= 1;
        value = own.mul_add(value, table[k]);
    }
    value
} }

per_thread! { filter_count(x, i, own, table) {
    table.iter().filter(|&&point| (point - own).abs() < 0.25).count() as f32
} {
    let (mut count, mut k) = (0usize, 0);
    while k < table.len() {
        if (table[k] - own).abs() < 0.25 {
            count += 1;
        }
        k += 1;
    }
    count as f32
} }

per_thread! { enumerate_reduce(x, i, own, table) {
    let distances = table.iter().map(|point| (point - own).abs()).enumerate();
    distances.reduce(|best, next| if next.1 < best.1 { next } else { best }).unwrap().0 as f32
} {
    let (mut best, mut k) = ((0, (table[0] - own).abs()), 1);
    while k < table.len() {
        let distance = (table[k] - own).abs();
        if distance < best.1 {
            best = (k, distance);
        }
        k += 1;
    }
    best.0 as f32
} }

per_thread! { chunks_sum(x, i, own, table) {
    table.chunks_exact(2).map(|line| line[0].mul_add(own, line[1]).abs()).sum()
} {
    let (mut sum, mut k) = (-0.0, 0);
    while k < table.len() / 2 {
        sum += table[2 * k].mul_add(own, table[2 * k + 1]).abs();
        k += 1;
    }
    sum
} }

per_thread! { windows_count(x, i, own, table) {
    table.windows(2).filter(|pair| (pair[0] < own) != (pair[1] < own)).count() as f32
} {
    let (mut count, mut k) = (0usize, 1);
    while k < table.len() {
        if (table[k - 1] < own) != (table[k] < own) {
            count += 1;
        }
        k += 1;
    }
    count as f32
} }

per_thread! { inclusive(x, i, own, table) {
    (1..=table.len()).map(|k| (own - table[k - 1]).abs()).fold(0.0, f32::max)
} {
    let (mut most, mut k) = (0.0f32, 1);
    while k <= table.len() {
        most = most.max((own - table[k - 1]).abs());
        k += 1;
    }
    most
} }

per_thread! { position(x, i, own, table) {
    table.iter().position(|point| (point - own).abs() < 0.001).unwrap_or(table.len()) as f32
} {
    let mut k = 0;
    while k < table.len() {
        if (table[k] - own).abs() < 0.001 {
            break;
        }
        k += 1;
    }
    k as f32
} }

per_thread! { skip_take(x, i, own, table) {
    table.iter().copied().skip(block_idx().x % 8).take(500).fold(0.0, |value, next| own.mul_add(value, next))
} {
    let (mut value, mut k) = (0.0, block_idx().x % 8);
    let end = table.len().min(k + 500);
    while k < end {
        value = own.mul_add(value, table[k]);
        k += 1;
    }
    value
} }
