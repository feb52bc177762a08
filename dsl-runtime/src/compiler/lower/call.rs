//! Calls: finds the callee, coerces the arguments, and walks the callee's tree in a new frame.
//!
//! A closure or an intrinsic is always inlined. For any other function `inlining` decides, and `outline` may put the
//! same walk in a function of its own.

use super::value::RustValue;
use super::{Flow, Frame, Label, Local, Lowering};
use crate::compiler::layout::{Kind, QuoteScope, Ty};
use crate::stack;
use crate::tree::{Access, Body, Fact, FactId, LocalId, Node, NodeId, Param};

/// What a call runs: a function, or a closure within one.
pub(super) struct Callable {
    pub body: Body,
    pub params: &'static [Param],
    pub result: Option<FactId>,
    pub root: NodeId,
    /// The function's variables, among them those that a closure has captured.
    pub locals: Vec<Local>,
    pub captures: &'static [(LocalId, Access)],
    pub quote_scope: Option<QuoteScope>,
}

impl Callable {
    pub fn function(body: Body) -> Self {
        let tree = body.tree;
        let locals = vec![Local::Pending(None); body.tree.locals as usize];
        Self {
            body,
            params: tree.params,
            result: tree.result,
            root: tree.root,
            locals,
            captures: &[],
            quote_scope: None,
        }
    }
}

impl Lowering {
    pub(super) fn callee(&self, fact: FactId) -> Flow<Body> {
        match self.fact(fact) {
            Fact::Callee(body) => Ok(body()),
            Fact::NamedCallee(body, names) if names.agree(body()) => Ok(body()),
            Fact::NamedCallee(_, names) => self.refuse(format!(
                "`{}` is not marked `#[device]`, and has the name of a function that kernels can call",
                names.original()
            )),
            Fact::Constructor(body) => body().or_else(|cause| self.refuse(cause)),
            _ => self.bug("a fact is no callee"),
        }
    }

    pub(super) fn param_type(&mut self, callee: Body, index: usize) -> Flow<Ty> {
        match callee.tree.params.get(index) {
            Some(&Param { ty: Some(ty), .. }) => self.type_in(callee, ty),
            _ => self.bug(format!("a parameter of `{}` has no type", callee.name())),
        }
    }

    pub(super) fn method(
        &mut self,
        id: NodeId,
        callee: FactId,
        receiver: NodeId,
        args: &[NodeId],
    ) -> Flow<RustValue> {
        let callee = self.callee(callee)?;
        // The type of `self` can be known only once the receiver has been lowered, if it holds a closure.
        let is_mutated = takes_mutable_self(callee);
        let receiver = self.place(receiver, is_mutated)?;
        self.set_position(id);
        let receiver = self.receiver(receiver, callee)?;
        let mut all_args = vec![receiver];
        all_args.extend(self.values(args)?);
        self.call_at(id, callee, all_args)
    }

    /// Dereferences, borrows and unsizes a method's receiver until it has the type of `self`.
    pub(super) fn receiver(&mut self, mut place: RustValue, callee: Body) -> Flow<RustValue> {
        let wanted = self.param_type(callee, 0)?;
        loop {
            match &wanted.kind {
                _ if place.ty.same(&wanted) => return Ok(self.read(place)),
                Kind::Pointer { to, mutable, .. } if place.ty.same(to) || place.ty.unsizes_to(to) => {
                    return self.borrow(&place, *mutable);
                }
                _ => place = self.deref(&place)?,
            }
        }
    }

    pub(super) fn call_at(&mut self, id: NodeId, callee: Body, args: Vec<RustValue>) -> Flow<RustValue> {
        self.set_position(id);
        self.call(Callable::function(callee), args)
    }

    pub(super) fn call(&mut self, callable: Callable, args: Vec<RustValue>) -> Flow<RustValue> {
        stack::with_room(|| self.call_with_room(callable, args))
    }

    fn call_with_room(&mut self, callable: Callable, args: Vec<RustValue>) -> Flow<RustValue> {
        let body = callable.body;
        let args = self.coerce_arguments(&callable, args)?;
        let is_function = callable.root == body.tree.root && !self.frames.is_empty();
        if is_function && !matches!(body.tree.nodes[callable.root as usize], Node::Intrinsic(_)) {
            return match self.maths_function(body, &args) {
                Some(function) => self.call_with_slopes(function, body, &args),
                None => self.call_function(body, args),
            };
        }
        self.inline(callable, args)
    }

