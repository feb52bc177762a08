//! Forwards variables, folds what is known, reuses equal values and flattens control flow.
//!
//! Afterwards a `Get` remains only where paths meet. What follows an `If` with an arm that leaves stands
//! after the `If`, not in its other arm, and short pure `If`s are `Select`s.
//!
//! What the ranges say of an instruction is true only where it stands. So a result that they shaped may be wrong in
//! an arm that is speculated, but only when the arm is not chosen. No such fact outlives the pass.

use crate::compiler::analysis::{Interval, Ranges};
use crate::compiler::ir::{Basis, Binary, Block, Cast, Compare, Function, Op, Type, Value, Var};
use crate::compiler::passes::audit::audit;
use crate::compiler::passes::rewrite::Rewriter;
use rustc_hash::FxHashMap;

/// An `If` becomes `Select`s only if each arm is at most this long.
const MOST_SPECULATED: usize = 12;
/// Early returns deeper than this stay as they are, so that a long `match` does not nest without limit.
const MOST_ABSORBED: usize = 128;
/// The target of a `Break` whose scope ends the kernel.
const KERNEL_END: Block = Block(u32::MAX - 1);

/// If it `audits`, each fact that it takes from the ranges leaves an [`Op::Audit`].
pub(crate) fn simplify(old: &Function, ranges: Option<&Ranges>, audits: bool) -> Function {
    let mut broken = vec![false; old.blocks.len()];
    old.walk(old.body, &mut |_, op| {
        if let Op::Break(target) = op {
            broken[target.index()] = true;
        }
    });
    let mut pass = Simplifier {
        rewriter: Rewriter::new(old),
        ranges,
        audits,
        broken,
        contents: vec![None; old.vars.len()],
        undo: Vec::new(),
        depth: 0,
    };
    pass.sequence(&old[old.body], Some(KERNEL_END));
    pass.rewriter.new.finish()
}

/// The new scope whose end directly follows a list of instructions.
type Tail = Option<Block>;
/// What the variables that an arm touched hold at its end.
type Changes = Vec<(Var, Option<Value>)>;

struct Simplifier<'a> {
    rewriter: Rewriter<'a>,
    ranges: Option<&'a Ranges>,
    /// An audit must not leave its arm, so nothing is then speculated.
    audits: bool,
    /// The old blocks that some `Break` names.
    broken: Vec<bool>,
    /// What each variable is known to hold, and how to get back what it held before.
    contents: Vec<Option<Value>>,
    undo: Changes,
    /// How many new blocks enclose this point.
    depth: usize,
}

