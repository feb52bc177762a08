//! Intrinsics: the library's functions that have no body, and that the lowering supplies itself.

use super::value::{Origin, RustValue};
use super::{Flow, Lowering};
use crate::compiler::ir::{Extent, Op, Type, Value};
use crate::compiler::layout::Ty;
use crate::tree::{Intrinsic, Primitive};

impl Lowering {
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, args: &[RustValue], ty: Ty) -> Flow<RustValue> {
        let leaf_values = match (intrinsic, args) {
            (Intrinsic::Primitive(primitive), _) => return self.primitive(primitive, args, ty),
            (Intrinsic::Simt(intrinsic), _) => return self.simt(intrinsic, args, ty),
            (Intrinsic::Wrapping(op), [left, right]) => return self.arithmetic(op, left, right, false),
            (Intrinsic::Overflows(op), [left, right]) => vec![self.overflows(op, left, right)?],
            (Intrinsic::Convert, [value]) => {
                let value = if value.ty.same(&ty) { value.clone() } else { self.auto_deref(value.clone())? };
                let value = self.read(value);
                return self.regroup(value, &ty);
            }
            (Intrinsic::ReadUnaligned, [from]) => return self.read_unaligned(from, ty),
            (Intrinsic::WriteUnaligned, [to, value]) => return self.write_unaligned(to, value),
            (Intrinsic::Transmute, [value]) => return self.transmute(value, ty),
            (Intrinsic::Swap, [a, b]) => return self.swap(a, b),
            (Intrinsic::Discriminant, [reference]) => {
                let place = self.deref(reference)?;
                vec![self.discriminant(&place, Type::I128)?]
            }
            (Intrinsic::SliceLen, [slice]) => {
                let slice = self.deref(slice)?;
                vec![self.len(&slice)?]
            }
            (Intrinsic::SliceStart, [slice]) => vec![self.scalar(slice)?],
            (Intrinsic::SliceFromParts, [start, len]) => vec![self.scalar(start)?, self.scalar(len)?],
            (Intrinsic::Offset, [pointer, count]) => {
                let first = self.deref(pointer)?;
                let count = self.scalar(count)?;
                let start = self.address(&first);
                vec![self.element_address(start, &first.ty, count).pointer]
            }
            (Intrinsic::Uninit, []) => {
                let place =
                    RustValue::in_memory(ty.clone(), self.new_slot(ty.size, ty.align), Origin::Temporary);
                return Ok(self.read(place));
            }
            (Intrinsic::Shared, []) => {
                let Some(contents) = ty.referent() else { return self.bug("shared memory is no reference") };
                vec![self.new_shared(contents.size, contents.align)?]
            }
            (Intrinsic::SharedSlice, [len]) => self.shared_slice(&ty, len)?,
            (Intrinsic::CallOutside, [name, arguments]) => return self.call_outside(name, arguments, ty),
            (Intrinsic::Derivative(step), _) => return self.derivative_step(step, args),
            (Intrinsic::Included(function), _) if self.options.is_for_derivative => {
                return self.call_included_opaquely(function, args, ty);
            }
            (Intrinsic::Included(function), _) => return self.call_included(function, args, ty),
            (Intrinsic::OverflowChecks, []) => {
                self.dependencies.overflow_checks = true;
                return Ok(self.bool_constant(self.frame().overflow_checks));
            }
            (Intrinsic::Refuse, [cause]) => match self.known_text(cause) {
                Some(cause) if cause.is_empty() => Vec::new(),
                Some(cause) => return self.refuse(cause),
                None => return self.bug("the cause of a refusal is no constant"),
            },
            (Intrinsic::FastMath, []) => return Ok(self.bool_constant(self.fast_math)),
            _ => return self.bug(format!("{intrinsic:?} has the wrong arguments")),
        };
        Ok(RustValue::from_leaves(ty, leaf_values))
    }

    fn shared_slice(&mut self, ty: &Ty, len: &RustValue) -> Flow<Vec<Value>> {
        let Some(element) = ty.without_references().element() else {
            return self.bug("a shared slice is no slice");
        };
        let len = self.scalar(len)?;
        let Some(count) = self.builder.known(len) else {
            return self.refuse(
                "the length of `shared_slice` is not known when the kernel is compiled: work it out from \
                 `#[comptime]` parameters and constants, with no `mut` variable",
            );
        };
        Ok(vec![self.new_shared(element.size.saturating_mul(count as u64), element.align)?, len])
    }

    fn new_shared(&mut self, bytes: u64, align: u64) -> Flow<Value> {
        self.require_inlining("takes shared memory")?;
        let shared = self.builder.globals_mut().new_shared(Extent { bytes: bytes.max(1), align });
        Ok(self.builder.value(Op::SharedAddress(shared), Type::Ptr))
    }

    fn primitive(&mut self, primitive: Primitive, args: &[RustValue], ty: Ty) -> Flow<RustValue> {
        let op = Op::Primitive(primitive, args.iter().map(|arg| self.scalar(arg)).collect::<Flow<_>>()?);
        if let Primitive::Tile(_) = primitive {
            self.tile_memory()?;
        }
        let looks_at_faults = matches!(primitive, Primitive::Contain | Primitive::HasFaulted);
        if op.waits() || looks_at_faults || op.is_convergent() && self.options.is_checked {
            self.prefer_inlining()?;
        }
        self.inlining.has_barrier |= op.waits();
        let result = match ty.leaves.as_deref() {
            Some([]) => {
                self.builder.effect(op);
                None
            }
            Some(&[(_, result)]) => Some(self.builder.value(op, result)),
            _ => return self.bug(format!("{primitive:?} gives no scalar")),
        };
        Ok(RustValue::from_leaves(ty, result.into_iter().collect()))
    }
}
