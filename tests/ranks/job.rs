//! Runs a function on each rank under `mpirun`, and checks how the job ended.

use libtest_mimic::{Arguments, Failed, Trial};
use std::process::{Command, ExitCode, Stdio};
use terrane::Result;

/// Names the job that this process is a rank of.
const JOB: &str = "RANKS_SUITE_JOB";

/// The values of `TERRANE_RANKS`.
pub const EVERY: &[&str] = &["every"];
pub const ZERO: &[&str] = &["zero"];
pub const BOTH: &[&str] = &["every", "zero"];

/// `job!(main, [2, 3], BOTH)` must succeed on each of those counts of ranks, in each of those modes.
/// With texts after that, it must fail and print them all.
macro_rules! job {
    ($main:ident, $ranks:expr, $modes:expr $(, $complaint:expr)*) => {
        $crate::job::Job {
            module: module_path!(),
            name: stringify!($main),
            main: $main,
            ranks: &$ranks,
            modes: $modes,
            complaint: &[$($complaint),*],
        }
    };
}
pub(crate) use job;

#[derive(Clone, Copy)]
pub struct Job {
    pub module: &'static str,
    pub name: &'static str,
    pub main: fn() -> Result<()>,
    pub ranks: &'static [usize],
    pub modes: &'static [&'static str],
    pub complaint: &'static [&'static str],
}

impl Job {
    fn name(&self) -> String {
        format!("{}::{}", self.module.trim_start_matches("ranks::"), self.name)
    }

    fn run(&self, ranks: usize, mode: &str) -> Result<(), Failed> {
        let seconds = if is_thorough() {
            "1200"
        } else if self.complaint.is_empty() {
            "300"
        } else {
            "30"
        };
        let output = Command::new("timeout")
            .args(["--kill-after=5", seconds, "mpirun", "--allow-run-as-root", "--oversubscribe"])
            .args(["--bind-to", "none", "--mca", "mpi_yield_when_idle", "1", "--mca", "btl", "self,vader"])
            .args(["-n", &ranks.to_string()])
            .arg(std::env::current_exe()?)
            .envs([(JOB, &*self.name()), ("TERRANE_RANKS", mode)])
            .stdin(Stdio::null())
            .output()?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let is_right = match output.status.code() {
            Some(0) => self.complaint.is_empty() && stdout.contains(FINISHED),
            // Those of `timeout`.
            None | Some(124..=127 | 137) => false,
            Some(_) => !self.complaint.is_empty() && self.complaint.iter().all(|text| stderr.contains(text)),
        };
        let report = || format!("{}, for {:?}\n{stdout}{stderr}", output.status, self.complaint).into();
        is_right.then_some(()).ok_or_else(report)
    }
}

/// What a rank prints once it has been through its function.
const FINISHED: &str = "a rank has finished";

pub fn is_thorough() -> bool {
    std::env::var_os("TERRANE_TEST_THOROUGH").is_some()
}

pub fn is_everywhere() -> bool {
    std::env::var_os("TERRANE_RANKS").is_some_and(|mode| mode == EVERY[0])
}

pub fn main(jobs: Vec<Job>) -> ExitCode {
    if let Ok(name) = std::env::var(JOB) {
        let job = jobs.iter().find(|job| job.name() == name).expect("the job exists");
        if let Err(error) = (job.main)() {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
        println!("{FINISHED}");
        return ExitCode::SUCCESS;
    }
    let mut trials = Vec::new();
    for job in jobs {
        for (&ranks, &mode) in
            job.ranks.iter().flat_map(|ranks| job.modes.iter().map(move |mode| (ranks, mode)))
        {
            trials.push(Trial::test(format!("{}::{ranks}_{mode}", job.name()), move || job.run(ranks, mode)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
