//! Reading, writing and borrowing places, and the slots that hold them.
//!
//! A value is put in memory only when something needs its address, or may change it.

use super::value::{Address, Data, Origin, RustValue};
use super::{Flow, Lowering};
use crate::compiler::ir::{Extent, Op, Type, Value};
use crate::compiler::layout::{Kind, Layout};

/// A smaller slot is not worth an instruction that says where its life starts.
const LEAST_REUSED_BYTES: u64 = 32;

/// Whether it is made of a few scalars, each with a place of its own.
///
/// A kernel with tiles moves such a value scalar by scalar. A `Copy` would keep it in memory, where the passes cannot
/// see that a block's threads agree on it.
fn is_small_and_plain(ty: &Layout) -> bool {
    const MOST_BYTES: u64 = 1024;
    const MOST_ELEMENTS: u64 = 8;
    match &ty.kind {
        _ if ty.leaves.is_some() => true,
        Kind::Array(element, ..=MOST_ELEMENTS) => ty.size <= MOST_BYTES && is_small_and_plain(element),
        // A `MaybeUninit` has no fields.
        Kind::Record(_, fields) if !fields.is_empty() => {
            ty.size <= MOST_BYTES && fields.iter().all(|field| is_small_and_plain(&field.ty))
        }
        _ => false,
    }
}

impl Lowering {
    /// New memory, which holds nothing each time that control gets here.
    pub(super) fn new_slot(&mut self, bytes: u64, align: u64) -> Address {
        let slot = self.builder.new_slot(Extent { bytes: bytes.max(1), align });
        let pointer = self.in_prologue(|this| this.builder.value(Op::SlotAddress(slot), Type::Ptr));
        if bytes >= LEAST_REUSED_BYTES {
            self.builder.effect(Op::LifetimeStart(pointer));
        }
        Address { pointer, align, len: None }
    }

    /// `bytes` past an address.
    pub(super) fn offset(&mut self, address: Address, bytes: u64) -> Address {
        if bytes == 0 {
            return Address { len: None, ..address };
        }
        let pointer = self.builder.offset(address.pointer, bytes);
        Address { pointer, align: address.align.min(1 << bytes.trailing_zeros()), len: None }
    }

    pub(super) fn load(&mut self, address: Address, offset: u64, ty: Type) -> Value {
        let Address { pointer, align, .. } = self.offset(address, offset);
        self.builder.value(Op::Load { address: pointer, align }, ty)
    }

    pub(super) fn store(&mut self, address: Address, offset: u64, value: Value) {
        let Address { pointer, align, .. } = self.offset(address, offset);
        self.builder.effect(Op::Store { address: pointer, value, align });
    }

    /// The leaves of a type that has them.
    pub(super) fn leaves(&mut self, value: &RustValue) -> Vec<Value> {
        match value.data {
            Data::Leaves(ref leaf_values) => leaf_values.clone(),
            Data::Memory(address) => {
                // A part of a literal must stay known, as it may be a part of a promoted constant in turn.
                let address = self.promoted_address(value).unwrap_or(address);
                value.ty.leaves.iter().flatten().map(|&(offset, ty)| self.load(address, offset, ty)).collect()
            }
        }
    }

    /// The first leaf: all of a scalar, or a pointer's address.
    pub(super) fn scalar(&mut self, value: &RustValue) -> Flow<Value> {
        match self.leaves(value).first() {
            Some(&first) => Ok(first),
            None => self.bug(format!("{:?} is no scalar", value.ty)),
        }
    }

    /// What a place holds now. Later writes to the place do not change it.
    pub(super) fn read(&mut self, place: RustValue) -> RustValue {
        if place.ty.leaves.is_some() {
            return RustValue::from_leaves(place.ty.clone(), self.leaves(&place));
        }
        match place.origin {
            Origin::Variable => RustValue::in_memory(place.ty.clone(), self.spill(&place), Origin::Temporary),
            Origin::Snapshot | Origin::Spliced => RustValue { origin: Origin::Immutable, ..place },
            Origin::Temporary | Origin::Immutable => place,
        }
    }

    pub(super) fn write(&mut self, to: Address, value: &RustValue) {
        match (&value.data, &value.ty.leaves) {
            (_, Some(leaves)) => {
                for (&(offset, _), part) in leaves.iter().zip(self.leaves(value)) {
                    self.store(to, offset, part);
                }
            }
            (&Data::Memory(from), None) if self.copies_by_fields(&value.ty) => {
                // Nothing in a copy diverges or is refused.
                let _ = self.copy_fields(to, from, &value.ty);
            }
            // Coordinates such as `[row, col]`. The passes would lose their ranges in a `Copy`.
            (&Data::Memory(from), None)
                if let Kind::Array(element, len @ 1..=4) = &value.ty.kind
                    && element.as_scalar() == Some(Type::I64) =>
            {
                let scalars: Vec<_> = (0..*len).map(|index| (8 * index, Type::I64)).collect();
                let values = self.load_scalars(from, &scalars);
                self.store_scalars(to, &scalars, &values);
            }
            (&Data::Memory(from), None) if self.feedback.calls.has_tiles && is_small_and_plain(&value.ty) => {
                let scalars = self.scalar_fields(&value.ty).unwrap_or_default();
                let values = self.load_scalars(from, &scalars);
                self.store_scalars(to, &scalars, &values);
            }
            (Data::Memory(from), None) if value.ty.size > 0 => {
                let align = to.align.min(from.align);
                self.builder.effect(Op::Copy {
                    to: to.pointer,
                    from: from.pointer,
                    bytes: value.ty.size,
                    align,
                });
            }
            _ => {}
        }
    }

    /// Copies a value to new memory.
    pub(super) fn spill(&mut self, value: &RustValue) -> Address {
        let address = self.new_slot(value.ty.size, value.ty.align);
        self.write(address, value);
        address
    }

    /// An address at which a place can be read.
    pub(super) fn address(&mut self, place: &RustValue) -> Address {
        match (&place.data, place.stable_address) {
            (Data::Memory(address), _) => *address,
            (Data::Leaves(_), Some(stable_address)) => self.write_to_stable_address(place, stable_address),
            (Data::Leaves(_), None) => self.spill(place),
        }
    }

    /// The place itself if it may be changed, and otherwise a new one with its value.
    pub(super) fn mutable_place(&mut self, place: &RustValue) -> RustValue {
        let address = match (&place.data, place.origin) {
            (Data::Memory(address), Origin::Variable | Origin::Temporary) => *address,
            _ => self.spill(place),
        };
        RustValue::in_memory(place.ty.clone(), address, Origin::Variable)
    }

    pub(super) fn address_mut(&mut self, place: &RustValue) -> Flow<Address> {
        if place.origin == Origin::Snapshot {
            return self
                .refuse("a closure changes a captured reference through a method: assign to it instead");
        }
        if place.origin == Origin::Spliced {
            return self.refuse("this changes a splice, which must then be a symbol that is declared `mut`");
        }
        let place = self.mutable_place(place);
        Ok(self.address(&place))
    }

    pub(super) fn borrow(&mut self, place: &RustValue, mutable: bool) -> Flow<RustValue> {
        let address = if mutable {
            self.address_mut(place)?
        } else if let Some(address) = self.promoted_address(place) {
            address
        } else {
            self.address(place)
        };
        Ok(RustValue::reference(place.ty.clone(), address, mutable))
    }
}
