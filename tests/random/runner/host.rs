//! The oracle: a program as rustc compiled it, run once for each thread.

use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use terrane::Fault;

use crate::case::{Case, Outputs, THREADS};
use crate::program::Entry;

pub struct Panic {
    message: String,
    /// File, line and column. Absent for a panic inside std, which a kernel reports at the caller.
    position: Option<(String, u32, u32)>,
}

impl Panic {
    pub fn is(&self, fault: &Fault) -> bool {
        let found = (fault.file.clone(), fault.line, fault.column);
        self.message == fault.message && self.position.as_ref().is_none_or(|position| *position == found)
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.position {
            Some((file, line, column)) => write!(f, "at {file}:{line}:{column}: {}", self.message),
            None => write!(f, "in std: {}", self.message),
        }
    }
}

thread_local! {
    static IN_PROGRAM: Cell<bool> = const { Cell::new(false) };
    static LAST: Cell<Option<Panic>> = const { Cell::new(None) };
}

/// Keeps the panics of programs for [`run`], and prints all others.
pub fn record_panics() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        if !IN_PROGRAM.get() {
            return print(info);
        }
        let location = info.location().filter(|location| !location.file().contains("library/core/"));
        LAST.set(Some(Panic {
            message: info.payload_as_str().unwrap_or_default().to_owned(),
            position: location
                .map(|location| (location.file().to_owned(), location.line(), location.column())),
        }));
    }));
}

/// What the threads stored, and the panic of each.
pub fn run(entry: &Entry, case: &Case) -> (Outputs, Vec<Option<Panic>>) {
    let mut outputs = case.outputs.clone();
    IN_PROGRAM.set(true);
    let thread =
        |t| catch_unwind(AssertUnwindSafe(|| (entry.host)(t, case, &mut outputs))).err().and(LAST.take());
    let panics = (0..THREADS).map(thread).collect();
    IN_PROGRAM.set(false);
    (outputs, panics)
}
