//! Turns a group into a kernel and its arguments, and launches it.

use super::group::{Group, Sink, Source};
use super::layout::{Layout, strides};
use super::slots::{Slots, State};
use super::step::{Kind, Step};
use crate::kernel::{self, Divisor, Fold, Instruction, Program, Store, Stride, Team, Walk};
use crate::op::{ArrayId, DType, Function, Storage, Value, View};
use crate::report::{Launch, Log};
use rustc_hash::FxHashMap;
use std::sync::PoisonError;
use terrane::{Args, BuiltKernel, Device, Error, ErrorKind, Result, Stream};
use tracing::debug_span;

/// Past this many, the programs are forgotten. Their compiled code stays in the device's cache.
const MOST_PROGRAMS: usize = 1024;

pub struct Launcher {
    pub device: Device,
    pub stream: Stream,
    pub log: Option<Log>,
    pub launches: u64,
    pub kernels: u64,
    /// A kernel with quotes is not kept: it is built for each launch, with that launch's quotes and their inputs.
    built: FxHashMap<Program, Option<BuiltKernel>>,
}

/// A program, and the arrays and scalars for its parameters.
struct Call {
    program: Program,
    arrays: Vec<ArrayId>,
    scalars: Vec<Value>,
}

impl Launcher {
    pub fn new(device: &Device) -> Result<Self> {
        // A stream of its own, so that the faults which it collects are its own.
        let (stream, built) = (device.new_stream()?, FxHashMap::default());
        Ok(Self { device: device.clone(), stream, log: None, launches: 0, kernels: 0, built })
    }

    /// Queues the group's work. Waits for it if it can fault, so that a fault is this group's.
    pub fn run(&mut self, group: &Group, steps: &[Step], slots: &mut Slots) -> Result<()> {
        let layout = Layout::new(group, &self.device);
        if group.folds.is_empty() || layout.parts() == 1 {
            let results = group.folds.iter().map(|&(array, ..)| array).collect::<Vec<_>>();
            return self.launch(group, &layout, &results, steps, slots);
        }
        let partials: Vec<ArrayId> = group.folds.iter().map(|_| slots.add()).collect();
        let outcome = self.run_in_parts(group, &layout, &partials, steps, slots);
        partials.into_iter().for_each(|array| slots.remove(array));
        outcome
    }

    /// Folds into `partials`, and then folds those.
    fn run_in_parts(
        &mut self,
        group: &Group,
        layout: &Layout,
        partials: &[ArrayId],
        steps: &[Step],
        slots: &mut Slots,
    ) -> Result<()> {
        let (shape, axis) = match layout.walk {
            Walk::Reduce { team: Team::Warp, .. } => ([layout.results, layout.parts()], 1),
            _ => ([layout.parts(), layout.results], 0),
        };
        let mut rest = Group::default();
        rest.shape = shape[..].into();
        rest.steps.extend(group.steps.iter().filter(|&&at| matches!(steps[at].kind, Kind::Reduce(..))));
        for (&(array, reduction, value), &partial) in group.folds.iter().zip(partials) {
            let dtype = group.nodes[value].dtype;
            slots.replace(
                partial,
                State::Stored(Storage::for_result(&self.stream, dtype, shape[0] * shape[1])?),
            );
            let value = rest.load(View::whole(partial, dtype, &shape));
            rest.add(Sink::Fold(array, reduction, Some(axis)), value);
        }
        self.launch(group, layout, partials, steps, slots)?;
        self.run(&rest, steps, slots)
    }

    /// `results` take the folds.
    fn launch(
        &mut self,
        group: &Group,
        layout: &Layout,
        results: &[ArrayId],
        steps: &[Step],
        slots: &mut Slots,
    ) -> Result<()> {
        if layout.results == 0 || (group.folds.is_empty() && layout.len() == 0) {
            return Ok(());
        }
        let mut is_narrow = layout.walk != Walk::Runs && layout.len().max(layout.results) < 1 << 30;
        for access in &layout.accesses {
            let Some(len) = access.array.map(|array| slots.storage(array).map(Storage::len)).transpose()?
            else {
                continue;
            };
            if !layout.fits(&access.places, len) {
                return Err(Error::new(ErrorKind::Internal, "a view lies outside its array"));
            }
            is_narrow &= len < 1 << 31;
        }
        let is_narrow = is_narrow && (self.device.is_gpu() || self.device.is_checker());
        let Call { program, arrays, scalars } = Call::new(group, layout, results, steps, is_narrow);
        let mut buffers = arrays.iter().map(|&array| slots.take(array)).collect::<Result<Vec<_>>>()?;
        let outcome = self.submit(program, layout, &mut buffers, &scalars);
        for (array, buffer) in arrays.into_iter().zip(buffers) {
            slots.replace(array, State::Stored(buffer));
        }
        self.note(outcome?.name(), &group.shape, group.outputs().count(), &group.steps, steps);
        if group.risks() == 0 { Ok(()) } else { debug_span!("wait").in_scope(|| self.stream.synchronize()) }
    }

