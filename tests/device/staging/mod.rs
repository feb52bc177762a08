//! Values and code that the host compiles into kernels.

mod borrows;
mod built;
mod bundles;
mod comptime;
mod limits;
mod linking;
mod quotes;
#[rustfmt::skip]
mod stored_kernels;
mod symbols;
mod travel;
mod tuning;

use crate::harness::Test;
use terrane::prelude::*;
use terrane::{ErrorKind, Result};

pub fn tests() -> Vec<Test> {
    [
        comptime::tests(),
        quotes::tests(),
        borrows::tests(),
        symbols::tests(),
        built::tests(),
        limits::tests(),
        tuning::tests(),
        bundles::tests(),
        linking::tests(),
        travel::tests(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

#[kernel]
fn apply<T: Scalar>(f: impl Fn(T) -> T, x: &mut [T]) {
    let i = global_idx().x;
    if i < x.len() {
        x[i] = f(x[i]);
    }
}

fn mapped<T: Scalar>(device: &Device, f: &Expr<fn(T) -> T>, values: &[T]) -> Result<Vec<T>> {
    let mut x = device.upload(values)?;
    apply::launch(device, values.len(), f, &mut x)?;
    device.synchronize()?;
    x.to_vec()
}

fn evaluate<T: Scalar>(device: &Device, code: &Expr<T>) -> Result<T> {
    Ok(mapped(device, &expr!(|_| #code), &[T::ZERO])?[0])
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}
