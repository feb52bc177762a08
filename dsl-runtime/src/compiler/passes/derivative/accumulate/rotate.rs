//! Has the lanes of a warp take a loop's rounds in different orders, if in each round they all add to one element.
//!
//! That is the reverse of `for j in 0..n { sum += f(x[i], x[j]) }`. The rounds go in tiles of 32. Lane `l` owns round `l`
//! of the tile: it loads what depends on the round alone, and keeps the round's sums. At step `k` it runs round `l ^ k`, and
//! trades values and terms with that round's owner. So a round costs one shuffle for each load and each sum, and a tile ends
//! in one coalesced atomic addition.
//!
//! It is sound if the rounds can run in any order: they write nothing but adjoints that are only added to, and pass on
//! nothing but sums. Whether all lanes are there, with as many rounds left, is tested as the kernel runs. The rounds that
//! are left over go through the loop as it was.

use rustc_hash::{FxHashMap, FxHashSet};

use super::sums::add_unless_zero;
use super::{computable_from, compute, countdown_exit, free_additions, is_block_index};
use crate::compiler::analysis::{Analyses, CountedLoop};
use crate::compiler::ir::{Binary, Block, Builder, Compare, Effects, Function, Op, Type, Unroll, Value, Var};
use crate::compiler::passes::derivative::code::{Emit, LANES, emits_through};
use crate::compiler::passes::derivative::interface::Parameters;
use crate::compiler::passes::derivative::variables::{LoopVariables, count_reads};
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::tree::{Primitive, Shuffle, Warp};

const MOST_SUMS: usize = 24;
const MOST_LOADS: usize = 16;
/// Steps run in groups, with all shuffles before or after the arithmetic, so that the GPU can overlap that of several.
/// This is how many values a group may shuffle.
const SHUFFLES_IN_GROUP: usize = 64;
const MOST_STEPS_IN_GROUP: usize = 8;

/// A loop that counts down to zero, and can be rotated.
struct Rotation {
    counter: Var,
    /// The instruction that reads the counter, and the loop's exit.
    count: Value,
    exit: Value,
    /// The additions whose address depends on the round and not on the thread, each with that and its term.
    additions: Vec<(Value, Value, Value)>,
    /// The same for checks and their conditions.
    checks: Vec<(Value, Value)>,
    /// The same for loads and their addresses, if every round makes them once those checks have passed.
    loads: Vec<(Value, Value)>,
}

pub(super) fn rotate_loops(old: &Function, parameters: &Parameters, block: [u32; 3]) -> Function {
    let analyses = Analyses::of(old);
    let additions = free_additions(old, parameters);
    let mut rotations = FxHashMap::default();
    let mut pending = vec![old.body];
    while let Some(block) = pending.pop() {
        for &value in &old[block] {
            match old[value].op {
                Op::If { then, otherwise, .. } => pending.extend([then, otherwise]),
                Op::Loop(body, _) => {
                    rotations.extend(rotation(&analyses, body, &additions).map(|it| (body, it)))
                }
                _ => {}
            }
        }
    }
    let mut rewriter = Rewriter::plain(old);
    let is_whole = rewriter.new.truth(true);
    let mut pass = Rotator { rewriter, rotations: &rotations, block, is_whole, step: None };
    pass.inline(old.body);
    pass.rewriter.new.finish()
}

fn rotation(analyses: &Analyses, body: Block, free: &FxHashMap<Value, (Value, Value)>) -> Option<Rotation> {
    let function = analyses.function;
    let counted = CountedLoop::of(analyses, body)?;
    let count = &counted.count;
    let exit = countdown_exit(&counted)?;
    let of_round = computable_from(function, |value, op| value == count.counter.get || is_block_index(op));
    let mut rotation = Rotation {
        counter: count.counter.var,
        count: count.tested,
        exit: exit.branch,
        additions: Vec::new(),
        checks: Vec::new(),
        loads: loads_of_round(function, body, &of_round),
    };
    let mut is_in_any_order = true;
    function.walk(body, &mut |value, op| match *op {
        _ if let Some(&(address, term)) = free.get(&value) => {
            rotation.additions.extend(of_round.contains(&address).then_some((value, address, term)));
        }
        Op::Check { holds, .. } if of_round.contains(&holds) => rotation.checks.push((value, holds)),
        Op::Break(target) if target == body => is_in_any_order &= function[exit.arm] == [value],
        _ => is_in_any_order &= !op.effects().intersects(Effects::WRITES_MEMORY | Effects::CONVERGENT),
    });
    let is_worthwhile = (1..=MOST_SUMS).contains(&rotation.additions.len());
    (is_in_any_order && is_worthwhile && carries_only_sums(function, body, &rotation)).then_some(rotation)
}

