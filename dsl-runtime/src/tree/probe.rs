//! How the unreachable copy of a body hands its types to the table of facts.
//!
//! The copy wraps an expression in a method of a [`Slot`], which pins the slot's type. The table then
//! asks the same slot for a [`Fact`]. None of the wrappers is ever called.

use std::fmt;
use std::marker::PhantomData;

use super::constructor::Named;
use super::fact::conjure;
use super::{
    Arena, Call, Callee, Datum, DeviceType, Evaluated, Fact, Function, Namesakes, Twin, VariantProbe,
};

/// Stands for one inferred type.
pub struct Slot<T: ?Sized>(PhantomData<fn(&T) -> &T>);

impl<T: ?Sized> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Slot<T> {}

pub const fn slot<T: ?Sized>() -> Slot<T> {
    Slot(PhantomData)
}

/// The source of a copy's slots, when the original has no errors.
#[derive(Clone, Copy)]
pub struct Open;

impl Open {
    pub const fn slot<T: ?Sized>(self) -> Slot<T> {
        slot()
    }

    /// Many slots in one variable.
    ///
    /// # Safety
    /// `G` is a tuple of slots.
    pub const unsafe fn slot_group<G>(self) -> G {
        // SAFETY: a slot holds nothing.
        unsafe { conjure() }
    }
}

/// Is `Send` only for [`Open`], so that inference learns `G` if it can see through to this type.
pub struct Leak<G>(pub Slot<G>);

// SAFETY: it holds nothing.
unsafe impl Send for Leak<Open> {}

/// [`Open`], or rustc's error type if the function that `echo` calls does not compile.
pub const fn gate<G, O: Send>(echo: impl FnOnce(Slot<G>) -> O) -> G {
    std::mem::forget(echo);
    // SAFETY: in a program that compiles, `G` is `Open`.
    unsafe { conjure() }
}

/// The types of a twin's parameters, which an inline `const` could not otherwise name.
pub fn signature<P>(_params: P) -> Slot<P> {
    slot()
}

pub fn never() -> ! {
    unreachable!("twins are never called")
}

pub fn any<T>() -> T {
    never()
}

/// `[item; N]` for an item that is no longer a constant, and need not be `Copy`.
pub fn repeat<T, const N: usize>(_item: T, _len: [(); N]) -> [T; N] {
    never()
}

/// An alias does not enforce its bound, which here only says whose `Output` is meant.
#[allow(type_alias_bounds)]
type Returned<F: FnOnce()> = F::Output;

/// The type `!`. Through a trait of our own, other crates could not tell it from their types.
pub type Never = Returned<fn() -> !>;

/// Takes a constant apart. A closure that names the constant gets one, as only it can borrow the value.
pub struct Encoder<T>(Slot<T>);

impl<T> Encoder<T> {
    pub fn named(self, value: &T) -> Named<'_, T> {
        self.0.named(value)
    }

    pub fn encode(self, value: &T) -> Evaluated
    where
        T: DeviceType,
    {
        self.0.encode(value)
    }
}

/// Says that the twin `G` takes the parameters `P` of this function, and that `C` is its callee.
#[diagnostic::on_unimplemented(
    message = "this name is neither a variable nor a device function",
    note = "kernels tell constants from functions by their case: write a constant's name in capitals"
)]
pub trait TwinnedBy<G, P, C> {}

macro_rules! twinned_by {
    () => {
        impl<F: Fn() -> R, G: Fn() -> Call<R, C, M, L>, R, C, M, L> TwinnedBy<G, (), C> for F {}
    };
    ($first:ident $($rest:ident)*) => {
        impl<F, G, R, C, M, L, $first, $($rest),*> TwinnedBy<G, ($first, $($rest),*), C> for F
        where
            F: Fn($first, $($rest),*) -> R,
            G: Fn($first, $($rest),*) -> Call<R, C, M, L>,
        {
        }
        twinned_by!($($rest)*);
    };
}
twinned_by!(P0 P1 P2 P3 P4 P5 P6 P7);

impl<T: ?Sized> Slot<T> {
    pub fn place(self, place: &T) -> &T {
        place
    }

    pub fn another<U: ?Sized>(self) -> Slot<U> {
        slot()
    }

    pub fn any_place<'a>(self) -> &'a T {
        never()
    }

    pub const fn original(self) -> Fact {
        Fact::Original(typeid::of::<T>)
    }

    pub const fn ty(self) -> Fact
    where
        T: DeviceType,
    {
        Fact::Type(T::__describe)
    }
}

impl<T> Slot<T> {
    pub fn value(self, value: T) -> T {
        value
    }

    pub fn encode(self, value: &T) -> Evaluated
    where
        T: DeviceType,
    {
        Evaluated { value: value.__encode(), address: std::ptr::from_ref(value).addr() }
    }

