//! Operators and casts. On scalars they are built in; on anything else they call a twin.

use super::value::Val;
use super::{Flow, Lowering};
use crate::compiler::ir::{Binary, Cast, Compare, Op, Overflow, Type, Value};
use crate::compiler::layout::{Kind, Layout, Ty};
use crate::tree::{BinaryOp, CompareOp, FactId, NodeId, UnaryOp};

/// Whether `op` on these types is the language's own. The library computes a float's remainder.
fn is_builtin(op: BinaryOp, left: &Layout, right: &Layout) -> bool {
    let scalars = left.as_scalar().zip(right.as_scalar());
    scalars.is_some_and(|(left, _)| op != BinaryOp::Rem || !left.is_float())
}

/// The test for an operation's overflow, and Rust's message for it.
fn overflow(op: BinaryOp, signed: bool) -> Option<(Overflow, &'static str)> {
    let (tests, message) = match op {
        BinaryOp::Add => ([Overflow::UAdd, Overflow::SAdd], "attempt to add with overflow"),
        BinaryOp::Sub => ([Overflow::USub, Overflow::SSub], "attempt to subtract with overflow"),
        BinaryOp::Mul => ([Overflow::UMul, Overflow::SMul], "attempt to multiply with overflow"),
        _ => return None,
    };
    Some((tests[usize::from(signed)], message))
}

fn instruction(op: BinaryOp, ty: &Layout) -> Binary {
    let pick = |unsigned, signed, float| match ty.kind {
        Kind::Float => float,
        Kind::Int { signed: true } => signed,
        _ => unsigned,
    };
    match op {
        BinaryOp::Add => pick(Binary::Add, Binary::Add, Binary::FAdd),
        BinaryOp::Sub => pick(Binary::Sub, Binary::Sub, Binary::FSub),
        BinaryOp::Mul => pick(Binary::Mul, Binary::Mul, Binary::FMul),
        BinaryOp::Div => pick(Binary::UDiv, Binary::SDiv, Binary::FDiv),
        BinaryOp::Rem => {
            if ty.is_signed() {
                Binary::SRem
            } else {
                Binary::URem
            }
        }
        BinaryOp::Shr => {
            if ty.is_signed() {
                Binary::AShr
            } else {
                Binary::LShr
            }
        }
        BinaryOp::Shl => Binary::Shl,
        BinaryOp::BitAnd => Binary::And,
        BinaryOp::BitOr => Binary::Or,
        BinaryOp::BitXor => Binary::Xor,
    }
}

impl Lowering {
    pub(super) fn unary(
        &mut self,
        id: NodeId,
        op: UnaryOp,
        operand: NodeId,
        callee: Option<FactId>,
    ) -> Flow<Val> {
        let operand = self.value(operand)?;
        self.at(id);
        let Some(ty) = operand.ty.peeled().as_scalar() else {
            let callee =
                callee.map_or_else(|| self.bug("a literal is no scalar"), |callee| self.callee(callee))?;
            return self.call_at(id, callee, vec![operand]);
        };
        let operand = self.peel(operand)?;
        let value = self.scalar(&operand)?;
        let result = match op {
            UnaryOp::Not => self.b.binary_with(Binary::Xor, value, u128::MAX),
            UnaryOp::Neg if ty.is_float() => self.b.value(Op::FNeg(value), ty),
            UnaryOp::Neg => {
                let zero = self.b.constant(0, ty);
                if self.tests_overflow() {
                    self.check_overflow(Overflow::SSub, [zero, value], "attempt to negate with overflow")?;
                }
                self.b.binary(Binary::Sub, zero, value)
            }
        };
        Ok(Val::parts(operand.ty, vec![result]))
    }

    pub(super) fn binary(
        &mut self,
        id: NodeId,
        op: BinaryOp,
        operands: [NodeId; 2],
        callee: FactId,
    ) -> Flow<Val> {
        let (left, right) = (self.value(operands[0])?, self.value(operands[1])?);
        self.at(id);
        if !is_builtin(op, left.ty.peeled(), right.ty.peeled()) {
            return self.call_at(id, self.callee(callee)?, vec![left, right]);
        }
        let (left, right) = (self.peel(left)?, self.peel(right)?);
        self.arithmetic(op, &left, &right, self.tests_overflow())
    }

