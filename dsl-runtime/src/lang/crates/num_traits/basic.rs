//! `Zero`, `One`, `Bounded`, `Signed`, and the traits that only bundle others.

use std::num::Wrapping;

use super::common::*;

#[twin]
#[diagnostic::on_unimplemented(
    message = "the `Zero` of `{Self}` is not device code",
    note = "put `#[device]` on the `impl`"
)]
pub trait DeviceZero: original::Zero + DeviceAdd {
    fn zero() -> Self {
        host!(<Self as original::Zero>::zero())
    }

    fn is_zero(&self) -> bool;

    fn set_zero(&mut self) {
        *self = Self::zero();
    }
}

#[twin]
impl<T: Primitive + original::Zero> DeviceZero for T {
    fn is_zero(&self) -> bool {
        *self == T::ZERO
    }
}

#[twin]
impl<T: Int> DeviceZero for Wrapping<T>
where
    Self: original::Zero + DeviceAdd,
{
    fn is_zero(&self) -> bool {
        self.0 == T::ZERO
    }
}

#[twin]
#[diagnostic::on_unimplemented(
    message = "the `One` of `{Self}` is not device code",
    note = "put `#[device]` on the `impl`"
)]
pub trait DeviceOne: original::One + DeviceMul {
    fn one() -> Self {
        host!(<Self as original::One>::one())
    }

    fn is_one(&self) -> bool
    where
        Self: DevicePartialEq,
    {
        *self == Self::one()
    }

    fn set_one(&mut self) {
        *self = Self::one();
    }
}

impl<T: Primitive + original::One> DeviceOne for T {}
impl<T: Int> DeviceOne for Wrapping<T> where Self: original::One + DeviceMul {}

#[twin]
pub trait DeviceBounded: original::Bounded + DeviceType + Sized {
    fn min_value() -> Self {
        host!(<Self as original::Bounded>::min_value())
    }

    fn max_value() -> Self {
        host!(<Self as original::Bounded>::max_value())
    }
}

impl<T: Primitive + original::Bounded> DeviceBounded for T {}
impl<T: Int + original::Bounded> DeviceBounded for Wrapping<T> {}

macro_rules! bundles {
    ($($name:ident $(<$($parameter:ident $(= $default:ty)?),*>)?: [$($bounds:tt)*];)*) => {$(
        pub trait $name $(<$($parameter: DeviceType $(= $default)?),*>)?: $($bounds)* {}

        impl<T: $($bounds)*, $($($parameter: DeviceType),*)?> $name $(<$($parameter),*>)? for T {}
    )*};
}

bundles! {
    DeviceNumOps<B = Self, R = Self>:
        [original::NumOps<B, R> + DeviceAdd<B> + DeviceSub<B> + DeviceMul<B> + DeviceDiv<B> + DeviceRem<B>];
    DeviceNumAssignOps<B = Self>: [
        original::NumAssignOps<B> + DeviceAddAssign<B> + DeviceSubAssign<B> + DeviceMulAssign<B> + DeviceDivAssign<B>
            + DeviceRemAssign<B>
    ];
    DeviceNum: [original::Num + DevicePartialEq + DeviceZero + DeviceOne + DeviceNumOps];
    DeviceNumAssign: [original::NumAssign + DeviceNum + DeviceNumAssignOps];
    DeviceNumRef: [original::NumRef + DeviceNum + for<'a> DeviceNumOps<&'a Self>];
    DeviceNumAssignRef: [original::NumAssignRef + DeviceNumAssign + for<'a> DeviceNumAssignOps<&'a Self>];
    DeviceRefNum<B>: [original::RefNum<B> + DeviceNumOps<B, B> + for<'a> DeviceNumOps<&'a B, B>];
    DeviceUnsigned: [original::Unsigned + DeviceNum];
    DeviceConstZero: [original::ConstZero + DeviceZero];
    DeviceConstOne: [original::ConstOne + DeviceOne];
    // The macros have the host compute `T::PI()`.
    DeviceFloatConst: [original::FloatConst];
}

#[twin]
pub trait DeviceSigned: original::Signed + DeviceNum + DeviceNeg {
    fn abs(&self) -> Self;
    fn abs_sub(&self, other: &Self) -> Self;
    fn signum(&self) -> Self;
    fn is_positive(&self) -> bool;
    fn is_negative(&self) -> bool;
}

/// How far `a` lies above `b`, or else zero.
#[twin]
pub fn excess<T: crate::Scalar>(a: T, b: T) -> T {
    if a <= b { T::ZERO } else { a - b }
}

macro_rules! signed {
    ($([$($generics:tt)*] $t:ty: $abs:path, $methods:ident $is_positive:ident $is_negative:path;)*) => {$(
        #[twin]
        impl<$($generics)*> DeviceSigned for $t {
            fn abs(&self) -> Self {
                $abs(*self)
            }

            fn abs_sub(&self, other: &Self) -> Self {
                excess(*self, *other)
            }

            fn signum(&self) -> Self {
                $methods::signum(*self)
            }

            fn is_positive(&self) -> bool {
                $methods::$is_positive(*self)
            }

            fn is_negative(&self) -> bool {
                $is_negative(*self)
            }
        }
    )*};
}

signed! {
    [T: crate::lang::number::Signed + original::Signed] T: SignedMethods::abs, SignedMethods is_positive SignedMethods::is_negative;
    [] f32: PrecisionMethods::abs, FloatMethods is_sign_positive PrecisionMethods::is_sign_negative;
    [] f64: PrecisionMethods::abs, FloatMethods is_sign_positive PrecisionMethods::is_sign_negative;
}
