//! Rust's implicit coercions: auto-deref of a reference, an array to a slice, and a reference to a raw pointer.
//!
//! The tree does not show where rustc applied one. So a value is coerced wherever the type that is wanted is known.

use super::value::Val;
use super::{Flow, Lowering};
use crate::compiler::layout::{Kind, Layout, Ty};
use crate::tree::Pointers;

/// Whether a value of the type `from` can be coerced to the type `to`.
pub(super) fn coerces(from: &Layout, to: &Layout) -> bool {
    let (Kind::Pointer { to: pointee, .. }, Kind::Pointer { to: wanted, .. }) = (&from.kind, &to.kind) else {
        return from.same(to);
    };
    std::iter::successors(Some(pointee), |ty| ty.referent())
        .any(|ty| ty.same(wanted) || ty.unsizes_to(wanted))
}

impl Lowering {
    /// Applies Rust's implicit coercions.
    pub(super) fn coerce(&mut self, val: Val, target: &Ty) -> Flow<Val> {
        if val.ty.same(target) {
            return Ok(Val { ty: target.clone(), ..val });
        }
        if val.ty.has_closures && target.has_closures && val.ty.referent().is_none() {
            return self.refuse("one value cannot be either of two closures: call each in its own branch");
        }
        let to = match &target.kind {
            Kind::Pointer { to, .. } if coerces(&val.ty, target) => to,
            _ => {
                return self.refuse(format!(
                    "kernels do not run `Deref`, so a `{:?}` cannot be used as a `{target:?}`",
                    val.ty
                ));
            }
        };
        let mut place = self.deref(&val)?;
        while !place.ty.same(to) && !place.ty.unsizes_to(to) {
            place = self.deref(&place)?;
        }
        let len = if matches!(to.kind, Kind::Slice(_)) { Some(self.len(&place)?) } else { None };
        let mut parts = vec![self.address(&place).pointer];
        parts.extend(len);
        Ok(Val::parts(target.clone(), parts))
    }

    /// The same, to the type that has these pointers before the value's innermost type.
    pub(super) fn coerce_to_pointers(&mut self, val: Val, target: Pointers) -> Flow<Val> {
        let types = std::iter::successors(Some(&val.ty), |ty| match &ty.kind {
            Kind::Pointer { to, .. } => Some(to),
            _ => None,
        });
        let types: Vec<&Ty> = types.collect();
        if target.count == 0 || target.count >= types.len() {
            return Ok(val);
        }
        let pointee = types[types.len() - target.count];
        let to = match pointee.element() {
            Some(element) if target.first_points_at_slice => Layout::sequence(element.clone(), None),
            _ => pointee.clone(),
        };
        self.coerce(val, &Layout::pointer(to, true, target.first_is_raw))
    }
}
