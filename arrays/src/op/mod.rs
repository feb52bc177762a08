//! What handles tell the worker: a stream of operations, and the engine that carries them out.
//!
//! Handles check shapes and types, so an engine sees only operations that make sense. An operation is plain
//! data but for its attachments: quotes, host data, buffers, callbacks and replies.

mod data;
mod function;
#[cfg(feature = "mpi")]
mod travel;
mod view;

pub use data::{DType, Host, Storage, Stored, Value};
pub(crate) use data::{each_type, with_type};
pub use function::{Binary, Code, Function, Quoted, Reduction, Unary};
#[cfg(feature = "mpi")]
pub use travel::unpack;
pub use view::{ArrayId, Axis, Counter, Dims, MOST_AXES, View, owned};

use crate::failures::Failures;
use crate::report::{Log, Statistics};
use std::fmt;
use std::panic::Location;
use terrane::{Device, Error, Result, Stream};

/// Carries out operations, as if one by one in the order given. It lives on the worker's thread.
pub trait Engine {
    /// The device that holds its arrays.
    fn device(&self) -> &Device;

    /// Where it notes what fails.
    fn failures(&self) -> &Failures;

    /// Its rank, and how many share each array.
    fn place(&self) -> (usize, usize) {
        (0, 1)
    }

    /// Takes an operation, and may put it off. One with a reply is answered before this returns.
    /// A failure goes to the operation's target, and from there to whatever reads that.
    fn submit(&mut self, op: Op);

    /// Runs what was put off, waits for the device, and frees every array. Nothing is submitted afterwards.
    fn finish(&mut self) -> Result<()>;
}

/// An operation, and the line that queued it.
pub struct Op {
    pub site: Site,
    pub action: Action,
}

/// Takes the answer to an operation.
pub type Reply<T> = Box<dyn FnOnce(Result<T>) + Send>;

/// Work on the buffers of some sources, and on that of a target.
pub type Work = Box<dyn FnOnce(&Stream, &[&Storage], &mut Storage) -> Result<()> + Send>;

/// A view called `new` is the whole of an array that the operation makes. Arrays are row-major.
#[expect(clippy::large_enum_variant, reason = "a box would cost the caller an allocation for each operation")]
pub enum Action {
    /// Each element is a function of the operands, which have the shape of `new`.
    Map { new: View, function: Function, operands: Vec<Operand> },
    /// Writes a source of the same shape and type. It may overlap the target, which is not broadcast.
    Assign { target: View, source: Operand },
    /// Reduces one axis, which `new` lacks, or all. No elements give the identity.
    Reduce { new: View, reduction: Reduction, source: View, axis: Option<usize> },
    /// The source's elements, in row-major order, in another shape.
    Reshape { new: View, source: View },
    /// The product of two matrices.
    Matmul { new: View, left: View, right: View },
    /// The unscaled transform along the last axis.
    Fft { new: View, source: View, inverse: bool },
    /// Elements from the host.
    Upload { new: View, data: Host },
    /// A buffer becomes an array.
    Adopt { new: View, buffer: Storage },
    /// A function of the host, from the source's elements to those of `new`. It does not panic.
    Callback { new: View, source: View, call: Box<dyn FnOnce(Host) -> Result<Host> + Send> },
    /// Lends the buffers of whole arrays, none of the sources being the target. The work does not panic.
    Lend { target: View, sources: Vec<View>, scope: Scope, work: Work },
    /// The elements, in row-major order.
    Read { source: View, scope: Scope, reply: Reply<Host> },
    /// Gives away the buffer of a whole array. Only a `Free` of it follows.
    Take { source: View, reply: Reply<Storage> },
    /// An array that exists fails, since a write to it was refused.
    Fail { array: ArrayId, error: Error },
    /// No later operation names this array.
    Free { array: ArrayId },
    /// Starts all that was put off.
    Flush,
    /// Flushes and waits. The reply has the first failure that no reply has had, if there is one.
    Synchronize { reply: Reply<Statistics> },
    /// Flushes, and then notes each kernel in this log too.
    Record { log: Log },
}

/// What each rank gets of an array that is read or lent. With one rank, all are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// All of it, if the rank runs the program.
    Everywhere,
    /// All of it on rank 0, and elsewhere no elements.
    RankZero,
    /// The rows that it owns of a whole array.
    Shard,
}

impl Scope {
    /// The name of the operation that lends this much.
    pub fn lender(self) -> &'static str {
        if self == Self::Shard { "with_shard" } else { "with_buffer" }
    }
}

/// An input of an elementwise operation.
#[derive(Clone, Debug)]
pub enum Operand {
    View(View),
    Value(Value),
    Counter(Counter),
}

/// A place in the user's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub file: &'static str,
    pub line: u32,
}

impl Site {
    #[track_caller]
    pub fn caller() -> Self {
        let location = Location::caller();
        Self { file: location.file(), line: location.line() }
    }

    /// Has a profile count this thread's launches as this line's.
    pub fn enter(self) -> terrane::extend::CallSiteGuard {
        terrane::CallSite { file: self.file, line: self.line }.enter()
    }

    /// `cause`, as the failure of the operation `name` that was queued here.
    pub fn blame(self, name: &str, cause: &Error) -> Error {
        Error::new(cause.kind(), format!("`{name}` at {self} failed: {cause}"))
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
