//! Puts off a loop's addition to a later loop that adds to the same element in the same round.
//!
//! That is the reverse of a kernel that goes over its row several times, as a softmax or a norm does. The last loop
//! computes the earlier loops' terms again, and makes one addition.
//!
//! It is sound as both loops run the same rounds whenever either runs, and each round makes both additions. The term is
//! computed from the round, from values that the first loop does not change, and from memory that the kernel does not
//! write. Its loads are in bounds, as the first loop has passed their checks.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{compute, countdown_exit, free_additions};
use crate::compiler::analysis::{Analyses, CountedLoop};
use crate::compiler::ir::{Binary, Block, Function, Op, Root, Type, Value};
use crate::compiler::passes::derivative::interface::Parameters;
use crate::compiler::passes::derivative::prune::MemoryUses;
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::tree::AtomicOp;

/// A term that takes more than this to compute again is added where it is.
const MOST_LOADS: usize = 4;
const MOST_INSTRUCTIONS: usize = 100;

/// A loop that counts down to zero, as those of the reverse code do, and has no other exit.
struct Countdown<'a> {
    counted: CountedLoop<'a>,
    rounds: Value,
    /// The instructions that follow its exit, which each round runs.
    round: &'a [Value],
}

/// A term that a later addition takes on.
struct Postponed {
    term: Value,
    /// The value that counts the rounds in the term's own loop, and that in the later one.
    left: [Value; 2],
    /// What it is computed from outside its loop.
    inputs: Vec<Value>,
}

/// Gives nothing if no addition can be put off.
pub(super) fn postpone_additions(old: &Function, parameters: &Parameters) -> Option<Function> {
    let mut planner = Planner {
        function: old,
        analyses: Analyses::of(old),
        written: MemoryUses::of(old).written,
        additions: free_additions(old, parameters),
        removed: FxHashSet::default(),
        postponed: FxHashMap::default(),
    };
    planner.plan(old.body);
    old.walk(old.body, &mut |_, op| op.each_block(|block| planner.plan(block)));
    if planner.removed.is_empty() {
        return None;
    }
    let mut pass = Postponer { rewriter: Rewriter::plain(old), planner };
    pass.inline(old.body);
    Some(pass.rewriter.new.finish())
}

impl<'a> Countdown<'a> {
    /// `before` is the instruction before the loop.
    fn of(analyses: &Analyses<'a>, before: Value, body: Block) -> Option<Self> {
        let function = analyses.function;
        let Op::Set(counter, rounds) = function[before].op else { return None };
        let counted = CountedLoop::of(analyses, body)?;
        let exit = countdown_exit(&counted)?;
        let head = function[body].iter().position(|&value| value == exit.branch)?;
        let only_breaks = matches!(function[exit.arm][..], [only] if function[only].op == Op::Break(body));
        let has_other_exit =
            function[body].iter().any(|&value| value != exit.branch && may_leave(function, value));
        let is_plain = counted.count.counter.var == counter && only_breaks && !has_other_exit;
        is_plain.then(|| Self { counted, rounds, round: &function[body][head + 1..] })
    }

    /// How many rounds are left as one starts.
    fn left(&self) -> Value {
        self.counted.count.counter.get
    }
}

/// Whether an instruction may be left by a jump. A fault does not count, as it poisons the adjoints.
fn may_leave(function: &Function, value: Value) -> bool {
    let mut own_blocks = FxHashSet::default();
    let mut leaves = false;
    function.walk_from(value, &mut |_, op| {
        op.each_block(|block| _ = own_blocks.insert(block));
        leaves |= op.ends_block() && !matches!(op, Op::Break(target) if own_blocks.contains(target));
    });
    leaves
}

/// An instruction that is the same in each loop which computes the same from its round.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Form {
    Outer(Value),
    Left,
    /// Its operands are the numbers of their forms.
    Inner(Op, Option<Type>),
}

struct Planner<'a> {
    function: &'a Function,
    analyses: Analyses<'a>,
    written: FxHashSet<Root>,
    additions: FxHashMap<Value, (Value, Value)>,
    removed: FxHashSet<Value>,
    /// By the addition that takes them on.
    postponed: FxHashMap<Value, Vec<Postponed>>,
}

