//! The steps that the kernel library runs.

use super::Machine;
use super::slots::State;
use super::step::{Kind, Step};
use crate::op::{DType, Storage, Stored};
use terrane::{Error, ErrorKind, Float, Result, Stream};
use terrane_kernels::{Complex, Fft, Matmul, MatmulElement};

pub fn run(Machine { slots, launcher, failures }: &mut Machine, steps: &[Step], at: usize) -> Result<()> {
    let (step, stream) = (&steps[at], &launcher.stream);
    let sources = step.reads().map(|view| slots.storage(view.array)).collect::<Result<Vec<_>>>()?;
    let span = tracing::debug_span!("run", kernel = step.name());
    let result = span.in_scope(|| {
        let mut result = Storage::for_result(stream, step.target.dtype, step.target.len())?;
        match (&step.kind, step.target.dtype) {
            _ if result.len() == 0 => Ok(()),
            (Kind::Matmul(flips), DType::F32) => multiply::<f32>(stream, step, *flips, &sources, &mut result),
            (Kind::Matmul(flips), DType::F64) => multiply::<f64>(stream, step, *flips, &sources, &mut result),
            (Kind::Fft { inverse }, DType::C32) => {
                transform::<f32>(stream, step, *inverse, sources[0], &mut result)
            }
            (Kind::Fft { inverse }, DType::C64) => {
                transform::<f64>(stream, step, *inverse, sources[0], &mut result)
            }
            (_, dtype) => Err(Error::new(ErrorKind::Internal, format!("it does not take {dtype:?}"))),
        }
        .map(|()| result)
    });
    slots.replace(
        step.target.array,
        State::Stored(result.map_err(|error| failures.raise(step.blame(&error)))?),
    );
    launcher.note(step.name(), &step.target.base, 1, [at], steps);
    Ok(())
}

fn multiply<T: MatmulElement + Stored>(
    stream: &Stream,
    step: &Step,
    [flip_a, flip_b]: [bool; 2],
    sources: &[&Storage],
    result: &mut Storage,
) -> Result<()> {
    let (m, n) = (step.target.base[0], step.target.base[1]);
    let matmul = Matmul::<T>::new((m, n, sources[0].len() / m)).transpose_a(flip_a).transpose_b(flip_b);
    matmul.run(stream, sources[0].slice()?, sources[1].slice()?, result.slice_mut()?)
}

fn transform<T: Float>(
    stream: &Stream,
    step: &Step,
    inverse: bool,
    source: &Storage,
    result: &mut Storage,
) -> Result<()>
where
    Complex<T>: Stored,
{
    let len = step.target.base.last().copied().unwrap_or(1);
    let fft = if inverse { Fft::reverse(&[len]) } else { Fft::forward(&[len]) };
    fft.batch(result.len() / len).run::<T>(stream, source.slice()?, result.slice_mut()?)
}
