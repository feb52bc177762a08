//! The adjoints or the tangents of a tape's allocations, during one pass.
//!
//! One that is zero has no memory. A seed is read where it is, and copied only if something must change it.

use std::collections::BTreeSet;

use super::floats::Adder;
use super::saved::Bytes;
use super::step::{Allocations, Place};
use crate::device::Stream;
use crate::error::Result;
use crate::tree::Describe;

pub(super) struct Shadows {
    pub stream: Stream,
    list: Vec<Shadow>,
    /// The kernels that have added to them.
    pub adders: BTreeSet<Adder>,
}

struct Shadow {
    /// What its memory stands for.
    hull: Place,
    memory: Option<Bytes>,
    /// Whether that memory is the program's.
    is_borrowed: bool,
}

impl Shadows {
    /// All are zero. They also cover the places that will be seeded.
    pub fn new(stream: &Stream, allocations: &Allocations, seeded: impl Iterator<Item = Place>) -> Self {
        let mut list: Vec<_> = allocations
            .list
            .iter()
            .map(|it| Shadow { hull: it.hull, memory: None, is_borrowed: false })
            .collect();
        for place in seeded {
            list[place.allocation].hull = list[place.allocation].hull.hull(place);
        }
        Self { stream: stream.clone(), list, adders: BTreeSet::new() }
    }

    pub fn is_zero(&self, place: Place) -> bool {
        self.list[place.allocation].memory.is_none()
    }

    /// Whether a place is all that has a shadow in its allocation.
    pub fn is_whole(&self, place: Place) -> bool {
        self.list[place.allocation].hull == place
    }

    /// The part of a place that has a shadow, with that shadow, unless it is zero.
    pub fn existing(&self, place: Place) -> Option<(Place, Bytes)> {
        let shadow = &self.list[place.allocation];
        let common = place.common(shadow.hull);
        let memory = shadow.memory.as_ref().filter(|_| common.start < common.end)?;
        Some((common, shadow.hull.part_for(memory, common)))
    }

    pub fn readable(&mut self, place: Place) -> Result<Bytes> {
        let shadow = &mut self.list[place.allocation];
        let memory = match &shadow.memory {
            Some(memory) => memory,
            None => shadow.memory.insert(Bytes::zeros(&self.stream, shadow.hull.bytes())?),
        };
        Ok(shadow.hull.part_for(memory, place))
    }

    pub fn writable(&mut self, place: Place) -> Result<Bytes> {
        self.own(place.allocation)?;
        self.readable(place)
    }

    /// Copies a seed.
    pub fn own(&mut self, allocation: usize) -> Result<()> {
        let shadow = &mut self.list[allocation];
        if let Some(seed) = shadow.memory.as_ref().filter(|_| shadow.is_borrowed) {
            let copy = Bytes::uninit(&self.stream, seed.len())?;
            copy.copy_from(&self.stream, seed)?;
            shadow.memory = Some(copy);
            shadow.is_borrowed = false;
        }
        Ok(())
    }

    pub fn forget(&mut self, allocation: usize) {
        self.list[allocation].memory = None;
        self.list[allocation].is_borrowed = false;
    }

    pub fn clear(&mut self, place: Place) -> Result<()> {
        if place.contains(self.list[place.allocation].hull) {
            self.forget(place.allocation);
        } else if !self.is_zero(place) {
            self.writable(place)?.fill(&self.stream, &[0])?;
        }
        Ok(())
    }

    /// Has a place hold what `memory` does. It is taken over if it can be, and then never written if it `is_borrowed`.
    pub fn assign(&mut self, place: Place, memory: Bytes, is_borrowed: bool) -> Result<()> {
        if !self.is_whole(place) {
            return self.writable(place)?.copy_from(&self.stream, &memory);
        }
        self.list[place.allocation] = Shadow { hull: place, memory: Some(memory), is_borrowed };
        Ok(())
    }

    /// The same, but adds to what the place holds.
    pub fn add(&mut self, place: Place, memory: Bytes, is_borrowed: bool, describe: Describe) -> Result<()> {
        if self.is_zero(place) {
            return self.assign(place, memory, is_borrowed);
        }
        let to = self.writable(place)?;
        let adder = Adder::add(&self.stream, describe, &memory, &to)?;
        self.adders.extend(adder);
        Ok(())
    }

    /// Clears a place, and gives what it held and whether that is borrowed.
    pub fn take(&mut self, place: Place) -> Result<(Bytes, bool)> {
        let mut memory = self.readable(place)?;
        let is_borrowed = self.list[place.allocation].is_borrowed;
        if !self.is_whole(place) && !is_borrowed {
            let copy = Bytes::uninit(&self.stream, memory.len())?;
            copy.copy_from(&self.stream, &memory)?;
            memory = copy;
        }
        self.clear(place).map(|()| (memory, is_borrowed))
    }
}
