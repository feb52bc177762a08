//! Quotes: splices, symbols, and the inputs that a launch passes for them.
//!
//! Declared symbols lie on one stack, which a block pops when it ends. A closure may be called with more on
//! the stack than it could see when it was made, so each call hides that part.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::value::{Origin, Val};
use super::{Flow, Frame, Local, Lowering, Stop};
use crate::compiler::input::Built;
use crate::compiler::ir::FunctionId;
use crate::compiler::layout::{Staged, Ty};
use crate::stack;
use crate::tree::{Body, Form, Node, NodeId, Quote};

/// What a quote may have, with each shared part written out wherever it is spliced.
const MOST_EXPRESSIONS: u64 = 1_000_000;
const MOST_DEPTH: u64 = 250_000;

/// A symbol's variable, and the function that holds it.
type Declared = (Val, FunctionId);

#[derive(Default)]
pub(super) struct Staging {
    /// Each quote that has been entered.
    quotes: Vec<Quote>,
    /// For each quote that the kernel takes, its inputs by their identities.
    inputs: Vec<FxHashMap<usize, Val>>,
    /// The identities of the symbols in scope, oldest first.
    declared: Vec<usize>,
    /// The declarations of each of those, with their serial numbers.
    variables: FxHashMap<usize, Vec<(usize, Declared)>>,
    /// The serial numbers at which each symbol's past declarations began and ended.
    ended: FxHashMap<usize, Vec<(usize, usize)>>,
    /// The current function's spliced constants, by their identities. A table may be spliced many times.
    pub constants: FxHashMap<usize, Val>,
    serial: usize,
    /// Serial numbers that a call hides, and the entry with those that were hidden before.
    hidden: Vec<(Range<usize>, Option<usize>)>,
}

impl Staging {
    fn declare(&mut self, symbol: &Quote, variable: Declared) {
        self.declared.push(symbol.identity());
        self.variables.entry(symbol.identity()).or_default().push((self.serial, variable));
        self.serial += 1;
    }

    fn find(&self, symbol: &Quote, at: Staged) -> Option<&Declared> {
        let is_hidden = |serial: usize| {
            std::iter::successors(at.hidden, |&entry| self.hidden[entry].1)
                .map(|entry| &self.hidden[entry].0)
                .take_while(|range| serial < range.end)
                .any(|range| range.start <= serial)
        };
        let (serial, variable) =
            self.variables.get(&symbol.identity())?.iter().rfind(|found| !is_hidden(found.0))?;
        // A closure that has outlived the declaration that it saw must not fall back on an outer one.
        let calls = || std::iter::successors(at.hidden, |&entry| self.hidden[entry].1);
        let was_seen = |&(born, end): &(usize, usize)| {
            !is_hidden(born) && calls().any(|entry| (born + 1..=end).contains(&self.hidden[entry].0.start))
        };
        let past = self.ended.get(&symbol.identity()).filter(|_| at.hidden.is_some()).into_iter().flatten();
        (!past.rev().take_while(|(born, _)| born > serial).any(was_seen)).then_some(variable)
    }

    /// Marks the start of a scope.
    pub fn enter(&self) -> usize {
        self.declared.len()
    }

    pub fn leave(&mut self, mark: usize) {
        let ends_any = mark < self.declared.len();
        for symbol in self.declared.drain(mark..) {
            if let Some((born, _)) = self.variables.get_mut(&symbol).and_then(Vec::pop) {
                self.ended.entry(symbol).or_default().push((born, self.serial));
            }
        }
        self.serial += usize::from(ends_any);
    }

    /// What a closure that is made now keeps of its surroundings.
    pub fn capture(&self, at: Staged) -> Staged {
        Staged { horizon: self.serial, ..at }
    }

