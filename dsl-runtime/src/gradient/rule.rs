//! Steps of a tape that bring their own derivatives.

use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use super::recorder::{Draft, Recorder};
use super::saved::Bytes;
use super::step::{Action, carried};
use super::watcher::Watcher;
use crate::device::observer::{self, Observer};
use crate::device::{Claim, Mode, Stream};
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{DeviceSlice, SliceHandle};
use crate::tree::{Describe, DeviceCopy};

/// Work with a derivative of its own, such as a linear solve. See [`apply`].
///
/// Nothing that its methods do is recorded. Each may be called several times, and on other slices than the program's.
pub trait Rule<T: DeviceCopy>: Send + Sync + 'static {
    /// Writes all of `output`. The same inputs must give the same output.
    fn run(&self, on: &Stream, inputs: &[&DeviceSlice<T>], output: &mut DeviceSlice<T>) -> Result<()>;

    /// Writes the gradient of each input that is wanted, given that of the output. They start as zeros.
    fn backward(
        &self,
        on: &Stream,
        values: &Values<'_, T>,
        d_output: &DeviceSlice<T>,
        d_inputs: &mut [Option<&mut DeviceSlice<T>>],
    ) -> Result<()>;

    /// Writes the output's tangent, which starts as zeros. An input's is absent if it is zero.
    ///
    /// Without this method, forward mode through the step is an error.
    fn forward(
        &self,
        _on: &Stream,
        _values: &Values<'_, T>,
        _d_inputs: &[Option<&DeviceSlice<T>>],
        _d_output: &mut DeviceSlice<T>,
    ) -> Result<()> {
        let message = format!("`{}` has no rule for forward mode", std::any::type_name::<Self>());
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Whether the derivatives read this input, so that the tape must keep it.
    fn needs_input(&self, _index: usize) -> bool {
        true
    }

    /// The same for the output.
    fn needs_output(&self) -> bool {
        true
    }
}

/// What a [`Rule`]'s inputs and output held in one step.
#[derive(Debug)]
pub struct Values<'a, T> {
    inputs: &'a [Option<&'a DeviceSlice<T>>],
    output: Option<&'a DeviceSlice<T>>,
}

impl<'a, T> Values<'a, T> {
    /// An input. It is an error unless [`Rule::needs_input`] has asked for it.
    pub fn input(&self, index: usize) -> Result<&'a DeviceSlice<T>> {
        let kept = self.inputs.get(index).copied().flatten();
        kept.ok_or_else(|| {
            Error::invalid(format!("the rule has no input {index}, or said that it does not need it"))
        })
    }

    /// The output. It is an error unless [`Rule::needs_output`] has asked for it.
    pub fn output(&self) -> Result<&'a DeviceSlice<T>> {
        self.output.ok_or_else(|| Error::invalid("the rule said that it does not need its output"))
    }
}

/// Runs a rule. If a tape is recording, that is one step, whose derivatives are the rule's.
///
/// If the rule reads another buffer than its inputs, or writes another than its output, a gradient through that buffer is
/// refused.
///
/// ```
/// use terrane::gradient::{self, Rule, Values};
/// use terrane::{Result, Tape, prelude::*};
///
/// /// A copy whose gradient is always one.
/// struct Ones;
///
/// impl Rule<f32> for Ones {
///     fn run(&self, on: &Stream, inputs: &[&DeviceSlice<f32>], output: &mut DeviceSlice<f32>) -> Result<()> {
///         output.copy_from(on, inputs[0])
///     }
///
///     fn backward(
///         &self,
///         on: &Stream,
///         _: &Values<'_, f32>,
///         _: &DeviceSlice<f32>,
///         d_inputs: &mut [Option<&mut DeviceSlice<f32>>],
///     ) -> Result<()> {
///         d_inputs.iter_mut().flatten().try_for_each(|d_input| d_input.fill(on, 1.0))
///     }
/// }
///
/// let device = Device::open()?;
/// let (x, mut y, seed) = (device.upload(&[5.0])?, device.zeros(1)?, device.upload(&[3.0])?);
/// let tape = Tape::record(&device, |on| gradient::apply(on, Ones, &[&x], &mut y))?;
/// assert_eq!(tape.seed(&y, &seed).backward()?.of(&x)?.to_vec()?, [1.0]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[track_caller]
pub fn apply<T: DeviceCopy>(
    on: &impl AsRef<Stream>,
    rule: impl Rule<T>,
    inputs: &[&DeviceSlice<T>],
    output: &mut DeviceSlice<T>,
) -> Result<()> {
    let stream = on.as_ref();
    let mut claims = inputs.iter().map(|input| input.claim(Mode::Read)).collect::<Result<Vec<_>>>()?;
    claims.push(output.claim(output.overwrite())?);
    let Some(recorder) = observer::of_work(Some(stream)).and_then(Recorder::downcast) else {
        return rule.run(stream, inputs, output);
    };
    let needs = (0..inputs.len()).map(|index| rule.needs_input(index)).chain([rule.needs_output()]).collect();
    record(
        &recorder,
        stream,
        Arc::new(Typed::<T>(Box::new(rule), PhantomData)),
        &claims,
        needs,
        Location::caller(),
    )
}

