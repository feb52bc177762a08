//! Comparison operators. On scalars and raw pointers they are built in; on anything else they call a twin.

use super::value::RustValue;
use super::{Flow, Lowering};
use crate::compiler::ir::{Cast, Compare, Type, Value};
use crate::compiler::layout::{Kind, Layout};
use crate::tree::{CompareOp, FactId, NodeId};

impl Lowering {
    pub(super) fn comparison(
        &mut self,
        id: NodeId,
        op: CompareOp,
        operands: [NodeId; 2],
        callee: FactId,
    ) -> Flow<RustValue> {
        let is_direct =
            |ty: &Layout| ty.as_scalar().is_some() || matches!(ty.kind, Kind::Pointer { raw: true, .. });
        let left = self.place(operands[0], false)?;
        let left = if is_direct(&left.ty) { self.read(left) } else { left };
        let right = self.place(operands[1], false)?;
        self.set_position(id);
        if !is_direct(left.ty.without_references()) || !is_direct(right.ty.without_references()) {
            let args = vec![self.borrow(&left, false)?, self.borrow(&right, false)?];
            return self.call_at(id, self.callee(callee)?, args);
        }
        let left = self.auto_deref(left)?;
        let right = self.auto_deref(right)?;
        let a = self.scalar(&left)?;
        let b = self.scalar(&right)?;
        let holds = self.compare_scalars(op, &left.ty, a, b);
        Ok(self.bool_value(holds))
    }

    pub(super) fn compare_scalars(&mut self, op: CompareOp, ty: &Layout, a: Value, b: Value) -> Value {
        use Compare::{Eq, FEq, FLe, FLt, FNe, Ne, SLe, SLt, ULe, ULt};
        let a = self.comparable(a, ty);
        let b = self.comparable(b, ty);
        let [equal, unequal, less, at_most] = match ty.kind {
            Kind::Float => [FEq, FNe, FLt, FLe],
            Kind::Int { signed: true } => [Eq, Ne, SLt, SLe],
            _ => [Eq, Ne, ULt, ULe],
        };
        match op {
            CompareOp::Eq => self.builder.compare(equal, a, b),
            CompareOp::Ne => self.builder.compare(unequal, a, b),
            CompareOp::Lt => self.builder.compare(less, a, b),
            CompareOp::Le => self.builder.compare(at_most, a, b),
            CompareOp::Gt => self.builder.compare(less, b, a),
            CompareOp::Ge => self.builder.compare(at_most, b, a),
        }
    }

    /// A scalar as the IR compares it: a pointer or a `bool` becomes an integer.
    fn comparable(&mut self, value: Value, ty: &Layout) -> Value {
        match ty.kind {
            Kind::Pointer { .. } => {
                self.per_function.addresses.observed_pointers.push(value);
                self.note_pointer_comparison();
                self.builder.cast(Cast::Bits, value, Type::I64)
            }
            Kind::Bool => self.resize(value, false, Type::I8),
            _ => value,
        }
    }
}
