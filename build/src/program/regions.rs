//! Gives guarded code the list in which it looks up the bounds of an address.
//!
//! The list has a node for the constants, and one for each call that is under way: its slots, and for the entry its
//! arguments too. A node is the address of the one before, a count, and that many pairs of a start and a size. A
//! program that looks nothing up has no list.

use std::collections::BTreeSet;
use std::rc::Rc;

use terrane_ir::program::Constant;
use terrane_ir::{Extent, Type};

use super::gather::Unit;
use crate::ssa::{Builder, Function, Op, Opcode, Operand, word};

/// The entry is the first of `guarded`.
pub fn supply_lookups(guarded: &mut [(Rc<str>, Function)], unit: &mut Unit) {
    if !guarded.iter().any(|(_, function)| function.instructions().any(|it| it.op == Op::FindBounds)) {
        return;
    }
    let constants = Operand::Global(unit.constants.len() as u32, 0);
    unit.constants.push(node_of_constants(&unit.constants));
    for (number, (_, function)) in guarded.iter_mut().enumerate() {
        let mut regions = escaping_slots(function);
        let callers = if number == 0 {
            regions.extend(arguments(function));
            constants
        } else {
            function.new_param(0, Type::Ptr)
        };
        let list = if regions.is_empty() { callers } else { push_node(function, callers, &regions) };
        for instruction in function.instructions_mut() {
            if instruction.op == Op::FindBounds {
                instruction.op = Op::Basic(Opcode::Call(unit.find_bounds));
            }
            if matches!(instruction.op, Op::Basic(Opcode::Call(_))) {
                instruction.operands.push(list);
            }
        }
    }
}

fn node_of_constants(constants: &[Constant]) -> Constant {
    let mut words = vec![0, constants.len() as u64];
    let mut addresses = Vec::new();
    for (number, constant) in (0..).zip(constants) {
        addresses.push((8 * words.len() as u64, number));
        words.extend([0, constant.bytes.len() as u64]);
    }
    Constant { bytes: words.into_iter().flat_map(u64::to_le_bytes).collect(), align: 8, addresses }
}

/// The slots whose addresses are put to any use but an access at a constant offset.
fn escaping_slots(function: &mut Function) -> Vec<[Operand; 2]> {
    let mut slots = BTreeSet::new();
    let mut note = |operand: &Operand| {
        if let Operand::Slot(slot, _) = *operand {
            slots.insert(slot);
        }
    };
    for block in &mut function.blocks {
        for instruction in &block.instructions {
            let accessed = match instruction.op {
                Op::Basic(Opcode::Load { .. } | Opcode::Store { .. }) => 1,
                Op::Basic(Opcode::Copy { .. }) => 2,
                _ => 0,
            };
            instruction.operands[accessed..].iter().for_each(&mut note);
        }
        block.end.each_operand(|operand| note(operand));
    }
    slots
        .into_iter()
        .map(|slot| [Operand::Slot(slot, 0), word(function.slots[slot as usize].bytes)])
        .collect()
}

/// The entry's addresses, with the sizes among the bounds that follow its other parameters.
fn arguments(entry: &Function) -> Vec<[Operand; 2]> {
    let params = &entry.blocks[0].params;
    let addresses: Vec<_> =
        params.iter().filter(|&&param| entry.values[param as usize] == Type::Ptr).collect();
    let bounds = params[params.len() - 2 * addresses.len()..].chunks(2);
    addresses
        .into_iter()
        .zip(bounds)
        .map(|(&address, bounds)| [address, bounds[1]].map(Operand::Value))
        .collect()
}

/// Fills a node at the function's start, and gives its address.
fn push_node(function: &mut Function, callers: Operand, regions: &[[Operand; 2]]) -> Operand {
    let words = [&[callers, word(regions.len() as u64)], regions.as_flattened()].concat();
    let node = function.new_slot(Extent { bytes: 8 * words.len() as u64, align: 8 });
    let body = std::mem::take(&mut function.blocks[0].instructions);
    let mut builder = Builder::at(function, 0);
    for (index, content) in (0..).zip(words) {
        let address = builder.offset(node, 8 * index);
        builder.effect(Opcode::Store { align: 8 }, &[address, content]);
    }
    function.blocks[0].instructions.extend(body);
    node
}
