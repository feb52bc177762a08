//! Indivisible accesses to global and shared memory, and fences.
//!
//! The functions of this module are relaxed and agree across the device. [`with`] gives the same operations
//! under any [`Ordering`] and [`Scope`]. An update returns the value that it replaced. On the host, where
//! `&mut` is exclusive, they are plain accesses.
//!
//! ```
//! use terrane::atomic::{Ordering, Scope};
//! use terrane::prelude::*;
//!
//! #[kernel]
//! fn publish(data: &mut [f32], ready: &mut [u32]) {
//!     data[global_idx().x] = 1.0;
//!     atomic::with(Ordering::Release, Scope::Device).add(&mut ready[0], 1);
//! }
//! ```

#[doc(no_inline)]
pub use std::sync::atomic::Ordering;

use terrane_macros::{DeviceType, foreign, library, twin};

use super::Scalar;
use super::twins::DeviceClone;
pub use crate::tree::Scope;

#[foreign]
enum Ordering {
    Relaxed,
    Release,
    Acquire,
    AcqRel,
    SeqCst,
}

#[twin]
impl DeviceClone for Ordering {
    fn clone(&self) -> Self {
        *self
    }
}

#[foreign]
#[derive(Clone, PartialEq)]
enum Scope {
    Block,
    Device,
    System,
}

/// A number that has atomics: an integer of up to 64 bits, or a float.
#[diagnostic::on_unimplemented(
    message = "there are no atomics on `{Self}`, only on integers of up to 64 bits and floats"
)]
pub trait Atomic: Scalar + raw::Plain {}

/// An integer that has atomics.
#[diagnostic::on_unimplemented(message = "bitwise atomics take an integer of up to 64 bits, not `{Self}`")]
pub trait AtomicInteger: Atomic {}

pub(super) mod raw {
    use super::{Atomic, Ordering, Scope};
    use crate::lang::simt::choose;
    use std::mem::replace;
    use terrane_macros::intrinsic;

    /// What the host needs of an atomic number.
    pub trait Plain: Copy {
        /// Whether the lowering knows its arithmetic.
        const __IS_BUILT_IN: bool = true;

        fn __to_word(self) -> u64;
        fn __from_word(word: u64) -> Self;
        fn __plus(self, other: Self) -> Self;
        fn __minus(self, other: Self) -> Self;
    }

    macro_rules! updates {
        ($($name:ident [$($which:tt)*] |$old:ident, $value:ident| $new:expr;)*) => {$(
            #[intrinsic(Simt(Simt::$($which)*))]
            pub fn $name<T: Atomic>(place: &mut T, $value: T, _ordering: Ordering, _scope: Scope) -> T {
                let $old = *place;
                replace(place, $new)
            }
        )*};
    }

    updates! {
        swap [Atomic(AtomicOp::Swap)] |_old, value| value;
        add [Atomic(AtomicOp::Add)] |old, value| old.__plus(value);
        sub [AtomicSub] |old, value| old.__minus(value);
        min [Atomic(AtomicOp::UMin)] |old, value| choose(old, value, value < old);
        max [Atomic(AtomicOp::UMax)] |old, value| choose(old, value, value > old);
        and [Atomic(AtomicOp::And)] |old, value| T::__from_word(old.__to_word() & value.__to_word());
        or [Atomic(AtomicOp::Or)] |old, value| T::__from_word(old.__to_word() | value.__to_word());
        xor [Atomic(AtomicOp::Xor)] |old, value| T::__from_word(old.__to_word() ^ value.__to_word());
    }

    #[intrinsic(Simt(Simt::Atomic(AtomicOp::Load)))]
    pub fn load<T: Atomic>(place: &T, _ordering: Ordering, _scope: Scope) -> T {
        *place
    }

    #[intrinsic(Simt(Simt::Atomic(AtomicOp::Store)))]
    pub fn store<T: Atomic>(place: &mut T, value: T, _ordering: Ordering, _scope: Scope) {
        *place = value;
    }

    #[intrinsic(Simt(Simt::Atomic(AtomicOp::CompareExchange)))]
    pub fn exchange<T: Atomic>(
        place: &mut T,
        current: T,
        new: T,
        _ordering: Ordering,
        _scope: Scope,
    ) -> (T, bool) {
        if place.__to_word() == current.__to_word() { (replace(place, new), true) } else { (*place, false) }
    }
}

macro_rules! atomic_numbers {
    ($t:ty: [$plus:ident $minus:ident |$value:ident| $to_word:expr, |$word:ident| $from_word:expr]) => {
        impl Atomic for $t {}

        impl raw::Plain for $t {
            fn __to_word(self) -> u64 {
                let $value = self;
                $to_word
            }

            fn __from_word($word: u64) -> Self {
                $from_word
            }

            fn __plus(self, other: Self) -> Self {
                Self::$plus(self, other)
            }

            fn __minus(self, other: Self) -> Self {
                Self::$minus(self, other)
            }
        }
    };
}

macro_rules! atomic_integers {
    ($($t:ty)*) => {$(
        atomic_numbers!($t: [wrapping_add wrapping_sub |value| value as u64, |word| word as Self]);

        impl AtomicInteger for $t {}
    )*};
}

atomic_integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

mod floats {
    use super::{Atomic, raw};
    use std::ops::{Add, Sub};

    atomic_numbers!(f32: [add sub |value| value.to_bits().into(), |word| Self::from_bits(word as u32)]);
    atomic_numbers!(f64: [add sub |value| value.to_bits(), |word| Self::from_bits(word)]);
}

