//! `expr!`, what it splices, and `impl Fn` parameters.

use super::{apply, assert_refused, evaluate, mapped};
use crate::harness::{Test, run_scenario};
use std::sync::Arc;
use terrane::prelude::*;
use terrane::{ErrorKind, Result};

pub fn tests() -> Vec<Test> {
    tests![
        host_values_are_spliced,
        a_quote_cannot_see_the_variables_around_it,
        generic_quotes_work_for_each_type,
        quotes_call_device_functions_and_each_other,
        functions_have_any_small_arity,
        a_quote_runs_at_each_splice_unless_it_is_bound,
        arguments_are_told_apart_by_identity,
        two_quotes_have_their_own_arguments,
        a_shared_buffer_is_read_in_order,
        a_fault_in_a_shared_buffer_spreads,
        a_fault_points_into_the_quote,
        a_quote_prints,
        #[scenario]
        print_from_a_quote,
    ]
}

#[derive(Clone, Copy, DeviceType)]
struct Line {
    slope: i32,
    height: i32,
}

#[device]
impl Line {
    fn at(&self, x: i32) -> i32 {
        self.slope * x + self.height
    }
}

fn host_values_are_spliced(device: &Device) -> Result<()> {
    let (line, table, n) = (Line { slope: 2, height: 1 }, vec![10, 20, 30], 4);
    let by_reference = &&n;
    let f = expr!(|v: i32| #line.at(v) + #table[v as usize] + #by_reference * #(n * 25));
    assert_eq!(mapped(device, &f, &[0, 2])?, [411, 435]);
    Ok(())
}

fn a_quote_cannot_see_the_variables_around_it(device: &Device) -> Result<()> {
    let twice = |x: Expr<i32>| expr!({ let t = 2; t * #x });
    let f = Expr::function(|t: Expr<i32>| {
        let inner = twice(expr!({ let t = 10; t + #t }));
        expr!(let t = 1000; #inner + t)
    });
    assert_eq!(mapped(device, &f, &[1])?, [1022]);
    Ok(())
}

fn affine<T: Scalar>(scale: T, offset: T) -> Expr<fn(T) -> T> {
    let offset = Expr::argument(offset);
    expr!(|v| v * #scale + #offset + T::ONE)
}

fn generic_quotes_work_for_each_type(device: &Device) -> Result<()> {
    assert_eq!(mapped(device, &affine(2u8, 3), &[5])?, [14]);
    assert_eq!(mapped(device, &affine(2i8, 3), &[-5])?, [-6]);
    assert_eq!(mapped(device, &affine(0.5f64, 3.0), &[5.0])?, [6.5]);
    Ok(())
}

#[device]
fn thrice(f: impl Fn(u32) -> u32, x: u32) -> u32 {
    f(f(f(x)))
}

fn quotes_call_device_functions_and_each_other(device: &Device) -> Result<()> {
    let double = expr!(|v: u32| v * 2);
    assert_eq!(mapped(device, &expr!(|v| thrice(#double, v) + #double(100)), &[1])?, [208]);
    Ok(())
}

#[kernel]
fn combine<F: Fn(u32, &u32, bool) -> u32>(
    f: F,
    g: impl Fn() -> u32,
    h: impl Fn(&mut [u32], u32),
    out: &mut [u32],
) {
    h(out, f(g(), &7, true));
}

fn functions_have_any_small_arity(device: &Device) -> Result<()> {
    let f = Expr::function(|a: Expr<u32>, b: Expr<&u32>, c: Expr<bool>| expr!(if #c { #a - *#b } else { 0 }));
    let mut out = device.zeros::<u32>(2)?;
    let (g, h) = (Expr::function(|| expr!(50)), expr!(|out: &mut [u32], value| out[1] = value));
    combine::launch(device, Grid::new(1, 1), &f, &g, &h, &mut out)?;
    assert_eq!(out.to_vec()?, [0, 43]);
    Ok(())
}

fn a_quote_runs_at_each_splice_unless_it_is_bound(device: &Device) -> Result<()> {
    let count = Symbol::<u32>::new("count");
    let next = expr!({ #count += 1; #count });
    let counted = |code: Expr<u32>| evaluate(device, &expr!(let mut #count = 0; #code));
    assert_eq!(counted(expr!(#next * 10 + #next))?, 12);
    assert_eq!(counted(next.bind(|next| expr!(#next * 10 + #next)))?, 11);
    Ok(())
}

fn arguments_are_told_apart_by_identity(device: &Device) -> Result<()> {
    let digits = |[a, b, c]: [&Expr<u32>; 3]| evaluate(device, &expr!(#a * 100 + #b * 10 + #c));
    let [a, b, c] = [1, 2, 3].map(Expr::argument);
    for (choice, expected) in
        [([&a, &b, &c], 123), ([&a, &b, &a], 121), ([&a, &b, &b], 122), ([&c, &a, &c], 313)]
    {
        assert_eq!(digits(choice)?, expected);
    }
    let (small, line, nothing) =
        (Expr::argument(3u8), Expr::argument(Line { slope: 2, height: 1 }), Expr::argument(()));
    assert_eq!(evaluate(device, &expr!(#nothing; #small as i32 + #line.at(10)))?, 24);
    Ok(())
}

#[kernel]
fn pair(f: impl Fn() -> u16, between: u8, g: impl Fn() -> u16, out: &mut [u16]) {
    (out[0], out[1], out[2]) = (f(), between as u16, g());
}

fn two_quotes_have_their_own_arguments(device: &Device) -> Result<()> {
    let giving = |value: &Expr<u16>| expr!(|| #value);
    let ([a, b], mut out) = ([1, 2].map(Expr::argument), device.zeros::<u16>(3)?);
    for (second, expected) in [(&a, [1, 9, 1]), (&b, [1, 9, 2])] {
        pair::launch(device, Grid::new(1, 1), &giving(&a), 9, &giving(second), &mut out)?;
        assert_eq!(out.to_vec()?, expected);
    }
    Ok(())
}

fn look_up(table: Buffer<u32>) -> Expr<fn(u32) -> u32> {
    let table = Arc::new(table);
    expr!(|v| #table[v as usize] + #table.len() as u32)
}

/// The table is still being written, on another stream, when the quote's kernel is queued.
fn a_shared_buffer_is_read_in_order(device: &Device) -> Result<()> {
    let slowly = expr!(|v: u32| {
        let mut mixed = v;
        for _ in 0..2_000_000 {
            mixed = (mixed ^ mixed << 5) ^ 1;
        }
        if mixed == 12_345 { 0 } else { v * 10 }
    });
    for len in [3, 5] {
        let mut table = device.upload(&(0..len).collect::<Vec<u32>>())?;
        apply::launch(&device.new_stream()?, len as usize, &slowly, &mut table)?;
        assert_eq!(mapped(device, &look_up(table), &[2, 1])?, [20 + len, 10 + len]);
    }
    Ok(())
}

fn a_fault_in_a_shared_buffer_spreads(device: &Device) -> Result<()> {
    let mut table = device.zeros::<u32>(1)?;
    apply::launch(device, 1, &expr!(|v: u32| 1 / v), &mut table)?;
    assert_refused(device.synchronize(), ErrorKind::Fault, "divide by zero");
    assert_refused(mapped(device, &look_up(table), &[0]), ErrorKind::Fault, "divide by zero");
    Ok(())
}

fn a_fault_points_into_the_quote(device: &Device) -> Result<()> {
    let (quotient, line) = (|x: Expr<u32>| expr!(7 / #x), line!());
    let f = Expr::function(|x: Expr<u32>| expr!(1 + #(quotient(x))));
    let error = mapped(device, &f, &[0]).unwrap_err();
    let fault = error.fault().unwrap();
    assert_eq!((&*fault.kernel, &*fault.file, fault.line), ("apply", file!(), line));
    Ok(())
}

fn print_from_a_quote() -> Result<()> {
    let (step, name) = (Expr::argument(1.5f32), 'x');
    mapped(
        &Device::open()?,
        &expr!(|v: f32| {
            println!("{} = {v} + {:.2}", #name, #step);
            v
        }),
        &[2.0],
    )
    .map(drop)
}

fn a_quote_prints(_: &Device) -> Result<()> {
    assert_eq!(run_scenario("print_from_a_quote", &[]).stdout, "x = 2 + 1.50\n");
    Ok(())
}
