//! Helpers that return a reference, into one of their arguments or to a promoted constant.

use super::Generator;
use super::calls::Parameter;
use super::scope::{Access, Role, Variable};
use super::types::Ty;

#[derive(Clone)]
pub struct Lender {
    name: String,
    /// The first two have the result's lifetime.
    parameters: Vec<Parameter>,
    result: Loan,
}

/// The type of a returned reference.
#[derive(Clone)]
struct Loan {
    ty: Ty,
    /// `Value`, or `Slice` for a slice of `ty`.
    role: Role,
    access: Access,
}

/// What a `return` needs to know, in the body of a lender.
#[derive(Clone)]
pub struct Lending {
    loan: Loan,
    /// The parameters that live long enough.
    sources: Vec<String>,
}

impl Loan {
    fn parameter(&self) -> Parameter {
        match self.role {
            Role::Slice => Parameter::Slice(self.ty.clone(), self.access),
            _ => Parameter::Reference(self.ty.clone(), self.access),
        }
    }

    fn type_name(&self) -> String {
        let Self { ty, role, access } = self;
        let target = if *role == Role::Slice { format!("[{ty}]") } else { ty.to_string() };
        with_lifetime(&format!("{}{target}", access.borrow()))
    }
}

fn with_lifetime(reference: &str) -> String {
    reference.replacen('&', "&'a ", 1)
}

impl Generator {
    pub(super) fn lender(&mut self) -> String {
        let access = if self.chance(40) { Access::Write } else { Access::Read };
        let whole = match self.chance(30) {
            true => Loan { ty: Ty::I32, role: Role::Slice, access },
            false => Loan { ty: self.any_type(), role: Role::Value, access },
        };
        let loan = self.part_of(&whole);
        let mut parameters = vec![whole.parameter(), loan.parameter(), Parameter::Small];
        parameters.extend(self.chance(50).then(|| self.parameter()));
        let name = self.name("lender");
        let attributes = self.attributes();
        self.fuel = 2;
        let written = self.returning(None, |this| {
            let first = this.variables.len();
            let mut declared: Vec<_> = parameters.iter().map(|each| this.declare_parameter(each)).collect();
            declared[..2].iter_mut().for_each(|source| *source = with_lifetime(source));
            let sources = this.variables[first..][..2].iter().map(|source| source.name.clone()).collect();
            this.declare_reference("o", Ty::Bool, Role::Log, Access::Write);
            let lending = Lending { loan: loan.clone(), sources };
            this.lending = Some(lending.clone());
            let body = this.block_with(|this| {
                let lines = this.statements();
                let test = this.bound_test();
                let [then, otherwise] = [(); 2].map(|()| this.lend(&lending));
                (lines, Some(format!("if {test} {{ {then} }} else {{ {otherwise} }}")))
            });
            let declared = declared.join(", ");
            format!("{attributes}fn {name}<'a>({declared}, o: &mut Log) -> {} {body}\n", loan.type_name())
        });
        self.lenders.push(Lender { name, parameters, result: loan });
        written
    }

    /// The whole, or one of its fields or elements.
    fn part_of(&mut self, whole: &Loan) -> Loan {
        let ty = match &whole.ty {
            _ if self.chance(50) => return whole.clone(),
            ty if whole.role == Role::Slice => ty.clone(),
            Ty::Array(element, _) => (**element).clone(),
            ty if ty.fields().is_empty() => ty.clone(),
            ty => self.pick(ty.fields()).1,
        };
        Loan { ty, role: Role::Value, access: whole.access }
    }

    /// A reference that the present lender may return.
    pub(super) fn lend(&mut self, lending: &Lending) -> String {
        let Loan { ty, role, access } = &lending.loan;
        let source = self.find(*access, |variable: &Variable| lending.sources.contains(&variable.name));
        let is_constant = *access == Access::Read && (source.is_none() || self.chance(35));
        match (source, role) {
            (_, Role::Slice) if is_constant => format!("&[{}, {}]", self.constant(ty), self.constant(ty)),
            _ if is_constant => format!("&{}", self.constant(ty)),
            (Some(source), Role::Slice) => {
                let range = self.pick_word(".. .. 1.. ..2");
                format!("{}{}[{range}]", access.borrow(), self.variables[source].name)
            }
            (Some(source), _) => format!("{}{}", access.borrow(), self.place_in(source, ty, *access).text),
            (None, _) => "unreachable!()".to_owned(),
        }
    }

    /// An expression of literals, whose reference rustc promotes to `'static`.
    fn constant(&mut self, ty: &Ty) -> String {
        let depth = std::mem::replace(&mut self.depth, 0);
        let written = self.scoped(|this| {
            (0..this.variables.len()).for_each(|variable| this.limit(variable, Access::None));
            this.expr(ty)
        });
        self.depth = depth;
        written
    }

    /// Calls a lender, and uses its result. The `match` keeps the arguments' temporaries alive.
    pub(super) fn borrow_from_lender(&mut self) -> Option<String> {
        let Lender { name, parameters, result } = self.lenders.last()?.clone();
        let log = self.log_for_call()?;
        Some(self.scoped(|this| {
            this.limit(log, Access::None);
            let arguments: String = this.deeper(|this| this.arguments(&parameters));
            this.variables[log].access = Access::Write;
            let reference = this.name("q");
            let body = this.block_with(|this| {
                let variable = this.variables.len();
                this.declare_reference(&reference, result.ty.clone(), result.role.clone(), result.access);
                // Whatever the lender left on the stack is overwritten before the reference is read.
                let mut lines = Vec::from_iter(this.chance(40).then(|| this.scratch_block()));
                let read = this.place_in(variable, &result.ty, Access::Read).text;
                lines.extend(this.log(|_| read));
                lines.push(this.statement());
                (lines, None)
            });
            format!("match {name}({arguments}o) {{\n{reference} => {body}\n}}")
        }))
    }
}