impl Simplifier<'_> {
    /// Returns whether control can pass the last instruction, as do the methods for single ones.
    fn sequence(&mut self, mut instructions: &[Value], tail: Tail) -> bool {
        let old = self.rewriter.old;
        while let [value, ref rest @ ..] = *instructions {
            self.rewriter.new.position = old[value].position;
            let own_tail = match rest.first().map(|&next| &old[next].op) {
                None => tail,
                Some(Op::Exit) => Some(KERNEL_END),
                Some(_) => None,
            };
            let passes = match old[value].op {
                Op::If { .. } if self.returns_early(value, tail) => return self.absorb(value, rest, tail),
                Op::If { condition, then, otherwise } => {
                    self.branch(value, condition, [then, otherwise], own_tail)
                }
                Op::Scope(block) => self.scope(value, block, own_tail),
                Op::Loop(block, unroll) => {
                    self.forget_sets(block);
                    let (body, ..) = self.arm(|pass| {
                        pass.rewriter.retarget(block, pass.rewriter.new.block);
                        pass.sequence(&old[block], None)
                    });
                    self.rewriter.emit(value, Op::Loop(body, unroll));
                    self.broken[block.index()]
                }
                Op::Break(target) => return self.jump(value, self.rewriter.target(target), tail),
                Op::Exit => return self.jump(value, KERNEL_END, None),
                _ => self.straight(value),
            };
            if !passes {
                return false;
            }
            instructions = rest;
        }
        true
    }

    fn jump(&mut self, value: Value, target: Block, tail: Tail) -> bool {
        if target == KERNEL_END {
            self.rewriter.emit(value, Op::Exit);
        } else if tail == Some(target) {
            return true;
        } else {
            self.rewriter.emit(value, Op::Break(target));
        }
        false
    }

    /// Any instruction that owns no block and does not jump.
    fn straight(&mut self, value: Value) -> bool {
        let instruction = &self.rewriter.old[value];
        let single = self.ranges.and_then(|ranges| ranges.result(value).single());
        match (&instruction.op, instruction.ty.zip(single)) {
            (_, Some((ty, bits))) => {
                let constant = self.rewriter.new.constant(bits.into(), ty);
                self.audit_constant(value, constant);
                self.rewriter.define(value, constant);
            }
            (&Op::Get(var), _) => {
                let content = self.get(var);
                self.rewriter.define(value, content);
            }
            (&Op::Set(var, content), _) => self.set(var, self.rewriter.value(content)),
            (&Op::Check { holds, .. }, _) if self.decided(value, holds) == Some(true) => {
                self.audit_truth(holds, true)
            }
            (&Op::Audit(holds, basis), _) => {
                let holds = self.rewriter.value(holds);
                audit(&mut self.rewriter.new, holds, basis);
            }
            (&Op::Assume(holds), _) if self.decided(value, holds).is_some() => {}
            _ => {
                let op = self.without_sign(value);
                self.audit_signs(value, &op);
                self.rewriter.emit(value, op);
            }
        }
        true
    }

    /// The instruction's operation on new operands, made unsigned where they cannot be negative.
    fn without_sign(&self, value: Value) -> Op {
        let op = self.rewriter.mapped(value);
        let Some([left, right]) = self.ranges.map(|ranges| ranges.operands(value)) else { return op };
        let of = |operand| self.rewriter.new.function.type_of(operand);
        match op {
            Op::Binary(op, a, b) => Op::Binary(Interval::as_unsigned(op, left, right, of(a)), a, b),
            Op::Compare(op, a, b) => Op::Compare(Interval::as_unsigned_compare(op, left, right, of(a)), a, b),
            Op::Cast(Cast::SignExtend, a) if left.is_non_negative(of(a)) => Op::Cast(Cast::ZeroExtend, a),
            op => op,
        }
    }

    /// The truth of `condition`, the first operand of `user`.
    fn decided(&self, user: Value, condition: Value) -> Option<bool> {
        let folded = self.rewriter.new.known(self.rewriter.value(condition));
        folded.or_else(|| self.ranges?.operands(user)[0].single().map(u128::from)).map(|bits| bits != 0)
    }

    fn remember(&mut self, var: Var, content: Option<Value>) {
        self.undo.push((var, std::mem::replace(&mut self.contents[var.index()], content)));
    }

    fn get(&mut self, var: Var) -> Value {
        self.contents[var.index()].unwrap_or_else(|| {
            let content = self.rewriter.new.get(var);
            self.remember(var, Some(content));
            content
        })
    }

    fn set(&mut self, var: Var, content: Value) {
        if self.contents[var.index()] != Some(content) {
            self.rewriter.new.effect(Op::Set(var, content));
            self.remember(var, Some(content));
        }
    }

    fn forget_sets(&mut self, block: Block) {
        self.rewriter.old.walk(block, &mut |_, op| match *op {
            Op::Set(var, _) if self.contents[var.index()].is_some() => self.remember(var, None),
            _ => {}
        });
    }

    /// Fills a new block, and then forgets what was learnt in it. Also gives whether control passes it.
    fn arm(&mut self, fill: impl FnOnce(&mut Self) -> bool) -> (Block, bool, Changes) {
        let (outer, mark) = (self.rewriter.enter_fresh(), self.undo.len());
        self.depth += 1;
        let passes = fill(self);
        self.depth -= 1;
        let mut changes: Changes =
            self.undo[mark..].iter().map(|&(var, _)| (var, self.contents[var.index()])).collect();
        changes.sort_unstable();
        changes.dedup();
        for (var, before) in self.undo.drain(mark..).rev() {
            self.contents[var.index()] = before;
        }
        (self.rewriter.new.leave(outer), passes, changes)
    }

    fn scope(&mut self, value: Value, block: Block, tail: Tail) -> bool {
        let old = self.rewriter.old;
        if let Some(outer) = tail {
            self.rewriter.retarget(block, outer);
        }
        if tail.is_some() || !self.broken[block.index()] {
            return self.sequence(&old[block], tail);
        }
        let (body, ..) = self.arm(|pass| {
            let own = pass.rewriter.new.block;
            pass.rewriter.retarget(block, own);
            pass.sequence(&old[block], Some(own))
        });
        self.forget_sets(block);
        self.rewriter.emit(value, Op::Scope(body));
        true
    }

    fn ends_by_leaving(&self, arm: Block, tail: Tail) -> bool {
        let old = self.rewriter.old;
        let last = old[arm].last().map(|&last| &old[last].op);
        tail != Some(KERNEL_END)
            && matches!(last, Some(&Op::Break(target)) if Some(self.rewriter.target(target)) == tail)
    }

    /// Whether an undecided `If` has an arm that jumps to the end of the current scope.
    fn returns_early(&self, value: Value, tail: Tail) -> bool {
        let Op::If { condition, then, otherwise } = self.rewriter.old[value].op else { return false };
        self.depth < MOST_ABSORBED
            && self.decided(value, condition).is_none()
            && (self.ends_by_leaving(then, tail) || self.ends_by_leaving(otherwise, tail))
    }

    /// Moves the rest of a scope into the arm that does not return early, so that no `Break` is needed.
    fn absorb(&mut self, value: Value, rest: &[Value], tail: Tail) -> bool {
        let old = self.rewriter.old;
        let Op::If { condition, then, otherwise } = old[value].op else { return true };
        let [then, otherwise] = [then, otherwise].map(|arm| {
            let returns = self.ends_by_leaving(arm, tail);
            let fill = |pass: &mut Self| match returns {
                true => pass.sequence(&old[arm], tail),
                false => pass.sequence(&old[arm], None) && pass.sequence(rest, tail),
            };
            self.arm(fill).0
        });
        self.rewriter.emit(value, Op::If { condition: self.rewriter.value(condition), then, otherwise });
        true
    }

    fn branch(&mut self, value: Value, condition: Value, arms: [Block; 2], tail: Tail) -> bool {
        let old = self.rewriter.old;
        if let Some(truth) = self.decided(value, condition) {
            self.audit_truth(condition, truth);
            return self.sequence(&old[arms[usize::from(!truth)]], tail);
        }
        let condition = self.rewriter.value(condition);
        if !self.audits && self.can_speculate(arms) {
            self.speculate(condition, arms);
            return true;
        }
        if !self.audits
            && let Some(outer) = self.sole_arm(arms)
            && let Some((inner, body)) = self.sole_inner_arm(arms[outer])
        {
            return self.conjoin(value, (condition, outer == 0), arms[outer], inner, body, tail);
        }
        let leaves = arms.map(|arm| old.never_falls_through(arm));
        let survivor = (leaves[0] != leaves[1]).then(|| arms[usize::from(leaves[0])]);
        let [then, otherwise] = arms.map(|arm| {
            self.arm(|pass| match survivor {
                Some(survivor) => arm == survivor || pass.sequence(&old[arm], None),
                None => pass.sequence(&old[arm], tail),
            })
        });
        self.rewriter.emit(value, Op::If { condition, then: then.0, otherwise: otherwise.0 });
        if let Some(survivor) = survivor {
            return self.sequence(&old[survivor], tail);
        }
        self.merge(condition, [then.2, otherwise.2]);
        then.1 || otherwise.1
    }

    /// Which arm is the only one with any instructions.
    fn sole_arm(&self, arms: [Block; 2]) -> Option<usize> {
        let [then, otherwise] = arms.map(|arm| self.rewriter.old[arm].is_empty());
        (then != otherwise).then_some(usize::from(then))
    }

    /// If the block is a short computation and then an `If` with one arm: its condition, the truth that
    /// runs the arm, and the arm.
    fn sole_inner_arm(&self, block: Block) -> Option<((Value, bool), Block)> {
        let old = self.rewriter.old;
        let (&last, before) = old[block].split_last()?;
        let Op::If { condition, then, otherwise } = old[last].op else { return None };
        let side = self.sole_arm([then, otherwise])?;
        let is_free = |&value: &Value| old.is_speculatable(value) || matches!(old[value].op, Op::Get(_));
        (before.len() <= MOST_SPECULATED && before.iter().all(is_free))
            .then_some(((condition, side == 0), [then, otherwise][side]))
    }

    /// Makes one `If` of two that are nested, as `&&` gives them.
    fn conjoin(
        &mut self,
        value: Value,
        outer: (Value, bool),
        arm: Block,
        inner: (Value, bool),
        body: Block,
        tail: Tail,
    ) -> bool {
        let old = self.rewriter.old;
        self.sequence(&old[arm][..old[arm].len() - 1], None);
        let inner = (self.rewriter.value(inner.0), inner.1);
        let new = &mut self.rewriter.new;
        let [outer, inner] =
            [outer, inner].map(|(condition, truth)| if truth { condition } else { new.not(condition) });
        let condition = new.binary(Binary::And, outer, inner);
        let (then, _, changes) = self.arm(|pass| pass.sequence(&old[body], tail));
        let (otherwise, ..) = self.arm(|_| true);
        self.rewriter.emit(value, Op::If { condition, then, otherwise });
        self.merge(condition, [changes, Changes::new()]);
        true
    }

    /// Keeps what both arms agree on. A choice between constants stays known too.
    fn merge(&mut self, condition: Value, changes: [Changes; 2]) {
        for (var, ends) in self.paired(changes) {
            let new = &mut self.rewriter.new;
            let content = match ends {
                [Some(a), Some(b)] if a == b && new.is_visible(a) => Some(a),
                [Some(a), Some(b)] if new.known(a).and(new.known(b)).is_some() => {
                    Some(new.select(condition, a, b))
                }
                _ => None,
            };
            // Otherwise every enclosing `If` would hear of it again, which is quadratic in a long `match`.
            if content != self.contents[var.index()] {
                self.remember(var, content);
            }
        }
    }

    /// What each variable that either arm touched holds at the end of both.
    fn paired(&self, changes: [Changes; 2]) -> Vec<(Var, [Option<Value>; 2])> {
        let mut ends = FxHashMap::default();
        for (side, changes) in changes.into_iter().enumerate() {
            for (var, content) in changes {
                ends.entry(var).or_insert([self.contents[var.index()]; 2])[side] = content;
            }
        }
        let mut ends: Vec<_> = ends.into_iter().collect();
        ends.sort_unstable();
        ends
    }

    /// Arms qualify if they are short and pure but for their last `Set`s. A variable that only one arm
    /// sets must be a flag, as a conditional update would hide a loop's counter.
    fn can_speculate(&self, arms: [Block; 2]) -> bool {
        let old = self.rewriter.old;
        let sets = |arm: Block, var| {
            old[arm].iter().any(|&value| matches!(old[value].op, Op::Set(set, _) if set == var))
        };
        let qualifies = |arm: Block, other: Block| {
            let mut set = Vec::new();
            old[arm].iter().all(|&value| match old[value].op {
                Op::Set(var, _) => {
                    set.push(var);
                    sets(other, var)
                        || old.vars[var.index()] == Type::Bool && self.contents[var.index()].is_some()
                }
                Op::Get(var) => !set.contains(&var),
                _ => old.is_speculatable(value),
            })
        };
        arms.iter().all(|&arm| old[arm].len() <= MOST_SPECULATED)
            && qualifies(arms[0], arms[1])
            && qualifies(arms[1], arms[0])
    }

    fn speculate(&mut self, condition: Value, arms: [Block; 2]) {
        let old = self.rewriter.old;
        let changes = arms.map(|arm| {
            let mut changes = Changes::new();
            for &value in &old[arm] {
                match old[value].op {
                    Op::Set(var, content) => changes.push((var, Some(self.rewriter.value(content)))),
                    _ => _ = self.straight(value),
                }
            }
            changes
        });
        for (var, ends) in self.paired(changes) {
            let [then, otherwise] = ends.map(|end| end.unwrap_or_else(|| self.get(var)));
            let content = self.rewriter.new.select(condition, then, otherwise);
            self.set(var, content);
        }
    }
}

