//! Hashes of types that mean the same in every process and every build. Bundles store them, so they never change.

use std::any::TypeId;

use rustc_hash::FxHashMap;

use crate::tree::{Describe, Digest, FieldDescription, Repr, Shape};

/// Hashes a type by its structure, as rustc does not promise to keep a type's name.
#[derive(Default)]
pub(super) struct TypeHashes {
    known: FxHashMap<TypeId, u128>,
}

impl TypeHashes {
    pub fn hash(&mut self, describe: Describe) -> u128 {
        let description = describe();
        if let Some(&known) = self.known.get(&description.id) {
            return known;
        }
        // A type may refer to itself.
        self.known.insert(description.id, 0);
        let size = description.layout.size() as u128;
        let align = description.layout.align() as u128;
        let numbers = match &description.shape {
            Shape::Opaque => vec![0],
            Shape::Bool => vec![1],
            Shape::Char => vec![2],
            Shape::Int { signed } => vec![3, size, (*signed).into()],
            Shape::Float => vec![4, size],
            Shape::Pointer { to, mutable, raw } => vec![5, self.hash(*to), (*mutable).into(), (*raw).into()],
            Shape::Array(element, len) => vec![6, self.hash(*element), *len as u128],
            Shape::Slice(element) => vec![7, self.hash(*element)],
            Shape::Struct(fields) => vec![8, size, align, self.fields("", fields)],
            Shape::Model(fields) => vec![9, self.fields("", fields)],
            Shape::Uninit(contents) => vec![11, self.hash(*contents)],
            Shape::Enum(repr, variants) => {
                let tag = match *repr {
                    Repr::Rust => 0,
                    Repr::Int(bytes) => bytes as u128,
                    Repr::C(bytes) => 256 + bytes as u128,
                };
                let each =
                    variants.iter().flat_map(|v| [v.discriminant as u128, self.fields(v.name, &v.fields)]);
                [10, size, align, tag].into_iter().chain(each).collect()
            }
        };
        let mut digest = Digest::after(0);
        for number in numbers {
            digest.bits(number);
        }
        self.known.insert(description.id, digest.value());
        digest.value()
    }

    fn fields(&mut self, owner: &str, fields: &[FieldDescription]) -> u128 {
        let mut digest = Digest::after(0);
        digest.text(owner);
        for field in fields {
            digest.text(field.name);
            digest.bits(field.offset as u128);
            digest.bits(self.hash(field.ty));
        }
        digest.value()
    }
}
