//! The one error type.

use std::fmt;
use std::sync::Arc;

/// The result of every fallible call in Terrane.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Its text names the cause.
///
/// ```
/// use terrane::prelude::*;
///
/// #[kernel]
/// fn mark(x: &mut [u8]) {
///     x[global_idx().x + 3] = 1;
/// }
///
/// let device = Device::open()?;
/// let mut x = device.zeros(3)?;
/// mark::launch(&device, Grid::new(1, 1), &mut x)?;
/// let error = device.synchronize().unwrap_err();
/// assert_eq!(error.fault().unwrap().message, "index out of bounds: the len is 3 but the index is 3");
/// # Ok::<(), terrane::Error>(())
/// ```
#[derive(Clone)]
pub struct Error(Arc<Details>);

struct Details {
    kind: ErrorKind,
    message: String,
    fault: Option<Fault>,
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
    /// There is no driver, or no such GPU.
    NoDevice,
    /// The device or its driver lacks a feature.
    Unsupported,
    /// There is not enough memory.
    OutOfMemory,
    /// Queued work failed. For a kernel, [`Error::fault`] says where.
    Fault,
    /// Device memory holds bytes that are not a value of their type.
    InvalidValue,
    /// The driver, or a library on it, refused a call.
    Driver,
    /// A fatal driver error ended the context. Every later call on the device fails with this, and only a new
    /// process can use the GPU again.
    ContextLost,
    /// A bug in Terrane.
    Internal,
}

/// A failure in a kernel that would have been a panic on the host.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The kernel's name.
    pub kernel: String,
    /// The source file of the code that failed.
    pub file: String,
    /// Its line, counted from 1.
    pub line: u32,
    /// Its column, counted from 1.
    pub column: u32,
    /// The block of the first thread that failed, as x, y and z.
    pub block: [usize; 3],
    /// That thread's index in its block.
    pub thread: [usize; 3],
    /// The message that Rust's panic would have had.
    pub message: String,
}

impl Error {
    /// An error with this text, for allocators and libraries built on Terrane.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Details { kind, message: message.into(), fault: None }))
    }

    #[cold]
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    /// A failure in a kernel, with a text of its own.
    pub(crate) fn described(fault: Fault, message: String) -> Self {
        Self(Arc::new(Details { kind: ErrorKind::Fault, message, fault: Some(fault) }))
    }

    /// The broad class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Where a kernel failed, if that is what this error reports.
    pub fn fault(&self) -> Option<&Fault> {
        self.0.fault.as_ref()
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self(Arc::new(Details { kind: ErrorKind::Fault, message: fault.to_string(), fault: Some(fault) }))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kernel, file, line, column, block: [bx, by, bz], thread: [tx, ty, tz], message } = self;
        write!(f, "kernel `{kernel}` failed at {file}:{line}:{column}, ")?;
        write!(f, "in block ({bx}, {by}, {bz}), thread ({tx}, {ty}, {tz}): {message}")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// Readable as it stands, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl std::error::Error for Error {}
