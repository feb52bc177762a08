//! Helper functions and closures, and calls of them.

use super::scope::{Access, Role};
use super::types::Ty;
use super::{Generator, Theme};

#[derive(Clone)]
pub struct Helper {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub result: Ty,
}

#[derive(Clone)]
pub enum Parameter {
    Value(Ty),
    Small,
    Reference(Ty, Access),
    Slice(Ty, Access),
    /// An `impl FnMut` from a type to itself.
    Function(Ty),
    /// The same by `&mut`, for a recursive helper.
    Visitor(Ty),
    /// How many more levels a recursion may have.
    Depth,
}

impl Generator {
    /// The program's helpers. Each may call those before it.
    pub(super) fn helpers(&mut self) -> String {
        let count = match self.theme {
            Theme::Calls => self.rng.u8(..4),
            Theme::Arrays | Theme::Data => u8::from(self.chance(55)),
            _ => u8::from(self.chance(25)),
        };
        let mut written = String::new();
        for _ in 0..count {
            written +=
                &if self.lenders.is_empty() && self.chance(30) { self.lender() } else { self.helper() };
        }
        if self.chance(self.favour(Theme::Calls, 8)) {
            written += &self.recursive_helpers();
        }
        written
    }

    /// The attributes of a helper, each on a line.
    pub(super) fn attributes(&mut self) -> String {
        let inline = if self.chance(70) { "#[inline(never)]\n" } else { "" };
        let track = if self.chance(12) { "#[track_caller]\n" } else { "" };
        format!("#[device]\n{inline}{track}")
    }

    pub(super) fn result_type(&mut self) -> Ty {
        match self.rng.u8(..10) {
            0..3 => self.scalar_type(Ty::is_int).option(),
            3 => Ty::I32.result(Ty::U8),
            _ => self.any_type(),
        }
    }

    fn helper(&mut self) -> String {
        let parameters: Vec<_> = (0..self.rng.u8(1..4)).map(|_| self.parameter()).collect();
        let (name, result) = (self.name("helper"), self.result_type());
        let attributes = self.attributes();
        self.fuel = 3;
        let written = self.returning(Some(result.clone()), |this| {
            let declared: String =
                parameters.iter().map(|parameter| this.declare_parameter(parameter) + ", ").collect();
            this.declare_reference("o", Ty::Bool, Role::Log, Access::Write);
            let body = this.block_with(|this| (this.statements(), Some(this.expr(&result))));
            format!("{attributes}fn {name}({declared}o: &mut Log) -> {result} {body}\n")
        });
        self.helpers.push(Helper { name, parameters, result });
        written
    }

    pub(super) fn parameter(&mut self) -> Parameter {
        let ty = self.any_type();
        match self.rng.u8(..14) {
            0..3 => Parameter::Reference(ty, Access::Write),
            3 => Parameter::Reference(ty, Access::Read),
            4 => Parameter::Slice(Ty::I32, Access::Read),
            5 => Parameter::Slice(Ty::F32, Access::Write),
            6 => Parameter::Small,
            7 => Parameter::Function(ty),
            _ => Parameter::Value(ty),
        }
    }

    pub(super) fn declare_parameter(&mut self, parameter: &Parameter) -> String {
        let name = self.name("b");
        match parameter.clone() {
            Parameter::Value(ty) => {
                self.declare(&name, ty.clone(), Role::Value, Access::Write);
                format!("mut {name}: {ty}")
            }
            Parameter::Small => {
                self.declare(&name, Ty::USIZE, Role::Small, Access::Read);
                format!("{name}: usize")
            }
            Parameter::Reference(ty, access) => {
                self.declare_reference(&name, ty.clone(), Role::Value, access);
                format!("{name}: {}{ty}", access.borrow())
            }
            Parameter::Slice(ty, access) => {
                self.declare_reference(&name, ty.clone(), Role::Slice, access);
                format!("{name}: {}[{ty}]", access.borrow())
            }
            Parameter::Function(ty) => {
                self.declare_reference(
                    &name,
                    ty.clone(),
                    Role::Closure(vec![ty.clone()], Access::Write),
                    Access::Write,
                );
                format!("mut {name}: impl FnMut({ty}) -> {ty}")
            }
            Parameter::Visitor(ty) => {
                let role = Role::Closure(vec![ty.clone()], Access::Write);
                self.declare_reference("callback", ty.clone(), role, Access::Write);
                format!("callback: &mut impl FnMut({ty}) -> {ty}")
            }
            Parameter::Depth => {
                self.declare("depth", Ty::USIZE, Role::Small, Access::Read);
                "depth: usize".to_owned()
            }
        }
    }

    /// A call that gives a `ty`, or an `Option` or `Result` of one.
    pub(super) fn call(&mut self, ty: &Ty) -> Option<String> {
        let gives = |result: &Ty| result == ty || result.success() == Some(ty);
        let closure = self.find(Access::Read, |variable| {
            gives(&variable.ty)
                && matches!(variable.role, Role::Closure(_, needed) if variable.access >= needed)
        });
        let (call, result) = match closure {
            Some(closure) => (self.call_closure(closure), self.variables[closure].ty.clone()),
            None => {
                let helper = self.helpers.iter().rfind(|helper| gives(&helper.result))?.clone();
                (self.call_helper(&helper)?, helper.result)
            }
        };
        Some(if result == *ty { call } else { format!("{call}.unwrap_or({})", self.hinted(ty)) })
    }

