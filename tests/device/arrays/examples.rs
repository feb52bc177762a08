//! The examples' formulas, against answers that are known.

#[path = "../../../examples/wave/basin.rs"]
mod basin;
#[allow(dead_code, reason = "its `main` is not run")]
#[path = "../../../examples/black_scholes.rs"]
mod black_scholes;

use crate::harness::Test;
use terrane::{Device, Result};
use terrane_arrays::{Array, Session};

pub fn tests() -> Vec<Test> {
    tests![an_option_has_its_published_price, the_wave_converges_at_second_order]
}

fn an_option_has_its_published_price(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let [stock, strike, years] = [49.81959369901096, 40.13264789835957, 1.8994311692123782]
        .map(|value| Array::from_vec(session, 1, vec![value]));
    let (call, put) = black_scholes::price(&stock, &strike, &years);
    assert!((call.item()? - 16.976097804669887).abs() < 1e-12);
    assert!((put.item()? - 0.34645174725098116).abs() < 1e-12);
    Ok(())
}

fn the_wave_converges_at_second_order(device: &Device) -> Result<()> {
    let session = &Session::new(device)?;
    let error = |cells: usize| {
        let mut basin = basin::Basin::<f64>::new(session, cells)?;
        let ((), launches) = session.explain(|| (0..cells).for_each(|_| basin.step()))?;
        assert_eq!(launches.len(), 2 * cells);
        basin.error()
    };
    let (coarse, fine) = (error(24)?, error(48)?);
    assert!(fine < 0.005 && (3.8..4.3).contains(&(coarse / fine)), "{coarse}, then {fine}");
    Ok(())
}
