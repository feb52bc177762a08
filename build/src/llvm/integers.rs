//! Integers of any width up to 128 bits, in containers of Rust's widths.
//!
//! LLVM makes odd ones, such as an `i24` of three bytes. The bits that they leave over are kept zero.

use terrane_ir::{Binary, Cast, Compare, Overflow, Type};

use super::function::Reader;
use super::types::Scalar;
use crate::ssa::{Opcode, Operand};

impl Reader<'_> {
    /// The low bits of an integer, as a `ty`.
    pub(super) fn wrapped(&mut self, value: Operand, ty: Scalar) -> Operand {
        let from = self.builder.type_of(value);
        if ty == Scalar::Int(1) && from != Type::Bool {
            let bit = self.builder.binary_with(Binary::And, value, 1);
            return self.builder.compare(Compare::Ne, bit, Operand::Const(from, 0));
        }
        let value = self.builder.resize(value, ty.container(), Cast::ZeroExtend);
        self.builder.binary_with(Binary::And, value, ty.mask())
    }

    /// An integer in a container of at least a byte, as a `Bool` has no arithmetic.
    pub(super) fn unsigned(&mut self, value: Operand) -> Operand {
        if self.builder.type_of(value) == Type::Bool {
            self.builder.cast(Cast::ZeroExtend, value, Type::I8)
        } else {
            value
        }
    }

    /// The same, with its sign extended through the container.
    pub(super) fn signed(&mut self, value: Operand, ty: Scalar) -> Operand {
        let (aligned, spare) = self.left_aligned(value, ty);
        self.builder.binary_with(Binary::AShr, aligned, spare)
    }

    /// The same, moved to the top of the container, and by how many bits.
    fn left_aligned(&mut self, value: Operand, ty: Scalar) -> (Operand, u128) {
        let value = self.unsigned(value);
        let spare = (self.builder.type_of(value).bits() - ty.bits()).into();
        (self.builder.binary_with(Binary::Shl, value, spare), spare)
    }

    pub(super) fn integer_binary(
        &mut self,
        opcode: &str,
        ty: Scalar,
        a: Operand,
        b: Operand,
    ) -> Option<Operand> {
        let op = match opcode {
            "and" => return Some(self.builder.binary(Binary::And, a, b)),
            "or" => return Some(self.builder.binary(Binary::Or, a, b)),
            "xor" => return Some(self.builder.binary(Binary::Xor, a, b)),
            "add" => Binary::Add,
            "sub" => Binary::Sub,
            "mul" => Binary::Mul,
            "udiv" => Binary::UDiv,
            "urem" => Binary::URem,
            "sdiv" => Binary::SDiv,
            "srem" => Binary::SRem,
            "shl" => Binary::Shl,
            "lshr" => Binary::LShr,
            "ashr" => Binary::AShr,
            _ => return None,
        };
        let a = if matches!(op, Binary::SDiv | Binary::SRem | Binary::AShr) {
            self.signed(a, ty)
        } else {
            self.unsigned(a)
        };
        let mut b =
            if matches!(op, Binary::SDiv | Binary::SRem) { self.signed(b, ty) } else { self.unsigned(b) };
        // LLVM may shift too far where it does not use the result. Terrane's IR may not.
        if matches!(op, Binary::Shl | Binary::LShr | Binary::AShr) {
            b = self.builder.binary_with(Binary::And, b, (self.builder.type_of(b).bits() - 1).into());
        }
        let result = self.builder.binary(op, a, b);
        Some(self.wrapped(result, ty))
    }

    pub(super) fn compare_integers(
        &mut self,
        predicate: &str,
        ty: Scalar,
        a: Operand,
        b: Operand,
    ) -> Option<Operand> {
        let (op, a, b) = match predicate {
            "eq" => return Some(self.builder.compare(Compare::Eq, a, b)),
            "ne" => return Some(self.builder.compare(Compare::Ne, a, b)),
            "ult" => (Compare::ULt, a, b),
            "ule" => (Compare::ULe, a, b),
            "ugt" => (Compare::ULt, b, a),
            "uge" => (Compare::ULe, b, a),
            "slt" => (Compare::SLt, a, b),
            "sle" => (Compare::SLe, a, b),
            "sgt" => (Compare::SLt, b, a),
            "sge" => (Compare::SLe, b, a),
            _ => return None,
        };
        let [a, b] = [a, b]
            .map(|side| if predicate.starts_with('s') { self.signed(side, ty) } else { self.unsigned(side) });
        Some(self.builder.compare(op, a, b))
    }

    /// One lane of an intrinsic, such as `ctpop` or `uadd.sat`.
    pub(super) fn integer_function(
        &mut self,
        name: &str,
        ty: Scalar,
        operands: &[Operand],
    ) -> Option<Operand> {
        let container = ty.container();
        Some(match (name, operands) {
            ("umin" | "umax" | "smin" | "smax", &[a, b]) => {
                let is_less = self.compare_integers(&format!("{}lt", &name[..1]), ty, a, b)?;
                if name.ends_with("min") {
                    self.builder.select(is_less, a, b)
                } else {
                    self.builder.select(is_less, b, a)
                }
            }
            ("abs", &[a, _]) => {
                let zero = Operand::Const(container, 0);
                let is_negative = self.compare_integers("slt", ty, a, zero)?;
                let negated = self.integer_binary("sub", ty, zero, a)?;
                self.builder.select(is_negative, negated, a)
            }
            ("uadd.sat" | "usub.sat" | "sadd.sat" | "ssub.sat", &[a, b]) => {
                let [wrapped, overflows] = self.with_overflow(&name[..4], ty, a, b)?;
                let limit = match name {
                    "uadd.sat" => Operand::Const(container, ty.mask()),
                    "usub.sat" => Operand::Const(container, 0),
                    _ => {
                        let sign = self.builder.binary_with(Binary::LShr, a, (ty.bits() - 1).into());
                        self.builder.binary_with(Binary::Add, sign, ty.mask() >> 1)
                    }
                };
                self.builder.select(overflows, limit, wrapped)
            }
            ("fshl" | "fshr", &[high, low, amount]) => self.funnel_shift(name, ty, high, low, amount),
            ("ctpop", &[a]) => self.bit_function("count_ones", a, ty),
            ("bswap", &[a]) | ("bitreverse", &[a]) => {
                let (aligned, _) = self.left_aligned(a, ty);
                self.bit_function(if name == "bswap" { "swap_bytes" } else { "reverse_bits" }, aligned, ty)
            }
            // Ones in the spare bits end the count at the integer's width.
            ("ctlz", &[a, _]) => {
                let (aligned, spare) = self.left_aligned(a, ty);
                let padded = self.builder.binary_with(Binary::Or, aligned, (1 << spare) - 1);
                self.bit_function("leading_zeros", padded, ty)
            }
            ("cttz", &[a, _]) => {
                let a = self.unsigned(a);
                let padded = self.builder.binary_with(Binary::Or, a, !ty.mask());
                self.bit_function("trailing_zeros", padded, ty)
            }
            _ => return None,
        })
    }

    fn bit_function(&mut self, method: &str, value: Operand, ty: Scalar) -> Operand {
        let value = self.unsigned(value);
        let container = self.builder.type_of(value);
        let name = unsigned_name(container);
        let helper = self.helpers.number(&[&name], &name, &format!("a.{method}() as {name}"));
        let result = self.builder.value(Opcode::Helper(helper), &[value], container);
        self.wrapped(result, ty)
    }

    /// The result of an operation such as `uadd`, and whether it wrapped. An odd integer overflows when the same at
    /// the top of its container does.
    pub(super) fn with_overflow(
        &mut self,
        name: &str,
        ty: Scalar,
        a: Operand,
        b: Operand,
    ) -> Option<[Operand; 2]> {
        let (op, right) = match name {
            "uadd" => (Overflow::UAdd, self.left_aligned(b, ty).0),
            "sadd" => (Overflow::SAdd, self.left_aligned(b, ty).0),
            "usub" => (Overflow::USub, self.left_aligned(b, ty).0),
            "ssub" => (Overflow::SSub, self.left_aligned(b, ty).0),
            "umul" => (Overflow::UMul, self.unsigned(b)),
            "smul" => (Overflow::SMul, self.signed(b, ty)),
            _ => return None,
        };
        let (left, _) = self.left_aligned(a, ty);
        let overflows = self.builder.value(Opcode::Overflows(op), &[left, right], Type::Bool);
        Some([self.integer_binary(&name[1..], ty, a, b)?, overflows])
    }

    /// The carry as a byte, and the result, of a "uadd" or a "usub" that takes a carry too.
    pub(super) fn with_carry(
        &mut self,
        name: &str,
        ty: Scalar,
        carry: Operand,
        [a, b]: [Operand; 2],
    ) -> Option<Vec<Operand>> {
        let has_carry = self.builder.compare(Compare::Ne, carry, Operand::Const(Type::I8, 0));
        let carry = self.builder.resize(has_carry, ty.container(), Cast::ZeroExtend);
        let [partial, first] = self.with_overflow(name, ty, a, b)?;
        let [result, second] = self.with_overflow(name, ty, partial, carry)?;
        let carries = self.builder.binary(Binary::Or, first, second);
        Some(vec![self.unsigned(carries), result])
    }

    /// -1, 0 or 1 as a `result`. `sign` is "s" or "u".
    pub(super) fn three_way(
        &mut self,
        sign: &str,
        ty: Scalar,
        [a, b]: [Operand; 2],
        result: Scalar,
    ) -> Option<Operand> {
        let is_less = self.compare_integers(&format!("{sign}lt"), ty, a, b)?;
        let differs = self.builder.compare(Compare::Ne, a, b);
        let otherwise = self.builder.resize(differs, result.container(), Cast::ZeroExtend);
        Some(self.builder.select(is_less, Operand::Const(result.container(), result.mask()), otherwise))
    }

    /// Shifts two integers as one, and keeps the high half for `fshl` and the low half for `fshr`.
    fn funnel_shift(
        &mut self,
        name: &str,
        ty: Scalar,
        high: Operand,
        low: Operand,
        amount: Operand,
    ) -> Operand {
        let container = ty.container();
        if high == low && ty.bits() == container.bits() {
            let method = if name == "fshl" { "rotate_left" } else { "rotate_right" };
            let name = unsigned_name(container);
            let helper = self.helpers.number(&[&name, &name], &name, &format!("a.{method}(b as u32)"));
            return self.builder.value(Opcode::Helper(helper), &[high, amount], container);
        }
        let amount = self.builder.binary_with(Binary::URem, amount, ty.bits().into());
        // The other side moves in two steps, as one could be of the whole width.
        let rest =
            self.builder.binary(Binary::Sub, Operand::Const(container, (ty.bits() - 1).into()), amount);
        let ((near, toward), (far, away)) = match name {
            "fshl" => ((high, Binary::Shl), (low, Binary::LShr)),
            _ => ((low, Binary::LShr), (high, Binary::Shl)),
        };
        let near = self.builder.binary(toward, near, amount);
        let far = self.builder.binary_with(away, far, 1);
        let far = self.builder.binary(away, far, rest);
        let joined = self.builder.binary(Binary::Or, near, far);
        self.wrapped(joined, ty)
    }
}

/// Rust's name for an unsigned integer of a type's size.
pub(super) fn unsigned_name(ty: Type) -> String {
    format!("u{}", 8 * ty.bytes())
}
