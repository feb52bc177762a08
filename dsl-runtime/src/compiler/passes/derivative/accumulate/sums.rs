//! Adds up what goes to one element in registers, and then makes one atomic addition.
//!
//! A sum that is zero is not added. So its address need not be valid if no term was ever computed.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{computable_from, compute, free_additions, is_block_index};
use crate::compiler::analysis::{Addresses, LoopContents, Uniformity};
use crate::compiler::ir::{Binary, Block, Builder, Compare, Extent, Function, Op, Type, Value, Var};
use crate::compiler::passes::derivative::code::{Emit, LANES, threads_of};
use crate::compiler::passes::derivative::interface::Parameters;
use crate::compiler::passes::limits::SHARED_BYTES;
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::tree::{AtomicOp, Primitive};

/// No more sums are kept for one loop, or for the kernel, as each takes a register.
const MOST_SUMS: usize = 48;

/// A variable for each new address.
type Sums = BTreeMap<Value, Var>;

pub(super) fn add_unless_zero(new: &mut Builder, address: Value, sum: Value) {
    let is_nonzero = new.is_nonzero(sum);
    new.when(is_nonzero, |new| _ = new.atomic(AtomicOp::FAdd, address, sum));
}

/// Puts off the additions to an address that is the same for a whole block, or for a whole loop. With a `block` of whole
/// warps, the former are summed over the block.
pub(super) fn sum_before_adding(
    old: &Function,
    parameters: &Parameters,
    block: Option<[u32; 3]>,
) -> Function {
    let mut pass = Summer {
        rewriter: Rewriter::new(old),
        additions: free_additions(old, parameters),
        vars: FxHashMap::default(),
    };
    let same_in_block = computable_from(old, |_, op| is_block_index(op));
    let sums = pass.start_sums(old.body, &same_in_block, FxHashMap::default());
    pass.inline(old.body);
    let mut new = pass.rewriter.new;
    match block.filter(|_| !sums.is_empty()) {
        Some(block) => add_over_block(&mut new, &sums, block),
        None => add_sums(&mut new, &sums),
    }
    new.finish()
}

fn add_sums(new: &mut Builder, sums: &Sums) {
    for (&address, &var) in sums {
        let sum = new.get(var);
        add_unless_zero(new, address, sum);
    }
}

/// Each warp leaves its sums in shared memory, if there is room, and the first adds those up.
fn add_over_block(new: &mut Builder, sums: &Sums, block: [u32; 3]) {
    let warps = u64::from(threads_of(block) / LANES);
    let bytes = 8 * warps * sums.len() as u64;
    let taken: u64 = new.function.globals.shared.iter().map(|extent| extent.bytes).sum();
    if warps == 1 || taken + bytes > SHARED_BYTES / 2 {
        return add_sums(new, sums);
    }
    let shared = new.globals_mut().new_shared(Extent { bytes, align: 8 });
    let shared = new.value(Op::SharedAddress(shared), Type::Ptr);
    let thread = new.thread_in_block(block);
    let warp = new.binary_with(Binary::UDiv, thread, LANES.into());
    let lane = new.lane(block);
    let is_later_lane = new.is_nonzero(lane);
    let rows: Vec<_> = (0..sums.len() as u64).map(|row| new.offset(shared, 8 * warps * row)).collect();
    for (&row, &var) in rows.iter().zip(sums.values()) {
        let own = new.get(var);
        let sum = new.warp_sum(own);
        let store = |new: &mut Builder| {
            let place = new.element(row, warp, 8);
            new.store(place, sum);
        };
        new.branch(is_later_lane, |_| {}, store);
    }
    new.effect(Op::Primitive(Primitive::Barrier, Vec::new()));
    let is_later_thread = new.is_nonzero(thread);
    let add_rows = |new: &mut Builder| {
        for (&row, (&address, &var)) in rows.iter().zip(sums) {
            let ty = new.function.vars[var.index()];
            let mut sum = new.constant(0, ty);
            for warp in 0..warps {
                let place = new.offset(row, 8 * warp);
                let part = new.load(place, ty);
                sum = new.binary(Binary::FAdd, sum, part);
            }
            add_unless_zero(new, address, sum);
        }
    };
    new.branch(is_later_thread, |_| {}, add_rows);
}

