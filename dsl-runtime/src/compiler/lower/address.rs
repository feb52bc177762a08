//! Gives each variable a stable address, in a kernel that observes addresses.
//!
//! An immutable variable is kept as IR values, and each borrow copies it to a new slot. That leaves the passes most
//! free, but two references to it then differ. So where a kernel compares pointers or casts them to integers, each
//! variable gets one slot, to which every borrow writes it. Reads still use the IR values, so constants still fold.

use rustc_hash::{FxHashMap, FxHashSet};

use super::value::{Address, Data, Origin, Val};
use super::{Flow, Lowering};
use crate::compiler::analysis::Addresses;
use crate::compiler::ir::{Constant, Function, Op, Root, Space, Type, Value};
use crate::compiler::layout::Ty;
use crate::tree::{Datum, Evaluated};

/// Where a value that is not in memory lies when it is borrowed.
#[derive(Clone, Copy)]
pub(super) struct Home {
    /// The address of the whole variable, which is visible throughout the function.
    start: Address,
    offset: u64,
    /// Whether it is read-only data, which always holds the value.
    is_static: bool,
}

impl Home {
    pub fn of_field(self, offset: u64) -> Self {
        Self { offset: self.offset + offset, ..self }
    }
}

/// What the whole kernel has in the way of stable addresses.
#[derive(Default)]
pub(super) struct Homes {
    /// The data of constants and statics, by their addresses on the host and their values.
    statics: FxHashMap<(usize, Datum), Constant>,
    /// Whether any function so far observes a stable address.
    pub is_any_seen: bool,
}

/// What one function does with addresses.
#[derive(Default)]
pub(super) struct FunctionHomes {
    /// The allocations that are stable addresses.
    roots: FxHashSet<Root>,
    /// The pointers that the function compares, or makes numbers of.
    pub seen: Vec<Value>,
}

impl Homes {
    /// Returns whether a finished function may see the address of a variable, and not only those of buffers and
    /// shared memory.
    pub fn survey(&mut self, function: &Function, uses: &FunctionHomes) -> bool {
        if uses.seen.is_empty() {
            return false;
        }
        let addresses = Addresses::of(function);
        let pointers = uses.seen.iter().filter(|&&pointer| function.known(pointer).is_none());
        let roots: Vec<Root> = pointers.flat_map(|&pointer| addresses.roots(pointer)).copied().collect();
        self.is_any_seen |= roots.iter().any(|root| uses.roots.contains(root));
        roots.iter().any(|&root| !matches!(function.space_of(root), Space::Global | Space::Shared))
    }
}

impl Lowering {
    pub(super) fn keeps_addresses(&self) -> bool {
        self.hindsight.sees_addresses && !self.is_in_library()
    }

    /// Whether a number that is made of a pointer here gets to the user's code.
    pub(super) fn shows_addresses(&self) -> bool {
        let is_called_by_user = || self.current > 0 && !self.frames[self.current - 1].body.tree.is_library();
        !self.is_in_library() || self.frame().body.name() == "addr" && is_called_by_user()
    }

    /// A new variable that holds `value` and never changes.
    pub(super) fn fixed_variable(&mut self, value: Val) -> Val {
        let variable = match value.data {
            Data::Memory(_) if self.keeps_addresses() => self.changeable(&value),
            _ => self.with_home(value),
        };
        Val { origin: Origin::Fixed, ..variable }
    }

    /// Gives a place a stable address, if it needs one and has none.
    pub(super) fn with_home(&mut self, place: Val) -> Val {
        if !self.keeps_addresses() || place.home.is_some() || matches!(place.data, Data::Memory(_)) {
            return place;
        }
        let start = self.new_slot(place.ty.size, place.ty.align);
        self.per_function.addresses.roots.extend(self.b.function.allocation(start.pointer));
        Val { home: Some(Home { start, offset: 0, is_static: false }), ..place }
    }

    /// Writes a place's value to its stable address, and gives that address.
    pub(super) fn at_home(&mut self, place: &Val, home: Home) -> Address {
        let address = self.offset(home.start, home.offset);
        if !home.is_static {
            self.write(address, place);
        }
        address
    }

    /// A constant or a static. Two that lie apart on the host do so in a kernel that can tell.
    pub(super) fn host_place(&mut self, ty: &Ty, Evaluated { value, address }: Evaluated) -> Flow<Val> {
        if !self.keeps_addresses() {
            return self.constant(ty, &value);
        }
        let key = (address, value.clone());
        let constant = match self.homes.statics.get(&key) {
            Some(&constant) => constant,
            None => {
                let constant = self.stored_apart(ty, &value, self.homes.statics.len())?;
                self.homes.statics.insert(key, constant);
                constant
            }
        };
        self.per_function.addresses.roots.insert(Root::Constant(constant));
        let pointer = self.in_prologue(|this| this.b.value(Op::ConstantAddress(constant), Type::Ptr));
        let start = Address { pointer, align: ty.align, len: None };
        if ty.leaves.is_none() {
            return Ok(Val::memory(ty.clone(), start, Origin::Fixed));
        }
        Ok(Val { home: Some(Home { start, offset: 0, is_static: true }), ..self.constant(ty, &value)? })
    }
}
