//! Projections of a place: its fields, its elements, its variant, and what it points at.
//!
//! None of them reads more than it must. A field of a value that is kept as leaves is a range of those leaves, and a
//! field of one in memory is an address.

use super::value::{Address, Data, Origin, RustValue};
use super::{Flow, Lowering};
use crate::compiler::ir::{Compare, Op, Type, Value};
use crate::compiler::layout::{Field, Kind, Layout};
use crate::tree::{Fact, VariantName};

impl Lowering {
    pub(super) fn deref(&mut self, pointer: &RustValue) -> Flow<RustValue> {
        let Kind::Pointer { to, .. } = &pointer.ty.kind else {
            return self.refuse(format!(
                "kernels do not run `Deref`: give `{:?}` a method, and call it",
                pointer.ty
            ));
        };
        let parts = self.leaves(pointer);
        Ok(RustValue::in_memory(
            to.clone(),
            Address { pointer: parts[0], align: to.align, len: parts.get(1).copied() },
            Origin::Variable,
        ))
    }

    /// The place behind any number of references.
    pub(super) fn auto_deref(&mut self, mut place: RustValue) -> Flow<RustValue> {
        while place.ty.referent().is_some() {
            place = self.deref(&place)?;
        }
        Ok(place)
    }

    pub(super) fn project(&mut self, place: &RustValue, field: &Field) -> RustValue {
        let data = match &place.data {
            Data::Leaves(parts) => {
                let count = field.ty.leaves.as_ref().map_or(0, Vec::len);
                Data::Leaves(parts[field.leaf..][..count].to_vec())
            }
            Data::Memory(address) => Data::Memory(self.offset(*address, field.offset)),
        };
        let stable_address = place.stable_address.map(|stable_address| stable_address.of_field(field.offset));
        RustValue { ty: field.ty.clone(), data, origin: place.origin, stable_address }
    }

    pub(super) fn field(&mut self, place: &RustValue, variant: usize, name: &str) -> Flow<RustValue> {
        match place.ty.fields(variant).iter().find(|field| field.name == name) {
            Some(field) => Ok(self.project(place, field)),
            None if let Some(column) = self.affine_column(place, name) => Ok(column),
            None => {
                self.refuse(format!("`{:?}` has no field `{name}`, and kernels do not run `Deref`", place.ty))
            }
        }
    }

    /// The name under which a variant is declared.
    pub(super) fn variant_name(&mut self, name: VariantName) -> Flow<&'static str> {
        let fact = match name {
            VariantName::Written(name) => return Ok(name),
            VariantName::Probed(fact) => fact,
        };
        let key = (self.frame().body.id, fact);
        if let Some(&name) = self.variants.get(&key) {
            return Ok(name);
        }
        let Fact::Variant(probe) = self.fact(fact) else { return self.bug("a fact is no variant") };
        let Some(name) = probe.declared() else {
            return self.refuse(format!("write the variant `{}` as `Enum::Name`", probe.written));
        };
        self.variants.insert(key, name);
        Ok(name)
    }

    /// The index of a variant. A struct has only variant 0.
    pub(super) fn variant(&mut self, ty: &Layout, name: VariantName) -> Flow<usize> {
        let Kind::Enum { variants, .. } = &ty.kind else { return Ok(0) };
        let name = self.variant_name(name)?;
        match variants.iter().position(|variant| variant.name == name) {
            Some(index) => Ok(index),
            None => self.refuse(format!(
                "`{ty:?}` has no variant `{name}`: use a variant's own name, and capitals for a constant"
            )),
        }
    }

    fn tag(&mut self, place: &RustValue, tag: Type) -> Value {
        match &place.data {
            Data::Leaves(parts) => parts[0],
            Data::Memory(address) => self.load(*address, 0, tag),
        }
    }

    pub(super) fn is_variant(&mut self, place: &RustValue, variant: usize) -> Value {
        let Kind::Enum { tag: Some(ty), variants, .. } = &place.ty.kind else {
            return self.builder.constant(1, Type::Bool);
        };
        let found = self.tag(place, *ty);
        let wanted = self.builder.constant(variants[variant].discriminant as u128, *ty);
        self.builder.compare(Compare::Eq, found, wanted)
    }

    /// An enum's discriminant, as an integer of the type `to`.
    pub(super) fn discriminant(&mut self, place: &RustValue, to: Type) -> Flow<Value> {
        match &place.ty.kind {
            Kind::Enum { tag: Some(ty), variants, .. } => {
                let tag = self.tag(place, *ty);
                Ok(self.resize(tag, variants.iter().any(|variant| variant.discriminant < 0), to))
            }
            Kind::Enum { variants, .. } => {
                Ok(self.builder.constant(variants.first().map_or(0, |only| only.discriminant as u128), to))
            }
            _ => self.bug(format!("{:?} is no enum", place.ty)),
        }
    }

    /// The length of an array or slice.
    pub(super) fn len(&mut self, place: &RustValue) -> Flow<Value> {
        match (&place.ty.kind, &place.data) {
            (Kind::Array(_, len), _) => Ok(self.index_constant(*len)),
            (_, Data::Memory(Address { len: Some(len), .. })) => Ok(*len),
            _ => self.bug(format!("{:?} has no length", place.ty)),
        }
    }

    /// `index` elements past an address.
    pub(super) fn element_address(&mut self, start: Address, element: &Layout, index: Value) -> Address {
        let pointer =
            self.builder.value(Op::Offset { base: start.pointer, index, stride: element.size }, Type::Ptr);
        let moved =
            self.builder.known(index).map_or(element.size, |index| element.size.wrapping_mul(index as u64));
        Address { pointer, align: start.align.min(1 << moved.trailing_zeros().min(32)), len: None }
    }

    /// An element of an array or slice, with no bounds check.
    pub(super) fn element(&mut self, place: &RustValue, index: Value) -> Flow<RustValue> {
        let Some(element) = place.ty.element() else {
            return self.bug(format!("{:?} has no elements", place.ty));
        };
        let start = self.address(place);
        Ok(RustValue::in_memory(element.clone(), self.element_address(start, element, index), place.origin))
    }
}
