//! What is in scope, and what may be done to it.
//!
//! A borrow lowers its root's [`Access`] until the scope ends. That is stricter than the borrow checker.

use super::Generator;
use super::types::Ty;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    None,
    Read,
    Write,
}

impl Access {
    /// What is left to the owner of a place that is borrowed for this.
    pub fn leaves(self) -> Self {
        if self == Self::Write { Self::None } else { Self::Read }
    }

    pub fn borrow(self) -> &'static str {
        if self == Self::Write { "&mut " } else { "&" }
    }
}

#[derive(Clone, PartialEq)]
pub enum Role {
    Value,
    /// An integer under 10, which may bound a loop.
    Small,
    /// A `usize` under `w`.
    Column,
    /// An integer that suits an index, but may be anything.
    Offset,
    /// A slice of the variable's type.
    Slice,
    /// A slice that all threads share, of which one owns `[i * n + t]`.
    Columns,
    /// A slice that all threads share, of which one owns `[t * w..][..w]`.
    Rows,
    Log,
    /// A closure with these parameters that returns the variable's type, and the access that a call needs.
    Closure(Vec<Ty>, Access),
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Ty,
    pub role: Role,
    pub access: Access,
    /// For a reference to a `ty`, the access that its type gives.
    pub through: Option<Access>,
    /// Whether it has a value that nothing has read, which the end of its block then logs.
    pub unread: bool,
}

#[derive(Clone)]
pub struct Label {
    pub name: String,
    pub value: Option<Ty>,
    pub is_loop: bool,
    /// A loop that steps its counter at the end of its body would not end after a `continue`.
    pub may_continue: bool,
}

impl Generator {
    pub(super) fn declare(&mut self, name: &str, ty: Ty, role: Role, access: Access) {
        self.variables
            .iter_mut()
            .filter(|shadowed| shadowed.name == name)
            .for_each(|old| old.access = Access::None);
        let unread = role == Role::Value;
        self.variables.push(Variable { name: name.to_owned(), ty, role, access, through: None, unread });
    }

    pub(super) fn declare_reference(&mut self, name: &str, ty: Ty, role: Role, access: Access) {
        let unread = role == Role::Value && access == Access::Read;
        self.variables.push(Variable {
            name: name.to_owned(),
            ty,
            role,
            access,
            through: Some(access),
            unread,
        });
    }

    /// Afterwards, what `write` declared is gone and what it borrowed is free.
    pub(super) fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let before: Vec<_> = self.variables.iter().map(|variable| variable.access).collect();
        let written = write(self);
        self.variables.truncate(before.len());
        self.variables.iter_mut().zip(before).for_each(|(variable, access)| variable.access = access);
        written
    }

    pub(super) fn limit(&mut self, variable: usize, most: Access) {
        self.variables[variable].access = most.min(self.variables[variable].access);
    }

    pub(super) fn limited<T>(
        &mut self,
        variable: usize,
        most: Access,
        write: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.scoped(|this| {
            this.limit(variable, most);
            write(this)
        })
    }

    /// Writes something that changes no outer variable.
    pub(super) fn read_only<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|this| {
            (0..this.variables.len()).for_each(|variable| this.limit(variable, Access::Read));
            write(this)
        })
    }

    /// Writes the body of a function or closure, which no outer label reaches.
    pub(super) fn returning<T>(&mut self, result: Option<Ty>, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer_result = std::mem::replace(&mut self.result, result);
        let outer_lending = self.lending.take();
        let written = self.without_labels(write);
        self.result = outer_result;
        self.lending = outer_lending;
        written
    }

    /// Writes something that no `break` or `continue` leaves.
    pub(super) fn without_labels<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::take(&mut self.labels);
        let written = self.scoped(write);
        self.labels = outer;
        written
    }

    /// A variable that allows `access` and is `wanted`. Later ones are likelier.
    pub(super) fn find(&mut self, access: Access, wanted: impl Fn(&Variable) -> bool) -> Option<usize> {
        let fits = |index: &usize| self.variables[*index].access >= access && wanted(&self.variables[*index]);
        let found: Vec<usize> = (0..self.variables.len()).filter(fits).collect();
        (!found.is_empty()).then(|| self.pick(&found).max(self.pick(&found)))
    }

    /// A statement that logs an expression, if the log is free.
    pub(super) fn log(&mut self, value: impl FnOnce(&mut Self) -> String) -> Option<String> {
        self.find(Access::Write, |variable| variable.role == Role::Log)?;
        let value = value(self);
        self.logs += 1;
        Some(format!("Log::put({value}, o, {});", self.logs % terrane_random::LOG_SLOTS))
    }

    /// A block of the statements and the tail that `write` gives. It logs what would go unseen.
    pub(super) fn block_with(
        &mut self,
        write: impl FnOnce(&mut Self) -> (Vec<String>, Option<String>),
    ) -> String {
        self.block_over(self.variables.len(), write)
    }

    /// The same, for a block that also answers for the variables from `first` on, which a pattern bound.
    pub(super) fn block_over(
        &mut self,
        first: usize,
        write: impl FnOnce(&mut Self) -> (Vec<String>, Option<String>),
    ) -> String {
        self.scoped(|this| {
            let (mut lines, tail) = write(this);
            for index in first..this.variables.len() {
                let Variable { name, access, through, unread, role, .. } = this.variables[index].clone();
                if unread && role == Role::Value && access >= Access::Read {
                    lines.extend(this.log(|_| if through.is_some() { format!("*{name}") } else { name }));
                }
            }
            match tail {
                Some(tail) if lines.is_empty() && !tail.contains('\n') => format!("{{ {tail} }}"),
                tail => format!(
                    "{{\n{}}}",
                    lines.into_iter().chain(tail).map(|line| line + "\n").collect::<String>()
                ),
            }
        })
    }
}