    pub fn any(self) -> T {
        never()
    }

    /// The slot of a list that starts with this type.
    pub fn before<Rest>(self, _rest: Slot<Rest>) -> Slot<(T, Rest)> {
        slot()
    }

    pub fn returns(self, _body: impl FnOnce() -> T) {}

    /// Joins a tree to its facts. The slots that come with them let the types flow in and out.
    pub fn body<R>(self, tree: &'static Function, facts: (&'static [Fact], Self, Slot<R>)) -> Twin<R> {
        Twin { tree, facts: facts.0, result: PhantomData }
    }
}

impl<R, C> Slot<Call<R, C, ()>> {
    pub fn call<M, L>(self, _call: Call<R, C, M, L>) -> R {
        never()
    }

    pub const fn callee(self) -> Fact
    where
        C: Callee,
    {
        Fact::Callee(C::body)
    }

    pub const fn named_callee<G, F>(self, _twin: Slot<G>, _original: Slot<F>) -> Fact
    where
        C: Callee,
    {
        Fact::NamedCallee(C::body, Namesakes::of::<G, F>())
    }
}

/// A function that is used as a value, its twin, and its callee.
impl<F, G, C> Slot<(F, G, C)> {
    pub fn function<P>(self, function: F, _twin: G) -> F
    where
        F: TwinnedBy<G, P, C>,
    {
        function
    }

    pub const fn function_callee(self) -> Fact
    where
        C: Callee,
    {
        Fact::NamedCallee(C::body, Namesakes::of::<G, F>())
    }
}

/// The slot holds only the test, a closure that outlives everything. So it adds no lifetime to a closure that holds it.
impl<B> Slot<B> {
    /// `_matches` says whether a value is of the variant that a path names.
    pub fn variant<A>(self, _value: &A, _matches: B)
    where
        B: Fn(&A) -> bool,
    {
    }

    pub const fn variant_fact<A>(self, written: &'static str) -> Fact
    where
        A: DeviceType,
        B: Fn(&A) -> bool,
    {
        Fact::Variant(VariantProbe { written, ty: A::__describe, matches: matches_variant::<A, B> })
    }
}

// A function can have thousands of variants and constants, and each has a closure type of its own. So what is generic
// over that type is as little as it can be, and the closure is made at compile time.

fn matches_variant<A: DeviceType, B: Fn(&A) -> bool>(datum: &Datum) -> Option<bool> {
    test_datum::<A>(datum, call_test::<A, B>)
}

fn call_test<A, B: Fn(&A) -> bool>(value: &A) -> bool {
    // SAFETY: the closure reads only its parameter.
    let test = const { unsafe { conjure::<B>() } };
    test(value)
}

pub(super) fn test_datum<A: DeviceType>(datum: &Datum, test: fn(&A) -> bool) -> Option<bool> {
    let mut arena = Arena::default();
    // SAFETY: the value is used up before the arena goes.
    let value = unsafe { &*A::__decode(datum, &mut arena)? };
    Some(test(value))
}

fn evaluate<A, B: Fn(Encoder<A>) -> Evaluated>() -> Evaluated {
    // SAFETY: the closure names a constant, and captures nothing.
    let read = const { unsafe { conjure::<B>() } };
    read(Encoder(slot()))
}

impl<A, B> Slot<(A, B)> {
    pub fn constant(self, _read: B) -> A
    where
        B: Fn(Encoder<A>) -> Evaluated,
    {
        never()
    }

    pub const fn constant_fact(self) -> Fact
    where
        A: DeviceType,
        B: Fn(Encoder<A>) -> Evaluated,
    {
        Fact::Constant(A::__describe, evaluate::<A, B>)
    }

    /// What evaluates a name that may be a constructor, and so need be no `DeviceType`.
    pub const fn evaluator(self) -> fn() -> Evaluated
    where
        B: Fn(Encoder<A>) -> Evaluated,
    {
        evaluate::<A, B>
    }

    /// The slot of the constant's type.
    pub fn of_constant(self) -> Slot<A> {
        slot()
    }

    pub fn format(self, _args: A, _write: B)
    where
        B: Fn(&mut dyn fmt::Write, A) -> fmt::Result,
    {
    }

    pub const fn format_fact(self) -> Fact
    where
        A: DeviceType,
        B: Fn(&mut dyn fmt::Write, A) -> fmt::Result,
    {
        Fact::Format(A::__describe, |datum| {
            let (mut arena, mut text) = (Arena::default(), String::new());
            // SAFETY: the arguments are used up before the arena goes.
            let args = unsafe { arena.take::<A>(datum) }?;
            // SAFETY: the closure reads only its parameters.
            let write = unsafe { conjure::<B>() };
            write(&mut text, args).ok().map(|()| text)
        })
    }
}
