//! What the macros emit: trees, facts, type descriptions and intrinsics.

mod primitive;

pub use primitive::{Axis, Primitive};

/// A place in a source file. Lines and columns count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: &'static str,
    pub line: u32,
    pub column: u32,
}

/// A type that kernels can hold in locals.
pub unsafe trait DeviceType {}

/// A type that can lie in buffers and shared memory and be passed to a kernel.
pub unsafe trait DeviceCopy: DeviceType + Copy + Send + Sync + 'static {
    /// Whether every bit pattern is a value, so that what a kernel wrote needs no check.
    #[doc(hidden)]
    const ALWAYS_VALID: bool;

    /// Whether `bytes` points at a value of this type. Padding is not read.
    ///
    /// # Safety
    /// `bytes` points at `size_of::<Self>()` readable bytes, of any alignment.
    #[doc(hidden)]
    unsafe fn is_valid(_bytes: *const u8) -> bool {
        true
    }
}

macro_rules! plain {
    ($($t:ty)*) => {$(
        unsafe impl DeviceType for $t {}
        unsafe impl DeviceCopy for $t {
            const ALWAYS_VALID: bool = true;
        }
    )*};
}
plain!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

/// A function's twin: its tree and facts.
#[derive(Clone, Copy)]
pub struct Body {
    /// Differs for each function and each instance of a generic one.
    pub id: std::any::TypeId,
}

impl Body {
    /// The function's Rust name, without its path.
    pub fn name(&self) -> &'static str {
        ""
    }
}
