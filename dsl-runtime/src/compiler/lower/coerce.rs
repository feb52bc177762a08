//! Rust's implicit coercions: auto-deref of a reference, an array to a slice, and a reference to a raw pointer.
//!
//! The tree does not show where rustc applied one. So a value is coerced wherever the type that is wanted is known.

use super::value::RustValue;
use super::{Flow, Lowering};
use crate::compiler::layout::{Kind, Layout, Ty};
use crate::tree::Pointers;

/// Whether a value of the type `from` can be coerced to the type `to`.
pub(super) fn coerces(from: &Layout, to: &Layout) -> bool {
    let Kind::Pointer { to: pointee, .. } = &from.kind else { return from.same(to) };
    let Kind::Pointer { to: wanted, .. } = &to.kind else { return false };
    std::iter::successors(Some(pointee), |ty| ty.referent())
        .any(|ty| ty.same(wanted) || ty.unsizes_to(wanted))
}

impl Lowering {
    /// Applies Rust's implicit coercions.
    pub(super) fn coerce(&mut self, value: RustValue, target: &Ty) -> Flow<RustValue> {
        if value.ty.same(target) {
            return Ok(RustValue { ty: target.clone(), ..value });
        }
        if value.ty.has_closures && target.has_closures && value.ty.referent().is_none() {
            return self.refuse("one value cannot be either of two closures: call each in its own branch");
        }
        let to = match &target.kind {
            Kind::Pointer { to, .. } if coerces(&value.ty, target) => to,
            _ => {
                return self.refuse(format!(
                    "kernels do not run `Deref`, so a `{:?}` cannot be used as a `{target:?}`",
                    value.ty
                ));
            }
        };
        let mut place = self.deref(&value)?;
        while !place.ty.same(to) && !place.ty.unsizes_to(to) {
            place = self.deref(&place)?;
        }
        let len = if matches!(to.kind, Kind::Slice(_)) { Some(self.len(&place)?) } else { None };
        let mut leaf_values = vec![self.address(&place).pointer];
        leaf_values.extend(len);
        Ok(RustValue::from_leaves(target.clone(), leaf_values))
    }

    /// The same, to the type that has these pointers before the value's innermost type.
    pub(super) fn coerce_to_pointers(&mut self, value: RustValue, target: Pointers) -> Flow<RustValue> {
        let types = std::iter::successors(Some(&value.ty), |ty| match &ty.kind {
            Kind::Pointer { to, .. } => Some(to),
            _ => None,
        });
        let types: Vec<&Ty> = types.collect();
        if target.count == 0 || target.count >= types.len() {
            return Ok(value);
        }
        let pointee = types[types.len() - target.count];
        let to = match pointee.element() {
            Some(element) if target.first_points_at_slice => Layout::sequence(element.clone(), None),
            _ => pointee.clone(),
        };
        self.coerce(value, &Layout::pointer(to, true, target.first_is_raw))
    }
}
