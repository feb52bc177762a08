//! Macros and `cfg` mean the same in a kernel as on the host.

use crate::harness::Test;

/// Defines a test for each function, which must give the array after `=>` for 7, in a kernel and on the host.
macro_rules! sevens {
    ($(fn $name:ident($x:ident) { $($body:tt)* } => $expected:expr;)* $(and $($other:ident),*)?) => {
        $(fn $name(device: &Device) -> terrane::Result<()> {
            const EXPECTED: &[i32] = &$expected;

            #[device]
            #[allow(unused, clippy::all)]
            fn case($x: i32) -> [i32; EXPECTED.len()] { $($body)* }

            #[kernel]
            fn run(out: &mut [[i32; EXPECTED.len()]]) {
                out[0] = case(out[0][0]);
            }

            assert_eq!(case(7), EXPECTED, "on the host");
            let mut out = device.upload(&[[7; EXPECTED.len()]])?;
            run::launch(device, Grid::new(1, 1), &mut out)?;
            assert_eq!(out.to_vec()?[0], EXPECTED);
            Ok(())
        })*

        pub fn tests() -> Vec<crate::harness::Test> {
            tests![$($name,)* $($($other),*)?]
        }
    };
}

mod conditions;
mod fragments;
mod hygiene;
mod marked;
mod matching;

pub fn tests() -> Vec<Test> {
    [conditions::tests(), fragments::tests(), hygiene::tests(), marked::tests(), matching::tests()]
        .into_iter()
        .flatten()
        .collect()
}
