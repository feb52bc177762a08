//! The operators of glam's types, with `==`, indexing, `Sum` and `Product`.

use ::glam::*;

use super::affine::{compose, homogeneous};
use super::common::*;
use super::matrix::{multiply, transform};
use super::quaternion::rotate;
use super::scalar::sse2_remainder;
use crate::lang::intrinsics::transmute;
use crate::lang::number::Operand;
use crate::lang::overload::{Combines, Numbers, Operator, Rule, Side, op, operators};
use crate::tree::{Body, any, body_of};

/// The kinds of glam's types.
pub struct Glam<const KIND: u8>;
type Vectors = Glam<0>;
type Quaternions = Glam<1>;
type Matrices = Glam<2>;
type Affines = Glam<3>;

/// An operator on lanes of a `V`.
#[twin]
pub trait OnLanes<A, B>: Operator {
    type Output: DeviceType;

    fn apply<V: Lanes>(a: A, b: B) -> Self::Output;
}

macro_rules! on_lanes {
    ($($name:ident $device:ident |$a:ident, $b:ident| $value:expr;)*) => {$(
        #[twin]
        #[inline(always)]
        impl<A: $device<B>, B> OnLanes<A, B> for op::$name {
            type Output = A::Output;

            fn apply<V: Lanes>($a: A, $b: B) -> A::Output {
                $value
            }
        }
    )*};
}

on_lanes! {
    Add DeviceAdd |a, b| a + b;
    Sub DeviceSub |a, b| a - b;
    Mul DeviceMul |a, b| a * b;
    Div DeviceDiv |a, b| a / b;
    Rem DeviceRem |a, b| if V::IS_SSE2 { convert(sse2_remainder(convert(a), convert(b))) } else { a % b };
    BitAnd DeviceBitAnd |a, b| a & b;
    BitOr DeviceBitOr |a, b| a | b;
    BitXor DeviceBitXor |a, b| a ^ b;
    Shl DeviceShl |a, b| a << b;
    Shr DeviceShr |a, b| a >> b;
}

macro_rules! rules {
    ($([$($generics:tt)*] $kinds:ty, |$a:ident: $left:ty, $b:ident: $right:ty| $value:expr;)*) => {$(
        #[twin]
        #[inline(always)]
        impl<$($generics)*> Rule<$left, $right> for $kinds {
            fn apply<R>($a: $left, $b: $right) -> R {
                $value
            }
        }
    )*};
}

#[twin]
#[inline(always)]
fn lanewise<O: OnLanes<V::Lane, W::Lane>, V: Lanes, W: Lanes, R>(a: V, b: W) -> R {
    zip(a, b, |a, b| O::apply::<V>(a, b))
}

rules! {
    [O: OnLanes<V::Lane, T>, V: Lanes, T, const KIND: u8] (O, Glam<KIND>, Numbers),
        |a: V, b: T| map(a, |a| O::apply::<V>(a, b));
    [O: OnLanes<T, V::Lane>, V: Lanes, T, const KIND: u8] (O, Numbers, Glam<KIND>),
        |a: T, b: V| map(b, |b| O::apply::<V>(a, b));
    [O: OnLanes<V::Lane, W::Lane>, V: Lanes, W: Lanes] (O, Vectors, Vectors),
        |a: V, b: W| lanewise::<O, V, W, R>(a, b);
    [V: Lanes<Lane: DeviceAdd>] (op::Add, Quaternions, Quaternions), |a: V, b: V| lanewise::<op::Add, V, V, R>(a, b);
    [V: Lanes<Lane: DeviceSub>] (op::Sub, Quaternions, Quaternions), |a: V, b: V| lanewise::<op::Sub, V, V, R>(a, b);
    [V: Lanes<Lane: DeviceAdd>] (op::Add, Matrices, Matrices), |a: V, b: V| lanewise::<op::Add, V, V, R>(a, b);
    [V: Lanes<Lane: DeviceSub>] (op::Sub, Matrices, Matrices), |a: V, b: V| lanewise::<op::Sub, V, V, R>(a, b);

    [T: Real, Q: Quaternion<Lane = T>] (op::Mul, Quaternions, Quaternions), |a: Q, b: Q| convert(a.mul_quat(b));
    [T: Real, Q: Quaternion<Lane = T>, V] (op::Mul, Quaternions, Vectors), |a: Q, b: V| convert(rotate(a, b));
    [T, V: Lanes<Lane = T> + FloatVector<T>, M: Matrix<Lane = V>, W] (op::Mul, Matrices, Vectors),
        |a: M, b: W| convert(transform(a, convert(b)));
    [T, V: Lanes<Lane = T> + FloatVector<T>, M: Matrix<Lane = V>] (op::Mul, Matrices, Matrices),
        |a: M, b: M| convert(multiply(a, b));
    [T, V: Lanes<Lane = T> + FloatVector<T>, A: Affine<Lane = V>] (op::Mul, Affines, Affines),
        |a: A, b: A| convert(compose(a, b));
    [T, V: Lanes<Lane = T> + FloatVector<T>, A: Affine, M: Matrix<Lane = V>] (op::Mul, Affines, Matrices),
        |a: A, b: M| convert(multiply(homogeneous(a), b));
    [T, V: Lanes<Lane = T> + FloatVector<T>, A: Affine, M: Matrix<Lane = V>] (op::Mul, Matrices, Affines),
        |a: M, b: A| convert(multiply(a, homogeneous(b)));
}

