use super::super::MatmulInput;
use super::super::problem::Problem;
use super::super::shape::Shape;
use super::kernel::Options;
use super::launch::{Launch, Queue};
use terrane::Result;
use terrane::prelude::*;
use terrane::tile::Factor;

pub fn knob(name: &str, default: usize) -> usize {
    std::env::var(name).ok().and_then(|it| it.parse().ok()).unwrap_or(default)
}

pub fn try_multiply<I: MatmulInput, T: Factor<Sum = I::Accumulator>, C: Scalar>(
    on: &Stream,
    problem: &Problem<I, C>,
    a: &DeviceSlice<T>,
    b: &DeviceSlice<T>,
    c: &mut DeviceSlice<C>,
    instance: fn(Shape, usize) -> Queue<T, C>,
) -> Result<bool> {
    let shape = problem.shape;
    if size_of::<T>() != 2 && (shape.transpose_a || !shape.transpose_b) {
        return Ok(false);
    }
    let options = Options {
        stages: knob("X_STAGES", 4),
        is_long: false,
        is_plain: problem.is_plain,
        is_accumulating: problem.is_accumulating,
    };
    let launch = Launch { shape, options, a, b, finish: &problem.finish };
    instance(shape, knob("X_WIDTH", 256))(&launch, on, c).map(|()| true)
}
