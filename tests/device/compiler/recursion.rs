//! Recursion to a depth that is known only at run time.

use super::{fault, line_marked};
use crate::harness::Test;
use terrane::prelude::*;
use terrane::{ErrorKind, Result};

pub fn tests() -> Vec<Test> {
    tests![
        an_element_of_a_literal_is_promoted,
        a_frame_leaves_out_dead_scratch,
        each_splice_of_a_closure_gets_its_own_code,
        promoted_constants_outlive_their_frames,
        recursion_through_a_closure,
        recursive_functions_give_the_hosts_results,
        quicksort_sorts_global_and_local_slices,
        a_tree_is_walked_with_a_closure,
        each_level_has_its_own_locals,
        a_warp_recurses_together,
        a_fault_deep_down_stops_every_level,
        the_checker_passes_correct_recursion,
        the_checker_finds_a_race_deep_down,
        a_larger_stack_holds_500_levels,
        stack_overflow_is_a_fault,
        shared_memory_in_recursion_is_refused,
    ]
}

const SOURCE: &str = include_str!("recursion.rs");

#[device]
fn factorial(n: u64) -> u64 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

#[device]
fn fibonacci(n: u64) -> u64 {
    if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

#[device]
fn ackermann(m: u64, n: u64) -> u64 {
    match (m, n) {
        (0, _) => n + 1,
        (_, 0) => ackermann(m - 1, 1),
        _ => ackermann(m - 1, ackermann(m, n - 1)),
    }
}

/// With [`male`], Hofstadter's mutually recursive sequences.
#[device]
fn female(n: u64) -> u64 {
    if n == 0 { 1 } else { n - male(female(n - 1)) }
}

#[device]
fn male(n: u64) -> u64 {
    if n == 0 { 0 } else { n - female(male(n - 1)) }
}

#[device]
fn classics(n: u64) -> [u64; 5] {
    [factorial(n), fibonacci(n), ackermann(n % 4, n % 3), female(n), male(n)]
}

#[kernel]
fn computes_classics(out: &mut [[u64; 5]]) {
    let i = global_idx().x;
    out[i] = classics(i as u64);
}

fn recursive_functions_give_the_hosts_results(device: &Device) -> Result<()> {
    let mut out = device.zeros(16)?;
    computes_classics::launch(device, Grid::new(2, 8), &mut out)?;
    assert_eq!(out.to_vec()?, Vec::from_iter((0..16).map(classics)));
    Ok(())
}

#[device]
fn quicksort(keys: &mut [u32]) {
    let Some(&pivot) = keys.last() else { return };
    let last = keys.len() - 1;
    let mut smaller = 0;
    for i in 0..last {
        if keys[i] < pivot {
            keys.swap(i, smaller);
            smaller += 1;
        }
    }
    keys.swap(smaller, last);
    quicksort(&mut keys[..smaller]);
    quicksort(&mut keys[smaller + 1..]);
}

const ROW: usize = 40;

/// Odd threads sort a copy in their own memory.
#[kernel]
fn sorts_rows(rows: &mut [[u32; ROW]]) {
    let i = global_idx().x;
    if i % 2 == 0 {
        quicksort(&mut rows[i]);
    } else {
        let mut copy = rows[i];
        quicksort(&mut copy);
        rows[i] = copy;
    }
}

fn quicksort_sorts_global_and_local_slices(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut rows: Vec<[u32; ROW]> = (0..64).map(|_| std::array::from_fn(|_| random.u32(..100))).collect();
    // A sorted row takes the deepest recursion.
    rows[0].sort_unstable();
    let mut buffer = device.upload(&rows)?;
    sorts_rows::launch(device, Grid::new(2, 32), &mut buffer)?;
    rows.iter_mut().for_each(|row| row.sort_unstable());
    assert_eq!(buffer.to_vec()?, rows);
    Ok(())
}

/// Visits a subtree of a binary heap in order.
#[device]
fn walk(heap: &[u32], node: usize, visit: &mut impl FnMut(u32)) {
    if node < heap.len() {
        walk(heap, 2 * node + 1, visit);
        visit(heap[node]);
        walk(heap, 2 * node + 2, visit);
    }
}

/// A hash of a subtree's values in order, and how many of them pass a limit.
#[device]
fn summarise(heap: &[u32], root: usize) -> [u32; 2] {
    let mut hash = 0u32;
    walk(heap, root, &mut |value| hash = hash.wrapping_mul(31).wrapping_add(value));
    let limit = hash % 100;
    let mut above = 0;
    walk(heap, root, &mut |value| above += u32::from(value > limit));
    [hash, above]
}

#[kernel]
fn summarises(heap: &[u32], out: &mut [[u32; 2]]) {
    let t = thread_idx().x;
    out[t] = summarise(heap, t);
}

fn a_tree_is_walked_with_a_closure(device: &Device) -> Result<()> {
    let heap: Vec<u32> = (0..100).map(|node| node * 37 % 101).collect();
    let mut out = device.zeros(8)?;
    summarises::launch(device, Grid::new(1, 8), &device.upload(&heap)?, &mut out)?;
    assert_eq!(out.to_vec()?, Vec::from_iter((0..8).map(|root| summarise(&heap, root))));
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
struct Tally {
    calls: u8,
    sums: [u64; 6],
}

/// Lends its own array to the next level, which changes it, and reads it afterwards.
#[device]
fn descend(depth: usize, parent: &mut [u64; 6], mut tally: Tally) -> Tally {
    let mut own = parent.map(|value| value + depth as u64);
    tally.calls += 1;
    if depth > 0 {
        tally = descend(depth - 1, &mut own, tally);
    }
    parent[depth % 6] += own[(depth + 5) % 6];
    for i in 0..6 {
        tally.sums[i] += own[i];
    }
    tally
}

#[device]
fn tally_of(depth: usize) -> Tally {
    descend(depth, &mut [1, 2, 3, 4, 5, 6], Tally { calls: 0, sums: [0; 6] })
}

#[kernel]
fn tallies(out: &mut [Tally]) {
    out[thread_idx().x] = tally_of(thread_idx().x);
}

fn each_level_has_its_own_locals(device: &Device) -> Result<()> {
    let mut out = device.upload(&[tally_of(0); 40])?;
    tallies::launch(device, Grid::new(1, 40), &mut out)?;
    assert_eq!(out.to_vec()?, Vec::from_iter((0..40).map(tally_of)));
    Ok(())
}

/// The sum over each aligned group of `width` lanes.
#[device]
fn butterfly_sum(value: u32, width: usize) -> u32 {
    if width == 1 {
        return value;
    }
    let half = butterfly_sum(value, width / 2);
    half + warp::shuffle_xor(half, width / 2)
}

#[kernel]
fn sums_groups(width: usize, x: &mut [u32]) {
    let t = thread_idx().x;
    x[t] = butterfly_sum(x[t], width);
}

fn a_warp_recurses_together(device: &Device) -> Result<()> {
    let values: Vec<u32> = (0..64).map(|t| t * t).collect();
    for width in [1, 4, 32] {
        let mut x = device.upload(&values)?;
        sums_groups::launch(device, Grid::new(1, 64), width, &mut x)?;
        let sums = values.chunks(width).flat_map(|group| vec![group.iter().sum::<u32>(); width]);
        assert_eq!(x.to_vec()?, Vec::from_iter(sums));
    }
    Ok(())
}

/// Adds 1 to each element on the way down, and 10 on the way back.
#[device]
fn mark(marks: &mut [u32], index: usize, end: usize) {
    if index < end {
        marks[index] += 1; // going down
        mark(marks, index + 1, end);
        marks[index] += 10;
    }
}

/// Each thread starts `stride` elements after the one before.
#[kernel]
fn marks_runs(stride: usize, len: usize, marks: &mut [u32]) {
    let start = stride * thread_idx().x;
    mark(marks, start, start + len);
}

fn a_fault_deep_down_stops_every_level(device: &Device) -> Result<()> {
    let mut marks = device.zeros(5)?;
    marks_runs::launch(device, Grid::new(1, 1), 0, 9, &mut marks)?;
    let fault = fault(device);
    assert_eq!(fault.message, "index out of bounds: the len is 5 but the index is 5");
    assert_eq!(fault.line, line_marked(SOURCE, "going down"));
    marks.clear_fault();
    assert_eq!(marks.to_vec()?, [1; 5]);
    Ok(())
}

fn the_checker_passes_correct_recursion(_: &Device) -> Result<()> {
    let checker = Device::checker()?;
    quicksort_sorts_global_and_local_slices(&checker)?;
    each_level_has_its_own_locals(&checker)?;
    a_warp_recurses_together(&checker)
}

fn the_checker_finds_a_race_deep_down(_: &Device) -> Result<()> {
    let checker = Device::checker()?;
    let mut marks = checker.zeros(10)?;
    marks_runs::launch(&checker, Grid::new(1, 2), 5, 5, &mut marks)?;
    assert_eq!(marks.to_vec()?, [11; 10]);
    marks_runs::launch(&checker, Grid::new(1, 2), 4, 5, &mut marks)?;
    let report = checker.synchronize().unwrap_err().to_string();
    assert!(report.contains("data race within a block, on global memory, element 4"), "{report}");
    assert!(report.contains(&format!("recursion.rs:{}:", line_marked(SOURCE, "going down"))), "{report}");
    Ok(())
}

/// Each level has work left after its call, so none can give up its frame.
#[device]
fn chain(depth: u64) -> u64 {
    if depth == 0 {
        return 1;
    }
    let below = chain(depth - 1); // recursive call
    below.rotate_left(5) ^ depth
}

#[kernel]
fn chains(depths: &mut [u64]) {
    let t = thread_idx().x;
    depths[t] = chain(depths[t]);
}

#[kernel(stack_bytes = 131072)]
fn long_chains(depths: &mut [u64]) {
    let t = thread_idx().x;
    depths[t] = chain(depths[t]);
}

fn a_larger_stack_holds_500_levels(device: &Device) -> Result<()> {
    let depths = [500, 0, 499, 77];
    let mut buffer = device.upload(&depths)?;
    long_chains::launch(device, Grid::new(1, depths.len()), &mut buffer)?;
    assert_eq!(buffer.to_vec()?, depths.map(chain));
    Ok(())
}

fn stack_overflow_is_a_fault(device: &Device) -> Result<()> {
    chains::launch(device, Grid::new(1, 3), &mut device.upload(&[5, 10_000_000, 7])?)?;
    let fault = fault(device);
    assert!(fault.message.starts_with("stack overflow"), "{fault}");
    assert_eq!(fault.line, line_marked(SOURCE, "recursive call"));
    assert_eq!(fault.thread, [1, 0, 0]);

    let depths = [5, 60, 7];
    let mut buffer = device.upload(&depths)?;
    chains::launch(device, Grid::new(1, depths.len()), &mut buffer)?;
    assert_eq!(buffer.to_vec()?, depths.map(chain), "the device still works");
    Ok(())
}

#[device]
fn share_at_each_level(depth: u32) -> u32 {
    let cell = shared::<u32>();
    *cell = depth;
    if depth == 0 { 0 } else { share_at_each_level(depth - 1) + *cell }
}

#[kernel]
fn shares_recursively(x: &mut [u32]) {
    x[0] = share_at_each_level(x[0]);
}

fn shared_memory_in_recursion_is_refused(device: &Device) -> Result<()> {
    let error = shares_recursively::launch(device, Grid::new(1, 1), &mut device.upload(&[3])?).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Compile, "{error}");
    let text = error.to_string();
    assert!(text.contains("shared memory") && text.contains("recursion.rs"), "{text}");
    Ok(())
}

#[device]
fn count_down(n: u32, last: &impl Fn() -> u32) -> u32 {
    if n == 0 { last() } else { count_down(n - 1, last) + 1 }
}

fn each_splice_of_a_closure_gets_its_own_code(device: &Device) -> Result<()> {
    let mut builder = terrane::KernelBuilder::new("nested");
    let out = builder.slice_mut::<u32>();
    let n = Symbol::<u32>::new("n");
    let nest = |inner: Expr<u32>| expr!(count_down(#n, &|| #inner));
    let total = nest(nest(expr!(100 * #n)));
    let kernel = builder.build(&expr! { let #n = #out[0]; #out[0] = #total; });
    let mut out = device.upload(&[3u32])?;
    kernel.launch(device, Grid::new(1, 1), terrane::Args::new().slice_mut(&mut out))?;
    assert_eq!(out.to_vec()?, [306]);
    Ok(())
}

fn promoted_constants_outlive_their_frames(device: &Device) -> Result<()> {
    #[device]
    fn pick(n: u32) -> (&'static u32, &'static f32, &'static [&'static [u8; 2]; 2]) {
        if n == 0 { (&([1, 2, 3][1] + 1), &(7.5 % 2.0), &[&[4, 5], &[6, 7]]) } else { pick(n - 1) }
    }

    #[device]
    fn total(n: u32) -> f32 {
        let (whole, fraction, lists) = pick(n);
        let mut others = [9.0; 300];
        others[n as usize] = pick(n + 1).2.len() as f32;
        others[3] + *whole as f32 + *fraction + lists[n as usize % 2][0] as f32
    }

    #[kernel]
    fn run(out: &mut [f32], n: u32) {
        out[0] = total(n);
    }

    let mut out = device.zeros(1)?;
    run::launch(device, Grid::new(1, 1), &mut out, 3)?;
    assert_eq!(out.to_vec()?, [total(3)]);
    Ok(())
}

fn recursion_through_a_closure(device: &Device) -> Result<()> {
    #[device]
    fn trees(leaves: u32) -> u32 {
        if leaves == 1 { 1 } else { (1..leaves).map(|left| trees(left) * trees(leaves - left)).sum() }
    }

    #[kernel]
    fn run(out: &mut [u32]) {
        out[thread_idx().x] = trees(thread_idx().x as u32 + 1);
    }

    let mut out = device.zeros(8)?;
    run::launch(device, Grid::new(1, 8), &mut out)?;
    assert_eq!(out.to_vec()?, Vec::from_iter((1..=8).map(trees)));
    Ok(())
}

fn an_element_of_a_literal_is_promoted(device: &Device) -> Result<()> {
    #[device]
    fn first(n: usize, i: usize) -> &'static u32 {
        if n == 0 { &[10, 20][i] } else { first(n - 1, i) }
    }

    #[device]
    #[inline(never)]
    fn second(i: usize) -> &'static [u32; 2] {
        &[[30, 40], [50, 60]][i]
    }

    #[kernel]
    fn run(out: &mut [u32], i: usize) {
        let number = first(i, i);
        let row = second(i);
        out[0] = *first(i, 1 - i) + second(1 - i)[0];
        out[1] = *number + row[1];
    }

    let mut out = device.zeros(2)?;
    run::launch(device, Grid::new(1, 1), &mut out, 1)?;
    assert_eq!(out.to_vec()?, [40, 80]);
    Ok(())
}

fn a_frame_leaves_out_dead_scratch(device: &Device) -> Result<()> {
    #[device]
    fn leaf(n: usize) -> u32 {
        let mut scratch = [1; 256];
        scratch[n % 256] = 2;
        scratch[n / 2 % 256]
    }

    #[device]
    fn sum_below(n: usize) -> u32 {
        let mut kept = [0; 8];
        for child in n.saturating_sub(1)..n {
            kept[child % 8] += leaf(child);
            kept[n % 8] += sum_below(child);
        }
        kept.iter().sum()
    }

    #[kernel]
    fn run(out: &mut [u32], n: usize) {
        out[0] = sum_below(n);
    }

    let mut out = device.zeros(1)?;
    run::launch(device, Grid::new(1, 1), &mut out, 100)?;
    assert_eq!(out.to_vec()?, [sum_below(100)]);
    Ok(())
}
