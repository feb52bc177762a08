//! Reverse mode, for a kernel that has [no jumps](super::structure) and whose threads [stay together](super::converge).
//!
//! The backward kernel first runs the kernel's own code, the *sweep*. Then it goes through that code from the end, and
//! passes each result's adjoint to the operands. A barrier's adjoint is a barrier, a load's is an atomic addition to the
//! shadow, and a store's takes the shadow's value and leaves zero.
//!
//! Outside loops each instruction runs once, so its value just stays in a register. A loop's rounds are taken from the
//! last. Each is *replayed* to get its values back, and then reversed. What a replay cannot compute is saved by the
//! sweep: the variables that pass from round to round, and what is loaded from memory that may change. All of those are
//! saved at first, and [pruning](super::prune) leaves the ones that are needed. So a sum saves nothing.
//!
//! | File | Job |
//! |---|---|
//! | `sweep` | Writes the kernel's own code, and finds its values again |
//! | `loops` | Decides what each loop saves, and reverses it |
//! | `adjoints` | Holds the adjoints of values and variables |
//! | `instruction` | The adjoint of each instruction |
//! | `stack` | Keeps the saved values, and measures the room for them |

mod adjoints;
mod instruction;
mod loops;
pub(super) mod stack;
mod sweep;

use rustc_hash::{FxHashMap, FxHashSet};

use super::activity::Activity;
use super::code::emits_through;
use super::interface::Parameters;
use super::shadow::Shadows;
use super::variables::count_reads;
use crate::compiler::ir::{Block, Builder, Function, SiteId, Value, Var};
use adjoints::{Holder, Level};
use loops::{LoopPlan, LoopRun};
use stack::Frames;
use sweep::{Known, Run};

/// `sweep_only` are the checks that a replay leaves out.
pub(super) fn reverse<'a>(
    old: &'a Function,
    activity: &'a Activity<'a>,
    block: [u32; 3],
    sweep_only: &'a FxHashSet<SiteId>,
    parameters: &mut Parameters,
) -> (Function, Frames) {
    let mut new = Builder::like(old, old.first_position());
    let shadows = Shadows::declare(&mut new, activity, parameters);
    shadows.clear(&mut new, block);
    let vars: Vec<_> = (0..old.vars.len() as u32).map(Var).collect();
    let active_vars = vars.iter().filter(|&&var| activity.of_var(var));
    let homes = active_vars.map(|&var| (Holder::Var(var), new.cleared_var(old.vars[var.index()]))).collect();
    let mut defining_blocks = vec![old.body; old.instructions.len()];
    for (block, values) in (0..).map(Block).zip(&old.blocks) {
        values.iter().for_each(|value| defining_blocks[value.index()] = block);
    }
    let mut reverser = Reverser {
        old,
        activity,
        shadows,
        block,
        sweep_only,
        plans: loops::plan_loops(old, &activity.memory),
        all_reads: count_reads(old, old.body),
        defining_blocks,
        open: FxHashSet::from_iter([new.block]),
        new,
        run: Run::FIRST,
        values: FxHashMap::default(),
        vars,
        loop_runs: FxHashMap::default(),
        frames: Frames::default(),
        homes,
        level: Level::of(old.body),
    };
    reverser.sweep_and_reverse(&old[old.body]);
    (reverser.new.finish(), reverser.frames)
}

struct Reverser<'a> {
    old: &'a Function,
    activity: &'a Activity<'a>,
    shadows: Shadows,
    block: [u32; 3],
    sweep_only: &'a FxHashSet<SiteId>,
    plans: FxHashMap<Block, LoopPlan>,
    all_reads: FxHashMap<Var, usize>,
    defining_blocks: Vec<Block>,

    new: Builder,
    /// The new blocks around this point, whose values are visible.
    open: FxHashSet<Block>,
    run: Run,
    /// The latest copy of each old value and variable. Each replay has variables of its own.
    values: FxHashMap<Value, Known>,
    vars: Vec<Var>,
    /// What the latest run of each loop left for its reversal.
    loop_runs: FxHashMap<Block, LoopRun>,
    frames: Frames,

    /// The variable in which each adjoint crosses from one new block to another.
    homes: FxHashMap<Holder, Var>,
    level: Level,
}

emits_through!(Reverser<'_>, new);

impl Reverser<'_> {
    /// Keeps track of the block that `fill` writes, which has just been entered.
    fn opened(&mut self, fill: impl FnOnce(&mut Self)) {
        let block = self.new.block;
        self.open.insert(block);
        fill(self);
        self.open.remove(&block);
    }
}
