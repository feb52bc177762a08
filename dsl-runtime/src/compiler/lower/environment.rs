//! How a closure in a quote reaches its symbols from within a recursive function.
//!
//! Such a closure captures nothing: it names symbols and inputs where they are, which may be in a caller. So a
//! function that takes closures also takes the address of an *environment*. As it is walked, it lists the caller's
//! values that it needs. The outermost call stores those there.

use super::value::{Address, Data, RustValue};
use super::{Flow, Lowering};
use crate::compiler::ir::{FunctionId, Type, Value};

/// The room for each value, which is that of the largest.
const ENTRY_BYTES: u64 = 16;

pub(super) struct Environment {
    /// The function that makes the outermost call, and whose values these are.
    pub owner: FunctionId,
    pub values: Vec<Value>,
}

impl Lowering {
    /// Stores the values of an environment that the current function owns, and gives its address.
    pub(super) fn fill_environment(&mut self, environment: &Environment) -> Value {
        let address = self.new_slot(ENTRY_BYTES * environment.values.len() as u64, ENTRY_BYTES);
        for (index, &value) in (0..).zip(&environment.values) {
            self.store(address, index * ENTRY_BYTES, value);
        }
        address.pointer
    }

    /// A place or value of the function `owner`, as the current function can name it.
    pub(super) fn import(&mut self, place: RustValue, owner: FunctionId) -> Flow<RustValue> {
        if owner == self.per_function.id {
            return Ok(place);
        }
        let is_reachable = self.environment.as_ref().is_some_and(|environment| environment.owner == owner);
        let can_import = is_reachable && place.stable_address.is_none() && self.can_pass(&place.ty);
        let Some(pointer) = self.per_function.environment_address.filter(|_| can_import) else {
            return self
                .refuse("this symbol cannot be reached from within the recursion: copy it into a variable");
        };
        let start = Address { pointer, align: ENTRY_BYTES, len: None };
        let data = match &place.data {
            Data::Leaves(leaf_values) => {
                let mut imported = Vec::new();
                for (&part, &(_, ty)) in leaf_values.iter().zip(place.ty.leaves.iter().flatten()) {
                    imported.push(self.import_value(start, part, ty));
                }
                Data::Leaves(imported)
            }
            Data::Memory(address) => Data::Memory(Address {
                pointer: self.import_value(start, address.pointer, Type::Ptr),
                align: address.align,
                len: address.len.map(|len| self.import_value(start, len, Type::I64)),
            }),
        };
        Ok(RustValue { data, ..place })
    }

    fn import_value(&mut self, start: Address, value: Value, ty: Type) -> Value {
        let mut index = 0;
        if let Some(Environment { values, .. }) = &mut self.environment {
            index = values.iter().position(|&known| known == value).unwrap_or(values.len());
            if index == values.len() {
                values.push(value);
            }
        }
        self.load(start, index as u64 * ENTRY_BYTES, ty)
    }
}
