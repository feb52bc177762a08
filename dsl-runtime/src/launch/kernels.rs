//! Finds or compiles the kernel for a launch.

use super::arguments::ParameterBytes;
use super::tuning::{Launch, Tuning};
use crate::backend::Kernel;
use crate::compiler::abi::Variant;
use crate::compiler::{Guard, Request, Source};
use crate::device::Context;
use crate::error::Result;
use crate::sync::lock;
use smallvec::SmallVec;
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

/// The code that the compiler's model chose for some launches, and the search for faster.
pub(super) struct Entry {
    pub kernel: Arc<Kernel>,
    pub tuning: Option<Tuning>,
}

impl Entry {
    #[inline(always)]
    fn serves(&self, launch: Launch<'_>) -> bool {
        self.kernel.guard.holds(launch.params, launch.shape.blocks, launch.shape.threads)
    }
}

/// An entry that this thread found, while its cache had this version.
struct Recent {
    version: u64,
    key: SourceKey,
    variant: Variant,
    entry: Weak<Entry>,
    /// The blocks and the parameters of the last launch that it served, which need not pass its guard again.
    blocks: [u32; 3],
    params: ParameterBytes,
}

impl Recent {
    #[inline(always)]
    fn serving(&mut self, launch: Launch<'_>) -> Option<Arc<Entry>> {
        let entry = self.entry.upgrade()?;
        // The variant of all launches here is the same, so their blocks' size is too.
        if self.blocks != launch.shape.blocks || *self.params != *launch.params {
            entry.serves(launch).then_some(())?;
            self.blocks = launch.shape.blocks;
            self.params.clear();
            self.params.extend_from_slice(launch.params);
        }
        Some(entry)
    }
}

const MOST_RECENT: usize = 8;

thread_local! {
    /// Spares a loop's launches the cache's lock, which threads would otherwise contend for.
    static RECENT: RefCell<Vec<Recent>> = const { RefCell::new(Vec::new()) };
}

/// The entry for a launch. `source` is called only if that is not loaded.
#[inline(always)]
pub(super) fn find(
    context: &Context,
    key: SourceKey,
    variant: Variant,
    launch: Launch<'_>,
    source: &dyn Fn() -> Source,
) -> Result<Arc<Entry>> {
    let version = context.cache.version();
    let recent = RECENT.try_with(|recent| {
        for it in recent.borrow_mut().iter_mut() {
            let is_match = it.version == version && it.key == key && it.variant == variant;
            if is_match && let Some(entry) = it.serving(launch) {
                return Some(entry);
            }
        }
        None
    });
    if let Ok(Some(entry)) = recent {
        return Ok(entry);
    }
    let entry = load(context, key, variant, launch, source)?;
    let _ = RECENT.try_with(|recent| {
        let mut recent = recent.borrow_mut();
        if recent.capacity() == 0 {
            recent.reserve(MOST_RECENT);
        }
        if recent.len() == MOST_RECENT {
            recent.remove(0);
        }
        let params = SmallVec::from_slice(launch.params);
        let entry = Arc::downgrade(&entry);
        recent.push(Recent { version, key, variant, entry, blocks: launch.shape.blocks, params });
    });
    Ok(entry)
}

/// The code for a launch in which each check holds that the host can test.
pub(super) fn for_usual_launch(
    context: &Context,
    key: SourceKey,
    variant: Variant,
    source: impl FnOnce() -> Source,
) -> Result<Arc<Kernel>> {
    let variant = admit(context, key, variant)?;
    context
        .cache
        .get_or_make(&(key, variant), || context.backend.clone().load(&source(), &Request::of(variant)))
}

/// A variant has a numbered row of kernels with different guards. A launch that none of a full row serves gets code
/// that asks less of it.
#[inline(never)]
fn load(
    context: &Context,
    key: SourceKey,
    variant: Variant,
    launch: Launch<'_>,
    source: &dyn Fn() -> Source,
) -> Result<Arc<Entry>> {
    let variant = admit(context, key, variant)?;
    for number in 0..Guard::MOST_KERNELS {
        let entry = context.cache.get_or_make(&(key, variant, number), || {
            let source = source();
            let sample = launch.sample(context.backend.properties());
            let request = Request { variant, sample: Some(sample), plan: None };
            let kernel = Arc::new(context.backend.clone().load(&source, &request)?);
            Ok(Entry { tuning: Tuning::new(context, &kernel, &source, variant, launch)?, kernel })
        })?;
        if entry.serves(launch) {
            return Ok(entry);
        }
    }
    // Code that neither adapts nor is optimistic has no guard, so this ends.
    let humbler = Variant { adapts: false, optimistic: variant.adapts, ..variant };
    load(context, key, humbler, launch, source)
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
