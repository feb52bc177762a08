//! The functions that machine code for the CPU may call, whatever else the process has linked.

use std::ffi::CStr;

macro_rules! functions {
    ($($name:literal($($argument:ident),*): $ty:ty = $body:expr;)*) => {
        vec![$({
            extern "C" fn function($($argument: $ty),*) -> $ty {
                $body
            }
            ($name, function as *const ())
        }),*]
    };
}

pub(super) fn all() -> Vec<(&'static CStr, *const ())> {
    let mut all = functions! {
        c"terrane_exp2"(x): f32 = x.exp2();
        c"terrane_log2"(x): f32 = x.log2();
        c"terrane_sin"(x): f32 = x.sin();
        c"terrane_cos"(x): f32 = x.cos();
        c"terrane_tanh"(x): f32 = x.tanh();

        // LLVM calls these on a CPU that lacks the instruction.
        c"fmaf"(x, y, z): f32 = x.mul_add(y, z);
        c"fma"(x, y, z): f64 = x.mul_add(y, z);
        c"floorf"(x): f32 = x.floor();
        c"floor"(x): f64 = x.floor();
        c"ceilf"(x): f32 = x.ceil();
        c"ceil"(x): f64 = x.ceil();
        c"truncf"(x): f32 = x.trunc();
        c"trunc"(x): f64 = x.trunc();
        c"roundevenf"(x): f32 = x.round_ties_even();
        c"roundeven"(x): f64 = x.round_ties_even();
        c"fminf"(x, y): f32 = x.min(y);
        c"fmin"(x, y): f64 = x.min(y);
        c"fmaxf"(x, y): f32 = x.max(y);
        c"fmax"(x, y): f64 = x.max(y);
        c"__udivti3"(x, y): u128 = x.checked_div(y).unwrap_or(0);
        c"__umodti3"(x, y): u128 = x.checked_rem(y).unwrap_or(0);
        c"__divti3"(x, y): i128 = x.checked_div(y).unwrap_or(0);
        c"__modti3"(x, y): i128 = x.checked_rem(y).unwrap_or(0);
    };
    all.extend([
        (c"memcpy", libc::memcpy as *const ()),
        (c"memmove", libc::memmove as *const ()),
        (c"memset", libc::memset as *const ()),
    ]);
    all
}