#[twin]
#[inline(always)]
fn negate<V: Lanes<Lane: DeviceNeg>, A: Side<Value = V>, R>(value: A) -> R {
    map(convert::<A, V>(value), |lane| -lane)
}

#[twin]
fn invert<V: Lanes<Lane: DeviceNot>, A: Side<Value = V>, R>(value: A) -> R {
    map(convert::<A, V>(value), |lane| !lane)
}

#[twin]
fn equal<V: Lanes<Lane: DevicePartialEq>>(a: &V, b: &V) -> bool {
    all_pairs(*a, *b, |a, b| a == b)
}

/// Gives each type its traits, and those after `number` with a number on the left.
macro_rules! types {
    ($($($t:ident)*: $kind:ident $names:tt, number $number_names:tt;)*) => {$($(
        types!(@one $t $kind $names $number_names);
    )*)*};
    (@one $t:ident $kind:ident [$($name:ident)*] [$($std:ident $device:ident $method:ident),*]) => {
        operators!([] $t, $kind: $($name)*);
        $(
            operators!(@binary [T: Operand] T, $t, $std $device $method);
            operators!(@binary ['a, T: Operand] T, &'a $t, $std $device $method);
        )*

        #[twin]
        impl DevicePartialEq for $t {
            fn eq(&self, other: &Self) -> bool {
                same_as!(equal)
            }
        }
    };
}

macro_rules! vectors {
    ($($($t:ident)*: [$($name:ident)*];)*) => {$(types! {
        $($t)*: Vectors [Add Sub Mul Div Rem Sum Product $($name)*],
            number [Add DeviceAdd add, Sub DeviceSub sub, Mul DeviceMul mul, Div DeviceDiv div, Rem DeviceRem rem];
    })*};
}

vectors! {
    Vec2 Vec3 Vec3A Vec4 DVec2 DVec3 DVec4: [Neg];
    I8Vec2 I8Vec3 I8Vec4 I16Vec2 I16Vec3 I16Vec4 IVec2 IVec3 IVec4: [Neg Bits Shifts];
    I64Vec2 I64Vec3 I64Vec4 ISizeVec2 ISizeVec3 ISizeVec4: [Neg Bits Shifts];
    U8Vec2 U8Vec3 U8Vec4 U16Vec2 U16Vec3 U16Vec4 UVec2 UVec3 UVec4: [Bits Shifts];
    U64Vec2 U64Vec3 U64Vec4 USizeVec2 USizeVec3 USizeVec4: [Bits Shifts];
}

types! {
    BVec2 BVec3 BVec4 BVec3A BVec4A: Vectors [Bits], number [];
    Quat DQuat: Quaternions [Add Sub Mul Div Neg Sum Product], number [];
    Mat2 Mat3 Mat3A Mat4 DMat2 DMat3 DMat4: Matrices [Add Sub Mul Div Neg Sum Product],
        number [Mul DeviceMul mul, Div DeviceDiv div];
    Affine2 Affine3 Affine3A DAffine2 DAffine3: Affines [Mul Product], number [];
}

#[twin]
#[diagnostic::do_not_recommend]
impl<V: Vector + std::ops::IndexMut<usize, Output = V::Lane>> DeviceIndex<usize> for V {
    fn index(&self, index: usize) -> &V::Lane {
        transmute(lane_address(self, index))
    }

    #[plain]
    fn index_mut_twin() -> Option<Body> {
        Some(body_of(|| V::index_mut__must_be_marked_device(any(), any())))
    }
}

#[twin]
#[diagnostic::do_not_recommend]
impl<V: Vector + std::ops::IndexMut<usize, Output = V::Lane>> DeviceIndexMut<usize> for V {
    fn index_mut(&mut self, index: usize) -> &mut V::Lane {
        transmute(lane_address::<V>(self, index))
    }
}
