//! Statements, other than loops.

use super::scope::{Access, Role};
use super::types::Ty;
use super::{Choice, Generator, Theme, operand};

impl Generator {
    pub(super) fn statements(&mut self) -> Vec<String> {
        let mut lines = vec![self.statement()];
        while self.fuel > 0 && self.chance(40) {
            lines.push(self.statement());
        }
        lines
    }

    pub(super) fn statement(&mut self) -> String {
        self.fuel -= 1;
        let (nested, in_loop) = (u32::from(self.fuel > 0), u32::from(!self.labels.is_empty()));
        let choices: [Choice<()>; _] = [
            (10, |this, ()| Some(this.plain_let())),
            (self.favour(Theme::Data, 1), |this, ()| Some(this.other_let())),
            (self.favour(Theme::Loops, 1), |this, ()| Some(this.index_let())),
            (self.favour(Theme::Control, 1), |this, ()| this.let_else()),
            (12, |this, ()| this.assignment()),
            (20, |this, ()| this.update()),
            (self.favour(Theme::Data, 1), |this, ()| this.exchange()),
            (6, |this, ()| {
                let ty = this.any_type();
                this.log(|this| this.expr(&ty))
            }),
            (1, |this, ()| this.assertion()),
            (in_loop * 5 + 1, |this, ()| Some(format!("if {} {{ {}; }}", this.test(), this.jump()))),
            (nested * self.favour(Theme::Control, 3) + nested * 3, |this, ()| Some(this.branch(None))),
            (nested * self.favour(Theme::Control, 2), |this, ()| Some(this.selection(None))),
            (nested * self.favour(Theme::Data, 3), |this, ()| this.borrow()),
            (nested * self.favour(Theme::Loops, 1), |this, ()| this.borrow_slice()),
            (nested * self.favour(Theme::Calls, 2) * 2, |this, ()| Some(this.closure())),
            (nested * self.favour(Theme::Loops, 6), |this, ()| this.any_loop()),
            (nested * 3, |this, ()| this.borrow_from_lender()),
            (if self.theme == Theme::Arrays { nested * 45 } else { nested }, |this, ()| {
                this.array_statement()
            }),
        ];
        let depth = std::mem::replace(&mut self.depth, if self.fuel < -2 { 1 } else { 2 });
        let written = self.choose(&(), &choices);
        self.depth = depth;
        if self.may_wait && self.chance(25) {
            format!("if in_kernel {{ sync_threads(); }}\n{written}")
        } else {
            written
        }
    }

    pub(super) fn plain_let(&mut self) -> String {
        let (ty, is_annotated) = (self.any_type(), self.chance(40));
        let value = if is_annotated {
            format!(": {ty} = {}", self.hinted(&ty))
        } else {
            format!(" = {}", self.expr(&ty))
        };
        let name = match self.find(Access::Write, |variable| variable.name.starts_with('v')) {
            Some(shadowed) if self.chance(10) => self.variables[shadowed].name.clone(),
            _ => self.name("v"),
        };
        self.declare(&name, ty, Role::Value, Access::Write);
        format!("let mut {name}{value};")
    }

    /// A `let` that destructures, or gives its variable a value later.
    fn other_let(&mut self) -> String {
        let (ty, name) = (self.any_type(), self.name("v"));
        let value = self.expr(&ty);
        if self.chance(60) {
            return format!("let {} = {value};", self.destructuring(&ty));
        }
        let (test, other) = (self.test(), self.hinted(&ty));
        self.declare(&name, ty, Role::Value, Access::Read);
        format!("let {name};\nif {test} {{ {name} = {value}; }} else {{ {name} = {other}; }}")
    }

    /// An index that later ones build on. One that can be assigned is no longer affine.
    fn index_let(&mut self) -> String {
        let (name, value, is_mutable) = (self.name("j"), self.index(), self.chance(40));
        self.declare(&name, Ty::USIZE, Role::Offset, if is_mutable { Access::Write } else { Access::Read });
        format!("let {}{name}: usize = {value};", if is_mutable { "mut " } else { "" })
    }

    fn assignment(&mut self) -> Option<String> {
        let place = self.any_place(Access::Write)?;
        let written = format!("{} = {};", place.text, self.hinted(&place.ty));
        self.variables[place.root].unread = true;
        Some(written)
    }

