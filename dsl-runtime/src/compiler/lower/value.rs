//! Values and places, and moving data between them.

use super::address::Home;
use super::{Flow, Lowering};
use crate::compiler::ir::{Extent, Op, Type, Value};
use crate::compiler::layout::{Kind, Layout, Ty};
use crate::tree::Pointers;

/// A smaller slot is not worth an instruction that says where its life starts.
const LEAST_REUSED_BYTES: u64 = 32;

/// A value, or a place that holds one.
#[derive(Clone)]
pub(super) struct Val {
    pub ty: Ty,
    pub data: Data,
    pub origin: Origin,
    pub home: Option<Home>,
}

#[derive(Clone)]
pub(super) enum Data {
    /// One for each of the type's leaves.
    Parts(Vec<Value>),
    Memory(Address),
}

#[derive(Clone, Copy)]
pub(super) struct Address {
    pub pointer: Value,
    pub align: u64,
    /// A slice's.
    pub len: Option<Value>,
}

/// Who else can see the data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// Nobody: whoever takes it may keep and change it.
    Temporary,
    /// Others may, but it never changes.
    Fixed,
    /// A closure's copy of a variable that it seemed only to read.
    Snapshot,
    /// What a splice gave. rustc lets a quote change it, but it is no variable.
    Spliced,
    /// Memory that can change.
    Variable,
}

impl Val {
    pub fn parts(ty: Ty, parts: Vec<Value>) -> Self {
        Self { ty, data: Data::Parts(parts), origin: Origin::Temporary, home: None }
    }

    pub fn memory(ty: Ty, address: Address, origin: Origin) -> Self {
        Self { ty, data: Data::Memory(address), origin, home: None }
    }

    pub fn reference(to: Ty, address: Address, mutable: bool) -> Self {
        Self::parts(
            Layout::pointer(to, mutable, false),
            [address.pointer].into_iter().chain(address.len).collect(),
        )
    }

    /// The same data, which now has more than one reader.
    pub fn shared(self) -> Self {
        Self { origin: if self.origin == Origin::Temporary { Origin::Fixed } else { self.origin }, ..self }
    }
}

impl Lowering {
    pub(super) fn unit(&self) -> Val {
        Val::parts(self.unit.clone(), Vec::new())
    }

    pub(super) fn truth(&self, value: Value) -> Val {
        Val::parts(self.bool.clone(), vec![value])
    }

    pub(super) fn index_constant(&mut self, value: u64) -> Value {
        self.b.constant(value.into(), Type::I64)
    }

    /// Builds values that are visible everywhere.
    pub(super) fn in_prologue<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let block = std::mem::replace(&mut self.b.block, self.prologue);
        let built = build(self);
        self.b.block = block;
        built
    }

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
        self.leaves(val).first().copied().map_or_else(|| self.bug(format!("{:?} is no scalar", val.ty)), Ok)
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
        let address = match mutable {
            true => self.address_mut(place)?,
            false => self.promoted(place).unwrap_or_else(|| self.address(place)),
        };
        Ok(Val::reference(place.ty.clone(), address, mutable))
    }

    /// Applies Rust's implicit coercions.
    pub(super) fn coerce(&mut self, val: Val, target: &Ty) -> Flow<Val> {
        if val.ty.same(target) {
            return Ok(Val { ty: target.clone(), ..val });
        }
        if val.ty.has_closures && target.has_closures && val.ty.referent().is_none() {
            return self.refuse("one value cannot be either of two closures: call each in its own branch");
        }
        let (true, Kind::Pointer { to, .. }) = (coerces(&val.ty, target), &target.kind) else {
            return self.refuse(format!(
                "kernels do not run `Deref`, so a `{:?}` cannot be used as a `{target:?}`",
                val.ty
            ));
        };
        let mut place = self.deref(&val)?;
        while !place.ty.same(to) && !place.ty.unsizes_to(to) {
            place = self.deref(&place)?;
        }
        let len = if matches!(to.kind, Kind::Slice(_)) { Some(self.len(&place)?) } else { None };
        Ok(Val::parts(target.clone(), [self.address(&place).pointer].into_iter().chain(len).collect()))
    }

    /// The same, to the type that has these pointers before the value's innermost type.
    pub(super) fn coerce_to_pointers(&mut self, val: Val, target: Pointers) -> Flow<Val> {
        let types = std::iter::successors(Some(&val.ty), |ty| match &ty.kind {
            Kind::Pointer { to, .. } => Some(to),
            _ => None,
        });
        let types: Vec<&Ty> = types.collect();
        if target.count == 0 || target.count >= types.len() {
            return Ok(val);
        }
        let pointee = types[types.len() - target.count];
        let to = match pointee.element() {
            Some(element) if target.first_points_at_slice => Layout::sequence(element.clone(), None),
            _ => pointee.clone(),
        };
        self.coerce(val, &Layout::pointer(to, true, target.first_is_raw))
    }
}

pub(super) fn coerces(from: &Layout, to: &Layout) -> bool {
    let (Kind::Pointer { to: pointee, .. }, Kind::Pointer { to: wanted, .. }) = (&from.kind, &to.kind) else {
        return from.same(to);
    };
    std::iter::successors(Some(pointee), |ty| ty.referent())
        .any(|ty| ty.same(wanted) || ty.unsizes_to(wanted))
}