fn loads_of_round(function: &Function, body: Block, of_round: &FxHashSet<Value>) -> Vec<(Value, Value)> {
    let mut loads = Vec::new();
    for &value in &function[body] {
        let mut may_stop = false;
        function.walk_from(value, &mut |_, op| {
            may_stop |= matches!(op, Op::Check { holds, .. } if !of_round.contains(holds));
        });
        match function[value].op {
            _ if may_stop || loads.len() == MOST_LOADS => break,
            Op::Load { address, .. } if of_round.contains(&address) && !of_round.contains(&value) => {
                loads.extend(function.type_of(value).is_float().then_some((value, address)));
            }
            _ => {}
        }
    }
    loads
}

/// Whether each variable that outlasts a round, but for the counter, is only ever added to.
fn carries_only_sums(function: &Function, body: Block, rotation: &Rotation) -> bool {
    let variables = LoopVariables::of(function, body);
    let local = variables.local(&count_reads(function, function.body));
    let is_carried = |var: &Var| variables.set.contains(var) && !local.contains(var);
    // The values that are a carried variable plus some terms.
    let mut sums = FxHashMap::<Value, Var>::default();
    let mut is_plain = true;
    function.walk(body, &mut |value, op| {
        let sum_of = |operand: Value| sums.get(&operand).copied();
        let mut operands = 0;
        op.each_operand(|operand| operands += usize::from(sums.contains_key(&operand)));
        let own = match *op {
            Op::Get(var) if var == rotation.counter => return is_plain &= value == rotation.count,
            Op::Get(var) => Some(var).filter(is_carried),
            Op::Set(var, content) => {
                return is_plain &=
                    var == rotation.counter || sum_of(content) == Some(var).filter(is_carried);
            }
            Op::Binary(Binary::FAdd, a, b) if operands == 1 => sum_of(a).or(sum_of(b)),
            Op::Primitive(Primitive::Fma, ref factors) if operands == 1 => sum_of(factors[2]),
            Op::Select { then, otherwise, .. } if sum_of(then) == sum_of(otherwise) => sum_of(then),
            _ => None,
        };
        is_plain &= own.is_some() || operands == 0;
        sums.extend(own.map(|var| (value, var)));
    });
    is_plain
}

/// The loop's count as this round of a tile starts.
fn count_at(new: &mut Builder, count: Value, round: Value) -> Value {
    let round = new.resize(round, Type::I64);
    new.binary(Binary::Sub, count, round)
}

struct NextTile {
    is_ready: Var,
    loaded: Vec<Var>,
}

struct Tile<'a> {
    body: Block,
    rotation: &'a Rotation,
    /// The loop's count as the tile starts.
    count: Value,
    lane: Value,
    /// The results of the rotation's loads and the sums of its additions, for the round that this lane owns.
    loaded: Vec<Value>,
    sums: Vec<Var>,
}

impl<'a> Tile<'a> {
    fn start_step(&self, new: &mut Builder, number: Value) -> Step<'a> {
        let round = new.binary(Binary::Xor, self.lane, number);
        let count = count_at(new, self.count, round);
        let loads = self.rotation.loads.iter().zip(&self.loaded);
        let loaded = loads.map(|(&(load, _), &own)| (load, new.shuffle(Shuffle::Xor, own, number))).collect();
        let mut terms = FxHashMap::default();
        for (&(addition, ..), sum) in self.rotation.additions.iter().zip(&self.sums) {
            // To add a term to negative zero takes no instruction.
            let nothing = new.float(-0.0, new.function.vars[sum.index()]);
            terms.insert(addition, new.var_with(nothing));
        }
        Step { rotation: self.rotation, count, loaded, terms }
    }
}

/// What is different in the copy of a loop's body that is one step of a tile.
struct Step<'a> {
    rotation: &'a Rotation,
    count: Value,
    /// What stands in for each of the rotation's loads, and takes each of its additions.
    loaded: FxHashMap<Value, Value>,
    terms: FxHashMap<Value, Var>,
}