/// The atomic operations under one ordering and scope. See [`with`].
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Ordered {
    ordering: Ordering,
    scope: Scope,
}

/// The atomic operations under this ordering, among the threads of this scope.
///
/// An ordering that Rust forbids for an operation stops the kernel from compiling. One that is known only
/// at run time is taken as the strongest, and so is such a scope.
#[library]
pub fn with(ordering: Ordering, scope: Scope) -> Ordered {
    Ordered { ordering, scope }
}

/// Orders this thread's accesses for the threads of a scope, as [`std::sync::atomic::fence`] does.
#[library]
pub fn fence(ordering: Ordering, scope: Scope) {
    super::simt::fence(ordering, scope);
}

#[library]
impl Ordered {
    /// Reads a value.
    pub fn load<T: Atomic>(self, place: &T) -> T {
        raw::load(place, self.ordering, self.scope)
    }

    /// Writes a value.
    pub fn store<T: Atomic>(self, place: &mut T, value: T) {
        raw::store(place, value, self.ordering, self.scope);
    }

    /// Writes a value, and gives the one before.
    pub fn swap<T: Atomic>(self, place: &mut T, value: T) -> T {
        raw::swap(place, value, self.ordering, self.scope)
    }

    /// Writes `new` if the bits of `current` are there. Gives what was there, as `Ok` if it wrote.
    ///
    /// It never fails spuriously. When it fails it only loads, and so releases nothing.
    pub fn compare_exchange<T: Atomic>(self, place: &mut T, current: T, new: T) -> Result<T, T> {
        let (found, wrote) = raw::exchange(place, current, new, self.ordering, self.scope);
        if wrote { Ok(found) } else { Err(found) }
    }

    /// Replaces the value by a function of it, which is called again whenever another thread got in between.
    pub fn update<T: Atomic>(self, place: &mut T, change: impl Fn(T) -> T) -> T {
        let mut current = raw::load(place, Ordering::Relaxed, self.scope);
        loop {
            let (found, wrote) = raw::exchange(place, current, change(current), self.ordering, self.scope);
            if wrote {
                return found;
            }
            current = found;
        }
    }

    /// Adds. Integers wrap. On a GPU, adding `f32`s in global memory takes subnormals for zero.
    pub fn add<T: Atomic>(self, place: &mut T, value: T) -> T {
        if T::__IS_BUILT_IN {
            raw::add(place, value, self.ordering, self.scope)
        } else {
            self.update(place, |old| old + value)
        }
    }

    /// Subtracts, as [`add`](Self::add) adds.
    pub fn sub<T: Atomic>(self, place: &mut T, value: T) -> T {
        if T::__IS_BUILT_IN {
            raw::sub(place, value, self.ordering, self.scope)
        } else {
            self.update(place, |old| old - value)
        }
    }

    /// Keeps the lesser value. NaN is passed over.
    pub fn min<T: Atomic>(self, place: &mut T, value: T) -> T {
        if T::__IS_BUILT_IN {
            return raw::min(place, value, self.ordering, self.scope);
        }
        self.update(place, |old| super::simt::choose(old, value, value < old))
    }

    /// Keeps the greater value. NaN is passed over.
    pub fn max<T: Atomic>(self, place: &mut T, value: T) -> T {
        if T::__IS_BUILT_IN {
            return raw::max(place, value, self.ordering, self.scope);
        }
        self.update(place, |old| super::simt::choose(old, value, value > old))
    }

    /// Clears the bits that `value` lacks.
    pub fn and<T: AtomicInteger>(self, place: &mut T, value: T) -> T {
        raw::and(place, value, self.ordering, self.scope)
    }

    /// Sets the bits of `value`.
    pub fn or<T: AtomicInteger>(self, place: &mut T, value: T) -> T {
        raw::or(place, value, self.ordering, self.scope)
    }

    /// Flips the bits of `value`.
    pub fn xor<T: AtomicInteger>(self, place: &mut T, value: T) -> T {
        raw::xor(place, value, self.ordering, self.scope)
    }
}

macro_rules! relaxed {
    ($(fn $name:ident<T: $bound:ident>($($param:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {$(
        #[doc = concat!("[`Ordered::", stringify!($name), "`], relaxed and across the device.")]
        #[library]
        pub fn $name<T: $bound>($($param: $ty),*) $(-> $result)? {
            with(Ordering::Relaxed, Scope::Device).$name($($param),*)
        }
    )*};
}

relaxed! {
    fn load<T: Atomic>(place: &T) -> T;
    fn store<T: Atomic>(place: &mut T, value: T);
    fn swap<T: Atomic>(place: &mut T, value: T) -> T;
    fn compare_exchange<T: Atomic>(place: &mut T, current: T, new: T) -> Result<T, T>;
    fn update<T: Atomic>(place: &mut T, change: impl Fn(T) -> T) -> T;
    fn add<T: Atomic>(place: &mut T, value: T) -> T;
    fn sub<T: Atomic>(place: &mut T, value: T) -> T;
    fn min<T: Atomic>(place: &mut T, value: T) -> T;
    fn max<T: Atomic>(place: &mut T, value: T) -> T;
    fn and<T: AtomicInteger>(place: &mut T, value: T) -> T;
    fn or<T: AtomicInteger>(place: &mut T, value: T) -> T;
    fn xor<T: AtomicInteger>(place: &mut T, value: T) -> T;
}
