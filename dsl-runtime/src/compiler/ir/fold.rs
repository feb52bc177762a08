//! Constant folding and identities, applied as instructions are built.

use super::{Binary, Builder, Cast, Compare, Op, Overflow, Root, Space, Type, Value, evaluate};
use crate::tree::Primitive;

impl Builder {
    /// Moves a constant to the right of an operation that commutes.
    pub(super) fn canonical(&self, op: Op) -> Op {
        use Binary::{Add, And, Mul, Or, Xor};
        use Overflow::{SAdd, SMul, UAdd, UMul};
        let is_known = |value| self.known(value).is_some();
        match op {
            Op::Binary(op @ (Add | Mul | And | Or | Xor), a, b) if is_known(a) => Op::Binary(op, b, a),
            Op::Compare(op @ (Compare::Eq | Compare::Ne), a, b) if is_known(a) => Op::Compare(op, b, a),
            Op::Overflows(op @ (UAdd | SAdd | UMul | SMul), a, b) if is_known(a) => Op::Overflows(op, b, a),
            op => op,
        }
    }

    /// A simpler value that equals the operation's result.
    pub(super) fn fold(&mut self, op: &Op, ty: Type) -> Option<Value> {
        if let Some(bits) = self.evaluate(op, ty) {
            return Some(self.constant(bits, ty));
        }
        match *op {
            Op::Binary(op, a, b) if ty.is_integer() => match self.known(b) {
                Some(bits) => self.fold_with_constant(op, a, bits, ty),
                None => self.fold_binary(op, a, b, ty),
            },
            Op::Compare(op, a, b) => self.fold_compare(op, a, b),
            Op::Cast(cast, value) => self.fold_cast(cast, value, ty),
            Op::Select { condition, then, otherwise } => self.fold_select(condition, then, otherwise, ty),
            Op::Offset { base, index, stride } => self.fold_offset(base, index, stride),
            Op::Load { address, .. } => self.fold_load(address, ty),
            _ => None,
        }
    }

    fn evaluate(&self, op: &Op, ty: Type) -> Option<u128> {
        let type_of = |value| self.function.type_of(value);
        match *op {
            Op::Binary(op, a, b) => evaluate::binary(op, self.known(a)?, self.known(b)?, ty),
            Op::FNeg(a) => Some(evaluate::negate(self.known(a)?, ty)),
            Op::Compare(op, a, b) => {
                Some(evaluate::compare(op, self.known(a)?, self.known(b)?, type_of(a)).into())
            }
            Op::Overflows(op, a, b) => match (self.known(a), self.known(b)?) {
                (Some(left), right) => Some(evaluate::overflows(op, left, right, type_of(a)).into()),
                (None, 0) => Some(0),
                (None, 1) if matches!(op, Overflow::UMul | Overflow::SMul) => Some(0),
                _ => None,
            },
            Op::Cast(cast, a) => Some(evaluate::cast(cast, self.known(a)?, type_of(a), ty)),
            Op::Primitive(Primitive::IsShared, ref operands) => self.is_in(Space::Shared, operands[0]),
            Op::Primitive(Primitive::IsGlobal, ref operands) => self.is_in(Space::Global, operands[0]),
            Op::Primitive(Primitive::Fma, ref operands) => {
                let [a, b, c] = [0, 1, 2].map(|index| self.known(operands[index]));
                Some(evaluate::fma(a?, b?, c?, ty))
            }
            Op::Primitive(primitive, ref operands) if operands.len() == 1 => {
                evaluate_unary(primitive, self.known(operands[0])?, ty)
            }
            _ => None,
        }
    }

    /// A function that is still being built cannot be analysed, so this sees only through offsets.
    fn is_in(&self, space: Space, mut address: Value) -> Option<u128> {
        while let Op::Offset { base, .. } = self.function[address].op {
            address = base;
        }
        match self.function.allocation(address)? {
            // A GPU keeps constants in global memory.
            Root::Constant(_) | Root::Record => None,
            root => Some((self.function.space_of(root) == space).into()),
        }
    }

