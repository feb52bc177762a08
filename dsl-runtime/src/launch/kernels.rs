//! Finds or compiles the kernel for a launch.

use crate::backend::Kernel;
use crate::compiler::Source;
use crate::compiler::abi::Variant;
use crate::device::Context;
use crate::error::Result;
use crate::sync::lock;
use std::any::TypeId;
use std::cell::RefCell;
use std::sync::{Arc, Mutex, Weak};

/// Past this many, a kernel's launches share the one variant that fits them all.
const MOST_VARIANTS: usize = 16;

/// Stands for everything in a [`Source`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct SourceKey {
    pub body: TypeId,
    pub shaping: u128,
}

/// A kernel that this thread found, while its cache had this version.
struct Recent {
    version: u64,
    key: SourceKey,
    variant: Variant,
    kernel: Weak<Kernel>,
}

const MOST_RECENT: usize = 8;

thread_local! {
    /// Spares a loop's launches the cache's lock, which threads would otherwise contend for.
    static RECENT: RefCell<Vec<Recent>> = const { RefCell::new(Vec::new()) };
}

/// `source` is called only if the kernel is not loaded.
#[inline(always)]
pub(super) fn find(
    context: &Context,
    key: SourceKey,
    variant: Variant,
    source: impl FnOnce() -> Source,
) -> Result<Arc<Kernel>> {
    let version = context.cache.version();
    let recent = RECENT.try_with(|recent| {
        recent
            .borrow()
            .iter()
            .find(|it| it.version == version && it.key == key && it.variant == variant)?
            .kernel
            .upgrade()
    });
    if let Ok(Some(kernel)) = recent {
        return Ok(kernel);
    }
    let kernel = load(context, key, variant, source)?;
    let _ = RECENT.try_with(|recent| {
        let mut recent = recent.borrow_mut();
        if recent.len() == MOST_RECENT {
            recent.remove(0);
        }
        recent.push(Recent { version, key, variant, kernel: Arc::downgrade(&kernel) });
    });
    Ok(kernel)
}

#[inline(never)]
fn load(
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
