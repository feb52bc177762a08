//! Fourier transforms: cuFFT on a GPU and rustfft on the CPU, with their plans in the device's cache.

mod cpu;
mod cufft;
mod gpu;

use crate::Complex;
use crate::check::{has_shape, invalid, same_length};
use std::any::type_name;
use terrane::Result;
use terrane::extend::profile_caller;
use terrane::extend::{Access, StreamId};
use terrane::prelude::*;

const MOST_AXES: usize = 3;

/// A discrete Fourier transform of complex `f32` or `f64` values, in one, two or three dimensions.
///
/// This only describes the transform. The first run on a stream makes a plan, which the device keeps.
///
/// ```
/// use terrane_kernels::{Complex, Fft};
///
/// let device = terrane::Device::open()?;
/// let mut x = device.upload(&[Complex::new(1.0f32, 0.0), Complex::new(3.0, 0.0)])?;
/// Fft::forward(&[2]).run_in_place(&device, &mut x)?;
/// assert_eq!(x.to_vec()?, [Complex::new(4.0, 0.0), Complex::new(-2.0, 0.0)]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Fft {
    direction: Direction,
    is_normalised: bool,
    shape: Vec<usize>,
    batch: usize,
}

#[derive(Clone, Copy, Debug)]
enum Direction {
    Forward,
    Reverse,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Precision {
    Single,
    Double,
}

/// All that a plan depends on. One plan serves both directions.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    /// Each is above one: a transform along an axis of one element changes nothing.
    axes: Vec<usize>,
    precision: Precision,
    batch: usize,
    stream: StreamId,
}

/// The values to transform: from `input`, or else in place.
struct Operands<'a, T> {
    input: Option<&'a DeviceSlice<Complex<T>>>,
    output: &'a mut DeviceSlice<Complex<T>>,
}

impl<'a, T> Operands<'a, T> {
    /// The addresses of the input and the output, and the accesses that order work on them.
    fn lend(self) -> ([u64; 2], Vec<Access<'a>>) {
        let addresses = [self.input.unwrap_or(self.output).address(), self.output.address()];
        (addresses, self.input.map(Access::read).into_iter().chain([Access::write(self.output)]).collect())
    }
}

impl Fft {
    /// `y[k] = Σ x[j]·exp(−2πi·jk/n)` along each axis of `shape`, which is row-major.
    pub fn forward(shape: &[usize]) -> Self {
        Self { direction: Direction::Forward, is_normalised: false, shape: shape.to_vec(), batch: 1 }
    }

    /// `y[k] = Σ x[j]·exp(2πi·jk/n)` along each axis, which is not normalised.
    pub fn reverse(shape: &[usize]) -> Self {
        Self { direction: Direction::Reverse, ..Self::forward(shape) }
    }

    /// Undoes [`forward`](Self::forward): the reverse transform, divided by the elements of `shape`.
    pub fn inverse(shape: &[usize]) -> Self {
        Self { is_normalised: true, ..Self::reverse(shape) }
    }

    /// Transforms `count` arrays of the shape, which lie one after another.
    /// So `Fft::forward(&[columns]).batch(rows)` transforms each row of a matrix.
    pub fn batch(self, count: usize) -> Self {
        Self { batch: count, ..self }
    }

    /// Queues the transform of `input`, which stays as it is, into `output`.
    #[profile_caller]
    pub fn run<T: Float>(
        &self,
        on: &impl AsRef<Stream>,
        input: &DeviceSlice<Complex<T>>,
        output: &mut DeviceSlice<Complex<T>>,
    ) -> Result<()> {
        self.check("input", input.len())?;
        same_length("fft", ("input", input.len()), ("output", output.len()))?;
        self.queue(on.as_ref(), Some(input), output)
    }

    /// Queues the transform of `data`, which the result replaces.
    #[profile_caller]
    pub fn run_in_place<T: Float>(
        &self,
        on: &impl AsRef<Stream>,
        data: &mut DeviceSlice<Complex<T>>,
    ) -> Result<()> {
        self.check("data", data.len())?;
        self.queue(on.as_ref(), None, data)
    }

