//! Makes each call pass and get the types of its callee.
//!
//! LLVM merges functions that differ only in having an address for an integer, and leaves their calls as they were.

use terrane_ir::{Cast, Type};

use crate::ssa::{Builder, Function, Instruction, Op, Opcode, Operand};

#[derive(Clone, PartialEq)]
pub struct Signature {
    pub arguments: Vec<Type>,
    pub results: Vec<Type>,
}

impl Signature {
    pub fn of(function: &Function) -> Self {
        Self { arguments: function.argument_types(), results: function.results.clone() }
    }

    /// That of a call within `caller`.
    pub fn of_call(caller: &Function, arguments: &[Operand], results: &[u32]) -> Self {
        let arguments = arguments.iter().map(|&argument| caller.type_of(argument)).collect();
        Self { arguments, results: caller.types_of(results) }
    }

    /// Whether a call of one can be a call of the other.
    pub fn fits(&self, other: &Self) -> bool {
        let words = |types: &[Type]| {
            types.iter().map(|&ty| if ty == Type::Ptr { Type::I64 } else { ty }).collect::<Vec<_>>()
        };
        words(&self.arguments) == words(&other.arguments) && words(&self.results) == words(&other.results)
    }
}

/// `signatures` has that of each function, by its number.
pub fn convert_calls(function: &mut Function, signatures: &[Signature]) {
    for block in 0..function.blocks.len() {
        let instructions = std::mem::take(&mut function.blocks[block].instructions);
        let mut builder = Builder::at(function, block);
        for call in instructions {
            match call.op {
                Op::Basic(Opcode::Call(callee)) => {
                    convert_call(&mut builder, call, &signatures[callee as usize])
                }
                _ => builder.push(call),
            }
        }
    }
}

fn convert_call(builder: &mut Builder, call: Instruction, callee: &Signature) {
    if Signature::of_call(builder.function, &call.operands, &call.results) == *callee {
        return builder.push(call);
    }
    builder.location.clone_from(&call.location);
    let arguments =
        call.operands.iter().zip(&callee.arguments).map(|(&it, &ty)| converted(builder, it, ty)).collect();
    for (given, &result) in builder.append(call.op, arguments, &callee.results).into_iter().zip(&call.results)
    {
        let operands = vec![converted(builder, given, builder.type_of(Operand::Value(result)))];
        builder.push(Instruction {
            op: Op::Basic(Opcode::Identity),
            operands,
            results: vec![result],
            location: None,
        });
    }
}

fn converted(builder: &mut Builder, operand: Operand, ty: Type) -> Operand {
    if builder.type_of(operand) == ty { operand } else { builder.cast(Cast::Bits, operand, ty) }
}
