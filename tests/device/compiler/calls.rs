//! Functions that are compiled once and called. Whether one is inlined changes nothing that a program sees.

use super::{fault, line_marked};
use crate::harness::{Test, run_scenario};
use std::collections::BTreeSet;
use terrane::atomic::{Ordering, Scope};
use terrane::prelude::*;
use terrane::{Code, Constant, Global, Result, tensor};

pub fn tests() -> Vec<Test> {
    tests![
        a_long_chain_of_calls_is_inlined_for_its_barrier,
        every_kind_of_argument_and_result_survives_a_call,
        a_fault_is_the_same_either_way,
        a_marked_function_is_compiled_once,
        a_tree_of_calls_gives_the_hosts_result,
        called_functions_print_in_order,
        #[scenario]
        prints_from_called_functions,
        atomics_reach_global_shared_and_local_memory,
        threads_wait_for_each_other_in_a_called_function,
        a_fault_ends_a_wait_in_a_called_function,
        warp_operations_work_in_a_called_function,
        a_called_function_knows_its_thread,
        a_called_function_reaches_device_variables,
        a_fault_in_a_called_function_can_be_contained,
        a_marked_function_can_take_a_closure,
        a_marked_function_can_use_shared_memory_and_barriers,
        the_checker_finds_the_same_race_either_way,
        the_checker_finds_the_same_stray_access_either_way,
    ]
}