fn record(
    recorder: &Arc<Recorder>,
    stream: &Stream,
    rule: Arc<dyn AnyRule>,
    claims: &[Claim<'_>],
    needs: Vec<bool>,
    location: &'static Location<'static>,
) -> Result<()> {
    let memory: Vec<_> = claims.iter().map(|claim| Bytes::of(SliceHandle::of_claim(claim))).collect();
    let inputs = claims.len() - 1;
    let run = |stream: &Stream| rule.run(stream, &memory[..inputs], &memory[inputs]);
    if recorder.ignores(Some(stream), claims) {
        return observer::with_observer(None, || run(stream));
    }
    let draft = |varied: &[bool]| {
        let flows: Vec<_> = (0..inputs).flat_map(|input| carried(input, inputs)).collect();
        let needs = if varied[..inputs].contains(&true) { needs } else { Vec::new() };
        Ok(Draft { needs, ..Draft::new(Action::Rule { rule: rule.clone(), inputs }, flows, true) })
    };
    let watcher = Arc::new(Watcher::new(recorder.clone(), claims));
    let observer: Arc<dyn Observer> = watcher.clone();
    let watched = || observer::with_observer(Some(observer.clone()), || run(&stream.observed_by(&observer)));
    observer::with_observer(None, || recorder.record_work(claims, location, Some(&watcher), draft, watched))
}

/// A rule for elements of any type.
pub(super) trait AnyRule: Send + Sync {
    fn element(&self) -> Describe;
    fn run(&self, on: &Stream, inputs: &[Bytes], output: &Bytes) -> Result<()>;
    /// `contents` are those of the inputs, and then of the output.
    fn backward(
        &self,
        on: &Stream,
        contents: &[Option<Bytes>],
        d_output: &Bytes,
        d_inputs: &[Option<Bytes>],
    ) -> Result<()>;
    fn forward(
        &self,
        on: &Stream,
        contents: &[Option<Bytes>],
        d_inputs: &[Option<Bytes>],
        d_output: &Bytes,
    ) -> Result<()>;
}

struct Typed<T>(Box<dyn Rule<T>>, PhantomData<fn(T)>);

fn typed<T>(memory: &[Option<Bytes>]) -> Vec<Option<SliceHandle<T>>> {
    memory.iter().map(|memory| Some(memory.as_ref()?.handle.cast())).collect()
}

fn with_values<T>(contents: &[Option<Bytes>], work: impl FnOnce(&Values<'_, T>) -> Result<()>) -> Result<()> {
    let handles = typed::<T>(contents);
    let mut inputs: Vec<_> = handles.iter().map(Option::as_deref).collect();
    let output = inputs.pop().flatten();
    work(&Values { inputs: &inputs, output })
}

impl<T: DeviceCopy> AnyRule for Typed<T> {
    fn element(&self) -> Describe {
        T::__describe
    }

    fn run(&self, on: &Stream, inputs: &[Bytes], output: &Bytes) -> Result<()> {
        let inputs: Vec<_> = inputs.iter().map(|input| input.handle.cast::<T>()).collect();
        let inputs: Vec<_> = inputs.iter().map(|input| &**input).collect();
        self.0.run(on, &inputs, &mut output.handle.cast().view_mut())
    }

    fn backward(
        &self,
        on: &Stream,
        contents: &[Option<Bytes>],
        d_output: &Bytes,
        d_inputs: &[Option<Bytes>],
    ) -> Result<()> {
        let handles = typed::<T>(d_inputs);
        let mut views: Vec<_> = handles.iter().map(|handle| Some(handle.as_ref()?.view_mut())).collect();
        let mut d_inputs: Vec<_> = views.iter_mut().map(Option::as_deref_mut).collect();
        with_values(contents, |values| self.0.backward(on, values, &d_output.handle.cast(), &mut d_inputs))
    }

    fn forward(
        &self,
        on: &Stream,
        contents: &[Option<Bytes>],
        d_inputs: &[Option<Bytes>],
        d_output: &Bytes,
    ) -> Result<()> {
        let handles = typed::<T>(d_inputs);
        let d_inputs: Vec<_> = handles.iter().map(Option::as_deref).collect();
        with_values(contents, |values| {
            self.0.forward(on, values, &d_inputs, &mut d_output.handle.cast().view_mut())
        })
    }
}
