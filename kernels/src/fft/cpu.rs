//! Transforms on the CPU: rustfft, as host work on the stream.

use super::{Direction, Key, Operands, Precision};
use rustfft::num_complex::Complex;
use rustfft::{FftNum, FftPlanner};
use std::sync::Arc;
use terrane::{Result, Stream};

/// How many lines of an outer axis are gathered at once, so that whole cache lines are used.
const LINES: usize = 8;

/// For each direction, the transform along each axis.
pub(super) struct Plan<T>([Vec<Arc<dyn rustfft::Fft<T>>>; 2]);

pub(super) fn transform<T>(
    stream: &Stream,
    key: &Key,
    direction: Direction,
    operands: Operands<'_, T>,
) -> Result<()> {
    match key.precision {
        Precision::Single => queue::<f32, T>(stream, key, direction, operands),
        Precision::Double => queue::<f64, T>(stream, key, direction, operands),
    }
}

/// `F` and `T` are one type, under two sets of bounds.
fn queue<F: FftNum, T>(
    stream: &Stream,
    key: &Key,
    direction: Direction,
    operands: Operands<'_, T>,
) -> Result<()> {
    let plan = stream.device().cached(key, |_| Ok(Plan::<F>::new(&key.axes)))?;
    let len = operands.output.len();
    let ([input, output], accesses) = operands.lend();
    stream.host_work(&accesses, move || {
        let (input, output) = (input as *const Complex<F>, output as *mut Complex<F>);
        // SAFETY: the accesses lend both slices, which are equally long, and both `Complex`es are `repr(C)`.
        let values = unsafe {
            if input != output {
                output.copy_from_nonoverlapping(input, len);
            }
            std::slice::from_raw_parts_mut(output, len)
        };
        plan.run(direction, values);
        Ok(())
    })
}

impl<T: FftNum> Plan<T> {
    fn new(axes: &[usize]) -> Self {
        let mut planner = FftPlanner::new();
        let directions = [rustfft::FftDirection::Forward, rustfft::FftDirection::Inverse];
        Self(directions.map(|direction| axes.iter().map(|&len| planner.plan_fft(len, direction)).collect()))
    }

    fn run(&self, direction: Direction, values: &mut [Complex<T>]) {
        let mut stride = 1;
        for fft in self.0[direction as usize].iter().rev() {
            match stride {
                1 => fft.process(values),
                _ => along_outer_axis(&**fft, stride, values),
            }
            stride *= fft.len();
        }
    }
}

fn along_outer_axis<T: FftNum>(fft: &dyn rustfft::Fft<T>, stride: usize, values: &mut [Complex<T>]) {
    let (len, zero) = (fft.len(), Complex::new(T::zero(), T::zero()));
    let mut gathered = vec![zero; LINES.min(stride) * len];
    let mut scratch = vec![zero; fft.get_inplace_scratch_len()];
    for plane in values.chunks_exact_mut(len * stride) {
        for first in (0..stride).step_by(LINES) {
            let lines = LINES.min(stride - first);
            let places = (0..len).flat_map(|at| (0..lines).map(move |line| (line, at)));
            let places = places.map(|(line, at)| (line * len + at, at * stride + first + line));
            places.clone().for_each(|(near, far)| gathered[near] = plane[far]);
            fft.process_with_scratch(&mut gathered[..lines * len], &mut scratch);
            places.for_each(|(near, far)| plane[far] = gathered[near]);
        }
    }
}
