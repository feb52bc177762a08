//! The outside LLVM modules that this process has linked.

use super::ir;
use super::llvm::{Llvm, Symbol};
use super::on_big_stack;
use crate::error::{Error, Result};
use crate::sync::lock;
use std::sync::{Arc, Mutex};
use xxhash_rust::xxh3::xxh3_128;

const MOST_BYTES: usize = 64 << 20;

static MODULES: Mutex<Vec<Arc<Module>>> = Mutex::new(Vec::new());

struct Module {
    bytes: Vec<u8>,
    hash: u128,
    symbols: Vec<Symbol>,
}

impl Module {
    fn names(&self, defined: bool) -> impl Iterator<Item = &str> {
        self.symbols.iter().filter(move |symbol| symbol.is_defined == defined).map(|symbol| &*symbol.name)
    }

    fn defines(&self, name: &str) -> bool {
        self.names(true).any(|defined| defined == name)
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
    let (hash, mut modules) = (xxh3_128(bytes), lock(&MODULES));
    if modules.iter().any(|known| known.hash == hash) {
        return Ok(());
    }
    let symbols = on_big_stack(|| Llvm::get()?.symbols(bytes).map_err(refusal))?;
    let module = Module { bytes: bytes.to_vec(), hash, symbols };
    if let Some(name) = module.names(true).find(|name| modules.iter().any(|known| known.defines(name))) {
        return Err(refusal(format!("another module defines `{name}`")));
    }
    modules.push(Arc::new(module));
    Ok(())
}

/// The modules that a kernel needs. Each comes again after any module that calls it.
pub(super) struct Links(Vec<Arc<Module>>);

impl Links {
    /// `None` if the kernel calls nothing by name.
    pub fn of(kernel: &ir::Module) -> Option<Self> {
        let called = &kernel.demands.outside;
        (!called.is_empty()).then(|| {
            let (modules, mut needed) = (lock(&MODULES), Vec::<Arc<Module>>::new());
            let mut round: Vec<_> =
                modules.iter().filter(|m| called.iter().any(|name| m.defines(name))).collect();
            // Modules may call each other in a ring.
            for _ in 0..2 * modules.len() {
                needed.extend(round.iter().copied().cloned());
                let is_called =
                    |module: &&Arc<Module>| round.iter().any(|by| by.names(false).any(|n| module.defines(n)));
                round = modules.iter().filter(is_called).collect();
            }
            Self(needed)
        })
    }

    pub fn modules(&self) -> Vec<&[u8]> {
        self.0.iter().map(|module| &module.bytes[..]).collect()
    }

    /// For the key of the disk cache.
    pub fn identity(&self) -> String {
        self.0.iter().map(|module| format!("{:032x}", module.hash)).collect()
    }
}
