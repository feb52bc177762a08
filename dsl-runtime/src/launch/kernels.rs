//! Finds or compiles the kernel for a launch.

use crate::backend::Kernel;
use crate::compiler::Source;
use crate::compiler::abi::Variant;
use crate::device::Context;
use crate::error::Result;
use crate::sync::lock;
use std::any::TypeId;
use std::sync::{Arc, Mutex};

/// Past this many, a kernel's launches share the one variant that fits them all.
const MOST_VARIANTS: usize = 16;

/// Stands for everything in a [`Source`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct SourceKey {
    pub body: TypeId,
    pub shaping: u128,
}

/// `source` is called only if the kernel is not loaded.
#[inline]
pub(super) fn find(
    context: &Context,
    key: SourceKey,
    variant: Variant,
    source: impl FnOnce() -> Source,
) -> Result<Arc<Kernel>> {
    if let Some(kernel) = context.cache.get(&(key, variant)) {
        return Ok(kernel);
    }
    let variant = admit(context, key, variant)?;
    context.cache.get_or_make(&(key, variant), || context.backend.clone().load(&source(), variant))
}

/// The variant to compile for a launch that `variant` would fit best.
fn admit(context: &Context, key: SourceKey, variant: Variant) -> Result<Variant> {
    let known = context.cache.get_or_make(&key, || Ok(Mutex::new(Vec::new())))?;
    let mut known = lock(&known);
    if !known.contains(&variant) {
        if known.len() >= MOST_VARIANTS {
            return Ok(Variant::default());
        }
        known.push(variant);
    }
    Ok(variant)
}
