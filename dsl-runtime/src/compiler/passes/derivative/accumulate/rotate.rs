//! Has the lanes of a warp take a loop's rounds in different orders, if in each round they all add to one element.
//!
//! That is the reverse of `for j in 0..n { sum += f(x[i], x[j]) }`. The rounds go in tiles of 32. At step `k` lane `l` runs
//! round `l + k` of the tile, adds to that round's sum, and hands the sum to the lane that runs the round next. So a round
//! costs one shuffle for each sum, and a tile ends in one coalesced atomic addition.
//!
//! It is sound if the rounds can run in any order: they write nothing but adjoints that are only added to, and pass on
//! nothing but sums. Whether all lanes are there, with as many rounds left, is tested as the kernel runs. The rounds that
//! are left over go through the loop as it was.

use rustc_hash::{FxHashMap, FxHashSet};

use super::sums::add_unless_zero;
use super::{computable_from, compute, free_additions, is_block_index};
use crate::compiler::analysis::{Analyses, CountedLoop};
use crate::compiler::ir::{Binary, Block, Compare, Effects, Function, Op, Type, Unroll, Value, Var};
use crate::compiler::passes::derivative::code::{Emit, LANES, emits_through};
use crate::compiler::passes::derivative::interface::Parameters;
use crate::compiler::passes::derivative::variables::{LoopVariables, count_reads};
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::tree::{Primitive, Shuffle, Warp};

const MOST_SUMS: usize = 24;
const STEPS_UNROLLED: u32 = 4;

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
    let counts_down = !count.rises()
        && !count.includes_limit
        && count.tested == count.counter.get
        && function.type_of(count.tested) == Type::I64
        && [count.counter.amount, count.limit].map(|it| function.known(it)) == [Some(1), Some(0)];
    let [exit] = count.exits[..] else { return None };
    let of_round = computable_from(function, |value, op| value == count.counter.get || is_block_index(op));
    let mut rotation = Rotation {
        counter: count.counter.var,
        count: count.tested,
        exit: exit.branch,
        additions: Vec::new(),
        checks: Vec::new(),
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
    (counts_down && is_in_any_order && is_worthwhile && carries_only_sums(function, body, &rotation))
        .then_some(rotation)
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

/// What is different in the copy of a loop's body that is one step of a tile.
struct Step<'a> {
    rotation: &'a Rotation,
    count: Value,
    sums: FxHashMap<Value, Var>,
    checks: FxHashSet<Value>,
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
        self.when(is_agreed, |this| {
            _ = this.repeat(Unroll::By(1), |this, tiles| this.run_tile(body, rotation, tiles))
        });
    }

    /// Each lane first tests the checks of its own round of the tile, and in the end adds that round's sums.
    fn run_tile(&mut self, body: Block, rotation: &'a Rotation, tiles: Block) {
        let old = self.rewriter.old;
        let new = &mut self.rewriter.new;
        let lane = new.lane(self.block);
        let count = new.get(rotation.counter);
        let count_at = |new: &mut crate::compiler::ir::Builder, turn: Value| {
            let turn = new.resize(turn, Type::I64);
            new.binary(Binary::Sub, count, turn)
        };
        let size = new.index(LANES.into());
        let mut is_ready = new.compare(Compare::ULe, size, count);
        new.leave_unless(is_ready, tiles);
        let own = &mut FxHashMap::from_iter([(rotation.count, count_at(new, lane))]);
        for &(_, holds) in &rotation.checks {
            let holds = compute(old, new, holds, own);
            is_ready = new.binary(Binary::And, is_ready, holds);
        }
        let is_ready = new.warp(Warp::All, &[is_ready], Type::Bool);
        new.leave_unless(is_ready, tiles);

        let sums: Vec<_> = rotation
            .additions
            .iter()
            .map(|&(value, _, term)| (value, new.cleared_var(old.type_of(term))))
            .collect();
        let next_lane = new.binary_with(Binary::Add, lane, 1);
        let step = new.cleared_var(Type::I32);
        self.repeat(Unroll::By(STEPS_UNROLLED), |this, steps| {
            let new = &mut this.rewriter.new;
            let number = new.get(step);
            let lanes = new.constant(LANES.into(), Type::I32);
            let goes_on = new.compare(Compare::ULt, number, lanes);
            new.leave_unless(goes_on, steps);
            let turn = new.binary(Binary::Add, lane, number);
            let turn = new.binary_with(Binary::URem, turn, LANES.into());
            let checks = rotation.checks.iter().map(|&(check, _)| check).collect();
            this.step = Some(Step {
                rotation,
                count: count_at(new, turn),
                sums: sums.iter().copied().collect(),
                checks,
            });
            this.inline(body);
            this.step = None;
            let new = &mut this.rewriter.new;
            for &(_, var) in &sums {
                let sum = new.get(var);
                let handed = new.shuffle(Shuffle::Index, sum, next_lane);
                new.set(var, handed);
            }
            let next = new.binary_with(Binary::Add, number, 1);
            new.set(step, next);
        });
        let new = &mut self.rewriter.new;
        for (&(_, address, _), &(_, var)) in rotation.additions.iter().zip(&sums) {
            let address = compute(old, new, address, own);
            let sum = new.get(var);
            add_unless_zero(new, address, sum);
        }
        new.update(rotation.counter, Binary::Sub, size);
    }

    /// Returns whether it has dealt with the instruction.
    fn in_step(&mut self, value: Value) -> bool {
        let Some(step) = &self.step else { return false };
        match self.rewriter.old[value].op {
            _ if value == step.rotation.count => self.rewriter.define(value, step.count),
            _ if value == step.rotation.exit => {}
            Op::Set(var, _) if var == step.rotation.counter => {}
            Op::Check { holds, .. } if step.checks.contains(&value) => {
                self.rewriter.new.effect(Op::Assume(self.rewriter.value(holds)));
            }
            Op::Primitive(_, ref operands) if let Some(&sum) = step.sums.get(&value) => {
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
