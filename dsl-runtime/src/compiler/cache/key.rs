//! The keys of the cache's two levels.

use std::hash::Hash;

use xxhash_rust::xxh3::xxh3_128;

use crate::compiler::input::{Reachable, Source};
use crate::executable::{LoadedFile, own_address};
use crate::tree::Digest;

/// The key of LLVM's output. `configuration` is all that shapes it besides the IR.
pub(crate) fn llvm_key(ir: &str, configuration: impl Hash) -> u128 {
    Digest::of(("llvm", env!("CARGO_PKG_VERSION"), xxh3_128(ir.as_bytes()), configuration))
}

/// The key of a whole kernel. `configuration` is all that shapes it besides the source and the host's constants.
///
/// Within one build, a function's type stands for its tree and facts, positions included, and for all that it calls.
/// So no code is hashed. `None` if the build cannot be told from others.
pub(super) fn kernel_key(source: &Source, reachable: &Reachable, configuration: impl Hash) -> Option<u128> {
    let mut digest = Digest::default();
    digest.add(("kernel", build_ids(reachable)?, configuration));
    digest.add((source.body.id, source.name(), source.options(), source.derivative()));
    digest.add(source.shaping.iter().map(|(index, _)| *index).collect::<Vec<_>>());
    digest.add(source.built_params().iter().map(|describe| describe().id).collect::<Vec<_>>());
    for quote in source.quotes() {
        digest.bits(quote.summary().hash);
    }
    Some(digest.value())
}

/// Of each file that holds Terrane or a part of the kernel, as shared libraries can be rebuilt one by one.
fn build_ids(reachable: &Reachable) -> Option<Vec<u128>> {
    let mut addresses = vec![own_address()];
    for body in &reachable.bodies {
        addresses.push(std::ptr::from_ref(body.tree).addr());
        addresses.extend(body.facts.first().map(|fact| std::ptr::from_ref(fact).addr()));
    }
    addresses.extend(reachable.spliced_types.iter().map(|&describe| (describe as *const ()).addr()));

    let loaded = LoadedFile::all();
    let mut used = Vec::<&LoadedFile>::new();
    for address in addresses {
        if !used.iter().any(|file| file.contains(address)) {
            used.push(loaded.iter().find(|file| file.contains(address))?);
        }
    }
    used.iter().map(|file| file.build_id).collect()
}