    /// Logs a call of each helper, so that none goes unused.
    pub(super) fn use_helpers(&mut self) -> Vec<String> {
        self.helpers.clone().iter().filter_map(|helper| self.log_call(helper)).collect()
    }

    pub(super) fn log_call(&mut self, helper: &Helper) -> Option<String> {
        let call = self.deeper(|this| this.call_helper(helper))?;
        self.log(|_| call)
    }

    /// The log, which each helper takes, if a call may be written here.
    pub(super) fn log_for_call(&mut self) -> Option<usize> {
        self.find(Access::Write, |variable| variable.role == Role::Log).filter(|_| self.rounds <= 100)
    }

    pub(super) fn call_helper(&mut self, helper: &Helper) -> Option<String> {
        let log = self.log_for_call().filter(|_| self.recursion_allows(helper))?;
        let arguments = self.limited(log, Access::None, |this| this.arguments(&helper.parameters));
        Some(format!("{}({arguments}o)", helper.name))
    }

    /// Each is followed by a comma.
    pub(super) fn arguments(&mut self, parameters: &[Parameter]) -> String {
        parameters.iter().map(|parameter| self.argument(parameter) + ", ").collect()
    }

    /// What the argument borrows stays borrowed until the scope ends.
    fn argument(&mut self, parameter: &Parameter) -> String {
        match parameter {
            Parameter::Value(ty) => self.hinted(ty),
            Parameter::Small => self.small(),
            Parameter::Reference(ty, access) => match self.place(ty, *access) {
                Some(place) => {
                    self.limit(place.root, access.leaves());
                    format!("{}{}", access.borrow(), place.text)
                }
                None => format!("{}{{ {} }}", access.borrow(), self.expr(ty)),
            },
            Parameter::Slice(ty, access) => match self.slice(*access, Some(ty)) {
                Some(slice) => {
                    self.limit(slice.root, access.leaves());
                    slice.text
                }
                None => format!("{}[{}; 6]", access.borrow(), self.expr(ty)),
            },
            Parameter::Function(ty) => self.closure_value(std::slice::from_ref(ty), ty).0,
            Parameter::Visitor(ty) => self.visitor_argument(ty),
            Parameter::Depth => self.depth_argument(),
        }
    }

    fn call_closure(&mut self, closure: usize) -> String {
        let variable = self.variables[closure].clone();
        let Role::Closure(parameters, needed) = variable.role else {
            unreachable!("only closures are passed")
        };
        self.limited(closure, needed.leaves(), |this| {
            let arguments: Vec<_> = parameters.iter().map(|ty| this.hinted(ty)).collect();
            format!("{}({})", variable.name, arguments.join(", "))
        })
    }

    /// A closure, and the access that a call needs. What it captures stays borrowed until the scope ends.
    pub(super) fn closure_value(&mut self, parameters: &[Ty], result: &Ty) -> (String, Access) {
        let (moves, most) = (self.chance(30), if self.chance(70) { Access::Write } else { Access::Read });
        let mut captures = Vec::new();
        for index in 0..self.variables.len() {
            let (access, through) = (self.variables[index].access, self.variables[index].through);
            captures.push(match through {
                Some(Access::Write) if moves => Access::None,
                // The calls of a closure that holds the log cannot be logged.
                _ if self.variables[index].role == Role::Log && self.chance(70) => Access::None,
                _ if access == Access::Write => self.pick(&[Access::None, Access::Read, most, most]),
                _ => access,
            });
        }
        let written = self.returning(Some(result.clone()), |this| {
            captures.iter().enumerate().for_each(|(variable, &access)| this.limit(variable, access));
            let declared = parameters.iter().map(|ty| this.declare_parameter(&Parameter::Value(ty.clone())));
            let declared = declared.collect::<Vec<_>>().join(", ");
            let body = this.repeated(4, |this| {
                this.block_with(|this| {
                    (if this.chance(75) { this.statements() } else { Vec::new() }, Some(this.expr(result)))
                })
            });
            format!("{}|{declared}| -> {result} {body}", if moves { "move " } else { "" })
        });
        let words: Vec<_> = written.split(|character: char| !character.is_alphanumeric()).collect();
        for (variable, access) in captures.into_iter().enumerate() {
            if !moves && access > Access::None && words.contains(&self.variables[variable].name.as_str()) {
                self.limit(variable, access.leaves());
            }
        }
        (written, most)
    }

    /// A block that makes a closure, and calls it after other statements too.
    pub(super) fn closure(&mut self) -> String {
        let parameters: Vec<_> = (0..self.rng.u8(..3)).map(|_| self.any_type()).collect();
        let (name, result) = (self.name("c"), self.result_type());
        self.block_with(|this| {
            let (closure, needed) = this.closure_value(&parameters, &result);
            let (index, role) = (this.variables.len(), Role::Closure(parameters, needed));
            this.declare_reference(&name, result.clone(), role, needed);
            let mut lines = vec![format!("let mut {name} = {closure};")];
            lines.push(this.keep(&result, |this| this.call_closure(index)));
            lines.push(this.statement());
            lines.push(this.keep(&result, |this| this.call_closure(index)));
            (lines, None)
        })
    }

    /// A statement that logs a value, or else stores it.
    fn keep(&mut self, ty: &Ty, value: impl FnOnce(&mut Self) -> String) -> String {
        let value = self.deeper(value);
        self.log(|_| value.clone()).unwrap_or_else(|| match self.place(ty, Access::Write) {
            Some(place) => format!("{} = {value};", place.text),
            None => format!("{value};"),
        })
    }
}
