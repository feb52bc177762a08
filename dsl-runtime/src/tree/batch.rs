//! The probes of constants, variants and formats that share a closure.
//!
//! rustc's time grows with the square of the number of closures in a function. So in a long one, the macros make each
//! such probe an arm of a *batch*: a closure that takes the arm's number, and captures only slots.

use std::fmt;

use super::fact::conjure;
use super::probe::test_datum;
use super::{Arena, Datum, DeviceType, Evaluated, Fact, Slot, VariantProbe};

/// The slot of a batch.
impl<B> Slot<B> {
    pub fn constants(self, _batch: B)
    where
        B: Fn(usize) -> Evaluated,
    {
    }

    /// What evaluates an arm that may name a constructor, and so need give no `DeviceType`.
    pub const fn batched_evaluator<const ARM: usize>(self) -> fn() -> Evaluated
    where
        B: Fn(usize) -> Evaluated,
    {
        evaluate::<B, ARM>
    }

    /// The batch says whether the value at an address is of the variant that an arm names.
    pub fn variants(self, _batch: B)
    where
        B: Fn(usize, *const ()) -> bool,
    {
    }

    /// The batch writes an arm's message, with the list of arguments at an address.
    pub fn formats(self, _batch: B)
    where
        B: Fn(usize, &mut dyn fmt::Write, *const ()) -> fmt::Result,
    {
    }
}

/// The slot of the type that one arm deals with.
impl<A> Slot<A> {
    /// # Safety
    /// `address` is what the batch was given for this slot's arm.
    pub unsafe fn sample<'a>(self, address: *const ()) -> &'a A {
        // SAFETY: `test` and `write` pass an `A`, which outlives the call of the batch.
        unsafe { &*address.cast() }
    }

    pub const fn batched_constant<B, const ARM: usize>(self, _batch: Slot<B>) -> Fact
    where
        A: DeviceType,
        B: Fn(usize) -> Evaluated,
    {
        Fact::Constant(A::__describe, evaluate::<B, ARM>)
    }

    pub const fn batched_variant<B, const ARM: usize>(self, _batch: Slot<B>, written: &'static str) -> Fact
    where
        A: DeviceType,
        B: Fn(usize, *const ()) -> bool,
    {
        Fact::Variant(VariantProbe { written, ty: A::__describe, matches: matches::<A, B, ARM> })
    }

    pub const fn batched_format<B, const ARM: usize>(self, _batch: Slot<B>) -> Fact
    where
        A: DeviceType,
        B: Fn(usize, &mut dyn fmt::Write, *const ()) -> fmt::Result,
    {
        Fact::Format(A::__describe, format::<A, B, ARM>)
    }
}

fn evaluate<B: Fn(usize) -> Evaluated, const ARM: usize>() -> Evaluated {
    // SAFETY: a batch captures only slots.
    let batch = const { unsafe { conjure::<B>() } };
    batch(ARM)
}

fn matches<A: DeviceType, B: Fn(usize, *const ()) -> bool, const ARM: usize>(datum: &Datum) -> Option<bool> {
    test_datum::<A>(datum, test::<A, B, ARM>)
}

fn test<A, B: Fn(usize, *const ()) -> bool, const ARM: usize>(value: &A) -> bool {
    // SAFETY: a batch captures only slots.
    let batch = const { unsafe { conjure::<B>() } };
    batch(ARM, std::ptr::from_ref(value).cast())
}

fn format<A, B, const ARM: usize>(datum: &Datum) -> Option<String>
where
    A: DeviceType,
    B: Fn(usize, &mut dyn fmt::Write, *const ()) -> fmt::Result,
{
    format_datum::<A>(datum, write::<A, B, ARM>)
}

fn write<A, B, const ARM: usize>(output: &mut dyn fmt::Write, arguments: &A) -> fmt::Result
where
    B: Fn(usize, &mut dyn fmt::Write, *const ()) -> fmt::Result,
{
    // SAFETY: a batch captures only slots.
    let batch = const { unsafe { conjure::<B>() } };
    batch(ARM, output, std::ptr::from_ref(arguments).cast())
}

fn format_datum<A: DeviceType>(
    datum: &Datum,
    write: fn(&mut dyn fmt::Write, &A) -> fmt::Result,
) -> Option<String> {
    let mut arena = Arena::default();
    // SAFETY: the arguments are used up before the arena goes.
    let arguments = unsafe { &*A::__decode(datum, &mut arena)? };
    let mut text = String::new();
    write(&mut text, arguments).ok()?;
    Some(text)
}
