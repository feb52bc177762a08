//! GPU kernels in ordinary, stable Rust, staged at run time. With no GPU they run on the CPU.
//!
//! ```
//! use terrane::prelude::*;
//!
//! #[kernel]
//! fn scale(factor: f32, x: &mut [f32]) {
//!     if let Some(x) = x.get_mut(global_idx().x) {
//!         *x *= factor;
//!     }
//! }
//!
//! let device = Device::open()?;
//! let mut x = device.upload(&[1.0, 2.0])?;
//! scale::launch(&device, x.len(), 3.0, &mut x)?;
//! assert_eq!(x.to_vec()?, [3.0, 6.0]);
//! # Ok::<(), terrane::Error>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Write a kernel | [`kernel`], [`macro@device`], [`macro@DeviceType`] |
//! | Call other crates from it | [`include_module!`] |
//! | Run it | [`Device`], [`Buffer`], [`Grid`], [`Stream`] |
//! | Make threads work together | [`shared`], [`sync_threads`], [`warp`], [`atomic`], [`tensor`] |
//! | Take gradients | [`Tape`], [`gradient`] |
//! | Find races | [`Device::checker`] |
//! | Build code at run time | [`expr!`], [`KernelBuilder`], [`Tuner`] |
//! | Ship without LLVM | [`Bundle`] |
#![warn(missing_docs)]

extern crate self as terrane;

// Each module imports only from those above it.
mod error;

mod symbol;

mod sync;

mod stack;

mod executable;

mod output;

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

pub mod gradient;

pub mod extend;

#[doc(hidden)]
#[path = "included.rs"]
pub mod __included;

#[cfg(feature = "bytemuck-1")]
mod opaque;

#[cfg(feature = "cudarc-0-19")]
pub mod cudarc_0_19;

pub use backend::{Properties, Resources};
pub use compiler::{Bundle, Parameter, ParameterKind, link_llvm};
pub use compiler::{Code, Target, cache_dir, llvm_path};
pub use device::{CallSite, Device, Event, Graph, KernelTime, Profile, Stream};
pub use error::{Error, ErrorKind, Fault, Result};
pub use gradient::Tape;
pub use lang::math::fast;
pub use lang::simt::target_sm;
pub use lang::{
    Dim3, Float, FloatConstants, Scalar, block_dim, block_idx, global_dim, global_idx, grid_dim, shared,
    sync_threads, thread_idx,
};
pub use lang::{
    DynamicShared, atomic, dynamic_shared, sync_grid, sync_threads_all, sync_threads_any, sync_threads_count,
    warp, wide,
};
pub use lang::{F8E4M3, F8E5M2, Matrix, Volume};
pub use lang::{call_llvm, shared_slice};
pub use launch::{Constant, Explanation, Extent, Global, Grid, Remark, TuningState};
pub use memory::{Buffer, DeviceSlice};
#[cfg(feature = "bytemuck-1")]
pub use opaque::Opaque;
pub use quote::{Expr, Symbol};
pub use stage::{Args, BuiltKernel, KernelBuilder, Tuner};
pub use terrane_macros::{expr, printf, ptx};
pub use tree::{DeviceCopy, DeviceType};

/// Makes a function a kernel.
///
/// | It gains | Which |
/// |---|---|
/// | `name::launch(on, grid, arguments..)` | Queues it on a [`Device`] or [`Stream`], over a [`Grid`] or a number of threads |
/// | `name::compile(target)` | Gives its [`Code`] for a [`Target`], with no GPU |
/// | `name::resources(on, grid)` | Gives its [`Resources`] |
///
/// A launch takes a [`DeviceSlice`] for a slice, an [`Expr`] for an `impl Fn`, and host values for the rest.
/// A parameter marked `#[comptime]` is compiled in. The options are `contract`, `fast_math`,
/// `max_threads = N`, `min_blocks = N`, `max_registers = N` and `stack_bytes = N`. `crate = path` names
/// a Terrane that a library re-exports.
///
/// ```
/// use terrane::prelude::*;
///
/// #[kernel(max_threads = 256)]
/// fn power<T: Float>(#[comptime] n: i32, x: &mut [T]) {
///     let i = global_idx().x;
///     if i < x.len() {
///         x[i] = x[i].powi(n);
///     }
/// }
///
/// let device = Device::open()?;
/// let mut x = device.upload(&[2.0f64, 3.0])?;
/// power::launch(&device, x.len(), 3, &mut x)?;
/// assert_eq!(x.to_vec()?, [8.0, 27.0]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[doc(inline)]
pub use terrane_macros::kernel;

