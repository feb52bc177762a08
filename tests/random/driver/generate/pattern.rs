//! Patterns, and the expressions that take them.

use super::scope::{Access, Role};
use super::types::Ty;
use super::{Generator, operand};

/// How a pattern binds.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// It binds nothing.
    Blind,
    Copy,
    /// The scrutinee is a reference, so each binding is one.
    Default(Access),
    /// By `ref` or `ref mut`.
    Explicit(Access),
}

struct Scrutinee {
    text: String,
    ty: Ty,
    mode: Mode,
    root: Option<usize>,
}

impl Generator {
    /// With `may_borrow`, it may lend a place to the patterns until the scope ends.
    fn scrutinee(&mut self, may_borrow: bool) -> Scrutinee {
        let access = if may_borrow && self.chance(45) { Access::Write } else { Access::Read };
        let Some(place) = self.chance(65).then(|| self.any_place(access)).flatten() else {
            let ty = self.any_type();
            // The tuple makes it a temporary, which no guard can change.
            let text = format!("({},).0", self.deeper(|this| this.expr(&ty)));
            return Scrutinee { text, ty, mode: Mode::Copy, root: None };
        };
        let (text, mode) = match self.rng.u8(..3) {
            _ if access == Access::Read && (!may_borrow || self.chance(70)) => (place.text, Mode::Copy),
            0 => (place.text, Mode::Explicit(access)),
            _ => (format!("{}{}", access.borrow(), place.text), Mode::Default(access)),
        };
        if mode != Mode::Copy {
            self.limit(place.root, access.leaves());
        }
        Scrutinee { text, ty: place.ty, mode, root: Some(place.root) }
    }

    fn binding(&mut self, ty: &Ty, mode: Mode) -> String {
        let name = self.name("p");
        match mode {
            Mode::Blind => "_".to_owned(),
            Mode::Copy => {
                self.declare(&name, ty.clone(), Role::Value, Access::Read);
                name
            }
            Mode::Default(access) | Mode::Explicit(access) => {
                self.declare_reference(&name, ty.clone(), Role::Value, access);
                if mode == Mode::Default(access) {
                    name
                } else {
                    access.borrow().replace('&', "ref ") + &name
                }
            }
        }
    }

    /// A part of a pattern.
    fn part(&mut self, ty: &Ty, mode: Mode, refutable: bool) -> String {
        match self.rng.u8(..10) {
            0..2 => "_".to_owned(),
            2..6 => self.binding(ty, mode),
            _ => self.pattern(ty, mode, refutable),
        }
    }

    fn pattern(&mut self, ty: &Ty, mode: Mode, refutable: bool) -> String {
        match ty {
            _ if !refutable && (ty.is_scalar() || ty.variants().len() > 1) => self.binding(ty, mode),
            _ if refutable && self.chance(12) => {
                let [first, second] = [(); 2].map(|()| self.pattern(ty, Mode::Blind, true));
                format!("({first} | {second})")
            }
            Ty::Array(element, len) => {
                let mut parts: Vec<_> = (0..2).map(|_| self.part(element, mode, refutable)).collect();
                if *len > 2 || self.chance(20) {
                    parts.insert(self.rng.usize(..3), "..".to_owned());
                }
                format!("[{}]", parts.join(", "))
            }
            Ty::Compound(_, variants) => {
                let variant = &variants[self.rng.usize(..variants.len())];
                match &variant.fields[..] {
                    // A guard is tried on each alternative that matches.
                    [(_, first), (_, second)] if refutable && first == second && self.chance(30) => {
                        let (bound, other) = (self.binding(first, mode), self.part(first, Mode::Blind, true));
                        format!(
                            "({} | {})",
                            variant.with(&[bound.clone(), other]),
                            variant.with(&["_".into(), bound])
                        )
                    }
                    fields => variant.with(
                        &fields.iter().map(|(_, ty)| self.part(ty, mode, refutable)).collect::<Vec<_>>(),
                    ),
                }
            }
            _ if mode != Mode::Blind && self.chance(25) => {
                format!("{} @ {}", self.binding(ty, mode), self.values(ty))
            }
            _ => self.values(ty),
        }
    }

