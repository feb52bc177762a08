//! A tape's gradient beside finite differences, for tests.

use std::fmt;

use crate::{DeviceSlice, Error, Float, Result, Scalar, Stream, Tape};

/// The elements that are moved one at a time.
const MOST_SAMPLES: usize = 64;

/// What [`compare()`] found. Its text describes the worst disagreement.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The tape's gradient, for every element.
    pub gradient: Vec<f64>,
    /// The indices that were sampled, in order, each with its central difference.
    pub differences: Vec<(usize, f64)>,
    /// The worst gap between a derivative and its central difference.
    ///
    /// Each gap is divided by the greater of the two, or by the mean size of the differences if that is more. It
    /// is infinite if either is infinite or NaN.
    pub error: f64,
    /// The element with that error, or `None` if it was along the random direction.
    pub index: Option<usize>,
    worst: Slope,
}

/// Compares the gradient that a [`Tape`] gives with central differences.
///
/// `work` is given a fresh upload of `x`, which it may overwrite, and one zeroed element for its result. It must
/// compute the same function each time. A right gradient of a smooth function usually has an
/// [`error`](Comparison::error) below 1e-6 in `f64`, and below 1e-2 in `f32`. Prefer `f64`, as the rounding of a
/// long `f32` sum drowns the differences. Choose an `x` that is neither at a kink nor a stationary point.
///
/// Up to 64 elements, spread over `x`, are moved one at a time. Then all are moved at once in a random direction,
/// which is the same in every call. So `work` runs fewer than 800 times, however long `x` is. A step is the cube
/// root of `T::EPSILON` times the element's size. A small element is also tried at the mean size of `x` and at 1,
/// and gets the step whose difference looks most exact.
///
/// It is an error if `x` is empty, is not all finite, or holds halves, and if the tape refuses the gradient.
///
/// ```
/// use terrane::{gradient, prelude::*};
///
/// #[kernel]
/// fn energy(x: &[f64], total: &mut [f64]) {
///     let i = global_idx().x;
///     if i + 1 < x.len() {
///         atomic::add(&mut total[0], (x[i + 1] - x[i]).cosh());
///     }
/// }
///
/// let device = Device::open()?;
/// let found = gradient::compare(&device, &[0.5, 0.0, 2.0], |on, x, total| energy::launch(on, 3, x, total))?;
/// assert!(found.error < 1e-6, "{found}");
/// # Ok::<(), terrane::Error>(())
/// ```
pub fn compare<T: Float>(
    on: &impl AsRef<Stream>,
    x: &[T],
    mut work: impl FnMut(&Stream, &mut DeviceSlice<T>, &mut DeviceSlice<T>) -> Result<()>,
) -> Result<Comparison> {
    if size_of::<T>() < size_of::<f32>() {
        return Err(Error::invalid("compare: halves have no gradients; use `f32` or `f64`"));
    }
    if x.is_empty() {
        return Err(Error::invalid("compare: `x` is empty"));
    }
    if let Some(i) = x.iter().position(|value| !value.is_finite()) {
        return Err(Error::invalid(format!("compare: `x[{i}]` is {}, but must be finite", x[i])));
    }

    let on = on.as_ref();
    let (mut input, mut result) = (on.upload(x)?, on.zeros(1)?);
    let tape = Tape::options().with_respect_to(&input).record(on, |on| work(on, &mut input, &mut result))?;
    let gradient = tape.backward(&result)?.of(&input)?.to_vec()?;
    let gradient: Vec<f64> = gradient.into_iter().map(T::cast).collect();
    drop(tape);

    let mut function = |x: &[T]| {
        let (mut input, mut result) = (on.upload(x)?, on.zeros(1)?);
        work(on, &mut input, &mut result)?;
        Ok(result.to_vec()?[0].cast())
    };
    let mean_size = x.iter().map(|value| value.cast::<f64>().abs() / x.len() as f64).sum();
    let mut probe = Probe { x, mean_size, gradient: &gradient, function: &mut function };
    let mut slopes = Vec::new();
    for i in samples(&gradient) {
        slopes.push((Some(i), probe.best_slope(&[(i, 1.0)])?));
    }
    let direction: Vec<_> = (0..x.len()).map(|i| (i, random_weight(i))).collect();
    slopes.push((None, probe.best_slope(&direction)?));

    let sizes = slopes.iter().map(|(_, slope)| slope.difference.abs()).filter(|size| size.is_finite());
    let least_scale = sizes.sum::<f64>() / slopes.len() as f64;
    let (mut index, mut worst) = slopes[0];
    for &(other, slope) in &slopes {
        if slope.error(least_scale) > worst.error(least_scale) {
            (index, worst) = (other, slope);
        }
    }
    let differences = slopes.iter().filter_map(|&(i, slope)| Some((i?, slope.difference))).collect();
    Ok(Comparison { gradient, differences, error: worst.error(least_scale), index, worst })
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the worst error is {:.1e}, ", self.error)?;
        match self.index {
            Some(i) => write!(f, "at element {i}")?,
            None => write!(f, "along a random direction")?,
        }
        let Slope { derivative, difference, .. } = self.worst;
        write!(f, ": the tape gives {derivative:?}, and central differences give {difference:?} ")?;
        write!(f, "({} of {} elements were sampled)", self.differences.len(), self.gradient.len())
    }
}

