//! The twins of other crates' types and traits, each behind a feature.
//!
//! They round as the crates do, so the order of float operations here is part of what they mean. Their arithmetic is
//! `#[inline(always)]`, which has a `contract` kernel fuse it as it does the user's own.
//!
//! The twins of inherent methods are always in scope. The macros import a trait's twin only where the trait is.

#[cfg(feature = "num-complex-0-4")]
pub mod complex;
#[cfg(feature = "glam-0-34")]
pub mod glam;
#[cfg(feature = "num-traits-0-2")]
pub mod num_traits;
#[cfg(feature = "rand-core-0-10")]
pub mod rand_core;