    /// `place op= value`. Between written primitives Rust evaluates the right side first, and otherwise the left.
    pub(super) fn update(
        &mut self,
        id: NodeId,
        op: BinaryOp,
        [place, value]: [NodeId; 2],
        callee: FactId,
        order: Option<FactId>,
    ) -> Flow<Val> {
        let callee = self.callee(callee)?;
        let (target, operand) = (self.param_type(callee, 0)?, self.param_type(callee, 1)?);
        let is_right_first = match order {
            Some(order) => self.ty(order)?.as_scalar().is_some(),
            None => target.peeled().as_scalar().and(operand.as_scalar()).is_some(),
        };
        let (place, value) = if is_right_first {
            let value = self.value(value)?;
            (self.place(place, true)?, value)
        } else {
            (self.place(place, true)?, self.value(value)?)
        };
        self.at(id);
        if !is_builtin(op, &place.ty, value.ty.peeled()) {
            let place = self.borrow(&place, true)?;
            return self.call_at(id, callee, vec![place, value]);
        }
        let value = self.peel(value)?;
        let result = self.arithmetic(op, &place, &value, self.tests_overflow())?;
        self.set(&place, result).map(|()| self.unit())
    }

    /// An operation on two scalars, which is tested for overflow if it is `checked`.
    pub(super) fn arithmetic(&mut self, op: BinaryOp, left: &Val, right: &Val, checked: bool) -> Flow<Val> {
        let (a, mut b) = (self.scalar(left)?, self.scalar(right)?);
        if let Kind::Int { signed } = left.ty.kind {
            match (op, overflow(op, signed)) {
                (BinaryOp::Div | BinaryOp::Rem, _) => self.check_divisor(op, [a, b], signed)?,
                (BinaryOp::Shl | BinaryOp::Shr, _) => {
                    b = self.shift_amount(op, b, self.b.function.type_of(a), checked)?
                }
                (_, Some((test, message))) if checked => self.check_overflow(test, [a, b], message)?,
                _ => {}
            }
        }
        Ok(Val::parts(left.ty.clone(), vec![self.b.binary(instruction(op, &left.ty), a, b)]))
    }

    pub(super) fn overflows(&mut self, op: BinaryOp, left: &Val, right: &Val) -> Flow<Value> {
        let Some((test, _)) = overflow(op, left.ty.is_signed()) else {
            return self.bug("an operation cannot overflow");
        };
        let (a, b) = (self.scalar(left)?, self.scalar(right)?);
        Ok(self.b.value(Op::Overflows(test, a, b), Type::Bool))
    }

    fn check_overflow(&mut self, test: Overflow, [a, b]: [Value; 2], message: &'static str) -> Flow<()> {
        let overflows = self.b.value(Op::Overflows(test, a, b), Type::Bool);
        let fits = self.b.not(overflows);
        self.require_no_overflow(fits, message)
    }

    /// With overflow checks off, operations are tested only until one is found that could overflow.
    fn tests_overflow(&self) -> bool {
        self.frame().overflow_checks || !self.dependencies.overflow_checks
    }

    fn require_no_overflow(&mut self, fits: Value, message: &'static str) -> Flow<()> {
        self.dependencies.overflow_checks |= self.b.known(fits) != Some(1);
        if self.frame().overflow_checks { self.check(fits, message, Vec::new()) } else { Ok(()) }
    }

    fn check_divisor(&mut self, op: BinaryOp, [a, b]: [Value; 2], signed: bool) -> Flow<()> {
        let (by_zero, too_large) = match op {
            BinaryOp::Div => ("attempt to divide by zero", "attempt to divide with overflow"),
            _ => (
                "attempt to calculate the remainder with a divisor of zero",
                "attempt to calculate the remainder with overflow",
            ),
        };
        let ty = self.b.function.type_of(a);
        let mut differs = |value: Value, bits: u128| {
            let constant = self.b.constant(bits, ty);
            self.b.compare(Compare::Ne, value, constant)
        };
        let not_zero = differs(b, 0);
        let extremes = signed.then(|| (differs(a, 1 << (ty.bits() - 1)), differs(b, u128::MAX)));
        self.check(not_zero, by_zero, Vec::new())?;
        let Some((not_least, not_minus_one)) = extremes else { return Ok(()) };
        let fits = self.b.binary(Binary::Or, not_least, not_minus_one);
        self.check(fits, too_large, Vec::new())
    }

