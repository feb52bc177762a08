//! One pass over a tape's steps, backwards or forwards.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::checkpoint;
use super::floats::Adder;
use super::kernel::{Derived, Given, LaunchStep, has_overlap};
use super::marks::Marks;
use super::rule::AnyRule;
use super::saved::Bytes;
use super::shadows::Shadows;
use super::step::{Action, Operand, Record, Step};
use crate::backend::Shape;
use crate::compiler::{DerivativeMode, Extra, Length, SliceRole, Usage};
use crate::device::Mode;
use crate::error::Result;

/// The stacks of one launch take at most this much, unless a single block needs more.
const MOST_STACK_BYTES: usize = 256 << 20;

/// A gather has a thread for each element, so it is taken only if no slice has many more than the launch has threads.
const MOST_ELEMENTS_PER_THREAD: u64 = 2;
const MOST_BLOCKS: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];

/// The saved contents of each of a step's operands.
pub(super) type Contents = Vec<Option<Bytes>>;

pub(super) struct Pass<'a> {
    pub record: &'a Record,
    pub is_backward: bool,
    pub shadows: Shadows,
    pub marks: Marks,
    /// The kernels that it has launched, by their keys.
    pub kernels: FxHashMap<u128, Arc<Derived>>,
}

impl Pass<'_> {
    pub fn run(&mut self) -> Result<()> {
        let record = self.record;
        let ends = record.segments.iter().skip(1).copied().chain([record.steps.len()]);
        let mut segments: Vec<_> =
            record.segments.iter().zip(ends).map(|(&start, end)| &record.steps[start..end]).collect();
        if self.is_backward {
            segments.reverse();
        }
        for steps in segments {
            let replayed = checkpoint::replay(record, steps, &mut self.kernels)?;
            let mut steps: Vec<_> = steps.iter().zip(replayed).collect();
            if self.is_backward {
                steps.reverse();
            }
            steps.into_iter().try_for_each(|(step, replayed)| self.step(step, replayed))?;
        }
        Ok(())
    }

    fn is_marked(&self, operand: &Operand) -> bool {
        self.marks.floats(operand.place.allocation).is_smooth
    }

    /// Whether a derivative that is not zero enters the step.
    fn is_reached(&self, step: &Step) -> bool {
        match self.is_backward {
            true => {
                step.operands.iter().any(|operand| operand.is_varied && !operand.is_overwritten())
                    && step.operands.iter().any(|operand| operand.is_written() && self.is_marked(operand))
            }
            false => step.operands.iter().any(|operand| !operand.is_overwritten() && self.is_marked(operand)),
        }
    }

    fn step(&mut self, step: &Step, replayed: Option<Contents>) -> Result<()> {
        let record = self.record;
        let read =
            |operand: &Operand| operand.saved.as_ref().map(|saved| record.read(saved, step)).transpose();
        let contents = || replayed.map_or_else(|| step.operands.iter().map(read).collect(), Ok);
        match &step.action {
            Action::Launch(launch) if self.is_reached(step) => {
                self.launch(launch, &step.operands, &contents()?)?
            }
            Action::Rule { rule, inputs } if self.is_reached(step) => {
                self.rule(&**rule, &step.operands[..=*inputs], &contents()?)?;
                self.clear_overwritten(&step.operands[*inputs + 1..])?;
            }
            &Action::Copy(describe) if self.is_reached(step) => {
                let [from, to] = [0, 1].map(|operand| step.operands[operand].place);
                if self.is_backward {
                    let (adjoint, is_borrowed) = self.shadows.take(to)?;
                    self.shadows.add(from, adjoint, is_borrowed, describe)?;
                } else {
                    let to = self.shadows.writable(to)?;
                    to.copy_from(&record.stream, &self.shadows.readable(from)?)?;
                }
            }
            _ => self.clear_overwritten(&step.operands)?,
        }
        if !self.is_backward {
            self.marks.go_forwards(step);
            return Ok(());
        }
        self.marks.go_backwards(step);
        // No earlier step reads these adjoints.
        for operand in
            step.operands.iter().filter(|operand| !operand.is_varied || operand.mode == Mode::Replace)
        {
            self.shadows.forget(operand.place.allocation);
        }
        Ok(())
    }

    fn clear_overwritten(&mut self, operands: &[Operand]) -> Result<()> {
        operands.iter().filter(|it| it.is_overwritten()).try_for_each(|it| self.shadows.clear(it.place))
    }

    fn rule(&mut self, rule: &dyn AnyRule, operands: &[Operand], contents: &Contents) -> Result<()> {
        let stream = &self.record.stream;
        let Some((output, inputs)) = operands.split_last() else { return Ok(()) };
        let contents = &contents[..operands.len()];
        if self.is_backward {
            let (d_output, _) = self.shadows.take(output.place)?;
            let zeros = |input: &Operand| {
                input.is_varied.then(|| Bytes::zeros(stream, input.place.bytes())).transpose()
            };
            let d_inputs = inputs.iter().map(zeros).collect::<Result<Vec<_>>>()?;
            rule.backward(stream, contents, &d_output, &d_inputs)?;
            let mut adjoints =
                inputs.iter().zip(d_inputs).filter_map(|(input, adjoint)| Some((input.place, adjoint?)));
            return adjoints
                .try_for_each(|(place, adjoint)| self.shadows.add(place, adjoint, false, rule.element()));
        }
        let mut d_inputs = Vec::new();
        for input in inputs {
            d_inputs.push(self.is_marked(input).then(|| self.shadows.readable(input.place)).transpose()?);
        }
        let d_output = Bytes::zeros(stream, output.place.bytes())?;
        rule.forward(stream, contents, &d_inputs, &d_output)?;
        self.shadows.assign(output.place, d_output, false)
    }

    fn role(&self, operand: &Operand, may_gather: bool) -> SliceRole {
        if !self.is_backward {
            return SliceRole { is_varied: self.is_marked(operand), is_useful: true, is_fresh: false };
        }
        let is_zero = self.shadows.is_zero(operand.place) && self.shadows.is_whole(operand.place);
        SliceRole {
            is_varied: operand.is_varied,
            is_useful: operand.is_written() && self.is_marked(operand),
            is_fresh: may_gather && operand.is_varied && is_zero,
        }
    }

    fn derive(
        &self,
        launch: &LaunchStep,
        operands: &[Operand],
        mode: DerivativeMode,
        may_gather: bool,
    ) -> Result<Arc<Derived>> {
        let roles = operands.iter().map(|operand| self.role(operand, may_gather)).collect();
        launch.derive(&self.record.stream, mode, roles, may_gather)
    }

    /// The derivative to launch, and its shape.
    fn choose(&self, launch: &LaunchStep, operands: &[Operand]) -> Result<(Arc<Derived>, Shape)> {
        let shape = Shape { cluster: 1, ..launch.shape };
        if !self.is_backward {
            return Ok((self.derive(launch, operands, DerivativeMode::Forward, false)?, shape));
        }
        if !has_overlap(operands) {
            let derived = self.derive(launch, operands, DerivativeMode::Backward, true)?;
            match &derived.interface.gather {
                None => return Ok((derived, shape)),
                Some(lengths) if let Some(blocks) = gather_blocks(launch, &derived, lengths) => {
                    return Ok((derived, Shape { blocks, ..shape }));
                }
                Some(_) => {}
            }
        }
        Ok((self.derive(launch, operands, DerivativeMode::Backward, false)?, shape))
    }

    fn launch(&mut self, launch: &LaunchStep, operands: &[Operand], contents: &Contents) -> Result<()> {
        let Record { stream, ledger, .. } = self.record;
        let (derived, shape) = self.choose(launch, operands)?;
        let interface = &derived.interface;
        if interface.extras.iter().all(|&(_, usage)| usage < Usage::Update) {
            return Ok(());
        }
        if launch.log.is_some() {
            self.note(launch.own(stream, DerivativeMode::Recording)?);
        }
        let mut wave = None;
        if interface.usage(Extra::Stack) != Usage::Unused {
            wave = Some(self.plan_waves(launch, operands, contents)?);
        }
        let slices = launch.inputs(stream, ledger, &derived, contents)?;
        let mut extras = self.extras(launch, &derived, operands, wave.as_ref())?;
        match wave {
            None => launch.launch(stream, &derived, shape, &slices, &extras)?,
            Some(Wave { blocks: most, .. }) => {
                let all = shape.blocks.iter().map(|&size| u64::from(size)).product::<u64>();
                let place =
                    interface.extras.iter().position(|&(extra, _)| extra == Extra::FirstBlock).unwrap_or(0);
                for first in (0..all).step_by(most as usize) {
                    extras[place] = Given::Number(first);
                    let blocks = [most.min(all - first) as u32, 1, 1];
                    launch.launch(stream, &derived, Shape { blocks, ..shape }, &slices, &extras)?;
                }
            }
        }
        self.add_up_copies(launch, &derived, operands, &extras)?;
        for (given, &(extra, usage)) in extras.into_iter().zip(&interface.extras) {
            if let (Given::Memory(memory), Extra::Derivative(slice) | Extra::Destination(slice)) =
                (given, extra)
                && usage == Usage::Overwrite
            {
                self.shadows.assign(operands[slice].place, memory, false)?;
            }
        }
        self.note(derived);
        Ok(())
    }

    fn add_up_copies(
        &mut self,
        launch: &LaunchStep,
        derived: &Derived,
        operands: &[Operand],
        given: &[Given],
    ) -> Result<()> {
        let stream = &self.record.stream;
        let interface = &derived.interface;
        for &(extra, _) in &interface.extras {
            let Extra::Copies { slice, has_doubles } = extra else { continue };
            // A bundle that is made from this pass must serve larger launches too.
            self.shadows.adders.insert(Adder::of_one_kind(has_doubles));
            let place = interface.extras.iter().position(|&(extra, _)| extra == Extra::Derivative(slice));
            if let Some(Given::Memory(copies)) = place.map(|place| &given[place])
                && launch.copies(stream, interface, slice) > 1
            {
                Adder::add_copies(
                    stream,
                    has_doubles,
                    copies,
                    &self.shadows.writable(operands[slice].place)?,
                )?;
            }
        }
        Ok(())
    }

    fn note(&mut self, derived: Arc<Derived>) {
        self.kernels.entry(derived.key).or_insert(derived);
    }

    fn extras(
        &mut self,
        launch: &LaunchStep,
        derived: &Derived,
        operands: &[Operand],
        wave: Option<&Wave>,
    ) -> Result<Vec<Given>> {
        let stream = &self.record.stream;
        // A seed that is copied for one slice must not be read in its old place for another.
        for &(extra, usage) in &derived.interface.extras {
            if let (Extra::Derivative(slice), Usage::Update) = (extra, usage) {
                self.shadows.own(operands[slice].place.allocation)?;
            }
        }
        let block_threads = launch.shape.threads.iter().product::<u32>();
        let copies = |slice: usize| launch.copies(stream, &derived.interface, slice);
        let given = |&(extra, usage): &(Extra, Usage)| {
            Ok(match (extra, usage) {
                (Extra::Blocks(axis), _) => Given::Number(launch.shape.blocks[axis].into()),
                (Extra::FirstBlock, _) => Given::Number(0),
                (Extra::WaveThreads, _) => {
                    Given::Number(wave.map_or(0, |wave| wave.blocks) * u64::from(block_threads))
                }
                (Extra::DynamicSharedBytes, _) => Given::Number(launch.shape.dynamic_shared_bytes.into()),
                (Extra::Copies { slice, .. }, _) => Given::Number(copies(slice)),
                (_, Usage::Unused) => Given::Nothing,
                (Extra::Derivative(slice), _) if copies(slice) > 1 => Given::Memory(Bytes::zeros(
                    stream,
                    operands[slice].place.bytes() * copies(slice) as usize,
                )?),
                (Extra::Derivative(slice) | Extra::Destination(slice), Usage::Overwrite) => {
                    Given::Memory(Bytes::uninit(stream, operands[slice].place.bytes())?)
                }
                (Extra::Derivative(slice) | Extra::Destination(slice), _) => {
                    Given::Memory(self.shadows.readable(operands[slice].place)?)
                }
                (Extra::Log, _) => launch.log.clone().map_or(Given::Nothing, Given::Memory),
                (Extra::Stack, _) => wave.map_or(Given::Nothing, |wave| Given::Memory(wave.stack.clone())),
                (Extra::Depth | Extra::Votes, _) => Given::Memory(Bytes::zeros(stream, 8)?),
            })
        };
        derived.interface.extras.iter().map(given).collect()
    }

    /// Measures how much stack a thread needs, which makes the host wait.
    fn plan_waves(&mut self, launch: &LaunchStep, operands: &[Operand], contents: &Contents) -> Result<Wave> {
        let Record { stream, ledger, .. } = self.record;
        let measuring = self.derive(launch, operands, DerivativeMode::Measure, false)?;
        let extras = self.extras(launch, &measuring, operands, None)?;
        let slices = launch.inputs(stream, ledger, &measuring, contents)?;
        launch.launch(stream, &measuring, Shape { cluster: 1, ..launch.shape }, &slices, &extras)?;
        drop(slices);
        let mut words = 0;
        for (given, &(extra, _)) in extras.iter().zip(&measuring.interface.extras) {
            if let (Given::Memory(depth), Extra::Depth) = (given, extra) {
                words = depth.handle.cast::<u64>().to_vec()?[0];
            }
        }
        self.note(measuring);
        let block_threads = u64::from(launch.shape.threads.iter().product::<u32>());
        let all_blocks = launch.threads() / block_threads;
        let block_bytes = words.saturating_mul(4 * block_threads);
        // Half of the room is left for the copies of slices that the kernel writes.
        let fitting = MOST_STACK_BYTES.min(ledger.free() / 2) as u64 / block_bytes.max(1);
        let blocks = if launch.shape.is_cooperative {
            all_blocks
        } else {
            fitting.clamp(1, all_blocks.min(MOST_BLOCKS[0]))
        };
        Ok(Wave { stack: ledger.allocate(stream, block_bytes.saturating_mul(blocks) as usize)?, blocks })
    }
}

