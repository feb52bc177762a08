//! The `mma` instruction for any type, on operands that a kernel has put in registers itself.
//!
//! A warp multiplies 16 lines of the left factor by 8 of the right. Four lanes in a row share a line of the right
//! factor and two of the left, 8 apart, and each has some of their terms. Which terms does not matter, as long as
//! it is the same in both factors.

use std::array::from_fn;
use std::mem::size_of;

use terrane::prelude::*;

use super::element::Widen;
use super::sum::{is_integer, multiply_add};

/// The lanes that share a line.
pub const SHARERS: usize = 4;
/// The lines of the right factor, and half those of the left.
pub const LINES: usize = 8;

/// A lane's terms of one line. Those past [`terms`] are never used.
pub type Terms<T> = [T; 8];

/// The instruction for a type.
pub trait Mma: Widen {
    /// Its shape and types in PTX.
    const __MMA: &'static str;

    /// Whether a GPU of this capability has it, and runs it faster than multiply-adds.
    fn __has_mma(capability: (u32, u32)) -> bool;
}

macro_rules! instructions {
    ($($input:ty: $name:literal, $capabilities:expr;)*) => {$(
        impl Mma for $input {
            const __MMA: &'static str = $name;

            fn __has_mma(capability: (u32, u32)) -> bool {
                $capabilities.contains(&capability)
            }
        }
    )*};
}
instructions! {
    f64: "m16n8k8.row.col.f64.f64.f64.f64", [(9, 0)];
    f32: "", [];
    half::f16: "m16n8k16.row.col.f32.f16.f16.f32", (8, 0)..;
    half::bf16: "m16n8k16.row.col.f32.bf16.bf16.f32", (8, 0)..;
    i8: "m16n8k32.row.col.s32.s8.s8.s32", (8, 0)..;
    terrane::F8E4M3: "m16n8k32.row.col.f32.e4m3.e4m3.f32", (8, 9)..;
    terrane::F8E5M2: "m16n8k32.row.col.f32.e5m2.e5m2.f32", (8, 9)..;
}

/// Whether to use the instruction on this device. The checker does as sm_90 does.
pub fn is_available<T: Mma>(device: &Device) -> bool {
    T::__has_mma(device.properties().capability.unwrap_or((9, 0)))
}

/// How many terms of a line each lane gives to one instruction: two registers of them.
#[device]
pub fn terms<T: Mma>() -> usize {
    (8 / size_of::<T>()).max(2)
}

/// Adds the products to this lane's sums: those of its upper line of the left factor, and then those of its lower.
/// Each is two, for the right factor's lines `2 * (lane % 4)` and the next.
///
/// # Safety
/// The whole warp calls this together.
#[device]
pub unsafe fn add_product<T: Mma, S: Scalar>(sums: [S; 4], left: [Terms<T>; 2], right: Terms<T>) -> [S; 4] {
    // SAFETY: the caller's promise.
    unsafe {
        match terms::<T>() {
            2 => instruction::<T, S, 4, 2>(sums, left, right),
            4 => instruction::<T, S, 8, 4>(sums, left, right),
            _ => instruction::<T, S, 16, 8>(sums, left, right),
        }
    }
}

/// The operands have `LEFT` and `RIGHT` elements in each lane.
///
/// # Safety
/// The whole warp calls this together.
#[device]
unsafe fn instruction<T: Mma, S: Scalar, const LEFT: usize, const RIGHT: usize>(
    mut sums: [S; 4],
    left: [Terms<T>; 2],
    right: Terms<T>,
) -> [S; 4] {
    // The left factor's registers hold its two lines in turn.
    let in_register = RIGHT / 2;
    let a: [T; LEFT] = from_fn(|i| left[i / in_register % 2][i / RIGHT * in_register + i % in_register]);
    let b: [T; RIGHT] = from_fn(|i| right[i]);
    // SAFETY: the warp is whole, and the instruction's name fits the types.
    unsafe {
        if size_of::<T>() == size_of::<f64>() {
            ptx!(
                "mma.sync.aligned.{name} {d}, {a}, {b}, {d};",
                name = const(T::__MMA), d = inout(sums), a = in(a), b = in(b), options(nomem, sm_90),
                else { sums = by_shuffles(sums, left, right) },
            );
        } else if size_of::<T>() == 1 && !is_integer::<S>() {
            ptx!(
                "mma.sync.aligned.{name} {d}, {a}, {b}, {d};",
                name = const(T::__MMA), d = inout(sums), a = in(a), b = in(b),
                options(nomem, sm_89, ptx_8_4),
                else { sums = by_shuffles(sums, left, right) },
            );
        } else {
            ptx!(
                "mma.sync.aligned.{name} {d}, {a}, {b}, {d};",
                name = const(T::__MMA), d = inout(sums), a = in(a), b = in(b), options(nomem, sm_80),
                else { sums = by_shuffles(sums, left, right) },
            );
        }
    }
    sums
}

/// What the checker runs, and a GPU whose driver is too old for the instruction.
#[device]
fn by_shuffles<T: Mma, S: Scalar>(mut sums: [S; 4], left: [Terms<T>; 2], right: Terms<T>) -> [S; 4] {
    let lane = warp::lane();
    #[unroll(1)]
    for turn in 0..2 * SHARERS {
        let (sharer, parity) = (turn / 2, turn % 2);
        let line = lane % SHARERS * 2 + parity;
        let [upper, lower] = warp::shuffle(left, lane / SHARERS * SHARERS + sharer);
        let right = warp::shuffle(right, line * SHARERS + sharer);
        for term in 0..terms::<T>() {
            sums[parity] = multiply_add(upper[term].__widen(), right[term].__widen(), sums[parity]);
            sums[parity + 2] = multiply_add(lower[term].__widen(), right[term].__widen(), sums[parity + 2]);
        }
    }
    sums
}
