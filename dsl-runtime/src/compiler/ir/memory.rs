//! The kinds of memory that device code can reach.

use super::{Constant, Extent, Function, Op, Shared, Slot, Type, Value};
use crate::compiler::abi::Word;
use crate::tree::Primitive;

/// One entry of the parameter block, after its header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Param {
    Scalar(Type),
    /// A value of any other type, never zero-sized.
    Bytes(Extent),
    /// A slice's `Ptr`, into global memory and aligned to `align`. Its `Length` comes next.
    Address {
        writable: bool,
        align: u64,
        /// The size of an element.
        stride: u64,
    },
    /// A slice's length, an `I64`.
    Length,
}

impl Param {
    pub fn extent(self) -> Extent {
        match self {
            Self::Scalar(ty) => Extent { bytes: ty.bytes(), align: ty.bytes() },
            Self::Bytes(extent) => extent,
            Self::Address { .. } | Self::Length => Extent { bytes: 8, align: 8 },
        }
    }

    /// The type of its [`Op::Param`].
    pub fn ty(self) -> Type {
        match self {
            Self::Scalar(ty) => ty,
            Self::Bytes(_) | Self::Address { .. } => Type::Ptr,
            Self::Length => Type::I64,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ConstantData {
    pub bytes: Vec<u8>,
    pub align: u64,
    /// Offsets, in rising order, whose 8 bytes stand for an address in an earlier constant.
    pub addresses: Vec<(u64, Constant)>,
}

impl ConstantData {
    /// How far into its constant the address at an offset points. The bytes there say that.
    pub fn distance_at(&self, offset: u64) -> u64 {
        self.bytes[offset as usize..].first_chunk().copied().map_or(0, u64::from_le_bytes)
    }
}

/// Where an allocation lies within another, whose memory it shares with allocations that live at other times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Overlay<T> {
    pub arena: T,
    pub offset: u64,
}

/// The allocation that an address points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Root {
    /// The elements of a slice among the kernel's parameters, or the bytes of a value there.
    Param(u32),
    Slot(Slot),
    Shared(Shared),
    DynamicShared,
    Constant(Constant),
    /// The record of a fault or a print.
    Record,
    /// Whatever the caller passed, which is none of this call's slots.
    Argument,
    /// Any memory, but for the slots and shared allocations whose addresses do not escape.
    Unknown,
}

/// An address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Global,
    Shared,
    /// Memory that no other thread can write: locals, constants and the values among the parameters.
    Private,
    Unknown,
}

impl Function {
    /// The allocation whose start an instruction gives, if it gives one.
    pub fn allocation(&self, value: Value) -> Option<Root> {
        match self[value].op {
            Op::Param(index) => match self.globals.params[index as usize] {
                Param::Address { .. } | Param::Bytes(_) => Some(Root::Param(index)),
                Param::Scalar(_) | Param::Length => None,
            },
            Op::SlotAddress(slot) => Some(Root::Slot(slot)),
            Op::SharedAddress(shared) => Some(Root::Shared(shared)),
            Op::Primitive(Primitive::DynamicShared(_), _) => Some(Root::DynamicShared),
            Op::ConstantAddress(constant) => Some(Root::Constant(constant)),
            Op::BeginFault { .. } | Op::BeginPrint { .. } => Some(Root::Record),
            _ => None,
        }
    }

    pub fn space_of(&self, root: Root) -> Space {
        match root {
            Root::Param(index) if matches!(self.globals.params[index as usize], Param::Address { .. }) => {
                Space::Global
            }
            Root::Param(_) | Root::Slot(_) | Root::Constant(_) => Space::Private,
            Root::Shared(_) | Root::DynamicShared => Space::Shared,
            Root::Record | Root::Argument | Root::Unknown => Space::Unknown,
        }
    }

    /// Splits an address into a base and a constant number of bytes.
    pub fn split_address(&self, mut address: Value) -> (Value, u64) {
        let mut bytes = 0u64;
        while let Op::Offset { base, index, stride } = self[address].op
            && let Some(index) = self.known(index)
        {
            bytes = bytes.wrapping_add((index as u64).wrapping_mul(stride));
            address = base;
        }
        (address, bytes)
    }

    /// The integer of the parameter block that an instruction reads, given where each parameter starts.
    pub fn word(&self, value: Value, offsets: &[u64]) -> Option<Word> {
        let ty = self[value].ty.filter(|ty| ty.is_integer() && *ty != Type::I128)?;
        let offset = match self[value].op {
            Op::Param(index) => offsets[index as usize],
            Op::Load { address, .. } => {
                let (base, start) = self.split_address(address);
                let Op::Param(index) = self[base].op else { return None };
                let Param::Bytes(extent) = self.globals.params[index as usize] else { return None };
                if start.checked_add(ty.bytes())? > extent.bytes {
                    return None;
                }
                offsets[index as usize] + start
            }
            _ => return None,
        };
        Some(Word { offset: offset as u32, bytes: ty.bytes() as u8 })
    }

    /// The slot that an address lies in, if it is at a constant offset from that slot's start.
    pub fn slot_and_offset(&self, address: Value) -> Option<(Slot, u64)> {
        let (base, offset) = self.split_address(address);
        let Op::SlotAddress(slot) = self[base].op else { return None };
        Some((slot, offset))
    }
}
