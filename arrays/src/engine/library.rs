//! The steps that the kernel library runs.
//!
//! Their code takes rustc longer than all the rest of this crate. So only generic functions name it, and it is
//! compiled into the programs that use it.

use super::Machine;
use super::slots::State;
use super::step::{Kind, Step};
use crate::op::{DType, Storage, Stored};
use std::sync::OnceLock;
use terrane::{Error, ErrorKind, Float, Result, Stream};
use terrane_kernels::{Complex, Fft, Matmul, MatmulElement};

/// Computes a step's result from its sources.
type Routine = fn(&Stream, &Step, &[&Storage], &mut Storage) -> Result<()>;

/// For each type of result: the product of floats, and the transform of complex numbers.
static ROUTINES: [OnceLock<Routine>; DType::ALL.len()] = [const { OnceLock::new() }; _];

/// Comes before any product of `T`s is queued.
pub fn link_matmul<T: Stored>() {
    match const { T::__DTYPE } {
        DType::F32 => _ = ROUTINES[T::__DTYPE as usize].set(multiply::<f32>),
        DType::F64 => _ = ROUTINES[T::__DTYPE as usize].set(multiply::<f64>),
        _ => {}
    }
}

/// Comes before any transform of `Complex<T>`s is queued.
pub fn link_fft<T: Float>()
where
    Complex<T>: Stored,
{
    _ = ROUTINES[Complex::<T>::__DTYPE as usize].set(transform::<T>);
}

pub fn run(Machine { slots, launcher, failures }: &mut Machine, steps: &[Step], at: usize) -> Result<()> {
    let (step, stream) = (&steps[at], &launcher.stream);
    let sources = step.reads().map(|view| slots.storage(view.array)).collect::<Result<Vec<_>>>()?;
    let span = tracing::debug_span!("run", kernel = step.name());
    let result = span.in_scope(|| {
        let _site = step.site.enter();
        let mut result = Storage::for_result(stream, step.target.dtype, step.target.len())?;
        let routine = ROUTINES[step.target.dtype as usize].get().ok_or_else(|| unknown(step))?;
        if result.len() > 0 {
            routine(stream, step, &sources, &mut result)?;
        }
        Ok(result)
    });
    slots.replace(
        step.target.array,
        State::Stored(result.map_err(|error| failures.raise(step.blame(&error)))?),
    );
    launcher.note(step.name(), &step.target.base, 1, [at], steps);
    Ok(())
}

fn unknown(step: &Step) -> Error {
    Error::new(ErrorKind::Internal, format!("it does not take {:?}", step.target.dtype))
}

fn multiply<T: MatmulElement + Stored>(
    stream: &Stream,
    step: &Step,
    sources: &[&Storage],
    result: &mut Storage,
) -> Result<()> {
    let Kind::Matmul([flip_a, flip_b]) = step.kind else { return Err(unknown(step)) };
    let (m, n) = (step.target.base[0], step.target.base[1]);
    let matmul = Matmul::<T>::new((m, n, sources[0].len() / m)).transpose_a(flip_a).transpose_b(flip_b);
    matmul.run(stream, sources[0].slice()?, sources[1].slice()?, result.slice_mut()?)
}

fn transform<T: Float>(stream: &Stream, step: &Step, sources: &[&Storage], result: &mut Storage) -> Result<()>
where
    Complex<T>: Stored,
{
    let Kind::Fft { inverse } = step.kind else { return Err(unknown(step)) };
    let len = step.target.base.last().copied().unwrap_or(1);
    let fft = if inverse { Fft::reverse(&[len]) } else { Fft::forward(&[len]) };
    fft.batch(result.len() / len).run::<T>(stream, sources[0].slice()?, result.slice_mut()?)
}