    /// The surroundings for a call of a closure.
    pub fn resume(&mut self, captured: Staged) -> Staged {
        if captured.horizon == self.serial {
            return captured;
        }
        self.hidden.push((captured.horizon..self.serial, captured.hidden));
        Staged { hidden: Some(self.hidden.len() - 1), ..captured }
    }
}

impl Lowering {
    /// The value of a `#[comptime]` or `impl Fn` parameter.
    pub(super) fn shaping(&mut self, quote: &Quote) -> Flow<Val> {
        let at = self.root(quote)?;
        self.quoted(quote, at)
    }

    /// The body of a kernel that was built at run time, after its parameters.
    pub(super) fn built(&mut self, body: Body, built: &Built) -> Flow<Val> {
        let (symbols, statements) = built.code.parts().split_at(built.params.len());
        for (symbol, &describe) in symbols.iter().zip(&built.params) {
            let value = self.described(describe).and_then(|ty| self.parameter(&ty))?;
            let variable = self.fixed_variable(value);
            self.staging.declare(symbol, (variable, self.function_id));
        }
        let at = self.root(&built.code)?;
        self.scope(|this, exit| {
            let frame = this.quote_frame(body, at, exit, Some(this.unit.clone()));
            this.within(frame, |this| this.statements(statements, at))
        })
    }

    /// Checks the size of a quote that the kernel takes, and makes a parameter of each of its inputs.
    fn root(&mut self, quote: &Quote) -> Flow<Staged> {
        if quote.size() > MOST_EXPRESSIONS {
            return self.refuse(format!(
                "its quote expands to more than {MOST_EXPRESSIONS} expressions; an `Expr` is copied to each place \
                 that splices it, so compute a shared one once with `Expr::bind` or a `Symbol`"
            ));
        }
        if quote.depth() > MOST_DEPTH {
            return self.refuse(format!("its quotes nest more than {MOST_DEPTH} deep"));
        }
        let mut inputs = FxHashMap::default();
        for input in &quote.summary().inputs {
            if let Form::Input(describe, _) = input.form() {
                inputs
                    .insert(input.identity(), self.described(*describe).and_then(|ty| self.parameter(&ty))?);
            }
        }
        self.staging.inputs.push(inputs);
        Ok(Staged { quote: 0, root: self.staging.inputs.len() - 1, hidden: None, horizon: 0 })
    }

    fn described(&mut self, describe: crate::tree::Describe) -> Flow<Ty> {
        self.types.resolve(describe).or_else(|cause| self.refuse(cause))
    }

    /// One of the current quote's splices, and its surroundings.
    fn part(&self, index: u32) -> Flow<(Quote, Staged)> {
        let Some(at) = self.frame().staged else { return self.bug("a splice is in no quote") };
        Ok((self.staging.quotes[at.quote].parts()[index as usize].clone(), at))
    }

    /// A splice within an expression, which keeps its declarations to itself.
    pub(super) fn splice(&mut self, index: u32) -> Flow<Val> {
        let ((quote, at), mark) = (self.part(index)?, self.staging.enter());
        let value = self.quoted(&quote, at);
        self.staging.leave(mark);
        value
    }

    /// A statement. What a spliced one declares stays in scope for the rest of the block.
    pub(super) fn statement(&mut self, id: NodeId) -> Flow<Val> {
        let Node::Splice(index) = self.node(id) else { return self.place(id, false) };
        self.at(id);
        self.part(index).and_then(|(quote, at)| self.quoted(&quote, at))
    }

    pub(super) fn declare_symbol(&mut self, symbol: u32, variable: NodeId) -> Flow<Val> {
        let ((symbol, _), variable) = (self.part(symbol)?, self.place(variable, false)?);
        // rustc does not check the borrows of a symbol, so a reference could outlive its variant.
        if variable.origin == Origin::Variable && variable.ty.holds_enum(|ty| ty.has_references) {
            return self.refuse("a `mut` symbol cannot hold an enum with references: hold an index instead");
        }
        self.staging.declare(&symbol, (variable, self.function_id));
        Ok(self.unit())
    }

