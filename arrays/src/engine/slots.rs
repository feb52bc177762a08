//! The engine's arrays. Within the engine, an `ArrayId` is an index into this table.

use crate::op::{ArrayId, Storage};
use terrane::{Error, ErrorKind, Result};

#[derive(Default)]
pub enum State {
    /// Not computed yet, or computed only inside the kernels that use it.
    #[default]
    Unstored,
    Stored(Storage),
    Failed(Error),
}

#[derive(Default)]
pub struct Slot {
    state: State,
    /// No operation that is yet to come names it.
    pub is_freed: bool,
    /// A step of the batch names it.
    pub is_in_batch: bool,
}

impl Slot {
    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn bytes(&self) -> usize {
        if let State::Stored(storage) = &self.state { storage.len() * storage.dtype().size() } else { 0 }
    }
}

#[derive(Default)]
pub struct Slots {
    slots: Vec<Slot>,
    vacant: Vec<ArrayId>,
    pub bytes: usize,
    pub peak_bytes: usize,
}

impl Slots {
    pub fn add(&mut self) -> ArrayId {
        self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(Slot::default());
            ArrayId(self.slots.len() as u64 - 1)
        })
    }

    /// Frees its memory, behind the work that is queued on it, and lets another array have its id.
    pub fn remove(&mut self, array: ArrayId) {
        self.replace(array, State::Unstored);
        self[array] = Slot::default();
        self.vacant.push(array);
    }

    pub fn replace(&mut self, array: ArrayId, state: State) -> State {
        self.bytes -= self[array].bytes();
        let old = std::mem::replace(&mut self[array].state, state);
        self.bytes += self[array].bytes();
        self.peak_bytes = self.peak_bytes.max(self.bytes);
        old
    }

    /// Its buffer, or its failure.
    pub fn storage(&self, array: ArrayId) -> Result<&Storage> {
        match &self[array].state {
            State::Stored(storage) => Ok(storage),
            State::Failed(error) => Err(error.clone()),
            State::Unstored => Err(Error::new(ErrorKind::Internal, "an array was read but never computed")),
        }
    }

    /// Takes its buffer out.
    pub fn take(&mut self, array: ArrayId) -> Result<Storage> {
        self.storage(array)?;
        match self.replace(array, State::Unstored) {
            State::Stored(storage) => Ok(storage),
            _ => unreachable!("it has a buffer"),
        }
    }
}

impl std::ops::Index<ArrayId> for Slots {
    type Output = Slot;

    fn index(&self, array: ArrayId) -> &Slot {
        &self.slots[array.0 as usize]
    }
}

impl std::ops::IndexMut<ArrayId> for Slots {
    fn index_mut(&mut self, array: ArrayId) -> &mut Slot {
        &mut self.slots[array.0 as usize]
    }
}