/// The function's slope along a unit vector.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Slope {
    /// By the tape.
    derivative: f64,
    difference: f64,
    /// How far rounding and curvature may have taken the difference from the truth.
    uncertainty: f64,
}

impl Slope {
    fn error(self, least_scale: f64) -> f64 {
        let Self { derivative, difference, .. } = self;
        if !derivative.is_finite() || !difference.is_finite() {
            return f64::INFINITY;
        }
        let scale = derivative.abs().max(difference.abs()).max(least_scale).max(f64::MIN_POSITIVE);
        (derivative / scale - difference / scale).abs()
    }
}

struct Probe<'a, T> {
    x: &'a [T],
    mean_size: f64,
    gradient: &'a [f64],
    function: &'a mut dyn FnMut(&[T]) -> Result<f64>,
}

impl<T: Float> Probe<'_, T> {
    /// The least uncertain slope along `direction`, which has a weight for each element that moves.
    ///
    /// The tape has no say in the choice. If it did, a step that is lost in rounding would confirm a false zero.
    fn best_slope(&mut self, direction: &[(usize, f64)]) -> Result<Slope> {
        let sizes = direction.iter().map(|&(i, _)| self.x[i].cast::<f64>().abs());
        let smallest = sizes.fold(f64::INFINITY, f64::min);
        let step = T::EPSILON.cast::<f64>().cbrt();
        let mut best: Option<Slope> = None;
        let mut tried = 0.0;
        for least_size in [smallest, self.mean_size.min(1.0), self.mean_size.max(1.0)] {
            if least_size <= 2.0 * tried {
                continue;
            }
            tried = least_size;
            let mut slope = self.slope(direction, step, least_size)?;
            let wider = self.slope(direction, 2.0 * step, least_size)?;
            slope.uncertainty += (wider.difference - slope.difference).abs();
            if best.is_none_or(|best| slope.uncertainty < best.uncertainty || best.uncertainty.is_nan()) {
                best = Some(slope);
            }
        }
        Ok(best.expect("one size is at least 1"))
    }

    /// Moves each element by `step` times its weight and its size, which counts as at least `least_size`.
    fn slope(&mut self, direction: &[(usize, f64)], step: f64, least_size: f64) -> Result<Slope> {
        let (mut ahead, mut behind) = (self.x.to_vec(), self.x.to_vec());
        let (mut rise, mut length) = (0.0, 0f64);
        for &(i, weight) in direction {
            let value: f64 = self.x[i].cast();
            let shift = step * weight * value.abs().max(least_size);
            ahead[i] = (value + shift).cast();
            behind[i] = (value - shift).cast();
            // After rounding, this is the step that was really taken.
            let span = ahead[i].cast::<f64>() - behind[i].cast::<f64>();
            rise += self.gradient[i] * span;
            length = length.hypot(span);
        }
        let (high, low) = ((self.function)(&ahead)?, (self.function)(&behind)?);
        let rounding = T::EPSILON.cast::<f64>() * high.abs().max(low.abs());
        Ok(Slope {
            derivative: rise / length,
            difference: (high - low) / length,
            uncertainty: rounding / length,
        })
    }
}

/// One index from each of some equal stretches. They include the first and the last, where mistakes gather, unless
/// their stretch has a gradient that is not finite.
fn samples(gradient: &[f64]) -> impl Iterator<Item = usize> {
    let count = gradient.len().min(MOST_SAMPLES);
    (0..count).map(move |sample| {
        let stretch = sample * gradient.len() / count..(sample + 1) * gradient.len() / count;
        let offset = match sample {
            0 => 0,
            _ if sample == count - 1 => stretch.len() - 1,
            _ => random_bits(sample) as usize % stretch.len(),
        };
        stretch.clone().find(|&i| !gradient[i].is_finite()).unwrap_or(stretch.start + offset)
    })
}

/// Of either sign, and from 0.5 to 1 in size, so that every element counts.
fn random_weight(index: usize) -> f64 {
    let uniform = random_bits(index) as i64 as f64 / 2f64.powi(64);
    uniform + 0.5f64.copysign(uniform)
}

/// SplitMix64.
fn random_bits(index: usize) -> u64 {
    let bits = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
