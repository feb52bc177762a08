//! Propagates constants, and deletes the branches that they rule out and the code that nothing needs.
//!
//! That is how a crate's test of the CPU leaves only its portable path.

use super::{Block, Function, Instruction, Op, Opcode, Operand, TRUE, Terminator, dead, fold, graph};

/// Leaves the blocks in reverse postorder.
pub fn simplify(function: &mut Function) {
    graph::sort_blocks(function);
    while propagate(function) {
        graph::sort_blocks(function);
    }
    dead::remove_dead(function);
}

/// Returns whether another round may find more.
fn propagate(function: &mut Function) -> bool {
    let mut replacements = trivial_params(function);
    let mut has_changed = false;
    for block in &mut function.blocks {
        block.instructions.retain_mut(|instruction| {
            instruction.operands.iter_mut().for_each(|operand| replace(operand, &replacements));
            let Instruction { op: Op::Basic(opcode), operands, results, .. } = instruction else {
                return true;
            };
            let &[result] = &results[..] else {
                return !(matches!(opcode, Opcode::Check(_)) && operands[0] == TRUE);
            };
            let folded = match opcode {
                Opcode::Identity => Some(operands[0]),
                _ => fold(opcode, operands, function.values[result as usize]),
            };
            replacements[result as usize] = folded;
            has_changed |= folded.is_some();
            folded.is_none()
        });
    }
    for block in &mut function.blocks {
        block.end.each_operand(|operand| replace(operand, &replacements));
        if let Terminator::Branch(Operand::Const(_, holds), edges) = &block.end {
            block.end = Terminator::Jump(edges[usize::from(*holds == 0)].clone());
            has_changed = true;
        }
    }
    for id in (0..function.blocks.len()).rev() {
        if matches!(&function.blocks[id].end, Terminator::Jump(edge) if function.blocks[edge.to].is_never_reached())
        {
            function.blocks[id].end = Terminator::Unreachable;
        }
    }
    has_changed
}

fn replace(operand: &mut Operand, replacements: &[Option<Operand>]) {
    while let Operand::Value(value) = *operand
        && let Some(replacement) = replacements[value as usize]
    {
        *operand = replacement;
    }
}

/// For each parameter that gets the same operand on all its edges, that operand.
///
/// It starts from the guess that an edge which closes a loop brings nothing new, and repeats until the guesses hold.
fn trivial_params(function: &Function) -> Vec<Option<Operand>> {
    let mut incoming = vec![Vec::new(); function.blocks.len()];
    for edge in function.blocks.iter().flat_map(|block| block.end.edges()) {
        incoming[edge.to].push(&edge.arguments);
    }
    let mut guesses: Vec<_> =
        (0..function.values.len() as u32).map(|value| Some(Operand::Value(value))).collect();
    for &param in function.blocks[1..].iter().flat_map(|block| &block.params) {
        guesses[param as usize] = None;
    }
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (block, incoming) in function.blocks.iter().zip(&incoming).skip(1) {
            for (index, &param) in block.params.iter().enumerate() {
                let itself = Some(Operand::Value(param));
                if guesses[param as usize] == itself {
                    continue;
                }
                let mut sources = incoming.iter().filter_map(|arguments| match arguments[index] {
                    Operand::Value(value) => guesses[value as usize],
                    operand => Some(operand),
                });
                let first = sources.next();
                let guess = if sources.all(|source| Some(source) == first) { first } else { itself };
                has_changed |= std::mem::replace(&mut guesses[param as usize], guess) != guess;
            }
        }
    }
    (0..).zip(guesses).map(|(value, guess)| guess.filter(|&guess| guess != Operand::Value(value))).collect()
}

impl Block {
    /// Whether rustc's rules say that control never gets here.
    pub fn is_never_reached(&self) -> bool {
        self.instructions.is_empty() && matches!(self.end, Terminator::Unreachable)
    }
}
