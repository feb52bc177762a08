//! The functions that the lowering supplies. [`Intrinsic`](crate::tree::Intrinsic) and
//! [`Primitive`](crate::tree::Primitive) say what each does.
//!
//! Those with a body also exist on the host, for `#[library]` code to call.
#![allow(missing_docs)]

use terrane_macros::intrinsic;

use crate::tree::DeviceCopy;

macro_rules! intrinsics {
    ($($(#[$doc:meta])* [$($which:tt)*] fn $name:ident $(<$($generic:ident $(: ?$sized:ident)?),*>)? ($($param:ident: $ty:ty),*) -> $result:ty;)*) => {$(
        #[intrinsic($($which)*)]
        $(#[$doc])*
        pub fn $name $(<$($generic $(: ?$sized)?),*>)? ($($param: $ty),*) -> $result;
    )*};
}
pub(super) use intrinsics;

intrinsics! {
    [Wrapping(BinaryOp::Add)] fn wrapping_add<T>(a: T, b: T) -> T;
    [Wrapping(BinaryOp::Sub)] fn wrapping_sub<T>(a: T, b: T) -> T;
    [Wrapping(BinaryOp::Mul)] fn wrapping_mul<T>(a: T, b: T) -> T;
    [Wrapping(BinaryOp::Shl)] fn wrapping_shl<T>(a: T, by: u32) -> T;
    [Wrapping(BinaryOp::Shr)] fn wrapping_shr<T>(a: T, by: u32) -> T;
    [Overflows(BinaryOp::Add)] fn add_overflows<T>(a: T, b: T) -> bool;
    [Overflows(BinaryOp::Sub)] fn sub_overflows<T>(a: T, b: T) -> bool;
    [Overflows(BinaryOp::Mul)] fn mul_overflows<T>(a: T, b: T) -> bool;
    [OverflowChecks] fn overflow_checks() -> bool;

    [Convert] fn convert<T, U>(value: T) -> U;
    [Transmute] fn transmute<T, U>(value: T) -> U;
    [ReadUnaligned] fn read_unaligned<T>(from: *const T) -> T;
    [WriteUnaligned] fn write_unaligned<T>(to: *const T, value: T) -> ();
    [Swap] fn swap<T>(a: &mut T, b: &mut T) -> ();
    [Discriminant] fn discriminant<T>(value: &T) -> i128;
    /// Takes the host's [`unless`].
    [Refuse] fn refuse(cause: &str) -> ();
    [Uninit] fn uninit<T>() -> T;

    [SliceLen] fn slice_len<T>(slice: &[T]) -> usize;
    [SliceStart] fn slice_start<T>(slice: &[T]) -> *mut T;
    /// The result's lifetime and mutability are the caller's choice.
    [SliceFromParts] fn slice_from_parts<T, Slice>(start: *const T, len: usize) -> Slice;
    /// The count wraps, so that one function moves both ways.
    [Offset] fn offset<T>(pointer: *const T, count: usize) -> *mut T;

    [Primitive(Primitive::CountOnes)] fn count_ones<T>(a: T) -> T;
    [Primitive(Primitive::LeadingZeros)] fn leading_zeros<T>(a: T) -> T;
    [Primitive(Primitive::TrailingZeros)] fn trailing_zeros<T>(a: T) -> T;
    [Primitive(Primitive::ReverseBits)] fn reverse_bits<T>(a: T) -> T;
    [Primitive(Primitive::SwapBytes)] fn swap_bytes<T>(a: T) -> T;
    [Primitive(Primitive::RotateLeft)] fn rotate_left<T>(a: T, by: T) -> T;
    [Primitive(Primitive::RotateRight)] fn rotate_right<T>(a: T, by: T) -> T;

    [Primitive(Primitive::Sqrt)] fn sqrt<T>(a: T) -> T;
    [Primitive(Primitive::Fma)] fn fma<T>(a: T, b: T, c: T) -> T;
    [Primitive(Primitive::Abs)] fn abs<T>(a: T) -> T;
    [Primitive(Primitive::CopySign)] fn copysign<T>(a: T, sign: T) -> T;
    [Primitive(Primitive::Min)] fn float_min<T>(a: T, b: T) -> T;
    [Primitive(Primitive::Max)] fn float_max<T>(a: T, b: T) -> T;
    [Primitive(Primitive::Floor)] fn floor<T>(a: T) -> T;
    [Primitive(Primitive::Ceil)] fn ceil<T>(a: T) -> T;
    [Primitive(Primitive::Trunc)] fn trunc<T>(a: T) -> T;
    [Primitive(Primitive::RoundTiesEven)] fn round_ties_even<T>(a: T) -> T;
}

#[intrinsic(FastMath)]
pub fn fast_math() -> bool {
    false
}

/// The text for `refuse`, for a condition on a function's generic parameters.
pub(crate) fn unless(holds: bool, cause: std::fmt::Arguments<'_>) -> &'static str {
    if holds { "" } else { cause.to_string().leak() }
}

/// What only a thread of a launch can do.
#[track_caller]
pub(crate) fn on_host(what: &str) -> ! {
    panic!("{what} exists only within a launch: start the kernel with `name::launch`, instead of calling it")
}

macro_rules! coordinates {
    ($($register:ident: $x:ident $y:ident $z:ident;)*) => {$(
        coordinates!(@one $register X $x);
        coordinates!(@one $register Y $y);
        coordinates!(@one $register Z $z);
    )*};
    (@one $register:ident $axis:ident $name:ident) => {
        #[intrinsic(Primitive(Primitive::$register(Axis::$axis)))]
        pub fn $name() -> usize {
            on_host("a thread's place in its grid")
        }
    };
}

coordinates! {
    ThreadIdx: thread_x thread_y thread_z;
    BlockIdx: block_x block_y block_z;
    BlockDim: threads_x threads_y threads_z;
    GridDim: blocks_x blocks_y blocks_z;
}

#[intrinsic(Primitive(Primitive::Barrier))]
pub fn barrier() {
    on_host("a barrier")
}

#[intrinsic(Shared)]
pub fn shared_memory<'a, T: DeviceCopy>() -> &'a mut T {
    on_host("shared memory")
}

#[intrinsic(SharedSlice)]
pub fn shared_elements<'a, T: DeviceCopy>(_len: usize) -> &'a mut [T] {
    on_host("shared memory")
}
