//! The twins of `Clone`, `Default` and the conversion traits.

use terrane_macros::twin;

use super::intrinsics::convert;
use crate::tree::DeviceType;

/// The default serves types whose clone is a copy.
#[twin]
#[diagnostic::on_unimplemented(
    message = "cloning `{Self}` is not device code",
    note = "derive `Clone` together with `DeviceType`, or put `#[device]` on the `impl`"
)]
pub trait DeviceClone: Clone + DeviceType {
    fn clone(&self) -> Self {
        *self
    }
}

macro_rules! copies {
    ($($t:ty)*) => {$(impl DeviceClone for $t {})*};
}
copies!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char);

impl<T: DeviceType + ?Sized> DeviceClone for &T {}

/// The host computes the value, once, while the kernel is compiled.
#[twin]
pub trait DeviceDefault: Default + DeviceType {
    fn default() -> Self {
        host!(<Self as Default>::default())
    }
}

impl<T: Default + DeviceType> DeviceDefault for T {}

/// The default serves scalars, and a type's conversion to itself.
#[twin]
#[diagnostic::on_unimplemented(
    message = "converting `{T}` into `{Self}` is not device code",
    note = "put `#[device]` on the `impl From`"
)]
pub trait DeviceFrom<T: DeviceType>: From<T> + DeviceType {
    fn from(value: T) -> Self {
        convert(value)
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeviceType> DeviceFrom<T> for T {}

#[twin]
pub trait DeviceInto<U: DeviceType>: Into<U> + DeviceType {
    fn into(self) -> U;
}

#[twin]
impl<T, U: DeviceFrom<T>> DeviceInto<U> for T {
    fn into(self) -> U {
        U::from(self)
    }
}