    /// The amount to shift a `ty` by, modulo its width.
    fn shift_amount(&mut self, op: BinaryOp, amount: Value, ty: Type, checked: bool) -> Flow<Value> {
        if checked {
            let width = self.b.constant(ty.bits().into(), self.b.function.type_of(amount));
            let fits = self.b.compare(Compare::ULt, amount, width);
            let message = match op {
                BinaryOp::Shl => "attempt to shift left with overflow",
                _ => "attempt to shift right with overflow",
            };
            self.require_no_overflow(fits, message)?;
        }
        let amount = self.resize(amount, false, ty);
        Ok(self.b.binary_with(Binary::And, amount, (ty.bits() - 1).into()))
    }

    pub(super) fn comparison(
        &mut self,
        id: NodeId,
        op: CompareOp,
        operands: [NodeId; 2],
        callee: FactId,
    ) -> Flow<Val> {
        let is_direct =
            |ty: &Layout| ty.as_scalar().is_some() || matches!(ty.kind, Kind::Pointer { raw: true, .. });
        let left = self.place(operands[0], false)?;
        let left = if is_direct(&left.ty) { self.read(left) } else { left };
        let right = self.place(operands[1], false)?;
        self.at(id);
        if !is_direct(left.ty.peeled()) || !is_direct(right.ty.peeled()) {
            let args = vec![self.borrow(&left, false)?, self.borrow(&right, false)?];
            return self.call_at(id, self.callee(callee)?, args);
        }
        let (left, right) = (self.peel(left)?, self.peel(right)?);
        let (a, b) = (self.scalar(&left)?, self.scalar(&right)?);
        let holds = self.compare_scalars(op, &left.ty, a, b);
        Ok(self.truth(holds))
    }

    pub(super) fn compare_scalars(&mut self, op: CompareOp, ty: &Layout, a: Value, b: Value) -> Value {
        use Compare::{Eq, FEq, FLe, FLt, FNe, Ne, SLe, SLt, ULe, ULt};
        let [a, b] = [a, b].map(|value| match ty.kind {
            Kind::Pointer { .. } => {
                self.homes.in_function.seen.push(value);
                self.b.cast(Cast::Bits, value, Type::I64)
            }
            Kind::Bool => self.resize(value, false, Type::I8),
            _ => value,
        });
        let [equal, unequal, less, at_most] = match ty.kind {
            Kind::Float => [FEq, FNe, FLt, FLe],
            Kind::Int { signed: true } => [Eq, Ne, SLt, SLe],
            _ => [Eq, Ne, ULt, ULe],
        };
        match op {
            CompareOp::Eq => self.b.compare(equal, a, b),
            CompareOp::Ne => self.b.compare(unequal, a, b),
            CompareOp::Lt => self.b.compare(less, a, b),
            CompareOp::Le => self.b.compare(at_most, a, b),
            CompareOp::Gt => self.b.compare(less, b, a),
            CompareOp::Ge => self.b.compare(at_most, b, a),
        }
    }

    /// Rust's `as`.
    pub(super) fn cast(&mut self, val: Val, target: &Ty) -> Flow<Val> {
        let to = match (&target.kind, target.as_scalar()) {
            _ if super::value::coerces(&val.ty, target)
                && !matches!(target.kind, Kind::Pointer { raw: true, .. }) =>
            {
                return self.coerce(val, target);
            }
            (Kind::Pointer { raw: true, .. }, _) => Type::Ptr,
            (_, Some(to)) => to,
            _ => return self.bug(format!("a cast from {:?} to {target:?}", val.ty)),
        };
        // Only a raw pointer is cast to a number. A reference is one that rustc would have coerced away.
        let val = if to == Type::Ptr { val } else { self.peel(val)? };
        let result = if let Kind::Enum { .. } = val.ty.kind {
            self.discriminant(&val, to)?
        } else {
            let value = self.scalar(&val)?;
            self.convert(value, val.ty.is_signed(), to, target.is_signed())
        };
        Ok(Val::parts(target.clone(), vec![result]))
    }

    fn convert(&mut self, value: Value, from_signed: bool, to: Type, to_signed: bool) -> Value {
        let from = self.b.function.type_of(value);
        let cast = match (from, to) {
            _ if from == to => return value,
            (Type::Ptr, _) => {
                if self.shows_addresses() {
                    self.homes.in_function.seen.push(value);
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
            _ if from.is_float() => {
                if to_signed {
                    Cast::FloatToSigned
                } else {
                    Cast::FloatToUnsigned
                }
            }
            _ if to.is_float() => {
                if from_signed {
                    Cast::SignedToFloat
                } else {
                    Cast::UnsignedToFloat
                }
            }
            _ => return self.resize(value, from_signed, to),
        };
        self.b.cast(cast, value, to)
    }
}
