//! Slots, addresses, loads, stores and copies.

use terrane_ir::{Binary, Cast, Extent, Type, evaluate};

use super::Result;
use super::cursor::Cursor;
use super::function::{Reader, Typed};
use super::types::{Scalar, Ty};
use crate::ssa::{Opcode, Operand};

/// A constant length up to this is filled with no loop, or moved through a temporary.
const MOST_UNROLLED_BYTES: u64 = 256;

/// A longer copy is a loop here, as LLVM's would move single bytes.
const MOST_COPY_ACCESSES: u64 = 64;

/// An address, and a power of two that divides it.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub pointer: Operand,
    pub align: u64,
}

impl<'a> Reader<'a> {
    pub(super) fn allocate(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Operand>> {
        let bytes = self.scope.file.ty(cursor)?.extent().bytes;
        let align = cursor.alignment()?;
        cursor.expect(", align")?;
        Ok(vec![self.builder.function.new_slot(Extent { bytes, align })])
    }

    pub(super) fn element_address(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Operand>> {
        // The first index steps over whole values, as if they were in an array.
        let mut ty = Ty::Array(0, Box::new(self.scope.file.ty(cursor)?));
        cursor.expect(",")?;
        let mut address = self.scalar(cursor)?;
        while cursor.peek() == b'i' {
            let index = self.typed(cursor)?;
            let element = match (&ty, index.leaves[0]) {
                (Ty::Array(_, element), _) => (**element).clone(),
                (Ty::Vector(_, lane), _) => Ty::Scalar(*lane),
                (_, Operand::Const(_, field)) => {
                    let (offset, field) =
                        ty.parts().get(field as usize).cloned().ok_or_else(|| cursor.unknown())?;
                    address = self.builder.offset(address, offset);
                    ty = field;
                    continue;
                }
                _ => return Err(cursor.unknown()),
            };
            let index = self.signed(index.leaves[0], index.lane());
            let index = self.builder.resize(index, Type::I64, Cast::SignExtend);
            let stride = element.extent().bytes;
            if stride != 0 {
                address = self.builder.value(Opcode::Offset { stride }, &[address, index], Type::Ptr);
            }
            ty = element;
        }
        Ok(vec![address])
    }

    pub(super) fn load_instruction(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Operand>> {
        let is_atomic = cursor.eat_word("atomic");
        let ty = self.memory_type(cursor)?;
        cursor.expect(",")?;
        let pointer = self.scalar(cursor)?;
        if !is_atomic {
            return Ok(self.load(Address { pointer, align: cursor.alignment()? }, &ty));
        }
        let scalar = ty.lane().ok_or_else(|| cursor.unknown())?;
        Ok(vec![match pointer {
            Operand::Global(symbol, _) if self.scope.symbols.is_feature_cache(symbol) => {
                // std's cache is in no file here, and starts as zero.
                let data = self.scope.symbols.data(symbol).ok();
                let bits =
                    data.as_ref().map_or(0, |data| evaluate::from_bytes(&data.bytes, scalar.container()));
                let address = data.and_then(|data| data.address_at(0));
                address.map_or(Operand::Const(scalar.container(), bits), |(to, by)| Operand::Global(to, by))
            }
            _ => self.atomic("load(a)", scalar, pointer, &[])?,
        }])
    }

    pub(super) fn store_instruction(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Operand>> {
        let is_atomic = cursor.eat_word("atomic");
        self.memory_type(&mut cursor.clone())?;
        let value = self.typed(cursor)?;
        match self.scalar(cursor)? {
            pointer if !is_atomic => self.store(Address { pointer, align: cursor.alignment()? }, &value),
            Operand::Global(symbol, _) if self.scope.symbols.is_feature_cache(symbol) => {}
            pointer => _ = self.atomic("swap(a, b)", value.lane(), pointer, &value.leaves)?,
        }
        Ok(Vec::new())
    }

    /// Reads a type whose leaves start at whole bytes.
    fn memory_type(&mut self, cursor: &mut Cursor<'a>) -> Result<Ty> {
        match self.scope.file.ty(cursor)? {
            Ty::Vector(_, lane) if lane.bits() % 8 != 0 => Err(cursor.unknown()),
            ty => Ok(ty),
        }
    }

    fn moved(&mut self, address: Address, bytes: u64) -> Address {
        let align = 1 << (address.align | bytes).trailing_zeros();
        Address { pointer: self.builder.offset(address.pointer, bytes), align }
    }

    pub(super) fn load(&mut self, address: Address, ty: &Ty) -> Vec<Operand> {
        let mut leaves = Vec::new();
        for (offset, scalar) in ty.leaves() {
            let start = self.moved(address, offset);
            let Scalar::Int(bits) = scalar else {
                leaves.push(self.load_scalar(start, scalar.container()));
                continue;
            };
            let container = Scalar::Int(bits.max(8)).container();
            let mut whole = Operand::Const(container, 0);
            for (offset, ty) in pieces(scalar.stored_bytes(), 16) {
                let address = self.moved(start, offset);
                let piece = self.load_scalar(address, ty);
                let piece = self.builder.resize(piece, container, Cast::ZeroExtend);
                let piece = self.builder.binary_with(Binary::Shl, piece, (8 * offset).into());
                whole = self.builder.binary(Binary::Or, whole, piece);
            }
            leaves.push(self.wrapped(whole, scalar));
        }
        leaves
    }

    pub(super) fn store(&mut self, address: Address, value: &Typed) {
        for ((offset, scalar), &leaf) in value.ty.leaves().into_iter().zip(&value.leaves) {
            let start = self.moved(address, offset);
            if !matches!(scalar, Scalar::Int(_)) {
                self.store_scalar(start, leaf);
                continue;
            }
            let whole = self.unsigned(leaf);
            for (offset, ty) in pieces(scalar.stored_bytes(), 16) {
                let piece = self.builder.binary_with(Binary::LShr, whole, (8 * offset).into());
                let piece = self.builder.resize(piece, ty, Cast::ZeroExtend);
                let address = self.moved(start, offset);
                self.store_scalar(address, piece);
            }
        }
    }

    fn load_scalar(&mut self, address: Address, ty: Type) -> Operand {
        self.builder.value(Opcode::Load { align: address.align }, &[address.pointer], ty)
    }

    fn store_scalar(&mut self, address: Address, value: Operand) {
        self.builder.effect(Opcode::Store { align: address.align }, &[address.pointer, value]);
    }

    /// New memory for a value of this type.
    pub(super) fn temporary(&mut self, extent: Extent) -> Address {
        Address { pointer: self.builder.function.new_slot(extent), align: extent.align }
    }

    pub(super) fn copy(&mut self, to: Address, from: Address, bytes: u64) {
        if bytes != 0 {
            self.builder
                .effect(Opcode::Copy { bytes, align: to.align.min(from.align) }, &[to.pointer, from.pointer]);
        }
    }

    /// `memcpy`, `memmove` or `memset`.
    pub(super) fn bulk_operation(&mut self, name: &str, first: &Typed, second: &Typed, len: Operand) {
        let to = Address { pointer: first.leaves[0], align: first.align };
        let from = Address { pointer: second.leaves[0], align: second.align };
        let len = self.widened(len);
        let bytes = if let Operand::Const(_, bytes) = len { Some(bytes as u64) } else { None };
        match (name, bytes) {
            ("memcpy", Some(bytes)) if bytes <= MOST_COPY_ACCESSES * to.align.min(from.align) => {
                self.copy(to, from, bytes)
            }
            ("memmove", Some(bytes @ ..=MOST_UNROLLED_BYTES)) => {
                let between = self.temporary(Extent { bytes, align: to.align.max(from.align) });
                self.copy(between, from, bytes);
                self.copy(to, between, bytes);
            }
            ("memset", Some(bytes @ ..=MOST_UNROLLED_BYTES)) => {
                for (offset, ty) in pieces(bytes, to.align.min(8)) {
                    let byte = self.builder.resize(second.leaves[0], ty, Cast::ZeroExtend);
                    let repeated = self.builder.binary_with(Binary::Mul, byte, u128::MAX / 0xff);
                    let address = self.moved(to, offset);
                    self.store_scalar(address, repeated);
                }
            }
            _ => {
                let align = if name == "memset" { to.align } else { to.align.min(from.align) };
                let routine = format!("terrane_{name}_{}", align.min(8));
                self.call_support(&routine, &[to.pointer, from.pointer, len], &[]);
            }
        }
    }
}

/// Integers of at most `widest` bytes that make up `bytes`, each with its offset.
fn pieces(bytes: u64, widest: u64) -> Vec<(u64, Type)> {
    let mut pieces = Vec::new();
    let mut offset = 0;
    while offset < bytes {
        let size = widest.min(1 << (bytes - offset).ilog2());
        pieces.push((offset, Scalar::Int(8 * size as u32).container()));
        offset += size;
    }
    pieces
}
