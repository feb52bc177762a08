//! A launch as a step of a tape, and the launches of its derivatives.

use std::any::TypeId;
use std::panic::Location;
use std::sync::Arc;

use super::recorder::{Draft, Recorder};
use super::saved::{Bytes, Ledger};
use super::step::{Action, Operand, refusal_at};
use crate::backend::Shape;
use crate::compiler::{
    self, Derivative, DerivativeMode, Extra, Flow, Interface, SliceRole, Source, Summary, Target, Usage,
};
use crate::device::observer::{self, Event, Launch};
use crate::device::{CallSite, Claim, Mode, Stream};
use crate::error::{Error, ErrorKind, Result};
use crate::launch::{PackedArguments, slice_len, variable_slices};
use crate::memory::SliceHandle;
use crate::tree::Digest;

/// Unless the program says otherwise, each place in a loop that writes to the log has room for this many entries for each
/// thread, or twice as many as the longest slice has elements, or the least.
const LOG_ENTRIES_PER_THREAD: u64 = 4;
const LEAST_LOG_ENTRIES: u64 = 1 << 16;

/// On a GPU, fewer threads lose less by sharing one adjoint than it takes to clear and add up copies of it.
const LEAST_THREADS_FOR_COPIES: u64 = 1 << 16;
const MOST_COPIES: u64 = 32;
/// All copies together must stay in the cache. A longer slice has few collisions anyway.
const MOST_COPIED_ELEMENTS: u64 = 1 << 16;

/// A kernel, for one size of block.
struct Kernel {
    body: TypeId,
    /// Stands for all the rest, beside the body.
    key: u128,
    source: Source,
    summary: Summary,
    flows: Arc<[Flow]>,
    /// With no slices.
    launches: Derivative,
}

/// One of a kernel's derivatives.
pub(super) struct Derived {
    pub key: u128,
    pub source: Source,
    pub interface: Interface,
}

/// What the derivatives of a launch read besides its parameters.
#[derive(Default)]
struct Needs {
    slices: Vec<bool>,
    log: bool,
}

pub(super) struct LaunchStep {
    kernel: Arc<Kernel>,
    pub shape: Shape,
    /// With the device variables.
    params: Box<[u8]>,
    pub log: Option<Bytes>,
    location: &'static Location<'static>,
}

/// The memory that a launch of a derivative gets for each slice, and then for each extra.
pub(super) enum Given {
    Memory(Bytes),
    Nothing,
    Number(u64),
}

fn target_of(stream: &Stream) -> Option<Target> {
    stream.context().backend.clone().gpu().map(|gpu| gpu.target())
}

impl Kernel {
    fn find(stream: &Stream, launch: &Launch<'_>) -> Result<Arc<Self>> {
        let Shape { blocks: [_, y, z], threads, .. } = launch.shape;
        let launches = Derivative {
            mode: DerivativeMode::Recording,
            block: threads,
            has_more_blocks: [y > 1, z > 1],
            slices: Vec::new(),
            may_gather: false,
        };
        let key = Digest::of((launch.shaping, &launches));
        stream.context().cache.get_or_make(&(launch.body, key), || {
            let source = (launch.source)().without_buffers();
            let summary = compiler::summarise(&source, &launches, target_of(stream))?;
            Ok(Self {
                body: launch.body,
                key,
                source,
                flows: summary.flows.as_slice().into(),
                summary,
                launches,
            })
        })
    }

    fn derive(
        &self,
        stream: &Stream,
        mode: DerivativeMode,
        slices: Vec<SliceRole>,
        may_gather: bool,
    ) -> Result<Arc<Derived>> {
        let derivative = Derivative { mode, slices, may_gather, ..self.launches.clone() };
        let key = Digest::of((self.key, &derivative));
        stream.context().cache.get_or_make(&(self.body, key), || {
            let interface = compiler::interface_of(&self.source, &derivative, target_of(stream))?;
            Ok(Derived { key, source: self.source.derived(derivative, interface.fingerprint()), interface })
        })
    }

    /// What any derivative may need, whichever results turn out to matter.
    fn needs(&self, stream: &Stream, varied: &[bool]) -> Result<Arc<Needs>> {
        stream.context().cache.get_or_make(&(self.body, Digest::of((self.key, varied))), || {
            let mut needs = Needs { slices: vec![false; varied.len()], log: false };
            if !varied.contains(&true) {
                return Ok(needs);
            }
            let roles: Vec<_> = varied
                .iter()
                .map(|&is_varied| SliceRole { is_varied, is_useful: true, is_fresh: false })
                .collect();
            let mut modes = vec![DerivativeMode::Forward, DerivativeMode::Backward];
            while let Some(mode) = modes.pop() {
                let interface = &self.derive(stream, mode, roles.clone(), false)?.interface;
                needs
                    .slices
                    .iter_mut()
                    .zip(&interface.slices)
                    .for_each(|(is_needed, &it)| *is_needed |= it != Usage::Unused);
                needs.log |= interface.usage(Extra::Log) != Usage::Unused;
                modes.extend(
                    (interface.usage(Extra::Stack) != Usage::Unused).then_some(DerivativeMode::Measure),
                );
            }
            Ok(needs)
        })
    }
}

