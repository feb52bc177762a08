//! Atomics and fences, as Terrane's own with the strongest ordering.

use terrane_ir::{Cast, Compare, Type};

use super::Result;
use super::cursor::Cursor;
use super::function::Reader;
use super::integers::unsigned_name;
use super::types::Scalar;
use crate::ssa::{Op, Operand, word};

const ORDER: &str = "::core::sync::atomic::Ordering::SeqCst, __terrane::atomic::Scope::Device";

impl<'a> Reader<'a> {
    pub(super) fn atomic_update(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Operand>> {
        cursor.eat_word("volatile");
        let call = match cursor.word() {
            "xchg" => "swap(a, b)",
            "add" => "add(a, b)",
            "sub" => "sub(a, b)",
            "and" => "and(a, b)",
            "or" => "or(a, b)",
            "xor" => "xor(a, b)",
            "umin" => "min(a, b)",
            "umax" => "max(a, b)",
            "nand" => "update(a, |old| !(old & b))",
            "min" => "update(a, |old| old.cast_signed().min(b.cast_signed()).cast_unsigned())",
            "max" => "update(a, |old| old.cast_signed().max(b.cast_signed()).cast_unsigned())",
            _ => return Err(cursor.unknown()),
        };
        let address = self.scalar(cursor)?;
        let value = self.typed(cursor)?;
        Ok(vec![self.atomic(call, value.lane(), address, &value.leaves)?])
    }

    pub(super) fn atomic_exchange(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Operand>> {
        let address = self.scalar(cursor)?;
        let expected = self.typed(cursor)?;
        let values = [expected.leaves[0], self.scalar(cursor)?];
        let call = "compare_exchange(a, b, c).unwrap_or_else(|found| found)";
        let found = self.atomic(call, expected.lane(), address, &values)?;
        Ok(vec![found, self.builder.compare(Compare::Eq, found, values[0])])
    }

    pub(super) fn fence(&mut self, cursor: &Cursor) -> Vec<Operand> {
        if cursor.after("singlethread").is_none() {
            let helper = self.helpers.number(&[], "()", &format!("__terrane::atomic::fence({ORDER})"));
            self.builder.append(Op::Atomic(helper), Vec::new(), &[]);
        }
        Vec::new()
    }

    /// Calls a method of Terrane's `Ordered`, and gives what the address held.
    pub(super) fn atomic(
        &mut self,
        call: &str,
        ty: Scalar,
        address: Operand,
        values: &[Operand],
    ) -> Result<Operand> {
        if !matches!(ty, Scalar::Int(8 | 16 | 32 | 64) | Scalar::Ptr) {
            return Err(format!("has an atomic of {} bits, which included code cannot", ty.bits()));
        }
        let integer = Scalar::Int(ty.bits()).container();
        let name = unsigned_name(integer);
        let reference = format!("&mut {name}");
        let params = &[&*reference, &name, &name][..=values.len()];
        let helper = self.helpers.number(params, &name, &format!("__terrane::atomic::with({ORDER}).{call}"));
        let mut operands = vec![address];
        operands.extend(values.iter().map(|&value| self.builder.bits_of(value)));
        self.builder.append(Op::Touch, vec![address, word(integer.bytes())], &[]);
        let found = self.builder.append(Op::Atomic(helper), operands, &[integer])[0];
        Ok(if ty == Scalar::Ptr { self.builder.cast(Cast::Bits, found, Type::Ptr) } else { found })
    }
}
