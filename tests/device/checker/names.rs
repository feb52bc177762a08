//! What the checker's findings call each kind of buffer.

use std::sync::Arc;

use terrane::prelude::*;
use terrane::{Args, Global, KernelBuilder, Result};

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    tests![parameters_and_their_fields, the_arguments_of_a_built_kernel]
}

#[track_caller]
fn assert_reports(checker: &Device, places: &[&str]) {
    let report = checker.synchronize().unwrap_err().to_string();
    for place in places {
        assert!(report.contains(place), "{place} is not in: {report}");
    }
}

#[derive(DeviceType, Arguments)]
struct Pair<'a> {
    a: &'a [u32],
    scale: u32,
    b: &'a mut [u32],
}

static TOTAL: Global<u32> = Global::new(0);

#[kernel]
fn careless(pair: Pair<'_>, f: impl Fn() -> u32, Pair { b, .. }: Pair<'_>, totals: &mut [u32]) {
    pair.b[1] = pair.scale;
    b[2] = f();
    // SAFETY: only the checker runs this, and it skips the access.
    totals[3] = unsafe { *pair.a.get_unchecked(4) };
    *TOTAL.get() = 1;
}

fn parameters_and_their_fields(_: &Device) -> Result<()> {
    let checker = Device::checker()?;
    let a = checker.zeros(4)?;
    let [mut first, mut second, mut totals] = [checker.zeros(4)?, checker.zeros(4)?, checker.zeros(4)?];
    let table = Arc::new(checker.zeros::<u32>(5)?);
    // SAFETY: as in the kernel.
    let f = expr!(|| unsafe { *#table.get_unchecked(5) });
    let first = PairArgs { a: &a, scale: 1, b: &mut first };
    let second = PairArgs { a: &a, scale: 1, b: &mut second };
    careless::launch(&checker, Grid::new(1, 2), first, &f, second, &mut totals)?;
    let places = [
        "element 1 of `pair.b`",
        "element 2 of `b` in argument 3",
        "element 3 of `totals`",
        "element 4 of `pair.a`, which has 4 elements",
        "element 5 of buffer 1 spliced into `f`",
        "byte 0 of a `Global` or `Constant`",
    ];
    assert_reports(&checker, &places);
    Ok(())
}

fn the_arguments_of_a_built_kernel(_: &Device) -> Result<()> {
    let checker = Device::checker()?;
    let table = Arc::new(checker.zeros::<u32>(1)?);
    let mut builder = KernelBuilder::new("careless");
    let index = builder.value::<usize>();
    let out = builder.slice_mut::<u32>();
    // SAFETY: only the checker runs this, and it skips the access.
    let kernel = builder.build(&expr! { #out[0] = unsafe { *#table.get_unchecked(#index) }; });
    kernel.launch(
        &checker,
        Grid::new(1, 2),
        Args::new().value(1usize).slice_mut(&mut checker.zeros::<u32>(1)?),
    )?;
    assert_reports(&checker, &["element 0 of argument 2", "element 1 of buffer 1 spliced into the kernel"]);
    Ok(())
}
