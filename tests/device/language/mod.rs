//! Rust means the same in a kernel as on the host.

use std::fmt::Debug;

use terrane::prelude::*;

use crate::harness::{Test, quietly};

/// Defines a test for each function of two `i32`s, which compares it in a kernel and on the host.
/// After `=>` comes its result for the first pair of [`INPUTS`].
macro_rules! cases {
    ($(fn $name:ident($a:ident, $b:ident) -> $result:ty { $($body:tt)* } $(=> $first:expr;)?)*) => {
        $(fn $name(device: &Device) -> terrane::Result<()> {
            #[device]
            #[allow(unused, clippy::all)]
            fn case($a: i32, $b: i32) -> $result { $($body)* }

            #[kernel]
            fn run(a: i32, b: i32, out: &mut [$result]) {
                out[0] = case(a, b);
            }

            $(assert_eq!(case(super::INPUTS[0].0, super::INPUTS[0].1), $first);)?
            super::compare(device, case, |a, b, out| run::launch(device, Grid::new(1, 1), a, b, out))
        })*

        pub fn cases() -> Vec<crate::harness::Test> {
            tests![$($name),*]
        }
    };
}

mod addresses;
mod aliases;
mod arithmetic;
mod closures;
mod coercions;
mod constructors;
mod control;
mod generics;
mod inference;
mod items;
mod layout;
mod long;
mod names;
mod own_methods;
mod own_names;
mod patterns;
mod printing;
mod refusals;
mod uninit;

const INPUTS: [(i32, i32); 8] =
    [(0, 1), (1, 0), (2, 2), (-7, 2), (3, -5), (9, 4), (i32::MIN, -1), (i32::MAX, 40)];

pub fn tests() -> Vec<Test> {
    let cases = [
        addresses::cases(),
        aliases::tests(),
        arithmetic::cases(),
        closures::cases(),
        coercions::cases(),
        constructors::cases(),
        control::cases(),
        generics::tests(),
        inference::cases(),
        items::cases(),
        long::cases(),
        names::cases(),
        own_methods::cases(),
        own_names::cases(),
        patterns::cases(),
        uninit::tests(),
    ];
    cases.into_iter().chain([layout::tests(), printing::tests(), refusals::tests()]).flatten().collect()
}

/// The kernel gives the host's result, or faults with the message of the host's panic.
fn compare<T: DeviceCopy + Debug + Default>(
    device: &Device,
    on_host: fn(i32, i32) -> T,
    launch: impl Fn(i32, i32, &mut Buffer<T>) -> terrane::Result<()>,
) -> terrane::Result<()> {
    for (a, b) in INPUTS {
        let mut out = device.upload(&[T::default()])?;
        launch(a, b, &mut out)?;
        let found = match device.synchronize() {
            Ok(()) => Ok(format!("{:?}", out.to_vec()?[0])),
            Err(error) => Err(error.fault().ok_or(error.clone())?.message.clone()),
        };
        let expected = quietly(|| format!("{:?}", on_host(a, b)));
        assert_eq!(found, expected, "for {a} and {b}");
    }
    Ok(())
}
