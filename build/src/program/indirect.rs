//! Replaces each call through a pointer, as of a `dyn` method, with a choice among direct calls.

use terrane_ir::{Compare, Type};

use super::signatures::Signature;
use crate::ssa::{Builder, Edge, Function, Op, Opcode, Operand, Terminator};

/// A function whose address is taken.
pub struct Target {
    /// The integer that stands for that address.
    pub address: u64,
    pub number: u32,
    pub signature: Signature,
}

pub fn make_direct(function: &mut Function, targets: &[Target]) {
    let mut id = 0;
    while id < function.blocks.len() {
        if let Some(index) = function.blocks[id].instructions.iter().position(|it| it.op == Op::Call) {
            replace(function, id, index, targets);
        }
        id += 1;
    }
}

fn replace(function: &mut Function, block: usize, index: usize, targets: &[Target]) {
    let after = function.new_block();
    function.blocks[after].instructions = function.blocks[block].instructions.split_off(index);
    function.blocks[after].end = std::mem::take(&mut function.blocks[block].end);
    let call = function.blocks[after].instructions.remove(0);
    let signature = Signature::of_call(function, &call.operands[1..], &call.results);
    function.blocks[after].params = call.results;

    let mut builder = Builder { function, block, location: call.location };
    for target in targets.iter().filter(|target| target.signature.fits(&signature)) {
        let is_target =
            builder.compare(Compare::Eq, call.operands[0], Operand::Const(Type::Ptr, target.address.into()));
        let direct = builder.function.new_block();
        builder.leave_if(is_target, Edge::to(direct));
        let next = std::mem::replace(&mut builder.block, direct);
        let arguments = builder.append(
            Op::Basic(Opcode::Call(target.number)),
            call.operands[1..].to_vec(),
            &signature.results,
        );
        builder.end(Terminator::Jump(Edge { to: after, arguments }));
        builder.block = next;
    }
    builder.fault("a function pointer leads outside the included code", &[]);
}