struct Rotator<'a> {
    rewriter: Rewriter<'a>,
    rotations: &'a FxHashMap<Block, Rotation>,
    block: [u32; 3],
    /// Whether all lanes of the warp are here. They agree on it.
    is_whole: Value,
    step: Option<Step<'a>>,
}

emits_through!(Rotator<'_>, rewriter.new);

impl<'a> Rotator<'a> {
    /// Whether all lanes are here, and the condition holds in all.
    fn in_whole_warp(&mut self, condition: impl FnOnce(&mut Self) -> Value) -> Value {
        let result = self.rewriter.new.cleared_var(Type::Bool);
        self.when(self.is_whole, |this| {
            let condition = condition(this);
            let all = this.rewriter.new.warp(Warp::All, &[condition], Type::Bool);
            this.rewriter.new.set(result, all);
        });
        self.rewriter.new.get(result)
    }

    fn holds_rotation(&self, block: Block) -> bool {
        self.rewriter
            .old
            .any_op(block, |op| matches!(op, Op::Loop(body, _) if self.rotations.contains_key(body)))
    }

    fn enter_arms(&mut self, condition: Value, arms: [Block; 2]) {
        let condition = self.rewriter.value(condition);
        let opposite = self.rewriter.new.not(condition);
        let outer = self.is_whole;
        let wholes = [(arms[0], condition), (arms[1], opposite)]
            .map(|(arm, taken)| if self.holds_rotation(arm) { self.in_whole_warp(|_| taken) } else { outer });
        let arm = |side: usize| {
            move |this: &mut Self| {
                this.is_whole = wholes[side];
                this.inline(arms[side]);
            }
        };
        self.branch(condition, arm(0), arm(1));
        self.is_whole = outer;
    }

    fn run_tiles(&mut self, body: Block, rotation: &'a Rotation) {
        let is_agreed = self.in_whole_warp(|this| {
            let new = &mut this.rewriter.new;
            let count = new.get(rotation.counter);
            let first_lane = new.constant(0, Type::I32);
            let first = new.shuffle(Shuffle::Index, count, first_lane);
            new.compare(Compare::Eq, count, first)
        });
        // A count ends this loop, and no vote, so that later passes can see that it waits for nothing.
        self.when(is_agreed, |this| {
            let new = &mut this.rewriter.new;
            let count = new.get(rotation.counter);
            let tiles = new.binary_with(Binary::UDiv, count, LANES.into());
            let first = new.index(0);
            let old = this.rewriter.old;
            let loaded = rotation.loads.iter().map(|&(load, _)| new.cleared_var(old.type_of(load))).collect();
            let next = NextTile { is_ready: new.new_var(Type::Bool), loaded };
            this.fetch_tile(rotation, &next);
            this.count_up(first, tiles, 1, |this, _| {
                let is_ready = this.rewriter.new.get(next.is_ready);
                this.when(is_ready, |this| this.run_tile(body, rotation, &next));
            });
        });
    }

    /// The values of the round that this lane owns in the tile that the counter has come to.
    fn own_round(&mut self, rotation: &Rotation) -> FxHashMap<Value, Value> {
        let new = &mut self.rewriter.new;
        let lane = new.lane(self.block);
        let count = new.get(rotation.counter);
        FxHashMap::from_iter([(rotation.count, count_at(new, count, lane))])
    }

    /// A tile is ready if it is whole, and each lane finds that the checks of its own round hold.
    fn fetch_tile(&mut self, rotation: &Rotation, next: &NextTile) {
        let old = self.rewriter.old;
        let own = &mut self.own_round(rotation);
        let new = &mut self.rewriter.new;
        let size = new.index(LANES.into());
        let count = new.get(rotation.counter);
        let mut is_ready = new.compare(Compare::ULe, size, count);
        for &(_, holds) in &rotation.checks {
            let holds = compute(old, new, holds, own);
            is_ready = new.binary(Binary::And, is_ready, holds);
        }
        let is_ready = new.warp(Warp::All, &[is_ready], Type::Bool);
        new.set(next.is_ready, is_ready);
        new.when(is_ready, |new| {
            for (&(load, address), &var) in rotation.loads.iter().zip(&next.loaded) {
                let address = compute(old, new, address, own);
                let value = new.value(old[load].op.map_operands(|_| address), old.type_of(load));
                new.set(var, value);
            }
        });
    }

    /// It fetches the tile after this one first, so that those loads overlap with the steps.
    fn run_tile(&mut self, body: Block, rotation: &'a Rotation, next: &NextTile) {
        let old = self.rewriter.old;
        let own = &mut self.own_round(rotation);
        let new = &mut self.rewriter.new;
        let lane = new.lane(self.block);
        let count = new.get(rotation.counter);
        let loaded = next.loaded.iter().map(|&var| new.get(var)).collect();
        let size = new.index(LANES.into());
        new.update(rotation.counter, Binary::Sub, size);
        self.fetch_tile(rotation, next);

        let new = &mut self.rewriter.new;
        let sums =
            rotation.additions.iter().map(|&(_, _, term)| new.cleared_var(old.type_of(term))).collect();
        let tile = Tile { body, rotation, count, lane, loaded, sums };
        let shuffles = rotation.loads.len() + rotation.additions.len();
        let group_size = 1 << (SHUFFLES_IN_GROUP / shuffles).clamp(1, MOST_STEPS_IN_GROUP).ilog2();
        let next_step = new.cleared_var(Type::I32);
        self.repeat(Unroll::By(1), |this, groups| {
            let new = &mut this.rewriter.new;
            let first = new.get(next_step);
            let lanes = new.constant(LANES.into(), Type::I32);
            let goes_on = new.compare(Compare::ULt, first, lanes);
            new.leave_unless(goes_on, groups);
            let steps: Vec<_> =
                (0..group_size).map(|step| new.binary_with(Binary::Add, first, step)).collect();
            this.run_group(&tile, &steps);
            let next = this.rewriter.new.binary_with(Binary::Add, first, group_size);
            this.rewriter.new.set(next_step, next);
        });
        let new = &mut self.rewriter.new;
        for (&(_, address, _), &var) in rotation.additions.iter().zip(&tile.sums) {
            let address = compute(old, new, address, own);
            let sum = new.get(var);
            add_unless_zero(new, address, sum);
        }
    }

    fn run_group(&mut self, tile: &Tile<'a>, numbers: &[Value]) {
        let steps: Vec<_> =
            numbers.iter().map(|&number| tile.start_step(&mut self.rewriter.new, number)).collect();
        let mut terms = Vec::new();
        for (step, &number) in steps.into_iter().zip(numbers) {
            let additions = tile.rotation.additions.iter().zip(&tile.sums);
            terms.extend(additions.map(|((addition, ..), &sum)| (step.terms[addition], number, sum)));
            self.step = Some(step);
            self.inline(tile.body);
        }
        self.step = None;
        let new = &mut self.rewriter.new;
        for (term, number, sum) in terms {
            let term = new.get(term);
            let received = new.shuffle(Shuffle::Xor, term, number);
            new.update(sum, Binary::FAdd, received);
        }
    }

    /// Returns whether it has dealt with the instruction.
    fn in_step(&mut self, value: Value) -> bool {
        let Some(step) = &self.step else { return false };
        match self.rewriter.old[value].op {
            _ if value == step.rotation.count => self.rewriter.define(value, step.count),
            _ if value == step.rotation.exit => {}
            Op::Set(var, _) if var == step.rotation.counter => {}
            _ if let Some(&loaded) = step.loaded.get(&value) => self.rewriter.define(value, loaded),
            Op::Check { holds, .. } if step.rotation.checks.contains(&(value, holds)) => {
                self.rewriter.new.effect(Op::Assume(self.rewriter.value(holds)));
            }
            Op::Primitive(_, ref operands) if let Some(&sum) = step.terms.get(&value) => {
                self.rewriter.new.update(sum, Binary::FAdd, self.rewriter.value(operands[1]));
            }
            _ => return false,
        }
        true
    }
}

impl<'a> Pass<'a> for Rotator<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        if self.in_step(value) {
            return;
        }
        match self.rewriter.old[value].op {
            Op::If { condition, then, otherwise }
                if self.holds_rotation(then) || self.holds_rotation(otherwise) =>
            {
                self.enter_arms(condition, [then, otherwise]);
            }
            Op::Loop(body, _) if let Some(rotation) = self.rotations.get(&body) => {
                self.run_tiles(body, rotation);
                self.keep(value);
            }
            _ => self.keep(value),
        }
    }
}
