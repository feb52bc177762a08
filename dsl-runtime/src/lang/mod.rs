//! What kernels call: indices, shared memory, maths, and the twins of std's functions and methods.
//!
//! All of it is Rust, on the few functions in [`intrinsics`]. `#[library]` marks what also runs on the
//! host. `#[twin]` marks what std already has there, so that only the twin is kept. In a twin, `host!(..)`
//! is a value that the host computes, and `require!(holds, "message {}", a)` is a cheap assertion.

mod cmp;
mod convert;
mod float;
mod index;
pub mod intrinsics;
mod iter;
mod number;
mod ops;
mod option;
pub mod printf;
mod slice;
mod thread;

pub use index::{IndexMutIsMarked, IndexMutIsMissing, IndexMutProbe};
pub use number::{Float, Scalar};
pub use option::{branch, from_residual};
pub use thread::{
    Dim3, block_dim, block_idx, global_dim, global_idx, grid_dim, shared, sync_threads, thread_idx,
};

/// The twins of std's traits, and the traits that hold the twins of its inherent methods.
pub mod twins {
    macro_rules! twins {
        ($($module:ident: $($name:ident)*;)*) => {
            $(pub use super::$module::{$($name),*};)*

            /// Brings every twin method into scope, and no name.
            pub mod methods {
                $(pub use super::{$($name as _),*};)*
            }
        };
    }

    twins! {
        cmp: DevicePartialEq DevicePartialOrd DeviceOrd;
        convert: DeviceClone DeviceDefault DeviceFrom DeviceInto;
        float: FloatMethods;
        index: DeviceIndex DeviceIndexMut;
        iter: DeviceIterator DeviceIntoIterator;
        number: ScalarMethods;
        ops: DeviceAdd DeviceSub DeviceMul DeviceDiv DeviceRem DeviceBitAnd DeviceBitOr DeviceBitXor DeviceShl DeviceShr
            DeviceAddAssign DeviceSubAssign DeviceMulAssign DeviceDivAssign DeviceRemAssign DeviceBitAndAssign
            DeviceBitOrAssign DeviceBitXorAssign DeviceShlAssign DeviceShrAssign DeviceNeg DeviceNot;
        slice: SliceMethods;
    }
}

/// The twins of std's free functions. The macros' `STD_FUNCTIONS` lists them.
pub mod functions {}
