//! Kernels from the disk cache do what freshly compiled ones do.

use crate::harness::{Test, run_scenario};
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use terrane::prelude::*;
use terrane::{Constant, Global, Result, call_llvm, link_llvm};

/// Words such as `quote=2`, for what a child is to do differently.
const CHANGES: &str = "DEVICE_SUITE_CACHE_CHANGES";

pub fn tests() -> Vec<Test> {
    tests![
        a_hit_reports_as_a_compile_does,
        whatever_shapes_the_code_is_noticed,
        #[scenario]
        print_fault_and_race,
        #[scenario]
        mix_what_may_change,
    ]
}

/// The files of a cache, with their inodes. Each miss writes an entry, and so changes them.
fn entries(cache: &Path) -> BTreeSet<(u64, PathBuf)> {
    let files = cache.read_dir().unwrap().flatten();
    files.map(|file| (file.metadata().unwrap().ino(), file.path())).collect()
}

/// What a child prints, and whether all its kernels came whole from the cache.
fn run(scenario: &str, cache: &Path, changes: &str) -> (String, bool) {
    let before = entries(cache);
    let child = run_scenario(scenario, &[("TERRANE_CACHE", cache.to_str().unwrap()), (CHANGES, changes)]);
    assert_eq!(child.code, Some(0), "{child:?}");
    (child.stdout + &child.stderr, entries(cache) == before)
}

#[derive(Debug, DeviceType)]
enum Reading<'a> {
    Absent,
    Taken { values: &'a [u32] },
}

#[kernel]
fn report(x: &[u32], index: usize) {
    println!("{:?}", [Reading::Absent, Reading::Taken { values: x }]);
    eprintln!("{}", x[index]);
    printf!("%d\n", 7);
    assert!(x[index] != 2, "element {index} is {}", x[index]);
}

#[kernel]
fn race(x: &mut [u32]) {
    let tile = shared::<[u32; 32]>();
    let thread = thread_idx().x;
    tile[thread] = warp::sum(1u32);
    sync_threads();
    atomic::add(&mut x[1], tile[31 - thread]);
    x[0] = thread as u32;
}

fn print_fault_and_race() -> Result<()> {
    let device = Device::open()?;
    let x = device.upload(&[1, 2])?;
    // The last index fails the guard on the launch.
    for index in 0..3 {
        report::launch(&device, Grid::new(1, 1), &x, index)?;
        println!("{:?}", device.synchronize().map_err(|error| error.to_string()));
    }
    let checker = Device::checker()?;
    race::launch(&checker, Grid::new(1, 32), &mut checker.zeros(2)?)?;
    println!("{}", checker.synchronize().unwrap_err());
    Ok(())
}

fn a_hit_reports_as_a_compile_does(_: &Device) -> Result<()> {
    let cache = tempfile::tempdir().unwrap();
    let (compiled, is_hit) = run("print_fault_and_race", cache.path(), "");
    assert!(!is_hit);
    for words in
        ["[Absent, Taken { values: [1, 2] }]\n7\n", "element 1 is 2", "the index is 2", "race", file!()]
    {
        assert!(compiled.contains(words), "no `{words}` in {compiled}");
    }
    assert_eq!(run("print_fault_and_race", cache.path(), ""), (compiled, true));
    Ok(())
}

/// 1, unless the parent asks for another value.
fn setting(name: &str) -> u32 {
    let changes = std::env::var(CHANGES).unwrap();
    let value = changes.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
    value.map_or(1, |value| value.parse().unwrap())
}

#[derive(DeviceType)]
struct FromTheEnvironment(u32);

impl Default for FromTheEnvironment {
    fn default() -> Self {
        Self(setting("default"))
    }
}

#[derive(DeviceType)]
struct Unneeded(u32);

impl Default for Unneeded {
    fn default() -> Self {
        panic!("the host evaluated a constant of a branch that is never taken")
    }
}

static GIVEN: Constant<u32> = Constant::new(30);
static TAKEN: Global<u32> = Global::new(40);

#[kernel]
fn gather(#[comptime] comptime: u32, f: impl Fn() -> u32, out: &mut [u32]) {
    if comptime == 0 {
        out[0] = Unneeded::default().0;
    }
    // SAFETY: the function takes nothing, and touches no memory.
    let linked = unsafe { call_llvm("linked", ()) };
    let values = [
        comptime,
        f(),
        FromTheEnvironment::default().0,
        linked,
        block_dim().x as u32,
        *GIVEN.get(),
        *TAKEN.get(),
    ];
    if thread_idx().x == 0 {
        out.copy_from_slice(&values);
    }
}

fn mix_what_may_change() -> Result<()> {
    let device = Device::open()?;
    link_llvm(format!("define i32 @linked() {{ ret i32 {} }}", setting("linked")))?;
    // A process numbers its variables as it first uses them.
    if setting("order") == 2 {
        TAKEN.read(&device)?;
    }
    let table = [0, setting("quote")];
    let f = if setting("code") == 1 { expr!(|| #table[1]) } else { expr!(|| #table[0]) };
    let mut out = device.zeros(7)?;
    gather::launch(&device, Grid::new(1, setting("threads") as usize), setting("comptime"), &f, &mut out)?;
    print!("{:?}", out.to_vec()?);
    Ok(())
}

fn whatever_shapes_the_code_is_noticed(_: &Device) -> Result<()> {
    let cache = tempfile::tempdir().unwrap();
    let run = |changes| run("mix_what_may_change", cache.path(), changes);
    let unchanged = "[1, 1, 1, 1, 1, 30, 40]";
    for (change, expected) in [
        ("comptime=2", "[2, 1, 1, 1, 1, 30, 40]"),
        ("quote=2", "[1, 2, 1, 1, 1, 30, 40]"),
        ("code=2", "[1, 0, 1, 1, 1, 30, 40]"),
        ("default=2", "[1, 1, 2, 1, 1, 30, 40]"),
        ("linked=2", "[1, 1, 1, 2, 1, 30, 40]"),
        ("threads=2", "[1, 1, 1, 1, 2, 30, 40]"),
        ("order=2", unchanged),
    ] {
        assert_eq!(run("").0, unchanged);
        assert_eq!(run(change), (expected.into(), false), "{change}");
        assert_eq!(run(change), (expected.into(), true), "{change}");
    }
    Ok(())
}
