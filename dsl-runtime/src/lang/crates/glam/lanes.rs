//! How generic twins take glam's types apart and put them together.
//!
//! A *lane* is an element of a vector, mask or quaternion, or a column of a matrix or affine transform. `convert` moves
//! scalars between any two types in the order of their fields, so `convert((v, 1.0))` extends a vector,
//! `convert(v)` truncates it and `convert(1.0)` is a splat. The lowering keeps all of that in registers.

use terrane_macros::{DeviceType, intrinsic, twin};

use crate::lang::intrinsics::{self as raw, convert};
use crate::tree::DeviceCopy;

/// One of glam's types.
pub trait Lanes: DeviceCopy {
    type Lane: DeviceCopy;
    type Len: Length;
    /// All its scalars.
    type Array: DeviceCopy;
    /// Whether the host computes it with SSE2.
    const IS_SSE2: bool;
    const LEN: usize = <Self::Len as Length>::LEN;
}

/// The lanes of a value. Those that it lacks repeat the first ones.
#[derive(DeviceType)]
pub struct Xyzw<T> {
    pub x: T,
    pub y: T,
    pub z: T,
    pub w: T,
}

#[intrinsic(Convert)]
pub fn lanes<V: Lanes>(value: V) -> Xyzw<V::Lane>;

/// A literal, in the precision of generic code.
#[intrinsic(Convert)]
pub fn real<T>(value: f64) -> T;

/// A number of lanes. It is a type, as a product that left a branch on the number could no longer be fused.
#[twin]
pub trait Length {
    const LEN: usize;

    fn zip<A, B, C, R>(a: Xyzw<A>, b: Xyzw<B>, f: impl FnMut(A, B) -> C) -> R;
}

macro_rules! lengths {
    ($($name:ident = $len:literal: $($lane:ident)*;)*) => {$(
        pub struct $name;

        #[twin]
        #[inline(always)]
        impl Length for $name {
            const LEN: usize = $len;

            fn zip<A, B, C, R>(a: Xyzw<A>, b: Xyzw<B>, mut f: impl FnMut(A, B) -> C) -> R {
                convert(($(f(a.$lane, b.$lane)),*))
            }
        }
    )*};
}

lengths! {
    Two = 2: x y;
    Three = 3: x y z;
    Four = 4: x y z w;
}

#[twin]
#[inline(always)]
pub fn zip<V: Lanes, W: Lanes, C, R>(a: V, b: W, f: impl FnMut(V::Lane, W::Lane) -> C) -> R {
    <V::Len as Length>::zip(lanes(a), lanes(b), f)
}

#[twin]
#[inline(always)]
pub fn map<V: Lanes, C, R>(value: V, mut f: impl FnMut(V::Lane) -> C) -> R {
    <V::Len as Length>::zip(lanes(value), lanes(value), |lane, _| f(lane))
}

/// As [`map`], with each lane's index.
#[twin]
#[inline(always)]
pub fn map_indexed<V: Lanes, C, R>(value: V, f: impl FnMut(usize, V::Lane) -> C) -> R {
    <V::Len as Length>::zip(Xyzw { x: 0, y: 1, z: 2, w: 3 }, lanes(value), f)
}

/// Whether each pair of lanes passes a test that has no effects.
#[twin]
pub fn all_pairs<V: Lanes>(a: V, b: V, test: impl Fn(V::Lane, V::Lane) -> bool) -> bool {
    let passed: Xyzw<bool> = zip(a, b, test);
    passed.x & passed.y & passed.z & passed.w
}

#[twin]
pub fn all<V: Lanes>(value: V, test: impl Fn(V::Lane) -> bool) -> bool {
    all_pairs(value, value, |lane, _| test(lane))
}

/// A bit for each lane that passes the test.
#[twin]
pub fn bitmask<V: Lanes>(value: V, test: impl Fn(V::Lane) -> bool) -> u32 {
    let bits: Xyzw<u32> =
        map_indexed(value, |index, lane| raw::wrapping_shl(test(lane) as u32, index as u32));
    bits.x | bits.y | bits.z | bits.w
}

/// Combines the lanes from the first to the last.
#[twin]
#[inline(always)]
pub fn reduce<V: Lanes>(value: V, f: impl Fn(V::Lane, V::Lane) -> V::Lane) -> V::Lane {
    let Xyzw { x, y, z, w } = lanes(value);
    match V::LEN {
        2 => f(x, y),
        3 => f(f(x, y), z),
        _ => f(f(f(x, y), z), w),
    }
}

/// As [`reduce`], but four lanes are combined in pairs.
#[twin]
#[inline(always)]
pub fn reduce_in_pairs<V: Lanes>(value: V, f: impl Fn(V::Lane, V::Lane) -> V::Lane) -> V::Lane {
    let Xyzw { x, y, z, w } = lanes(value);
    if V::LEN == 4 { f(f(x, y), f(z, w)) } else { reduce(value, f) }
}

#[twin]
pub fn check_index<V: Lanes>(index: usize) {
    require!(index < V::LEN, "index out of bounds");
}

/// One lane, chosen with no address, so that the value can stay in registers.
#[twin]
pub fn lane<V: Lanes>(value: V, index: usize) -> V::Lane {
    check_index::<V>(index);
    let Xyzw { x, y, z, w } = lanes(value);
    match index {
        0 => x,
        1 => y,
        2 => z,
        _ => w,
    }
}

#[twin]
pub fn with_lane<V: Lanes>(value: V, index: usize, new: V::Lane) -> V {
    check_index::<V>(index);
    map_indexed(value, |at, old| if at == index { new } else { old })
}

/// The address of a lane. Those of a vector or a matrix lie as in an array.
#[twin]
pub fn lane_address<V: Lanes>(value: &V, index: usize) -> *mut V::Lane {
    check_index::<V>(index);
    raw::offset(raw::transmute::<&V, *const V::Lane>(value), index)
}

/// The start of a slice of scalars, which must hold those of a `V`.
#[twin]
pub fn array_in<V: Lanes, T>(slice: &[T]) -> *mut V::Array {
    let len = host!(size_of::<V::Array>() / size_of::<T>());
    raw::transmute(raw::slice_start(&slice[..len]))
}
