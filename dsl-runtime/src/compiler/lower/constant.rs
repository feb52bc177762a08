//! Literals, and the constants that the host evaluates.
//!
//! A constant whose type has leaves becomes constants of the IR, which fold. Any other becomes read-only data.

use super::value::{Address, Data, Origin, RustValue};
use super::{Flow, Lowering};
use crate::compiler::ir::{Constant, ConstantData, Op, Type, Value};
use crate::compiler::layout::{Kind, Layout, Ty};
use crate::tree::{Datum, Describe, DeviceType, Evaluated, Fact, FactId, FactKey, Number};

/// A literal array this long is a constant if its items are, as it may be indexed at run time.
const SHORTEST_TABLE: usize = 5;

/// A literal's bits as a `ty`.
pub(super) fn bits(number: Number, ty: &Layout) -> u128 {
    match number {
        Number::Int(bits) => bits,
        Number::Float(single, _) if ty.size == 4 => single.into(),
        Number::Float(_, double) => double.into(),
    }
}

impl Lowering {
    pub(super) fn number(&mut self, number: Number, ty: Ty) -> Flow<RustValue> {
        let Some(scalar) = ty.as_scalar() else { return self.bug(format!("a literal is a {ty:?}")) };
        Ok(RustValue::from_leaves(ty.clone(), vec![self.builder.constant(bits(number, &ty), scalar)]))
    }

    /// A literal under a cast has the cast's type if it can, as in rustc.
    pub(super) fn cast_number(&mut self, number: Number, target: FactId) -> Flow<RustValue> {
        let target = self.ty(target)?;
        let describe: Describe = match (number, &target.kind) {
            (Number::Int(_), Kind::Int { .. }) | (Number::Float(..), Kind::Float) => {
                return self.number(number, target);
            }
            (Number::Int(_), Kind::Char) => u8::__describe,
            (Number::Int(_), Kind::Pointer { .. }) => usize::__describe,
            (Number::Int(_), _) => i32::__describe,
            (Number::Float(..), _) => f64::__describe,
        };
        let ty = self.types.resolve(describe).or_else(|cause| self.bug(cause))?;
        self.number(number, ty)
    }

    /// Has the host compute a constant. Only this may, as the disk cache must know of each.
    pub(super) fn evaluate(&mut self, fact: FactId) -> Flow<Evaluated> {
        let Fact::Constant(_, evaluate) = self.fact(fact) else { return self.bug("a fact is no constant") };
        let evaluated = evaluate();
        let key = FactKey { body: self.frame().body.id, fact };
        self.dependencies.record_constant(key, &evaluated.value);
        Ok(evaluated)
    }

    pub(super) fn host_constant(&mut self, fact: FactId) -> Flow<RustValue> {
        let ty = self.ty(fact)?;
        let evaluated = self.evaluate(fact)?;
        self.host_place(&ty, evaluated)
    }

    pub(super) fn constant(&mut self, ty: &Ty, datum: &Datum) -> Flow<RustValue> {
        match (&ty.kind, datum, &ty.leaves) {
            (_, Datum::Bits(bits), Some(leaves)) => {
                Ok(RustValue::from_leaves(ty.clone(), vec![self.builder.constant(*bits, leaves[0].1)]))
            }
            (Kind::Pointer { to, .. }, Datum::Reference(target), _) => {
                let address = self.constant_address(to, target)?;
                Ok(RustValue { ty: ty.clone(), ..RustValue::reference(to.clone(), address, false) })
            }
            (_, _, Some(_)) => {
                let (variant, items) = self.parts_of(datum)?;
                let fields =
                    ty.fields(variant).iter().zip(items).map(|(field, item)| self.constant(&field.ty, item));
                let fields = fields.collect::<Flow<_>>()?;
                Ok(self.assemble(ty, variant, fields))
            }
            (_, _, None) => {
                Ok(RustValue::in_memory(ty.clone(), self.constant_address(ty, datum)?, Origin::Immutable))
            }
        }
    }

    /// A literal array as read-only data, if it is long and all of it is known.
    pub(super) fn constant_table(&mut self, ty: &Ty, items: &[RustValue]) -> Flow<Option<RustValue>> {
        let known = |item: &RustValue| match &item.data {
            Data::Leaves(leaf_values) if item.ty.as_scalar().is_some() => {
                self.builder.known(leaf_values[0]).map(Datum::Bits)
            }
            _ => None,
        };
        let Some(items) = items.iter().map(known).collect::<Option<Vec<_>>>() else { return Ok(None) };
        if items.len() < SHORTEST_TABLE {
            return Ok(None);
        }
        let table = self.constant(ty, &Datum::Fields(items))?;
        Ok(Some(table))
    }

