//! `Wrapping` and `Saturating`, with their operators.

use std::num::{Saturating, Wrapping};

use terrane_macros::{foreign, twin};

use super::intrinsics::convert;
use super::number::Int;
use super::overload::{Combines, Numbers, Operator, Rule, Side, op, operators};
use super::twins::*;
use crate::tree::{BinaryOp, DeviceType};

#[foreign]
#[derive(Clone, PartialEq, PartialOrd, Ord)]
struct Wrapping<T>(T);

#[foreign]
#[derive(Clone, PartialEq, PartialOrd, Ord)]
struct Saturating<T>(T);

/// The kind of both types.
pub struct Wrappers;

pub trait Wrapper: DeviceType + Sized {
    type Int: Int;
    const SATURATES: bool;
}

impl<T: Int> Wrapper for Wrapping<T> {
    type Int = T;
    const SATURATES: bool = false;
}

impl<T: Int> Wrapper for Saturating<T> {
    type Int = T;
    const SATURATES: bool = true;
}

/// `right` is another wrapper or a plain integer.
#[twin]
fn compute<O: Operator, W: Wrapper, B, R>(left: W, right: B) -> R {
    let a: W::Int = convert(left);
    let b: W::Int = convert(right);
    convert(match O::OP {
        BinaryOp::Add if W::SATURATES => a.saturating_add(b),
        BinaryOp::Sub if W::SATURATES => a.saturating_sub(b),
        BinaryOp::Mul if W::SATURATES => a.saturating_mul(b),
        BinaryOp::Div if W::SATURATES => a.saturating_div(b),
        BinaryOp::Rem if W::SATURATES => a % b,
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div => a.wrapping_div(b),
        BinaryOp::Rem => a.wrapping_rem(b),
        BinaryOp::BitAnd => a & b,
        BinaryOp::BitOr => a | b,
        BinaryOp::BitXor => a ^ b,
        BinaryOp::Shl => a.wrapping_shl(convert(right)),
        BinaryOp::Shr => a.wrapping_shr(convert(right)),
    })
}

macro_rules! rules {
    ($($kind:ty)*) => {$(
        #[twin]
        impl<O: Operator, W: Wrapper, B> Rule<W, B> for (O, Wrappers, $kind) {
            fn apply<R>(a: W, b: B) -> R {
                same_as!(compute::<O, W, B, R>)
            }
        }
    )*};
}
rules!(Wrappers Numbers);

#[twin]
fn negate<A: Side<Value: Wrapper>, R>(value: A) -> R {
    compute::<op::Sub, A::Value, A::Value, R>(convert(0), convert(value))
}

#[twin]
fn invert<A: Side<Value: Wrapper>, R>(value: A) -> R {
    compute::<op::BitXor, A::Value, i8, R>(convert(value), -1)
}

operators!([T: Int] Wrapping<T>, Wrappers: Add Sub Mul Div Rem Neg Bits Shifts Sum Product);
operators!([T: Int] Saturating<T>, Wrappers: Add Sub Mul Div Rem Neg Bits Sum Product);
