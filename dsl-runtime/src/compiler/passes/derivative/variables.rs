//! What a loop does with variables.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::compiler::ir::{Block, Function, Op, Value, Var};

pub(super) struct LoopVariables {
    pub set: BTreeSet<Var>,
    /// How often each is read in the loop.
    pub reads: FxHashMap<Var, usize>,
    /// The reads that may see what a variable held as the round started.
    pub exposed_reads: Vec<(Value, Var)>,
}

/// How often each variable is read in a block.
pub(super) fn count_reads(function: &Function, block: Block) -> FxHashMap<Var, usize> {
    let mut reads = FxHashMap::default();
    function.walk(block, &mut |_, op| {
        if let Op::Get(var) = *op {
            *reads.entry(var).or_default() += 1;
        }
    });
    reads
}

impl LoopVariables {
    pub fn of(function: &Function, body: Block) -> Self {
        let mut set = BTreeSet::new();
        function.walk(body, &mut |_, op| {
            if let Op::Set(var, _) = *op {
                set.insert(var);
            }
        });
        let mut search = Search { function, at_breaks: FxHashMap::default(), exposed_reads: Vec::new() };
        search.block(body, FxHashSet::default());
        Self { set, reads: count_reads(function, body), exposed_reads: search.exposed_reads }
    }

    /// `all_reads` are those of the whole function.
    pub fn is_read_outside(&self, var: Var, all_reads: &FxHashMap<Var, usize>) -> bool {
        self.reads.get(&var) != all_reads.get(&var)
    }

    /// The variables whose values last no longer than one round.
    pub fn local(&self, all_reads: &FxHashMap<Var, usize>) -> Vec<Var> {
        let exposed: FxHashSet<_> = self.exposed_reads.iter().map(|&(_, var)| var).collect();
        let is_local = |var: &Var| !exposed.contains(var) && !self.is_read_outside(*var, all_reads);
        self.set.iter().copied().filter(is_local).collect()
    }
}

/// The variables that are set on every path to a point, or `None` if no path leads there.
type Assigned = Option<FxHashSet<Var>>;

fn meet(first: Assigned, second: Assigned) -> Assigned {
    match (first, second) {
        (Some(first), Some(second)) => Some(&first & &second),
        (first, second) => first.or(second),
    }
}

/// Definite assignment.
struct Search<'a> {
    function: &'a Function,
    at_breaks: FxHashMap<Block, Assigned>,
    exposed_reads: Vec<(Value, Var)>,
}

impl Search<'_> {
    fn block(&mut self, block: Block, mut assigned: FxHashSet<Var>) -> Assigned {
        for &value in &self.function[block] {
            match self.function[value].op {
                Op::Get(var) if !assigned.contains(&var) => self.exposed_reads.push((value, var)),
                Op::Set(var, _) => _ = assigned.insert(var),
                Op::If { then, otherwise, .. } => {
                    let after_then = self.block(then, assigned.clone());
                    assigned = meet(after_then, self.block(otherwise, assigned))?;
                }
                Op::Scope(inner) => {
                    let at_end = self.block(inner, assigned);
                    assigned = meet(at_end, self.at_breaks.remove(&inner).flatten())?;
                }
                Op::Loop(inner, _) => {
                    self.block(inner, assigned);
                    assigned = self.at_breaks.remove(&inner).flatten()?;
                }
                Op::Break(target) => {
                    let earlier = self.at_breaks.remove(&target).flatten();
                    self.at_breaks.insert(target, meet(earlier, Some(assigned)));
                    return None;
                }
                Op::Exit => return None,
                _ => {}
            }
        }
        Some(assigned)
    }
}
