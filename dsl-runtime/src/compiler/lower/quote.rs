//! Quotes: code that the host builds at run time, and splices into a kernel.
//!
//! A quote is walked where it is spliced, in a frame of its own. The values that it takes from the host are its
//! *inputs*, which become parameters of the kernel. It names the variables of other quotes through `symbols`.

use rustc_hash::FxHashMap;

use super::coerce::coerces;
use super::value::{Origin, RustValue};
use super::{Flow, Frame, Label, Local, Lowering};
use crate::compiler::input::Built;
use crate::compiler::ir::FunctionId;
use crate::compiler::layout::{QuoteScope, Ty};
use crate::stack;
use crate::tree::{Body, Form, Node, NodeId, Quote, QuoteId};

/// What a quote may have, with each shared part written out wherever it is spliced.
const MOST_EXPRESSIONS: u64 = 1_000_000;
const MOST_DEPTH: u64 = 250_000;

/// The tables that a [`QuoteScope`] indexes.
#[derive(Default)]
pub(super) struct Quotes {
    /// Each quote that has been entered.
    entered: Vec<Quote>,
    /// For each quote that the kernel takes, its inputs by their identities.
    inputs: Vec<FxHashMap<QuoteId, RustValue>>,
}

impl Lowering {
    /// The value of a `#[comptime]` or `impl Fn` parameter.
    pub(super) fn comptime_parameter(&mut self, quote: &Quote) -> Flow<RustValue> {
        let scope = self.enter_root_quote(quote)?;
        self.lower_quote(quote, scope)
    }

    /// The body of a kernel that was built at run time, after its parameters.
    pub(super) fn built_kernel(&mut self, body: Body, built: &Built) -> Flow<RustValue> {
        let (symbols, statements) = built.code.parts().split_at(built.params.len());
        for (symbol, &describe) in symbols.iter().zip(&built.params) {
            let ty = self.resolve_type(describe)?;
            let value = self.parameter(&ty)?;
            let variable = self.immutable_variable(value);
            self.symbols.declare(symbol, variable, self.per_function.id);
        }
        let scope = self.enter_root_quote(&built.code)?;
        self.scope(|this, exit| {
            let frame = this.quote_frame(body, scope, exit, Some(this.unit.clone()));
            this.with_frame(frame, |this| this.statements(statements, scope))
        })
    }

