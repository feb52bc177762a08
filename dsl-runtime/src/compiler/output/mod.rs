//! What compiling gives.

mod parameters;
mod stored_enum;
mod stored_guard;
mod stored_map;
mod stored_site;

pub(super) use parameters::parameters;
pub use parameters::{Parameter, ParameterKind};
pub(super) use stored_guard::StoredGuard;
pub(super) use stored_site::{StoredPosition, StoredSite};

use nanoserde::{DeBin, SerBin};

use super::abi::BlockEntry;
use super::abi::scheduler::Map;
use super::abi::site::Site;
use super::ir::Variable;
use super::llvm::JitModule;
use super::passes::{Explanation, Guard};

/// A kernel, with its code for one kind of target.
pub(crate) struct Compiled<C> {
    pub metadata: Metadata,
    pub code: C,
    /// Whether the code came from the disk cache.
    pub is_cached: bool,
}

impl<C> Compiled<C> {
    pub(super) fn map<D>(self, convert: impl FnOnce(C) -> D) -> Compiled<D> {
        Compiled { metadata: self.metadata, code: convert(self.code), is_cached: self.is_cached }
    }
}

/// What a launch must know of a kernel, on any target.
pub(crate) struct Metadata {
    pub sites: Vec<Site>,
    /// At most 48 KiB: more is an error when compiling.
    pub shared_bytes: u64,
    /// The dynamic shared memory that a launch adds for its tiles.
    pub tile_bytes: u64,
    /// The exact size of the parameter block: the end of its last entry, with no padding after it.
    /// Pass the block whole, with `CU_LAUNCH_PARAM_BUFFER_POINTER`.
    pub parameter_bytes: u64,
    /// Whether it calls `vprintf`.
    pub calls_printf: bool,
    /// Whether its blocks must all run at once.
    pub is_cooperative: bool,
    pub variables: Vec<Variable>,
    pub guard: Guard,
    pub explanation: Explanation,
    /// The hash of the constants that the host computed for it. A user's `Default` may give others in a later compile.
    pub host_values: u128,
}

/// For the CUDA driver to load.
#[derive(SerBin, DeBin)]
pub struct GpuCode {
    /// Holds no NUL.
    pub ptx: String,
    pub entry: String,
}

/// For a user to read, to bundle, or to load from another language.
#[derive(SerBin, DeBin)]
pub struct ExportedCode {
    pub gpu: GpuCode,
    pub nvvm_ir: String,
    #[nserde(proxy = "parameters::StoredParameters")]
    pub parameters: Vec<Parameter>,
    /// Whether other overflow checks could give other results.
    pub depends_on_overflow_checks: bool,
}

/// For this machine's CPU, before it is loaded.
#[derive(SerBin, DeBin)]
pub struct HostObject {
    pub object_file: Vec<u8>,
    pub block: BlockInfo,
}

/// Loaded into this process. Dropping it frees the code.
pub(crate) struct HostCode {
    pub entry: BlockEntry,
    pub block: BlockInfo,
    pub(super) _machine_code: JitModule,
}

/// How the CPU runs a block.
#[derive(SerBin, DeBin)]
pub struct BlockInfo {
    /// A running block needs this much scratch memory.
    pub scratch_bytes: u64,
    pub scratch_align: u64,
    /// Whether one call can run a row of blocks.
    pub takes_rows: bool,
    /// Present if its threads take turns.
    pub map: Option<Map>,
}
