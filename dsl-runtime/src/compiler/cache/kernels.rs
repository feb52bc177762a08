//! The cache's first level: whole kernels, for one build of a program.
//!
//! The key leaves out the constants that the host computes. Only the lowering knows which of them a kernel needs, and
//! the others may panic. So an entry lists those that the lowering evaluated, with a hash of each value, and a lookup
//! evaluates them again in that order. Up to the first that differs, a lowering would evaluate just the same.
//!
//! A device variable's number is such a value, or else is part of a quote. So a hit has the numbers of this process.

use std::hash::Hash;

use nanoserde::{DeBin, SerBin};

use super::Store;
use super::key::kernel_key;
use crate::compiler::abi::site::Formatter;
use crate::compiler::input::{Reachable, Sample, Source};
use crate::compiler::ir::Variable;
use crate::compiler::lower::Dependencies;
use crate::compiler::output::{Compiled, Metadata, StoredSite};
use crate::compiler::passes::{Explanation, Guard};
use crate::tree::{Digest, Fact, FactId, FactKey};

/// The place of one kernel in the cache.
pub(crate) struct KernelCache<'a> {
    store: &'a Store,
    key: u128,
    reachable: Reachable,
}

/// What an entry holds before the code. Only the build that wrote it reads it, so it needs no version.
#[derive(SerBin, DeBin)]
struct StoredMetadata {
    /// The [number](KernelCache::number_of) of each fact, and the hash of its value.
    constants: Vec<(u128, u128)>,
    sites: Vec<StoredSite>,
    shared_bytes: u64,
    tile_bytes: u64,
    parameter_bytes: u64,
    calls_printf: bool,
    is_cooperative: bool,
    /// Each one's number, and whether it is writable.
    variables: Vec<(usize, bool)>,
    guard: Guard,
    explanation: Explanation,
    host_values: u128,
}

impl<'a> KernelCache<'a> {
    /// `None` if this kernel cannot be cached whole. See [`kernel_key`].
    pub fn new(store: &'a Store, source: &Source, configuration: impl Hash) -> Option<Self> {
        let reachable = Reachable::of(source);
        let key = kernel_key(source, &reachable, configuration)?;
        Some(Self { store, key, reachable })
    }

    /// Launches that differ in what a guard tests need different code, so a kernel has a row of numbered entries.
    /// Gives the number of the first that serves the sample, with its code, or else a number to write one under.
    pub fn find<C: DeBin>(&self, sample: Option<&Sample>) -> (usize, Option<Compiled<C>>) {
        for number in 0..Guard::MOST_KERNELS {
            let Some(compiled) = self.read::<C>(number) else { return (number, None) };
            if sample.is_none_or(|sample| compiled.metadata.guard.admits(sample)) {
                return (number, Some(compiled));
            }
        }
        (Guard::MOST_KERNELS - 1, None)
    }

    fn entry_key(&self, number: usize) -> u128 {
        Digest::of((self.key, number))
    }

    fn read<C: DeBin>(&self, number: usize) -> Option<Compiled<C>> {
        let bytes = self.store.read(self.entry_key(number))?;
        let mut offset = 0;
        let stored = StoredMetadata::de_bin(&mut offset, &bytes).ok()?;
        if !stored.constants.iter().all(|&(number, hash)| self.constant_hash(number) == Some(hash)) {
            return None;
        }
        let sites = stored.sites.iter().map(|site| site.restore(|number| self.formatter(number)));
        let variables = stored.variables.iter().map(|&(number, writable)| Variable { number, writable });
        let metadata = Metadata {
            sites: sites.collect::<Option<_>>()?,
            shared_bytes: stored.shared_bytes,
            tile_bytes: stored.tile_bytes,
            parameter_bytes: stored.parameter_bytes,
            calls_printf: stored.calls_printf,
            is_cooperative: stored.is_cooperative,
            variables: variables.collect(),
            guard: stored.guard,
            explanation: stored.explanation,
            host_values: stored.host_values,
        };
        Some(Compiled { metadata, code: C::de_bin(&mut offset, &bytes).ok()?, is_cached: true })
    }

    pub fn write<C: SerBin>(&self, number: usize, compiled: &Compiled<C>, dependencies: &Dependencies) {
        let Some(stored) = self.stored(&compiled.metadata, dependencies) else { return };
        let mut bytes = stored.serialize_bin();
        compiled.code.ser_bin(&mut bytes);
        self.store.write_lazily_trimmed(self.entry_key(number), &bytes);
    }

    fn stored(&self, metadata: &Metadata, dependencies: &Dependencies) -> Option<StoredMetadata> {
        let constants = dependencies
            .constants
            .iter()
            .map(|constant| Some((self.number_of(constant.fact)?, constant.hash)));
        let sites = metadata.sites.iter().map(|site| StoredSite::new(site, |fact| self.number_of(fact)));
        Some(StoredMetadata {
            constants: constants.collect::<Option<_>>()?,
            sites: sites.collect::<Option<_>>()?,
            shared_bytes: metadata.shared_bytes,
            tile_bytes: metadata.tile_bytes,
            parameter_bytes: metadata.parameter_bytes,
            calls_printf: metadata.calls_printf,
            is_cooperative: metadata.is_cooperative,
            variables: metadata
                .variables
                .iter()
                .map(|variable| (variable.number, variable.writable))
                .collect(),
            guard: metadata.guard.clone(),
            explanation: metadata.explanation.clone(),
            host_values: metadata.host_values,
        })
    }

    /// The index of a fact's body among the reachable ones, above the fact's own.
    fn number_of(&self, key: FactKey) -> Option<u128> {
        let body = self.reachable.index_of(key.body)?;
        Some((body as u128) << FactId::BITS | u128::from(key.fact))
    }

    fn numbered(&self, number: u128) -> Option<(FactKey, Fact)> {
        let body = self.reachable.bodies.get((number >> FactId::BITS) as usize)?;
        let key = FactKey { body: body.id, fact: number as FactId };
        Some((key, *body.facts.get(key.fact as usize)?))
    }

    fn constant_hash(&self, number: u128) -> Option<u128> {
        let (_, Fact::Constant(_, evaluate)) = self.numbered(number)? else { return None };
        Some(Digest::of(evaluate().value))
    }

    fn formatter(&self, number: u128) -> Option<Formatter> {
        let (fact, Fact::Format(_, write)) = self.numbered(number)? else { return None };
        Some(Formatter { fact, write })
    }
}
