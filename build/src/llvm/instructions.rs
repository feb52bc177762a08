//! The dispatch on an instruction that ends no block.

use terrane_ir::{Binary, Cast, Type};

use super::Result;
use super::cursor::Cursor;
use super::function::{Reader, Typed};
use super::types::{Scalar, Ty};
use crate::ssa::{Opcode, Operand};

impl<'a> Reader<'a> {
    /// Gives the leaves of its result.
    pub(super) fn operation(&mut self, opcode: &str, cursor: &mut Cursor<'a>) -> Result<Vec<Operand>> {
        match opcode {
            "call" | "tail" | "musttail" | "notail" => self.call(cursor),
            "alloca" => self.allocate(cursor),
            "load" => self.load_instruction(cursor),
            "store" => self.store_instruction(cursor),
            "getelementptr" => self.element_address(cursor),
            "atomicrmw" => self.atomic_update(cursor),
            "cmpxchg" => self.atomic_exchange(cursor),
            "fence" => Ok(self.fence(cursor)),
            "extractelement" => self.extract_lane(cursor),
            "insertelement" => self.insert_lane(cursor),
            "shufflevector" => self.shuffle(cursor),
            "freeze" => Ok(self.typed(cursor)?.leaves),
            "select" => self.select(cursor),
            "extractvalue" => {
                let whole = self.typed(cursor)?;
                Ok(whole.leaves[part(&whole.ty, cursor)?].to_vec())
            }
            "insertvalue" => {
                let mut whole = self.typed(cursor)?;
                let inserted = self.typed(cursor)?;
                whole.leaves.splice(part(&whole.ty, cursor)?, inserted.leaves);
                Ok(whole.leaves)
            }
            "fneg" => {
                let Typed { leaves, .. } = self.typed(cursor)?;
                Ok(leaves
                    .iter()
                    .map(|&x| self.builder.value(Opcode::FNeg, &[x], self.builder.type_of(x)))
                    .collect())
            }
            "icmp" | "fcmp" => {
                const FLAGS: [&str; 9] =
                    ["samesign", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc", "fast"];
                cursor.attributes(|word| !FLAGS.contains(&word))?;
                let predicate = cursor.word();
                self.lane_by_lane(cursor, |this, lane, a, b| match opcode {
                    "icmp" => this.compare_integers(predicate, lane, a, b),
                    _ => this.compare_floats(predicate, a, b),
                })
            }
            "trunc" | "zext" | "sext" | "fptrunc" | "fpext" | "fptoui" | "fptosi" | "uitofp" | "sitofp"
            | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast" => {
                let from = self.typed(cursor)?;
                self.cast(opcode, &from, cursor)
            }
            "fadd" | "fsub" | "fmul" | "fdiv" | "frem" => self.lane_by_lane(cursor, |this, lane, a, b| {
                let op = match opcode {
                    "fadd" => Binary::FAdd,
                    "fsub" => Binary::FSub,
                    "fmul" => Binary::FMul,
                    "fdiv" => Binary::FDiv,
                    _ => return this.float_function("fmod", lane, &[a, b]),
                };
                Some(this.builder.binary(op, a, b))
            }),
            _ => self.lane_by_lane(cursor, |this, lane, a, b| this.integer_binary(opcode, lane, a, b)),
        }
    }

    /// Reads two operands of one type. `operation` gives `None` for what it does not know.
    fn lane_by_lane(
        &mut self,
        cursor: &mut Cursor<'a>,
        operation: impl Fn(&mut Self, Scalar, Operand, Operand) -> Option<Operand>,
    ) -> Result<Vec<Operand>> {
        let left = self.typed(cursor)?;
        let right = self.value(cursor, &left.ty)?;
        let lanes = left.leaves.iter().zip(right).map(|(&a, b)| operation(self, left.lane(), a, b));
        lanes.collect::<Option<_>>().ok_or_else(|| cursor.unknown())
    }

    fn select(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Operand>> {
        let conditions = self.typed(cursor)?.leaves;
        let then = self.typed(cursor)?.leaves;
        let otherwise = self.typed(cursor)?.leaves;
        let lanes = conditions.iter().cycle().zip(then.into_iter().zip(otherwise));
        Ok(lanes
            .map(|(&condition, (then, otherwise))| self.builder.select(condition, then, otherwise))
            .collect())
    }

    /// Reads `to` and a type.
    pub(super) fn cast(
        &mut self,
        opcode: &str,
        from: &Typed,
        cursor: &mut Cursor<'a>,
    ) -> Result<Vec<Operand>> {
        let ty = self.scope.file.ty(cursor)?;
        let to = ty.lane().ok_or_else(|| cursor.unknown())?;
        if opcode == "bitcast" {
            return Ok(self.reinterpret(from, &ty));
        }
        Ok(from.leaves.iter().map(|&leaf| self.convert(opcode, leaf, from.lane(), to)).collect())
    }

    pub(super) fn convert(&mut self, opcode: &str, value: Operand, from: Scalar, to: Scalar) -> Operand {
        let ty = to.container();
        let wide = if ty == Type::Bool { Type::I8 } else { ty };
        let integer = match opcode {
            "fptrunc" | "fpext" => return self.builder.cast(Cast::FloatToFloat, value, ty),
            "uitofp" => {
                let value = self.unsigned(value);
                return self.builder.cast(Cast::UnsignedToFloat, value, ty);
            }
            "sitofp" => {
                let value = self.signed(value, from);
                return self.builder.cast(Cast::SignedToFloat, value, ty);
            }
            "inttoptr" => {
                let value = self.widened(value);
                return self.builder.cast(Cast::Bits, value, ty);
            }
            "zext" => return self.builder.resize(value, ty, Cast::ZeroExtend),
            "fptoui" => self.builder.cast(Cast::FloatToUnsigned, value, wide),
            "fptosi" => self.builder.cast(Cast::FloatToSigned, value, wide),
            "sext" => {
                let value = self.signed(value, from);
                self.builder.resize(value, ty, Cast::SignExtend)
            }
            _ => self.builder.bits_of(value),
        };
        self.wrapped(integer, to)
    }
}

/// Reads the indices of a field or an element, and gives which of the leaves are its own.
fn part(whole: &Ty, cursor: &mut Cursor) -> Result<std::ops::Range<usize>> {
    let mut ty = whole.clone();
    let mut start = 0;
    while cursor.peek().is_ascii_digit() {
        let index = cursor.number()? as usize;
        let parts = ty.parts();
        ty = parts.get(index).ok_or_else(|| cursor.unknown())?.1.clone();
        start += parts[..index].iter().map(|(_, earlier)| earlier.leaves().len()).sum::<usize>();
        cursor.eat(",");
    }
    Ok(start..start + ty.leaves().len())
}
