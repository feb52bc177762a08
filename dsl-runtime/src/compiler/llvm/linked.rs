//! The outside LLVM modules that this process has linked.

use super::link::LinkSymbol;
use super::on_own_thread;
use crate::error::{Error, Result};
use crate::sync::lock;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};
use xxhash_rust::xxh3::xxh3_128;

const MOST_BYTES: usize = 64 << 20;

static MODULES: Mutex<Vec<Arc<LinkedModule>>> = Mutex::new(Vec::new());

struct LinkedModule {
    bytes: Vec<u8>,
    hash: u128,
    symbols: Vec<LinkSymbol>,
}

impl LinkedModule {
    fn definitions(&self) -> impl Iterator<Item = &str> {
        self.symbols.iter().filter(|symbol| symbol.is_defined).map(|symbol| &*symbol.name)
    }

    fn defines(&self, name: &str) -> bool {
        self.definitions().any(|defined| defined == name)
    }

    fn calls_into(&self, other: &Self) -> bool {
        self.symbols.iter().any(|symbol| !symbol.is_defined && other.defines(&symbol.name))
    }
}

impl Hash for LinkedModule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

/// Offers the functions of a module of LLVM IR or bitcode, such as libdevice, to every kernel in this process.
/// Kernels call them with [`call_llvm`](crate::call_llvm).
///
/// It is an error if LLVM refuses the module, or if another module defines one of its functions. Linking the
/// same bytes again does nothing. A module that names no target also runs on the CPU.
pub fn link_llvm(module: impl AsRef<[u8]>) -> Result<()> {
    let refusal = |cause: String| Error::invalid(format!("cannot link the module: {}", cause.trim_end()));
    let bytes = module.as_ref();
    if bytes.len() > MOST_BYTES {
        return Err(refusal(format!("it has {} bytes, but the limit is {MOST_BYTES}", bytes.len())));
    }
    let hash = xxh3_128(bytes);
    let mut modules = lock(&MODULES);
    if modules.iter().any(|known| known.hash == hash) {
        return Ok(());
    }
    let symbols = on_own_thread(|llvm| llvm.symbols(bytes).map_err(refusal))?;
    let module = LinkedModule { bytes: bytes.to_vec(), hash, symbols };
    if let Some(name) = module.definitions().find(|name| modules.iter().any(|known| known.defines(name))) {
        return Err(refusal(format!("another module defines `{name}`")));
    }
    modules.push(Arc::new(module));
    Ok(())
}

#[derive(Hash)]
pub(crate) struct LinkedModules(Vec<Arc<LinkedModule>>);

impl LinkedModules {
    /// Those that are linked now.
    pub fn all() -> Self {
        Self(lock(&MODULES).clone())
    }

    /// Those that calls of these functions need. Each comes again after any module that calls it.
    pub fn needed_for(&self, called: &[String]) -> Self {
        let modules = &self.0;
        let mut needed = Vec::new();
        let mut round: Vec<_> =
            modules.iter().filter(|module| called.iter().any(|name| module.defines(name))).collect();
        // Modules may call each other in a ring.
        for _ in 0..2 * modules.len() {
            needed.extend(round.iter().copied().cloned());
            round = modules
                .iter()
                .filter(|module| round.iter().any(|caller| caller.calls_into(module)))
                .collect();
        }
        Self(needed)
    }

    pub fn contents(&self) -> Vec<&[u8]> {
        self.0.iter().map(|module| &module.bytes[..]).collect()
    }
}