    pub(super) fn update(&mut self) -> Option<String> {
        let place = self.any_place(Access::Write)?;
        if self.variables[place.root].role == Role::Offset && self.chance(70) {
            return Some(format!("{} += {};", place.text, self.term_of(&place.ty)));
        }
        // An overloaded operator borrows its left side first. One with a reference on the right is such.
        let borrow = if place.ty.is_scalar() && self.chance(8) { "&" } else { "" };
        let left = if place.ty.is_scalar() && borrow.is_empty() { Access::Write } else { Access::None };
        let (op, right) = self.limited(place.root, left, |this| this.operation(&place.ty))?;
        self.variables[place.root].unread = true;
        Some(format!("{} {op}= {borrow}{right};", place.text))
    }

    /// Changes two places at once.
    fn exchange(&mut self) -> Option<String> {
        let first = self.any_place(Access::Write)?;
        if self.chance(60) {
            let second = self.place(&first.ty, Access::Write)?.text;
            let value = self.expr(&first.ty);
            return Some(format!("({0}, {second}) = ({value}, {0});", first.text));
        }
        let second = self.limited(first.root, Access::None, |this| this.place(&first.ty, Access::Write))?;
        Some(format!("std::mem::swap(&mut {}, &mut {});", first.text, second.text))
    }

    fn assertion(&mut self) -> Option<String> {
        // A fault's message has a limit on its length.
        let ty = Some(self.any_type()).filter(|ty| !ty.holds_long_array())?;
        self.read_only(|this| {
            let [left, right] = [(); 2].map(|()| this.deeper(|this| this.expr(&ty)));
            Some(match this.rng.u8(..3) {
                0 => format!("assert_ne!({left}, {right});"),
                1 => format!("assert!({} != {}, \"{{:?}}\", {left});", this.term(), this.rng.u8(..12)),
                _ => {
                    format!("if {} == 5 {{ {}!(); }}", this.term(), this.pick_word("panic unreachable todo"))
                }
            })
        })
    }

    /// A `break`, `continue` or `return`.
    pub(super) fn jump(&mut self) -> String {
        if self.labels.is_empty() || self.chance(15) {
            if let Some(lending) = self.lending.clone() {
                return format!("return {}", self.deeper(|this| this.lend(&lending)));
            }
            let value = self.result.clone().map(|ty| self.deeper(|this| this.expr(&ty)));
            return value.map_or("return".to_owned(), |value| format!("return {value}"));
        }
        let index = self.rng.usize(..self.labels.len());
        let label = self.labels[index].clone();
        let is_implied = label.is_loop && index + 1 == self.labels.len() && self.chance(60);
        let target = if is_implied { String::new() } else { format!(" {}", label.name) };
        match label.value {
            _ if label.may_continue && self.chance(50) => format!("continue{target}"),
            Some(ty) => format!("break{target} {}", operand(self.deeper(|this| this.expr(&ty)))),
            None => format!("break{target}"),
        }
    }

    /// A block that starts by borrowing a place, or one of two.
    fn borrow(&mut self) -> Option<String> {
        let access = if self.chance(75) { Access::Write } else { Access::Read };
        let (first, name, borrow) = (self.any_place(access)?, self.name("q"), access.borrow());
        Some(self.block_with(|this| {
            this.limit(first.root, access.leaves());
            let second = this.chance(50).then(|| this.place(&first.ty, access)).flatten();
            second.iter().for_each(|second| this.limit(second.root, access.leaves()));
            let (one, other) =
                (format!("{borrow}{}", first.text), second.map(|place| format!("{borrow}{}", place.text)));
            let mut lines = Vec::new();
            match other {
                Some(other) if this.chance(50) => {
                    lines.push(format!("let {name} = if {} {{ {one} }} else {{ {other} }};", this.test()));
                    this.declare_reference(&name, first.ty, Role::Value, access);
                }
                Some(other) => {
                    // Shadowing could change what the second place means, so it is borrowed at once.
                    lines.push(format!("let (mut {name}, {name}_next) = ({one}, {other});"));
                    this.declare_reference(&name, first.ty, Role::Value, access);
                    lines.extend(this.update());
                    lines.push(format!("if {} {{ {name} = {name}_next; }}", this.test()));
                }
                None => {
                    lines.push(format!("let {name} = {one};"));
                    this.declare_reference(&name, first.ty, Role::Value, access);
                }
            }
            lines.extend(this.statements());
            (lines, None)
        }))
    }

    fn borrow_slice(&mut self) -> Option<String> {
        let access = if self.chance(50) { Access::Write } else { Access::Read };
        let (slice, name) = (self.slice(access, None)?, self.name("q"));
        Some(self.block_with(|this| {
            this.limit(slice.root, access.leaves());
            this.declare_reference(&name, slice.ty, Role::Slice, access);
            let mut lines = vec![format!("let {name} = {};", slice.text)];
            lines.extend(this.any_loop());
            lines.push(this.statement());
            (lines, None)
        }))
    }
}
