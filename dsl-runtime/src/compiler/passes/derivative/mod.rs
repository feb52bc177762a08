//! Automatic differentiation: turns a lowered kernel into one of its derivatives, which the other passes then optimise.
//!
//! | Step | Files | Modes |
//! |---|---|---|
//! | Inline, and unroll short loops | `prepare` | All |
//! | Check the rules of `with_derivative` | `linearity` | All |
//! | Check where addresses come from, and what depends on them | `provenance` | All |
//! | Find how changes flow, and what is refused | `flow`, `summary`, `activity` | All |
//! | Log what another run would not repeat | `volatile`, `log` | All |
//! | Compute tangents | `forward` | Forward |
//! | Remove jumps, and keep threads together | `structure`, `converge` | Backward |
//! | Compute adjoints | `reverse` | Backward |
//! | Remove what is not needed | `prune` | Both |
//! | Do without atomics where that is sound | `accumulate` | Backward |
//!
//! Nothing here refuses a flow. A derivative takes a refused edge as no edge, and the tape reports each gradient that
//! the [`Summary`] shows to depend on one.

mod accumulate;
mod activity;
mod change;
mod code;
mod converge;
mod finish;
mod flow;
mod forward;
mod interface;
mod linearity;
mod log;
mod partials;
mod prepare;
mod provenance;
mod prune;
mod reverse;
mod roots;
mod shadow;
mod structure;
mod summary;
mod variables;
mod volatile;

pub(crate) use flow::Channel;
pub(crate) use interface::{Extra, Interface, Length, Usage};
pub(crate) use summary::{Flow, Port, Summary};

use crate::compiler::input::{Derivative, DerivativeMode};
use crate::compiler::ir::{Binary, Function, Module, Op, Root, Value};
use crate::compiler::lower::FloatNotes;
use crate::error::{Error, ErrorKind, Result};
use crate::tree::Position;
use activity::Activity;
use interface::Parameters;
use prepare::clean_up;

/// Something that has no derivative.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Refusal {
    pub position: Position,
    pub cause: &'static str,
}

