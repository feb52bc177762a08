//! The host would call the unmarked macro, which hands the kernel's question on to the marked one.
use terrane::prelude::*;

mod inner {
    #[terrane::device]
    macro_rules! sum { ($($term:expr),*) => { 1 $(+ $term)* }; }
    pub(crate) use sum;
}

macro_rules! sum { () => { 0 }; ($($all:tt)*) => { inner::sum! { $($all)* } }; }

#[device]
fn zero() -> u32 {
    sum!() //~ cannot tell this macro from an unmarked one
}
