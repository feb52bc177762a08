//! `MulAdd`, `Inv`, `Pow` and `Euclid`.

use super::basic::DeviceOne;
use super::common::*;
use super::functions::pow;

#[twin]
pub trait DeviceMulAdd<A: DeviceType = Self, B: DeviceType = Self>:
    original::MulAdd<A, B, Output: DeviceType> + DeviceType + Sized
{
    fn mul_add(self, factor: A, addend: B) -> Self::Output;
}

#[twin]
fn mul_add<T: Primitive>(value: T, factor: T, addend: T) -> T {
    if host!(is_float::<T>()) { raw::fma(value, factor, addend) } else { value * factor + addend }
}

#[twin]
impl<T: Primitive + original::MulAdd<Output = T>> DeviceMulAdd for T {
    fn mul_add(self, factor: T, addend: T) -> T {
        same_as!(mul_add)
    }
}

#[twin]
pub trait DeviceMulAddAssign<A: DeviceType = Self, B: DeviceType = Self>:
    original::MulAddAssign<A, B> + DeviceType
{
    fn mul_add_assign(&mut self, factor: A, addend: B);
}

#[twin]
impl<T: Primitive + original::MulAddAssign> DeviceMulAddAssign for T {
    fn mul_add_assign(&mut self, factor: T, addend: T) {
        *self = mul_add(*self, factor, addend);
    }
}

#[twin]
pub trait DeviceInv: original::Inv<Output: DeviceType> + DeviceType + Sized {
    fn inv(self) -> Self::Output;
}

#[twin]
impl<T: crate::Float, A: Operand<Value = T> + original::Inv<Output = T>> DeviceInv for A {
    fn inv(self) -> T {
        T::ONE / convert::<A, T>(self)
    }
}

#[twin]
pub trait DevicePow<E: DeviceType>: original::Pow<E, Output: DeviceType> + DeviceType + Sized {
    fn pow(self, exponent: E) -> Self::Output;
}

#[twin]
impl<T, A, E> DevicePow<E> for A
where
    T: Primitive + DeviceOne,
    A: Operand<Value = T> + original::Pow<E, Output = T>,
    E: Operand<Value: Primitive>,
{
    fn pow(self, exponent: E) -> T {
        if !host!(is_float::<T>()) {
            pow(convert::<A, T>(self), convert(exponent))
        } else if host!(size_of::<T>() == 4) {
            convert(float_power::<f32, E::Value>(convert(self), convert(exponent)))
        } else {
            convert(float_power::<f64, E::Value>(convert(self), convert(exponent)))
        }
    }
}

#[twin]
fn float_power<T: crate::Float, E: Primitive>(base: T, exponent: E) -> T {
    if host!(is_float::<E>()) { base.powf(convert(exponent)) } else { base.powi(convert(exponent)) }
}

#[twin]
pub trait DeviceEuclid: original::Euclid + DeviceDiv + DeviceRem {
    fn div_euclid(&self, divisor: &Self) -> Self;
    fn rem_euclid(&self, divisor: &Self) -> Self;

    fn div_rem_euclid(&self, divisor: &Self) -> (Self, Self) {
        (DeviceEuclid::div_euclid(self, divisor), DeviceEuclid::rem_euclid(self, divisor))
    }
}

macro_rules! euclid {
    ($([$($generics:tt)*] $t:ty: $quotient:ident $remainder:ident;)*) => {$(
        #[twin]
        impl<$($generics)*> DeviceEuclid for $t {
            fn div_euclid(&self, divisor: &Self) -> Self {
                $quotient::div_euclid(*self, *divisor)
            }

            fn rem_euclid(&self, divisor: &Self) -> Self {
                $remainder::rem_euclid(*self, *divisor)
            }
        }
    )*};
}

euclid! {
    [T: Int + original::Euclid] T: IntegerMethods IntegerMethods;
    [] f32: PrecisionMethods FloatMethods;
    [] f64: PrecisionMethods FloatMethods;
}
