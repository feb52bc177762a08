//! What a session says about its work.

use std::fmt;
use std::sync::{Mutex, Weak};

/// Where an engine notes the kernels that it launches, for as long as someone holds it.
pub type Log = Weak<Mutex<Vec<Launch>>>;

/// A kernel that ran, and the operations that became it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// The kernel's name, as profilers and `TERRANE_DUMP` show it.
    pub kernel: String,
    /// The shape that it ran over, or the first of a few that are nearly the same.
    pub shape: Vec<usize>,
    /// The operations in it, in the order in which they were queued.
    pub operations: Vec<Operation>,
    /// How many arrays it wrote.
    pub outputs: usize,
}

/// An operation, and the line that queued it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operation {
    /// Such as `add` or `sum`.
    pub name: &'static str,
    /// The source file.
    pub file: &'static str,
    /// The line, counted from 1.
    pub line: u32,
}

/// Counts of a session's work so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The kernels that were launched.
    pub launches: u64,
    /// The distinct fused kernels among them, each of which was compiled or found in a cache.
    pub kernels: u64,
    /// The bytes of device memory that arrays hold now.
    pub bytes: usize,
    /// The most that they have held at once.
    pub peak_bytes: usize,
    /// The bytes of elements that this rank has sent to others. In a sharded session, each count is one rank's.
    pub sent_bytes: u64,
}

impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} over {:?}", self.kernel, self.shape)?;
        for line in self.operations.chunk_by(|a, b| (a.file, a.line) == (b.file, b.line)) {
            let names: Vec<_> = line.iter().map(|operation| operation.name).collect();
            write!(f, "\n  {}:{}: {}", line[0].file, line[0].line, names.join(", "))?;
        }
        Ok(())
    }
}
