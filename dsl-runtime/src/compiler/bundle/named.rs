//! Binds a stored kernel by names that follow from its source alone.
//!
//! That takes no lowering, so it does not matter which calls the kernel's maker inlined, or which branches it pruned.
//! Stored names must go on matching, so what goes into them never changes.

use std::cell::LazyCell;

use nanoserde::{DeBin, SerBin};
use rustc_hash::FxHashMap;

use super::fingerprint::Fingerprints;
use super::type_hashes::TypeHashes;
use crate::compiler::abi::site::{Formatter, Site};
use crate::compiler::input::{Reachable, Source};
use crate::compiler::ir::Variable;
use crate::compiler::output::{Metadata, StoredSite};
use crate::tree::{Body, Describe, Digest, Fact, FactKey, Shape};

#[derive(Clone, SerBin, DeBin)]
pub struct NamedReferences {
    sites: Vec<StoredSite>,
    /// In the order of their parameters.
    variables: Vec<NamedVariable>,
}

#[derive(Clone, SerBin, DeBin)]
struct NamedVariable {
    /// An index into [`Fingerprints::variables`].
    index: u64,
    writable: bool,
}

impl NamedReferences {
    /// `None` if the kernel uses a variable that its fingerprints did not meet.
    pub(super) fn new(source: &Source, fingerprints: &Fingerprints, metadata: &Metadata) -> Option<Self> {
        let names = LazyCell::new(|| {
            let formatters = named_formatters(source).into_iter();
            formatters.map(|(name, formatter)| (formatter.fact, name)).collect::<FxHashMap<_, _>>()
        });
        let sites = metadata.sites.iter().map(|site| StoredSite::new(site, |fact| names.get(&fact).copied()));
        let variables = metadata.variables.iter().map(|variable| {
            let index = fingerprints.variables.iter().position(|&number| number == variable.number)?;
            Some(NamedVariable { index: index as u64, writable: variable.writable })
        });
        Some(Self { sites: sites.collect::<Option<_>>()?, variables: variables.collect::<Option<_>>()? })
    }

    pub(super) fn bind(
        &self,
        source: &Source,
        fingerprints: &Fingerprints,
    ) -> Option<(Vec<Site>, Vec<Variable>)> {
        let formatters = LazyCell::new(|| named_formatters(source));
        let sites = self.sites.iter().map(|site| site.restore(|name| formatters.get(&name).copied()));
        let variables = self.variables.iter().map(|variable| {
            let number = *fingerprints.variables.get(variable.index as usize)?;
            Some(Variable { number, writable: variable.writable })
        });
        Some((sites.collect::<Option<_>>()?, variables.collect::<Option<_>>()?))
    }
}

/// Each formatter that the kernel can reach. Its name is a hash of:
///
/// - its function: the tokens of a user's, and the name of the library's, whose code may change between releases;
/// - how many formatters come before it in that function;
/// - the types of its arguments;
/// - how many others with all that in common were reached before it, as types of one shape can print differently.
fn named_formatters(source: &Source) -> FxHashMap<u128, Formatter> {
    let mut types = TypeHashes::default();
    let mut counts = FxHashMap::<u128, u128>::default();
    let mut named = FxHashMap::default();
    for body in Reachable::of(source).bodies {
        for (place, (arguments, formatter)) in formatters_in(body).enumerate() {
            let mut digest = Digest::default();
            if body.tree.is_library() {
                digest.text(body.name());
            } else {
                digest.bits(body.tree.tokens.into());
            }
            digest.bits(place as u128);
            for argument in argument_types(arguments) {
                digest.bits(types.hash(argument));
            }
            let earlier = counts.entry(digest.value()).or_default();
            digest.bits(*earlier);
            *earlier += 1;
            named.insert(digest.value(), formatter);
        }
    }
    named
}

/// With the type of the list that each takes.
fn formatters_in(body: Body) -> impl Iterator<Item = (Describe, Formatter)> {
    (0..).zip(body.facts).filter_map(move |(id, fact)| {
        let Fact::Format(arguments, write) = *fact else { return None };
        Some((arguments, Formatter { fact: FactKey { body: body.id, fact: id }, write }))
    })
}

/// The items of `(a, (b, ()))`, whose own layout is rustc's to change.
fn argument_types(mut list: Describe) -> Vec<Describe> {
    let mut types = Vec::new();
    while let Shape::Struct(fields) = list().shape
        && let [first, rest] = &fields[..]
    {
        types.push(first.ty);
        list = rest.ty;
    }
    types
}
