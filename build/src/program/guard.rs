//! Makes a copy of each function in which no access can leave its allocation.
//!
//! rustc assumes that nobody else writes behind a reference, and that every enum is valid. So do the unsafe parts of
//! std. A race between threads breaks both, and a value that was checked may differ when it is read again.
//!
//! So each address gets *bounds*, as in SoftBound: its offset in its allocation, and that allocation's size. They
//! follow it through offsets, selections, edges and calls. The bounds of an address that was loaded or returned are
//! looked up in [a list of the allocations](super::regions). Memory that can race holds no addresses.

use std::rc::Rc;

use terrane_ir::program::Constant;
use terrane_ir::{Binary, Compare, Type};

use super::gather::Unit;
use super::regions;
use crate::ssa::{Builder, Function, Instruction, Op, Opcode, Operand, Terminator, simplify, word};

const OUTSIDE: &str = "included code left the bounds of its memory, as after a data race on an argument";
const IMPOSSIBLE: &str = "included code met a value that cannot exist, as after a data race on an argument";

type Bounds = [Operand; 2];

/// The copy of function `n` is to be function `n` plus their count.
pub fn guarded_copies(unit: &mut Unit) -> Vec<(Rc<str>, Function)> {
    let count = unit.functions.len() as u32;
    let mut copies = unit.functions.clone();
    for (_, function) in &mut copies {
        simplify(function);
        Guard::new(function, &unit.constants, count).run(function);
        simplify(function);
    }
    // Nothing calls the copy of the lookup, which would need itself.
    copies[unit.find_bounds as usize].1 = Function::new(Vec::new());
    regions::supply_lookups(&mut copies, unit);
    copies
}

struct Guard<'a> {
    constants: &'a [Constant],
    /// What to add to a function's number for that of its copy.
    count: u32,
    /// Of each value that is an address.
    bounds: Vec<Bounds>,
}

impl<'a> Guard<'a> {
    fn new(function: &mut Function, constants: &'a [Constant], count: u32) -> Self {
        let mut bounds = vec![[word(0); 2]; function.values.len()];
        for block in 0..function.blocks.len() {
            for param in function.blocks[block].params.clone() {
                if function.values[param as usize] == Type::Ptr {
                    bounds[param as usize] = [(); 2].map(|()| function.new_param(block, Type::I64));
                }
            }
        }
        Self { constants, count, bounds }
    }

    /// The blocks are in reverse postorder.
    fn run(mut self, function: &mut Function) {
        for block in 0..function.blocks.len() {
            let instructions = std::mem::take(&mut function.blocks[block].instructions);
            let mut end = std::mem::take(&mut function.blocks[block].end);
            let mut builder = Builder::at(function, block);
            for instruction in instructions {
                builder.location.clone_from(&instruction.location);
                self.instruction(&mut builder, instruction);
            }
            for edge in end.edges_mut() {
                self.pass_bounds(builder.function, &mut edge.arguments);
            }
            match end {
                Terminator::Unreachable => builder.fault(IMPOSSIBLE, &[]),
                end => builder.end(end),
            }
        }
    }

    fn bounds(&self, function: &Function, address: Operand) -> Bounds {
        match address {
            Operand::Value(value) => self.bounds[value as usize],
            Operand::Slot(slot, offset) => [word(offset), word(function.slots[slot as usize].bytes)],
            Operand::Global(number, offset) => {
                [word(offset), word(self.constants[number as usize].bytes.len() as u64)]
            }
            Operand::Const(..) | Operand::Variable(_) => [word(0); 2],
        }
    }

    fn pass_bounds(&self, function: &Function, arguments: &mut Vec<Operand>) {
        let addresses = arguments.iter().filter(|&&argument| function.type_of(argument) == Type::Ptr);
        let bounds: Vec<_> = addresses.flat_map(|&address| self.bounds(function, address)).collect();
        arguments.extend(bounds);
    }

    fn instruction(&mut self, builder: &mut Builder, mut instruction: Instruction) {
        let operands = instruction.operands.clone();
        let types = builder.function.types_of(&instruction.results);
        let mut known = None;
        match &mut instruction.op {
            Op::Touch => return self.check(builder, operands[0], operands[1]),
            Op::Basic(Opcode::Load { .. }) => self.check(builder, operands[0], word(types[0].bytes())),
            Op::Basic(Opcode::Store { .. }) => {
                self.check(builder, operands[0], word(builder.type_of(operands[1]).bytes()))
            }
            Op::Basic(Opcode::Copy { bytes, .. }) => {
                self.check(builder, operands[0], word(*bytes));
                self.check(builder, operands[1], word(*bytes));
            }
            Op::Basic(Opcode::Binary(op @ (Binary::UDiv | Binary::URem | Binary::SDiv | Binary::SRem))) => {
                check_division(builder, *op, operands[0], operands[1]);
            }
            Op::Basic(Opcode::Call(callee)) => {
                *callee += self.count;
                self.pass_bounds(builder.function, &mut instruction.operands);
            }
            Op::Basic(Opcode::Offset { stride }) => {
                let [offset, size] = self.bounds(builder.function, operands[0]);
                let distance = builder.binary(Binary::Mul, operands[1], word(*stride));
                known = Some([builder.binary(Binary::Add, offset, distance), size]);
            }
            Op::Basic(Opcode::Select) if types == [Type::Ptr] => {
                let then = self.bounds(builder.function, operands[1]);
                let otherwise = self.bounds(builder.function, operands[2]);
                known = Some([0, 1].map(|part| builder.select(operands[0], then[part], otherwise[part])));
            }
            _ => {}
        }
        let results = instruction.results.clone();
        builder.push(instruction);
        for (result, _) in results.into_iter().zip(types).filter(|&(_, ty)| ty == Type::Ptr) {
            self.bounds[result as usize] = known.unwrap_or_else(|| {
                let found = builder.append(Op::FindBounds, vec![Operand::Value(result)], &[Type::I64; 2]);
                [found[0], found[1]]
            });
        }
    }

    fn check(&self, builder: &mut Builder, address: Operand, bytes: Operand) {
        let [offset, size] = self.bounds(builder.function, address);
        let fits = builder.compare(Compare::ULe, bytes, size);
        let last = builder.binary(Binary::Sub, size, bytes);
        let starts_within = builder.compare(Compare::ULe, offset, last);
        let is_within = builder.binary(Binary::And, starts_within, fits);
        let is_empty = builder.compare(Compare::Eq, bytes, word(0));
        let holds = builder.binary(Binary::Or, is_within, is_empty);
        builder.effect(Opcode::Check(OUTSIDE.into()), &[holds]);
    }
}

/// A division that overflows or is by zero would stop the whole process on the CPU.
fn check_division(builder: &mut Builder, op: Binary, dividend: Operand, divisor: Operand) {
    let ty = builder.type_of(divisor);
    let mut holds = builder.compare(Compare::Ne, divisor, Operand::Const(ty, 0));
    if matches!(op, Binary::SDiv | Binary::SRem) {
        let is_not_least = builder.compare(Compare::Ne, dividend, Operand::Const(ty, 1 << (ty.bits() - 1)));
        let is_not_minus_one = builder.compare(Compare::Ne, divisor, Operand::Const(ty, ty.mask()));
        let fits = builder.binary(Binary::Or, is_not_least, is_not_minus_one);
        holds = builder.binary(Binary::And, holds, fits);
    }
    builder.effect(Opcode::Check(IMPOSSIBLE.into()), &[holds]);
}
