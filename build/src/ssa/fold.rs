//! Constant folding, and the identities that undo what splitting vectors and odd integers adds.

use terrane_ir::{Binary, Compare, Type, evaluate};

use super::Operand::{Const, Global, Slot};
use super::{Opcode, Operand};

/// An operand that equals the result of an instruction, whose type is `ty`.
pub fn fold(opcode: &Opcode, operands: &[Operand], ty: Type) -> Option<Operand> {
    let bits = match (opcode, operands) {
        (&Opcode::Binary(op), &[Const(_, a), Const(_, b)]) => evaluate::binary(op, a, b, ty)?,
        (&Opcode::Binary(op), &[a, Const(_, b)]) if ty.is_integer() => return with_constant(op, a, b, ty),
        (&Opcode::Binary(op @ (Binary::Add | Binary::And | Binary::Or | Binary::Xor)), &[Const(_, a), b]) => {
            return with_constant(op, b, a, ty);
        }
        (Opcode::FNeg, &[Const(_, a)]) => evaluate::negate(a, ty),
        (&Opcode::Compare(op), &[Const(of, a), Const(_, b)]) => evaluate::compare(op, a, b, of).into(),
        (&Opcode::Compare(op @ (Compare::Eq | Compare::Ne)), &[Global(_, 0) | Slot(_, 0), Const(_, 0)]) => {
            (op == Compare::Ne).into()
        }
        (&Opcode::Overflows(op), &[Const(of, a), Const(_, b)]) => evaluate::overflows(op, a, b, of).into(),
        (&Opcode::Cast(cast), &[Const(from, a)]) => evaluate::cast(cast, a, from, ty),
        (Opcode::Select, &[Const(_, holds), then, otherwise]) => {
            return Some(if holds != 0 { then } else { otherwise });
        }
        (Opcode::Select, &[_, then, otherwise]) if then == otherwise => return Some(then),
        (&Opcode::Offset { stride }, &[base, Const(_, index)]) => {
            return moved(base, (index as u64).wrapping_mul(stride));
        }
        _ => return None,
    };
    Some(Const(ty, bits))
}

fn with_constant(op: Binary, a: Operand, b: u128, ty: Type) -> Option<Operand> {
    use Binary::{AShr, Add, And, LShr, Mul, Or, Shl, Sub, Xor};
    match (op, b) {
        (Add | Sub | Or | Xor | Shl | LShr | AShr, 0) | (Mul, 1) => Some(a),
        (Mul | And, 0) => Some(Const(ty, 0)),
        (And, _) if b == ty.mask() => Some(a),
        (Or, _) if b == ty.mask() => Some(Const(ty, b)),
        _ => None,
    }
}

fn moved(base: Operand, bytes: u64) -> Option<Operand> {
    match base {
        Slot(slot, offset) => Some(Slot(slot, offset.wrapping_add(bytes))),
        Global(symbol, offset) => Some(Global(symbol, offset.wrapping_add(bytes))),
        Const(ty, address) => Some(Const(ty, (address as u64).wrapping_add(bytes).into())),
        _ => (bytes == 0).then_some(base),
    }
}
