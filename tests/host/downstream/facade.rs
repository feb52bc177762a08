//! A library that re-exports Terrane, and has macros for kernels.

pub use terrane;

#[terrane::device]
pub fn offset() -> u32 {
    100
}

#[terrane::device]
#[macro_export]
macro_rules! sum {
    () => { $crate::offset() };
    ($first:expr $(, $rest:expr)*) => {{ let first = $first; $crate::sum!($($rest),*) + first }};
}

#[terrane::device]
#[macro_export]
macro_rules! show {
    ($value:expr) => { $crate::terrane::printf!(crate = $crate::terrane; "%u\n", $value) };
}

#[macro_export]
macro_rules! quote {
    ($($code:tt)*) => { $crate::terrane::expr!(crate = $crate::terrane; $($code)*) };
}

/// Writes a type, and a kernel that changes each of a slice of them.
#[macro_export]
macro_rules! each {
    ($name:ident, $ty:ident, |$value:ident| $change:expr) => {
        #[derive(Clone, Copy, Debug, PartialEq, $crate::terrane::DeviceType)]
        #[terrane(crate = $crate::terrane)]
        struct $ty(u32);

        #[$crate::terrane::kernel(crate = $crate::terrane)]
        fn $name(#[cfg(false)] _: u8, values: &mut [$ty]) {
            for value in values.iter_mut() {
                let $value = value.0;
                #[cfg(true)]
                let changed = $ty($change);
                assert!(changed != *value);
                *value = changed;
            }
        }
    };
}
