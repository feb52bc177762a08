//! Local and shared arrays take the same memory if their lifetimes do not overlap, and only then.
//!
//! A thread has 511 KiB of local memory and a block 48 KiB of shared memory. A kernel that should reuse memory
//! has more than that in all, so it is refused if it does not.

use crate::harness::Test;
use terrane::prelude::*;
use terrane::{ErrorKind, Result};

pub fn tests() -> Vec<Test> {
    tests![
        called_functions_do_not_stop_phases_from_sharing,
        results_and_branches_take_no_second_array,
        calls_in_a_row_share_their_scratch,
        swaps_take_no_memory,
        moves_take_no_memory,
        an_exact_predicate_fits,
        contents_live_on_across_rounds,
        a_reference_keeps_its_array_alive,
        phases_between_barriers_share_their_memory,
        shared_arrays_that_are_alive_together_are_refused,
        phases_get_the_barriers_that_they_need_to_fit,
        shared_arrays_in_one_loop_keep_their_own_memory,
    ]
}

/// Asserts that `$function`, a device function from `usize` to `usize`, gives the host's results in a kernel.
macro_rules! assert_matches_host {
    ($device:expr, $function:ident, $inputs:expr) => {{
        #[kernel]
        fn apply(x: &mut [usize]) {
            let t = thread_idx().x;
            x[t] = $function(x[t]);
        }

        let inputs = $inputs;
        let mut x = $device.upload(&inputs)?;
        apply::launch($device, Grid::new(1, inputs.len()), &mut x)?;
        assert_eq!(x.to_vec()?, inputs.map($function));
    }};
}

/// Not a loop, so that each step has arrays of its own.
#[device]
fn four_times<T>(value: T, step: impl Fn(T) -> T) -> T {
    step(step(step(step(value))))
}

#[device]
fn sixteen_times<T>(value: T, step: impl Fn(T) -> T) -> T {
    four_times(value, |value| four_times(value, &step))
}

/// Uses 16 KiB.
#[device]
fn scratch(x: usize) -> usize {
    let mut table = [0usize; 2048];
    table[x] = x + 1;
    table[x] + table[x / 2]
}

/// The same in a function that takes a closure, and so is always inlined.
#[device]
fn inlined_scratch(x: usize, next: impl Fn(usize) -> usize) -> usize {
    let mut table = [0usize; 2048];
    table[x] = next(x);
    table[x] + table[x / 2]
}

#[device]
fn scratch_32_times(x: usize) -> usize {
    sixteen_times(x, |x| scratch(scratch(x)))
}

#[device]
fn inlined_scratch_32_times(x: usize) -> usize {
    sixteen_times(x, |x| inlined_scratch(inlined_scratch(x, |x| x + 1), |x| x + 2))
}

fn calls_in_a_row_share_their_scratch(device: &Device) -> Result<()> {
    assert_matches_host!(device, scratch_32_times, [0, 3, 1000]);
    assert_matches_host!(device, inlined_scratch_32_times, [0, 3, 1000]);
    Ok(())
}

/// Two arrays of 32 KiB, swapped 16 times.
#[device]
fn ping_pong(x: usize) -> usize {
    let mut a = [0usize; 4096];
    let mut b = [1usize; 4096];
    sixteen_times((&mut a, &mut b), |(a, b)| {
        a[x] = 2 * a[x] + b[x / 2];
        std::mem::swap(a, b);
        (a, b)
    });
    3 * a[x] + b[x]
}

fn swaps_take_no_memory(device: &Device) -> Result<()> {
    assert_matches_host!(device, ping_pong, [0, 3, 4095]);
    Ok(())
}

/// 64 KiB that are not `Copy`.
#[derive(DeviceType)]
struct Histogram {
    counts: [usize; 8192],
    last: usize,
}

#[device]
fn count_one(mut histogram: Histogram) -> Histogram {
    histogram.counts[histogram.last] += 1;
    let Histogram { counts, last } = histogram;
    Histogram { last: (last * 5 + counts[last]) % 7, counts }
}

#[device]
fn moved_around(x: usize) -> usize {
    let histogram = sixteen_times(Histogram { counts: [0; 8192], last: x }, count_one);
    histogram.counts[..7].iter().fold(histogram.counts[x], |hash, count| hash * 17 + count)
}

fn moves_take_no_memory(device: &Device) -> Result<()> {
    // With no optimisation, the host makes a copy on its stack for each move.
    let host = std::thread::Builder::new().stack_size(32 << 20);
    std::thread::scope(|scope| {
        let compare = || {
            assert_matches_host!(device, moved_around, [0, 3, 8191]);
            Ok(())
        };
        host.spawn_scoped(scope, compare).unwrap().join().unwrap()
    })
}

/// An exact sum of floats that do not overlap, from the smallest up, as in Shewchuk's predicates. It takes 9 KiB.
#[derive(DeviceType)]
struct Expansion {
    terms: [f64; 1152],
    len: usize,
}

