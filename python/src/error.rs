//! Terrane's errors as Python's exceptions.

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::{PyTypeInfo, create_exception};
use std::fmt::Display;
use terrane::{Error, ErrorKind, Fault};

create_exception!(
    terrane,
    KernelFault,
    PyRuntimeError,
    "A kernel failed where Rust would panic, or the checker found a mistake in it.\n\n\
     It has the attributes `kernel`, `file`, `line`, `column`, `block` and `thread`, or `None` for each."
);

/// The exception for an error: a [`KernelFault`], a `ValueError` for bad input, a `MemoryError`, or a `RuntimeError`.
pub fn to_py_err(py: Python<'_>, error: &Error) -> PyErr {
    Failure::from(error.clone()).into_py_err(py)
}

/// An error, with the faults that were waiting behind it.
pub(crate) struct Failure {
    first: Error,
    later: Vec<Error>,
}

impl From<Error> for Failure {
    fn from(first: Error) -> Self {
        Self { first, later: Vec::new() }
    }
}

impl Failure {
    /// If `first` is a fault, this takes the others that `next_fault` gives. So none is left to fail a later call.
    pub fn gather(first: Error, next_fault: impl Fn() -> terrane::Result<()>) -> Self {
        let is_fault = |error: &Error| error.kind() == ErrorKind::Fault;
        let mut later = Vec::new();
        if is_fault(&first) {
            later.extend(std::iter::from_fn(|| next_fault().err().filter(is_fault)));
        }
        Self { first, later }
    }

    /// The outcome of two steps, with both errors if there are two. That of `second` leads.
    pub fn both<R>(first: Result<R, Self>, second: Result<(), Self>) -> Result<R, Self> {
        let Err(mut failure) = second else { return first };
        if let Err(other) = first {
            failure.later.push(other.first);
            failure.later.extend(other.later);
        }
        Err(failure)
    }

    pub fn into_py_err(self, py: Python<'_>) -> PyErr {
        let mut lines = vec![self.first.to_string()];
        for line in self.later.iter().map(Error::to_string) {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
        let message = lines.join("\nalso, ");
        match self.first.kind() {
            ErrorKind::Fault => {
                let exception = KernelFault::new_err(message);
                locate(exception.value(py), self.first.fault()).err().unwrap_or(exception)
            }
            ErrorKind::InvalidInput => PyValueError::new_err(message),
            ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
            _ => PyRuntimeError::new_err(message),
        }
    }
}

fn locate(exception: &Bound<'_, PyAny>, fault: Option<&Fault>) -> PyResult<()> {
    exception.setattr("kernel", fault.map(|fault| &fault.kernel))?;
    exception.setattr("file", fault.map(|fault| &fault.file))?;
    exception.setattr("line", fault.map(|fault| fault.line))?;
    exception.setattr("column", fault.map(|fault| fault.column))?;
    exception.setattr("block", fault.map(|fault| <(_, _, _)>::from(fault.block)))?;
    exception.setattr("thread", fault.map(|fault| <(_, _, _)>::from(fault.thread)))
}

/// Says what is wrong with an argument, as in "argument 'x' is read-only".
pub(crate) fn about(name: &str, complaint: impl Display) -> String {
    format!("argument '{name}' {complaint}")
}

/// An exception of the class `E` with the text of [`about`].
pub(crate) fn refusal<E: PyTypeInfo>(name: &str, complaint: impl Display) -> PyErr {
    PyErr::new::<E, _>(about(name, complaint))
}

/// A shape or strides, as Python prints them.
pub(crate) fn tuple(numbers: &[impl ToString]) -> String {
    let items: Vec<String> = numbers.iter().map(ToString::to_string).collect();
    let comma = if items.len() == 1 { "," } else { "" };
    format!("({}{comma})", items.join(", "))
}
