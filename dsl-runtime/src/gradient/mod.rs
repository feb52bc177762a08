//! Derivatives of unchanged kernels.
//!
//! A [`Tape`] records launches, copies and fills, and then gives gradients and directional derivatives of what they
//! computed. What has no derivative is an error that names its line.
//!
//! | To | Use |
//! |---|---|
//! | Take a gradient | [`Tape::record`], [`Tape::backward`], [`Derivatives::of`] |
//! | Seed many elements, or go forwards | [`Tape::seed`] |
//! | Save less | [`Tape::options`] |
//! | Give device code its own derivative, or none | [`with_derivative`], [`constant`] |
//! | The same for a step of the tape | [`apply`], [`unrecorded`] |
//! | Test a gradient against finite differences | [`compare()`] |

mod aliases;
mod borrowed;
mod checkpoint;
mod compare;
mod derivatives;
pub(crate) mod floats;
mod kernel;
mod marks;
mod pass;
mod recorder;
mod rule;
mod saved;
mod shadows;
mod step;
mod strangers;
mod tape;
mod unrecorded;
mod watcher;

pub use crate::lang::derivative::{constant, with_derivative};
pub use compare::{Comparison, compare};
pub use derivatives::{Derivative, Derivatives};
pub use recorder::is_recording;
pub use rule::{Rule, Values, apply};
pub use tape::{Seeds, Tape, TapeOptions};
pub use unrecorded::unrecorded;