/// Defines the same code, with the same lines, in the modules `inlined` and `called`. In the second, the
/// functions are marked `#[inline(never)]`.
macro_rules! inlined_and_called {
    (functions { $($function:item)* } kernels { $($kernel:item)* }) => {
        mod inlined {
            use super::*;
            $(#[device] $function)*
            $(#[kernel] $kernel)*
        }

        mod called {
            use super::*;
            $(#[device] #[inline(never)] $function)*
            $(#[kernel] $kernel)*
        }
    };
}

#[derive(Clone, Copy, DeviceType)]
struct Mixed {
    flag: bool,
    wide: u128,
    byte: u8,
    list: [i16; 3],
}

inlined_and_called! {
    functions {
        fn pack(flag: bool, wide: u128, byte: u8, short: i16) -> Mixed {
            Mixed { flag: !flag, wide: wide.rotate_left(70), byte: !byte, list: [short, 1, !short] }
        }

        fn unpack(mixed: Mixed, index: usize) -> Option<(u8, i128)> {
            mixed.flag.then_some((mixed.byte, mixed.wide as i128 ^ mixed.list[index] as i128))
        }

        fn reversed(mut bytes: [u8; 16]) -> [u8; 16] {
            bytes.reverse();
            bytes
        }

        fn larger<'a>(a: &'a mut u8, b: &'a mut u8) -> &'a mut u8 {
            if *a > *b { a } else { b }
        }

        fn tail_or_default(bytes: &[u8], start: usize) -> &[u8] {
            if start < bytes.len() { &bytes[start..] } else { &[1, 2] }
        }

        pub fn digest(x: u128) -> u128 {
            let mixed = pack(x & 1 == 1, x, (x >> 8) as u8, (x >> 16) as i16);
            let (mut byte, wide) = unpack(mixed, (x % 3) as usize).unwrap_or((9, -1));
            let mut bytes = reversed(x.to_le_bytes());
            *larger(&mut byte, &mut bytes[(x % 16) as usize]) /= 2;
            let tail = tail_or_default(&bytes, (x % 23) as usize);
            wide as u128 ^ u128::from_le_bytes(bytes) ^ (byte as u128 * tail[0] as u128 + tail.len() as u128)
        }

        fn quotient(x: &[u32], index: usize) -> u32 {
            let divisor = x[index]; // out of bounds
            assert!(divisor != 7, "element {index} is {divisor}"); // assertion
            100 / divisor // division
        }

        #[track_caller]
        fn require_even(value: u32) {
            assert!(value % 2 == 0, "{value} is odd");
        }

        fn even_quotient(x: &[u32], index: usize) -> u32 {
            let result = quotient(x, index);
            require_even(result); // tracked
            result
        }

        fn stir(x: u32) -> u32 {
            (x ^ x >> 15).wrapping_mul(0x85eb_ca6b)
        }

        fn increment(place: &mut u32) {
            *place += 1; // race
        }

        unsafe fn read_unchecked(x: &[u32], index: usize) -> u32 {
            // SAFETY: the caller keeps the index in bounds.
            unsafe { *x.get_unchecked(index) } // stray
        }
    }

    kernels {
        pub fn digests(x: &mut [u128]) {
            let i = thread_idx().x;
            x[i] = digest(x[i]);
        }

        pub fn divides(x: &[u32], index: usize, out: &mut [u32]) {
            out[0] = 1;
            out[1] = even_quotient(x, index);
            out[2] = 1;
        }

        pub fn stirs(x: &mut [u32]) {
            x[0] = stir(stir(stir(x[0])));
        }

        pub fn races(out: &mut [u32]) {
            increment(&mut out[0]);
        }

        pub fn strays(is_local: bool, x: &[u32], out: &mut [u32]) {
            let local = [x[0]; 4];
            // SAFETY: none, as the checker is to find this read and skip it.
            out[0] = unsafe { if is_local { read_unchecked(&local, x.len()) } else { read_unchecked(x, x.len()) } };
        }
    }
}

const SOURCE: &str = include_str!("calls.rs");

fn every_kind_of_argument_and_result_survives_a_call(device: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let inputs: Vec<u128> = (0..64).map(|_| random.u128(..)).collect();
    let expected: Vec<u128> = inputs.iter().map(|&x| called::digest(x)).collect();
    for launch in [inlined::digests::launch, called::digests::launch] {
        let mut x = device.upload(&inputs)?;
        launch(device, Grid::new(1, 64), &mut x)?;
        assert_eq!(x.to_vec()?, expected);
    }
    Ok(())
}

fn a_fault_is_the_same_either_way(device: &Device) -> Result<()> {
    let x = device.upload(&[0, 7, 4])?;
    let cases = [
        (0, "division", "attempt to divide by zero"),
        (1, "assertion", "element 1 is 7"),
        (2, "tracked", "25 is odd"),
        (3, "out of bounds", "index out of bounds: the len is 3 but the index is 3"),
    ];
    for (index, comment, message) in cases {
        let mut faults = Vec::new();
        for launch in [inlined::divides::launch, called::divides::launch] {
            let mut out = device.zeros(3)?;
            launch(device, Grid::new(1, 1), &x, index, &mut out)?;
            faults.push(fault(device));
            out.clear_fault();
            assert_eq!(out.to_vec()?, [1, 0, 0], "the callers stop too");
        }
        assert_eq!(faults[0], faults[1]);
        assert_eq!(faults[1].line, line_marked(SOURCE, comment));
        assert_eq!(faults[1].message, message);
    }
    Ok(())
}

/// A function's declaration and its definition start with the same line.
fn count_functions(code: &Code) -> usize {
    let headers = code.ptx().lines().filter(|line| line.contains(".func"));
    headers.map(|line| line.trim_end_matches('(')).collect::<BTreeSet<_>>().len()
}

fn count_calls(code: &Code) -> usize {
    code.ptx().lines().filter(|line| line.trim_start().starts_with("call")).count()
}

fn a_marked_function_is_compiled_once(_: &Device) -> Result<()> {
    let inlined = inlined::stirs::compile(Target::sm(90))?;
    let called = called::stirs::compile(Target::sm(90))?;
    assert_eq!(count_functions(&called), count_functions(&inlined) + 1, "{}", called.ptx());
    assert_eq!(count_calls(&called), count_calls(&inlined) + 3, "{}", called.ptx());
    Ok(())
}

#[device]
#[inline(never)]
fn leaf(x: f64) -> f64 {
    if x > 1.0 { x.powf(0.3).cos() } else { (x * 0.5).acos() }
}

#[device]
#[inline(never)]
fn branch(x: f64) -> f64 {
    leaf(x) + leaf(x * 0.9) + leaf(x * 0.8) + leaf(x * 0.7)
}

#[device]
#[inline(never)]
fn limb(x: f64) -> f64 {
    branch(x) + branch(x + 0.1) + branch(x + 0.2) + branch(x + 0.3)
}

#[device]
fn tree(x: f64) -> f64 {
    limb(x) + limb(x + 1.0) + limb(x + 2.0) + limb(x + 3.0)
}

#[kernel]
fn trees(y: &mut [f64]) {
    if let Some(y) = y.get_mut(global_idx().x) {
        *y = tree(*y);
    }
}

fn a_tree_of_calls_gives_the_hosts_result(device: &Device) -> Result<()> {
    let inputs = [-1.5, 0.5, 3.0];
    let mut y = device.upload(&inputs)?;
    trees::launch(device, inputs.len(), &mut y)?;
    for (found, x) in y.to_vec()?.into_iter().zip(inputs) {
        assert!((found - tree(x)).abs() < 1e-12, "{found} is not {}", tree(x));
    }
    Ok(())
}

#[device]
#[inline(never)]
fn announce(label: &str, values: &[u16]) {
    println!("{label}: {values:?}");
}

#[kernel]
fn announces(values: &[u16]) {
    announce("all", values);
    println!("between");
    announce("local", &[values[1], values[0]]);
}

fn prints_from_called_functions() -> Result<()> {
    let device = Device::open()?;
    announces::launch(&device, Grid::new(1, 1), &device.upload(&[1, 500, 3])?)?;
    device.synchronize()
}

fn called_functions_print_in_order(_: &Device) -> Result<()> {
    let child = run_scenario("prints_from_called_functions", &[]);
    assert_eq!(child.stdout, "all: [1, 500, 3]\nbetween\nlocal: [500, 1]\n", "{child:?}");
    Ok(())
}

#[device]
#[inline(never)]
fn add_atomically(total: &mut u32, amount: u32) {
    atomic::add(total, amount);
}

#[kernel]
fn adds_up(total: &mut [u32]) {
    let t = thread_idx().x;
    let block_total = shared::<u32>();
    if t == 0 {
        *block_total = 0;
    }
    sync_threads();
    let mut own = 1;
    add_atomically(&mut own, t as u32);
    add_atomically(block_total, own);
    sync_threads();
    if t == 0 {
        add_atomically(&mut total[0], *block_total);
    }
}

fn atomics_reach_global_shared_and_local_memory(device: &Device) -> Result<()> {
    let mut total = device.zeros(1)?;
    adds_up::launch(device, Grid::new(3, 64), &mut total)?;
    assert_eq!(total.to_vec()?, [3 * (1..=64).sum::<u32>()]);
    Ok(())
}

#[device]
#[inline(never)]
fn wait_for(turn: &u32, ticket: u32) {
    while atomic::with(Ordering::Acquire, Scope::Device).load(turn) != ticket {}
}

/// The last thread goes first.
#[kernel]
fn takes_turns(turn: &mut [u32], order: &mut [usize]) {
    let t = thread_idx().x;
    let ticket = block_dim().x - 1 - t;
    wait_for(&turn[0], ticket as u32);
    order[ticket] = if ticket == 0 { t } else { order[ticket - 1] + t };
    atomic::with(Ordering::Release, Scope::Device).store(&mut turn[0], ticket as u32 + 1);
}

fn threads_wait_for_each_other_in_a_called_function(device: &Device) -> Result<()> {
    let mut order = device.zeros(40)?;
    takes_turns::launch(device, Grid::new(1, 40), &mut device.zeros(1)?, &mut order)?;
    let running_sums: Vec<usize> = (0..40).rev().map(|first| (first..40).sum()).collect();
    assert_eq!(order.to_vec()?, running_sums);
    Ok(())
}

fn a_fault_ends_a_wait_in_a_called_function(device: &Device) -> Result<()> {
    takes_turns::launch(device, Grid::new(1, 40), &mut device.zeros(1)?, &mut device.zeros(5)?)?;
    assert_eq!(fault(device).message, "index out of bounds: the len is 5 but the index is 5");
    Ok(())
}

#[device]
#[inline(never)]
fn warp_facts(value: u32) -> [u32; 3] {
    [warp::sum(value), warp::shuffle_xor(value, 1), warp::ballot(value % 3 == 0)]
}

#[kernel]
fn asks_the_warp(live: usize, out: &mut [[u32; 3]]) {
    let t = thread_idx().x;
    if t >= live {
        return;
    }
    out[t] = warp_facts(t as u32);
}

fn warp_operations_work_in_a_called_function(device: &Device) -> Result<()> {
    let live = 50;
    let mut out = device.zeros(live as usize)?;
    asks_the_warp::launch(device, Grid::new(1, 64), live as usize, &mut out)?;
    let facts = |t: u32| {
        let first = t / 32 * 32;
        let warp = first..live.min(first + 32);
        let ballot = warp.clone().filter(|other| other % 3 == 0).map(|other| 1 << (other - first)).sum();
        [warp.sum(), t ^ 1, ballot]
    };
    assert_eq!(out.to_vec()?, Vec::from_iter((0..live).map(facts)));
    Ok(())
}

#[device]
#[inline(never)]
fn place_in_block() -> usize {
    thread_idx().y * block_dim().x + thread_idx().x
}

#[device]
#[inline(never)]
fn describe_thread() -> [usize; 4] {
    [block_idx().x, place_in_block(), warp::lane(), grid_dim().x]
}

#[kernel]
fn describes_threads(out: &mut [[usize; 4]]) {
    out[block_idx().x * 40 + place_in_block()] = describe_thread();
}

fn a_called_function_knows_its_thread(device: &Device) -> Result<()> {
    let mut out = device.zeros(120)?;
    describes_threads::launch(device, Grid::new(3, (8, 5)), &mut out)?;
    assert_eq!(out.to_vec()?, Vec::from_iter((0..120).map(|i| [i / 40, i % 40, i % 40 % 32, 3])));
    Ok(())
}

static WEIGHTS: Constant<[u64; 4]> = Constant::new([0; 4]);
static TOTAL: Global<u64> = Global::new(0);

#[device]
#[inline(never)]
fn add_weight(index: usize) {
    atomic::add(TOTAL.get(), WEIGHTS.get()[index]);
}

#[kernel]
fn adds_weights() {
    add_weight(thread_idx().x);
}

fn a_called_function_reaches_device_variables(device: &Device) -> Result<()> {
    let weights = [1, 20, 300, 4000];
    WEIGHTS.write(device, &weights)?;
    TOTAL.write(device, &0)?;
    adds_weights::launch(device, Grid::new(1, 4))?;
    assert_eq!(TOTAL.read(device)?, weights.iter().sum());
    Ok(())
}

#[device]
#[inline(never)]
fn look_up(x: &[u32], index: usize) -> u32 {
    x[index] // contained
}

#[device]
#[inline(never)]
fn look_up_or_max(x: &[u32], index: usize) -> u32 {
    tensor::contain(|| look_up(x, index)).unwrap_or(u32::MAX)
}

#[kernel]
fn looks_up(x: &[u32], out: &mut [u32]) {
    let t = thread_idx().x;
    out[t] = look_up_or_max(x, t);
}

fn a_fault_in_a_called_function_can_be_contained(device: &Device) -> Result<()> {
    let mut out = device.zeros(4)?;
    looks_up::launch(device, Grid::new(1, 4), &device.upload(&[5, 6, 7])?, &mut out)?;
    let fault = fault(device);
    assert_eq!(fault.line, line_marked(SOURCE, "contained"));
    assert_eq!(fault.thread, [3, 0, 0]);
    out.clear_fault();
    let found = out.to_vec()?;
    assert_eq!(found[..3], [5, 6, 7]);
    // Only on a GPU does the thread go on.
    assert_eq!(found[3], if device.is_gpu() { u32::MAX } else { 0 });
    Ok(())
}

#[device]
#[inline(never)]
fn repeat(times: u32, mut action: impl FnMut(u32)) {
    for round in 0..times {
        action(round);
    }
}

#[device]
#[inline(never)]
fn sum_of_products(n: u32) -> u32 {
    let mut sum = 0;
    repeat(n, |a| repeat(a, |b| sum += a * b));
    sum
}

#[kernel]
fn sums_products(out: &mut [u32]) {
    out[thread_idx().x] = sum_of_products(thread_idx().x as u32);
}

fn a_marked_function_can_take_a_closure(device: &Device) -> Result<()> {
    let mut out = device.zeros(8)?;
    sums_products::launch(device, Grid::new(1, 8), &mut out)?;
    assert_eq!(out.to_vec()?, Vec::from_iter((0..8).map(sum_of_products)));
    Ok(())
}

#[device]
#[inline(never)]
fn new_tile() -> &'static mut [usize; 64] {
    shared()
}

#[device]
#[inline(never)]
fn new_row(len: usize) -> &'static mut [usize] {
    shared_slice(2 * len)
}

#[device]
#[inline(never)]
fn wait_for_block() {
    sync_threads();
}

/// Holds a barrier only through the function that it calls.
#[device]
#[inline(never)]
fn mirror(tile: &mut [usize], value: usize) -> usize {
    let t = thread_idx().x;
    tile[t] = value;
    wait_for_block();
    tile[tile.len() - 1 - t]
}

#[kernel]
fn mirrors(#[comptime] half: usize, out: &mut [[usize; 3]]) {
    let t = thread_idx().x;
    let first = new_tile();
    let second = new_tile();
    let from_first = mirror(first, t);
    let from_second = mirror(second, 100 + t);
    let from_row = mirror(new_row(half), first[t] + second[t]);
    out[t] = [from_first, from_second, from_row];
}

fn a_marked_function_can_use_shared_memory_and_barriers(device: &Device) -> Result<()> {
    let mut out = device.zeros(64)?;
    mirrors::launch(device, Grid::new(1, 64), 32, &mut out)?;
    assert_eq!(
        out.to_vec()?,
        Vec::from_iter((0..64).rev().map(|other| [other, 100 + other, 100 + 2 * other]))
    );
    Ok(())
}

/// Asserts that two reports are the same, and hold a finding at the line with this comment.
fn assert_same_finding(reports: &[String], finding: &str, comment: &str) {
    let position = format!("calls.rs:{}:", line_marked(SOURCE, comment));
    assert!(reports[0].contains(finding) && reports[0].contains(&position), "{}", reports[0]);
    assert_eq!(reports[0], reports[1]);
}

fn the_checker_finds_the_same_race_either_way(_: &Device) -> Result<()> {
    let checker = &Device::checker()?;
    let mut reports = Vec::new();
    for launch in [inlined::races::launch, called::races::launch] {
        launch(checker, Grid::new(1, 2), &mut checker.zeros(1)?)?;
        reports.push(checker.synchronize().unwrap_err().to_string());
    }
    assert_same_finding(&reports, "data race within a block, on global memory", "race");
    Ok(())
}

fn the_checker_finds_the_same_stray_access_either_way(_: &Device) -> Result<()> {
    let checker = &Device::checker()?;
    let x = checker.upload(&[1, 2, 3, 4])?;
    for (is_local, finding) in [(false, "out of bounds: global memory"), (true, "of a value of 16 bytes")] {
        let mut reports = Vec::new();
        for launch in [inlined::strays::launch, called::strays::launch] {
            launch(checker, Grid::new(1, 1), is_local, &x, &mut checker.zeros(1)?)?;
            reports.push(checker.synchronize().unwrap_err().to_string());
        }
        assert_same_finding(&reports, finding, "stray");
    }
    Ok(())
}

/// Each function of the chain is tried as a call first, and must leave no trace when that fails.
fn a_long_chain_of_calls_is_inlined_for_its_barrier(device: &Device) -> Result<()> {
    #[device]
    fn halve(depth: u32) -> u32 {
        if depth == 0 { 1 } else { halve(depth - 1) + halve(depth - 1) }
    }

    macro_rules! links {
        ($($name:ident calls $next:ident;)*) => {$(
            #[device]
            #[inline(never)]
            fn $name() -> u32 {
                $next()
            }
        )*};
    }
    links! { a calls b; b calls c; c calls d; d calls e; e calls f; f calls g; g calls h; h calls last; }

    #[device]
    fn last() -> u32 {
        let leaves = halve(14);
        sync_threads();
        leaves
    }

    #[kernel]
    fn run(out: &mut [u32]) {
        out[0] = a();
    }

    let mut out = device.zeros(1)?;
    run::launch(device, Grid::new(1, 1), &mut out)?;
    assert_eq!(out.to_vec()?, [1 << 14]);
    Ok(())
}