/// Lets kernels call a function, a method, the methods of an `impl` or a trait, or a `macro_rules!`. The host can
/// still call them. As for [`kernel`], `crate = path` names a re-exported Terrane.
///
/// ```
/// #[terrane::device]
/// fn lerp(a: f32, b: f32, t: f32) -> f32 {
///     (b - a).mul_add(t, a)
/// }
///
/// assert_eq!(lerp(2.0, 4.0, 0.5), 3.0);
/// ```
#[doc(inline)]
pub use terrane_macros::device;

/// Lets kernels use a struct or an enum. One that is `Copy` and holds no references becomes [`DeviceCopy`] too,
/// though an enum with data needs a `repr` for that.
///
/// ```
/// use terrane::prelude::*;
///
/// #[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
/// #[repr(u8)]
/// enum Shape {
///     Point,
///     Circle { radius: f32 },
/// }
///
/// let shapes = [Shape::Point, Shape::Circle { radius: 2.0 }];
/// assert_eq!(Device::open()?.upload(&shapes)?.to_vec()?, shapes);
/// # Ok::<(), terrane::Error>(())
/// ```
#[doc(inline)]
pub use terrane_macros::DeviceType;

/// For a struct of slices `Name<'a>`, makes the `NameArgs<'a>` that a launch takes in its place.
///
/// ```
/// use terrane::prelude::*;
///
/// #[derive(DeviceType, Arguments)]
/// struct Bodies<'a> {
///     places: &'a mut [f32],
///     speeds: &'a [f32],
/// }
///
/// #[kernel]
/// fn drift(bodies: Bodies<'_>) {
///     let i = global_idx().x;
///     if i < bodies.places.len() {
///         bodies.places[i] += bodies.speeds[i];
///     }
/// }
///
/// let device = Device::open()?;
/// let (mut places, speeds) = (device.upload(&[1.0, 2.0])?, device.upload(&[0.5, -1.0])?);
/// drift::launch(&device, 2, BodiesArgs { places: &mut places, speeds: &speeds })?;
/// assert_eq!(places.to_vec()?, [1.5, 1.0]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[doc(inline)]
pub use terrane_macros::Arguments;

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

/// Kernels that are written a block at a time, on tiles of matrices. They are safe, and run on every device.
///
/// | To | Use |
/// |---|---|
/// | Pass strided matrices to a kernel | [`Layout`](tile::Layout), [`Tiles`](tile::Tiles), [`TilesMut`](tile::TilesMut) |
/// | Load ahead in a loop | [`Pipeline`](tile::Pipeline) |
/// | Multiply, map and reduce | [`Tile`](tile::Tile), [`PerRow`](tile::PerRow), [`PerColumn`](tile::PerColumn) |
pub mod tile {
    pub use crate::lang::tile::{
        Element, Factor, LeftOperand, PerColumn, PerRow, Pipeline, RightOperand, SharedTile, SharedView,
        Tf32, Tile, Tiles, TilesMut, Window, WindowMut, Windows, in_turns, uniform,
    };
    pub use crate::launch::{Layout, TilesArgs};
}

/// What most programs need.
pub mod prelude {
    pub use crate::memory::{DeviceAllocator, GrowingAllocator, ManagedAllocator, PinnedAllocator};
    pub use crate::{Arguments, DeviceCopy, DeviceType, Float, FloatConstants as _, Scalar, kernel, printf};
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