impl LaunchStep {
    pub fn record(
        recorder: &Recorder,
        event: &Event<'_>,
        launch: &Launch<'_>,
        run: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let stream = event.stream.unwrap_or(&recorder.stream);
        let kernel = Kernel::find(stream, launch)?;
        let summary = &kernel.summary;
        let variables = variable_slices(stream, &summary.variables)?;
        let mut claims = event.claims.to_vec();
        let mut params = launch.params.to_vec();
        for (slice, mode) in &variables {
            claims.push(slice.claim(*mode)?);
            params.resize(params.len().next_multiple_of(8), 0);
            params.extend([slice.address(), 1].map(u64::to_ne_bytes).as_flattened());
        }
        if !variables.is_empty() {
            observer::announce(Some(recorder), event.stream, &claims, event.location);
        }
        let tensor_map = || refusal_at(CallSite::of_launch(event.location), "a kernel with a tensor map");
        let refusal = summary.refusal.or_else(|| (claims.len() != summary.offsets.len()).then(tensor_map));
        let shape =
            Shape { is_cooperative: launch.shape.is_cooperative || summary.is_cooperative, ..launch.shape };
        let draft = |varied: &[bool]| {
            if let Some(refusal) = refusal {
                return Ok(Draft::opaque(Action::Opaque, &claims, refusal));
            }
            let needs = kernel.needs(stream, varied)?;
            let mut step = Self {
                kernel: kernel.clone(),
                shape,
                params: params.into(),
                log: None,
                location: event.location,
            };
            if needs.log {
                step.log = Some(step.new_log(stream, &recorder.ledger, recorder.options.log_entries)?);
            }
            let draft = Draft::new(
                Action::Launch(Box::new(step)),
                kernel.flows.clone(),
                summary.log_entries == [0; 2],
            );
            Ok(Draft { needs: needs.slices.clone(), ..draft })
        };
        recorder.record_launch(&claims, event.location, draft, |action| match action {
            Action::Launch(step) if step.log.is_some() => step.run_with_log(stream, &claims),
            _ => run(),
        })
    }

    pub fn threads(&self) -> u64 {
        self.shape
            .blocks
            .iter()
            .chain(&self.shape.threads)
            .fold(1, |all, &size| all.saturating_mul(size.into()))
    }

    pub fn params(&self) -> &[u8] {
        &self.params
    }

    /// How many elements a slice has.
    pub fn len_of(&self, slice: usize) -> u64 {
        slice_len(&self.params, self.kernel.summary.offsets[slice])
    }

    /// How many copies of a slice's adjoint a derivative adds to. They have no more elements than it has threads.
    pub fn copies(&self, stream: &Stream, interface: &Interface, slice: usize) -> u64 {
        let has_copies =
            |&(extra, _): &(Extra, Usage)| matches!(extra, Extra::Copies { slice: it, .. } if it == slice);
        let is_short_launch = self.threads() < LEAST_THREADS_FOR_COPIES && target_of(stream).is_some();
        if is_short_launch || !interface.extras.iter().any(has_copies) {
            return 1;
        }
        let fitting = self.threads().min(MOST_COPIED_ELEMENTS).checked_div(self.len_of(slice)).unwrap_or(0);
        1 << fitting.min(self.shape.blocks[0].into()).clamp(1, MOST_COPIES).ilog2()
    }

    fn new_log(&self, stream: &Stream, ledger: &Arc<Ledger>, entries: Option<usize>) -> Result<Bytes> {
        let [once, in_loops] = self.kernel.summary.log_entries.map(|count| count as u64);
        let threads = self.threads();
        let longest =
            (0..self.kernel.summary.offsets.len()).map(|slice| self.len_of(slice)).max().unwrap_or(0);
        let usual = threads
            .saturating_mul(LOG_ENTRIES_PER_THREAD)
            .max(longest.saturating_mul(2))
            .max(LEAST_LOG_ENTRIES);
        let in_loops = entries.map_or(usual.saturating_mul(in_loops), |entries| entries as u64);
        let entries = threads.saturating_mul(once).saturating_add(in_loops);
        let words = entries.saturating_mul(2).saturating_add(threads).saturating_add(1);
        let log = ledger.allocate(stream, words.saturating_mul(8) as usize)?;
        log.fill(stream, &[0]).map(|()| log)
    }

    /// The kernel itself, in one of the modes that take no derivative.
    pub fn own(&self, stream: &Stream, mode: DerivativeMode) -> Result<Arc<Derived>> {
        self.derive(stream, mode, vec![SliceRole::default(); self.kernel.summary.offsets.len()], false)
    }

