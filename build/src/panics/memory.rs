//! The evaluator's memory.
//!
//! Each allocation gets a made-up address, so that arithmetic on known addresses is just constant folding. The
//! *host* is the function whose panics are being replaced.

use std::collections::BTreeMap;

use terrane_ir::Type;

use crate::llvm::{Kind, Symbols};
use crate::ssa::{Operand, Symbol, Value};

#[derive(Clone, Copy)]
pub enum Allocation {
    Symbol(Symbol),
    HostSlot(u32),
    /// A slot of a function that is being evaluated. No such thing exists at run time.
    Temporary(u32),
}

impl Allocation {
    pub fn address(self, offset: u64) -> Operand {
        let (kind, number): (u64, u32) = match self {
            Self::Symbol(number) => (1, number),
            Self::HostSlot(number) => (2, number),
            Self::Temporary(number) => (3, number),
        };
        Operand::Const(Type::Ptr, (kind << 60 | u64::from(number) << 32).wrapping_add(offset).into())
    }

    /// The allocation at an address, and the offset into it.
    pub fn at(address: u64) -> Option<(Self, u64)> {
        let number = (address << 4 >> 36) as u32;
        let allocation = match address >> 60 {
            1 => Self::Symbol(number),
            2 => Self::HostSlot(number),
            3 => Self::Temporary(number),
            _ => return None,
        };
        Some((allocation, address & 0xffff_ffff))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Byte {
    Known(u8),
    /// One byte of one of the host's values.
    Part(Value, u64),
    /// What the host has at run time this far past an address.
    Host(Operand, u64),
    Unknown,
}

/// What some bytes hold.
pub enum Content {
    Bits(u128),
    Value(Value),
    /// It must be loaded at run time, from this far past an address.
    Host(Operand, u64),
}

#[derive(Clone, Default)]
pub struct Memory {
    written: BTreeMap<u64, Byte>,
}

impl Memory {
    /// `address` is a constant, or one of the host's values.
    pub fn read(&self, address: Operand, len: u64, symbols: &mut Symbols) -> Vec<Byte> {
        let Operand::Const(_, start) = address else {
            return (0..len).map(|at| Byte::Host(address, at)).collect();
        };
        let start = start as u64;
        let mut bytes: Vec<_> = match Allocation::at(start) {
            Some((Allocation::Symbol(symbol), offset)) => return initial_bytes(symbols, symbol, offset, len),
            Some((Allocation::HostSlot(slot), offset)) => {
                (0..len).map(|at| Byte::Host(Operand::Slot(slot, 0), offset + at)).collect()
            }
            Some((Allocation::Temporary(_), _)) => vec![Byte::Known(0); len as usize],
            None => return vec![Byte::Unknown; len as usize],
        };
        for (at, &byte) in self.written.range(start..start + len) {
            bytes[(at - start) as usize] = byte;
        }
        bytes
    }

    pub fn write(&mut self, address: u64, bytes: Vec<Byte>) {
        self.written.extend((address..).zip(bytes));
    }
}

fn initial_bytes(symbols: &mut Symbols, symbol: Symbol, offset: u64, len: u64) -> Vec<Byte> {
    let data = (symbols.kind(symbol) == Kind::Constant).then(|| symbols.data(symbol).ok()).flatten();
    let Some(data) = data.filter(|data| offset + len <= data.bytes.len() as u64) else {
        return vec![Byte::Unknown; len as usize];
    };
    let byte = |at: u64| match data.address_at(at & !7) {
        Some((target, distance)) => {
            bytes_of(Allocation::Symbol(target).address(distance), 8)[at as usize & 7]
        }
        None => Byte::Known(data.bytes[at as usize]),
    };
    (offset..offset + len).map(byte).collect()
}

pub fn bytes_of(operand: Operand, len: u64) -> Vec<Byte> {
    let byte = |index: u64| match operand {
        Operand::Const(_, bits) => Byte::Known((bits >> (8 * index)) as u8),
        Operand::Value(value) => Byte::Part(value, index),
        _ => Byte::Unknown,
    };
    (0..len).map(byte).collect()
}

/// What the bytes are as one scalar. A value may be longer than they are.
pub fn content(bytes: &[Byte]) -> Option<Content> {
    let continues =
        |expected: &dyn Fn(u64) -> Byte| (0..).zip(bytes).all(|(index, &byte)| byte == expected(index));
    match *bytes.first()? {
        Byte::Part(value, 0) if continues(&|index| Byte::Part(value, index)) => Some(Content::Value(value)),
        Byte::Host(base, start) if continues(&|index| Byte::Host(base, start + index)) => {
            Some(Content::Host(base, start))
        }
        _ => known(bytes).map(|bytes| Content::Bits(terrane_ir::evaluate::from_bytes(&bytes, Type::I128))),
    }
}

pub fn known(bytes: &[Byte]) -> Option<Vec<u8>> {
    bytes.iter().map(|byte| if let Byte::Known(byte) = byte { Some(*byte) } else { None }).collect()
}
