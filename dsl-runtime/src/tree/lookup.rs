//! The types with which a copy checks that a method call means the same on the host. The macros' `name_check/method.rs`
//! says how. None of this is ever called.
//!
//! Most of it chooses between cases by method lookup itself, which tries `self`, then `&self`, then `&mut self`.

use std::marker::PhantomData;
use std::ops::{self, Deref};

use super::{Call, Slot, never};

/// Says of a twin what declares it, the type of its `self`, and its `Self`.
pub struct Method<Owner, Receiver: ?Sized, This: ?Sized>(PhantomData<(Owner, *const Receiver, *const This)>);

pub struct OfType;
pub struct OfDeviceTrait;
pub struct OfLibraryTrait;

type MethodCall<R, C, G, Owner, Receiver, This> = Call<R, C, Method<Owner, Receiver, This>, G>;

/// A struct or enum of the user's, or a reference to one. No type parameter has this trait.
pub trait UserType {}

impl<T: UserType> UserType for &T {}
impl<T: UserType> UserType for &mut T {}

/// No type has this trait. rustc reports it for a method with no twin: the macros' `name_check/missing.rs` says how.
/// Where the receiver has a lifetime, rustc shows only the trait's name, so that reads as the remedy.
#[diagnostic::on_unimplemented(
    message = "this method of `{Self}` is not device code",
    label = "kernels cannot call it",
    note = "if it is yours, put `#[device]` on it, on its `impl` or on its trait",
    note = "if it is std's or another crate's, call it from a module that `terrane::include_module!` includes: see \"Using existing code\" in the manual",
    note = "the features `glam-0-34`, `num-complex-0-4`, `num-traits-0-2` and `rand-core-0-10` give kernels the methods of those crates"
)]
#[allow(non_camel_case_types)]
pub trait mark_it_device_if_it_is_yours_or_else_use_include_module {}

// The results of a twin and of its original.

/// The results are of one type unless they are opaque, or iterators of std. Then they agree as far as they can.
pub struct Results<OfTwin, OfOriginal>(PhantomData<(OfTwin, OfOriginal)>);

impl<R, C, G, M> Call<R, C, M, G> {
    /// A second call of the twin, whose arguments thereby get the types of the first's.
    pub fn again(self, _call: Self) {}

    pub fn beside<OfOriginal: InferredFrom<G>>(self, _original: OfOriginal) -> Results<R, OfOriginal> {
        never()
    }
}

/// Ties the generic arguments of an opaque result to the twin's. The macros' `opaque_result.rs` says how.
pub trait InferredFrom<Generics> {}

impl<T, Generics> InferredFrom<Generics> for T {}

impl<T> Results<T, T> {
    pub fn __agree(self) {}
}

pub trait AgreeOnItems {
    fn __agree(&self) {}
}

impl<A: Iterator, B: Iterator<Item = A::Item>> AgreeOnItems for Results<A, B> {}

pub trait AgreeOnNothing {
    fn __agree(&mut self) {}
}

impl<A, B> AgreeOnNothing for Results<A, B> {}

// The receivers that lookup tries before the twin's.

/// What a decoy returns. rustc shows this name when another method wins.
pub struct TheHostCallsAMethodThatIsNotMarkedDevice;

/// Lookup at the type `At`, on its way to the receiver `Goal`. `Passed` holds the last three types that it has
/// dereferenced, each as a `Level`. `None` fills the places that are not needed.
///
/// It dereferences as `At` does, and has the method `__earlier` once `Goal` is `At` or a reference to it. That gives
/// three levels that come before `Goal`, and two more single receivers that do.
pub struct Search<'a, At: ?Sized, Goal: ?Sized, Passed, None>(
    PhantomData<(&'a At, *const Goal, Passed, None)>,
);

type Start<'a, At, Goal, N> = Search<'a, At, Goal, ((N, N, N), (N, N, N), (N, N, N)), N>;

/// The receivers that lookup tries for one type.
type Level<'a, T> = (T, &'a T, &'a mut T);

impl<R, C, G, Owner, Receiver: ?Sized, This: ?Sized> MethodCall<R, C, G, Owner, Receiver, This> {
    /// The search that starts at the receiver as it is written.
    pub fn search<'a, At: ?Sized, N>(self, _from: Slot<At>, _none: N) -> Start<'a, At, Receiver, N> {
        never()
    }

    /// The receiver that the twin takes.
    pub fn receiver(self) -> Receiver
    where
        Receiver: Sized,
    {
        never()
    }
}

impl<'a, At: Deref + 'a, Goal: ?Sized, A, B, C, N> Deref for Search<'a, At, Goal, (A, B, C), N> {
    type Target = Search<'a, At::Target, Goal, (Level<'a, At>, A, B), N>;

    fn deref(&self) -> &Self::Target {
        never()
    }
}

/// A type of Terrane's with a method that takes `&self`, whose twin takes `self`.
pub trait TwinTakesValue {}

macro_rules! earlier {
    ($([$($generics:tt)*] $at:ty => $goal:ty: $earlier:ty;)*) => {$(
        impl<'a, $($generics)*, A, B, C, N> Search<'a, $at, $goal, (A, B, C), N> {
            pub fn __earlier(&self) -> $earlier {
                never()
            }
        }
    )*};
}

earlier! {
    [T: ?Sized] T => T: (A, B, C, N, N);
    [T] T => &'a T: (A, B, C, T, N);
    [T] T => &'a mut T: (A, B, C, T, &'a T);
    [T, const LEN: usize] [T; LEN] => &'a [T]: (Level<'a, [T; LEN]>, A, B, N, N);
    [T, const LEN: usize] [T; LEN] => &'a mut [T]: (Level<'a, [T; LEN]>, A, B, &'a [T], N);
    [T] *mut T => *const T: (A, B, C, *mut T, N);
    [T: TwinTakesValue] &'a T => T: (A, B, C, N, N);
}

