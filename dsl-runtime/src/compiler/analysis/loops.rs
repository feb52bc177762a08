//! What a loop defines and changes, and so which values are invariant in it.

use super::Analyses;
use crate::compiler::ir::{Block, Function, Op, Value, Var};
use rustc_hash::FxHashSet;

/// Covers a loop's body, and all that is nested in it.
#[derive(Default)]
pub(crate) struct LoopContents {
    values: FxHashSet<Value>,
    set_vars: FxHashSet<Var>,
}

impl LoopContents {
    pub fn of(function: &Function, body: Block) -> Self {
        let mut contents = Self::default();
        function.walk(body, &mut |value, op| {
            contents.values.insert(value);
            if let Op::Set(var, _) = *op {
                contents.set_vars.insert(var);
            }
        });
        contents
    }

    /// How many instructions the loop has.
    pub fn size(&self) -> usize {
        self.values.len()
    }

    pub fn defines(&self, value: Value) -> bool {
        self.values.contains(&value)
    }

    pub fn sets(&self, var: Var) -> bool {
        self.set_vars.contains(&var)
    }
}

/// The values that may differ from one round of a loop to another. All others are invariant in it.
pub(super) fn varying_by_round(analyses: &Analyses, body: Block) -> FxHashSet<Value> {
    let function = analyses.function;
    let contents = LoopContents::of(function, body);
    let mut varying = FxHashSet::default();
    function.walk(body, &mut |value, op| {
        let varies_itself = match *op {
            Op::Get(var) => contents.sets(var),
            // Another thread may write any other memory, even if this loop does not.
            Op::Load { address, .. } => !analyses.addresses.is_read_only(address),
            _ => !function.is_reproducible(value),
        };
        if varies_itself || op.any_operand(|operand| varying.contains(&operand)) {
            varying.insert(value);
        }
    });
    varying
}
