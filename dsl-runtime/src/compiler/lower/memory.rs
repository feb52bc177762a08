//! Reading, writing and borrowing places, and the slots that hold them.
//!
//! A value is put in memory only when something needs its address, or may change it.

use super::value::{Address, Data, Origin, Val};
use super::{Flow, Lowering};
use crate::compiler::ir::{Extent, Op, Type, Value};
use crate::compiler::layout::Kind;

/// A smaller slot is not worth an instruction that says where its life starts.
const LEAST_REUSED_BYTES: u64 = 32;

impl Lowering {
    /// New memory, which holds nothing each time that control gets here.
    pub(super) fn new_slot(&mut self, bytes: u64, align: u64) -> Address {
        let slot = self.b.new_slot(Extent { bytes: bytes.max(1), align });
        let pointer = self.in_prologue(|this| this.b.value(Op::SlotAddress(slot), Type::Ptr));
        if bytes >= LEAST_REUSED_BYTES {
            self.b.effect(Op::LifetimeStart(pointer));
        }
        Address { pointer, align, len: None }
    }

    /// `bytes` past an address.
    pub(super) fn offset(&mut self, address: Address, bytes: u64) -> Address {
        if bytes == 0 {
            return Address { len: None, ..address };
        }
        let pointer = self.b.offset(address.pointer, bytes);
        Address { pointer, align: address.align.min(1 << bytes.trailing_zeros()), len: None }
    }

    pub(super) fn load(&mut self, address: Address, offset: u64, ty: Type) -> Value {
        let Address { pointer, align, .. } = self.offset(address, offset);
        self.b.value(Op::Load { address: pointer, align }, ty)
    }

    pub(super) fn store(&mut self, address: Address, offset: u64, value: Value) {
        let Address { pointer, align, .. } = self.offset(address, offset);
        self.b.effect(Op::Store { address: pointer, value, align });
    }

    /// The leaves of a type that has them.
    pub(super) fn leaves(&mut self, val: &Val) -> Vec<Value> {
        match val.data {
            Data::Parts(ref parts) => parts.clone(),
            Data::Memory(address) => {
                val.ty.leaves.iter().flatten().map(|&(offset, ty)| self.load(address, offset, ty)).collect()
            }
        }
    }

    /// The first leaf: all of a scalar, or a pointer's address.
    pub(super) fn scalar(&mut self, val: &Val) -> Flow<Value> {
        match self.leaves(val).first() {
            Some(&first) => Ok(first),
            None => self.bug(format!("{:?} is no scalar", val.ty)),
        }
    }

    /// What a place holds now. Later writes to the place do not change it.
    pub(super) fn read(&mut self, place: Val) -> Val {
        if place.ty.leaves.is_some() {
            return Val::parts(place.ty.clone(), self.leaves(&place));
        }
        match place.origin {
            Origin::Variable => Val::memory(place.ty.clone(), self.spill(&place), Origin::Temporary),
            Origin::Snapshot | Origin::Spliced => Val { origin: Origin::Fixed, ..place },
            Origin::Temporary | Origin::Fixed => place,
        }
    }

    pub(super) fn write(&mut self, to: Address, val: &Val) {
        match (&val.data, &val.ty.leaves) {
            (_, Some(leaves)) => {
                for (&(offset, _), part) in leaves.iter().zip(self.leaves(val)) {
                    self.store(to, offset, part);
                }
            }
            // Coordinates such as `[row, col]`. The passes would lose their ranges in a `Copy`.
            (&Data::Memory(from), None)
                if let Kind::Array(element, len @ 1..=4) = &val.ty.kind
                    && element.as_scalar() == Some(Type::I64) =>
            {
                let cells: Vec<_> = (0..*len).map(|index| (8 * index, Type::I64)).collect();
                let values = self.load_cells(from, &cells);
                self.store_cells(to, &cells, &values);
            }
            (Data::Memory(from), None) if val.ty.size > 0 => {
                let align = to.align.min(from.align);
                self.b.effect(Op::Copy { to: to.pointer, from: from.pointer, bytes: val.ty.size, align });
            }
            _ => {}
        }
    }

    /// Copies a value to new memory.
    pub(super) fn spill(&mut self, val: &Val) -> Address {
        let address = self.new_slot(val.ty.size, val.ty.align);
        self.write(address, val);
        address
    }

    /// An address at which a place can be read.
    pub(super) fn address(&mut self, place: &Val) -> Address {
        match (&place.data, place.home) {
            (Data::Memory(address), _) => *address,
            (Data::Parts(_), Some(home)) => self.at_home(place, home),
            (Data::Parts(_), None) => self.spill(place),
        }
    }

    /// The place itself if it may be changed, and otherwise a new one with its value.
    pub(super) fn changeable(&mut self, place: &Val) -> Val {
        let address = match (&place.data, place.origin) {
            (Data::Memory(address), Origin::Variable | Origin::Temporary) => *address,
            _ => self.spill(place),
        };
        Val::memory(place.ty.clone(), address, Origin::Variable)
    }

    pub(super) fn address_mut(&mut self, place: &Val) -> Flow<Address> {
        if place.origin == Origin::Snapshot {
            return self
                .refuse("a closure changes a captured reference through a method: assign to it instead");
        }
        if place.origin == Origin::Spliced {
            return self.refuse("this changes a splice, which must then be a symbol that is declared `mut`");
        }
        let place = self.changeable(place);
        Ok(self.address(&place))
    }

    pub(super) fn borrow(&mut self, place: &Val, mutable: bool) -> Flow<Val> {
        let address = if mutable {
            self.address_mut(place)?
        } else if let Some(address) = self.promoted(place) {
            address
        } else {
            self.address(place)
        };
        Ok(Val::reference(place.ty.clone(), address, mutable))
    }
}
