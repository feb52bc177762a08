//! Deletes the instructions and parameters that nothing needs, and the stores to slots that nothing reads.

use super::{Function, Instruction, Op, Opcode, Operand, Value};

pub fn remove_dead(function: &mut Function) {
    let live = Liveness::of(function);
    let kept: Vec<Vec<bool>> = function
        .blocks
        .iter()
        .map(|block| block.params.iter().map(|&param| live.has(param)).collect())
        .collect();
    for (id, block) in function.blocks.iter_mut().enumerate() {
        block.instructions.retain(|instruction| live.needs(instruction));
        if id != 0 {
            block.params.retain(|&param| live.has(param));
        }
        for edge in block.end.edges_mut() {
            let mut is_kept = kept[edge.to].iter();
            edge.arguments.retain(|_| is_kept.next() == Some(&true));
        }
    }
}

struct Liveness {
    values: Vec<bool>,
    slots: Vec<bool>,
}

impl Liveness {
    fn of(function: &Function) -> Self {
        // What each value is made from, and what is written to each slot.
        let mut sources = vec![Vec::new(); function.values.len()];
        let mut contents = vec![Vec::new(); function.slots.len()];
        let mut open = Vec::<Operand>::new();
        for block in &function.blocks {
            for instruction in &block.instructions {
                match purpose(instruction) {
                    Purpose::Effect => open.extend(&instruction.operands),
                    Purpose::Fills(slot) => contents[slot as usize].push(instruction.operands[1]),
                    Purpose::Results => {
                        for &result in &instruction.results {
                            sources[result as usize].extend(&instruction.operands);
                        }
                    }
                }
            }
            open.extend(block.end.own_operands());
            for edge in block.end.edges() {
                for (&param, &argument) in function.blocks[edge.to].params.iter().zip(&edge.arguments) {
                    sources[param as usize].push(argument);
                }
            }
        }
        let mut live = Self { values: vec![false; sources.len()], slots: vec![false; contents.len()] };
        while let Some(operand) = open.pop() {
            match operand {
                Operand::Value(value) => {
                    live.values[value as usize] = true;
                    open.append(&mut sources[value as usize]);
                }
                Operand::Slot(slot, _) => {
                    live.slots[slot as usize] = true;
                    open.append(&mut contents[slot as usize]);
                }
                _ => {}
            }
        }
        live
    }

    fn has(&self, value: Value) -> bool {
        self.values[value as usize]
    }

    fn needs(&self, instruction: &Instruction) -> bool {
        match purpose(instruction) {
            Purpose::Effect => true,
            Purpose::Fills(slot) => self.slots[slot as usize],
            Purpose::Results => instruction.results.iter().any(|&result| self.has(result)),
        }
    }
}

/// What an instruction is there for.
enum Purpose {
    Effect,
    Fills(u32),
    Results,
}

fn purpose(instruction: &Instruction) -> Purpose {
    let opcode = match &instruction.op {
        Op::Basic(opcode) => opcode,
        Op::FindBounds => return Purpose::Results,
        Op::Call | Op::Atomic(_) | Op::Touch | Op::Refuse(_) => return Purpose::Effect,
    };
    match (opcode, instruction.operands.first()) {
        (Opcode::Store { .. } | Opcode::Copy { .. }, Some(&Operand::Slot(slot, _))) => Purpose::Fills(slot),
        (Opcode::Store { .. } | Opcode::Copy { .. } | Opcode::Check(_) | Opcode::Call(_), _) => {
            Purpose::Effect
        }
        (
            Opcode::Identity | Opcode::Binary(_) | Opcode::FNeg | Opcode::Compare(_) | Opcode::Overflows(_),
            _,
        )
        | (Opcode::Cast(_) | Opcode::Select | Opcode::Offset { .. } | Opcode::Load { .. }, _)
        | (Opcode::Helper(_), _) => Purpose::Results,
    }
}
