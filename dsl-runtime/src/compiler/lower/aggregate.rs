//! Builds aggregates: structs, tuples, variants and arrays.

use super::value::{Origin, RustValue};
use super::{Flow, Lowering};
use crate::compiler::layout::{Kind, Ty};
use crate::tree::{Fact, FactId, NodeId, VariantName};

/// Arrays this short are filled with no loop.
const SHORT_ARRAY: u64 = 32;

impl Lowering {
    pub(super) fn construct(
        &mut self,
        ty: FactId,
        variant: VariantName,
        fields: &[(&str, NodeId)],
        base: Option<NodeId>,
    ) -> Flow<RustValue> {
        let mut given = Vec::new();
        for &(name, value) in fields {
            given.push((name, self.value(value)?));
        }
        if let Fact::Type(owner) = self.fact(ty) {
            for (name, value) in given.iter().filter(|(_, value)| value.ty.has_closures) {
                let variant = self.variant_name(variant)?;
                self.types.learn_field(owner, variant, name, &value.ty);
            }
        }
        let base = base.map(|base| self.place(base, false)).transpose()?;
        let ty = self.ty(ty)?;
        let variant = self.variant(&ty, variant)?;
        let mut values = Vec::new();
        for field in ty.fields(variant) {
            let value = if let Some(index) = given.iter().position(|(name, _)| *name == field.name) {
                let (_, value) = given.swap_remove(index);
                self.coerce(value, &field.ty)?
            } else if let Some(base) = &base {
                self.field(base, 0, field.name)?
            } else {
                return self.bug(format!("the field `{}` has no value", field.name));
            };
            values.push(value);
        }
        if !given.is_empty() || !matches!(ty.kind, Kind::Record(..) | Kind::Enum { .. }) {
            return self.refuse("a function's name must start with a lower-case letter");
        }
        Ok(self.assemble(&ty, variant, values))
    }

    pub(super) fn array(&mut self, ty: FactId, items: &[NodeId]) -> Flow<RustValue> {
        let items = self.values(items)?;
        let ty = self.ty(ty)?;
        if let Some(table) = self.constant_table(&ty, &items)? {
            return Ok(table);
        }
        let array = RustValue::in_memory(ty.clone(), self.new_slot(ty.size, ty.align), Origin::Temporary);
        let mut elements = Vec::new();
        for (index, item) in (0..).zip(items) {
            let position = self.index_constant(index);
            let element = self.element(&array, position)?;
            let item = self.coerce(item, &element.ty)?;
            self.set(&element, item.clone())?;
            elements.push((index * element.ty.size, item));
        }
        self.note_literal(&array, elements);
        Ok(array)
    }

    pub(super) fn repeat_expression(&mut self, ty: FactId, item: NodeId) -> Flow<RustValue> {
        let is_uninit = self.frame().body.makes_uninit(item);
        let item = self.value(item)?;
        let ty = self.ty(ty)?;
        let Kind::Array(ref element, len) = ty.kind else { return self.bug("a repeat is no array") };
        let item = self.coerce(item, element)?;
        let array = RustValue::in_memory(ty.clone(), self.new_slot(ty.size, ty.align), Origin::Temporary);
        if is_uninit {
            return Ok(array);
        }
        self.note_literal(&array, (0..len).map(|index| (index * element.size, item.clone())));
        let fill = |this: &mut Self, index| {
            let element = this.element(&array, index)?;
            this.set(&element, item.clone())
        };
        if len > SHORT_ARRAY {
            let len = self.index_constant(len);
            self.counted_loop(len, fill)?;
        } else {
            for index in 0..len {
                let index = self.index_constant(index);
                fill(self, index)?;
            }
        }
        Ok(array)
    }

    /// A struct, tuple or variant, from the value of each of its fields.
    pub(super) fn assemble(&mut self, ty: &Ty, variant: usize, values: Vec<RustValue>) -> RustValue {
        let tag = match &ty.kind {
            Kind::Enum { tag: Some(tag), variants, .. } => {
                Some(self.builder.constant(variants[variant].discriminant as u128, *tag))
            }
            _ => None,
        };
        let fields = ty.fields(variant).iter().zip(values);
        let Some(leaves) = &ty.leaves else {
            let address = self.new_slot(ty.size, ty.align);
            if let Some(tag) = tag {
                self.store(address, 0, tag);
            }
            let fields: Vec<_> = fields.map(|(field, value)| (field.offset, value)).collect();
            for (offset, value) in &fields {
                let to = self.offset(address, *offset);
                self.write(to, value);
            }
            let whole = RustValue::in_memory(ty.clone(), address, Origin::Temporary);
            self.note_tagged_literal(&whole, tag, fields);
            return whole;
        };
        let mut parts = vec![None; leaves.len()];
        if let Some(first) = parts.first_mut() {
            *first = tag;
        }
        for (field, value) in fields {
            for (part, leaf) in parts[field.leaf..].iter_mut().zip(self.leaves(&value)) {
                *part = Some(leaf);
            }
        }
        // The leaves of the other variants are zero.
        let parts = parts
            .into_iter()
            .zip(leaves)
            .map(|(part, &(_, ty))| part.unwrap_or_else(|| self.builder.constant(0, ty)));
        RustValue::from_leaves(ty.clone(), parts.collect())
    }
}
