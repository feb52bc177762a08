//! Fault and print records, and their text.

mod printf;
mod records;
mod verdict;

pub(crate) use printf::{flush_printf, vprintf};
pub(crate) use records::{AREA_BYTES, Area, Sites, warn};
pub(crate) use verdict::Claim;
