//! Vectorised loads and stores, of up to 16 bytes an instruction.
//!
//! Those need an alignment that the type may not promise. So the address is tested, and a scalar access stands by.

use super::scalarise::ScalarField;
use super::value::{Address, Origin, RustValue};
use super::{Flow, Lowering};
use crate::compiler::ir::{Op, Type};
use crate::compiler::layout::integer;
use crate::tree::Primitive;

/// The widest access of a GPU.
pub(super) const WIDEST: u64 = 16;

fn whole_words(size: u64, word: Type) -> Vec<ScalarField> {
    (0..size).step_by(word.bytes() as usize).map(|offset| (offset, word)).collect()
}

impl Lowering {
    pub(super) fn load_wide(&mut self, pointer: &RustValue) -> Flow<RustValue> {
        let place = self.deref(pointer)?;
        let ty = place.ty.clone();
        let scalars = self.scalar_fields(&place.ty)?;
        let result = self.new_slot(ty.size, ty.align);
        self.with_widest_access(&place, |this, from, word| {
            let values = match word {
                Some(word) => {
                    let words = this.load_scalars(from, &whole_words(ty.size, word));
                    this.unpack_from_words(&scalars, &words)
                }
                None => this.load_scalars(from, &scalars),
            };
            this.store_scalars(result, &scalars, &values);
        })?;
        Ok(self.read(RustValue::in_memory(ty, result, Origin::Temporary)))
    }

    pub(super) fn store_wide(&mut self, pointer: &RustValue, value: &RustValue) -> Flow<RustValue> {
        let place = self.deref(pointer)?;
        let size = value.ty.size;
        let scalars = self.scalar_fields(&value.ty)?;
        let values = self.read_scalars(value, &scalars);
        self.with_widest_access(&place, |this, to, word| match word {
            Some(word) => {
                let words = this.pack_into_words(&scalars, &values, size, word);
                this.store_scalars(to, &whole_words(size, word), &words);
            }
            None => this.store_scalars(to, &scalars, &values),
        })?;
        Ok(self.unit())
    }

    /// Builds `access` with the widest word that suits the place, and with `None` for an address that is not aligned
    /// to that word.
    fn with_widest_access(
        &mut self,
        place: &RustValue,
        access: impl Fn(&mut Self, Address, Option<Type>),
    ) -> Flow<()> {
        let address = self.address(place);
        let width = 1 << (place.ty.size | WIDEST).trailing_zeros();
        // The CPU's own vectoriser needs no alignment.
        let is_wide = self.options.target.is_some() && !self.options.is_for_derivative && place.ty.portable;
        self.note_scalarised(&place.ty);
        let Some(word) = integer(width).filter(|_| is_wide) else {
            access(self, address, None);
            return Ok(());
        };
        let is_aligned = if width <= place.ty.align {
            self.builder.constant(1, Type::Bool)
        } else {
            let test = Op::Primitive(Primitive::IsAligned(width as u8), vec![address.pointer]);
            self.builder.value(test, Type::Bool)
        };
        let wide = |this: &mut Self| {
            access(this, Address { align: width, ..address }, Some(word));
            Ok(this.unit())
        };
        let narrow = |this: &mut Self| {
            access(this, address, None);
            Ok(this.unit())
        };
        self.if_else(is_aligned, wide, narrow)?;
        Ok(())
    }
}
