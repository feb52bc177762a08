//! Measures one compilation.

use crate::case::Case;
use crate::shapes::{self, Shape};
use crate::support::Result;
use std::fmt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use terrane::{Device, Target};

/// A child process is ended after this long, by the wall clock.
pub const TIMEOUT_SECONDS: u32 = 120;

#[derive(Clone, Copy)]
pub enum Backend {
    /// `compile(Target::sm(90))`.
    Sm90,
    /// The first launch on the CPU device, with its result checked.
    Cpu,
}

impl Backend {
    pub const ALL: [Self; 2] = [Self::Sm90, Self::Cpu];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sm90 => "sm90",
            Self::Cpu => "cpu",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|backend| backend.name() == name)
    }
}

#[derive(Clone, Copy)]
pub struct Cost {
    /// CPU time, of all threads.
    pub seconds: f64,
    /// Peak resident memory.
    pub mebibytes: f64,
}

impl Cost {
    fn of_process_so_far() -> Self {
        // SAFETY: `rusage` holds only integers, and `getrusage` writes to nothing else.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &mut usage);
            usage
        };
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Self {
            seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
            mebibytes: usage.ru_maxrss as f64 / 1024.0,
        }
    }

    /// Reads what `Display` writes.
    fn parse(line: &str) -> Option<Self> {
        let (seconds, mebibytes) = line.strip_suffix(" MiB")?.split_once(" s, ")?;
        Some(Self { seconds: seconds.parse().ok()?, mebibytes: mebibytes.parse().ok()? })
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.4} s, {:.1} MiB", self.seconds, self.mebibytes)
    }
}

/// What the shape adds to the costs of a process that has loaded LLVM and compiled a trivial kernel.
pub fn in_this_process(shape: &Shape, size: usize, backend: Backend) -> Result<Cost> {
    let device = Device::cpu()?;
    let compile = |case: &Case| match backend {
        Backend::Sm90 => Ok(case.kernel.compile(Target::sm(90)).map(drop)?),
        Backend::Cpu => case.run(&device),
    };
    compile(&shapes::trivial())?;
    let case = (shape.build)(size);
    let before = Cost::of_process_so_far();
    compile(&case)?;
    let after = Cost::of_process_so_far();
    Ok(Cost { seconds: after.seconds - before.seconds, mebibytes: after.mebibytes - before.mebibytes })
}

pub enum Outcome {
    Measured(Cost),
    TimedOut,
    /// The child has written its error to standard error.
    Failed,
}

/// A process's peak memory never falls, so each measurement needs a process of its own.
pub fn in_child_process(shape: &Shape, size: usize, backend: Backend) -> Result<Outcome> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["one", shape.name, &size.to_string(), backend.name()]).stderr(Stdio::inherit());
    // SAFETY: `alarm` is async-signal-safe. Its timer outlives `exec`.
    unsafe {
        command.pre_exec(|| {
            libc::alarm(TIMEOUT_SECONDS);
            Ok(())
        })
    };
    let output = command.output()?;
    if output.status.signal() == Some(libc::SIGALRM) {
        return Ok(Outcome::TimedOut);
    }
    // The kernel's own prints come before the last line.
    let cost = String::from_utf8_lossy(&output.stdout).lines().last().and_then(Cost::parse);
    Ok(cost.filter(|_| output.status.success()).map_or(Outcome::Failed, Outcome::Measured))
}
