//! Places: variables, their fields and elements, and the elements of slices.

use super::Generator;
use super::scope::{Access, Role, Variable};
use super::types::Ty;

pub struct Place {
    pub text: String,
    pub ty: Ty,
    /// The variable that a borrow of the place borrows.
    pub root: usize,
}

impl Variable {
    pub fn is_slice(&self) -> bool {
        matches!(self.role, Role::Slice | Role::Columns | Role::Rows)
    }

    fn is_data(&self) -> bool {
        !matches!(self.role, Role::Log | Role::Closure(..))
    }
}

impl Generator {
    pub(super) fn place(&mut self, ty: &Ty, access: Access) -> Option<Place> {
        let root = self.find(access, |variable| variable.is_data() && variable.ty.holds(ty))?;
        Some(self.place_in(root, ty, access))
    }

    /// A place of any type but `Record`.
    pub(super) fn any_place(&mut self, access: Access) -> Option<Place> {
        let root = self.find(access, Variable::is_data)?;
        let mut ty = self.variables[root].ty.clone();
        if ty == Ty::record() {
            let wanted = self.any_type();
            ty = if ty.holds(&wanted) { wanted } else { self.pick(ty.fields()).1 };
        }
        while self.chance(60) {
            ty = match &ty {
                Ty::Array(element, _) => (**element).clone(),
                _ if ty.fields().is_empty() => break,
                _ => self.pick(ty.fields()).1,
            };
        }
        Some(self.place_in(root, &ty, access))
    }

    pub(super) fn place_in(&mut self, root: usize, part: &Ty, access: Access) -> Place {
        let variable = self.variables[root].clone();
        if access == Access::Write || variable.ty == *part {
            self.variables[root].unread = access == Access::Write;
        }
        let text = self.limited(root, Access::Read, |this| {
            let name = &variable.name;
            let whole = match variable.through {
                _ if variable.is_slice() => format!("{name}[{}]", this.subscript(&variable)),
                Some(_) if variable.ty == *part => format!("*{name}"),
                Some(_) if this.chance(10) => format!("(*{name})"),
                _ => name.clone(),
            };
            whole + &this.projection(&variable.ty, part)
        });
        Place { text, ty: part.clone(), root }
    }

    /// Fields and indices from a `whole` to one of its parts.
    fn projection(&mut self, whole: &Ty, part: &Ty) -> String {
        match whole {
            _ if whole == part => String::new(),
            Ty::Array(element, len) => {
                format!("[{}]{}", self.array_index(*len), self.projection(element, part))
            }
            _ => {
                let fields: Vec<_> = whole.fields().iter().filter(|(_, ty)| ty.holds(part)).collect();
                let (name, ty) = self.pick(&fields);
                format!(".{name}{}", self.projection(ty, part))
            }
        }
    }

    /// A borrow of a slice, a part of one or an array. Its type is that of the elements.
    pub(super) fn slice(&mut self, access: Access, element: Option<&Ty>) -> Option<Place> {
        let element_of = |variable: &Variable| match (&variable.role, &variable.ty) {
            (Role::Slice | Role::Rows, ty) => Some(ty.clone()),
            (Role::Value, Ty::Array(ty, _)) => Some((**ty).clone()),
            _ => None,
        };
        let root = self.find(access, |variable| {
            element_of(variable).is_some_and(|ty| element.is_none_or(|element| *element == ty))
        })?;
        self.variables[root].unread |= access == Access::Write;
        let variable = self.variables[root].clone();
        let range = self.limited(root, Access::Read, |this| match variable.role {
            Role::Rows => this.pick(&["t * w..][..w", "t * w..(t + 1) * w", "w * t..w * t + w"]).to_owned(),
            Role::Slice if this.chance(60) => this.index_range(),
            // A loop over a slice counts on its having at most 100 elements.
            _ if let Ty::Array(_, len @ 101..) = variable.ty => {
                let start = this.rng.usize(..=len - 40);
                format!("{start}..{}", start + 40)
            }
            _ if this.chance(25) => this.pick_word("1.. ..2 ..=1 1..2").to_owned(),
            _ => "..".to_owned(),
        });
        let text = format!("{}{}[{range}]", access.borrow(), variable.name);
        Some(Place { text, ty: element_of(&variable)?, root })
    }
}
