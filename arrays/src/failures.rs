//! The failures that the program has yet to hear of.

use terrane::{Error, Result};

/// The most that are remembered.
const MOST_FAILURES: usize = 64;

/// The first few distinct failures that no reply has had.
#[derive(Default)]
pub struct Failures(Vec<Error>);

impl Failures {
    /// Notes a failure where it arises, and not again as it spreads.
    pub fn raise(&mut self, error: Error) -> Error {
        if self.0.len() < MOST_FAILURES && self.find(&error).is_none() {
            self.0.push(error.clone());
        }
        error
    }

    /// Notes that a reply has this outcome.
    pub fn report<T>(&mut self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| _ = self.find(error).map(|at| self.0.remove(at)))
    }

    /// Takes the first, for a reply.
    pub fn report_first(&mut self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(self.0.remove(0)) }
    }

    fn find(&self, error: &Error) -> Option<usize> {
        let text = error.to_string();
        self.0.iter().position(|other| other.to_string() == text)
    }
}
