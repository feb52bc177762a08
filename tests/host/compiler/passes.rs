//! The IR of a small kernel before and after each pass.
//!
//! The kernels have no arithmetic that can overflow, so the snapshots hold in every profile.

use super::{ask, files, played_child};
use terrane::Result;
use terrane::prelude::*;

/// The IR of the kernel that a child process compiles in `work`: as lowered, and after each pass that changed it.
/// The child itself gets `None`.
fn dump(test_modes: &str, work: impl FnOnce() -> Result<()>) -> Option<String> {
    if played_child(|| work().map(|()| "done".into())) {
        return None;
    }
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(
        ask(&[
            ("TERRANE_DUMP", &folder.path()),
            ("TERRANE_DUMP_PASSES", &"1"),
            ("TERRANE_TEST", &test_modes)
        ]),
        "done"
    );
    let read = |suffix: &str| {
        let file = files(folder.path()).into_iter().find(|file| file.to_string_lossy().ends_with(suffix));
        std::fs::read_to_string(file.unwrap()).unwrap()
    };
    Some(read(".lowered.ir") + &read(".passes.ir"))
}

/// Compares the first change that a pass makes with its snapshot.
fn snapshot(pass: &str, test_modes: &str, work: impl FnOnce() -> Result<()>) {
    let Some(dump) = dump(test_modes, work) else { return };
    let (earlier, later) =
        dump.split_once(&format!("== after {pass}\n")).expect("the pass changes the kernel");
    let before =
        earlier.rsplit_once("== after ").map_or(earlier, |(_, stage)| stage.split_once('\n').unwrap().1);
    let after = later.split("== after ").next().unwrap();
    insta::assert_snapshot!(pass, format!("{before}\n== after {pass}\n\n{after}"));
}

/// Defines a test of one pass, on a kernel that is compiled for a GPU.
macro_rules! for_gpu {
    ($($pass:ident $(in $modes:literal)?: $kernel:ident;)*) => {$(
        #[test]
        fn $pass() {
            snapshot(stringify!($pass), concat!($($modes)?), || $kernel::compile(Target::sm(90)).map(drop));
        }
    )*};
}

for_gpu! {
    promote: pick;
    simplify: pick;
    dead: pick;
    copies: copy_table;
    local: two_tables;
    recursion: count_bits;
    ranges: within_tile;
    version: clear_front;
    poll: spin;
    whole_warps: needs_warp;
    unroll_wholly: first_three;
    unroll_partly: gather;
    narrow: transposed;
    split in "split": many_stores;
}

#[test]
fn shared_memory() {
    snapshot("shared", "", || two_phases::compile(Target::sm(90)).map(drop));
}

#[test]
fn tiles_with_guards() {
    snapshot("guards", "", || checked_section::compile(Target::sm(90).block(256)).map(drop));
}

#[test]
fn tiles_in_turns() {
    snapshot("turns", "", || checked_section::compile(Target::sm(90).block(256)).map(drop));
}

#[kernel]
fn checked_section(x: &mut [f32]) {
    let own = &mut x[thread_idx().x];
    *own = terrane::tile::in_turns(|| terrane::fast::exp2(*own));
}

#[test]
fn hoist() {
    snapshot("hoist", "", || {
        let device = Device::cpu()?;
        set_own::launch(&device, Grid::new(1, 32), &mut device.zeros(32)?)
    });
}

#[test]
fn ballots() {
    snapshot("ballots", "gpu-passes", || {
        let device = Device::cpu()?;
        count_live::launch(&device, Grid::new(1, 64), &mut device.zeros(64)?, 1)
    });
}

#[test]
fn masks() {
    snapshot("masks", "gpu-passes", || {
        let device = Device::cpu()?;
        swap_in_pairs::launch(&device, Grid::new(1, 32), &mut device.zeros(32)?)
    });
}

/// Defines a test of one pass, on a launch of a kernel that takes a slice and a row's length.
macro_rules! for_launch {
    ($($pass:ident in $modes:literal: $kernel:ident;)*) => {$(
        #[test]
        fn $pass() {
            snapshot(stringify!($pass), $modes, || {
                let device = Device::cpu()?;
                $kernel::launch(&device, Grid::new(4, 32), &mut device.zeros(128)?, 16)
            });
        }
    )*};
}

for_launch! {
    specialise in "constants": number_columns;
    merge in "merge-2x1x1x1": number_columns;
    quotients in "merge-2x1x1x1": number_columns;
    coalesce in "merge-2x1x1x1": number_columns;
    accumulate in "gpu-passes": mix_rounds;
    forward in "gpu-passes": store_and_reload;
}

#[kernel]
fn sum_of_four(x: &[f32], out: &mut [f32], cols: usize) {
    let four: [f32; 4] = wide::load(x, block_idx().x * cols + 4 * thread_idx().x);
    out[global_idx().x] = four.iter().sum();
}