    /// Checks the size of a quote that the kernel takes, and makes a parameter of each of its inputs.
    fn enter_root_quote(&mut self, quote: &Quote) -> Flow<QuoteScope> {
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
                let ty = self.resolve_type(*describe)?;
                let value = self.parameter(&ty)?;
                inputs.insert(input.identity(), value);
            }
        }
        self.quotes.inputs.push(inputs);
        Ok(QuoteScope { quote: 0, root: self.quotes.inputs.len() - 1, hidden: None, captured_at: 0 })
    }

    fn resolve_type(&mut self, describe: crate::tree::Describe) -> Flow<Ty> {
        self.types.resolve(describe).or_else(|cause| self.refuse(cause))
    }

    /// One of the current quote's splices, and its surroundings.
    fn spliced_quote(&self, index: u32) -> Flow<(Quote, QuoteScope)> {
        let Some(scope) = self.frame().quote_scope else { return self.bug("a splice is in no quote") };
        Ok((self.quotes.entered[scope.quote].parts()[index as usize].clone(), scope))
    }

    /// A splice within an expression, which keeps its declarations to itself.
    pub(super) fn splice(&mut self, index: u32) -> Flow<RustValue> {
        let (quote, scope) = self.spliced_quote(index)?;
        let mark = self.symbols.enter_scope();
        let value = self.lower_quote(&quote, scope);
        self.symbols.leave_scope(mark);
        value
    }

    /// A statement. What a spliced one declares stays in scope for the rest of the block.
    pub(super) fn statement(&mut self, id: NodeId) -> Flow<RustValue> {
        let Node::Splice(index) = self.node(id) else { return self.place(id, false) };
        self.set_position(id);
        let (quote, scope) = self.spliced_quote(index)?;
        self.lower_quote(&quote, scope)
    }

    pub(super) fn declare_symbol(&mut self, symbol: u32, variable: NodeId) -> Flow<RustValue> {
        let (symbol, _) = self.spliced_quote(symbol)?;
        let variable = self.place(variable, false)?;
        // rustc does not check the borrows of a symbol, so a reference could outlive its variant.
        if variable.origin == Origin::Variable && variable.ty.holds_enum(|ty| ty.has_references) {
            return self.refuse("a `mut` symbol cannot hold an enum with references: hold an index instead");
        }
        self.symbols.declare(&symbol, variable, self.per_function.id);
        Ok(self.unit())
    }

    fn lower_quote(&mut self, quote: &Quote, scope: QuoteScope) -> Flow<RustValue> {
        stack::with_room(|| self.lower_quote_with_room(quote, scope))
    }

    /// Only a symbol that was declared `mut` gives a place that can be changed.
    fn lower_quote_with_room(&mut self, quote: &Quote, scope: QuoteScope) -> Flow<RustValue> {
        let value = match quote.form() {
            Form::Code(body, _) => self.quoted_code(quote, *body, scope)?,
            Form::List => self.statements(quote.parts(), scope)?,
            Form::Constant(describe, datum) => {
                match self.per_function.spliced_constants.get(&quote.identity()) {
                    Some(value) => value.clone(),
                    None => {
                        let ty = self.resolve_type(*describe)?;
                        let value = self.in_prologue(|this| this.constant(&ty, datum))?;
                        self.per_function.spliced_constants.insert(quote.identity(), value.clone());
                        value
                    }
                }
            }
            Form::Input(..) => {
                self.import(self.quotes.inputs[scope.root][&quote.identity()].clone(), FunctionId::KERNEL)?
            }
            Form::Symbol(name) => {
                let Some(declaration) = self.symbols.find(quote, scope) else {
                    return self.refuse(format!("the symbol \"{name}\" is used outside its scope"));
                };
                let variable = self.import(declaration.variable.clone(), declaration.owner)?;
                if variable.origin == Origin::Variable {
                    return Ok(variable);
                }
                variable
            }
        };
        Ok(RustValue { origin: Origin::Spliced, ..value })
    }

    fn statements(&mut self, statements: &[Quote], scope: QuoteScope) -> Flow<RustValue> {
        for statement in statements {
            self.lower_quote(statement, scope)?;
        }
        Ok(self.unit())
    }

    fn quoted_code(&mut self, quote: &Quote, body: Body, scope: QuoteScope) -> Flow<RustValue> {
        let scope = QuoteScope { quote: self.quotes.entered.len(), ..scope };
        self.quotes.entered.push(quote.clone());
        // `return` leaves the function that the quote is spliced into.
        let frame = match self.frames.get(self.current) {
            Some(outer) => self.quote_frame(body, scope, outer.exit, outer.result.clone()),
            None => self.quote_frame(body, scope, 0, None),
        };
        self.with_frame(frame, |this| {
            let Node::Block { tail: Some(inner), .. } = this.node(body.tree.root) else {
                return this.bug("a quote has no root");
            };
            let Node::Block { statements, tail } = this.node(inner) else { return this.value(inner) };
            for &statement in statements {
                this.statement(statement)?;
            }
            let value = match tail {
                Some(tail) => this.statement(tail)?,
                None => this.unit(),
            };
            let value = this.read(value);
            match body.tree.result {
                Some(ty) => {
                    let ty = this.ty(ty)?;
                    this.coerce(value, &ty)
                }
                None => Ok(value),
            }
        })
    }

    fn quote_frame(&self, body: Body, scope: QuoteScope, exit: usize, result: Option<Ty>) -> Frame {
        Frame {
            body,
            is_function: false,
            locals: vec![Local::Pending(None); body.tree.locals as usize],
            labels: vec![Label::default(); body.tree.labels as usize],
            exit,
            result,
            overflow_checks: body.tree.overflow_checks.unwrap_or(false),
            caller: None,
            quote_scope: Some(scope),
            call_depth: self.call_depth(),
            is_spliced: true,
        }
    }

    /// Refuses a `return` in a spliced quote that rustc could not check against the function around it.
    pub(super) fn check_spliced_return(&self, value: &RustValue) -> Flow<()> {
        if !self.frame().is_spliced {
            return Ok(());
        }
        match &self.frame().result {
            Some(ty) if coerces(&value.ty, ty) => Ok(()),
            Some(ty) => self.refuse(format!(
                "this `return` gives a `{:?}`, but the quote is spliced into a function that returns `{ty:?}`",
                value.ty
            )),
            None => self.refuse("this `return` is spliced into a closure, which must then name its return type"),
        }
    }
}
