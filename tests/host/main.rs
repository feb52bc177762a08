//! The host suite: the tests that need cargo or the sources.

#[macro_use]
#[path = "../device/harness.rs"]
#[allow(dead_code, reason = "only its list of tests is used here")]
mod harness;

mod adoption;
mod allocations;
mod compiler;
mod dependents;
mod discovery;
mod driver;
mod epochs;
mod errors;
mod growth;
mod included;
mod local_memory;
mod names;
mod project;
mod staging;
mod std_list;
mod tuning;
