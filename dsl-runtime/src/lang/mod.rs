//! What kernels call: indices, shared memory, maths, and the twins of std's functions and methods.
//!
//! All of it is Rust, on the few functions in [`intrinsics`]. `#[library]` marks what also runs on the
//! host. `#[twin]` marks what std already has there, so that only the twin is kept. In a twin, `host!(..)`
//! is a value that the host computes, and `require!(holds, "message {}", a)` is a cheap assertion. A method
//! whose body is `same_as!(path)` shares the twin of that function, and so costs little to compile.
//! `#[in_launch]` marks what is written as a twin and panics on the host.

#[warn(missing_docs)]
pub mod atomic;
mod block;
mod character;
mod cmp;
mod compound;
mod convert;
pub mod crates;
#[warn(missing_docs)]
pub mod derivative;
mod float;
mod float8;
#[cfg(feature = "half-2")]
mod half;
pub mod hint;
mod index;
pub mod inherent;
mod integer;
pub mod intrinsics;
mod iter;
pub mod math;
pub mod mem;
mod number;
mod ops;
mod option;
mod outside;
mod overload;
mod pointer;
pub mod printf;
mod range;
mod result;
pub mod simt;
mod slice;
#[warn(missing_docs)]
pub mod tensor;
mod thread;
#[warn(missing_docs)]
pub mod tile;
mod uninit;
mod views;
#[warn(missing_docs)]
pub mod warp;
#[warn(missing_docs)]
pub mod wide;
mod wrapping;

pub use block::{
    DynamicShared, dynamic_shared, sync_grid, sync_threads_all, sync_threads_any, sync_threads_count,
};
pub use float8::{F8E4M3, F8E5M2};
pub use index::{IndexMutIsMarked, IndexMutIsMissing, IndexMutProbe};
pub use math::{Float, FloatConstants};
pub use number::Scalar;
pub use result::{branch, from_residual};
pub use thread::{
    Dim3, block_dim, block_idx, global_dim, global_idx, grid_dim, shared, sync_threads, thread_idx,
};

pub use outside::call_llvm;
pub use thread::shared_slice;
pub use views::{Matrix, Volume};

/// What `require!` is on the host.
macro_rules! require {
    ($($argument:tt)*) => { assert!($($argument)*) };
}
use require;

/// The twins of std's traits, and the traits that hold the twins of its inherent methods.
pub mod twins {
    pub use super::crates;

    macro_rules! twins {
        ($($module:ident: $($name:ident)*;)*) => {
            $(pub use super::$module::{$($name),*};)*

            /// Brings every twin method into scope, and no name.
            pub mod methods {
                $(pub use super::{$($name as _),*};)*
                pub use crate::tree::lookup::{
                    AgreeOnItems as _, AgreeOnNothing as _, NeedsNoOperator as _, UnsizedReceivers as _,
                };
                #[cfg(feature = "num-complex-0-4")]
                pub use crate::lang::crates::complex::methods::*;
                #[cfg(feature = "glam-0-34")]
                pub use crate::lang::crates::glam::methods::*;
                #[cfg(feature = "half-2")]
                pub use crate::lang::half::HalfMethods as _;
            }
        };
    }

    twins! {
        character: AsciiMethods CharMethods;
        cmp: DevicePartialEq DevicePartialOrd DeviceOrd OrderingMethods;
        convert: CalledClone DeviceClone DeviceDefault DeviceFrom DeviceInto DeviceTryFrom DeviceTryInto DeviceAsRef DeviceAsMut;
        float: FloatMethods PrecisionMethods SingleBits DoubleBits;
        index: DeviceIndex DeviceIndexMut;
        integer: IntegerMethods BitMethods SignedMethods UnsignedMethods OverflowMethods CarryingMethods;
        iter: DeviceIterator DeviceIntoIterator DeviceDoubleEndedIterator DeviceExactSizeIterator DeviceSum
            DeviceProduct PeekableMethods;
        number: ScalarMethods;
        ops: DeviceAdd DeviceSub DeviceMul DeviceDiv DeviceRem DeviceBitAnd DeviceBitOr DeviceBitXor DeviceShl DeviceShr
            DeviceAddAssign DeviceSubAssign DeviceMulAssign DeviceDivAssign DeviceRemAssign DeviceBitAndAssign
            DeviceBitOrAssign DeviceBitXorAssign DeviceShlAssign DeviceShrAssign DeviceNeg DeviceNot;
        option: OptionMethods OptionOfReference OptionOfOption BoolMethods;
        pointer: PointerMethods;
        result: ResultMethods;
        range: RangeMethods InclusiveMethods RangeFromMethods;
        slice: ExactMethods ArrayMethods SliceMethods SliceOfArrays SliceIteration SliceOrder StrMethods;
        uninit: UninitMethods;
    }
}

/// The twins of std's free functions. The macros' `STD_FUNCTIONS` lists them.
pub mod functions {
    pub use super::cmp::functions as cmp;
    pub use super::convert::functions as convert;
    pub use super::iter::sources as iter;
    pub use super::pointer::functions as ptr;
    pub use super::slice::{array, functions as slice};
    pub use super::{hint, mem};
}
