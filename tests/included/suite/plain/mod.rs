//! Unmarked Rust for the tests, by topic.
#![allow(clippy::all, reason = "it is written for the construct that it tests")]

pub mod language;
pub mod panics;
pub mod races;
pub mod refused;
pub mod scalars;
pub mod signatures;
