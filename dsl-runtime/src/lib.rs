//! GPU kernels in ordinary, stable Rust, staged at run time.
#![warn(missing_docs)]

extern crate self as terrane;

// Each module imports only from those above it.
mod error;

mod symbol;

mod sync;

mod tree;

#[allow(missing_docs)]
mod lang;

mod quote;

mod compiler;

mod report;

mod backend;

mod device;

pub mod memory;

mod launch;

mod stage;

pub mod extend;

#[cfg(feature = "cudarc-0-19")]
pub mod cudarc_0_19;

pub use backend::{Properties, Resources};
pub use compiler::{Bundle, Parameter, ParameterKind, link_llvm};
pub use compiler::{Code, Target, cache_dir, llvm_path};
pub use device::{Device, Event, Graph, Stream};
pub use error::{Error, ErrorKind, Fault, Result};
pub use lang::math::fast;
pub use lang::simt::target_sm;
pub use lang::{
    Dim3, Float, Scalar, block_dim, block_idx, global_dim, global_idx, grid_dim, shared, sync_threads,
    thread_idx,
};
pub use lang::{
    DynamicShared, atomic, dynamic_shared, sync_grid, sync_threads_all, sync_threads_any, sync_threads_count,
    warp, wide,
};
pub use lang::{Matrix, Volume};
pub use lang::{call_llvm, shared_slice};
pub use launch::{Constant, Extent, Global, Grid};
pub use memory::{Buffer, DeviceSlice};
pub use quote::{Expr, Symbol};
pub use stage::{Args, BuiltKernel, KernelBuilder, Tuner};
pub use terrane_macros::{Arguments, DeviceType, device, expr, kernel, printf, ptx};
pub use tree::{DeviceCopy, DeviceType};

/// The functions of floats that std lacks. They run on the host and in kernels, with the same results.
pub mod math {
    pub use crate::lang::math::special::{erf, erfc, rsqrt};
}

/// Tensor cores, and the copies that feed them.
///
/// [`Tile`](tensor::Tile)s, [`Fragment`](tensor::Fragment)s and [`Sums`](tensor::Sums) are safe, and work on
/// every device. The rest needs sm_90, or sm_90a for [`warpgroup`](tensor::warpgroup), and is an error elsewhere.
pub mod tensor {
    pub use crate::lang::tensor::{
        Barrier, Fragment, Half, Sums, TensorMap, TensorMapMut, Tile, cluster, contain, publish_tiles,
        wait_for_stores, warpgroup,
    };
    pub use crate::launch::TensorMapArgs;
}

/// What most programs need.
pub mod prelude {
    pub use crate::memory::{DeviceAllocator, GrowingAllocator, ManagedAllocator, PinnedAllocator};
    pub use crate::{Arguments, DeviceCopy, DeviceType, Float, Scalar, kernel, printf};
    pub use crate::{Buffer, Device, DeviceSlice, Grid, Stream, Target};
    pub use crate::{Expr, Symbol, expr, shared_slice};
    pub use crate::{
        atomic, dynamic_shared, ptx, sync_grid, sync_threads_all, sync_threads_any, sync_threads_count, warp,
        wide,
    };
    pub use crate::{
        block_dim, block_idx, global_dim, global_idx, grid_dim, shared, sync_threads, thread_idx,
    };
    pub use terrane_macros::device;
}

/// What the macros' expansions name. Not part of the public interface.
#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
