//! Casts: Rust's `as`, and `transmute`.

use super::coerce::coerces;
use super::value::{Origin, Val};
use super::{Flow, Lowering};
use crate::compiler::ir::{Cast, Type, Value};
use crate::compiler::layout::{Kind, Ty};

impl Lowering {
    /// Rust's `as`.
    pub(super) fn cast(&mut self, val: Val, target: &Ty) -> Flow<Val> {
        let is_to_raw_pointer = matches!(target.kind, Kind::Pointer { raw: true, .. });
        if coerces(&val.ty, target) && !is_to_raw_pointer {
            return self.coerce(val, target);
        }
        let to = match (&target.kind, target.as_scalar()) {
            (Kind::Pointer { raw: true, .. }, _) => Type::Ptr,
            (_, Some(to)) => to,
            _ => return self.bug(format!("a cast from {:?} to {target:?}", val.ty)),
        };
        // Only a raw pointer is cast to a number. A reference is one that rustc would have coerced away.
        let val = if to == Type::Ptr { val } else { self.peel(val)? };
        let result = if let Kind::Enum { .. } = val.ty.kind {
            self.discriminant(&val, to)?
        } else {
            let scalar = self.scalar(&val)?;
            self.convert(scalar, val.ty.is_signed(), to, target.is_signed())
        };
        Ok(Val::parts(target.clone(), vec![result]))
    }

    fn convert(&mut self, value: Value, from_signed: bool, to: Type, to_signed: bool) -> Value {
        let from = self.b.function.type_of(value);
        let cast = match (from, to) {
            _ if from == to => return value,
            (Type::Ptr, _) => {
                if self.shows_addresses() {
                    self.per_function.addresses.seen.push(value);
                }
                let address = self.b.cast(Cast::Bits, value, Type::I64);
                return self.resize(address, false, to);
            }
            (_, Type::Ptr) => {
                let address = self.resize(value, from_signed, Type::I64);
                return self.b.cast(Cast::Bits, address, to);
            }
            (Type::Bool, _) if to.is_float() => {
                let byte = self.resize(value, false, Type::I8);
                return self.b.cast(Cast::UnsignedToFloat, byte, to);
            }
            _ if from.is_float() && to.is_float() => Cast::FloatToFloat,
            _ if from.is_float() && to_signed => Cast::FloatToSigned,
            _ if from.is_float() => Cast::FloatToUnsigned,
            _ if to.is_float() && from_signed => Cast::SignedToFloat,
            _ if to.is_float() => Cast::UnsignedToFloat,
            _ => return self.resize(value, from_signed, to),
        };
        self.b.cast(cast, value, to)
    }

    /// An integer or `bool` at another width.
    pub(super) fn resize(&mut self, value: Value, signed: bool, to: Type) -> Value {
        let cast = match self.b.function.type_of(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => return value,
            std::cmp::Ordering::Greater => Cast::Truncate,
            std::cmp::Ordering::Less if signed => Cast::SignExtend,
            std::cmp::Ordering::Less => Cast::ZeroExtend,
        };
        self.b.cast(cast, value, to)
    }

    pub(super) fn transmute(&mut self, value: &Val, ty: Ty) -> Flow<Val> {
        let is_pointer = |ty: &Ty| matches!(ty.kind, Kind::Pointer { .. });
        let from = value.ty.as_scalar();
        let to = ty.as_scalar();
        if value.ty.size != ty.size {
            return self.refuse(format!("`{:?}` and `{ty:?}` differ in size on a device", value.ty));
        }
        if is_pointer(&value.ty) && is_pointer(&ty) || from.is_some() && from == to {
            return Ok(Val::parts(ty, self.leaves(value)));
        }
        if let Some(from) = from
            && let Some(to) = to
            && from.is_float() != to.is_float()
        {
            let bits = self.scalar(value)?;
            return Ok(Val::parts(ty, vec![self.b.cast(Cast::Bits, bits, to)]));
        }
        if !(value.ty.portable || is_pointer(&value.ty)) || !(ty.portable || is_pointer(&ty)) {
            return self.refuse(format!(
                "`{:?}` or `{ty:?}` is laid out otherwise on a device than on the host",
                value.ty
            ));
        }
        // An address becomes a number, or is made of one, by a cast. The analyses would lose it in memory.
        let address = self.new_slot(ty.size, ty.align.max(value.ty.align));
        if is_pointer(&value.ty) {
            let parts = self.leaves(value);
            self.per_function.addresses.seen.push(parts[0]);
            for (offset, part) in (0..).step_by(8).zip(parts) {
                let bits = self.bits_of(part);
                self.store(address, offset, bits);
            }
        } else {
            self.write(address, value);
        }
        let Some(leaves) = ty.leaves.as_ref().filter(|_| is_pointer(&ty)) else {
            return Ok(self.read(Val::memory(ty, address, Origin::Temporary)));
        };
        let mut parts = Vec::new();
        for &(offset, leaf) in leaves {
            let bits = self.load(address, offset, Type::I64);
            parts.push(self.with_bits(bits, leaf));
        }
        Ok(Val::parts(ty, parts))
    }
}
