//! Prices European options by the formula of Black and Scholes, written with whole arrays.
//!
//!     cargo run --release --example black_scholes -- [OPTIONS]
//!
//! Built with `--features mpi` and started by `mpirun`, it shares the options among the ranks.

use std::error::Error;
use std::f64::consts::SQRT_2;
use std::process::ExitCode;
use terrane_arrays::{Array, Session, s};

const RATE: f64 = 0.1;
const VOLATILITY: f64 = 0.2;

/// The probability that a standard normal variable is below `x`.
fn normal_below(x: &Array<f64>) -> Array<f64> {
    0.5 * (x / -SQRT_2).erfc()
}

/// The prices of the calls and of the puts.
pub fn price(stock: &Array<f64>, strike: &Array<f64>, years: &Array<f64>) -> (Array<f64>, Array<f64>) {
    let spread = VOLATILITY * years.sqrt();
    let d1 = ((stock / strike).ln() + (RATE + VOLATILITY * VOLATILITY / 2.0) * years) / &spread;
    let discounted = strike * (-RATE * years).exp();
    let call = stock * normal_below(&d1) - &discounted * normal_below(&(d1 - spread));
    let put = &call - stock + discounted;
    (call, put)
}

fn run() -> Result<(), Box<dyn Error>> {
    let count = match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => Some(1_000_000),
        [count] => count.to_str().and_then(|count| count.parse::<usize>().ok()).filter(|&count| count > 0),
        _ => None,
    };
    let count = count.ok_or("usage: black_scholes [OPTIONS], with at least one option")?;

    let session = Session::open()?;
    // The first option has a published price, and the rest are random.
    let column = |first: f64, low: f64, high: f64, seed: u64| {
        let mut values = Array::random(&session, count, seed) * (high - low) + low;
        values.slice_mut(s![0]).assign(first).map(|()| values)
    };
    let stock = column(49.81959369901096, 10.0, 50.0, 1)?;
    let strike = column(40.13264789835957, 10.0, 50.0, 2)?;
    let years = column(1.8994311692123782, 1.0, 2.0, 3)?;

    let ((call, put), launches) = session.explain(|| price(&stock, &strike, &years))?;
    let [first_call, first_put] = [call.slice(s![0]).item()?, put.slice(s![0]).item()?];
    let [mean_call, mean_put] = [call.mean(), put.mean()].map(|mean| mean.item());
    if session.rank() > 0 {
        return Ok(session.close()?);
    }
    println!("first option: call {first_call:.12}, put {first_put:.12}");
    println!("mean of {count}: call {:.9}, put {:.9}", mean_call?, mean_put?);
    launches.iter().for_each(|launch| println!("{} ran {launch}", session.device()));
    Ok(session.close()?)
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
