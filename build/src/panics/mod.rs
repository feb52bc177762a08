//! Turns each panic into a fault with its line and its message.
//!
//! A device formats nothing. So the code from a failed test to std's `panic_fmt`, and then the formatting, is run here
//! by a partial evaluator. What is left is a template, and the few instructions that compute its numbers.
//!
//! A fault ends the thread, so the stores to its own memory that this drops cannot be missed.

mod interpreter;
mod memory;
mod message;

use std::rc::Rc;

use crate::linker::Linker;
use crate::llvm::{Kind, Symbols};
use crate::ssa::{Block, Builder, Edge, Function, Instruction, Location, Op, Operand, Terminator, simplify};

pub fn replace_with_faults(function: &mut Function, linker: &mut Linker) {
    if !function.blocks.iter().any(ends_in_final_call) {
        return;
    }
    isolate_final_calls(function);
    simplify(function);
    let is_doomed = doomed_blocks(function);
    for from in (0..is_doomed.len()).filter(|&block| !is_doomed[block]) {
        for (index, edge) in function.blocks[from].end.edges().to_vec().iter().enumerate() {
            if is_doomed[edge.to]
                && let Some(fault) = interpreter::run_to_panic(function, linker, edge)
            {
                function.blocks[from].end.edges_mut()[index] = Edge::to(fault);
            }
        }
    }
    for block in 0..is_doomed.len() {
        replace_unexplained(function, block, &mut linker.symbols);
    }
    simplify(function);
}

/// Whether it ends with a call that never returns.
fn ends_in_final_call(block: &Block) -> bool {
    matches!(block.end, Terminator::Unreachable)
        && block.instructions.last().is_some_and(|last| last.op == Op::Call)
}

/// Moves each such call to a block of its own, with the instructions since the call before it.
fn isolate_final_calls(function: &mut Function) {
    for id in 0..function.blocks.len() {
        if !ends_in_final_call(&function.blocks[id]) {
            continue;
        }
        let own = function.new_block();
        let instructions = &mut function.blocks[id].instructions;
        let earlier = instructions[..instructions.len() - 1].iter().rposition(|it| it.op == Op::Call);
        function.blocks[own].instructions = instructions.split_off(earlier.map_or(0, |call| call + 1));
        function.blocks[id].end = Terminator::Jump(Edge::to(own));
    }
}

/// The blocks from which every path leads to a final call, with no loop and no other call. They are in reverse postorder.
fn doomed_blocks(function: &Function) -> Vec<bool> {
    let mut is_doomed = vec![false; function.blocks.len()];
    for (id, block) in function.blocks.iter().enumerate().skip(1).rev() {
        let edges = block.end.edges();
        let leads_on = !edges.is_empty() && edges.iter().all(|edge| is_doomed[edge.to]);
        is_doomed[id] =
            ends_in_final_call(block) || leads_on && block.instructions.iter().all(|it| it.op != Op::Call);
    }
    is_doomed
}

/// Replaces a panic that the evaluator could not follow. Any other final call is translated as calls are.
fn replace_unexplained(function: &mut Function, block: usize, symbols: &mut Symbols) {
    let is_panic = |call: &mut Instruction| {
        let name = call.callee().map(|callee| symbols.name(callee)).unwrap_or_default();
        name.starts_with("core::panicking::") || name.starts_with("std::panicking::begin_panic")
    };
    let Some(call) = function.blocks[block].instructions.pop_if(is_panic) else { return };
    // Before Rust 2021, `panic!` passes a literal as it is.
    let literal = match call.operands[1..] {
        [Operand::Global(text, 0), Operand::Const(_, len), _] => {
            symbols.data(text).ok().filter(|data| data.bytes.len() as u128 == len)
        }
        _ => None,
    };
    let text = literal.as_ref().map_or(message::UNKNOWN.into(), |data| String::from_utf8_lossy(&data.bytes));
    let mut builder = Builder::at(function, block);
    builder.location =
        call.operands.last().and_then(|&last| source_location(symbols, last)).or(call.location);
    builder.fault(&terrane_ir::message::escape(&text), &[]);
}

/// What an operand says, if it is the address of a `core::panic::Location`: a file's name, a line and a column.
pub fn source_location(symbols: &mut Symbols, operand: Operand) -> Option<Rc<Location>> {
    let Operand::Global(symbol, 0) = operand else { return None };
    if symbols.kind(symbol) != Kind::Constant {
        return None;
    }
    let data =
        symbols.data(symbol).ok().filter(|data| data.bytes.len() == 24 && data.addresses.len() == 1)?;
    let (file, _) = data.address_at(0).filter(|&(file, _)| symbols.kind(file) == Kind::Constant)?;
    let file = symbols.data(file).ok()?;
    let (words, _) = data.bytes.as_chunks();
    let [len, line, column] = [2, 4, 5].map(|index| u32::from_le_bytes(words[index]));
    let name = file.bytes.strip_suffix(b"\0").filter(|name| name.len() == len as usize)?;
    Some(Rc::new(Location {
        function: "".into(),
        file: String::from_utf8_lossy(name).into(),
        line,
        column,
        caller: None,
    }))
}
