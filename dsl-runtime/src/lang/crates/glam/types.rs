//! glam's types: their layouts, and the traits that say which twins each has.

use std::ops::{Add, Div, Mul, Sub};

use ::glam::*;
use terrane_macros::foreign;

use super::lanes::{Four, Lanes, Three, Two};
use super::mask::Truth;
use crate::lang::math::Float;
use crate::lang::number::{Builtin, Operand};
use crate::lang::number::{Int, Scalar};
use crate::lang::twins::*;
use crate::tree::{
    Arena, Datum, Description, DeviceCopy, DeviceType, Digest, FieldDescription, Shape, field_is_valid,
};

pub trait Vector:
    Lanes
    + (Add<Output = Self>)
    + (Sub<Output = Self>)
    + (Mul<Output = Self>)
    + (Div<Output = Self>)
    + DeviceAdd
    + DeviceSub
    + DeviceMul
    + DeviceDiv
{
    type Mask: Mask;
    /// What a swizzle of three lanes gives: `Vec3A` for itself, and otherwise the element's own vector.
    type Swizzle3: DeviceCopy;
}

pub trait FloatVector<T: DeviceType>:
    Vector<Lane = T> + Mul<T, Output = Self> + Div<T, Output = Self> + DeviceMul<T> + DeviceDiv<T>
{
}

pub trait IntVector: Vector {
    type Signed: Lanes<Lane: Int>;
    type Unsigned: Lanes<Lane: Int>;
}

/// A vector of signed integers.
pub trait SignedVector: IntVector {}

pub trait UnsignedVector: IntVector {}

/// A vector of floats or of signed integers.
pub trait Negatable: Vector {}

pub trait Mask: Lanes<Lane: Truth> {}

pub trait Quaternion: Lanes {}

/// A matrix or an affine transform.
pub trait Columns: Lanes {
    /// An array of arrays.
    type Nested: DeviceCopy;
}

pub trait Matrix: Columns {}

pub trait Affine: Columns {
    type Matrix: Matrix<Lane = Self::Lane>;
}

/// The columns can hold a rotation of the plane, and for [`PlaneTransform`] a translation too.
pub trait PlaneRotation: Columns {}
pub trait PlaneTransform: PlaneRotation {}

/// The same for space.
pub trait SpaceRotation: Columns {}
pub trait SpaceTransform: SpaceRotation {}

/// A number, and its vectors.
pub trait Element: Scalar {
    type Vec2: DeviceCopy;
    type Vec3: DeviceCopy;
    type Vec4: DeviceCopy;
}

/// A float, and the types that are made of it.
pub trait Real: Float + Builtin + Operand<Value = Self> {
    type Vec2: FloatVector<Self, Len = Two>;
    type Vec3: FloatVector<Self, Len = Three>;
    /// The vector in which the host's quaternions and `Mat4` compute.
    type Vec3A: FloatVector<Self, Len = Three>;
    type Vec4: FloatVector<Self, Len = Four>;
    type Quat: Quaternion<Lane = Self>;
    type Mat2: DeviceCopy;
    type Mat3: Matrix<Lane = Self::Vec3, Len = Three> + SpaceRotation;
    type Mat4: Matrix<Lane = Self::Vec4, Len = Four>;
    type Affine2: Lanes;
    type Affine3: Lanes;
    const IS_SINGLE: bool = size_of::<Self>() == 4;
}

// The description of a type whose lanes lie as in an array. In the SSE2 build its fields are those of its `Deref`.

const ELEMENTS: [&str; 4] = ["x", "y", "z", "w"];
const COLUMNS: [&str; 4] = ["x_axis", "y_axis", "z_axis", "w_axis"];

