//! Reads the LLVM IR that rustc wrote for the host, as text, into [SSA form](crate::ssa).
//!
//! A function is read only when something reaches it. Each value becomes a list of scalars, its *leaves*, so no
//! vector or struct is left. Every hint is dropped: aliasing, ranges, and the flags that make poison.
//!
//! What no device can do becomes an [`Op::Refuse`](crate::ssa::Op::Refuse), as it may lie on a path that is never
//! taken. So an error here is a [`Refusal`].

mod assembly;
mod atomics;
mod calls;
mod constants;
mod cursor;
mod debug;
mod file;
mod floats;
mod function;
mod helpers;
mod instructions;
mod integers;
mod intrinsics;
mod memory;
mod symbols;
mod types;
mod vectors;

pub use file::File;
pub use function::read_function;
pub use helpers::{Helper, Helpers};
pub use symbols::{Kind, Symbols};

/// Words that follow a function's name, such as "uses a thread-local".
pub type Refusal = String;

type Result<T> = std::result::Result<T, Refusal>;