/// The blocks that run in one launch, and their stacks.
struct Wave {
    stack: Bytes,
    blocks: u64,
}

/// A grid with a thread for each element of the slices that are gathered, and for each recorded thread.
fn gather_blocks(launch: &LaunchStep, derived: &Derived, lengths: &[Length]) -> Option<[u32; 3]> {
    let Shape { blocks, threads, .. } = launch.shape;
    let longest = derived.interface.gathered.iter().map(|&slice| launch.len_of(slice)).max()?;
    let mut extents = [1; 3];
    let mut stride = 1u64;
    let mut last_place = 0u64;
    for axis in 0..=lengths.len() {
        let recorded = u64::from(blocks[axis]) * u64::from(threads[axis]);
        last_place = last_place.checked_add((recorded - 1).checked_mul(stride)?)?;
        extents[axis] = match lengths.get(axis) {
            Some(Length::Constant(length)) => *length,
            Some(Length::Word(word)) => word.read(launch.params())?,
            None => longest.max(last_place + 1).div_ceil(stride),
        };
        stride = stride.checked_mul(extents[axis]).filter(|&stride| stride > 0)?;
    }
    let gather_blocks = [0, 1, 2].map(|axis| extents[axis].div_ceil(threads[axis].into()));
    let block_threads = u64::from(threads.iter().product::<u32>());
    let gather_threads = gather_blocks.iter().try_fold(block_threads, |all, &size| all.checked_mul(size))?;
    let fits = (0..3).all(|axis| gather_blocks[axis] <= MOST_BLOCKS[axis]);
    (fits && gather_threads / MOST_ELEMENTS_PER_THREAD <= launch.threads())
        .then(|| gather_blocks.map(|size| size as u32))
}
