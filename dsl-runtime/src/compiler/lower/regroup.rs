//! Converts between records and arrays, scalar by scalar, and reads and writes at addresses that may not be aligned.

use super::value::{Address, Origin, RustValue};
use super::{Flow, Lowering};
use crate::compiler::layout::{Field, Kind, Layout, Ty};

fn is_aggregate(ty: &Layout) -> bool {
    matches!(ty.kind, Kind::Record(..) | Kind::Array(..))
}

impl Lowering {
    /// [`Intrinsic::Convert`](crate::tree::Intrinsic::Convert), of a value that is behind no reference.
    pub(super) fn regroup(&mut self, value: RustValue, target: &Ty) -> Flow<RustValue> {
        if value.ty.same(target) || !(is_aggregate(&value.ty) || is_aggregate(target)) {
            return self.cast(value, target);
        }
        let mut scalars = Vec::new();
        self.take_apart(value, &mut scalars)?;
        self.put_together(target, &mut scalars.into_iter().cycle())
    }

    fn take_apart(&mut self, value: RustValue, scalars: &mut Vec<RustValue>) -> Flow<()> {
        match &value.ty.kind {
            Kind::Record(_, fields) => {
                for field in fields {
                    let part = self.project(&value, field);
                    self.take_apart(part, scalars)?;
                }
            }
            Kind::Array(_, len) => {
                for index in 0..*len {
                    let index = self.index_constant(index);
                    let part = self.element(&value, index)?;
                    self.take_apart(part, scalars)?;
                }
            }
            _ => scalars.push(self.read(value)),
        }
        Ok(())
    }

    fn put_together(&mut self, ty: &Ty, scalars: &mut dyn Iterator<Item = RustValue>) -> Flow<RustValue> {
        match &ty.kind {
            Kind::Record(_, fields) => {
                let parts = fields.iter().map(|field| self.put_together(&field.ty, scalars));
                let parts = parts.collect::<Flow<_>>()?;
                Ok(self.assemble(ty, 0, parts))
            }
            Kind::Array(element, len) => {
                let address = self.new_slot(ty.size, ty.align);
                for index in 0..*len {
                    let part = self.put_together(element, scalars)?;
                    let to = self.offset(address, index * element.size);
                    self.write(to, &part);
                }
                Ok(RustValue::in_memory(ty.clone(), address, Origin::Temporary))
            }
            _ => match scalars.next() {
                Some(scalar) => self.cast(scalar, ty),
                None => self.bug(format!("{ty:?} is converted from no scalars")),
            },
        }
    }

    pub(super) fn read_unaligned(&mut self, pointer: &RustValue, ty: Ty) -> Flow<RustValue> {
        let from = self.unaligned_address(pointer)?;
        Ok(self.read(RustValue::in_memory(ty, from, Origin::Variable)))
    }

    pub(super) fn write_unaligned(&mut self, pointer: &RustValue, value: &RustValue) -> Flow<RustValue> {
        let to = self.unaligned_address(pointer)?;
        self.write(to, value);
        Ok(self.unit())
    }

    fn unaligned_address(&mut self, pointer: &RustValue) -> Flow<Address> {
        Ok(Address { pointer: self.scalar(pointer)?, align: 1, len: None })
    }

    /// A column of one of glam's affine transforms, which the host reaches through `Deref`.
    pub(super) fn affine_column(&mut self, place: &RustValue, name: &str) -> Option<RustValue> {
        let [matrix, translation] = place.ty.fields(0) else { return None };
        if !place.ty.name.starts_with("glam::") || translation.name != "translation" {
            return None;
        }
        let is_wanted = |column: &&Field| column.name == name;
        Some(match matrix.ty.fields(0).iter().find(is_wanted) {
            Some(column) => {
                let matrix = self.project(place, matrix);
                self.project(&matrix, column)
            }
            None => self.project(place, translation),
        })
    }
}
