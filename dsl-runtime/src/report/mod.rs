//! Fault and print records, and their text.

mod printf;
mod records;

pub(crate) use printf::{flush_printf, vprintf};
pub(crate) use records::{AREA_BYTES, Area, Sites, warn};