impl Planner<'_> {
    /// Looks at the loops that stand directly in a block, from the last.
    fn plan(&mut self, block: Block) {
        let function = self.function;
        let mut forms = FxHashMap::default();
        // By the count of rounds, the address's form and the type.
        let mut last_additions = FxHashMap::default();
        for pair in function[block].windows(2).rev() {
            let countdown = match function[pair[1]].op {
                Op::Loop(body, _) => Countdown::of(&self.analyses, pair[0], body),
                _ => None,
            };
            let Some(countdown) = countdown else {
                if !last_additions.is_empty() && may_leave(function, pair[1]) {
                    last_additions.clear();
                }
                continue;
            };
            let numbers = self.number_forms(&countdown, &mut forms);
            for &addition in countdown.round.iter().rev() {
                let Some(&(address, term)) = self.additions.get(&addition) else { continue };
                // An address that stays the same gets its sum in a register.
                let Some(&form) = numbers.get(&address).filter(|_| countdown.counted.varies(address)) else {
                    continue;
                };
                let key = (countdown.rounds, form, function.type_of(term));
                let (last, left) = *last_additions.entry(key).or_insert((addition, countdown.left()));
                if last != addition
                    && let Some(inputs) = self.inputs_of(term, &countdown, &numbers)
                {
                    let postponed = Postponed { term, left: [countdown.left(), left], inputs };
                    self.postponed.entry(last).or_default().push(postponed);
                    self.removed.insert(addition);
                }
            }
        }
    }

    /// Gives the number of its form to each value of a loop's body that any later loop can compute again.
    fn number_forms(
        &self,
        countdown: &Countdown,
        forms: &mut FxHashMap<Form, Value>,
    ) -> FxHashMap<Value, Value> {
        let function = self.function;
        let mut number = |form: Form| {
            let next = Value(forms.len() as u32);
            *forms.entry(form).or_insert(next)
        };
        let mut numbers = FxHashMap::default();
        numbers.insert(countdown.left(), number(Form::Left));
        for &value in &function[countdown.counted.body] {
            let op = &function[value].op;
            let is_lost = |operand: Value| {
                countdown.counted.contents.defines(operand) && !numbers.contains_key(&operand)
            };
            if self.is_repeatable(op) && !op.any_operand(is_lost) {
                let op = op
                    .map_operands(|it| numbers.get(&it).copied().unwrap_or_else(|| number(Form::Outer(it))));
                numbers.insert(value, number(Form::Inner(op, function[value].ty)));
            }
        }
        numbers
    }

    fn is_repeatable(&self, op: &Op) -> bool {
        let Op::Load { address, .. } = *op else { return op.is_pure() };
        let is_unchanged = |root: &Root| matches!(root, Root::Param(_)) && !self.written.contains(root);
        self.analyses.addresses.roots(address).iter().all(is_unchanged)
    }

    /// The values from outside its loop that a term needs, if it can be computed again and that is cheap.
    fn inputs_of(
        &self,
        term: Value,
        countdown: &Countdown,
        numbers: &FxHashMap<Value, Value>,
    ) -> Option<Vec<Value>> {
        let mut inputs = Vec::new();
        let mut seen = FxHashSet::from_iter([countdown.left()]);
        let mut pending = vec![term];
        let mut loads = 0;
        while let Some(value) = pending.pop() {
            if !seen.insert(value) {
                continue;
            }
            if !countdown.counted.contents.defines(value) {
                inputs.push(value);
                continue;
            }
            let op = &self.function[value].op;
            loads += usize::from(matches!(op, Op::Load { .. }));
            if !numbers.contains_key(&value) || loads > MOST_LOADS || seen.len() > MOST_INSTRUCTIONS {
                return None;
            }
            op.each_operand(|operand| pending.push(operand));
        }
        Some(inputs)
    }
}

struct Postponer<'a> {
    rewriter: Rewriter<'a>,
    planner: Planner<'a>,
}

impl<'a> Pass<'a> for Postponer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        if self.planner.removed.contains(&value) {
            return;
        }
        let Some(postponed) = self.planner.postponed.get(&value) else { return self.keep(value) };
        let rewriter = &mut self.rewriter;
        let (address, own_term) = self.planner.additions[&value];
        let mut sum = rewriter.value(own_term);
        for Postponed { term, left: [earlier, later], inputs } in postponed {
            let mut known: FxHashMap<_, _> =
                inputs.iter().map(|&input| (input, rewriter.value(input))).collect();
            known.insert(*earlier, rewriter.value(*later));
            let term = compute(rewriter.old, &mut rewriter.new, *term, &mut known);
            sum = rewriter.new.binary(Binary::FAdd, sum, term);
        }
        let address = rewriter.value(address);
        rewriter.new.atomic(AtomicOp::FAdd, address, sum);
    }
}