#[test]
fn a_wide_load_from_an_aligned_row_is_one_instruction() {
    let launch = || {
        let device = Device::cpu()?;
        sum_of_four::launch(&device, Grid::new(2, 32), &device.zeros(256)?, &mut device.zeros(64)?, 128)
    };
    if played_child(|| launch().map(|()| "done".into())) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let answer = ask(&[
        ("TERRANE_DUMP", &folder.path()),
        ("TERRANE_DUMP_SM", &"90"),
        ("TERRANE_TEST", &"merge-1x1x1x1"),
    ]);
    assert_eq!(answer, "done");
    let file = files(folder.path()).into_iter().find(|file| file.to_string_lossy().ends_with(".ptx"));
    let ptx = std::fs::read_to_string(file.unwrap()).unwrap();
    assert_eq!(ptx.matches("ld.global").count(), 1, "{ptx}");
}

#[kernel]
fn number_columns(out: &mut [usize], cols: usize) {
    let i = global_idx().x;
    if i < out.len() {
        out[i] = i % (cols & !3);
    }
}

#[kernel]
fn mix_rounds(out: &mut [usize], rounds: usize) {
    for round in 0..rounds {
        out[thread_idx().x] ^= round;
    }
}

#[kernel]
fn store_and_reload(out: &mut [usize], mask: usize) {
    out[thread_idx().x] = mask;
    out[thread_idx().x] &= 5;
}

#[test]
fn yields() {
    snapshot("yields", "", || {
        let device = Device::cpu()?;
        spin::launch(&device, Grid::new(1, 1), &mut device.upload(&[1])?)
    });
}

#[test]
fn threads() {
    snapshot("threads", "", || {
        let device = Device::cpu()?;
        reverse::launch(&device, Grid::new(1, 32), &mut device.zeros(32)?)
    });
}

#[kernel]
fn pick(out: &mut [u32], wanted: bool) {
    let mut value = 1;
    if wanted {
        value = 2;
    }
    out[0] = value;
}

#[kernel]
fn copy_table(from: &[[u32; 100]], to: &mut [[u32; 100]]) {
    to[0] = from[0];
}

#[kernel]
fn two_tables(tables: &[[u8; 256]], out: &mut [u8], key: u8) {
    let first = tables[0];
    out[0] = first[key as usize];
    let second = tables[1];
    out[1] = second[key as usize];
}

#[device]
fn bits(x: u32) -> u32 {
    if x == 0 { 0 } else { bits(x / 2).wrapping_add(x % 2) }
}

#[kernel]
fn count_bits(out: &mut [u32], x: u32) {
    out[0] = bits(x);
}

#[kernel]
fn two_phases() {
    shared::<[u32; 64]>()[0] = 1;
    sync_threads();
    shared::<[u32; 32]>()[0] = 2;
}

#[kernel]
fn within_tile() {
    shared::<[u32; 1024]>()[thread_idx().x] = 1;
}

#[kernel]
fn set_own(out: &mut [u32]) {
    out[thread_idx().x] = 1;
}

#[kernel]
#[allow(clippy::needless_range_loop, reason = "the index is what has a check")]
fn clear_front(out: &mut [u32], n: usize) {
    for i in 0..n {
        out[i] = 0;
    }
}

#[kernel]
fn spin(flag: &mut [u32]) {
    while atomic::load(&flag[0]) == 0 {}
}

#[kernel]
fn count_live(out: &mut [u32], warps: usize) {
    if thread_idx().x / 32 >= warps {
        return;
    }
    out[thread_idx().x] = warp::ballot(true);
}

#[kernel]
fn swap_in_pairs(x: &mut [u32]) {
    x[thread_idx().x] = warp::group(2).shuffle_xor(x[thread_idx().x], 1);
}

#[kernel]
fn needs_warp() {
    // SAFETY: it only waits for the warp.
    unsafe { ptx!("bar.warp.sync 0xffffffff;", options(whole_warp)) };
}

#[kernel]
fn first_three() {
    for i in 0..3 {
        shared::<[u8; 4]>()[i] = 1;
    }
}

/// Its loads are so wide that a batch has two rounds.
#[kernel]
fn gather(x: &[u128], indices: &[[u128; 2]], out: &mut [u128]) {
    let mut all = 0;
    for &[low, high] in indices {
        all ^= x[(low ^ high) as usize];
    }
    out[0] = all;
}

#[kernel]
fn transposed() {
    let thread = thread_idx();
    shared::<[u8; 4096]>()[thread.x.wrapping_mul(2).wrapping_add(thread.y)] = 1;
}

#[kernel]
fn many_stores(out: &mut [u32]) {
    out[0] = 1;
    out[1] = 2;
    out[2] = 3;
    out[3] = 4;
    out[4] = 5;
}

#[kernel]
fn reverse(x: &mut [u32]) {
    let tile = shared::<[u32; 32]>();
    let thread = thread_idx().x;
    tile[thread] = x[thread];
    sync_threads();
    x[thread] = tile[thread ^ 31];
}

#[kernel]
fn double(x: &mut [f32]) {
    let i = thread_idx().x;
    let old = x[i];
    x[i] = old * 2.0;
}

#[test]
fn the_manual_shows_the_ir_as_it_is() {
    let Some(dump) = dump("", || double::compile(Target::sm(90)).map(drop)) else { return };
    let manual = include_str!("../../../docs/architecture.md");
    let optimised = dump.rsplit_once("== after ").unwrap().1.split_once('\n').unwrap().1;
    let lowered = dump.split_once("== after ").unwrap().0;
    assert!(manual.contains(lowered), "{lowered}");
    assert!(manual.contains(optimised), "{optimised}");
}
