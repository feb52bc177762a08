//! What one compile reads from its process: the settings, the linked modules, and which LLVM there is.

use std::hash::Hash;

use nanoserde::{DeBin, SerBin};

use super::derivative::lower_derivative;
use crate::compiler::cache::{KernelCache, Store};
use crate::compiler::input::settings::{Dump, TestModes, cache_dir, test_modes};
use crate::compiler::input::{Request, Source, Target};
use crate::compiler::llvm::{self, LinkedModules};
use crate::compiler::lower::{self, Dependencies, Lowered, Outlining};
use crate::compiler::output::Compiled;
use crate::error::Result;

/// Each is read once, so that a cache's key and the code under it always agree.
pub(crate) struct Environment {
    pub(super) modes: TestModes,
    pub(super) dump: Option<Dump>,
    pub(super) linked: LinkedModules,
    /// An error here matters only once a kernel has got as far as LLVM.
    pub(super) llvm_identity: Result<String>,
    pub(super) store: Option<Store>,
    pub(super) reads_cache: bool,
}

impl Environment {
    pub fn new() -> Result<Self> {
        let dump = Dump::from_settings()?;
        Ok(Self {
            modes: test_modes()?,
            // A dump needs every stage.
            reads_cache: dump.is_none(),
            dump,
            linked: LinkedModules::all(),
            llvm_identity: llvm::identity(),
            store: cache_dir()?.map(Store::new),
        })
    }

    pub(super) fn without_cache_reads(self) -> Self {
        Self { reads_cache: false, ..self }
    }

    /// `target` is absent for the CPU.
    pub(super) fn lower(&self, source: &Source, target: Option<Target>, is_checked: bool) -> Result<Lowered> {
        if let Some(wanted) = source.derivative() {
            let uses_warps = target.is_some() || self.modes.gpu_passes;
            return Ok(lower_derivative(source, wanted, target, uses_warps)?.0);
        }
        let outlining = if self.modes.split { Outlining::Eagerly } else { Outlining::WhereItPays };
        lower::lower(source, lower::Options { target, outlining, is_checked, is_for_derivative: false })
    }

    /// The kernel from the disk cache, or else what `compile` gives.
    ///
    /// `machine` is all that `compile` depends on besides the source, the request and this environment. It also tells
    /// each `C` from others.
    pub(super) fn cached<C: SerBin + DeBin>(
        &self,
        source: &Source,
        request: &Request,
        machine: impl Hash,
        compile: impl FnOnce() -> Result<(Compiled<C>, Dependencies)>,
    ) -> Result<Compiled<C>> {
        let compile = || -> Result<_> {
            let (mut compiled, dependencies) = compile()?;
            compiled.metadata.host_values = dependencies.hash_of_values();
            Ok((compiled, dependencies))
        };
        let Some(cache) = self.kernel_cache(source, (request.key(), machine)) else {
            return Ok(compile()?.0);
        };
        let number = match cache.find(request.sample.as_ref()) {
            (_, Some(compiled)) if self.reads_cache => return Ok(compiled),
            (number, _) => number,
        };
        let (compiled, dependencies) = compile()?;
        cache.write(number, &compiled, &dependencies);
        Ok(compiled)
    }

    fn kernel_cache(&self, source: &Source, request: impl Hash) -> Option<KernelCache<'_>> {
        // With no `..`, so that a new field is not left out of the key by mistake.
        let Self { modes, linked, llvm_identity, store, dump: _, reads_cache: _ } = self;
        KernelCache::new(store.as_ref()?, source, (request, modes, linked, llvm_identity.as_ref().ok()?))
    }
}
