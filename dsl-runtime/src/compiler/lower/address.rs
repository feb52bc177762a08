//! Gives each variable a stable address, in a kernel that observes addresses.
//!
//! An immutable variable is kept as IR values, and each borrow copies it to a new slot. That leaves the passes most
//! free, but two references to it then differ. So where a kernel compares pointers or casts them to integers, each
//! variable gets one slot, to which every borrow writes it. Reads still use the IR values, so constants still fold.

use rustc_hash::{FxHashMap, FxHashSet};

use super::value::{Address, Data, Origin, RustValue};
use super::{Flow, Lowering};
use crate::compiler::analysis::Addresses;
use crate::compiler::ir::{Constant, Function, Op, Root, Space, Type, Value};
use crate::compiler::layout::Ty;
use crate::tree::{Datum, Evaluated};

/// Where a value that is not in memory lies when it is borrowed.
#[derive(Clone, Copy)]
pub(super) struct StableAddress {
    /// The address of the whole variable, which is visible throughout the function.
    start: Address,
    offset: u64,
    /// Whether it is read-only data, which always holds the value.
    is_static: bool,
}

impl StableAddress {
    pub fn of_field(self, offset: u64) -> Self {
        Self { offset: self.offset + offset, ..self }
    }
}

/// What all the functions of a kernel have in common.
#[derive(Default)]
pub(super) struct StableAddresses {
    /// The data of constants and statics, by their addresses on the host and their values.
    statics: FxHashMap<(usize, Datum), Constant>,
    /// Whether any function so far observes a stable address.
    pub is_any_observed: bool,
}

/// What one function does with addresses.
#[derive(Default)]
pub(super) struct AddressUses {
    /// The allocations that are stable addresses.
    roots: FxHashSet<Root>,
    /// The pointers that the function compares, or makes numbers of.
    pub observed_pointers: Vec<Value>,
}

impl StableAddresses {
    /// Notes what a finished function does with addresses. Returns whether it may observe that of a variable, and not
    /// only those of buffers and shared memory.
    pub fn record_function(&mut self, function: &Function, uses: &AddressUses) -> bool {
        if uses.observed_pointers.is_empty() {
            return false;
        }
        let addresses = Addresses::of(function);
        let pointers = uses.observed_pointers.iter().filter(|&&pointer| function.known(pointer).is_none());
        let roots: Vec<Root> = pointers.flat_map(|&pointer| addresses.roots(pointer)).copied().collect();
        self.is_any_observed |= roots.iter().any(|root| uses.roots.contains(root));
        roots.iter().any(|&root| !matches!(function.space_of(root), Space::Global | Space::Shared))
    }
}

impl Lowering {
    pub(super) fn needs_stable_addresses(&self) -> bool {
        self.feedback.observes_addresses && !self.is_in_library()
    }

    /// Whether a number that is made of a pointer here gets to the user's code.
    pub(super) fn exposes_addresses(&self) -> bool {
        let is_called_by_user = || self.current > 0 && !self.frames[self.current - 1].body.tree.is_library();
        !self.is_in_library() || self.frame().body.name() == "addr" && is_called_by_user()
    }

    /// A new variable that holds `value` and never changes.
    pub(super) fn immutable_variable(&mut self, value: RustValue) -> RustValue {
        let variable = match value.data {
            Data::Memory(_) if self.needs_stable_addresses() => self.mutable_place(&value),
            _ => self.with_stable_address(value),
        };
        RustValue { origin: Origin::Immutable, ..variable }
    }

    /// Gives a place a stable address, if it needs one and has none.
    pub(super) fn with_stable_address(&mut self, place: RustValue) -> RustValue {
        if !self.needs_stable_addresses()
            || place.stable_address.is_some()
            || matches!(place.data, Data::Memory(_))
        {
            return place;
        }
        let start = self.new_slot(place.ty.size, place.ty.align);
        self.per_function.addresses.roots.extend(self.builder.function.allocation(start.pointer));
        RustValue { stable_address: Some(StableAddress { start, offset: 0, is_static: false }), ..place }
    }

    /// Writes a place's value to its stable address, and gives that address.
    pub(super) fn write_to_stable_address(
        &mut self,
        place: &RustValue,
        stable_address: StableAddress,
    ) -> Address {
        let address = self.offset(stable_address.start, stable_address.offset);
        if !stable_address.is_static {
            self.write(address, place);
        }
        address
    }

    /// A constant or a static. Two that lie apart on the host do so in a kernel that can tell.
    pub(super) fn host_place(&mut self, ty: &Ty, Evaluated { value, address }: Evaluated) -> Flow<RustValue> {
        if !self.needs_stable_addresses() {
            return self.constant(ty, &value);
        }
        let key = (address, value.clone());
        let constant = match self.stable_addresses.statics.get(&key) {
            Some(&constant) => constant,
            None => {
                let constant =
                    self.distinct_constant_data(ty, &value, self.stable_addresses.statics.len())?;
                self.stable_addresses.statics.insert(key, constant);
                constant
            }
        };
        self.per_function.addresses.roots.insert(Root::Constant(constant));
        let pointer = self.in_prologue(|this| this.builder.value(Op::ConstantAddress(constant), Type::Ptr));
        let start = Address { pointer, align: ty.align, len: None };
        if ty.leaves.is_none() {
            return Ok(RustValue::in_memory(ty.clone(), start, Origin::Immutable));
        }
        let constant = self.constant(ty, &value)?;
        Ok(RustValue {
            stable_address: Some(StableAddress { start, offset: 0, is_static: true }),
            ..constant
        })
    }
}