    /// The address of a string with a NUL after it.
    pub(super) fn c_string(&mut self, text: &str) -> Value {
        let constant = self.intern(ConstantData {
            bytes: text.bytes().chain([0]).collect(),
            align: 1,
            addresses: Vec::new(),
        });
        self.builder.value(Op::ConstantAddress(constant), Type::Ptr)
    }

    fn parts_of<'a>(&self, datum: &'a Datum) -> Flow<(usize, &'a [Datum])> {
        match datum.parts() {
            Some(parts) => Ok(parts),
            None => self.refuse("a constant holds a host address or a closure, which a device cannot use"),
        }
    }

    fn element_count(&self, datum: &Datum) -> Flow<usize> {
        match datum {
            Datum::Scalars { size, bytes } => Ok(bytes.len() / usize::from(*size)),
            _ => self.parts_of(datum).map(|(_, elements)| elements.len()),
        }
    }

    fn constant_address(&mut self, ty: &Layout, datum: &Datum) -> Flow<Address> {
        let (constant, len) = self.constant_data(ty, datum)?;
        let pointer = self.builder.value(Op::ConstantAddress(constant), Type::Ptr);
        Ok(Address { pointer, align: ty.align, len: len.map(|len| self.index_constant(len)) })
    }

    /// A sized value as read-only data that it shares with no value of another `number`.
    pub(super) fn distinct_constant_data(
        &mut self,
        ty: &Layout,
        datum: &Datum,
        number: usize,
    ) -> Flow<Constant> {
        let (shared, _) = self.constant_data(ty, datum)?;
        let mut data = self.builder.function.globals.constants[shared.index()].clone();
        data.bytes.extend(number.to_le_bytes());
        Ok(self.intern(data))
    }

    /// A value as read-only data, and its length if it is a slice.
    fn constant_data(&mut self, ty: &Layout, datum: &Datum) -> Flow<(Constant, Option<u64>)> {
        let (size, len) = match &ty.kind {
            Kind::Slice(element) => {
                let len = self.element_count(datum)? as u64;
                (element.size * len, Some(len))
            }
            _ => (ty.size, None),
        };
        // The extra byte lets `printf!` take any string.
        let mut data =
            ConstantData { bytes: vec![0; size as usize + 1], align: ty.align, addresses: Vec::new() };
        self.write_constant(&mut data, 0, ty, datum)?;
        data.addresses.sort_unstable();
        Ok((self.intern(data), len))
    }

    fn write_constant(
        &mut self,
        data: &mut ConstantData,
        offset: u64,
        ty: &Layout,
        datum: &Datum,
    ) -> Flow<()> {
        let mut put = |at: u64, size: u64, bits: u128| {
            data.bytes[at as usize..][..size as usize].copy_from_slice(&bits.to_le_bytes()[..size as usize])
        };
        match (&ty.kind, datum) {
            (_, Datum::Bits(bits)) => put(offset, ty.size, *bits),
            (_, Datum::Scalars { bytes, .. }) => {
                data.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
            }
            (Kind::Pointer { to, .. }, Datum::Reference(target)) => {
                let (constant, len) = self.constant_data(to, target)?;
                if let Some(len) = len {
                    put(offset + 8, 8, len.into());
                }
                data.addresses.push((offset, constant));
            }
            (Kind::Array(element, _) | Kind::Slice(element), _) => {
                for (index, item) in (0..).zip(self.parts_of(datum)?.1) {
                    self.write_constant(data, offset + index * element.size, element, item)?;
                }
            }
            (Kind::Record(..), Datum::Opaque) if !ty.has_closures => {
                return self.refuse(
                    "a constant holds a `MaybeUninit`, which the host cannot read: make it in device code",
                );
            }
            (kind, _) => {
                let (variant, items) = self.parts_of(datum)?;
                if let Kind::Enum { tag: Some(tag), variants, .. } = kind {
                    put(offset, tag.bytes(), variants[variant].discriminant as u128);
                }
                for (field, item) in ty.fields(variant).iter().zip(items) {
                    self.write_constant(data, offset + field.offset, &field.ty, item)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn intern(&mut self, data: ConstantData) -> Constant {
        let constants = &mut self.builder.globals_mut().constants;
        *self.constants.entry(data).or_insert_with_key(|data| {
            constants.push(data.clone());
            Constant(constants.len() as u32 - 1)
        })
    }
}
