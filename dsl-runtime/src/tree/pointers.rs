//! The pointers at the start of a type, which tell the lowering what coercion rustc gave a value.
//!
//! A coercion keeps the innermost type, so nothing more is needed. They are read from the type's description. But the
//! value may be a closure, which has none, so method lookup chooses: it takes [`HasDescription`] where that may apply, and
//! otherwise borrows once more to find [`HasNoDescription`].

use super::{Describe, DeviceType, Fact, Shape, Slot, slot};

#[derive(Clone, Copy)]
pub struct Pointers {
    /// How many references and raw pointers lead to the innermost type.
    pub(crate) count: usize,
    pub(crate) first_is_raw: bool,
    pub(crate) first_points_at_slice: bool,
}

impl Pointers {
    const NONE: Self = Self { count: 0, first_is_raw: false, first_points_at_slice: false };

    fn of(describe: Describe) -> Self {
        let Shape::Pointer { to, raw, .. } = describe().shape else { return Self::NONE };
        Self {
            count: 1 + Self::of(to).count,
            first_is_raw: raw,
            first_points_at_slice: matches!(to().shape, Shape::Slice(_)),
        }
    }
}

/// What the lookup answers with.
pub trait PointerSource {
    fn pointers() -> Pointers;
}

impl<T: DeviceType> PointerSource for Slot<T> {
    fn pointers() -> Pointers {
        Pointers::of(T::__describe)
    }
}

/// A closure, or a reference to one. It needs no coercion, as a call looks through any number of references.
pub struct Undescribed;

impl PointerSource for Undescribed {
    fn pointers() -> Pointers {
        Pointers::NONE
    }
}

pub trait HasDescription<T> {
    fn pointer_source(&self) -> Slot<T> {
        slot()
    }
}

impl<T: DeviceType> HasDescription<T> for Slot<T> {}

pub trait HasNoDescription {
    fn pointer_source(&self) -> Undescribed {
        Undescribed
    }
}

impl<T> HasNoDescription for &Slot<T> {}

impl<S: PointerSource> Slot<S> {
    pub const fn pointers(self) -> Fact {
        Fact::Pointers(S::pointers)
    }
}
