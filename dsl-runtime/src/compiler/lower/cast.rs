//! Casts: Rust's `as`, and `transmute`.

use super::coerce::coerces;
use super::value::{Origin, RustValue};
use super::{Flow, Lowering};
use crate::compiler::ir::{Cast, Type, Value};
use crate::compiler::layout::{Kind, Ty};

impl Lowering {
    /// Rust's `as`.
    pub(super) fn cast(&mut self, value: RustValue, target: &Ty) -> Flow<RustValue> {
        let is_to_raw_pointer = matches!(target.kind, Kind::Pointer { raw: true, .. });
        if coerces(&value.ty, target) && !is_to_raw_pointer {
            return self.coerce(value, target);
        }
        let to = match (&target.kind, target.as_scalar()) {
            (Kind::Pointer { raw: true, .. }, _) => Type::Ptr,
            (_, Some(to)) => to,
            _ => return self.bug(format!("a cast from {:?} to {target:?}", value.ty)),
        };
        if to == Type::Ptr {
            self.note_pointer_cast(&value, target);
        }
        // Only a raw pointer is cast to a number. A reference is one that rustc would have coerced away.
        let value = if to == Type::Ptr { value } else { self.auto_deref(value)? };
        let result = if let Kind::Enum { .. } = value.ty.kind {
            self.discriminant(&value, to)?
        } else {
            let scalar = self.scalar(&value)?;
            self.convert(scalar, value.ty.is_signed(), to, target.is_signed())
        };
        Ok(RustValue::from_leaves(target.clone(), vec![result]))
    }

    fn convert(&mut self, value: Value, from_signed: bool, to: Type, to_signed: bool) -> Value {
        let from = self.builder.function.type_of(value);
        let cast = match (from, to) {
            _ if from == to => return value,
            (Type::Ptr, _) => {
                if self.exposes_addresses() {
                    self.per_function.addresses.observed_pointers.push(value);
                }
                let address = self.builder.cast(Cast::Bits, value, Type::I64);
                return self.resize(address, false, to);
            }
            (_, Type::Ptr) => {
                let address = self.resize(value, from_signed, Type::I64);
                return self.builder.cast(Cast::Bits, address, to);
            }
            (Type::Bool, _) if to.is_float() => {
                let byte = self.resize(value, false, Type::I8);
                return self.builder.cast(Cast::UnsignedToFloat, byte, to);
            }
            _ if from.is_float() && to.is_float() => Cast::FloatToFloat,
            _ if from.is_float() && to_signed => Cast::FloatToSigned,
            _ if from.is_float() => Cast::FloatToUnsigned,
            _ if to.is_float() && from_signed => Cast::SignedToFloat,
            _ if to.is_float() => Cast::UnsignedToFloat,
            _ => return self.resize(value, from_signed, to),
        };
        self.builder.cast(cast, value, to)
    }

    /// An integer or `bool` at another width.
    pub(super) fn resize(&mut self, value: Value, signed: bool, to: Type) -> Value {
        let cast = match self.builder.function.type_of(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => return value,
            std::cmp::Ordering::Greater => Cast::Truncate,
            std::cmp::Ordering::Less if signed => Cast::SignExtend,
            std::cmp::Ordering::Less => Cast::ZeroExtend,
        };
        self.builder.cast(cast, value, to)
    }

    pub(super) fn transmute(&mut self, value: &RustValue, ty: Ty) -> Flow<RustValue> {
        let is_pointer = |ty: &Ty| matches!(ty.kind, Kind::Pointer { .. });
        let from = value.ty.as_scalar();
        let to = ty.as_scalar();
        if value.ty.size != ty.size {
            return self.refuse(format!("`{:?}` and `{ty:?}` differ in size on a device", value.ty));
        }
        if is_pointer(&ty) {
            self.note_pointer_cast(value, &ty);
        }
        if is_pointer(&value.ty) && is_pointer(&ty) || from.is_some() && from == to {
            return Ok(RustValue::from_leaves(ty, self.leaves(value)));
        }
        if let Some(from) = from
            && let Some(to) = to
            && from.is_float() != to.is_float()
        {
            let bits = self.scalar(value)?;
            return Ok(RustValue::from_leaves(ty, vec![self.builder.cast(Cast::Bits, bits, to)]));
        }
        if !(value.ty.portable || is_pointer(&value.ty)) || !(ty.portable || is_pointer(&ty)) {
            return self.refuse(format!(
                "`{:?}` or `{ty:?}` is laid out otherwise on a device than on the host",
                value.ty
            ));
        }
        if !is_pointer(&value.ty)
            && !is_pointer(&ty)
            && (self.copies_by_fields(&value.ty) || self.copies_by_fields(&ty))
        {
            match self.transmute_scalars(value, &ty) {
                Some(result) => return Ok(result),
                None => self.derivative.notes.has_type_puns = true,
            }
        }
        // An address becomes a number, or is made of one, by a cast. The analyses would lose it in memory.
        let address = self.new_slot(ty.size, ty.align.max(value.ty.align));
        if is_pointer(&value.ty) {
            let leaf_values = self.leaves(value);
            self.per_function.addresses.observed_pointers.push(leaf_values[0]);
            for (offset, part) in (0..).step_by(8).zip(leaf_values) {
                let bits = self.bits_of(part);
                self.store(address, offset, bits);
            }
        } else {
            self.write(address, value);
        }
        let Some(leaves) = ty.leaves.as_ref().filter(|_| is_pointer(&ty)) else {
            return Ok(self.read(RustValue::in_memory(ty, address, Origin::Temporary)));
        };
        let mut leaf_values = Vec::new();
        for &(offset, leaf) in leaves {
            let bits = self.load(address, offset, Type::I64);
            leaf_values.push(self.with_bits(bits, leaf));
        }
        Ok(RustValue::from_leaves(ty, leaf_values))
    }
}