#[device]
impl Expansion {
    fn zero() -> Self {
        Self { terms: [0.0; 1152], len: 0 }
    }

    fn push(&mut self, term: f64) {
        if term != 0.0 {
            self.terms[self.len] = term;
            self.len += 1;
        }
    }

    fn grow(&mut self, mut carry: f64) {
        for i in 0..std::mem::take(&mut self.len) {
            let term = self.terms[i];
            let sum = carry + term;
            let rounded_term = sum - carry;
            self.push((carry - (sum - rounded_term)) + (term - rounded_term));
            carry = sum;
        }
        self.push(carry);
    }

    fn scaled(&self, factor: f64) -> Self {
        let mut result = Self::zero();
        for &term in &self.terms[..self.len] {
            let product = term * factor;
            result.grow(term.mul_add(factor, -product));
            result.grow(product);
        }
        result
    }

    fn add_product(&mut self, a: f64, b: f64, c: f64) {
        let mut first = Self::zero();
        first.push(a);
        let product = first.scaled(b).scaled(c);
        for &term in &product.terms[..product.len] {
            self.grow(term);
        }
    }

    fn add_determinant(&mut self, a: [f64; 3], b: [f64; 3], c: [f64; 3]) {
        self.add_product(a[0], b[1], c[2]);
        self.add_product(a[1], b[2], c[0]);
        self.add_product(a[2], b[0], c[1]);
        self.add_product(-a[2], b[1], c[0]);
        self.add_product(-a[1], b[0], c[2]);
        self.add_product(-a[0], b[2], c[1]);
    }
}

/// The side of the plane through `a`, `b` and `c` on which `d` lies. Its 24 products have 648 KiB of arrays.
#[kernel]
fn orientations(points: &[[[f64; 3]; 4]], signs: &mut [i8]) {
    let t = thread_idx().x;
    let [a, b, c, d] = points[t];
    let mut volume = Expansion::zero();
    volume.add_determinant(b, c, d);
    volume.add_determinant(c, a, d);
    volume.add_determinant(a, b, d);
    volume.add_determinant(b, a, c);
    signs[t] = volume.terms[..volume.len].last().map_or(0, |largest| largest.signum() as i8);
}

fn orientation_in_integers([origin, others @ ..]: [[i128; 3]; 4]) -> i8 {
    let [a, b, c] = others.map(|point| [0, 1, 2].map(|axis| point[axis] - origin[axis]));
    let cofactor = |i: usize| b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3];
    (0..3).map(|i| a[i] * cofactor(i)).sum::<i128>().signum() as i8
}

fn an_exact_predicate_fits(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let nearly_flat = |lift: i128| {
        let [a, b, c] = [(); 3].map(|()| [(); 3].map(|()| random.i128(0..1 << 38)));
        let mut d = [0, 1, 2].map(|axis| b[axis] + c[axis] - a[axis]);
        d[2] += lift;
        [a, b, c, d]
    };
    let cases = [-1, 0, 1, 1, 0, -1].map(nearly_flat);
    let points = cases.map(|points| points.map(|point| point.map(|coordinate| coordinate as f64)));
    let mut signs = device.zeros(cases.len())?;
    orientations::launch(device, Grid::new(1, cases.len()), &device.upload(&points)?, &mut signs)?;
    assert_eq!(signs.to_vec()?, cases.map(orientation_in_integers));
    Ok(())
}

const LEN: usize = 300;

#[device]
fn ramp(first: usize) -> [usize; LEN] {
    std::array::from_fn(|i| first + i)
}

/// In the source, the last use of `kept` comes before the first of `later`.
#[device]
fn read_in_the_next_round(x: usize) -> usize {
    let mut kept = ramp(x);
    let mut sum = 0;
    for round in 0..x % 7 {
        sum += kept[(x + round) % LEN];
        kept[(x + round + 1) % LEN] += sum;
        let later = ramp(1000 * round);
        sum += later[sum % LEN];
    }
    sum
}

fn contents_live_on_across_rounds(device: &Device) -> Result<()> {
    assert_matches_host!(device, read_in_the_next_round, [0, 1, 6, 299]);
    Ok(())
}

/// No array is named after the references are taken.
#[device]
fn read_through_references(x: usize) -> usize {
    let first = ramp(x);
    let second = ramp(2 * x);
    let third = ramp(3 * x);
    let mut current = if x % 2 == 0 { &first } else { &second };
    let waiting = [Some(&third), None, Some(&second)];
    let mut sum = 0;
    for round in 0..x % 7 {
        let later = ramp(1000 * round);
        sum += later[sum % LEN];
        sum += current[sum % LEN];
        current = waiting[round % 3].unwrap_or(current);
    }
    sum
}

fn a_reference_keeps_its_array_alive(device: &Device) -> Result<()> {
    assert_matches_host!(device, read_through_references, [1, 2, 6, 13, 299]);
    Ok(())
}

const THREADS: usize = 64;

/// 32 KiB.
const WORDS: usize = 8192;

