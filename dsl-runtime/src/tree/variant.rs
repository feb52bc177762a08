//! Which variant a bare name means, when an import may have renamed it.

use std::any::TypeId;

use super::{Datum, Describe, FieldDescription, Shape};

#[derive(Clone, Copy)]
pub struct VariantProbe {
    pub(crate) written: &'static str,
    /// The enum or struct, perhaps behind references.
    pub(super) ty: Describe,
    /// Whether a value matches the name. `None` if the host cannot make that value.
    pub(super) matches: fn(&Datum) -> Option<bool>,
}

impl VariantProbe {
    /// The name under which the variant is declared, or `None` if that cannot be told.
    pub(crate) fn declared(self) -> Option<&'static str> {
        let mut shape = (self.ty)().shape;
        let mut references = 0;
        while let Shape::Pointer { to, .. } = shape {
            shape = to().shape;
            references += 1;
        }
        let Shape::Enum(_, variants) = shape else { return Some(self.written) };
        let mut order: Vec<_> = variants.iter().enumerate().collect();
        order.sort_by_key(|(_, variant)| variant.name != self.written);

        let mut untried = Vec::new();
        for (index, variant) in order {
            let value = samples(&variant.fields, &mut Vec::new()).map(|fields| {
                (0..references)
                    .fold(Datum::Variant(index, fields), |value, _| Datum::Reference(Box::new(value)))
            });
            match value.and_then(|value| (self.matches)(&value)) {
                Some(true) => return Some(variant.name),
                Some(false) => {}
                None => untried.push(variant.name),
            }
        }
        // The host cannot make a variant that holds a closure, or one that has no values.
        match untried[..] {
            [only] => Some(only),
            _ => untried.into_iter().find(|name| *name == self.written),
        }
    }
}

fn samples(fields: &[FieldDescription], open: &mut Vec<TypeId>) -> Option<Vec<Datum>> {
    fields.iter().map(|field| sample(field.ty, open)).collect()
}

/// Any value of a type. `open` holds the types that it is part of, as a type may refer to itself.
fn sample(describe: Describe, open: &mut Vec<TypeId>) -> Option<Datum> {
    let description = describe();
    if open.contains(&description.id) {
        return None;
    }
    open.push(description.id);
    let value = match description.shape {
        Shape::Bool | Shape::Char | Shape::Int { .. } | Shape::Float | Shape::Pointer { raw: true, .. } => {
            Some(Datum::Bits(0))
        }
        Shape::Pointer { to, .. } => sample(to, open).map(|target| Datum::Reference(Box::new(target))),
        Shape::Slice(_) | Shape::Array(_, 0) | Shape::Uninit(_) => Some(Datum::Fields(Vec::new())),
        Shape::Array(element, len) => sample(element, open).map(|item| Datum::Fields(vec![item; len])),
        Shape::Struct(fields) | Shape::Model(fields) => samples(&fields, open).map(Datum::Fields),
        Shape::Enum(_, variants) => (variants.iter().enumerate())
            .find_map(|(index, variant)| Some(Datum::Variant(index, samples(&variant.fields, open)?))),
        Shape::Opaque => None,
    };
    open.pop();
    value
}
