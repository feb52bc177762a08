//! Removes what has no effect.

use crate::compiler::ir::{Block, Function, Op, Value};

/// To the checker, a load is an effect.
pub(crate) fn remove_dead(function: &mut Function, is_checked: bool) {
    let mut graph = Graph {
        owners: vec![None; function.instructions.len()],
        sets: vec![Vec::new(); function.vars.len()],
        lifetime_starts: Vec::new(),
        pending: Vec::new(),
        is_checked,
    };
    graph.scan(function, function.body, None);
    let mut live = vec![false; function.instructions.len()];
    while let Some(value) = graph.pending.pop() {
        if !std::mem::replace(&mut live[value.index()], true) {
            graph.pending.extend(graph.owners[value.index()]);
            function[value].op.each_operand(|operand| graph.pending.push(operand));
            if let Op::Get(var) = function[value].op {
                graph.pending.append(&mut graph.sets[var.index()]);
            }
        }
    }
    for (start, address) in graph.lifetime_starts {
        live[start.index()] = live[address.index()];
    }
    for block in &mut function.blocks {
        block.retain(|value| live[value.index()]);
    }
}

struct Graph {
    /// The instruction whose block holds each one.
    owners: Vec<Option<Value>>,
    sets: Vec<Vec<Value>>,
    /// Each with its address. It stays as long as anything else needs that.
    lifetime_starts: Vec<(Value, Value)>,
    /// Instructions known to be needed.
    pending: Vec<Value>,
    is_checked: bool,
}

impl Graph {
    fn scan(&mut self, function: &Function, block: Block, owner: Option<Value>) {
        for &value in &function[block] {
            self.owners[value.index()] = owner;
            let op = &function[value].op;
            match op {
                Op::Set(var, _) => self.sets[var.index()].push(value),
                Op::Load { .. } if self.is_checked => self.pending.push(value),
                Op::LifetimeStart(address) => self.lifetime_starts.push((value, *address)),
                _ if op.is_removable() => {}
                _ => self.pending.push(value),
            }
            op.each_block(|inner| self.scan(function, inner, Some(value)));
        }
    }
}
