//! Computes a type's layout from the description that the macros emit, and caches it.
//!
//! A type that holds a closure is not cached, as a closure's layout is that of the captures it was last made with.

use std::any::TypeId;

use rustc_hash::FxHashMap;

use super::{Identity, Kind, Layout, LayoutBuilder, Ty, Type, Variant, integer};
use crate::tree::{Describe, Description, FieldDescription, Repr, Shape, VariantDescription};

#[derive(Default)]
pub(crate) struct Types {
    /// By the address of the function that describes them.
    known: FxHashMap<usize, Ty>,
    /// What each closure type that is a field has turned out to be.
    closures: FxHashMap<TypeId, Ty>,
    /// The types being resolved.
    open: Vec<TypeId>,
}

/// Each error says why kernels cannot use the type.
impl Types {
    pub fn resolve(&mut self, describe: Describe) -> Result<Ty, String> {
        if let Some(ty) = self.known.get(&(describe as usize)) {
            return Ok(ty.clone());
        }
        let description = describe();
        if self.open.contains(&description.id) {
            return Err(format!(
                "`{}` refers to itself: link its values by indices, not references",
                description.name
            ));
        }
        self.open.push(description.id);
        let ty = self.lay_out(description);
        self.open.pop();
        let ty = ty?;
        if !ty.has_closures {
            self.known.insert(describe as usize, ty.clone());
        }
        Ok(ty)
    }

    /// Notes the type of the value that a constructor gives to a field, if the field is a closure.
    pub fn learn_field(&mut self, owner: Describe, variant: &str, field: &str, value: &Ty) {
        let fields = match owner().shape {
            Shape::Struct(fields) => fields,
            Shape::Enum(_, variants) => {
                variants.into_iter().filter(|v| v.name == variant).flat_map(|v| v.fields).collect()
            }
            _ => return,
        };
        for candidate in fields.iter().filter(|candidate| candidate.name == field) {
            let description = (candidate.ty)();
            if matches!(description.shape, Shape::Opaque) {
                self.closures.insert(description.id, value.clone());
            }
        }
    }

    fn lay_out(&mut self, description: Description) -> Result<Ty, String> {
        let Description { id, name, layout, needs_drop, shape } = description;
        if needs_drop {
            return Err(format!("kernels do not run `Drop`, which `{name}` or one of its fields has"));
        }
        let whole = integer(layout.size() as u64).unwrap_or(Type::I8);
        Ok(match shape {
            Shape::Bool => Layout::scalar(name, Kind::Bool, Type::Bool),
            Shape::Char => Layout::scalar(name, Kind::Char, whole),
            Shape::Int { signed } => Layout::scalar(name, Kind::Int { signed }, whole),
            Shape::Float => {
                Layout::scalar(name, Kind::Float, if whole == Type::I32 { Type::F32 } else { Type::F64 })
            }
            Shape::Pointer { to, mutable, raw } => Layout::pointer(self.resolve(to)?, mutable, raw),
            Shape::Array(element, len) => Layout::sequence(self.resolve(element)?, Some(len as u64)),
            Shape::Slice(element) => Layout::sequence(self.resolve(element)?, None),
            Shape::Struct(fields) => self.record(id, name, &fields, Some(layout))?,
            Shape::Model(fields) => self.record(id, name, &fields, None)?,
            Shape::Enum(repr, variants) => self.enumeration(id, name, repr, &variants, layout)?,
            Shape::Uninit(contents) => Layout::uninit(id, name, &self.resolve(contents)?),
            Shape::Opaque => self.closures.get(&id).cloned().ok_or_else(|| {
                format!("a type that holds the closure `{name}` is needed before any value of it is made")
            })?,
        })
    }

    fn field_types(&mut self, fields: &[FieldDescription]) -> Result<Vec<Ty>, String> {
        fields.iter().map(|field| self.resolve(field.ty)).collect()
    }

    fn record(
        &mut self,
        id: TypeId,
        name: &'static str,
        fields: &[FieldDescription],
        host: Option<std::alloc::Layout>,
    ) -> Result<Ty, String> {
        let types = self.field_types(fields)?;
        let mut builder = LayoutBuilder::after(None);
        let host = host.filter(|_| types.iter().all(|ty| ty.portable));
        let mut placed = Vec::new();
        for (field, ty) in fields.iter().zip(types) {
            let host_offset = host.map(|_| field.offset as u64);
            placed.push(builder.add(field.name, ty, host_offset));
        }
        let kind = Kind::Record(Identity::Type(id), placed);
        Ok(builder.finish(name, kind, host))
    }

    fn enumeration(
        &mut self,
        id: TypeId,
        name: &'static str,
        repr: Repr,
        described: &[VariantDescription],
        host: std::alloc::Layout,
    ) -> Result<Ty, String> {
        let types = described
            .iter()
            .map(|variant| self.field_types(&variant.fields))
            .collect::<Result<Vec<_>, _>>()?;
        let has_data = types.iter().any(|fields| !fields.is_empty());
        let portable = !has_data || repr != Repr::Rust && types.iter().flatten().all(|ty| ty.portable);
        let tag = match repr {
            Repr::Rust if has_data => Some(if described.len() <= 256 { Type::I8 } else { Type::I32 }),
            _ => integer(repr.tag_bytes(host.size()) as u64),
        };
        let on_host =
            |variant: &VariantDescription| variant.fields.iter().map(|field| (field.ty)().layout).collect();
        let layouts: Vec<Vec<_>> = described.iter().map(on_host).collect();
        let layouts: Vec<&[_]> = layouts.iter().map(Vec::as_slice).collect();

        let mut builder = LayoutBuilder::after(tag);
        let mut variants = Vec::new();
        for (index, (variant, types)) in described.iter().zip(types).enumerate() {
            let host_offsets = repr.offsets(&layouts, index);
            let mut fields = Vec::new();
            for ((field, ty), offset) in variant.fields.iter().zip(types).zip(host_offsets) {
                fields.push(builder.add(field.name, ty, portable.then_some(offset as u64)));
            }
            variants.push(Variant { name: variant.name, discriminant: variant.discriminant, fields });
        }
        if portable && has_data {
            builder.leaves = None;
        }
        Ok(builder.finish(name, Kind::Enum { id, tag, variants }, portable.then_some(host)))
    }
}
