//! Borrowed constants, such as `&[1, 2]`, which Rust promotes to statics.
//!
//! Elsewhere the lowering puts them in slots, like any temporary. But a slot ends with the call of its function. So
//! in a called function, whatever is borrowed and wholly known is read-only data.

use super::Lowering;
use super::value::{Address, Data, Origin, RustValue};
use crate::compiler::ir::{Constant, ConstantData, Op, Type, Value};
use rustc_hash::FxHashMap;

/// A larger literal fits no thread's memory, so its kernel will be refused.
const MOST_BYTES: u64 = 1 << 20;

/// The contents of the slots that were filled with constants, by their addresses.
pub(super) type Literals = FxHashMap<Value, ConstantData>;

impl Lowering {
    /// Notes what a new array or record in memory holds: some values, each at its offset.
    pub(super) fn note_literal(
        &mut self,
        whole: &RustValue,
        parts: impl IntoIterator<Item = (u64, RustValue)>,
    ) {
        self.note_tagged_literal(whole, None, parts);
    }

    /// The same, with an enum's tag. Gives `None`, and notes nothing, if any part is not a constant.
    pub(super) fn note_tagged_literal(
        &mut self,
        whole: &RustValue,
        tag: Option<Value>,
        parts: impl IntoIterator<Item = (u64, RustValue)>,
    ) -> Option<()> {
        let Data::Memory(address) = whole.data else { return None };
        if self.per_function.literals.is_none() || whole.ty.size > MOST_BYTES {
            return None;
        }
        let mut data = blank(whole);
        if let Some(tag) = tag {
            self.put_scalar(&mut data, 0, tag)?;
        }
        for (offset, part) in parts {
            self.put_value(&mut data, offset, &part)?;
        }
        self.per_function.literals.as_mut()?.insert(address.pointer, data);
        Some(())
    }

    /// The address of read-only data with the value of a place, if that is needed and the value is known.
    pub(super) fn promoted_address(&mut self, place: &RustValue) -> Option<Address> {
        let literals = self.per_function.literals.as_ref()?;
        // A kernel that looks at addresses must find each variable at its own.
        if place.origin == Origin::Variable
            || self.needs_stable_addresses() && place.origin != Origin::Temporary
        {
            return None;
        }
        let (data, offset, len) = match place.data {
            Data::Memory(address) => {
                let (start, offset) = self.builder.function.split_address(address.pointer);
                (literals.get(&start)?.clone(), offset, address.len)
            }
            Data::Leaves(_) => {
                let mut data = blank(place);
                self.put_value(&mut data, 0, place)?;
                (data, 0, None)
            }
        };
        let constant = self.intern_sorted(data);
        let start = self.builder.value(Op::ConstantAddress(constant), Type::Ptr);
        Some(Address { pointer: self.builder.offset(start, offset), align: place.ty.align, len })
    }

    /// The remainder of two constant floats, if that is needed. The library's function for it would not fold.
    pub(super) fn promotable_remainder(&mut self, left: &RustValue, right: &RustValue) -> Option<RustValue> {
        self.per_function.literals.as_ref()?;
        let ty = left.ty.as_scalar().filter(|&ty| right.ty.as_scalar() == Some(ty))?;
        let dividend = self.leaves(left)[0];
        let divisor = self.leaves(right)[0];
        let (a, b) = self.builder.known(dividend).zip(self.builder.known(divisor))?;
        let bits = match ty {
            Type::F32 => (f32::from_bits(a as u32) % f32::from_bits(b as u32)).to_bits().into(),
            Type::F64 => (f64::from_bits(a as u64) % f64::from_bits(b as u64)).to_bits().into(),
            _ => return None,
        };
        Some(RustValue::from_leaves(left.ty.clone(), vec![self.builder.constant(bits, ty)]))
    }

    fn intern_sorted(&mut self, mut data: ConstantData) -> Constant {
        data.addresses.sort_unstable();
        self.intern(data)
    }

    fn put_value(&mut self, data: &mut ConstantData, at: u64, value: &RustValue) -> Option<()> {
        match &value.data {
            Data::Leaves(parts) => {
                for (&(offset, _), &part) in value.ty.leaves.as_ref()?.iter().zip(parts) {
                    self.put_scalar(data, at + offset, part)?;
                }
                Some(())
            }
            Data::Memory(_) if value.origin == Origin::Variable => None,
            Data::Memory(address) => {
                let (start, offset) = self.builder.function.split_address(address.pointer);
                let source = match self.builder.function[start].op {
                    Op::ConstantAddress(constant) => {
                        &self.builder.function.globals.constants[constant.index()]
                    }
                    _ => self.per_function.literals.as_ref()?.get(&start)?,
                };
                copy_part(data, at, source, offset, value.ty.size)
            }
        }
    }

    fn put_scalar(&mut self, data: &mut ConstantData, at: u64, value: Value) -> Option<()> {
        let bytes = self.builder.function.type_of(value).bytes() as usize;
        if let Some(bits) = self.builder.known(value) {
            data.bytes[at as usize..][..bytes].copy_from_slice(&bits.to_le_bytes()[..bytes]);
            return Some(());
        }
        let (start, offset) = self.builder.function.split_address(value);
        let Op::ConstantAddress(target) = self.builder.function[start].op else { return None };
        data.bytes[at as usize..][..8].copy_from_slice(&offset.to_le_bytes());
        data.addresses.push((at, target));
        Some(())
    }
}

fn blank(value: &RustValue) -> ConstantData {
    ConstantData { bytes: vec![0; value.ty.size as usize], align: value.ty.align, addresses: Vec::new() }
}

fn copy_part(data: &mut ConstantData, at: u64, source: &ConstantData, from: u64, bytes: u64) -> Option<()> {
    let part = source.bytes.get(from as usize..)?.get(..bytes as usize)?;
    data.bytes[at as usize..][..part.len()].copy_from_slice(part);
    let within = source.addresses.iter().filter(|&&(offset, _)| (from..from + bytes).contains(&offset));
    data.addresses.extend(within.map(|&(offset, target)| (offset - from + at, target)));
    Some(())
}
