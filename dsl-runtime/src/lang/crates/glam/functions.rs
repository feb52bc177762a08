//! The twins of glam's free constructors, such as `vec3`.

use ::glam::*;

use super::common::*;
use super::mask::from_bools;

macro_rules! constructors {
    ($($function:ident: $part:ty => $($name:ident $t:ident($($lane:ident)*))*;)*) => {$($(
        #[twin]
        #[inline(always)]
        pub fn $name($($lane: $part),*) -> $t {
            $function(($($lane),*))
        }
    )*)*};
}

constructors! {
    convert: f32 => vec2 Vec2(x y) vec3 Vec3(x y z) vec4 Vec4(x y z w);
    convert: f64 => dvec2 DVec2(x y) dvec3 DVec3(x y z) dvec4 DVec4(x y z w);
    convert: i8 => i8vec2 I8Vec2(x y) i8vec3 I8Vec3(x y z) i8vec4 I8Vec4(x y z w);
    convert: u8 => u8vec2 U8Vec2(x y) u8vec3 U8Vec3(x y z) u8vec4 U8Vec4(x y z w);
    convert: i16 => i16vec2 I16Vec2(x y) i16vec3 I16Vec3(x y z) i16vec4 I16Vec4(x y z w);
    convert: u16 => u16vec2 U16Vec2(x y) u16vec3 U16Vec3(x y z) u16vec4 U16Vec4(x y z w);
    convert: i32 => ivec2 IVec2(x y) ivec3 IVec3(x y z) ivec4 IVec4(x y z w);
    convert: u32 => uvec2 UVec2(x y) uvec3 UVec3(x y z) uvec4 UVec4(x y z w);
    convert: i64 => i64vec2 I64Vec2(x y) i64vec3 I64Vec3(x y z) i64vec4 I64Vec4(x y z w);
    convert: u64 => u64vec2 U64Vec2(x y) u64vec3 U64Vec3(x y z) u64vec4 U64Vec4(x y z w);
    convert: isize => isizevec2 ISizeVec2(x y) isizevec3 ISizeVec3(x y z) isizevec4 ISizeVec4(x y z w);
    convert: usize => usizevec2 USizeVec2(x y) usizevec3 USizeVec3(x y z) usizevec4 USizeVec4(x y z w);
    convert: f32 => vec3a Vec3A(x y z) quat Quat(x y z w);
    convert: f64 => dquat DQuat(x y z w);
    from_bools: bool => bvec2 BVec2(x y) bvec3 BVec3(x y z) bvec4 BVec4(x y z w);
    from_bools: bool => bvec3a BVec3A(x y z) bvec4a BVec4A(x y z w);
    convert: Vec2 => mat2 Mat2(x y);
    convert: Vec3 => mat3 Mat3(x y z);
    convert: Vec3A => mat3a Mat3A(x y z);
    convert: Vec4 => mat4 Mat4(x y z w);
    convert: DVec2 => dmat2 DMat2(x y);
    convert: DVec3 => dmat3 DMat3(x y z);
    convert: DVec4 => dmat4 DMat4(x y z w);
}