/// The audits of what the ranges decide.
impl Simplifier<'_> {
    fn audit_constant(&mut self, value: Value, constant: Value) {
        if !self.audits {
            return;
        }
        let actual = match self.rewriter.mapped(value) {
            Op::Get(var) => self.get(var),
            op => self.rewriter.new.value(op, self.rewriter.old.type_of(value)),
        };
        let agrees = self.rewriter.new.compare(Compare::Eq, actual, constant);
        audit(&mut self.rewriter.new, agrees, Basis::Ranges);
    }

    fn audit_truth(&mut self, condition: Value, truth: bool) {
        if !self.audits {
            return;
        }
        let condition = self.rewriter.value(condition);
        let holds = if truth { condition } else { self.rewriter.new.not(condition) };
        audit(&mut self.rewriter.new, holds, Basis::Ranges);
    }

    /// The operands of an instruction that has lost its sign are not negative.
    fn audit_signs(&mut self, value: Value, op: &Op) {
        if !self.audits || *op == self.rewriter.mapped(value) {
            return;
        }
        let new = &mut self.rewriter.new;
        op.each_operand(|operand| {
            let zero = new.constant(0, new.function.type_of(operand));
            let is_non_negative = new.compare(Compare::SLe, zero, operand);
            audit(new, is_non_negative, Basis::Ranges);
        });
    }
}