/// Only the block and the grid of `derivative` count.
pub(crate) fn summarise(mut module: Module, notes: &FloatNotes, derivative: &Derivative) -> Result<Summary> {
    if let Some(refusal) = summary::whole_refusal(&module) {
        return Ok(Summary::refused(&module, refusal));
    }
    prepare::prepare(&mut module, derivative)?;
    let faults = provenance::address_faults(module.kernel(), notes);
    // A refusal would spoil only the flows between the kernel's own slices, and this may touch any buffer.
    if let Some(position) = faults.unknown_access {
        let message = format!(
            "{position}: a tape cannot record `{}`, which uses an address that comes from none of its slices; pass \
             that memory as a slice, or launch the kernel within a rule or `unrecorded` (see `terrane::gradient`)",
            module.name
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    if let Some(refusal) = faults.dependence {
        return Ok(Summary::refused(&module, refusal));
    }
    let faulty_rules = linearity::check_rules(&mut module.functions[0]);
    Ok(Summary::of(&module, notes, &faulty_rules))
}

/// The interface does not depend on `uses_warps`, which says whether warp operations are cheap.
pub(crate) fn differentiate(
    mut module: Module,
    notes: &FloatNotes,
    derivative: &Derivative,
    uses_warps: bool,
) -> Result<(Module, Interface)> {
    prepare::prepare(&mut module, derivative)?;
    linearity::remove_marks(&mut module.functions[0]);
    let mut parameters = Parameters::of(module.kernel());
    if parameters.slices.len() != derivative.slices.len() {
        return Err(Error::new(
            ErrorKind::Internal,
            format!("`{}` has other slices than were recorded", module.name),
        ));
    }
    let kernel = &module.functions[0];
    let sites = &mut module.sites;
    let is_own = matches!(derivative.mode, DerivativeMode::Recording | DerivativeMode::Replay);
    let mut derived = if derivative.mode == DerivativeMode::Recording {
        log::write_log(kernel, derivative.block, &mut parameters)
    } else if is_own {
        prepare::strip_reports(kernel, sites)
    } else {
        let replayed = log::read_log(kernel, derivative.block, &mut parameters, sites);
        let mut replayed = prepare::strip_reports(&replayed, sites);
        clean_up(&mut replayed);
        let mut deriver = Deriver { notes, derivative, parameters: &mut parameters, sites, uses_warps };
        match derivative.mode {
            DerivativeMode::Forward => deriver.forward(&replayed),
            _ => deriver.backward(&replayed),
        }
    };
    derived = finish::expand(&derived, &mut parameters);
    let interface = parameters.finish(&mut derived, is_own);
    if !is_own {
        module.demands.outside.clear();
        // The kernel's own bounds were chosen for its own need of registers.
        module.demands.bounds.min_blocks = None;
        module.demands.bounds.max_registers = None;
    }
    // The tape passes device variables as it does other slices.
    module.demands.variables.clear();
    module.functions = vec![derived];
    Ok((module, interface))
}

struct Deriver<'a> {
    notes: &'a FloatNotes,
    derivative: &'a Derivative,
    parameters: &'a mut Parameters,
    sites: &'a mut Vec<crate::compiler::abi::site::Site>,
    uses_warps: bool,
}

impl Deriver<'_> {
    fn activity<'f>(&self, kernel: &'f Function) -> Activity<'f> {
        Activity::of(kernel, self.notes, &self.parameters.slices, &self.derivative.slices)
    }

    fn results(&self) -> Vec<Root> {
        self.parameters.derivatives().map(|(_, param)| Root::Param(param)).collect()
    }

    fn forward(&mut self, kernel: &Function) -> Function {
        let activity = self.activity(kernel);
        let mut derived = forward::forward(kernel, &activity, self.derivative.block, self.parameters);
        prune::prune(&mut derived, &self.results(), false);
        derived
    }

    fn backward(&mut self, kernel: &Function) -> Function {
        let block = self.derivative.block;
        let kernel = structure::remove_jumps(kernel, self.sites);
        let (kernel, sweep_only) = converge::converge(&kernel, block, self.parameters, self.sites);
        let activity = self.activity(&kernel);
        let mut own_parameters = self.parameters.clone();
        let (mut derived, mut frames) =
            reverse::reverse(&kernel, &activity, block, &sweep_only, self.parameters);
        prune::prune(&mut derived, &self.results(), true);
        let has_stack = frames.keep_needed(&derived);
        if self.derivative.mode == DerivativeMode::Measure {
            let mut measuring = reverse::stack::measure(&kernel, &frames, &mut own_parameters);
            let depth: Vec<_> = own_parameters.param(Extra::Depth).map(Root::Param).into_iter().collect();
            prune::prune(&mut measuring, &depth, true);
            *self.parameters = own_parameters;
            return measuring;
        }
        if has_stack {
            derived = frames.spill(derived, block, self.parameters, self.sites);
        }
        clean_up(&mut derived);
        derived = accumulate::avoid_atomics(&derived, self.derivative, self.parameters, self.uses_warps);
        if has_stack { finish::run_in_waves(&derived, self.parameters) } else { derived }
    }
}

/// Whether a lowered kernel just stores the sum of the two floats that it loads.
pub(crate) fn stores_sum(mut module: Module) -> bool {
    let kernel = &mut module.functions[0];
    clean_up(kernel);
    let is_param = |value: Value| matches!(kernel[value].op, Op::Param(_));
    let is_sum = |value: Value| matches!(kernel[value].op, Op::Binary(Binary::FAdd, a, b) if a != b && is_param(a) && is_param(b));
    let stores: Vec<_> = kernel[kernel.body].iter().filter(|&&value| !kernel[value].op.is_pure()).collect();
    matches!(stores[..], [&check, &store] if matches!(kernel[check].op, Op::Check { .. })
        && matches!(kernel[store].op, Op::Store { value, .. } if is_sum(value)))
}
