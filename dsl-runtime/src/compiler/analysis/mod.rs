//! What can be known about a function without changing it. Passes and the emitter ask these, and keep no
//! analysis of their own.

mod address;
mod affine;
pub(super) mod call_graph;
mod conditions;
mod counted;
mod counters;
mod flags;
mod interval;
mod lane_bits;
mod liveness;
mod loops;
mod opaque;
mod polynomial;
mod probes;
mod ranges;
mod tables;
mod trip_counts;
mod uniformity;
mod waiting;

pub(super) use address::Addresses;
pub(super) use affine::{Affine, AffineForm, Dependence, Index, Stride, Term};
pub(super) use conditions::DominatingConditions;
use conditions::{Implied, implied, known_after};
pub(super) use counted::{CountedLoop, LoopExit};
pub(super) use counters::Counters;
pub(super) use interval::Interval;
pub(super) use lane_bits::{WARP, group_width};
pub(super) use liveness::{LiveRange, Liveness, Point};
pub(super) use loops::LoopContents;
pub(super) use opaque::OpaqueValues;
pub(super) use polynomial::{Polynomials, VariablePart};
pub(super) use probes::{Probes, watched};
pub(super) use ranges::{Launch, Ranges, SMALL};
pub(super) use tables::table_entries;
pub(super) use trip_counts::{TripCount, trip_counts};
pub(super) use uniformity::Uniformity;
pub(super) use waiting::{may_spin, spins, waits_at_barriers, waits_for_others};

use super::ir::Function;

/// The analyses that most others build on.
pub(super) struct Analyses<'a> {
    pub function: &'a Function,
    pub addresses: Addresses<'a>,
    pub liveness: Liveness,
}

impl<'a> Analyses<'a> {
    pub fn of(function: &'a Function) -> Self {
        let addresses = Addresses::of(function);
        Self { function, liveness: Liveness::of(function, &addresses), addresses }
    }
}
