//! Runs a batch's steps in order, with as many as it can in each kernel.

use super::group::{Context, Group, Refusal, Sink, Source};
use super::plan::Plan;
use super::slots::State;
use super::step::{Kind, Step};
use super::{Machine, library};
use crate::kernel::division_at;
use crate::op::{ArrayId, Dims, Function, Storage, View};
use terrane::{Error, ErrorKind};

pub struct Batch<'a> {
    machine: &'a mut Machine,
    steps: &'a [Step],
    plan: &'a mut Plan,
    group: Group,
}

impl<'a> Batch<'a> {
    pub fn new(machine: &'a mut Machine, steps: &'a [Step], plan: &'a mut Plan) -> Self {
        Self { machine, steps, plan, group: Group::default() }
    }

    /// Runs the steps, but stops at the first end of a kernel from `enough` on. Gives the step that it stopped
    /// at. Stopping there, and not at a count, gives a loop the same kernels in each batch.
    pub fn run(mut self, enough: usize) -> usize {
        for (at, step) in self.steps.iter().enumerate() {
            if self.plan.inlined.contains_key(&step.target.array) || self.join(at).is_ok() {
                continue;
            }
            self.close(at);
            if at >= enough {
                return at;
            }
            if let Err(error) = self.begin(at) {
                self.machine.fail(step.target.array, error);
            }
        }
        self.close(self.steps.len());
        self.steps.len()
    }

    /// Starts a kernel with this step, or runs it alone.
    fn begin(&mut self, at: usize) -> Result<(), Error> {
        let step = &self.steps[at];
        match &step.kind {
            Kind::Fail(error) => Err(error.clone()),
            Kind::Matmul(_) | Kind::Fft { .. } => library::run(self.machine, self.steps, at),
            _ => match self.join(at) {
                Ok(()) => Ok(()),
                Err(Refusal::Failed(error)) => Err(error),
                Err(Refusal::Apart) => self.assign_through_copy(at),
            },
        }
    }

    /// Adds a step to the kernel that is being gathered.
    fn join(&mut self, at: usize) -> Result<(), Refusal> {
        let Step { target, kind, .. } = &self.steps[at];
        let source_shape = || self.steps[at].reads().next().map_or_else(Dims::new, View::shape);
        match *kind {
            Kind::Map(_) | Kind::Assign => self.add(at, &target.shape(), Sink::Store(target), target),
            Kind::Reduce(reduction, axis) => {
                self.add(at, &source_shape(), Sink::Fold(target.array, reduction, axis), target)
            }
            Kind::Reshape => {
                let shape = source_shape();
                self.add(at, &shape, Sink::Store(&View::whole(target.array, target.dtype, &shape)), target)
            }
            Kind::Matmul(_) | Kind::Fft { .. } | Kind::Fail(_) => Err(Refusal::Apart),
        }
    }

    fn add(&mut self, at: usize, shape: &Dims, sink: Sink<'_>, target: &View) -> Result<(), Refusal> {
        let mark = self.group.mark();
        let context = Context { steps: self.steps, plan: self.plan, slots: &self.machine.slots };
        let outcome = self.group.evaluate(context, at, shape).and_then(|value| {
            if !self.group.accepts(sink) {
                return Err(Refusal::Apart);
            }
            self.make_room(target, at).map_err(Refusal::Failed)?;
            self.group.add(sink, value);
            Ok(())
        });
        outcome.inspect_err(|_| self.group.rewind(mark))
    }

    /// Gives the target a buffer, if it is new, or has failed and is to be overwritten whole.
    fn make_room(&mut self, target: &View, at: usize) -> Result<(), Error> {
        let Machine { slots, launcher, failures } = &mut *self.machine;
        match slots.storage(target.array) {
            Err(_) if target.is_whole() => {
                let storage = Storage::for_result(&launcher.stream, target.dtype, target.len());
                slots.replace(
                    target.array,
                    State::Stored(storage.map_err(|error| failures.raise(self.steps[at].blame(&error)))?),
                );
                Ok(())
            }
            stored => stored.map(drop),
        }
    }

    /// For an assignment whose source overlaps its target.
    fn assign_through_copy(&mut self, at: usize) -> Result<(), Error> {
        let target = &self.steps[at].target;
        self.machine.slots.storage(target.array)?;
        let copy = View::whole(self.machine.slots.add(), target.dtype, &target.shape());
        if let Err(Refusal::Failed(error)) = self.add(at, &copy.base, Sink::Store(&copy), &copy) {
            self.machine.slots.remove(copy.array);
            return Err(error);
        }
        self.close(at);
        let outcome = self.machine.slots.storage(copy.array).map(drop);
        if outcome.is_ok() {
            let value = self.group.load(copy.clone());
            self.group.add(Sink::Store(target), value);
            self.group.steps.push(at);
            self.close(at);
        }
        self.machine.slots.remove(copy.array);
        outcome
    }

    /// Launches the kernel that was gathered, and frees what no step from `next` on needs.
    fn close(&mut self, next: usize) {
        let Machine { slots, launcher, .. } = &mut *self.machine;
        if !self.group.is_empty()
            && let Err(error) = launcher.run(&self.group, self.steps, slots)
        {
            let error = self.blame(&error);
            let error = self.machine.failures.raise(error);
            self.group.outputs().for_each(|array| self.machine.fail(array, error.clone()));
        }
        self.group.clear();
        while let Some((_, array)) = self.plan.last_needs.pop_if(|(last, _)| *last < next) {
            self.release(array);
        }
    }

    fn release(&mut self, array: ArrayId) {
        let slots = &mut self.machine.slots;
        slots[array].is_in_batch = false;
        if slots[array].is_freed {
            slots.remove(array);
        }
    }

    /// Names the operation that made the kernel fail, or those that may have.
    fn blame(&self, error: &Error) -> Error {
        let step_of = |source: &Source| {
            if let Source::Apply { step, .. } = source { Some(&self.steps[*step]) } else { None }
        };
        let division =
            error.fault().and_then(division_at).and_then(|node| step_of(&self.group.nodes.get(node)?.source));
        if let Some(step) = division {
            return step.blame(&Error::new(ErrorKind::Fault, "attempt to divide by zero"));
        }
        let steps = self.group.steps.iter().map(|&at| &self.steps[at]);
        let mut quotes = Vec::new();
        for step in steps.filter(|step| matches!(step.kind, Kind::Map(Function::Quoted(_)))) {
            let name = format!("`{}` at {}", step.name(), step.site);
            if !quotes.contains(&name) {
                quotes.push(name);
            }
        }
        match quotes.is_empty() {
            true => self.steps[self.group.steps[0]].blame(error),
            false => Error::new(error.kind(), format!("{} failed: {error}", quotes.join(" or "))),
        }
    }
}
