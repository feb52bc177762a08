//! Sharded arrays. Each test starts this executable again, as the ranks of a job on this machine.
#![allow(clippy::reversed_empty_ranges, reason = "in `s![1..-1]`, the end counts from the back")]

mod failures;
mod job;
mod results;
mod traffic;

#[path = "../../examples/wave/basin.rs"]
mod basin;
#[path = "../device/arrays/programs.rs"]
mod programs;

fn main() -> std::process::ExitCode {
    job::main([results::jobs(), traffic::jobs(), failures::jobs()].into_iter().flatten().collect())
}
