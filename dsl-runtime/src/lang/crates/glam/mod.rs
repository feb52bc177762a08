//! glam's vectors, masks, quaternions, matrices and affine transforms.
//!
//! Each method is written once, for all the types that have it. `lanes.rs` is how generic code reaches their parts.
//! On x86-64 glam computes `Vec3A`, `Vec4` and `Quat` with SSE2, which rounds otherwise than its scalar code does.
//! The twins do whichever the host's glam does.

mod affine;
mod conversions;
mod euler;
mod float_vector;
pub mod functions;
mod integer_vector;
mod lanes;
mod mask;
mod matrix;
mod operators;
mod plane;
mod quaternion;
mod scalar;
mod space;
mod swizzles;
mod transform_plane;
mod transform_space;
mod types;
mod vector;

pub use scalar::DeviceFloatExt;
pub use swizzles::{
    Swizzles as DeviceVec2Swizzles, Swizzles as DeviceVec3Swizzles, Swizzles as DeviceVec4Swizzles,
};

/// The traits that have twins here.
pub mod originals {
    pub use ::glam::{FloatExt, Vec2Swizzles, Vec3Swizzles, Vec4Swizzles};
}

pub mod methods {
    pub use super::affine::{Affine2Methods as _, Affine3Methods as _, AffineMethods as _};
    pub use super::conversions::{Vec2Casts as _, Vec3Casts as _, Vec4Casts as _};
    pub use super::euler::{MatrixEuler as _, QuatEuler as _};
    pub use super::float_vector::{FloatLaneMethods as _, GeometryMethods as _};
    pub use super::integer_vector::{IntVecMethods as _, SignedVecMethods as _, UnsignedVecMethods as _};
    pub use super::mask::{Mask2Methods as _, Mask3Methods as _, Mask4Methods as _, MaskMethods as _};
    pub use super::matrix::{
        ColumnMethods as _, Mat2Methods as _, Mat3Methods as _, Mat4Methods as _, MatrixMethods as _,
    };
    pub use super::plane::{FloatVec2Methods as _, SignedVec2Methods as _};
    pub use super::quaternion::{QuatConstructors as _, QuatMethods as _};
    pub use super::space::{FloatVec3Methods as _, FloatVec4Methods as _};
    pub use super::transform_plane::{PlaneRotations as _, PlaneTransforms as _};
    pub use super::transform_space::{SpaceRotations as _, SpaceTransforms as _};
    pub use super::vector::{Vec2Methods as _, Vec3Methods as _, Vec4Methods as _, VecMethods as _};
}

/// What each file of this folder uses.
mod common {
    pub use terrane_macros::twin;

    pub use super::lanes::*;
    pub use super::types::*;
    pub use crate::lang::intrinsics::convert;
    pub use crate::lang::math::FloatConstants;
    pub use crate::lang::twins::*;
    pub use crate::tree::DeviceType;
}
