//! The stored form of a scheduler's [`Map`], for the parts of it that cannot derive one.

use std::ops::Range;
use std::sync::atomic::Ordering;

use nanoserde::{DeBin, DeBinErr, SerBin};

use super::stored_enum::stored_enum;
use super::stored_site::StoredPosition;
use crate::compiler::abi::scheduler::{Access, Event, Map};
use crate::tree::{Atomic, Position, Scope, Warp};

stored_enum!(StoredOrdering for Ordering { Relaxed, Release, Acquire, AcqRel, SeqCst } else SeqCst);
stored_enum!(StoredScope for Scope { Block, Device, System });

#[derive(SerBin, DeBin)]
enum StoredEvent {
    Start,
    Access(Access),
    Fence(StoredOrdering, StoredScope),
    Barrier(Vec<(u32, u32)>),
    GridBarrier,
    Return,
    Warp(Warp),
    Loop(bool),
}

fn to_pairs<T: Copy>(ranges: &[Range<T>]) -> Vec<(T, T)> {
    ranges.iter().map(|range| (range.start, range.end)).collect()
}

fn to_ranges<T>(pairs: Vec<(T, T)>) -> Vec<Range<T>> {
    pairs.into_iter().map(|(start, end)| start..end).collect()
}

impl SerBin for Map {
    fn ser_bin(&self, output: &mut Vec<u8>) {
        let Self { probes, shared, slices, has_grid_barrier, spins } = self;
        probes.ser_bin(output);
        slices.ser_bin(output);
        (to_pairs(shared), *has_grid_barrier, *spins).ser_bin(output);
    }
}

impl DeBin for Map {
    fn de_bin(offset: &mut usize, bytes: &[u8]) -> Result<Self, DeBinErr> {
        let (probes, slices, (shared, has_grid_barrier, spins)) = DeBin::de_bin(offset, bytes)?;
        Ok(Self { probes, shared: to_ranges(shared), slices, has_grid_barrier, spins })
    }
}

impl SerBin for Event {
    fn ser_bin(&self, output: &mut Vec<u8>) {
        let stored = match *self {
            Self::Start => StoredEvent::Start,
            Self::Access(access) => StoredEvent::Access(access),
            Self::Fence(ordering, scope) => StoredEvent::Fence(ordering.into(), scope.into()),
            Self::Barrier { ref beyond } => StoredEvent::Barrier(to_pairs(beyond)),
            Self::GridBarrier => StoredEvent::GridBarrier,
            Self::Return => StoredEvent::Return,
            Self::Warp(operation) => StoredEvent::Warp(operation),
            Self::Loop { spins } => StoredEvent::Loop(spins),
        };
        stored.ser_bin(output);
    }
}

impl DeBin for Event {
    fn de_bin(offset: &mut usize, bytes: &[u8]) -> Result<Self, DeBinErr> {
        Ok(match StoredEvent::de_bin(offset, bytes)? {
            StoredEvent::Start => Self::Start,
            StoredEvent::Access(access) => Self::Access(access),
            StoredEvent::Fence(ordering, scope) => Self::Fence(ordering.into(), scope.into()),
            StoredEvent::Barrier(beyond) => Self::Barrier { beyond: to_ranges(beyond) },
            StoredEvent::GridBarrier => Self::GridBarrier,
            StoredEvent::Return => Self::Return,
            StoredEvent::Warp(operation) => Self::Warp(operation),
            StoredEvent::Loop(spins) => Self::Loop { spins },
        })
    }
}

impl SerBin for Atomic {
    fn ser_bin(&self, output: &mut Vec<u8>) {
        (self.op, StoredOrdering::from(self.ordering), StoredScope::from(self.scope)).ser_bin(output);
    }
}

impl DeBin for Atomic {
    fn de_bin(offset: &mut usize, bytes: &[u8]) -> Result<Self, DeBinErr> {
        let (op, ordering, scope): (_, StoredOrdering, StoredScope) = DeBin::de_bin(offset, bytes)?;
        Ok(Self { op, ordering: ordering.into(), scope: scope.into() })
    }
}

impl SerBin for Position {
    fn ser_bin(&self, output: &mut Vec<u8>) {
        StoredPosition::new(*self).ser_bin(output);
    }
}

impl DeBin for Position {
    fn de_bin(offset: &mut usize, bytes: &[u8]) -> Result<Self, DeBinErr> {
        Ok(StoredPosition::de_bin(offset, bytes)?.restore())
    }
}