    fn fold_with_constant(&mut self, op: Binary, a: Value, b: u128, ty: Type) -> Option<Value> {
        use Binary::{AShr, Add, And, LShr, Mul, Or, SDiv, SRem, Shl, Sub, UDiv, URem, Xor};
        match (op, b) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, 0) | (Mul | UDiv | SDiv, 1) => return Some(a),
            (Mul | And, 0) | (URem | SRem, 1) => return Some(self.constant(0, ty)),
            (And, _) if b == ty.mask() => return Some(a),
            (Or, _) if b == ty.mask() => return Some(self.constant(b, ty)),
            (UDiv, _) if b.is_power_of_two() => return Some(self.binary_with(LShr, a, b.ilog2().into())),
            (URem, _) if b.is_power_of_two() => return Some(self.binary_with(And, a, b - 1)),
            _ => {}
        }
        match (op, &self.function[a].op) {
            (Xor, &Op::Compare(compare, x, y)) => {
                let (compare, x, y) = compare.negated(x, y)?;
                Some(self.compare(compare, x, y))
            }
            (Add | Sub, &Op::Binary(inner @ (Add | Sub), x, c)) => {
                let with_sign = |op, bits: u128| if op == Add { bits } else { bits.wrapping_neg() };
                let sum = with_sign(inner, self.known(c)?).wrapping_add(with_sign(op, b)) & ty.mask();
                let op = if sum > ty.mask() >> 1 { Sub } else { Add };
                Some(self.binary_with(op, x, with_sign(op, sum)))
            }
            (Mul | And | Or | Xor, &Op::Binary(inner, x, c)) if inner == op => {
                let both = evaluate::binary(op, self.known(c)?, b, ty)?;
                Some(self.binary_with(op, x, both))
            }
            _ => None,
        }
    }

    fn fold_binary(&mut self, op: Binary, a: Value, b: Value, ty: Type) -> Option<Value> {
        match op {
            Binary::And | Binary::Or if a == b => Some(a),
            Binary::Sub | Binary::Xor if a == b => Some(self.constant(0, ty)),
            Binary::Sub => {
                let (count, factor) = self.function.distance(b, a)?;
                Some(factor.map_or(count, |factor| self.binary(Binary::Mul, count, factor)))
            }
            _ => None,
        }
    }

    fn fold_compare(&mut self, op: Compare, a: Value, b: Value) -> Option<Value> {
        use Compare::{Eq, Ne, SLe, SLt, ULe, ULt};
        let ty = self.function.type_of(a);
        let result = match op {
            Eq | ULe | SLe if a == b => true,
            Ne | ULt | SLt if a == b => false,
            ULt if self.known(b) == Some(0) || self.known(a) == Some(ty.mask()) => false,
            ULe if self.known(a) == Some(0) || self.known(b) == Some(ty.mask()) => true,
            Eq | Ne => return self.fold_equality(a, self.known(b)?, op == Eq),
            _ => return None,
        };
        Some(self.constant(result.into(), Type::Bool))
    }

    /// Turns a test of a value that a condition chose, such as an enum's tag, into that condition.
    fn fold_equality(&mut self, a: Value, b: u128, equal: bool) -> Option<Value> {
        let (condition, then, otherwise) = match self.function[a].op {
            _ if self.function.type_of(a) == Type::Bool => (a, 1, 0),
            Op::Cast(Cast::ZeroExtend, x) if self.function.type_of(x) == Type::Bool => (x, 1, 0),
            Op::Select { condition, then, otherwise } => {
                (condition, self.known(then)?, self.known(otherwise)?)
            }
            _ => return None,
        };
        let result_if_true = (then == b) == equal;
        let result_if_false = (otherwise == b) == equal;
        Some(match (result_if_true, result_if_false) {
            (true, false) => condition,
            (false, true) => self.not(condition),
            (always, _) => self.constant(always.into(), Type::Bool),
        })
    }

    fn fold_cast(&mut self, cast: Cast, value: Value, ty: Type) -> Option<Value> {
        use Cast::{Bits, SignExtend, Truncate, ZeroExtend};
        if self.function.type_of(value) == ty {
            return Some(value);
        }
        match (cast, &self.function[value].op) {
            (Bits, &Op::Cast(Bits, x)) if self.function.type_of(x) == ty => Some(x),
            (ZeroExtend | SignExtend, &Op::Cast(ZeroExtend, x)) => Some(self.cast(ZeroExtend, x, ty)),
            (Truncate, &Op::Cast(inner @ (Truncate | ZeroExtend | SignExtend), x)) => {
                let cast = if self.function.type_of(x).bits() > ty.bits() { Truncate } else { inner };
                Some(self.cast(cast, x, ty))
            }
            (Truncate | ZeroExtend | SignExtend, &Op::Select { condition, then, otherwise }) => {
                if self.known(then).is_none() || self.known(otherwise).is_none() {
                    return None;
                }
                let then = self.cast(cast, then, ty);
                let otherwise = self.cast(cast, otherwise, ty);
                Some(self.select(condition, then, otherwise))
            }
            _ => None,
        }
    }

    fn fold_select(&mut self, condition: Value, then: Value, otherwise: Value, ty: Type) -> Option<Value> {
        if let Some(bits) = self.known(condition) {
            return Some(if bits == 0 { otherwise } else { then });
        }
        if then == otherwise {
            return Some(then);
        }
        if ty != Type::Bool {
            return None;
        }
        // A choice between `Bool`s is an `And` or an `Or`, of the condition or its negation and one arm.
        let (op, negate, other) = match (self.known(then), self.known(otherwise)) {
            (_, Some(0)) => (Binary::And, false, then),
            (_, Some(_)) => (Binary::Or, true, then),
            (Some(0), _) => (Binary::And, true, otherwise),
            (Some(_), _) => (Binary::Or, false, otherwise),
            _ if otherwise == condition => (Binary::And, false, then),
            _ if then == condition => (Binary::Or, false, otherwise),
            _ => return None,
        };
        let condition = if negate { self.not(condition) } else { condition };
        Some(self.binary(op, condition, other))
    }

    fn fold_offset(&mut self, base: Value, index: Value, stride: u64) -> Option<Value> {
        if stride == 0 {
            return Some(base);
        }
        let (root, before) = self.function.split_address(base);
        let bytes = before.wrapping_add((self.known(index)? as u64).wrapping_mul(stride));
        if bytes == 0 {
            return Some(root);
        }
        if root == base {
            return None;
        }
        let index = self.constant(bytes.into(), Type::I64);
        Some(self.value(Op::Offset { base: root, index, stride: 1 }, Type::Ptr))
    }

    fn fold_load(&mut self, address: Value, ty: Type) -> Option<Value> {
        let (root, start) = self.function.split_address(address);
        let Op::ConstantAddress(constant) = self.function[root].op else { return None };
        let data = &self.function.globals.constants[constant.index()];
        let end = start.checked_add(ty.bytes())?;
        let bytes = data.bytes.get(start as usize..end as usize)?;
        let first = data.addresses.partition_point(|&(offset, _)| offset + 8 <= start);
        match data.addresses.get(first) {
            Some(&(offset, target)) if offset == start && ty == Type::Ptr => {
                let distance = data.distance_at(offset);
                let start = self.value(Op::ConstantAddress(target), ty);
                Some(self.offset(start, distance))
            }
            Some(&(offset, _)) if offset < end => None,
            _ => Some(self.constant(evaluate::from_bytes(bytes, ty), ty)),
        }
    }
}

/// A primitive of one operand.
fn evaluate_unary(primitive: Primitive, a: u128, ty: Type) -> Option<u128> {
    let unused = 128 - ty.bits();
    Some(match primitive {
        Primitive::CountOnes => a.count_ones().into(),
        Primitive::LeadingZeros => (a.leading_zeros() - unused).into(),
        Primitive::TrailingZeros => a.trailing_zeros().min(ty.bits()).into(),
        Primitive::ReverseBits => a.reverse_bits() >> unused,
        Primitive::SwapBytes => a.swap_bytes() >> unused,
        Primitive::Sqrt if evaluate::float(a, ty) >= 0.0 => {
            evaluate::float_bits(evaluate::float(a, ty).sqrt(), ty)
        }
        Primitive::Abs => a & ty.mask() >> 1,
        _ => return None,
    })
}
