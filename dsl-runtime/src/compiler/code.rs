//! What compiling gives.

use super::abi::BlockEntry;
use super::abi::scheduler::Map;
use super::abi::site::Site;
use super::ir::Variable;
use super::llvm::Loaded;
use super::passes::Guard;

/// A kernel for the CUDA driver to load.
#[derive(Clone, Debug)]
pub(crate) struct GpuCode {
    /// Holds no NUL.
    pub ptx: String,
    pub entry: String,
    pub sites: Vec<Site>,
    /// At most 48 KiB: more is an error when compiling.
    pub shared_bytes: u64,
    /// The exact size of the parameter block: the end of its last entry, with no padding after it.
    /// Pass the block whole, with `CU_LAUNCH_PARAM_BUFFER_POINTER`.
    pub parameter_bytes: u64,
    /// Whether it calls `vprintf`.
    pub calls_printf: bool,
    /// Whether its blocks must all run at once.
    pub is_cooperative: bool,
    pub variables: Vec<Variable>,
    /// Whether the PTX came from the disk cache.
    pub cached: bool,
    pub guard: Guard,
}

/// A kernel loaded into this process. Dropping it frees the code.
pub(crate) struct HostCode {
    pub entry: BlockEntry,
    pub(super) _machine_code: Loaded,
    pub sites: Vec<Site>,
    /// At most 48 KiB, as on a GPU.
    pub shared_bytes: u64,
    pub parameter_bytes: u64,
    /// Whether it calls `vprintf`.
    pub calls_printf: bool,
    /// Whether its blocks must all run at once.
    pub is_cooperative: bool,
    pub variables: Vec<Variable>,
    /// A running block needs this much scratch memory.
    pub scratch_bytes: u64,
    /// The alignment of the scratch memory.
    pub scratch_align: u64,
    /// Whether one call can run a row of blocks.
    pub takes_rows: bool,
    /// Present if its threads take turns.
    pub map: Option<Map>,
    pub guard: Guard,
}