    fn submit(&mut self, program: Program, layout: &Layout, buffers: &mut [Storage], scalars: &[Value]) -> Result<BuiltKernel> {
        let known = self.built.get(&program);
        // Terrane compiles a kernel at its first launch.
        let _compile = known.is_none().then(|| debug_span!("compile", kernel = program.name()).entered());
        let is_new = known.is_none();
        let kernel = known.cloned().flatten().map_or_else(|| program.build(), Ok)?;
        let _run = debug_span!("run", kernel = kernel.name()).entered();
        kernel.launch(&self.stream, layout.grid(&self.device), arguments(&program, layout, buffers, scalars)?)?;
        if is_new {
            if self.built.len() == MOST_PROGRAMS {
                self.built.clear();
            }
            let kept = (!program.has_quotes()).then(|| kernel.clone());
            self.built.insert(program, kept);
            self.kernels += 1;
        }
        Ok(kernel)
    }

    /// Counts a launch, and tells whoever listens which of the `steps` it was.
    pub fn note(&mut self, kernel: &str, shape: &[usize], outputs: usize, chosen: &[usize], steps: &[Step]) {
        self.launches += 1;
        if self.log.is_none() && !tracing::enabled!(tracing::Level::DEBUG) {
            return;
        }
        let chosen = std::collections::BTreeSet::from_iter(chosen);
        let operations = chosen.into_iter().map(|&at| steps[at].operation()).collect();
        let launch = Launch { kernel: kernel.to_owned(), shape: shape.to_vec(), operations, outputs };
        tracing::debug!("{launch}");
        if let Some(log) = &self.log {
            log.lock().unwrap_or_else(PoisonError::into_inner).push(launch);
        }
    }
}

impl Call {
    fn new(group: &Group, layout: &Layout, results: &[ArrayId], steps: &[Step], is_narrow: bool) -> Self {
        let (mut arrays, mut buffers, mut scalars) = (Vec::new(), Vec::<(DType, bool)>::new(), Vec::new());
        let mut buffer = |array: ArrayId, dtype: DType, is_written: bool| {
            let index = arrays.iter().position(|&other| other == array).unwrap_or_else(|| {
                arrays.push(array);
                buffers.push((dtype, false));
                arrays.len() - 1
            });
            buffers[index].1 |= is_written;
            index
        };
        let mut accesses = 0;
        let mut access = || {
            accesses += 1;
            accesses - 1
        };
        let values = group.nodes.iter().map(|node| {
            let instruction = match &node.source {
                Source::Load(view) => {
                    Instruction::Load { buffer: buffer(view.array, view.dtype, false), access: access() }
                }
                Source::Count(_) => Instruction::Count { access: access() },
                Source::Value(value) => {
                    scalars.push(*value);
                    Instruction::Scalar(scalars.len() - 1)
                }
                Source::Apply { step, operands } => {
                    let Step { kind: Kind::Map(function), site, .. } = &steps[*step] else {
                        unreachable!("only a map has a function")
                    };
                    let quote = matches!(function, Function::Quoted(_)).then_some(*site);
                    Instruction::Apply { function: function.clone(), operands: operands.clone(), quote }
                }
            };
            (node.dtype, instruction)
        });
        let values = values.collect();
        let stores = group.stores.iter();
        let stores = stores.map(|&(ref view, value)| Store {
            buffer: buffer(view.array, view.dtype, true),
            access: access(),
            value,
        });
        let stores = stores.collect();
        let folds = group.folds.iter().zip(results).map(|(&(_, reduction, value), &array)| Fold {
            buffer: buffer(array, group.nodes[value].dtype, true),
            reduction,
            value,
        });
        let folds = folds.collect();
        let program = Program {
            walk: layout.walk,
            rank: layout.axes.len(),
            is_narrow,
            buffers,
            scalars: scalars.iter().map(|value| value.dtype).collect(),
            accesses: layout.accesses.iter().map(|access| strides(&access.places)).collect(),
            values,
            stores,
            folds,
        };
        Self { program, arrays, scalars }
    }
}

/// In the order that [`Program`] gives.
fn arguments<'a>(
    program: &Program,
    layout: &Layout,
    buffers: &'a mut [Storage],
    scalars: &[Value],
) -> Result<Args<'a>> {
    let mut args = Args::new();
    for (storage, &(_, is_written)) in buffers.iter_mut().zip(&program.buffers) {
        args = kernel::add_buffer(args, storage, is_written)?;
    }
    args = scalars.iter().fold(args, kernel::add_value);
    for (access, strides) in layout.accesses.iter().zip(&program.accesses) {
        args = args.value(match layout.walk {
            Walk::Wide(lanes) if strides[0] == Stride::One => access.places.start / lanes,
            _ => access.places.start,
        });
        let steps = access.places.steps.iter().zip(strides).filter(|(_, stride)| **stride == Stride::Any);
        args = steps.fold(args, |args, (&step, _)| args.value(step as usize));
    }
    let divisor = |value: usize| Divisor::new(value, program.is_narrow);
    args = layout.axes.iter().fold(args, |args, &len| args.value(divisor(len)));
    Ok(match layout.walk {
        Walk::Wide(_) => args,
        Walk::Spread(_) => args.value(layout.len()),
        Walk::Runs => args.value(layout.runs().1).value(divisor(layout.runs().0)),
        Walk::Reduce { team, .. } => {
            let fastest = if team == Team::Warp { layout.parts() } else { layout.results };
            args.value(layout.results * layout.parts())
                .value(layout.reduced)
                .value(layout.part_len)
                .value(divisor(fastest))
        }
    })
}
