//! Whether a call of included code needs the guarded entry.
//!
//! rustc's code stays in bounds if its arguments are valid, and nobody else writes them. So it needs guards only if an
//! argument points at memory that another thread can write, or holds a value that an earlier race may have spoiled.
//! Where an argument points is known only once its function has been built, so that is feedback for the next walk.

use super::super::value::RustValue;
use super::super::{Flow, Lowering};
use crate::compiler::analysis::Addresses;
use crate::compiler::ir::{Param, Root, Value};
use crate::compiler::layout::{Kind, Layout};
use crate::tree::{IncludedFunction, Position};

/// The address of the function, and where it is called.
pub(in crate::compiler::lower) type CallSite = (usize, Position);

/// A call with no guards, and the references that it passes.
pub(in crate::compiler::lower) struct IncludedCall {
    site: CallSite,
    addresses: Vec<Value>,
}

impl Lowering {
    pub(super) fn needs_guards(&mut self, function: &IncludedFunction, args: &[RustValue]) -> Flow<bool> {
        let site = (function.address(), self.builder.position);
        if self.feedback.guarded_calls.contains(&site)
            || args.iter().any(|arg| can_be_invalid(&arg.ty, false))
        {
            return Ok(true);
        }
        let references = args.iter().filter(|arg| arg.ty.referent().is_some());
        let addresses = references.map(|reference| self.scalar(reference)).collect::<Flow<_>>()?;
        self.per_function.included_calls.push(IncludedCall { site, addresses });
        Ok(false)
    }

    /// Looks at the calls of the function that has just been built.
    pub(in crate::compiler::lower) fn find_racing_calls(&mut self) {
        if self.per_function.included_calls.iter().all(|call| call.addresses.is_empty()) {
            return;
        }
        let function = &self.builder.function;
        let addresses = Addresses::of(function);
        let can_race = |root: &Root| match *root {
            Root::Param(index) => {
                matches!(function.globals.params[index as usize], Param::Address { writable: true, .. })
            }
            Root::Slot(_) | Root::Constant(_) => false,
            Root::Shared(_) | Root::DynamicShared | Root::Record | Root::Argument | Root::Unknown => true,
        };
        for call in &self.per_function.included_calls {
            if call.addresses.iter().any(|&address| addresses.roots(address).iter().any(can_race)) {
                self.feedback.guarded_calls.insert(call.site);
            }
        }
    }
}

/// Whether a type has bits that are no value. A `bool` that is held as a leaf is always one or the other.
fn can_be_invalid(ty: &Layout, is_in_memory: bool) -> bool {
    let is_in_memory = is_in_memory || ty.leaves.is_none() || ty.referent().is_some();
    match ty.kind {
        Kind::Bool => is_in_memory,
        Kind::Char | Kind::Enum { .. } => true,
        _ => ty.parts().into_iter().any(|part| can_be_invalid(part, is_in_memory)),
    }
}