/// Each thread fills its column of a new shared array.
#[device]
fn publish(value: u32) -> &'static [u32; WORDS] {
    let words = shared::<[u32; WORDS]>();
    for i in (thread_idx().x..WORDS).step_by(THREADS) {
        words[i] = value + i as u32;
    }
    sync_threads();
    words
}

/// Which word a thread reads. It is in another thread's column.
#[device]
fn source_of(thread: usize) -> usize {
    WORDS - 1 - 101 * thread
}

#[device]
fn phase(value: u32) -> u32 {
    publish(value)[source_of(thread_idx().x)]
}

#[kernel]
fn three_phases(x: &mut [u32]) {
    let i = global_idx().x;
    let first = phase(x[i]);
    sync_threads();
    let second = phase(first);
    sync_threads();
    x[i] = phase(second);
}

/// Without a barrier, one thread could fill the next array while another still reads the last.
#[kernel]
fn adjoining_phases(x: &mut [u32]) {
    let i = global_idx().x;
    x[i] = phase(phase(phase(x[i])));
}

fn assert_runs_three_phases(
    device: &Device,
    launch: impl Fn(Grid, &mut Buffer<u32>) -> Result<()>,
) -> Result<()> {
    let mut values: Vec<u32> = (0..2 * THREADS as u32).map(|i| i * i).collect();
    let mut x = device.upload(&values)?;
    launch(Grid::new(2, THREADS), &mut x)?;
    for block in values.chunks_mut(THREADS) {
        for _ in 0..3 {
            let read = |thread: usize| block[source_of(thread) % THREADS] + source_of(thread) as u32;
            let next: [u32; THREADS] = std::array::from_fn(read);
            block.copy_from_slice(&next);
        }
    }
    assert_eq!(x.to_vec()?, values);
    Ok(())
}

fn phases_between_barriers_share_their_memory(device: &Device) -> Result<()> {
    assert_runs_three_phases(device, |grid, x| three_phases::launch(device, grid, x))
}

fn phases_get_the_barriers_that_they_need_to_fit(device: &Device) -> Result<()> {
    assert_runs_three_phases(device, |grid, x| adjoining_phases::launch(device, grid, x))
}

#[track_caller]
fn assert_needs_both_arrays(launch: Result<()>) {
    let error = launch.expect_err("64 KiB should be refused");
    assert_eq!(error.kind(), ErrorKind::Compile, "{error}");
    assert!(error.to_string().contains("65536 bytes of static shared memory"), "{error}");
}

#[kernel]
fn overlapping_phases(x: &mut [u32]) {
    let t = thread_idx().x;
    let first = publish(x[t]);
    sync_threads();
    let second = publish(x[t] + 1);
    x[t] = first[source_of(t)] + second[source_of(t)];
}

fn shared_arrays_that_are_alive_together_are_refused(device: &Device) -> Result<()> {
    assert_needs_both_arrays(overlapping_phases::launch(
        device,
        Grid::new(1, THREADS),
        &mut device.zeros(THREADS)?,
    ));
    Ok(())
}

/// A round may read what the last one left in either array.
#[kernel]
fn alternating_phases(rounds: usize, x: &mut [u32]) {
    let t = thread_idx().x;
    for _ in 0..rounds {
        let first = phase(x[t]);
        sync_threads();
        x[t] = phase(first);
    }
}

fn shared_arrays_in_one_loop_keep_their_own_memory(device: &Device) -> Result<()> {
    let mut x = device.zeros(THREADS)?;
    assert_needs_both_arrays(alternating_phases::launch(device, Grid::new(1, THREADS), 2, &mut x));
    Ok(())
}

fn called_functions_do_not_stop_phases_from_sharing(device: &Device) -> Result<()> {
    #[device]
    #[inline(never)]
    fn tail(words: &[u32], from: usize) -> &[u32] {
        &words[from..]
    }

    #[device]
    #[inline(never)]
    fn from_own_lane(value: u32) -> u32 {
        warp::shuffle(value, warp::lane())
    }

    #[kernel]
    fn run(x: &mut [u32]) {
        let i = global_idx().x;
        let first = tail(publish(x[i]), source_of(thread_idx().x))[0];
        x[i] = phase(from_own_lane(phase(first)));
    }

    assert_runs_three_phases(device, |grid, x| run::launch(device, grid, x))
}

/// Two of these arrays would be past the limit. A GPU would reserve tens of gigabytes for one, so this only compiles.
fn results_and_branches_take_no_second_array(_: &Device) -> Result<()> {
    #[device]
    #[inline(never)]
    fn make(i: usize) -> [u32; 70_000] {
        let mut table = [1; 70_000];
        table[i] = 2;
        table
    }

    #[kernel]
    fn run(out: &mut [u32], i: usize) {
        let mut table = if out[0] == 0 { make(i) } else { make(i + 1) };
        out[1] = table[i];
        table = make(i + 2);
        out[2] = table[i];
    }

    let code = run::compile(Target::sm(90))?;
    assert_eq!(code.ptx().matches("[280000]").count(), 1, "{}", code.ptx());
    Ok(())
}
