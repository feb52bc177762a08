//! Vectorised loads and stores, of up to 16 bytes an instruction.
//!
//! Those need an alignment that the type may not promise. So the address is tested, and a scalar access stands by.

use super::scalarise::Cell;
use super::value::{Address, Origin, Val};
use super::{Flow, Lowering};
use crate::compiler::ir::{Op, Type};
use crate::compiler::layout::integer;
use crate::tree::Primitive;

/// The widest access of a GPU.
pub(super) const WIDEST: u64 = 16;

fn whole_words(size: u64, word: Type) -> Vec<Cell> {
    (0..size).step_by(word.bytes() as usize).map(|offset| (offset, word)).collect()
}

impl Lowering {
    pub(super) fn load_wide(&mut self, pointer: &Val) -> Flow<Val> {
        let place = self.deref(pointer)?;
        let ty = place.ty.clone();
        let cells = self.cells(&place.ty)?;
        let result = self.new_slot(ty.size, ty.align);
        self.at_widest(&place, |this, from, word| {
            let values = match word {
                Some(word) => {
                    let words = this.load_cells(from, &whole_words(ty.size, word));
                    this.unpack_cells(&cells, &words)
                }
                None => this.load_cells(from, &cells),
            };
            this.store_cells(result, &cells, &values);
        })?;
        Ok(self.read(Val::memory(ty, result, Origin::Temporary)))
    }

    pub(super) fn store_wide(&mut self, pointer: &Val, value: &Val) -> Flow<Val> {
        let place = self.deref(pointer)?;
        let size = value.ty.size;
        let cells = self.cells(&value.ty)?;
        let values = self.take_cells(value, &cells);
        self.at_widest(&place, |this, to, word| match word {
            Some(word) => {
                let words = this.pack_cells(&cells, &values, size, word);
                this.store_cells(to, &whole_words(size, word), &words);
            }
            None => this.store_cells(to, &cells, &values),
        })?;
        Ok(self.unit())
    }

    /// Builds `access` with the widest word that suits the place, and with `None` for an address that is not aligned
    /// to that word.
    fn at_widest(&mut self, place: &Val, access: impl Fn(&mut Self, Address, Option<Type>)) -> Flow<()> {
        let address = self.address(place);
        let width = 1 << (place.ty.size | WIDEST).trailing_zeros();
        // The CPU's own vectoriser needs no alignment.
        let Some(word) = integer(width).filter(|_| self.options.target.is_some() && place.ty.portable) else {
            access(self, address, None);
            return Ok(());
        };
        let is_aligned = if width <= place.ty.align {
            self.b.constant(1, Type::Bool)
        } else {
            let test = Op::Primitive(Primitive::IsAligned(width as u8), vec![address.pointer]);
            self.b.value(test, Type::Bool)
        };
        let wide = |this: &mut Self| {
            access(this, Address { align: width, ..address }, Some(word));
            Ok(this.unit())
        };
        let narrow = |this: &mut Self| {
            access(this, address, None);
            Ok(this.unit())
        };
        self.choose(is_aligned, wide, narrow)?;
        Ok(())
    }
}
