//! Quotes that travel between processes.

use super::mapped;
use crate::harness::{Test, run_scenario};
use std::sync::Arc;
use terrane::extend::{quote_from_bytes, quote_to_bytes};
use terrane::prelude::*;
use terrane::{Constant, Result};

pub fn tests() -> Vec<Test> {
    tests![
        another_process_runs_a_quote,
        #[scenario]
        receives_a_quote,
        what_cannot_travel_is_refused,
        bytes_are_checked,
        a_deep_quote_travels,
    ]
}

type Function = Expr<fn(u32) -> u32>;

#[derive(Clone, Copy, DeviceType)]
#[repr(u8)]
enum Extra {
    Add(u32),
}

fn receive<T>(bytes: &[u8]) -> Result<Expr<T>> {
    // SAFETY: the tests damage bytes, and forge none.
    unsafe { quote_from_bytes(bytes) }
}

fn another_process_runs_a_quote(_: &Device) -> Result<()> {
    let (table, extra, factor) = (vec![10u32, 20, 30], Extra::Add(7), Expr::argument(2u32));
    let sum = Symbol::<u32>::new("sum");
    let quote: Function = Expr::function(|x: Expr<u32>| {
        let steps: Vec<Expr<()>> = (1..=2u32).map(|k| expr!(#sum += #k * #x * #factor;)).collect();
        expr!({
            let Extra::Add(extra) = #extra;
            let mut #sum = #table[#x as usize] + extra;
            #(#steps)*
            #sum
        })
    });
    let text: Vec<_> = quote_to_bytes(&quote)?.iter().map(u8::to_string).collect();
    let child = run_scenario("receives_a_quote", &[("QUOTE", &text.join(" "))]);
    assert_eq!(child.stdout, "[17, 33, 49]\n", "{child:?}");
    Ok(())
}

fn receives_a_quote() -> Result<()> {
    let text = std::env::var("QUOTE").expect("the test sends a quote");
    let bytes: Vec<u8> = text.split(' ').map(|byte| byte.parse().expect("it is a byte")).collect();
    let (device, quote): (_, Function) = (Device::open()?, receive(&bytes)?);
    println!("{:?}", mapped(&device, &quote, &[0, 1, 2])?);
    Ok(())
}

static SCALE: Constant<u32> = Constant::new(1);

#[device]
fn scaled(x: u32) -> u32 {
    x * *SCALE.get()
}

fn what_cannot_travel_is_refused(device: &Device) -> Result<()> {
    let table = Arc::new(device.upload(&[1u32])?);
    let cases: [(Function, _); 3] = [
        (expr!(|x| #table[x as usize]), "holds a buffer"),
        (expr!(|x| x * *SCALE.get()), "names a `Constant` or a `Global`"),
        (expr!(|x| scaled(x) + 1), "names a `Constant` or a `Global`"),
    ];
    for (quote, cause) in cases {
        let expected = format!("a quote that {cause} cannot be sent to another process");
        assert_eq!(quote_to_bytes(&quote).unwrap_err().to_string(), expected);
    }
    Ok(())
}

fn bytes_are_checked(_: &Device) -> Result<()> {
    let bytes = quote_to_bytes(&Expr::constant(1u32))?;
    assert_eq!(receive::<f32>(&bytes).unwrap_err().to_string(), "the quote is not an `Expr<f32>`");
    for place in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[place] ^= 1;
        for damaged in [&changed, &bytes[..place]] {
            assert!(receive::<u32>(damaged).unwrap_err().to_string().contains("damaged or cut short"));
        }
    }
    Ok(())
}

fn a_deep_quote_travels(_: &Device) -> Result<()> {
    let deep = (0..50_000).fold(Expr::constant(0u32), |inner, _| expr!(#inner + 1));
    assert_eq!(receive::<u32>(&quote_to_bytes(&deep)?)?.size(), deep.size());
    let wide = (0..60).fold(Expr::constant(1u32), |half, _| expr!(#half + #half));
    assert!(quote_to_bytes(&wide)?.len() < 4096, "a shared part is written once");
    Ok(())
}