struct Summer<'a> {
    rewriter: Rewriter<'a>,
    /// The address and the term of each addition that can be put off.
    additions: FxHashMap<Value, (Value, Value)>,
    /// The sum that each of them goes to, if it has been given one.
    vars: FxHashMap<Value, Var>,
}

impl Summer<'_> {
    /// Starts a sum for each addition in a block whose address is `fixed`. `known` is as for [`compute`].
    fn start_sums(
        &mut self,
        block: Block,
        fixed: &FxHashSet<Value>,
        mut known: FxHashMap<Value, Value>,
    ) -> Sums {
        let old = self.rewriter.old;
        let mut sums = Sums::new();
        old.walk(block, &mut |value, _| {
            let Some(&(address, term)) = self.additions.get(&value) else { return };
            if fixed.contains(&address) && !self.vars.contains_key(&value) && sums.len() < MOST_SUMS {
                let new = &mut self.rewriter.new;
                let address = compute(old, new, address, &mut known);
                let var = *sums.entry(address).or_insert_with(|| new.cleared_var(old.type_of(term)));
                // The variants of an enum may overlap.
                self.vars
                    .extend((new.function.vars[var.index()] == old.type_of(term)).then_some((value, var)));
            }
        });
        sums
    }
}

impl<'a> Pass<'a> for Summer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        let old = self.rewriter.old;
        if let Some(&var) = self.vars.get(&value) {
            let term = self.rewriter.value(self.additions[&value].1);
            return self.rewriter.new.update(var, Binary::FAdd, term);
        }
        let Op::Loop(body, _) = old[value].op else { return self.keep(value) };
        let contents = LoopContents::of(old, body);
        let mut outer = FxHashMap::default();
        old.walk(body, &mut |_, op| {
            op.each_operand(|it| {
                outer.extend((!contents.defines(it)).then(|| (it, self.rewriter.value(it))))
            });
        });
        let fixed = computable_from(old, |value, _| outer.contains_key(&value));
        let sums = self.start_sums(body, &fixed, outer);
        self.keep(value);
        add_sums(&mut self.rewriter.new, &sums);
    }
}

/// Where all lanes of a warp add to one address together, has the first add their sum.
pub(super) fn sum_over_warps(old: &Function, block: [u32; 3]) -> Function {
    let uniformity = Uniformity::within_warps(old, &Addresses::of(old), Some(block));
    let mut pass = WarpSummer { rewriter: Rewriter::new(old), uniformity, block };
    pass.inline(old.body);
    pass.rewriter.new.finish()
}

struct WarpSummer<'a> {
    rewriter: Rewriter<'a>,
    uniformity: Uniformity,
    block: [u32; 3],
}

impl<'a> Pass<'a> for WarpSummer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        let old = self.rewriter.old;
        // It may stand alone under the test of `add_unless_zero`.
        let addition = match old[value].op {
            Op::If { condition, then, otherwise } if old[otherwise].is_empty() => {
                match (&old[then][..], &old[condition].op) {
                    (&[only], &Op::Compare(Compare::FNe, tested, zero))
                        if old.known(zero) == Some(0)
                            && old[only].op.any_operand(|operand| operand == tested) =>
                    {
                        only
                    }
                    _ => value,
                }
            }
            _ => value,
        };
        let Op::Primitive(Primitive::Atomic(atomic), ref operands) = old[addition].op else {
            return self.keep(value);
        };
        if atomic.op != AtomicOp::FAdd
            || self.uniformity.is_divergent(value)
            || self.uniformity.varies(operands[0])
        {
            return self.keep(value);
        }
        let [address, term] = [0, 1].map(|operand| self.rewriter.value(operands[operand]));
        let new = &mut self.rewriter.new;
        let sum = new.warp_sum(term);
        let lane = new.lane(self.block);
        let is_later_lane = new.is_nonzero(lane);
        new.branch(is_later_lane, |_| {}, |new| add_unless_zero(new, address, sum));
    }
}
