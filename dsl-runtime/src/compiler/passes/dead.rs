//! Removes what has no effect.

use crate::compiler::ir::{Block, Kernel, Op, Value};

/// To the checker, a load is an effect.
pub(super) fn remove_dead(kernel: &mut Kernel, is_checked: bool) {
    let mut graph = Graph {
        owners: vec![None; kernel.instructions.len()],
        sets: vec![Vec::new(); kernel.vars.len()],
        pending: Vec::new(),
        is_checked,
    };
    graph.scan(kernel, kernel.body, None);
    let mut live = vec![false; kernel.instructions.len()];
    while let Some(value) = graph.pending.pop() {
        if !std::mem::replace(&mut live[value.index()], true) {
            graph.pending.extend(graph.owners[value.index()]);
            kernel[value].op.each_operand(|operand| graph.pending.push(operand));
            if let Op::Get(var) = kernel[value].op {
                graph.pending.append(&mut graph.sets[var.index()]);
            }
        }
    }
    for block in &mut kernel.blocks {
        block.retain(|value| live[value.index()]);
    }
}

struct Graph {
    /// The instruction whose block holds each one.
    owners: Vec<Option<Value>>,
    sets: Vec<Vec<Value>>,
    /// Instructions known to be needed.
    pending: Vec<Value>,
    is_checked: bool,
}

impl Graph {
    fn scan(&mut self, kernel: &Kernel, block: Block, owner: Option<Value>) {
        for &value in &kernel[block] {
            self.owners[value.index()] = owner;
            let op = &kernel[value].op;
            match op {
                Op::Set(var, _) => self.sets[var.index()].push(value),
                Op::Load { .. } if self.is_checked => self.pending.push(value),
                Op::Get(_) | Op::Load { .. } | Op::If { .. } | Op::Scope(_) | Op::EachThread(_) => {}
                _ if op.is_pure() => {}
                _ => self.pending.push(value),
            }
            op.each_block(|inner| self.scan(kernel, inner, Some(value)));
        }
    }
}
