//! The types of a tensor's elements.

use dlpark::ffi::DLDataType;
use std::fmt;
use terrane::DeviceCopy;

/// A type that tensors can hold.
pub trait Element: DeviceCopy + Send + Sync + sealed::Sealed + 'static {
    /// What it is called at run time.
    const DTYPE: Dtype;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($variant:ident, $dlpack:ident, $name:literal, $(#[$condition:meta])? $type:ty;)*) => {
        /// The type of a tensor's elements. It prints as NumPy's name for that.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Dtype {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Dtype {
            pub(crate) fn from_dlpack(dtype: DLDataType) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|known| known.to_dlpack().matches(dtype))
            }

            pub(crate) fn to_dlpack(self) -> DLDataType {
                match self {
                    $(Self::$variant => DLDataType::$dlpack,)*
                }
            }
        }

        impl fmt::Display for Dtype {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $name,)*
                })
            }
        }

        $(
            $(#[$condition])?
            impl sealed::Sealed for $type {}

            $(#[$condition])?
            impl Element for $type {
                const DTYPE: Dtype = Dtype::$variant;
            }
        )*
    };
}

elements! {
    Bool, BOOL, "bool", bool;
    I8, I8, "int8", i8;
    I16, I16, "int16", i16;
    I32, I32, "int32", i32;
    I64, I64, "int64", i64;
    U8, U8, "uint8", u8;
    U16, U16, "uint16", u16;
    U32, U32, "uint32", u32;
    U64, U64, "uint64", u64;
    F8E4M3, F8E4M3FN, "float8_e4m3fn", terrane::F8E4M3;
    F8E5M2, F8E5M2, "float8_e5m2", terrane::F8E5M2;
    F16, F16, "float16", half::f16;
    BF16, BF16, "bfloat16", half::bf16;
    F32, F32, "float32", f32;
    F64, F64, "float64", f64;
    Complex64, C64, "complex64", #[cfg(feature = "arrays")] terrane_arrays::Complex<f32>;
    Complex128, C128, "complex128", #[cfg(feature = "arrays")] terrane_arrays::Complex<f64>;
}
