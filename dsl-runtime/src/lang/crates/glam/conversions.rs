//! `From` and the `as_` methods. An `impl` with no body converts scalar by scalar.

use ::glam::*;

use super::affine::homogeneous;
use super::common::*;
use super::mask::{Truth, from_bools};

macro_rules! casts {
    ($($methods:ident $len:ident: $($name:ident $t:ident)*;)*) => {$(
        #[twin($methods)]
        impl<V: Vector<Len = $len>> V {
            $(fn $name(self) -> $t {
                same_as!(convert)
            })*
        }
    )*};
}

casts! {
    Vec2Casts Two: as_vec2 Vec2 as_dvec2 DVec2 as_i8vec2 I8Vec2 as_u8vec2 U8Vec2 as_i16vec2 I16Vec2 as_u16vec2 U16Vec2
        as_ivec2 IVec2 as_uvec2 UVec2 as_i64vec2 I64Vec2 as_u64vec2 U64Vec2 as_isizevec2 ISizeVec2 as_usizevec2 USizeVec2;
    Vec3Casts Three: as_vec3 Vec3 as_dvec3 DVec3 as_i8vec3 I8Vec3 as_u8vec3 U8Vec3 as_i16vec3 I16Vec3 as_u16vec3 U16Vec3
        as_ivec3 IVec3 as_uvec3 UVec3 as_i64vec3 I64Vec3 as_u64vec3 U64Vec3 as_isizevec3 ISizeVec3 as_usizevec3 USizeVec3
        as_vec3a Vec3A;
    Vec4Casts Four: as_vec4 Vec4 as_dvec4 DVec4 as_i8vec4 I8Vec4 as_u8vec4 U8Vec4 as_i16vec4 I16Vec4 as_u16vec4 U16Vec4
        as_ivec4 IVec4 as_uvec4 UVec4 as_i64vec4 I64Vec4 as_u64vec4 U64Vec4 as_isizevec4 ISizeVec4 as_usizevec4 USizeVec4;
}

/// Vectors and quaternions, from and into whichever of these types glam allows.
macro_rules! groups {
    ($([$($generics:tt)*] $group:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<V: Elements + From<$group>, $($generics)*> DeviceFrom<$group> for V {}

        #[diagnostic::do_not_recommend]
        impl<V: Elements, $($generics)*> DeviceFrom<V> for $group where Self: From<V> {}
    )*};
}

/// A vector or a quaternion.
pub trait Elements: Lanes {}

impl<V: Vector> Elements for V {}
impl Elements for Quat {}
impl Elements for DQuat {}

groups! {
    [T: DeviceType, const N: usize] [T; N];
    [A: DeviceType, B: DeviceType] (A, B);
    [A: DeviceType, B: DeviceType, C: DeviceType] (A, B, C);
    [A: DeviceType, B: DeviceType, C: DeviceType, D: DeviceType] (A, B, C, D);
}

macro_rules! pairs {
    ($($from:ty => $($to:ty),*;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl DeviceFrom<$from> for $to {}
    )*)*};
}

pairs! {
    Vec2 => DVec2;
    Vec3 => DVec3;
    Vec4 => DVec4;
    I8Vec2 => I16Vec2, IVec2, I64Vec2, ISizeVec2;
    I8Vec3 => I16Vec3, IVec3, I64Vec3, ISizeVec3;
    I8Vec4 => I16Vec4, IVec4, I64Vec4, ISizeVec4;
    U8Vec2 => I16Vec2, U16Vec2, IVec2, UVec2, I64Vec2, U64Vec2, ISizeVec2, USizeVec2;
    U8Vec3 => I16Vec3, U16Vec3, IVec3, UVec3, I64Vec3, U64Vec3, ISizeVec3, USizeVec3;
    U8Vec4 => I16Vec4, U16Vec4, IVec4, UVec4, I64Vec4, U64Vec4, ISizeVec4, USizeVec4;
    I16Vec2 => IVec2, I64Vec2, ISizeVec2;
    I16Vec3 => IVec3, I64Vec3, ISizeVec3;
    I16Vec4 => IVec4, I64Vec4, ISizeVec4;
    U16Vec2 => IVec2, UVec2, I64Vec2, U64Vec2, USizeVec2;
    U16Vec3 => IVec3, UVec3, I64Vec3, U64Vec3, USizeVec3;
    U16Vec4 => IVec4, UVec4, I64Vec4, U64Vec4, USizeVec4;
    IVec2 => DVec2, I64Vec2;
    IVec3 => DVec3, I64Vec3;
    IVec4 => DVec4, I64Vec4;
    UVec2 => DVec2, I64Vec2, U64Vec2;
    UVec3 => DVec3, I64Vec3, U64Vec3;
    UVec4 => DVec4, I64Vec4, U64Vec4;

    Vec3 => Vec3A;
    Vec3A => Vec3;
    Quat => Vec4;
    DQuat => DVec4;
    Mat3 => Mat3A;
    Mat3A => Mat3;
    Affine3 => Affine3A;
    Affine3A => Affine3;
}

macro_rules! matrices_of_affines {
    ($($from:ty => $to:ty;)*) => {$(
        #[twin]
        #[diagnostic::do_not_recommend]
        impl DeviceFrom<$from> for $to {
            fn from(transform: $from) -> $to {
                same_as!(homogeneous)
            }
        }
    )*};
}

matrices_of_affines! {
    Affine2 => Mat3;
    Affine2 => Mat3A;
    Affine3 => Mat4;
    Affine3A => Mat4;
    DAffine2 => DMat3;
    DAffine3 => DMat4;
}

/// A one or `true` for each lane that is set.
#[twin]
fn ones<M: Mask, R>(mask: M) -> R {
    map(mask, |lane| lane.holds())
}

/// A word of ones for each lane that is set.
#[twin]
fn words<M: Mask, R>(mask: M) -> R {
    map(mask, |lane| <u32 as Truth>::of(lane.holds()))
}

macro_rules! masks {
    ($($mask:ty: $len:literal;)*) => {$(
        masks!(@ [V: Vector + From<$mask>] $mask => V, ones);
        masks!(@ [] $mask => [bool; $len], ones);
        masks!(@ [] $mask => [u32; $len], words);
        masks!(@ [] [bool; $len] => $mask, from_bools);
    )*};
    (@ [$($generics:tt)*] $from:ty => $to:ty, $function:ident) => {
        #[twin]
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> DeviceFrom<$from> for $to {
            fn from(value: $from) -> Self {
                same_as!($function)
            }
        }
    };
}

masks! {
    BVec2: 2;
    BVec3: 3;
    BVec4: 4;
    BVec3A: 3;
    BVec4A: 4;
}
