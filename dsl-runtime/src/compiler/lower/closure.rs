//! Closures, which are records of their captures.

use super::call::Callable;
use super::value::{Origin, Val};
use super::{Flow, Local, Lowering};
use crate::compiler::layout::{Identity, Kind, Layout};
use crate::tree::{Access, Closure, NodeId};

impl Lowering {
    pub(super) fn closure(&mut self, node: NodeId, closure: &'static Closure) -> Flow<Val> {
        let (mut captures, mut by_reference) = (Vec::new(), Vec::new());
        for &(local, access) in closure.captures {
            let variable = match &self.frame().locals[local as usize] {
                Local::Bound(variable) => variable.clone(),
                // Hygiene offered the variable, but the closure does not use it.
                Local::Pending(_) => self.unit(),
            };
            // While a closure borrows a variable that it does not change, nothing else can. So a copy
            // serves, and stays right where rustc moves the variable or borrows only what it points at.
            let unchanged = variable.origin != Origin::Variable
                || access == Access::Read
                || access == Access::Inside && variable.ty.referent().is_some();
            let copied = closure.moves || unchanged && variable.ty.leaves.is_some();
            by_reference.push(!copied);
            captures.push(if copied { self.read(variable) } else { self.borrow(&variable, false)? });
        }
        let staged = self.frame().staged.map(|at| self.staging.capture(at));
        let identity = Identity::Closure { body: self.frame().body, node, closure, by_reference, staged };
        let ty = Layout::callable(identity, captures.iter().map(|capture| capture.ty.clone()));
        Ok(self.assemble(&ty, 0, captures))
    }

    pub(super) fn call_value(&mut self, id: NodeId, callee: NodeId, args: &[NodeId]) -> Flow<Val> {
        let callee = self.place(callee, false).and_then(|callee| self.peel(callee))?;
        let args = self.values(args)?;
        self.at(id);
        match &callee.ty.kind {
            Kind::Record(Identity::Function(body), _) => self.call(Callable::function(*body), args),
            Kind::Record(Identity::LoopBody { frame, node }, _) => self.loop_body(*frame, *node, args),
            Kind::Record(Identity::Closure { body, closure, by_reference, staged, .. }, _) => {
                let (params, result, root) = (closure.params, closure.result, closure.body);
                let staged = staged.map(|captured| self.staging.resume(captured));
                let mut callable = Callable { params, result, root, staged, ..Callable::function(*body) };
                self.unpack(&callee, closure, by_reference, &mut callable.locals)?;
                self.call(callable, args)
            }
            _ => self.refuse(format!("kernels cannot call a `{:?}`", callee.ty)),
        }
    }

    /// Binds the captured variables for one call.
    fn unpack(
        &mut self,
        record: &Val,
        closure: &Closure,
        by_reference: &[bool],
        locals: &mut [Local],
    ) -> Flow<()> {
        for ((field, &(local, access)), &by_reference) in
            record.ty.fields(0).iter().zip(closure.captures).zip(by_reference)
        {
            let held = self.project(record, field);
            let stays = access == Access::Read || access == Access::Inside && held.ty.referent().is_some();
            let variable = match (by_reference, closure.moves) {
                (true, _) => self.deref(&held)?,
                (false, true) if stays => held.shared(),
                (false, true) => self.changeable(&held),
                (false, false) => Val { origin: Origin::Snapshot, ..self.read(held) },
            };
            locals[local as usize] = Local::Bound(variable);
        }
        Ok(())
    }
}
