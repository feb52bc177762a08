//! Launches groups as kernels, and keeps those that it has built.

use super::call::Call;
use super::group::{Group, Sink};
use super::layout::{Layout, is_gpu_like};
use super::slots::{Slots, State};
use super::step::{Kind, Step};
use super::tracer::Tracer;
use crate::kernel::{Program, Team, Walk};
use crate::op::{ArrayId, Dims, Storage, View};
use crate::report::{Launch, Log};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use std::slice::from_ref;
use std::sync::PoisonError;
use terrane::{BuiltKernel, Device, Error, ErrorKind, Result, Stream};
use tracing::debug_span;

/// Past this many, the programs are forgotten. Their compiled code stays in the device's cache.
const MOST_PROGRAMS: usize = 1024;

pub struct Launcher {
    pub device: Device,
    pub stream: Stream,
    pub logs: Vec<Log>,
    pub launches: u64,
    pub kernels: u64,
    /// Started by the first event that a subscriber wants.
    tracer: Option<Tracer>,
    last_outputs: Dims<ArrayId>,
    /// The direction of the last kernel.
    is_backwards: bool,
    built: FxHashMap<Program, BuiltKernel>,
    /// The hashes of the programs with quotes, for counting them. Such a kernel is built for each launch, with
    /// that launch's quotes, and keeping its program would keep their buffers.
    quoted: FxHashSet<u64>,
}

impl Launcher {
    pub fn new(device: &Device) -> Result<Self> {
        // A stream of its own, so that the faults which it collects are its own.
        let stream = device.new_stream()?;
        Ok(Self {
            device: device.clone(),
            stream,
            logs: Vec::new(),
            launches: 0,
            kernels: 0,
            tracer: None,
            last_outputs: Dims::new(),
            is_backwards: false,
            built: FxHashMap::default(),
            quoted: FxHashSet::default(),
        })
    }

    /// Queues the groups as a kernel. Waits for it if it can fault, so that a fault is this kernel's.
    /// A group that folds or that can fault comes alone.
    pub fn run(&mut self, groups: &[Group], steps: &[Step], slots: &mut Slots) -> Result<()> {
        let last_step = groups.iter().flat_map(|group| &group.steps).max();
        let _site = last_step.map(|&at| steps[at].site.enter());
        let layouts: Vec<_> = groups.iter().map(|group| Layout::new(group, groups, &self.device)).collect();
        let (group, layout) = (&groups[0], &layouts[0]);
        if group.folds.is_empty() || layout.parts() == 1 {
            let results = group.folds.iter().map(|&(array, ..)| array).collect::<Vec<_>>();
            return self.launch(groups, &layouts, &results, steps, slots);
        }
        let partials: Vec<ArrayId> = group.folds.iter().map(|_| slots.add()).collect();
        let outcome = self.run_in_parts(group, layout, &partials, steps, slots);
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
        self.launch(from_ref(group), from_ref(layout), partials, steps, slots)?;
        self.run(&[rest], steps, slots)
    }

    /// `results` take the folds.
    fn launch(
        &mut self,
        groups: &[Group],
        layouts: &[Layout],
        results: &[ArrayId],
        steps: &[Step],
        slots: &mut Slots,
    ) -> Result<()> {
        let mut call = Call::default();
        for (group, layout) in groups.iter().zip(layouts) {
            if layout.results > 0 && (layout.len() > 0 || !group.folds.is_empty()) {
                call.add(group, layout, results, steps, self.is_narrow(layout, slots)?);
            }
        }
        if call.program.sections.is_empty() {
            return Ok(());
        }
        let mut buffers = call.arrays.iter().map(|&array| slots.take(array)).collect::<Result<Vec<_>>>()?;
        let outcome = self.submit(&call, &mut buffers);
        for (array, buffer) in call.arrays.iter().copied().zip(buffers) {
            slots.replace(array, State::Stored(buffer));
        }
        let chosen = groups.iter().flat_map(|group| &group.steps).copied();
        self.note(
            outcome?.name(),
            &groups[0].shape,
            groups.iter().flat_map(Group::outputs).count(),
            chosen,
            steps,
        );
        if groups[0].risks() == 0 {
            return Ok(());
        }
        debug_span!("wait").in_scope(|| self.stream.synchronize())?;
        // A quote may have read a buffer that another stream's fault poisoned.
        call.outputs().try_for_each(|array| slots.storage(array)?.require_sound())
    }

    /// Whether to compute places in 32 bits. Kernels check no bounds, so this checks each access's extremes.
    fn is_narrow(&self, layout: &Layout, slots: &Slots) -> Result<bool> {
        let mut is_narrow = layout.len().max(layout.results) < 1 << 30;
        for access in &layout.accesses {
            let Some(array) = access.array else { continue };
            let len = slots.storage(array)?.len();
            if !layout.fits(&access.places, len) {
                return Err(Error::new(ErrorKind::Internal, "a view lies outside its array"));
            }
            is_narrow &= len < 1 << 31;
        }
        Ok(is_narrow && is_gpu_like(&self.device))
    }

    fn submit(&mut self, call: &Call<'_>, buffers: &mut [Storage]) -> Result<BuiltKernel> {
        // A kernel that uses the last one's results starts where that ended, as those are still in the GPU's cache.
        let follows = call.inputs().any(|array| self.last_outputs.contains(&array));
        self.is_backwards = follows && !self.is_backwards && is_gpu_like(&self.device);
        self.last_outputs = call.outputs().collect();

        let program = &call.program;
        let known = self.built.get(program).cloned();
        let quoted = (known.is_none() && program.has_quotes()).then(|| FxBuildHasher.hash_one(program));
        let is_new = quoted.map_or(known.is_none(), |hash| !self.quoted.contains(&hash));
        // Terrane compiles a kernel at its first launch.
        let _compile = is_new.then(|| debug_span!("compile", kernel = program.name()).entered());
        let kernel = known.map_or_else(|| program.build(), Ok)?;
        let _run = debug_span!("run", kernel = kernel.name()).entered();
        kernel.launch(&self.stream, call.grid(&self.device), call.arguments(buffers, self.is_backwards)?)?;
        if is_new {
            if self.built.len() + self.quoted.len() == MOST_PROGRAMS {
                self.built.clear();
                self.quoted.clear();
            }
            match quoted {
                Some(hash) => _ = self.quoted.insert(hash),
                None => _ = self.built.insert(program.clone(), kernel.clone()),
            }
            self.kernels += 1;
        }
        Ok(kernel)
    }

    /// Counts a launch, and tells whoever listens which of the `steps` it was.
    pub fn note(
        &mut self,
        kernel: &str,
        shape: &[usize],
        outputs: usize,
        chosen: impl IntoIterator<Item = usize>,
        steps: &[Step],
    ) {
        self.launches += 1;
        self.logs.retain(|log| log.strong_count() > 0);
        let is_traced = tracing::enabled!(tracing::Level::DEBUG);
        if self.logs.is_empty() && !is_traced {
            return;
        }
        let chosen = std::collections::BTreeSet::from_iter(chosen);
        let operations = chosen.into_iter().map(|at| steps[at].operation()).collect();
        let launch = Launch { kernel: kernel.to_owned(), shape: shape.to_vec(), operations, outputs };
        if is_traced {
            self.tracer = self.tracer.take().or_else(Tracer::start);
            self.tracer.iter_mut().for_each(|tracer| tracer.debug(launch.to_string()));
        }
        for log in self.logs.iter().filter_map(Log::upgrade) {
            log.lock().unwrap_or_else(PoisonError::into_inner).push(launch.clone());
        }
    }
}
