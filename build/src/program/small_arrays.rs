//! Lets a small array that is indexed at run time stay in registers, where a GPU would put it in local memory.
//!
//! An access to a slot at `constant + index * stride` can only be to a few places. A load becomes a load from each and
//! a selection. A store puts back the old value at each place but one, which nothing can see, as the slot's address
//! goes nowhere else. An index that is out of bounds is undefined, or has been checked by a guard.

use std::collections::HashMap;

use terrane_ir::{Binary, Compare, Type};

use crate::ssa::{Builder, Function, Instruction, Op, Opcode, Operand, Value, word};

/// Of one access.
const MOST_PLACES: usize = 4;

/// An address in a slot: `constant`, and a multiple of `step` that is known only at run time.
#[derive(Clone, Copy)]
struct Indexed {
    slot: u32,
    constant: u64,
    step: u64,
}

impl Indexed {
    /// The offsets at which an access of `bytes` can start, if they are few.
    fn places(self, bytes: u64, function: &Function) -> Option<Vec<u64>> {
        let first = self.constant.cast_signed().rem_euclid(self.step.try_into().ok()?).cast_unsigned();
        let last = function.slots[self.slot as usize].bytes.checked_sub(bytes)?;
        let places: Vec<_> = (first..=last).step_by(self.step as usize).take(MOST_PLACES + 1).collect();
        (1..=MOST_PLACES).contains(&places.len()).then_some(places)
    }
}

/// The blocks are in reverse postorder.
pub fn select_elements(function: &mut Function) {
    let mut indexed = indexed_addresses(function);
    let is_suitable = suitable_slots(function, &indexed);
    indexed.retain(|_, address| is_suitable[address.slot as usize]);
    if indexed.is_empty() {
        return;
    }
    // The part of each address that is no constant, in bytes.
    let mut distances = HashMap::new();
    for block in 0..function.blocks.len() {
        let instructions = std::mem::take(&mut function.blocks[block].instructions);
        let mut builder = Builder::at(function, block);
        for instruction in instructions {
            builder.location.clone_from(&instruction.location);
            match (&instruction.op, &instruction.operands[..], &instruction.results[..]) {
                (&Op::Basic(Opcode::Offset { stride }), &[base, index], [result])
                    if indexed.contains_key(result) =>
                {
                    let mut distance = distances.get(&base).copied().unwrap_or(word(0));
                    if !matches!(index, Operand::Const(..)) {
                        let bytes = builder.binary(Binary::Mul, index, word(stride));
                        distance = builder.binary(Binary::Add, distance, bytes);
                    }
                    distances.insert(Operand::Value(*result), distance);
                }
                (_, &[address @ Operand::Value(value), ..], _) if indexed.contains_key(&value) => {
                    replace_access(&mut builder, &instruction, indexed[&value], distances[&address]);
                }
                _ => builder.push(instruction),
            }
        }
    }
}

fn indexed_addresses(function: &Function) -> HashMap<Value, Indexed> {
    let mut factors = HashMap::new();
    let mut indexed = HashMap::<Value, Indexed>::new();
    for instruction in function.instructions() {
        let (Op::Basic(opcode), &[first, second], &[result]) =
            (&instruction.op, &instruction.operands[..], &instruction.results[..])
        else {
            continue;
        };
        match (opcode, second) {
            (Opcode::Binary(Binary::Mul), Operand::Const(Type::I64, factor @ 1..=0xffff)) => {
                factors.insert(Operand::Value(result), factor as u64);
            }
            (Opcode::Binary(Binary::Shl), Operand::Const(Type::I64, shift @ ..16)) => {
                factors.insert(Operand::Value(result), 1 << shift);
            }
            (&Opcode::Offset { stride }, _) => {
                let mut address = match first {
                    Operand::Slot(slot, constant) => Indexed { slot, constant, step: 0 },
                    Operand::Value(base) if indexed.contains_key(&base) => indexed[&base],
                    _ => continue,
                };
                if let Operand::Const(_, index) = second {
                    address.constant = address.constant.wrapping_add((index as u64).wrapping_mul(stride));
                } else {
                    address.step =
                        gcd(address.step, stride.saturating_mul(factors.get(&second).copied().unwrap_or(1)));
                }
                indexed.insert(result, address);
            }
            _ => {}
        }
    }
    indexed
}

/// Those whose addresses are only accessed, and each time at few places.
fn suitable_slots(function: &mut Function, indexed: &HashMap<Value, Indexed>) -> Vec<bool> {
    let mut is_suitable = vec![true; function.slots.len()];
    let mut reject = |operand: Operand| match operand {
        Operand::Slot(slot, _) => is_suitable[slot as usize] = false,
        Operand::Value(value) if indexed.contains_key(&value) => {
            is_suitable[indexed[&value].slot as usize] = false
        }
        _ => {}
    };
    for instruction in function.instructions() {
        for (index, &operand) in instruction.operands.iter().enumerate() {
            let is_allowed = match (&instruction.op, index, operand) {
                (Op::Basic(Opcode::Offset { .. }), 0, _)
                | (Op::Basic(Opcode::Copy { .. }), _, Operand::Slot(..)) => true,
                (Op::Basic(Opcode::Load { .. } | Opcode::Store { .. }), 0, Operand::Value(value)) => {
                    let bytes = accessed_type(function, instruction).bytes();
                    indexed.get(&value).is_some_and(|address| address.places(bytes, function).is_some())
                }
                (Op::Basic(Opcode::Load { .. } | Opcode::Store { .. }), 0, _) => true,
                _ => false,
            };
            if !is_allowed {
                reject(operand);
            }
        }
    }
    for block in &mut function.blocks {
        block.end.each_operand(|operand| reject(*operand));
    }
    is_suitable
}

fn accessed_type(function: &Function, access: &Instruction) -> Type {
    function
        .type_of(access.results.first().map_or_else(|| access.operands[1], |&loaded| Operand::Value(loaded)))
}

fn replace_access(builder: &mut Builder, access: &Instruction, address: Indexed, distance: Operand) {
    let ty = accessed_type(builder.function, access);
    let mut loaded = None;
    for place in address.places(ty.bytes(), builder.function).unwrap_or_default() {
        let align = 1 << (builder.function.slots[address.slot as usize].align | place).trailing_zeros();
        let element = Operand::Slot(address.slot, place);
        let is_meant = builder.compare(Compare::Eq, distance, word(place.wrapping_sub(address.constant)));
        let old = builder.value(Opcode::Load { align }, &[element], ty);
        if let Some(&stored) = access.operands.get(1) {
            let new = builder.select(is_meant, stored, old);
            builder.effect(Opcode::Store { align }, &[element, new]);
        } else {
            loaded = Some(loaded.map_or(old, |other| builder.select(is_meant, old, other)));
        }
    }
    if let Some(loaded) = loaded {
        builder.push(Instruction {
            op: Op::Basic(Opcode::Identity),
            operands: vec![loaded],
            ..access.clone()
        });
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