    /// A literal or a range.
    fn values(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Int(_) if self.chance(60) => {
                let [a, b] = [(); 2].map(|()| self.integer(ty));
                match (self.rng.u8(..4), a.min(b), a.max(b)) {
                    (0, _, high) => format!("({high}..)"),
                    (1, low, _) => format!("(..={low})"),
                    (2, low, high) if low < high => format!("{low}..{high}"),
                    (_, low, high) => format!("{low}..={high}"),
                }
            }
            Ty::Float(_) if self.chance(70) => {
                self.pick_word("0.0..=1.0 -2.5..0.0 (..=3.0) (0.5..)").to_owned()
            }
            Ty::Char if self.chance(50) => self.pick_word(r"'a'..='z' '0'..'z' ('\u{80}'..)").to_owned(),
            _ => self.bare_literal(ty),
        }
    }

    /// Declares the variables of a pattern that always matches.
    pub(super) fn destructuring(&mut self, ty: &Ty) -> String {
        self.pattern(ty, Mode::Copy, false)
    }

    pub(super) fn let_else(&mut self) -> Option<String> {
        let (Scrutinee { text, ty, .. }, jump) = (self.scrutinee(false), self.jump());
        Some(format!("let {} = {text} else {{ {jump} }};", self.pattern(&ty, Mode::Copy, true)))
    }

    pub(super) fn matches(&mut self) -> String {
        self.deeper(|this| {
            let Scrutinee { text, ty, .. } = this.scrutinee(false);
            format!("matches!({text}, {})", this.pattern(&ty, Mode::Blind, true))
        })
    }

    /// The block of a branch, which has the value `ty`.
    fn arm(&mut self, first_bound: usize, ty: Option<&Ty>) -> String {
        self.block_over(first_bound, |this| match ty {
            Some(ty) => (Vec::from_iter(this.chance(15).then(|| this.statement())), Some(this.expr(ty))),
            None => (this.statements(), None),
        })
    }

    /// The last branch, whose type the others have settled.
    fn last_arm(&mut self, ty: Option<&Ty>) -> String {
        match ty {
            _ if self.chance(10) => format!("{{ {} }}", self.jump()),
            Some(ty) if ty.is_number() && self.chance(30) => format!("{{ {} }}", self.bare_literal(ty)),
            _ => self.arm(self.variables.len(), ty),
        }
    }

    /// An `if` or an `if let`.
    pub(super) fn branch(&mut self, ty: Option<&Ty>) -> String {
        let then = self.scoped(|this| {
            let first = this.variables.len();
            let condition = if this.chance(30) {
                let Scrutinee { text, ty, mode, .. } = this.scrutinee(true);
                let binding = format!("let {} = {text}", this.pattern(&ty, mode, true));
                if this.chance(30) { format!("{binding} && {}", operand(this.test())) } else { binding }
            } else {
                this.test()
            };
            format!("if {condition} {}", this.arm(first, ty))
        });
        if ty.is_some() || self.chance(40) { format!("{then} else {}", self.last_arm(ty)) } else { then }
    }

    /// A `match`.
    pub(super) fn selection(&mut self, ty: Option<&Ty>) -> String {
        self.fuel -= 1;
        self.scoped(|this| {
            let scrutinee = this.scrutinee(true);
            let arms: String =
                (0..this.rng.u8(1..4)).map(|_| this.scoped(|this| this.match_arm(&scrutinee, ty))).collect();
            let last = if ty.is_none() && this.chance(50) { "{}".to_owned() } else { this.last_arm(ty) };
            format!("match {} {{\n{arms}_ => {last}\n}}", scrutinee.text)
        })
    }

    fn match_arm(&mut self, scrutinee: &Scrutinee, ty: Option<&Ty>) -> String {
        let first = self.variables.len();
        let mut pattern = self.pattern(&scrutinee.ty, scrutinee.mode, true);
        if self.chance(35) {
            let guard = self.scoped(|this| {
                (first..this.variables.len())
                    .chain(scrutinee.root)
                    .for_each(|bound| this.limit(bound, Access::Read));
                this.test()
            });
            pattern += &format!(" if {guard}");
        }
        format!("{pattern} => {}\n", self.arm(first, ty))
    }
}
