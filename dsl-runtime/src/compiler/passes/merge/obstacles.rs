//! What keeps a kernel's threads from being merged.

use super::dependence::Dependence;
use super::drain;
use super::interior::RESTART;
use super::profile::Profile;
use crate::compiler::analysis::{Addresses, Launch, Uniformity, may_spin};
use crate::compiler::input::Merge;
use crate::compiler::ir::{Effects, Function, Module, Op, Role, Value};
use crate::compiler::passes::explanation::Obstacle;
use crate::compiler::passes::limits::SHARED_BYTES;
use crate::compiler::passes::poll;
use crate::tree::Primitive;

/// The most instructions that the copies may have together, and so bounds the time to compile them.
pub(super) const MOST_INSTRUCTIONS: u64 = 12_000;
/// The most local memory that they may have together.
const MOST_LOCAL_BYTES: u64 = 16 << 10;
/// Leaves room for the logical grid among the 4,096 bytes that every driver takes.
const MOST_PARAMETER_BYTES: u64 = 4096 - 16;

/// How a kernel's threads work together.
#[derive(Clone, Copy)]
pub(super) struct Cooperation {
    /// It has barriers or shared memory.
    pub in_blocks: bool,
    pub in_warps: bool,
    /// Some threads may end while others go on to a barrier, so the slow path needs a [`drain`].
    pub drains: bool,
}

impl Cooperation {
    /// Whether each thread must keep its place in its block, and the whole block must take the same path.
    pub fn is_any(self) -> bool {
        self.in_blocks || self.in_warps
    }

    /// Merges blocks in place of neighbouring threads, if need be.
    pub fn nearest_possible(self, merge: Merge) -> Merge {
        let [x, y, z] = merge.blocks;
        if self.is_any() { Merge { threads: 1, blocks: [x * merge.threads, y, z] } } else { merge }
    }
}

/// Whether threads may wait for others that are not in their block, so that it matters how many run at once.
pub(crate) fn relies_on_schedule(module: &Module) -> bool {
    module.has_grid_barrier()
        || module.functions.iter().any(|function| may_spin(function, &Addresses::of(function)))
}

pub(super) fn is_warp_operation(op: &Op) -> bool {
    op.is_convergent() && !op.waits()
}

pub(super) fn of_kernel(module: &Module, launch: &Launch) -> Result<Cooperation, Obstacle> {
    let kernel = module.kernel();
    let bounds = module.demands.bounds;
    let general = [
        (module.demands.tiles.is_some(), "it uses tiles"),
        (module.size() as u64 > MOST_INSTRUCTIONS / 4, "it is too large"),
        (kernel[kernel.body].is_empty(), "it does nothing"),
        (!launch.variant.small, "a slice or its grid has 2^31 elements or more"),
        (bounds.min_blocks.is_some() || bounds.max_registers.is_some(), "it bounds its registers"),
        (module.parameter_layout().1 > MOST_PARAMETER_BYTES, "its parameters are too large"),
    ];
    if let Some((_, reason)) = general.into_iter().find(|&(applies, _)| applies) {
        return Err(Obstacle::new(reason));
    }
    for function in &module.functions {
        let mut first = None;
        function.walk(function.body, &mut |value, op| {
            let reason = of_operation(op).or_else(|| of_callee(op).filter(|_| function.role != Role::Kernel));
            first = first.or(reason.map(|reason| (reason, value)));
        });
        if let Some((reason, value)) = first {
            return Err(Obstacle::at(reason, function, value));
        }
    }
    if relies_on_schedule(module) || poll::needs_polls(module) {
        return Err(Obstacle::new("a loop may wait for other threads"));
    }
    Ok(Cooperation {
        in_blocks: kernel.any_op(kernel.body, |op| op.waits() || matches!(op, Op::SharedAddress(_))),
        in_warps: kernel.any_op(kernel.body, is_warp_operation),
        drains: false,
    })
}

fn of_operation(op: &Op) -> Option<&'static str> {
    use Primitive::{Contain, DynamicShared, DynamicSharedBytes, GridBarrier, HasFaulted, Survive};
    match op {
        Op::BeginPrint { .. } | Op::Printf { .. } => Some("it prints"),
        Op::Outside { .. } => Some("it calls linked code"),
        Op::Assembly(assembly, _) if !assembly.is_self_contained => Some("it has inline PTX with effects"),
        Op::Primitive(GridBarrier, _) => Some("it waits for the whole grid"),
        Op::Primitive(DynamicShared(_) | DynamicSharedBytes, _) => {
            Some("its dynamic shared memory is too large")
        }
        Op::Primitive(Contain | Survive | HasFaulted, _) => Some("it handles faults itself"),
        _ => None,
    }
}

