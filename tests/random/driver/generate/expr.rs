//! Expressions. Each has its type whatever the context, except those from [`Generator::hinted`].

use super::scope::{Access, Label};
use super::types::Ty;
use super::{Generator, Theme, operand};

impl Generator {
    pub(super) fn deeper<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.depth;
        self.depth = depth.saturating_sub(1);
        let written = write(self);
        self.depth = depth;
        written
    }

    pub(super) fn expr(&mut self, ty: &Ty) -> String {
        if self.depth == 0 {
            return self.leaf(ty);
        }
        let nested = u32::from(self.fuel > 0);
        let choices: [super::Choice<Ty>; _] = [
            (30, |this, ty| Some(this.leaf(ty))),
            (self.favour(Theme::Arithmetic, 10) + 25, Self::binary),
            (self.favour(Theme::Arithmetic, 2), Self::unary),
            (self.favour(Theme::Arithmetic, 4) + 6, Self::cast),
            (self.favour(Theme::Arithmetic, 5) + 3, Self::method),
            (self.favour(Theme::Loops, 8), Self::element),
            (self.favour(Theme::Calls, 10), Self::call),
            (self.favour(Theme::Calls, 10), Self::attempt),
            (self.favour(Theme::Data, 1), Self::extract),
            (25, |this, ty| (!ty.is_scalar()).then(|| this.construct(ty))),
            (60, |this, ty| (*ty == Ty::Bool).then(|| this.test())),
            (nested * 2, Self::reduction),
            (nested * self.favour(Theme::Control, 1) + 2, |this, ty| Some(this.branch(Some(ty)))),
            (nested * self.favour(Theme::Control, 1), |this, ty| Some(this.selection(Some(ty)))),
            (nested * self.favour(Theme::Control, 1), Self::labelled),
            (nested * 4, |this, ty| {
                Some(this.block_with(|this| (vec![this.statement()], Some(this.expr(ty)))))
            }),
        ];
        self.deeper(|this| this.choose(ty, &choices))
    }

    /// An expression for a context that gives it its type.
    pub(super) fn hinted(&mut self, ty: &Ty) -> String {
        if ty.is_number() && self.chance(20) { self.bare_literal(ty) } else { self.expr(ty) }
    }

    pub(super) fn operand(&mut self, ty: &Ty) -> String {
        operand(self.expr(ty))
    }

    fn leaf(&mut self, ty: &Ty) -> String {
        match self.chance(82).then(|| self.place(ty, Access::Read)).flatten() {
            Some(place) => place.text,
            None if ty.is_scalar() => self.literal(ty),
            None => self.construct(ty),
        }
    }

    /// An element of a slice, cast if need be.
    fn element(&mut self, ty: &Ty) -> Option<String> {
        let root = self.find(Access::Read, |variable| {
            variable.is_slice() && variable.ty.is_number() && ty.is_number()
        })?;
        let element = self.variables[root].ty.clone();
        let text = self.place_in(root, &element, Access::Read).text;
        Some(match ty {
            Ty::Int("i32") if self.chance(10) => format!("TABLE[{}]", self.index()),
            _ if element == *ty => text,
            _ => format!("{text} as {ty}"),
        })
    }

    fn construct(&mut self, ty: &Ty) -> String {
        if ty.is_long_array() && self.depth > 0 && self.chance(75) {
            return self.ramp(ty);
        }
        if let Ty::Array(element, len) = ty {
            if *len > 5 || self.chance(40) {
                return format!("[{}; {len}]", self.expr(element));
            }
            let mut items = vec![self.expr(element)];
            items.extend((1..*len).map(|_| self.deeper(|this| this.hinted(element))));
            return format!("[{}]", items.join(", "));
        }
        let variant = &ty.variants()[self.rng.usize(..ty.variants().len())];
        if !variant.has_names() {
            return variant.with(&variant.fields.iter().map(|(_, ty)| self.expr(ty)).collect::<Vec<_>>());
        }
        // Fields are evaluated as they are written, and before the base.
        let mut fields = variant.fields.clone();
        self.rng.shuffle(&mut fields);
        let base =
            (ty.variants().len() == 1 && self.chance(50)).then(|| self.place(ty, Access::Read)).flatten();
        fields.truncate(if base.is_some() { 2 } else { fields.len() });
        let mut parts: Vec<_> =
            fields.iter().map(|(name, ty)| format!("{name}: {}", self.hinted(ty))).collect();
        parts.extend(base.map(|base| format!("..{}", base.text)));
        format!("{} {{ {} }}", variant.path, parts.join(", "))
    }

    /// A field or an element of a temporary.
    fn extract(&mut self, ty: &Ty) -> Option<String> {
        let whole = self.any_type();
        if matches!(&whole, Ty::Array(element, _) if **element == *ty) {
            return Some(format!("({{ {} }})[{}]", self.expr(&whole), self.array_index(2)));
        }
        let (name, _) = whole.fields().iter().find(|(_, field)| field == ty)?;
        Some(format!("{}.{name}", self.operand(&whole)))
    }

    /// An operator on `ty`, and its right operand. That seldom makes it panic.
    pub(super) fn operation(&mut self, ty: &Ty) -> Option<(&'static str, String)> {
        let op = match ty {
            Ty::Int(_) if self.checks_overflow && !ty.is_signed() => {
                self.pick_word("+ + + - * / % & | ^ ^ ^ << >> >>")
            }
            Ty::Int(_) => self.pick_word("+ + + - - * * / % & | ^ << >>"),
            Ty::Float(_) => self.pick_word("+ + + - - * * * / / %"),
            Ty::Bool => self.pick_word("& | ^"),
            _ if *ty == Ty::pair() => "+",
            _ => return None,
        };
        let right = match op {
            "/" | "%" if ty.is_int() && self.chance(35) => self.pick_word("1 2 3 4 7 10 64 127").to_owned(),
            "/" | "%" if ty.is_int() && self.chance(75) => format!("({} | 1)", self.operand(ty)),
            "<<" | ">>" if self.chance(45) => self.rng.u32(..ty.bits()).to_string(),
            "<<" | ">>" => {
                let amount = self.scalar_type(Ty::is_int);
                let (amount, tame) = (self.operand(&amount), if self.checks_overflow { 80 } else { 30 });
                if self.chance(tame) { format!("({amount} & {})", ty.bits() - 1) } else { amount }
            }
            _ => operand(self.hinted(ty)),
        };
        Some((op, right))
    }

    fn binary(&mut self, ty: &Ty) -> Option<String> {
        if ty.is_scalar() && self.chance(4) {
            let (op, right) = self.read_only(|this| this.operation(ty))?;
            // rustc cannot tell the type of this from a literal on the right.
            return Some(format!("(&{} {op} {right}) as {ty}", self.operand(ty)));
        }
        let (op, right) = self.operation(ty)?;
        Some(format!("{} {op} {right}", self.operand(ty)))
    }

    fn unary(&mut self, ty: &Ty) -> Option<String> {
        let op = match ty {
            Ty::Int(_) if ty.is_signed() => self.pick_word("- !"),
            Ty::Int(_) | Ty::Bool => "!",
            _ if ty.is_number() || *ty == Ty::pair() => "-",
            _ => return None,
        };
        Some(format!("{op}{}", self.operand(ty)))
    }

    fn cast(&mut self, ty: &Ty) -> Option<String> {
        let from = match ty {
            Ty::Int(_) | Ty::Float(_) if self.chance(5) => {
                return Some(format!("{} as {ty}", self.bare_literal(ty)));
            }
            Ty::Int(_) if self.chance(5) => Ty::level(),
            Ty::Int(_) => self.scalar_type(|_| true),
            Ty::Float(_) => self.scalar_type(Ty::is_number),
            Ty::Char => Ty::U8,
            _ => return None,
        };
        Some(format!("{} as {ty}", self.operand(&from)))
    }

    /// A `bool` that is not just a variable.
    pub(super) fn test(&mut self) -> String {
        let nested = self.depth.min(1);
        let choices: [super::Choice<()>; _] = [
            (10, |this, ()| Some(this.comparison())),
            (self.favour(Theme::Loops, 3), |this, ()| Some(this.bound_test())),
            (nested * 3, |this, ()| {
                let [left, right] = [(); 2].map(|()| operand(this.deeper(Self::test)));
                Some(format!("{left} {} {right}", this.pick_word("&& ||")))
            }),
            (1, |this, ()| Some(this.matches())),
        ];
        self.choose(&(), &choices)
    }

    fn comparison(&mut self) -> String {
        let ty = self.any_type();
        let is_ordered =
            !["Pair", "Level", "Mixed", "Nest", "Shape"].iter().any(|name| ty.to_string().contains(name));
        let op = self.pick_word(if is_ordered { "< <= > >= == !=" } else { "== !=" });
        self.deeper(|this| {
            let left = this.operand(&ty);
            // Only scalars are compared without a borrow.
            let right = if ty.is_scalar() { this.hinted(&ty) } else { this.read_only(|this| this.expr(&ty)) };
            format!("{left} {op} {}", operand(right))
        })
    }

    /// A labelled block, or a `loop` that runs a few times, that is left with a value.
    fn labelled(&mut self, ty: &Ty) -> Option<String> {
        let (name, is_loop) = (self.name("'l"), self.chance(40));
        self.labels.push(Label { name: name.clone(), value: Some(ty.clone()), is_loop, may_continue: false });
        let written = if is_loop {
            let (count, limit) = (self.name("i"), self.small());
            // After `break`, a labelled block would read as the target.
            let value = self.expr(ty);
            let value = if value.starts_with("'l") { operand(value) } else { value };
            let leave = format!("{count} += 1;\nif {count} > {limit} {{ break {value}; }}");
            // Only now: a `continue` in the value that ends the loop would keep it going.
            self.labels.last_mut()?.may_continue = true;
            let body =
                self.repeated(10, |this| this.block_with(|this| (vec![leave, this.statement()], None)));
            format!("{{\nlet mut {count} = 0;\n{name}: loop {body}\n}}")
        } else {
            let leave = format!("if {} {{ break {name} {}; }}", self.test(), self.operand(ty));
            format!(
                "{name}: {}",
                self.block_with(|this| (vec![leave, this.statement()], Some(this.expr(ty))))
            )
        };
        self.labels.pop();
        Some(written)
    }

    /// A `?`, in a function that allows one.
    fn attempt(&mut self, ty: &Ty) -> Option<String> {
        let result = self.result.clone()?;
        let tried = match result.success()? {
            success if success == ty => result.clone(),
            _ if ty.is_int() && result.to_string().starts_with("Option") => ty.clone().option(),
            _ => return None,
        };
        Some(format!("{}?", self.operand(&tried)))
    }
}
