//! Type parameters that need have no size, or only carry constants.

use std::time::Duration;

use terrane::prelude::*;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    cases().into_iter().chain(tests![a_kernel_takes_a_type_for_its_constants]).collect()
}

#[device]
trait Gain {
    fn gain(&self) -> i32;
}

#[device]
impl Gain for i32 {
    fn gain(&self) -> i32 {
        *self / 4
    }
}

#[device]
fn amplify<G: Gain + ?Sized>(source: &G) -> i32 {
    2 * source.gain()
}

#[device]
fn amplify_both<G>(first: &G, second: &(impl Gain + ?Sized)) -> i32
where
    G: ?Sized + Gain,
{
    amplify(first) ^ amplify(second)
}

trait Count {
    const N: i32;
    const TABLE: [i32; 2] = [Self::N, 9];
}

impl Count for Duration {
    const N: i32 = 4;
}

impl Count for [i32] {
    const N: i32 = 5;
}

#[device]
fn count_of<C: Count + ?Sized>(_: &C) -> i32 {
    C::N
}

#[device]
fn masked<C: Count>(x: i32) -> i32 {
    assert!(C::N > 0);
    x | <C as Count>::N | C::TABLE.len() as i32
}

#[device]
fn handed_on<C>(x: i32) -> i32
where
    C: Count,
{
    masked::<C>(x) ^ C::N
}

trait Origin {
    const ORIGIN: Self;
}

impl Origin for u16 {
    const ORIGIN: Self = 3;
}

/// These have values of their parameters, though no signature shows it.
#[device]
fn sizes<T: Origin, U>() -> usize {
    let origin = T::ORIGIN;
    let _ = origin;
    size_of::<U>()
}

cases! {
    fn parameters_that_need_have_no_size(a, b) -> [i32; 2] {
        [amplify_both(&(a | 8), &b), count_of(&[a, b][..])]
    } => [4, 5];

    fn parameters_that_only_carry_constants(a, b) -> (i32, i32, usize) {
        (masked::<Duration>(b), handed_on::<Duration>(b), sizes::<u16, u64>())
    } => (7, 3, 8);
}

fn a_kernel_takes_a_type_for_its_constants(device: &Device) -> terrane::Result<()> {
    #[kernel]
    fn count<C: Count>(out: &mut [i32]) {
        out[0] = handed_on::<C>(C::N);
    }
    let mut out = device.zeros(1)?;
    count::launch::<Duration>(device, Grid::new(1, 1), &mut out)?;
    assert_eq!(out.to_vec()?, [2]);
    assert_eq!(amplify::<dyn Gain>(&8), 4, "the host can still pass a `dyn`");
    Ok(())
}