fn describe<V: Lanes>(names: [&'static str; 4]) -> Description {
    let field = |index: usize| FieldDescription {
        name: names[index],
        ty: V::Lane::__describe,
        offset: index * size_of::<V::Lane>(),
    };
    Description::of::<V>(Shape::Struct((0..V::LEN).map(field).collect()))
}

/// # Safety
/// The lanes of a `V` lie as in an array.
unsafe fn lanes_of<V: Lanes>(value: &V) -> &[V::Lane] {
    // SAFETY: passed on from the caller.
    unsafe { std::slice::from_raw_parts(std::ptr::from_ref(value).cast(), V::LEN) }
}

/// # Safety
/// The lanes of a `V` lie as in an array, and zeros make a valid `V`.
unsafe fn decode<V: Lanes>(datum: &Datum, arena: &mut Arena) -> Option<*mut V> {
    let (_, fields) = datum.parts()?;
    // SAFETY: passed on from the caller.
    let mut value: V = unsafe { std::mem::zeroed() };
    for index in 0..V::LEN {
        // SAFETY: the lane lies within the value, and refers to nothing in the arena.
        unsafe { (&raw mut value).cast::<V::Lane>().add(index).write(arena.take(fields.get(index)?)?) };
    }
    arena.keep(value)
}

macro_rules! lanes {
    ($t:ident: $lane:ty, $len:ident, $array:ty, $is_sse2:expr) => {
        impl Lanes for $t {
            type Lane = $lane;
            type Len = $len;
            type Array = $array;
            const IS_SSE2: bool = $is_sse2;
        }

        impl DeviceClone for $t {}
    };
    ($t:ident: $lane:ty, $len:ident, $array:ty, $is_sse2:expr, $names:ident) => {
        lanes!($t: $lane, $len, $array, $is_sse2);

        // SAFETY: in each build of glam the type is a C struct of its lanes, or a SIMD register of them. Its size and
        // alignment are taken from rustc.
        unsafe impl DeviceType for $t {
            #[inline]
            fn __describe() -> Description {
                describe::<Self>($names)
            }

            #[inline]
            fn __encode(&self) -> Datum {
                // SAFETY: as for the `impl`.
                Datum::Fields(unsafe { lanes_of(self) }.iter().map(DeviceType::__encode).collect())
            }

            #[inline]
            unsafe fn __decode(datum: &Datum, arena: &mut Arena) -> Option<*mut Self> {
                // SAFETY: as for the `impl`. Zeros are a number or `false`.
                unsafe { decode(datum, arena) }
            }
        }

        // SAFETY: it is valid if its lanes are. The host ignores the bits of an unused fourth lane.
        unsafe impl DeviceCopy for $t {
            const __ALWAYS_VALID: bool = <$lane>::__ALWAYS_VALID;

            #[inline]
            unsafe fn __is_valid(bytes: *const u8) -> bool {
                // SAFETY: each lane lies within the value.
                (0..Self::LEN).all(|index| unsafe { field_is_valid::<$lane>(bytes, index * size_of::<$lane>()) })
            }

            #[inline]
            fn __add_to(&self, digest: &mut Digest) {
                // SAFETY: as for `DeviceType`.
                unsafe { lanes_of(self) }.iter().for_each(|lane| lane.__add_to(digest));
            }
        }
    };
}

macro_rules! implement {
    ($($name:path: $($t:ty),*;)*) => {$($(impl $name for $t {})*)*};
}

macro_rules! masks {
    ($($t:ident: $lane:ty, $len:ident $count:literal;)*) => {$(
        lanes!($t: $lane, $len, [bool; $count], false, ELEMENTS);
        impl Mask for $t {}
    )*};
}

masks! {
    BVec2: bool, Two 2;
    BVec3: bool, Three 3;
    BVec4: bool, Four 4;
    BVec3A: u32, Three 3;
    BVec4A: u32, Four 4;
}

/// Chooses the mask of `Vec4`, which glam's feature `scalar-math` changes.
pub trait MaskOfVec4<const IS_SCALAR_MATH: bool> {
    type Mask: Mask;
}

impl MaskOfVec4<true> for Vec4 {
    type Mask = BVec4;
}

impl MaskOfVec4<false> for Vec4 {
    type Mask = BVec4A;
}

macro_rules! vector {
    ($t:ident: $lane:ty, $len:ident $count:literal, $is_sse2:expr, $mask:ty, $swizzle:ty) => {
        lanes!($t: $lane, $len, [$lane; $count], $is_sse2, ELEMENTS);

        impl Vector for $t {
            type Mask = $mask;
            type Swizzle3 = $swizzle;
        }
    };
}

macro_rules! vectors {
    ($lane:ty: $two:ident $three:ident $four:ident, $is_sse2:expr, $mask:ty) => {
        vector!($two: $lane, Two 2, false, BVec2, $three);
        vector!($three: $lane, Three 3, false, BVec3, $three);
        vector!($four: $lane, Four 4, $is_sse2, $mask, $three);

        impl Element for $lane {
            type Vec2 = $two;
            type Vec3 = $three;
            type Vec4 = $four;
        }
    };
}

vectors!(f32: Vec2 Vec3 Vec4, Vec4::USES_SSE2, <Vec4 as MaskOfVec4<{ Vec4::USES_SCALAR_MATH }>>::Mask);
vector!(Vec3A: f32, Three 3, Vec3A::USES_SSE2, BVec3A, Vec3A);
vectors!(f64: DVec2 DVec3 DVec4, false, BVec4);

macro_rules! integer_vectors {
    ($($signed:ty: $($s:ident)*, $unsigned:ty: $($u:ident)*;)*) => {$(
        vectors!($signed: $($s)*, false, BVec4);
        vectors!($unsigned: $($u)*, false, BVec4);
        implement!(SignedVector: $($s),*; Negatable: $($s),*; UnsignedVector: $($u),*;);
        $(integer_vectors!(@pair $s, $s $u); integer_vectors!(@pair $u, $s $u);)*
    )*};
    (@pair $t:ident, $signed:ident $unsigned:ident) => {
        impl IntVector for $t {
            type Signed = $signed;
            type Unsigned = $unsigned;
        }
    };
}

integer_vectors! {
    i8: I8Vec2 I8Vec3 I8Vec4, u8: U8Vec2 U8Vec3 U8Vec4;
    i16: I16Vec2 I16Vec3 I16Vec4, u16: U16Vec2 U16Vec3 U16Vec4;
    i32: IVec2 IVec3 IVec4, u32: UVec2 UVec3 UVec4;
    i64: I64Vec2 I64Vec3 I64Vec4, u64: U64Vec2 U64Vec3 U64Vec4;
    isize: ISizeVec2 ISizeVec3 ISizeVec4, usize: USizeVec2 USizeVec3 USizeVec4;
}

lanes!(Quat: f32, Four, [f32; 4], Vec4::USES_SSE2, ELEMENTS);
lanes!(DQuat: f64, Four, [f64; 4], false, ELEMENTS);

macro_rules! matrices {
    ($($t:ident: $column:ident, $len:ident, [[$real:ty; $rows:literal]; $columns:literal];)*) => {$(
        lanes!($t: $column, $len, [$real; $rows * $columns], false, COLUMNS);
        impl Matrix for $t {}

        impl Columns for $t {
            type Nested = [[$real; $rows]; $columns];
        }
    )*};
}

matrices! {
    Mat2: Vec2, Two, [[f32; 2]; 2];
    Mat3: Vec3, Three, [[f32; 3]; 3];
    Mat3A: Vec3A, Three, [[f32; 3]; 3];
    Mat4: Vec4, Four, [[f32; 4]; 4];
    DMat2: DVec2, Two, [[f64; 2]; 2];
    DMat3: DVec3, Three, [[f64; 3]; 3];
    DMat4: DVec4, Four, [[f64; 4]; 4];
}

macro_rules! affines {
    ($($t:ident: $field:ident $matrix:ident $column:ident, $len:ident, [[$real:ty; $rows:literal]; $columns:literal];)*) => {$(
        #[foreign]
        struct $t {
            $field: $matrix,
            translation: $column,
        }

        lanes!($t: $column, $len, [$real; $rows * $columns], false);

        impl Columns for $t {
            type Nested = [[$real; $rows]; $columns];
        }

        impl Affine for $t {
            type Matrix = $matrix;
        }
    )*};
}

affines! {
    Affine2: matrix2 Mat2 Vec2, Three, [[f32; 2]; 3];
    Affine3: matrix3 Mat3 Vec3, Four, [[f32; 3]; 4];
    Affine3A: matrix3 Mat3A Vec3A, Four, [[f32; 3]; 4];
    DAffine2: matrix2 DMat2 DVec2, Three, [[f64; 2]; 3];
    DAffine3: matrix3 DMat3 DVec3, Four, [[f64; 3]; 4];
}

implement! {
    FloatVector<f32>: Vec2, Vec3, Vec3A, Vec4;
    FloatVector<f64>: DVec2, DVec3, DVec4;
    Negatable: Vec2, Vec3, Vec3A, Vec4, DVec2, DVec3, DVec4;
    Quaternion: Quat, DQuat;
    PlaneRotation: Mat2, Mat3, Mat3A, Affine2, DMat2, DMat3, DAffine2;
    PlaneTransform: Mat3, Mat3A, Affine2, DMat3, DAffine2;
    SpaceRotation: Mat3, Mat3A, Mat4, Affine3, Affine3A, DMat3, DMat4, DAffine3;
    SpaceTransform: Mat4, Affine3, Affine3A, DMat4, DAffine3;
}

impl Real for f32 {
    type Vec2 = Vec2;
    type Vec3 = Vec3;
    type Vec3A = Vec3A;
    type Vec4 = Vec4;
    type Quat = Quat;
    type Mat2 = Mat2;
    type Mat3 = Mat3;
    type Mat4 = Mat4;
    type Affine2 = Affine2;
    type Affine3 = Affine3;
}

impl Real for f64 {
    type Vec2 = DVec2;
    type Vec3 = DVec3;
    type Vec3A = DVec3;
    type Vec4 = DVec4;
    type Quat = DQuat;
    type Mat2 = DMat2;
    type Mat3 = DMat3;
    type Mat4 = DMat4;
    type Affine2 = DAffine2;
    type Affine3 = DAffine3;
}
