//! Dead code elimination: marks what has an effect and all that it depends on, and removes the rest.

use crate::compiler::ir::{Block, Function, Op, Value};

/// To the checker, a load is an effect.
pub(crate) fn remove_dead(function: &mut Function, is_checked: bool) {
    let mut dependencies = Dependencies {
        owners: vec![None; function.instructions.len()],
        sets: vec![Vec::new(); function.vars.len()],
        lifetime_starts: Vec::new(),
        worklist: Vec::new(),
        is_checked,
    };
    dependencies.scan(function, function.body, None);
    let mut live = vec![false; function.instructions.len()];
    while let Some(value) = dependencies.worklist.pop() {
        if live[value.index()] {
            continue;
        }
        live[value.index()] = true;
        dependencies.worklist.extend(dependencies.owners[value.index()]);
        function[value].op.each_operand(|operand| dependencies.worklist.push(operand));
        if let Op::Get(var) = function[value].op {
            dependencies.worklist.append(&mut dependencies.sets[var.index()]);
        }
    }
    for (start, address) in dependencies.lifetime_starts {
        live[start.index()] = live[address.index()];
    }
    for block in &mut function.blocks {
        block.retain(|value| live[value.index()]);
    }
}

struct Dependencies {
    /// The instruction whose block contains each one.
    owners: Vec<Option<Value>>,
    /// The `Set`s of each variable, which are needed once a `Get` of it is.
    sets: Vec<Vec<Value>>,
    /// Each with its address. It stays as long as anything else needs that.
    lifetime_starts: Vec<(Value, Value)>,
    /// Instructions known to be needed.
    worklist: Vec<Value>,
    is_checked: bool,
}

impl Dependencies {
    fn scan(&mut self, function: &Function, block: Block, owner: Option<Value>) {
        for &value in &function[block] {
            self.owners[value.index()] = owner;
            let op = &function[value].op;
            match op {
                Op::Set(var, _) => self.sets[var.index()].push(value),
                Op::Load { .. } if self.is_checked => self.worklist.push(value),
                Op::LifetimeStart(address) => self.lifetime_starts.push((value, *address)),
                _ if op.is_removable() => {}
                _ => self.worklist.push(value),
            }
            op.each_block(|inner| self.scan(function, inner, Some(value)));
        }
    }
}
