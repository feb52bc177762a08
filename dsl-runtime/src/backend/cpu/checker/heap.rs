//! What the checker knows of a device's memory between launches.

use super::ranges::RangeSet;
use super::shadow::{RegionName, ShadowRegion};
use crate::sync::lock;
use std::ops::Range;
use std::sync::Mutex;

#[derive(Default)]
pub(in crate::backend::cpu) struct AllocationTable {
    allocations: Mutex<RangeSet>,
    /// Only memory that the host cannot write by itself is ever here.
    unwritten: Mutex<RangeSet>,
}

fn range(address: u64, bytes: usize) -> Range<u64> {
    address..address + bytes as u64
}

impl AllocationTable {
    pub fn add(&self, address: u64, bytes: usize, host_can_write: bool) {
        lock(&self.allocations).insert(range(address, bytes));
        if !host_can_write {
            lock(&self.unwritten).insert(range(address, bytes));
        }
    }

    pub fn remove(&self, address: u64, bytes: usize) {
        lock(&self.allocations).remove(range(address, bytes));
        self.write(address, bytes);
    }

    pub fn write(&self, address: u64, bytes: usize) {
        lock(&self.unwritten).remove(range(address, bytes));
    }

    pub(super) fn allocation_around(&self, address: u64) -> Option<Range<u64>> {
        lock(&self.allocations).around(address)
    }

    pub(super) fn region(&self, name: RegionName, bytes: Range<u64>, is_writable: bool) -> ShadowRegion {
        let mut unwritten = RangeSet::default();
        lock(&self.unwritten).within(bytes.clone()).into_iter().for_each(|gap| unwritten.insert(gap));
        ShadowRegion::new(name, bytes, is_writable, Some(unwritten))
    }

    /// Takes in what a launch wrote.
    pub(super) fn update(&self, region: &ShadowRegion) {
        let written = region.newly_written();
        let mut unwritten = lock(&self.unwritten);
        written.into_iter().for_each(|range| unwritten.remove(range));
    }
}