/// `__earlier` for a type with no size, which no method takes by value.
pub trait UnsizedReceivers {
    type Earlier;

    fn __earlier(&self) -> Self::Earlier {
        never()
    }
}

impl<T: ?Sized, A, B, C, N> UnsizedReceivers for Search<'_, T, &T, (A, B, C), N> {
    type Earlier = (A, B, C, N, N);
}

impl<'a, T: ?Sized, A, B, C, N> UnsizedReceivers for Search<'a, T, &'a mut T, (A, B, C), N> {
    type Earlier = (A, B, C, &'a T, N);
}

// What keeps the two lints quiet where a call need not. The import holds both traits.

/// A call of a device trait's method must meet the mark itself, but need not use the import.
pub trait ExcusesImport: Sized {
    fn __excuse(self) {}
}

impl<R, C, G, Receiver: ?Sized, This: ?Sized> ExcusesImport
    for MethodCall<R, C, G, OfDeviceTrait, Receiver, This>
{
}

/// On a type of the user's, a call of a method of std's traits must use the import, but meets no mark.
impl<R, C, G, Receiver: ?Sized, This: UserType> MethodCall<R, C, G, OfLibraryTrait, Receiver, This> {
    #[deprecated(since = "TBD")]
    pub fn __excuse(self) {}
}

/// No inherent method of the user's can hide any other twin's original.
pub trait ExcusesBoth {
    #[deprecated(since = "TBD")]
    fn __excuse(&self) {}
}

impl<R, C, G, M> ExcusesBoth for Call<R, C, M, G> {}

// Whether an operator's trait is in scope.

/// A type whose operators are methods only where their traits are in scope. No type parameter has this trait.
pub trait Concrete {}

impl<T: UserType> Concrete for T {}

macro_rules! concrete {
    ($($t:ty)*) => {$(impl Concrete for $t {} impl Concrete for &$t {})*};
}
concrete!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool);

/// Has the operators, and no other methods. rustc shows this name if the one that is called is out of scope.
pub struct TheHostCallsAMethodThatIsNotThisOperator;

/// Has a method for each operator that returns an `R`, whatever is in scope.
pub struct AnyOperand<R>(PhantomData<R>);

impl<R, C, G, Receiver, This: Concrete> MethodCall<R, C, G, OfLibraryTrait, Receiver, This> {
    pub fn __operand(self) -> TheHostCallsAMethodThatIsNotThisOperator {
        never()
    }
}

impl<R, C, G, Receiver, This: ?Sized> MethodCall<R, C, G, OfLibraryTrait, Receiver, This> {
    /// The receiver of a call with the operators imported, and that of a call without.
    pub fn __operands(self) -> (Receiver, AnyOperand<R>) {
        never()
    }
}

pub trait NeedsNoOperator<R, Receiver> {
    fn __operand(&self) -> AnyOperand<()> {
        never()
    }

    fn __operands(&self) -> (AnyOperand<R>, Receiver) {
        never()
    }
}

impl<R, C, G, Owner, Receiver, This: ?Sized> NeedsNoOperator<R, Receiver>
    for MethodCall<R, C, G, Owner, Receiver, This>
{
}

impl ops::Index<()> for TheHostCallsAMethodThatIsNotThisOperator {
    type Output = ();

    fn index(&self, _: ()) -> &() {
        never()
    }
}

impl ops::IndexMut<()> for TheHostCallsAMethodThatIsNotThisOperator {
    fn index_mut(&mut self, _: ()) -> &mut () {
        never()
    }
}

#[allow(clippy::should_implement_trait)]
impl<R> AnyOperand<R> {
    pub fn index<T>(self, _: T) -> R {
        never()
    }

    pub fn index_mut<T>(self, _: T) -> R {
        never()
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $($assign:ident $assign_method:ident)?;)*) => {$(
        operators!(@ $operator $method $($assign $assign_method)?);
    )*};
    (@ $operator:ident $method:ident) => {
        impl ops::$operator for TheHostCallsAMethodThatIsNotThisOperator {
            type Output = ();
            fn $method(self) {}
        }

        #[allow(clippy::should_implement_trait)]
        impl<R> AnyOperand<R> {
            pub fn $method(self) -> R { never() }
        }
    };
    (@ $operator:ident $method:ident $assign:ident $assign_method:ident) => {
        impl ops::$operator<()> for TheHostCallsAMethodThatIsNotThisOperator {
            type Output = ();
            fn $method(self, _: ()) {}
        }

        impl ops::$assign<()> for TheHostCallsAMethodThatIsNotThisOperator {
            fn $assign_method(&mut self, _: ()) {}
        }

        #[allow(clippy::should_implement_trait)]
        impl<R> AnyOperand<R> {
            pub fn $method<T>(self, _: T) -> R { never() }
            pub fn $assign_method<T>(self, _: T) -> R { never() }
        }
    };
}

operators! {
    Neg neg;
    Not not;
    Add add AddAssign add_assign;
    Sub sub SubAssign sub_assign;
    Mul mul MulAssign mul_assign;
    Div div DivAssign div_assign;
    Rem rem RemAssign rem_assign;
    BitAnd bitand BitAndAssign bitand_assign;
    BitOr bitor BitOrAssign bitor_assign;
    BitXor bitxor BitXorAssign bitxor_assign;
    Shl shl ShlAssign shl_assign;
    Shr shr ShrAssign shr_assign;
}
