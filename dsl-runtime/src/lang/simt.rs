//! The intrinsics of [`Simt`](crate::tree::Simt), and the primitives through which threads work together.

use std::sync::atomic::Ordering;

use terrane_macros::{intrinsic, library, twin};

use super::Scalar;
use super::intrinsics::{float_max, float_min, intrinsics, on_host};
use crate::tree::Scope;

intrinsics! {
    [Simt(Simt::Shuffle(Shuffle::Index))] fn shuffle<T>(mask: u32, value: T, lane: u32) -> T;
    [Simt(Simt::Shuffle(Shuffle::Up))] fn shuffle_up<T>(mask: u32, value: T, distance: u32) -> T;
    [Simt(Simt::Shuffle(Shuffle::Down))] fn shuffle_down<T>(mask: u32, value: T, distance: u32) -> T;
    [Simt(Simt::Shuffle(Shuffle::Xor))] fn shuffle_xor<T>(mask: u32, value: T, bits: u32) -> T;
    [Simt(Simt::MatchAny)] fn match_any<T>(mask: u32, value: T) -> u32;
    [Primitive(Primitive::Warp(Warp::Ballot))] fn ballot(mask: u32, vote: bool) -> u32;
    [Primitive(Primitive::Warp(Warp::Any))] fn any(mask: u32, vote: bool) -> bool;
    [Primitive(Primitive::Warp(Warp::All))] fn all(mask: u32, vote: bool) -> bool;
    [Primitive(Primitive::Warp(Warp::Sync))] fn sync_lanes(mask: u32) -> ();
    [Primitive(Primitive::BarrierCount)] fn barrier_count(vote: bool) -> u32;
    [Primitive(Primitive::GridBarrier)] fn grid_barrier() -> ();

    [Simt(Simt::ClaimDynamicShared)] fn claim_dynamic_shared() -> ();
    [Simt(Simt::DynamicShared)] fn dynamic_shared<T>() -> *mut T;
    [Primitive(Primitive::DynamicSharedBytes)] fn dynamic_shared_bytes() -> usize;

    [Simt(Simt::Variable)] fn variable<V, Reference>(variable: V) -> Reference;

    [Primitive(Primitive::IsShared)] fn is_shared<T>(address: *const T) -> bool;
    [Primitive(Primitive::IsGlobal)] fn is_global<T>(address: *const T) -> bool;
    [Primitive(Primitive::IsAligned(4))] fn is_aligned_to_4<T>(address: *const T) -> bool;
    [Primitive(Primitive::IsAligned(8))] fn is_aligned_to_8<T>(address: *const T) -> bool;
    [Primitive(Primitive::IsAligned(16))] fn is_aligned_to_16<T>(address: *const T) -> bool;
    [Primitive(Primitive::Contain)] fn contain() -> bool;
    [Primitive(Primitive::Survive)] fn survive() -> bool;
    [Primitive(Primitive::HasFaulted)] fn has_faulted() -> bool;

    [Simt(Simt::LoadWide)] fn load_wide<T>(from: *const T) -> T;
    [Simt(Simt::StoreWide)] fn store_wide<T>(to: *mut T, value: T) -> ();
}

/// The compute capability times ten of the GPU that the kernel is compiled for, such as 90. It is zero on
/// the CPU and the host.
///
/// It is a constant in the kernel, so the other branch of an `if` on it is not compiled.
#[intrinsic(Simt(Simt::TargetSm))]
pub fn target_sm() -> u32 {
    0
}

#[intrinsic(Simt(Simt::Fence))]
pub fn fence(ordering: Ordering, _scope: Scope) {
    std::sync::atomic::fence(ordering);
}

pub fn is_float<T: Scalar>() -> bool {
    T::ONE / (T::ONE + T::ONE) != T::ZERO
}

#[twin]
pub fn least<T: Scalar>(a: T, b: T) -> T {
    if host!(is_float::<T>() && size_of::<T>() >= 4) { float_min(a, b) } else { choose(a, b, b < a) }
}

#[twin]
pub fn greatest<T: Scalar>(a: T, b: T) -> T {
    if host!(is_float::<T>() && size_of::<T>() >= 4) { float_max(a, b) } else { choose(a, b, b > a) }
}

/// `b` if it is better, or if `a` is NaN.
#[library]
#[allow(clippy::eq_op)]
pub fn choose<T: Scalar>(a: T, b: T, is_better: bool) -> T {
    if is_better || a != a { b } else { a }
}

/// What `ptx!` calls. [`PtxStep`](crate::tree::PtxStep) explains them.
pub mod ptx {
    use super::{intrinsic, on_host};

    /// An address: a reference or a raw pointer.
    #[diagnostic::on_unimplemented(
        message = "this operand of `ptx!` must be a reference or a pointer, not `{Self}`"
    )]
    pub trait Pointer {}

    impl<T: ?Sized> Pointer for &T {}
    impl<T: ?Sized> Pointer for &mut T {}
    impl<T> Pointer for *const T {}
    impl<T> Pointer for *mut T {}

    #[intrinsic(Simt(Simt::Ptx(PtxStep::Usable)))]
    pub fn usable(_name: &str, _sm: u32, _specific: bool, _version: u32, has_fallback: bool) -> bool {
        if has_fallback { false } else { on_host("inline PTX with no `else` block") }
    }

    macro_rules! steps {
        ($($step:ident: [$($signature:tt)*];)*) => {$(
            #[intrinsic(Simt(Simt::Ptx(PtxStep::$step)))]
            pub $($signature)* {
                on_host("inline PTX")
            }
        )*};
    }

    steps! {
        In: [fn input<T>(_value: T)];
        Out: [fn output<'a, T: Copy>() -> &'a T];
        InOut: [fn input_output<'a, T: Copy>(_value: T) -> &'a T];
        Const: [fn constant<T>(_value: T)];
        Shared: [fn shared<T: Pointer>(_address: T)];
        Elements: [fn elements<T>(_slice: &mut [T])];
        Global: [fn global<T: Pointer>(_address: T)];
    }

    /// # Safety
    /// The template does what its options say, and keeps Rust's rules for memory.
    #[intrinsic(Simt(Simt::Ptx(PtxStep::Run)))]
    pub unsafe fn inline_ptx(_template: &str, _is_pure: bool, _touches_memory: bool, _needs_warp: bool) {
        on_host("inline PTX")
    }
}
