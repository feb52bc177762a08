//! Sharded arrays. Each test starts this executable again, as the ranks of a job on this machine.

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
