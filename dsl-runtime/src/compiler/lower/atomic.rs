//! Atomics and fences.
//!
//! Rust passes an ordering and a scope as values, but an instruction needs them as constants. One that is not known
//! here is taken to be the strongest.

use super::value::RustValue;
use super::{Flow, Lowering};
use crate::compiler::ir::{Binary, Compare, Op};
use crate::compiler::layout::{Kind, Ty};
use crate::tree::{Atomic, AtomicOp, Primitive, Scope, Simt};
use std::sync::atomic::Ordering;

/// In the order of their discriminants, which ends with the strongest.
const ORDERINGS: [Ordering; 5] =
    [Ordering::Relaxed, Ordering::Release, Ordering::Acquire, Ordering::AcqRel, Ordering::SeqCst];

const SCOPES: [Scope; 3] = [Scope::Block, Scope::Device, Scope::System];

impl Lowering {
    pub(super) fn atomic(
        &mut self,
        intrinsic: Simt,
        place: &RustValue,
        values: &[RustValue],
        ordering: &RustValue,
        scope: &RustValue,
        ty: Ty,
    ) -> Flow<RustValue> {
        use {AtomicOp::*, Ordering::*};
        let ordering = self.enum_option(ordering, &ORDERINGS)?;
        let scope = self.enum_option(scope, &SCOPES)?;
        let place = self.deref(place)?;
        let Some(&[(_, scalar)]) = place.ty.leaves.as_deref() else {
            return self.bug(format!("{:?} has no atomics", place.ty));
        };
        let mut values = values.iter().map(|value| self.scalar(value)).collect::<Flow<Vec<_>>>()?;
        let op = if let Simt::Atomic(op) = intrinsic {
            op
        } else {
            // A subtraction adds the negated operand.
            let zero = self.builder.constant(0, scalar);
            let negate = if scalar.is_float() {
                Op::FNeg(values[0])
            } else {
                Op::Binary(Binary::Sub, zero, values[0])
            };
            values[0] = self.builder.value(negate, scalar);
            Add
        };
        let op = match (op, ordering, &place.ty.kind) {
            (Load, Release | AcqRel, _) => return self.refuse(format!("a load cannot be `{ordering:?}`")),
            (Store, Acquire | AcqRel, _) => return self.refuse(format!("a store cannot be `{ordering:?}`")),
            (Add, _, Kind::Float) => FAdd,
            (UMin, _, Kind::Float) => FMin,
            (UMax, _, Kind::Float) => FMax,
            (UMin, _, Kind::Int { signed: true }) => SMin,
            (UMax, _, Kind::Int { signed: true }) => SMax,
            _ => op,
        };
        if op == CompareExchange {
            for value in &mut values {
                *value = self.bits_of(*value);
            }
        }
        let mut operands = vec![self.address(&place).pointer];
        operands.extend(&values);
        let access = Op::Primitive(Primitive::Atomic(Atomic { op, ordering, scope }), operands);
        Ok(match op {
            Store => {
                self.builder.effect(access);
                self.unit()
            }
            CompareExchange => {
                let found = self.builder.value(access, self.builder.function.type_of(values[0]));
                let stored = self.builder.compare(Compare::Eq, found, values[0]);
                let found = self.with_bits(found, scalar);
                let fields = vec![RustValue::from_leaves(place.ty, vec![found]), self.bool_value(stored)];
                self.assemble(&ty, 0, fields)
            }
            _ => RustValue::from_leaves(ty, vec![self.builder.value(access, scalar)]),
        })
    }

    pub(super) fn fence(&mut self, ordering: &RustValue, scope: &RustValue) -> Flow<()> {
        let ordering = self.enum_option(ordering, &ORDERINGS)?;
        let scope = self.enum_option(scope, &SCOPES)?;
        if ordering == Ordering::Relaxed {
            return self.refuse("a fence cannot be `Relaxed`");
        }
        self.builder.effect(Op::Primitive(Primitive::Fence(ordering, scope), Vec::new()));
        Ok(())
    }

    /// The option that an enum names. The last serves for one that is known only at run time.
    fn enum_option<T: Copy>(&mut self, value: &RustValue, options: &[T]) -> Flow<T> {
        let tag = self.scalar(value)?;
        let last = options.len() - 1;
        let Some(tag) = self.builder.known(tag) else {
            self.prefer_inlining()?;
            return Ok(options[last]);
        };
        Ok(options[last.min(tag as usize)])
    }
}
