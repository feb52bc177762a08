//! An included function gives the host's result, or faults with the line and the message of the host's panic.

use std::cell::Cell;

use terrane::Result;
use terrane::prelude::*;

#[cfg(feature = "crates")]
use crate::crates;
use crate::harness::{Body, Test};
use crate::plain::{language, panics, scalars};
use crate::{assert_has, fault_of};

/// A test for each function.
macro_rules! compared {
    ($($module:ident: $($name:ident)*;)*) => {
        vec![$($({
            #[kernel]
            fn run(pairs: &[[u64; 2]], out: &mut [u64]) {
                let i = global_idx().x;
                if i < out.len() {
                    out[i] = $module::$name(pairs[i][0], pairs[i][1]);
                }
            }
            let test = |device: &Device| compare(device, $module::$name, |pairs, out| run::launch(device, out.len(), pairs, out));
            Test { module: module_path!(), name: stringify!($name), body: Body::Anywhere(test) }
        }),*),*]
    };
}

pub fn tests() -> Vec<Test> {
    let mut tests = compared! {
        language: trait_objects function_pointers drops_in_order recursion sorting text formatting moving_memory
            cells_and_atomics small_arrays unions_and_packing merged_functions statics_that_point state_machine nested_exits feature_detection;
        scalars: integers odd_widths floats vectors;
        panics: slices arithmetic unwraps messages callers;
    };
    #[cfg(feature = "crates")]
    tests.extend(compared! {
        crates: sha2_hashes sha3_and_md5 blake3_hash checksums hmac_tag aes_block chacha20_stream generators
            nalgebra_decompositions glam_transforms noise curves predicates prime_field big_integers bessel shortest_digits;
    });
    #[cfg(feature = "crates")]
    tests.extend(tests![special_functions_and_distributions]);
    tests.extend(tests![maths_is_within_its_bounds, unknown_text_is_left_out, endless_recursion_is_a_fault]);
    tests
}

fn pairs() -> Vec<[u64; 2]> {
    let mut random = fastrand::Rng::with_seed(16);
    let mut number = || match random.u8(..4) {
        0 => random.u64(..20),
        1 => [0, 1 << 63, u64::MAX, 0x80, 0x7fff_ffff][random.usize(..5)],
        _ => random.u64(..),
    };
    (0..200).map(|_| [number(), number()]).collect()
}

/// What a function gives, or the position and the message of its panic.
fn on_host(function: fn(u64, u64) -> u64, [a, b]: [u64; 2]) -> std::result::Result<u64, String> {
    thread_local!(static PANIC: Cell<Option<String>> = const { Cell::new(None) });
    static HOOK: std::sync::Once = std::sync::Once::new();
    HOOK.call_once(|| {
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| match (PANIC.take(), panic.location()) {
            (Some(_), Some(at)) => {
                let file = at.file().rsplit('/').next().unwrap();
                PANIC.set(Some(format!(
                    "{file}:{}:{}: {}",
                    at.line(),
                    at.column(),
                    panic.payload_as_str().unwrap()
                )));
            }
            _ => print(panic),
        }));
    });
    PANIC.set(Some(String::new()));
    let outcome = std::panic::catch_unwind(|| function(a, b));
    let message = PANIC.take();
    outcome.map_err(|_| message.unwrap())
}

fn compare(
    device: &Device,
    function: fn(u64, u64) -> u64,
    launch: impl Fn(&Buffer<[u64; 2]>, &mut Buffer<u64>) -> Result<()>,
) -> Result<()> {
    let (fine, panicking): (Vec<_>, Vec<_>) =
        pairs().into_iter().partition(|&pair| on_host(function, pair).is_ok());
    assert!(!fine.is_empty());
    let mut out = device.zeros(fine.len())?;
    launch(&device.upload(&fine)?, &mut out)?;
    for (pair, found) in fine.into_iter().zip(out.to_vec()?) {
        assert_eq!(Ok(found), on_host(function, pair), "for {pair:?}");
    }
    for pair in panicking {
        launch(&device.upload(&[pair])?, &mut device.zeros(1)?)?;
        let error = device.synchronize().expect_err("a fault");
        let fault = error.fault().ok_or(error.clone())?;
        let file = fault.file.rsplit('/').next().unwrap();
        let found = format!("{file}:{}:{}: {}", fault.line, fault.column, fault.message);
        assert_eq!(Err(found), on_host(function, pair), "for {pair:?}");
    }
    Ok(())
}

fn maths_is_within_its_bounds(device: &Device) -> Result<()> {
    #[kernel]
    fn run(out: &mut [[f64; 8]]) {
        let i = global_idx().x;
        out[i] = scalars::transcendentals(0.3 + i as f64 / 7.0);
    }
    let mut out = device.zeros(64)?;
    run::launch(device, Grid::new(1, 64), &mut out)?;
    for (i, found) in out.to_vec()?.into_iter().enumerate() {
        let wanted = scalars::transcendentals(0.3 + i as f64 / 7.0);
        for (index, (found, wanted)) in found.into_iter().zip(wanted).enumerate() {
            let bound = if index == 6 { 3e-7 } else { 2e-15 };
            assert!((found - wanted).abs() <= bound * wanted.abs(), "function {index}: {found} and {wanted}");
        }
    }
    Ok(())
}

fn unknown_text_is_left_out(device: &Device) -> Result<()> {
    #[kernel]
    fn run(x: &mut [u64]) {
        x[0] = panics::with_unknown_text(x[0]);
    }
    run::launch(device, Grid::new(1, 1), &mut device.upload(&[5])?)?;
    assert_has(&fault_of(device), &["panics.rs:", "… then 5"]);
    Ok(())
}

fn endless_recursion_is_a_fault(device: &Device) -> Result<()> {
    #[kernel(stack_bytes = 512)]
    fn run(x: &mut [u64]) {
        x[0] = panics::endless(x[0]);
    }
    run::launch(device, Grid::new(1, 1), &mut device.upload(&[0])?)?;
    assert_has(&fault_of(device), &["panics.rs:", "stack"]);
    Ok(())
}

#[cfg(feature = "crates")]
fn special_functions_and_distributions(device: &Device) -> Result<()> {
    #[kernel]
    fn run(out: &mut [[f64; 5]]) {
        out[global_idx().x] = crates::through_std_maths(global_idx().x as u64);
    }
    let mut out = device.zeros(64)?;
    run::launch(device, Grid::new(1, 64), &mut out)?;
    for (seed, found) in (0..).zip(out.to_vec()?) {
        for (found, wanted) in found.into_iter().zip(crates::through_std_maths(seed)) {
            assert!((found - wanted).abs() <= 1e-12 * wanted.abs(), "for {seed}: {found} and {wanted}");
        }
    }
    Ok(())
}
