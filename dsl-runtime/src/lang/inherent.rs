//! Lets a number's inherent method come before a trait's of the same name, as it does on the host. The macros'
//! `number_methods.rs` says why that needs help. None of this is ever called.
//!
//! Method lookup tries `R`, `&R` and `&mut R` for a receiver `R`, and then does the same for `*R`. A *forwarder* takes
//! `&mut R`, where `R` points at a number. So it is the last that lookup tries before the number itself. A number that is
//! no reference is put behind an [`Indirect`].

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::math::Float;
use super::number::{Builtin, Int, Signed, Unsigned};
use super::twins::{
    BitMethods, DoubleBits, FloatMethods, IntegerMethods, OverflowMethods, PrecisionMethods, SignedMethods,
    SingleBits, UnsignedMethods,
};
use crate::tree::lookup::{Method, OfLibraryTrait};
use crate::tree::{Call, Callee, Slot, any, never};

terrane_macros::number_forwarders!();

/// Brings the forwarders into scope.
pub mod methods {
    pub use super::{
        DoubleForwarders as _, FloatForwarders as _, IntegerForwarders as _, NotInferred as _,
        SignedForwarders as _, SingleForwarders as _, UnsignedForwarders as _,
    };
}

/// One of the language's numbers, behind any number of references. No type parameter has this trait.
pub trait LeadsToNumber {}

/// The same for a float.
pub trait LeadsToFloat {}

macro_rules! implement {
    ($marker:ident for $($t:ty)*) => {$(impl $marker for $t {})*};
}
implement!(LeadsToNumber for f32 f64 u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
implement!(LeadsToFloat for f32 f64);

impl<T: LeadsToNumber> LeadsToNumber for &T {}
impl<T: LeadsToNumber> LeadsToNumber for &mut T {}
impl<T: LeadsToFloat> LeadsToFloat for &T {}
impl<T: LeadsToFloat> LeadsToFloat for &mut T {}

/// What has forwarders.
pub trait PointsAt {
    type Number;
}

impl<T: Builtin> PointsAt for &T {
    type Number = T;
}

impl<T: Builtin> PointsAt for &mut T {
    type Number = T;
}

impl<T: Builtin> PointsAt for Indirect<T, true> {
    type Number = T;
}

/// Dereferences to a `T`.
pub struct Indirect<T: ?Sized, const FORWARDS: bool>(PhantomData<T>);

impl<T: ?Sized, const FORWARDS: bool> Deref for Indirect<T, FORWARDS> {
    type Target = T;

    fn deref(&self) -> &T {
        never()
    }
}

impl<T: ?Sized, const FORWARDS: bool> DerefMut for Indirect<T, FORWARDS> {
    fn deref_mut(&mut self) -> &mut T {
        never()
    }
}

// A number whose type is not yet inferred has no inherent methods, so it must meet no forwarder. Only a call of an
// inherent method shows that, and `to_ne_bytes` is one that all numbers have.

/// The receiver of a call, as it is written.
pub struct Receiver<R: ?Sized>(PhantomData<R>);

impl<R: LeadsToNumber> Receiver<R> {
    pub fn __number(self) -> R {
        never()
    }
}

impl<R: LeadsToFloat> Receiver<R> {
    pub fn __float(self) -> R {
        never()
    }
}

/// Where lookup goes on for any other receiver. Its type needs no test, so a known number stands in for it.
pub struct OtherReceiver;

impl<R: ?Sized> Deref for Receiver<R> {
    type Target = OtherReceiver;

    fn deref(&self) -> &OtherReceiver {
        never()
    }
}

impl OtherReceiver {
    pub fn __number(&self) -> u8 {
        never()
    }

    pub fn __float(&self) -> u8 {
        never()
    }
}

pub trait NotInferred: Builtin {
    fn to_ne_bytes(self) -> Indirect<Self, false> {
        never()
    }
}

impl<T: Builtin + LeadsToNumber> NotInferred for T {}

/// What `to_ne_bytes` gave. It says where lookup is to start for the receiver `R`.
pub trait Outcome<R: ?Sized> {
    type Start;
}

impl<R: ?Sized, const LEN: usize> Outcome<R> for [u8; LEN] {
    type Start = Indirect<R, true>;
}

impl<R: ?Sized, T> Outcome<R> for Indirect<T, false> {
    type Start = Self;
}

impl<R: ?Sized> Slot<R> {
    pub fn of_place(self, _place: &R) -> Receiver<R> {
        never()
    }

    pub fn lookup_start<O: Outcome<R>>(self, _outcome: O) -> O::Start {
        never()
    }
}