    fn run_with_log(&self, stream: &Stream, claims: &[Claim<'_>]) -> Result<()> {
        let derived = self.own(stream, DerivativeMode::Recording)?;
        let slices: Vec<_> =
            claims.iter().map(|claim| Given::Memory(Bytes::of(SliceHandle::of_claim(claim)))).collect();
        let extras: Vec<_> = self.log.iter().cloned().map(Given::Memory).collect();
        self.launch(stream, &derived, self.shape, &slices, &extras)
    }

    pub fn derive(
        &self,
        stream: &Stream,
        mode: DerivativeMode,
        roles: Vec<SliceRole>,
        may_gather: bool,
    ) -> Result<Arc<Derived>> {
        self.kernel.derive(stream, mode, roles, may_gather)
    }

    /// The slices for a derivative, given their saved contents. One that it writes gets a copy.
    pub fn inputs(
        &self,
        stream: &Stream,
        ledger: &Arc<Ledger>,
        derived: &Derived,
        contents: &[Option<Bytes>],
    ) -> Result<Vec<Given>> {
        let input = |(&usage, contents): (&Usage, &Option<Bytes>)| match (usage, contents) {
            (Usage::Unused, _) => Ok(Given::Nothing),
            (Usage::Read, Some(contents)) => Ok(Given::Memory(contents.clone())),
            (_, Some(contents)) => ledger.copy_of(stream, contents).map(Given::Memory),
            (_, None) => {
                let message =
                    format!("a bug in Terrane: `{}` reads a slice that was not saved", derived.source.name());
                Err(Error::new(ErrorKind::Internal, message))
            }
        };
        derived.interface.slices.iter().zip(contents).map(input).collect()
    }

    pub fn launch(
        &self,
        stream: &Stream,
        derived: &Derived,
        shape: Shape,
        slices: &[Given],
        extras: &[Given],
    ) -> Result<()> {
        let interface = &derived.interface;
        let mut arguments = PackedArguments::new(&self.params, derived.key, self.location);
        for ((given, &usage), &offset) in
            slices.iter().zip(&interface.slices).zip(&self.kernel.summary.offsets)
        {
            arguments.set_slice(offset, given.memory(usage))?;
        }
        for (given, &(extra, usage)) in extras.iter().zip(&interface.extras) {
            let len = match (given, extra) {
                (Given::Number(number), _) => {
                    arguments.push_number(*number);
                    continue;
                }
                (_, Extra::Derivative(slice) | Extra::Destination(slice)) => {
                    self.len_of(slice) * self.copies(stream, interface, slice)
                }
                (Given::Nothing, _) => 0,
                (Given::Memory(memory), _) => {
                    (memory.len() / if extra == Extra::Stack { 4 } else { 8 }) as u64
                }
            };
            arguments.push_slice(len, given.memory(usage))?;
        }
        let mut dynamic_shared_bytes = shape.dynamic_shared_bytes;
        if interface.usage(Extra::DynamicSharedBytes) != Usage::Unused {
            let copies = dynamic_shared_bytes.next_multiple_of(16) * interface.dynamic_shared_copies;
            dynamic_shared_bytes = copies + interface.more_shared_bytes;
        }
        let explain = |error: Error| {
            let doubled = match error.kind() {
                ErrorKind::InvalidInput if dynamic_shared_bytes > shape.dynamic_shared_bytes => {
                    "shared memory"
                }
                ErrorKind::Compile => "local and shared memory",
                _ => return error,
            };
            let site = CallSite::of_launch(self.location);
            Error::new(
                error.kind(),
                format!("{site}: {error}; a derivative needs the kernel's {doubled} twice"),
            )
        };
        arguments
            .launch(stream, Shape { dynamic_shared_bytes, ..shape }, self.kernel.body, &derived.source)
            .map_err(explain)
    }

    /// Runs the kernel again, on this memory.
    pub fn replay(&self, stream: &Stream, memory: &[Bytes]) -> Result<Arc<Derived>> {
        let derived = self.own(stream, DerivativeMode::Replay)?;
        let slices: Vec<_> = memory.iter().cloned().map(Given::Memory).collect();
        self.launch(stream, &derived, self.shape, &slices, &[]).map(|()| derived)
    }
}

impl Given {
    fn memory(&self, usage: Usage) -> Option<(&crate::memory::DeviceSlice<u8>, Mode)> {
        let Self::Memory(memory) = self else { return None };
        let mode = match usage {
            Usage::Unused | Usage::Read => Mode::Read,
            Usage::Update => Mode::Update,
            Usage::Overwrite => Mode::Overwrite,
        };
        Some((&memory.handle, mode))
    }
}

/// Whether two operands share memory.
pub(super) fn has_overlap(operands: &[Operand]) -> bool {
    let overlap = |a: &Operand, b: &Operand| {
        a.place.allocation == b.place.allocation
            && a.place.start.max(b.place.start) < a.place.end.min(b.place.end)
    };
    operands.iter().enumerate().any(|(index, a)| operands[..index].iter().any(|b| overlap(a, b)))
}