    fn check(&self, name: &str, len: usize) -> Result<()> {
        let Self { shape, batch, .. } = self;
        if !(1..=MOST_AXES).contains(&shape.len()) {
            return Err(invalid(format!("fft: a shape has 1 to {MOST_AXES} axes, but this is {shape:?}")));
        }
        match batch {
            1 => has_shape("fft", (name, len), shape),
            _ => has_shape("fft", (name, len), &[&[*batch], &shape[..]].concat()),
        }
    }

    fn queue<T: Float>(
        &self,
        stream: &Stream,
        input: Option<&DeviceSlice<Complex<T>>>,
        output: &mut DeviceSlice<Complex<T>>,
    ) -> Result<()> {
        let precision = match size_of::<T>() {
            4 => Precision::Single,
            8 => Precision::Double,
            _ => return Err(invalid(format!("fft: it takes `f32` or `f64`, not `{}`", type_name::<T>()))),
        };
        let axes: Vec<usize> = self.shape.iter().copied().filter(|&extent| extent > 1).collect();
        if output.is_empty() || axes.is_empty() {
            // Either call reports a view that is out of bounds, or of another device.
            return match input {
                Some(input) => output.copy_from(stream, input),
                None => scale::launch(stream, 0, T::ONE, output),
            };
        }
        let key = Key { axes, precision, batch: self.batch, stream: stream.id() };
        let operands = Operands { input, output: &mut *output };
        match stream.device().is_gpu() {
            true => gpu::transform(stream, &key, self.direction, operands)?,
            false => cpu::transform(stream, &key, self.direction, operands)?,
        }
        if !self.is_normalised {
            return Ok(());
        }
        let factor = (self.batch as f64 / output.len() as f64).cast();
        scale::launch(stream, output.len(), factor, output)
    }
}

#[kernel]
fn scale<T: Float>(factor: T, values: &mut [Complex<T>]) {
    if let Some(value) = values.get_mut(global_idx().x) {
        *value = *value * factor;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::{Arc, Weak};

    fn cached_plan(device: &Device, key: &Key) -> Option<Weak<dyn Send + Sync>> {
        fn find<P: Send + Sync + 'static>(device: &Device, key: &Key) -> Option<Weak<dyn Send + Sync>> {
            let plan: Arc<dyn Send + Sync> =
                device.cached::<_, P>(key, |_| Err(invalid("none".into()))).ok()?;
            Some(Arc::downgrade(&plan))
        }
        find::<gpu::Plan>(device, key).or_else(|| find::<cpu::Plan<f32>>(device, key))
    }

    #[test]
    fn a_plan_is_made_once_and_goes_with_its_context() -> Result<()> {
        // A context of its own: the crate's other tests do not open the checker.
        let device = Device::cuda(0).or_else(|_| Device::checker())?;
        let key =
            Key { axes: vec![12], precision: Precision::Single, batch: 2, stream: device.as_ref().id() };
        assert!(cached_plan(&device, &key).is_none());
        let run = |fft: Fft| {
            fft.batch(2).run_in_place::<f32>(&device, &mut *device.zeros(24)?)?;
            Ok::<_, terrane::Error>(cached_plan(&device, &key).expect("the plan is kept"))
        };
        let plans = std::thread::scope(|scope| {
            let all = [Fft::forward(&[12]), Fft::reverse(&[1, 12]), Fft::inverse(&[12])];
            all.map(|fft| scope.spawn(|| run(fft))).map(|thread| thread.join().unwrap().unwrap())
        });
        assert!(plans.iter().all(|plan| plan.ptr_eq(&plans[0]) && plan.strong_count() > 0));
        assert!(cached_plan(&device, &Key { stream: device.new_stream()?.id(), ..key }).is_none());
        device.synchronize()?;
        drop(device);
        assert_eq!(plans[0].strong_count(), 0);
        Ok(())
    }
}