/// A function that is called does not know which copy it runs for.
fn of_callee(op: &Op) -> Option<&'static str> {
    use Primitive::{BlockIdx, GridDim, ThreadIdx};
    if matches!(op, Op::Primitive(ThreadIdx(_) | BlockIdx(_) | GridDim(_), _) | Op::SharedAddress(_)) {
        Some("a function that is not inlined reads the thread's indices")
    } else if op.effects().intersects(Effects::MAY_EXIT | Effects::CONVERGENT) {
        Some("a function that is not inlined may fault or wait")
    } else {
        None
    }
}

/// In the fast path a thread never sits out a wait while it has another copy to run.
pub(super) fn of_fast_path(
    fast: &Function,
    dependence: &Dependence,
    block: [u32; 3],
) -> Result<(), Obstacle> {
    for waiting in [Waiting::in_blocks(fast), Waiting::in_warps(fast, block)] {
        if let Some(wait) = waiting.divergent_wait() {
            return Err(Obstacle::at("only some threads may reach a barrier or warp operation", fast, wait));
        }
        if let Some(exit) = waiting.lone_exits().find(|&exit| dependence.control(exit) != 0) {
            return Err(Obstacle::at(
                "a thread may end or fault alone, before others wait for it",
                fast,
                exit,
            ));
        }
    }
    Ok(())
}

pub(super) fn of_factors(profile: &Profile, cooperation: Cooperation, merge: Merge) -> Result<(), Obstacle> {
    let drain_bytes = if cooperation.drains { drain::SHARED_BYTES } else { 0 };
    let reason = if !merge.is_valid() || merge.threads > 1 && cooperation.is_any() {
        "its threads cannot be merged by those factors"
    } else if profile.instructions.total(merge) > MOST_INSTRUCTIONS {
        "its copies would be too large"
    } else if profile.shared_bytes.total(merge) + drain_bytes > SHARED_BYTES {
        "its copies would need too much shared memory"
    } else if profile.local_bytes.total(merge) > MOST_LOCAL_BYTES {
        "its copies would need too much local memory"
    } else {
        return Ok(());
    };
    Err(Obstacle::new(reason))
}

/// How the threads of a block, or the lanes of a warp, arrive at their waits.
pub(super) struct Waiting<'a> {
    function: &'a Function,
    pub uniformity: Uniformity,
    waits: Vec<Value>,
    /// For each instruction, whether one of those may run after it.
    is_before_wait: Vec<bool>,
}

impl<'a> Waiting<'a> {
    pub fn in_blocks(function: &'a Function) -> Self {
        Self::new(function, Uniformity::of(function, &Addresses::of(function)), Op::waits)
    }

    pub fn in_warps(function: &'a Function, block: [u32; 3]) -> Self {
        let uniformity = Uniformity::within_warps(function, &Addresses::of(function), Some(block));
        Self::new(function, uniformity, is_warp_operation)
    }

    fn new(function: &'a Function, uniformity: Uniformity, is_wait: fn(&Op) -> bool) -> Self {
        let mut order = Vec::new();
        let mut waits = Vec::new();
        // The instructions before this place come before a wait, or share a loop with one.
        let mut horizon = 0;
        let mut loop_end = 0;
        function.walk(function.body, &mut |value, op| {
            order.push(value);
            if let Op::Loop(body, _) = *op
                && order.len() > loop_end
            {
                loop_end = order.len() + function.size(body);
            }
            if is_wait(op) {
                waits.push(value);
                horizon = loop_end.max(order.len());
            }
        });
        let mut is_before_wait = vec![false; function.instructions.len()];
        order[..horizon].iter().for_each(|value| is_before_wait[value.index()] = true);
        Self { function, uniformity, waits, is_before_wait }
    }

    /// A wait that some running threads may not reach with the others.
    pub fn divergent_wait(&self) -> Option<Value> {
        self.waits.iter().copied().find(|&wait| self.uniformity.is_divergent(wait))
    }

    pub fn may_wait_after(&self, value: Value) -> bool {
        self.is_before_wait[value.index()]
    }

    /// Whether an instruction may end some threads while others go on to a wait.
    pub fn is_lone_exit(&self, value: Value) -> bool {
        let is_divergent = self.uniformity.is_divergent(value);
        self.may_wait_after(value)
            && match self.function[value].op {
                Op::Exit => is_divergent,
                Op::Check { holds, site, .. } => {
                    site != RESTART && (is_divergent || self.uniformity.varies(holds))
                }
                _ => false,
            }
    }

    pub fn lone_exits(&self) -> impl Iterator<Item = Value> {
        (0..self.function.instructions.len() as u32).map(Value).filter(|&value| self.is_lone_exit(value))
    }
}
