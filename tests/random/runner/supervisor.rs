//! Shares seeds out among [worker](crate::worker) processes, and adds up what they report.
//!
//! Processes, as a wrong kernel may crash one, the compiler's test modes hold for a whole one, and the CUDA
//! driver compiles one kernel at a time in each.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;
use std::ops::Range;
use std::process::{Command, Output};
use std::sync::Mutex;

pub type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The values of `TERRANE_TEST` that the seeds take in turn, unless it is set.
const MODES: [&str; 4] = ["", "gpu-passes", "audit", "audit,gpu-passes"];

/// Each factor that the model can choose for neighbouring threads or for the blocks along an axis, and some mixes.
const MERGES: [&str; 19] = [
    "2x1x1x1", "1x2x1x1", "1x1x2x1", "1x1x1x2", "4x1x1x1", "1x4x1x1", "1x1x4x1", "1x1x1x4", "8x1x1x1",
    "1x8x1x1", "1x1x8x1", "1x1x1x8", "16x1x1x1", "1x1x16x1", "2x2x1x1", "2x1x2x1", "1x2x2x1", "1x1x2x2",
    "1x1x1x1",
];

/// Keeps a command line short, and the processes' shares even.
const MOST_SEEDS_IN_A_PROCESS: usize = 500;
const SHARES_FOR_A_JOB: usize = 4;

#[derive(Default)]
pub struct Tally {
    pub device: String,
    pub same: usize,
    pub differing: usize,
    pub threads: u64,
    pub panicked: u64,
    pub directions: u64,
    pub skipped: u64,
}

pub fn range(text: &str) -> Result<Range<u64>> {
    let ends = text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    ends.ok_or_else(|| format!("seeds are written FIRST..END, not `{text}`").into())
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Pairs of seeds share a mode, as a scalar program's overflow checks follow the lowest bit. The periods of
/// the additions have no factor in common, so each meets the others and each of the [`MODES`].
fn mode(seed: u64) -> String {
    if let Ok(chosen) = std::env::var("TERRANE_TEST") {
        return chosen;
    }
    let pair = (seed / 2) as usize;
    let merge = format!("merge-{}", MERGES[pair / 5 % MERGES.len()]);
    let additions = [(pair % 3 == 2, "split"), (pair % 5 >= 3, &*merge), (pair % 11 == 10, "constants")];
    let added = additions.into_iter().filter_map(|(is_due, mode)| is_due.then_some(mode));
    let modes: Vec<_> = [MODES[pair % MODES.len()]].into_iter().chain(added).collect();
    modes.join(",").trim_start_matches(',').to_owned()
}

/// Runs `jobs` workers at once, each with seeds added to its arguments. Prints each program that differs.
pub fn run(
    worker: impl Fn() -> Command + Sync,
    seeds: &[u64],
    jobs: usize,
    listing: impl Fn(u64) -> String + Sync,
) -> Result<Tally> {
    let mut by_mode = BTreeMap::<_, Vec<_>>::new();
    for &seed in seeds {
        by_mode.entry(mode(seed)).or_default().push(seed);
    }
    let jobs = jobs.max(1);
    let share = seeds.len().div_ceil(jobs * SHARES_FOR_A_JOB).clamp(1, MOST_SEEDS_IN_A_PROCESS);
    let shares = Mutex::new(by_mode.values().flat_map(|seeds| seeds.chunks(share)));
    let next_share = || shares.lock().unwrap().next();
    let tally = Mutex::new(Tally::default());
    let work = || -> Result<()> {
        while let Some(mut seeds) = next_share() {
            // After a crash, another process carries on with the next program.
            while let Some(&first) = seeds.first() {
                let mut command = worker();
                command.args(seeds.iter().map(u64::to_string));
                let output = command.env("TERRANE_CACHE", "off").env("TERRANE_TEST", mode(first)).output()?;
                let started = tally.lock().unwrap().add(&output, &listing)?;
                seeds = &seeds[started..];
            }
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    Ok(tally.into_inner().unwrap())
}

impl Tally {
    /// Counts a worker's results, prints each program that differs, and gives the number that it started.
    fn add(&mut self, output: &Output, listing: impl Fn(u64) -> String) -> Result<usize> {
        let crash =
            format!("the process ended with {}: {}", output.status, String::from_utf8_lossy(&output.stderr));
        let stdout = String::from_utf8_lossy(&output.stdout);
        // A program that started and has no verdict is the one that crashed.
        let mut verdicts = BTreeMap::new();
        for (word, said) in stdout.lines().filter_map(|line| line.split_once(' ')) {
            let (number, rest) = said.split_once([':', ' ']).unwrap_or((said, ""));
            match (word, number.parse::<u64>()) {
                ("device", _) => self.device = said.into(),
                ("start", Ok(seed)) => _ = verdicts.insert(seed, Some(crash.as_str())),
                ("same", Ok(seed)) => _ = verdicts.insert(seed, None),
                ("differs", Ok(seed)) => _ = verdicts.insert(seed, Some(rest.trim_start())),
                ("threads", Ok(count)) => {
                    self.threads += count;
                    self.panicked += rest.parse::<u64>()?;
                }
                ("directions", Ok(count)) => {
                    self.directions += count;
                    self.skipped += rest.parse::<u64>()?;
                }
                _ => {}
            }
        }
        let differing: Vec<_> = verdicts.iter().filter_map(|(&seed, &how)| Some((seed, how?))).collect();
        if verdicts.is_empty() || differing.is_empty() && !output.status.success() {
            return Err(crash.into());
        }
        for &(seed, how) in &differing {
            println!("seed {seed} differs with TERRANE_TEST={}: {how}", mode(seed));
            for (number, line) in (1..).zip(listing(seed).lines()) {
                println!("{number:4} {line}");
            }
        }
        self.differing += differing.len();
        self.same += verdicts.len() - differing.len();
        Ok(verdicts.len())
    }

    pub fn merge(&mut self, other: Self) {
        self.device = other.device;
        self.same += other.same;
        self.differing += other.differing;
        self.threads += other.threads;
        self.panicked += other.panicked;
        self.directions += other.directions;
        self.skipped += other.skipped;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { device, same, differing, threads, panicked, .. } = self;
        write!(
            f,
            "{device}: {same} programs agree and {differing} differ; {panicked} of {threads} threads panicked"
        )
    }
}