    fn coerce_arguments(&mut self, callable: &Callable, args: Vec<RustValue>) -> Flow<Vec<RustValue>> {
        let mut coerced = Vec::new();
        for (param, mut arg) in callable.params.iter().zip(args) {
            if let Some(ty) = param.ty {
                let ty = self.type_in(callable.body, ty)?;
                arg = self.coerce(arg, &ty)?;
            }
            coerced.push(arg);
        }
        Ok(coerced)
    }

    /// Walks the callee's tree here.
    pub(super) fn inline(&mut self, callable: Callable, args: Vec<RustValue>) -> Flow<RustValue> {
        let Callable { body, params, result, root, locals, captures, quote_scope } = callable;
        let tree = body.tree;
        // A user's closure reports its own faults, even within a function that tracks its caller.
        let tracks_caller = tree.track_caller && (root == tree.root || tree.is_library());
        let frame = Frame {
            body,
            is_function: root == tree.root,
            locals,
            labels: vec![Label::default(); tree.labels as usize],
            exit: 0,
            result: None,
            overflow_checks: self.checks_overflow_in(body),
            caller: tracks_caller.then_some(self.builder.position),
            quote_scope,
            call_depth: self.call_depth() + usize::from(quote_scope.is_none()),
            is_spliced: false,
        };
        let loans = self.loans.count();
        let value = self.with_frame(frame, |this| this.walk_body(params, args, result, root));
        self.loans.end_call(self.frames.len(), loans, captures);
        value
    }

    /// The library's functions follow their caller.
    pub(super) fn checks_overflow_in(&self, callee: Body) -> bool {
        let inherited = || self.frames.get(self.current).is_some_and(|frame| frame.overflow_checks);
        callee.tree.overflow_checks.unwrap_or_else(inherited)
    }

    pub(super) fn call_depth(&self) -> usize {
        self.frames.last().map_or(0, |frame| frame.call_depth)
    }

    pub(super) fn with_frame(
        &mut self,
        frame: Frame,
        walk: impl FnOnce(&mut Self) -> Flow<RustValue>,
    ) -> Flow<RustValue> {
        let caller = std::mem::replace(&mut self.current, self.frames.len());
        self.frames.push(frame);
        let value = walk(self);
        self.frames.pop();
        self.current = caller;
        value
    }

    fn walk_body(
        &mut self,
        params: &[Param],
        args: Vec<RustValue>,
        result: Option<FactId>,
        root: NodeId,
    ) -> Flow<RustValue> {
        if let Node::Intrinsic(intrinsic) = self.node(root)
            && let Some(result) = result
        {
            let ty = self.ty(result)?;
            return self.intrinsic(intrinsic, &args, ty);
        }
        // A result that holds a closure made in the body has no layout yet, and needs no coercion.
        self.frame_mut().result = match result {
            Some(result) => self.ty(result).ok().filter(|ty| !ty.has_closures),
            None => None,
        };
        for (param, arg) in params.iter().zip(args) {
            self.bind(param.pattern, &arg)?;
        }
        self.scope(|this, exit| {
            this.frame_mut().exit = exit;
            let value = this.value(root)?;
            this.coerce_return_value(value)
        })
    }

    /// A value as the current function returns it.
    pub(super) fn coerce_return_value(&mut self, value: RustValue) -> Flow<RustValue> {
        self.check_spliced_return(&value)?;
        match self.frame().result.clone() {
            Some(ty) => self.coerce(value, &ty),
            None => Ok(value),
        }
    }
}

/// Whether a method's receiver is a `&mut`.
fn takes_mutable_self(body: Body) -> bool {
    let Some(&Param { ty: Some(ty), .. }) = body.tree.params.first() else { return false };
    let Fact::Type(describe) = body.facts[ty as usize] else { return false };
    matches!(describe().shape, crate::tree::Shape::Pointer { mutable: true, raw: false, .. })
}
