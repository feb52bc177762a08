//! The one error type.

use std::fmt;

/// The result of every fallible call in Terrane.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Its text names the cause.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The broad class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or a setting is not valid.
    InvalidInput,
    /// A kernel does something that cannot be compiled.
    Compile,
    /// No usable LLVM was found.
    NoLlvm,
    /// A bug in Terrane.
    Internal,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// The broad class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
