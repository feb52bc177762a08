//! What a copy is made unreachable with, where its crate forbids `unreachable_code`. None of it is ever called.

use crate::tree::{Call, Never, Slot, slot};

pub const fn value_of<T>(_slot: Slot<T>) -> T {
    panic!("twins are never called")
}

pub const fn is_never(_slot: Slot<Never>) {}

impl<R, C> Slot<Call<R, C, ()>> {
    /// As [`Self::call`], but it returns even if the callee does not.
    pub fn result_slot<M, L>(self, _call: Call<R, C, M, L>) -> Slot<R> {
        slot()
    }
}
