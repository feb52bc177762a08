//! Quotes that are very deep, very large or very many.

use super::{assert_refused, evaluate, mapped};
use crate::harness::Test;
use terrane::prelude::*;
use terrane::{ErrorKind, Result};

const DEEP: u32 = 100_000;

pub fn tests() -> Vec<Test> {
    tests![
        deep_expressions_need_no_stack,
        deep_calls_need_no_stack,
        deep_branches_are_refused,
        exponential_expansion_is_refused,
        binding_makes_sharing_linear,
        too_many_arguments_are_refused,
        long_tables_keep_every_element,
    ]
}

fn on_a_small_stack(work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    let builder = std::thread::Builder::new().stack_size(256 << 10);
    std::thread::scope(|scope| builder.spawn_scoped(scope, work).unwrap().join().unwrap())
}

fn deep_expressions_need_no_stack(device: &Device) -> Result<()> {
    on_a_small_stack(|| {
        let f = Expr::function(|x: Expr<u32>| {
            let start = expr!(if false { #x } else { 0 });
            expr!(#((0..DEEP).fold(start, |sum, _| expr!(#sum + 1))) + #x)
        });
        assert_eq!(mapped(device, &f, &[5])?, [DEEP + 5]);
        Ok(())
    })
}

fn deep_calls_need_no_stack(device: &Device) -> Result<()> {
    on_a_small_stack(|| {
        let f = (0..DEEP).fold(expr!(|x: u32| x + 1), |inner, _| expr!(|x: u32| #inner(x)));
        assert_eq!(mapped(device, &f, &[5])?, [6]);
        Ok(())
    })
}

fn deep_branches_are_refused(device: &Device) -> Result<()> {
    on_a_small_stack(|| {
        let deeper = Expr::argument(true);
        let nested: Expr<()> = (0..DEEP).fold(expr!(), |inner, _| expr!(if #deeper { #inner }));
        assert_refused(
            evaluate(device, &expr!(#nested; 0u32)),
            ErrorKind::Compile,
            "levels of nested blocks",
        );
        let too_deep = (0..3 * DEEP).fold(expr!(0u32), |inner, _| expr!(#inner));
        assert_refused(evaluate(device, &too_deep), ErrorKind::Compile, "nest more than 250000 deep");
        Ok(())
    })
}

fn exponential_expansion_is_refused(device: &Device) -> Result<()> {
    let doubled = (0..200).fold(Expr::argument(1.0f64), |x, _| expr!(#x + #x));
    assert_refused(evaluate(device, &doubled), ErrorKind::Compile, "more than 1000000 expressions");
    Ok(())
}

fn binding_makes_sharing_linear(device: &Device) -> Result<()> {
    let doubled = (0..200).fold(Expr::argument(1.0f64), |x, _| x.bind(|x| expr!(#x + #x)));
    assert_eq!(evaluate(device, &doubled)?, 2f64.powi(200));
    Ok(())
}

fn too_many_arguments_are_refused(device: &Device) -> Result<()> {
    let sum = (0..10_000).fold(expr!(0.0f64), |sum, _| expr!(#sum + #(Expr::argument(1.0f64))));
    assert_refused(evaluate(device, &sum), ErrorKind::Compile, "bytes of parameters");
    Ok(())
}

fn long_tables_keep_every_element(device: &Device) -> Result<()> {
    let words: Vec<u32> = (0..50_000u32).map(|i| i.wrapping_mul(2_654_435_761)).collect();
    let rows: Vec<[i16; 3]> = (0..1000).map(|i| [i, -i, 7]).collect();
    let f = expr!(|i: u32| #words[i as usize] ^ #rows[i as usize % 1000][1] as u32);
    let indices = [0, 1, 999, 25_001, 49_999];
    let expected = indices.map(|i| words[i as usize] ^ rows[i as usize % 1000][1] as u32);
    assert_eq!(mapped(device, &f, &indices)?, expected);
    Ok(())
}