    /// Only a symbol that was declared `mut` gives a place that can be changed.
    fn quoted(&mut self, quote: &Quote, at: Staged) -> Flow<Val> {
        if stack::is_low() {
            return stack::on_new_stack(|| self.quoted(quote, at)).map_err(Stop::Failed)?;
        }
        let value = match quote.form() {
            Form::Code(body, _) => self.code(quote, *body, at)?,
            Form::List => self.statements(quote.parts(), at)?,
            Form::Constant(describe, datum) => match self.staging.constants.get(&quote.identity()) {
                Some(value) => value.clone(),
                None => {
                    let ty = self.described(*describe)?;
                    let value = self.in_prologue(|this| this.constant(&ty, datum))?;
                    self.staging.constants.entry(quote.identity()).or_insert(value).clone()
                }
            },
            Form::Input(..) => {
                self.import(self.staging.inputs[at.root][&quote.identity()].clone(), FunctionId::KERNEL)?
            }
            Form::Symbol(name) => match self.staging.find(quote, at).cloned() {
                Some((variable, owner)) if variable.origin == Origin::Variable => {
                    return self.import(variable, owner);
                }
                Some((variable, owner)) => self.import(variable, owner)?,
                None => return self.refuse(format!("the symbol \"{name}\" is used outside its scope")),
            },
        };
        Ok(Val { origin: Origin::Spliced, ..value })
    }

    fn statements(&mut self, statements: &[Quote], at: Staged) -> Flow<Val> {
        statements.iter().try_for_each(|statement| self.quoted(statement, at).map(drop))?;
        Ok(self.unit())
    }

    fn code(&mut self, quote: &Quote, body: Body, at: Staged) -> Flow<Val> {
        let at = Staged { quote: self.staging.quotes.len(), ..at };
        self.staging.quotes.push(quote.clone());
        // `return` leaves the function that the quote is spliced into.
        let (exit, result) = self.frames.get(self.current).map_or((0, None), |f| (f.exit, f.result.clone()));
        let frame = self.quote_frame(body, at, exit, result);
        self.within(frame, |this| {
            let Node::Block { tail: Some(inner), .. } = this.node(body.tree.root) else {
                return this.bug("a quote has no root");
            };
            let Node::Block { statements, tail } = this.node(inner) else { return this.value(inner) };
            statements.iter().try_for_each(|&statement| this.statement(statement).map(drop))?;
            let value = tail.map(|tail| this.statement(tail)).transpose()?.unwrap_or_else(|| this.unit());
            let value = this.read(value);
            match body.tree.result {
                Some(ty) => this.ty(ty).and_then(|ty| this.coerce(value, &ty)),
                None => Ok(value),
            }
        })
    }

    fn quote_frame(&self, body: Body, at: Staged, exit: usize, result: Option<Ty>) -> Frame {
        Frame {
            body,
            is_function: false,
            locals: vec![Local::Pending(None); body.tree.locals as usize],
            labels: vec![(0, 0); body.tree.labels as usize],
            exit,
            result,
            overflow_checks: body.tree.overflow_checks.unwrap_or(false),
            caller: None,
            staged: Some(at),
            calls: self.calls(),
            is_spliced: true,
        }
    }

    /// Refuses a `return` in a spliced quote that rustc could not check against the function around it.
    pub(super) fn check_spliced_return(&self, value: &Val) -> Flow<()> {
        match &self.frame().result {
            _ if !self.frame().is_spliced => Ok(()),
            Some(ty) if super::value::coerces(&value.ty, ty) => Ok(()),
            Some(ty) => self.refuse(format!(
                "this `return` gives a `{:?}`, but the quote is spliced into a function that returns `{ty:?}`",
                value.ty
            )),
            None => self.refuse("this `return` is spliced into a closure, which must then name its return type"),
        }
    }
}
