//! A process that compares programs, and tells the [supervisor](crate::supervisor) how each went.
//!
//! It prints `device NAME`, then `start SEED` before each program and `same SEED` or `differs SEED: HOW` after
//! it, and last `threads RAN PANICKED` and `directions TRIED SKIPPED`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use terrane::{Device, Fault, Stream};

/// The next program to start.
static NEXT: AtomicUsize = AtomicUsize::new(0);
static THREADS: AtomicUsize = AtomicUsize::new(0);
static PANICKED: AtomicUsize = AtomicUsize::new(0);
static DIRECTIONS: AtomicUsize = AtomicUsize::new(0);
static SKIPPED: AtomicUsize = AtomicUsize::new(0);

/// Compares `jobs` programs at once. Aborts if none starts within the `patience`.
pub fn serve(
    seeds: &[u64],
    jobs: usize,
    patience: Duration,
    compare: impl Fn(&Stream, u64) -> Result<(), String> + Sync,
) -> terrane::Result<()> {
    let device = Device::open()?;
    println!("device {device}");
    std::thread::spawn(move || watch(patience));
    let streams = (0..jobs).map(|_| device.new_stream()).collect::<terrane::Result<Vec<_>>>()?;
    let work = |stream| {
        while let Some(&seed) = seeds.get(NEXT.fetch_add(1, Relaxed)) {
            println!("start {seed}");
            match compare(stream, seed) {
                Ok(()) => println!("same {seed}"),
                Err(how) => println!("differs {seed}: {}", how.replace('\n', " ")),
            }
        }
    };
    std::thread::scope(|scope| {
        for stream in &streams {
            scope.spawn(|| work(stream));
        }
    });
    println!("threads {} {}", THREADS.load(Relaxed), PANICKED.load(Relaxed));
    println!("directions {} {}", DIRECTIONS.load(Relaxed), SKIPPED.load(Relaxed));
    Ok(())
}

/// Notes how many threads a launch has, and how many of them should panic.
pub fn count_threads(threads: usize, panicked: usize) {
    THREADS.fetch_add(threads, Relaxed);
    PANICKED.fetch_add(panicked, Relaxed);
}

/// Notes how many directions finite differences were to be taken in, and how many were not compared in full.
pub fn count_directions(directions: usize, skipped: usize) {
    DIRECTIONS.fetch_add(directions, Relaxed);
    SKIPPED.fetch_add(skipped, Relaxed);
}

/// Waits for a launch, and gives its fault.
pub fn fault(stream: &Stream) -> terrane::Result<Option<Fault>> {
    stream.synchronize().err().map(|error| error.fault().cloned().ok_or(error)).transpose()
}

fn watch(patience: Duration) {
    loop {
        let before = NEXT.load(Relaxed);
        std::thread::sleep(patience);
        if NEXT.load(Relaxed) == before {
            eprintln!("a program has run for {patience:?}");
            std::process::abort();
        }
    }
}
