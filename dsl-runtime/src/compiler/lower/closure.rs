//! Making and calling closures.
//!
//! A closure is a record of its captures, and its type names its body. So a call needs no function pointer: it binds
//! the captured variables again, and inlines the body.

use super::address::StableAddress;
use super::call::Callable;
use super::loan::{CaptureOverride, CaptureSite, LoanId};
use super::value::{Data, Origin, RustValue};
use super::{Flow, Local, Lowering};
use crate::compiler::layout::{Identity, Kind, Layout};
use crate::tree::{Access, Closure, LocalId, NodeId};

/// How a closure holds a variable.
#[derive(Clone, Copy)]
pub(super) enum Capture {
    /// The closure has a variable of its own.
    Moved,
    /// A copy of a variable that cannot change meanwhile, and that variable's stable address.
    Copied(Option<StableAddress>),
    /// A reference. Those of the user's closures are loans.
    Borrowed(Option<LoanId>),
}

impl Lowering {
    pub(super) fn closure(&mut self, node: NodeId, closure: &'static Closure) -> Flow<RustValue> {
        let mut captures = Vec::new();
        let mut values = Vec::new();
        for &(local, access) in closure.captures {
            let (capture, value) = self.capture(node, closure, local, access)?;
            captures.push(capture);
            values.push(value);
        }
        let instance = self.captures.len();
        self.captures.push(captures);
        let quote_scope = self.frame().quote_scope.map(|scope| self.symbols.capture(scope));
        let identity = Identity::Closure { body: self.frame().body, node, closure, instance, quote_scope };
        let ty = Layout::callable(identity, values.iter().map(|value| value.ty.clone()));
        Ok(self.assemble(&ty, 0, values))
    }

    fn capture(
        &mut self,
        node: NodeId,
        closure: &'static Closure,
        local: LocalId,
        access: Access,
    ) -> Flow<(Capture, RustValue)> {
        let variable = match &self.frame().locals[local as usize] {
            Local::Bound(variable) => variable.clone(),
            // Hygiene offered the variable, but the closure does not use it.
            Local::Pending(_) => self.unit(),
        };
        let site = CaptureSite { body: self.frame().body.id, node, local };
        if closure.moves || self.feedback.captures.get(&site) == Some(&CaptureOverride::Move) {
            return Ok((Capture::Moved, self.read(variable)));
        }
        // While a closure borrows a variable that it does not change, nothing else can. So a copy
        // serves, and stays right where rustc moves the variable or borrows only what it points at.
        let unchanged = variable.origin != Origin::Variable || leaves_unchanged(access, &variable);
        let needs_address = self.needs_stable_addresses() && matches!(variable.data, Data::Memory(_));
        if unchanged && variable.ty.leaves.is_some() && !needs_address {
            return Ok((Capture::Copied(variable.stable_address), self.read(variable)));
        }
        let reference = self.borrow(&variable, false)?;
        let loan =
            if self.is_in_library() { None } else { Some(self.lend(site, closure, access, &variable)) };
        Ok((Capture::Borrowed(loan), reference))
    }

    pub(super) fn call_value(&mut self, id: NodeId, callee: NodeId, args: &[NodeId]) -> Flow<RustValue> {
        let callee = self.place(callee, false)?;
        let callee = self.auto_deref(callee)?;
        let args = self.values(args)?;
        self.set_position(id);
        self.invoke(&callee, args)
    }

    /// Calls a closure, or a function that is a value.
    pub(super) fn invoke(&mut self, callee: &RustValue, args: Vec<RustValue>) -> Flow<RustValue> {
        match &callee.ty.kind {
            Kind::Record(Identity::Function(body), _) => self.call(Callable::function(*body), args),
            Kind::Record(Identity::LoopBody { frame, node }, _) => self.loop_body(*frame, *node, args),
            Kind::Record(Identity::Closure { body, closure, instance, quote_scope, .. }, _) => {
                let quote_scope = quote_scope.map(|captured| self.symbols.resume(captured));
                let mut callable = Callable {
                    params: closure.params,
                    result: closure.result,
                    root: closure.body,
                    captures: closure.captures,
                    quote_scope,
                    ..Callable::function(*body)
                };
                let captures = self.captures[*instance].clone();
                self.bind_captures(callee, closure, &captures, &mut callable.locals)?;
                let running = self.loans.running.len();
                for capture in &captures {
                    if let Capture::Borrowed(Some(loan)) = *capture {
                        self.loans.running.push(loan);
                    }
                }
                let value = self.call(callable, args);
                self.loans.running.truncate(running);
                value
            }
            _ => self.refuse(format!("kernels cannot call a `{:?}`", callee.ty)),
        }
    }

    /// Binds the captured variables for one call.
    fn bind_captures(
        &mut self,
        record: &RustValue,
        closure: &Closure,
        captures: &[Capture],
        locals: &mut [Local],
    ) -> Flow<()> {
        for ((field, &(local, access)), &capture) in
            record.ty.fields(0).iter().zip(closure.captures).zip(captures)
        {
            let held = self.project(record, field);
            let variable = match capture {
                Capture::Moved if leaves_unchanged(access, &held) => held.shared(),
                Capture::Moved => self.mutable_place(&held),
                Capture::Copied(stable_address) => {
                    RustValue { origin: Origin::Snapshot, stable_address, ..self.read(held) }
                }
                Capture::Borrowed(None) => self.deref(&held)?,
                Capture::Borrowed(Some(loan)) => match self.use_loan(loan)? {
                    Some(redirected) => self.deref(&RustValue::from_leaves(held.ty, vec![redirected]))?,
                    None => self.deref(&held)?,
                },
            };
            locals[local as usize] = Local::Bound(variable);
        }
        Ok(())
    }
}

fn leaves_unchanged(access: Access, variable: &RustValue) -> bool {
    access == Access::Read || access == Access::Inside && variable.ty.referent().is_some()
}
