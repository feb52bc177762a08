//! The prices of European calls and puts, by the formula of Black and Scholes.

use crate::data::Data;
use crate::workload::{Gradient, Workload};
use std::f32::consts::FRAC_1_SQRT_2;
use terrane::math::erfc;
use terrane::prelude::*;
use terrane::{Result, Tape};

const RATE: f32 = 0.02;
const VOLATILITY: f32 = 0.3;
const DRIFT: f32 = RATE + 0.5 * VOLATILITY * VOLATILITY;
/// The normal density at zero, 1/√(2π).
const PEAK_DENSITY: f32 = 0.398_942_3;

/// The probability that a standard normal variable is below `x`.
#[device]
fn normal_below(x: f32) -> f32 {
    0.5 * erfc(-x * FRAC_1_SQRT_2)
}

#[kernel(contract)]
fn price(spot: &[f32], strike: &[f32], years: &[f32], call: &mut [f32], put: &mut [f32]) {
    let i = global_idx().x;
    if i >= spot.len() {
        return;
    }
    let spread = VOLATILITY * years[i].sqrt();
    let d1 = ((spot[i] / strike[i]).ln() + DRIFT * years[i]) / spread;
    let discounted = strike[i] * (-RATE * years[i]).exp();
    let value = spot[i] * normal_below(d1) - discounted * normal_below(d1 - spread);
    call[i] = value;
    put[i] = value - spot[i] + discounted;
}

/// The Greeks in closed form, in which the terms through `d1` have cancelled.
#[kernel(contract)]
#[allow(clippy::too_many_arguments, reason = "there is one for each array")]
fn price_backward(
    spot: &[f32],
    strike: &[f32],
    years: &[f32],
    d_call: &[f32],
    d_put: &[f32],
    d_spot: &mut [f32],
    d_strike: &mut [f32],
    d_years: &mut [f32],
) {
    let i = global_idx().x;
    if i >= spot.len() {
        return;
    }
    let (spot, strike, years) = (spot[i], strike[i], years[i]);
    let (d_call, d_put) = (d_call[i], d_put[i]);
    let spread = VOLATILITY * years.sqrt();
    let per_spread = spread.recip();
    let d1 = ((spot / strike).ln() + DRIFT * years) * per_spread;
    let density = PEAK_DENSITY * (-0.5 * d1 * d1).exp();
    let d_both = d_call + d_put;
    let by_strike = (-RATE * years).exp() * (d_put - d_both * normal_below(d1 - spread));
    let by_spread = d_both * spot * density;
    d_spot[i] = d_both * normal_below(d1) - d_put;
    d_strike[i] = by_strike;
    d_years[i] = 0.5 * VOLATILITY * VOLATILITY * per_spread * by_spread - RATE * strike * by_strike;
}

struct Options {
    /// The spot prices, the strike prices and the years to expiry.
    inputs: [Buffer<f32>; 3],
    call: Buffer<f32>,
    put: Buffer<f32>,
    d_call: Buffer<f32>,
    d_put: Buffer<f32>,
    d_inputs: [Buffer<f32>; 3],
}

pub fn make(data: &mut Data) -> crate::Result<Box<dyn Workload>> {
    let count = if data.is_tiny { 1000 } else { 1 << 24 };
    Ok(Box::new(Options {
        inputs: [
            data.floats("spot", count, 10.0, 50.0)?,
            data.floats("strike", count, 10.0, 50.0)?,
            data.floats("years", count, 0.25, 10.0)?,
        ],
        call: data.device.zeros(count)?,
        put: data.device.zeros(count)?,
        d_call: data.floats("d_call", count, -1.0, 1.0)?,
        d_put: data.floats("d_put", count, -1.0, 1.0)?,
        d_inputs: [data.device.zeros(count)?, data.device.zeros(count)?, data.device.zeros(count)?],
    }))
}

impl Workload for Options {
    fn size(&self) -> String {
        format!("{} options", self.call.len())
    }

    fn record(&mut self, device: &Device) -> Result<Tape> {
        let Self { inputs: [spot, strike, years], call, put, .. } = self;
        Tape::options()
            .with_respect_to(spot)
            .with_respect_to(strike)
            .with_respect_to(years)
            .record(device, |on| price::launch(on, spot.len(), spot, strike, years, call, put))
    }

    fn backward(&self, tape: &Tape) -> Result<Vec<Gradient>> {
        let derivatives = tape.seed(&self.call, &self.d_call).seed(&self.put, &self.d_put).backward()?;
        self.inputs.iter().map(|input| derivatives.of(input).map(Gradient::Floats)).collect()
    }

    fn backward_by_hand(&mut self, device: &Device) -> Result<()> {
        let Self { inputs: [spot, strike, years], d_call, d_put, d_inputs, .. } = self;
        let [d_spot, d_strike, d_years] = d_inputs;
        price_backward::launch(
            device,
            spot.len(),
            spot,
            strike,
            years,
            d_call,
            d_put,
            d_spot,
            d_strike,
            d_years,
        )
    }

    fn gradients_by_hand(&self) -> Result<Vec<Vec<f32>>> {
        self.d_inputs.iter().map(|gradient| gradient.to_vec()).collect()
    }
}
