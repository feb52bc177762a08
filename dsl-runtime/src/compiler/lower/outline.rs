//! Lowers a function once, as a function of the IR, and calls it.
//!
//! A value with leaves is passed as those. Any other is passed by its address, and such a result is written to
//! memory whose address is the last argument. Before that comes the [`Environment`], if it takes closures.

use super::call::Callable;
use super::closure::Capture;
use super::environment::Environment;
use super::value::{Address, Origin, RustValue};
use super::{Flow, Lowering, Stop};
use crate::compiler::ir::{Function, FunctionId, Op, Role, Type, Value};
use crate::compiler::layout::{Identity, Kind, Layout, Ty};
use crate::tree::{BindMode, Body, Pattern, Position};
use rustc_hash::FxHashMap;
use std::any::TypeId;
use std::mem::replace;

/// A function, with all that its code depends on besides its arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Instance {
    pub body: TypeId,
    pub overflow_checks: bool,
    /// Where it reports its faults, if it tracks its caller. Absent too if such a function has none to report.
    pub caller: Option<Position>,
    pub role: Role,
}

/// Why the function being written is one of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Kernel,
    /// Calling it seems better than inlining it. If that fails, it is inlined after all.
    Trial,
    /// It recurses to a depth that is not constant. Holds its name, for errors.
    Recursion(&'static str),
}

#[derive(Default)]
pub(super) struct Callees {
    /// In the order of their numbers, which start after the kernel's. One that is being written is still empty.
    pub functions: Vec<Function>,
    /// How many calls there have been of functions that report faults at their caller.
    track_caller_calls: usize,
    /// The functions that can be called again, among them those that are being written.
    known: FxHashMap<Instance, Callee>,
    /// The functions with closures among their arguments that are being written, and the types of those arguments.
    /// One closure in a quote's source has a different type here for each place that splices it.
    ///
    /// Each call of a closure tells its loans something, so such a function is written anew for each outermost call.
    open_with_closures: Vec<(Instance, Vec<Ty>, Callee)>,
}

impl Callees {
    fn find(&self, instance: Instance, args: &[RustValue]) -> Option<Callee> {
        if !takes_closures(args) {
            return self.known.get(&instance).copied();
        }
        let fit = |types: &[Ty]| types.iter().zip(args).all(|(ty, arg)| ty.same(&arg.ty));
        let found = self.open_with_closures.iter().find(|(open, types, _)| *open == instance && fit(types));
        found.map(|&(.., callee)| callee)
    }
}

#[derive(Clone, Copy)]
struct Callee {
    id: FunctionId,
    may_return: bool,
}

fn passed_types(ty: &Layout) -> Vec<Type> {
    ty.leaves.as_ref().map_or(vec![Type::Ptr], |leaves| leaves.iter().map(|&(_, leaf)| leaf).collect())
}

fn takes_closures(args: &[RustValue]) -> bool {
    args.iter().any(|arg| arg.ty.has_closures)
}

/// Whether a parameter is a `mut` variable, for which the callee may use the caller's memory.
fn is_mut_parameter(body: Body, index: usize) -> bool {
    let pattern = body.tree.patterns[body.tree.params[index].pattern as usize];
    matches!(pattern, Pattern::Bind { mode: BindMode::Mut, inner: None, .. })
}

/// An empty function with the signature that these arguments and this result call for.
fn declare_function(body: Body, role: Role, args: &[RustValue], result: &Layout) -> Function {
    let mut function = Function::new(body.name(), role, Default::default());
    function.arguments = args.iter().flat_map(|arg| passed_types(&arg.ty)).collect();
    if takes_closures(args) {
        function.arguments.push(Type::Ptr);
    }
    match result.leaves {
        Some(_) => function.results = passed_types(result),
        None => {
            function.arguments.push(Type::Ptr);
            function.returns_in_memory = true;
        }
    }
    function
}

impl Lowering {
    /// Calls a function of the IR, which is written first if this is its first call.
    pub(super) fn call_outlined(
        &mut self,
        body: Body,
        instance: Instance,
        args: &[RustValue],
        purpose: Purpose,
    ) -> Flow<RustValue> {
        let result = self.passable_result(body, args)?;
        let takes_closures = takes_closures(args);
        let owns_environment = takes_closures && self.per_function.environment_address.is_none();
        let mut outer_environment = None;
        if owns_environment {
            let environment = Environment { owner: self.per_function.id, values: Vec::new() };
            outer_environment = self.environment.replace(environment);
        }
        let callee = match self.callees.find(instance, args) {
            Some(callee) => Ok(callee),
            None => self.define(body, instance, args, &result, purpose),
        };
        let mut own_environment = None;
        if owns_environment {
            own_environment = replace(&mut self.environment, outer_environment);
        }
        let callee = callee?;
        if instance.caller.is_some() {
            self.callees.track_caller_calls += 1;
        }
        let mut arguments = self.pass_arguments(body, args);
        if let Some(environment) = own_environment {
            arguments.push(self.fill_environment(&environment));
        } else if takes_closures {
            arguments.extend(self.per_function.environment_address);
        }
        let value = if result.leaves.is_some() {
            let results = self.builder.call(callee.id, arguments, &passed_types(&result));
            RustValue::from_leaves(result, results)
        } else {
            let address = self.new_slot(result.size, result.align);
            arguments.push(address.pointer);
            self.builder.call(callee.id, arguments, &[]);
            RustValue::in_memory(result, address, Origin::Temporary)
        };
        if callee.may_return { Ok(value) } else { self.exit() }
    }

    /// The IR's arguments for a call: the leaves of each value, or else its address.
    fn pass_arguments(&mut self, body: Body, args: &[RustValue]) -> Vec<Value> {
        let mut arguments = Vec::new();
        for (index, arg) in args.iter().enumerate() {
            if arg.ty.leaves.is_some() {
                arguments.extend(self.leaves(arg));
            } else if is_mut_parameter(body, index) && arg.origin != Origin::Temporary {
                arguments.push(self.spill(arg).pointer);
            } else {
                arguments.push(self.address(arg).pointer);
            }
        }
        arguments
    }

    /// Grows with each instruction that can report its position.
    pub(super) fn reports_so_far(&self) -> usize {
        self.sites.len() + self.callees.track_caller_calls
    }

    /// The function's result type, if it and the arguments can pass between functions. Only recursion can fail here.
    fn passable_result(&mut self, body: Body, args: &[RustValue]) -> Flow<Ty> {
        let result = match body.tree.result {
            Some(ty) => self.type_in(body, ty).ok().filter(|ty| !ty.has_closures),
            None => None,
        };
        let problem = match result {
            Some(result) if args.iter().all(|arg| self.can_pass(&arg.ty)) => return Ok(result),
            Some(_) => {
                "take this closure, whose variables are reassigned or have their addresses compared: make it `move`"
            }
            None => "return a closure or an `impl Trait`",
        };
        self.refuse(format!(
            "`{}` recurses to a depth that is not constant, so it cannot {problem}",
            body.name()
        ))
    }

    /// Whether each closure in a type needs nothing of its maker but the values that it holds.
    pub(super) fn can_pass(&self, ty: &Layout) -> bool {
        if !ty.has_closures {
            return true;
        }
        let is_plain = |capture: &Capture| match *capture {
            Capture::Moved | Capture::Copied(None) | Capture::Borrowed(None) => true,
            Capture::Copied(Some(_)) => false,
            Capture::Borrowed(Some(loan)) => !self.loans.is_redirected(loan),
        };
        let is_own_plain = match &ty.kind {
            Kind::Record(Identity::Closure { instance, .. }, _) => {
                self.captures[*instance].iter().all(is_plain)
            }
            Kind::Record(Identity::LoopBody { .. }, _) => false,
            _ => true,
        };
        is_own_plain && ty.parts().into_iter().all(|part| self.can_pass(part))
    }

    /// Lowers a function's body into a new function of the IR.
    fn define(
        &mut self,
        body: Body,
        instance: Instance,
        args: &[RustValue],
        result: &Ty,
        purpose: Purpose,
    ) -> Flow<Callee> {
        let function = declare_function(body, instance.role, args, result);
        let takes_closures = takes_closures(args);
        self.callees.functions.push(function.clone());
        let number = self.callees.functions.len();
        let mut callee = Callee { id: FunctionId(number as u32), may_return: true };
        if takes_closures {
            let types = args.iter().map(|arg| arg.ty.clone()).collect();
            self.callees.open_with_closures.push((instance, types, callee));
        } else {
            self.callees.known.insert(instance, callee);
        }

        let reports_before = self.reports_so_far();
        let caller = self.enter_callee(callee.id, function, purpose);
        let mut outcome = self.write_body(body, args, result);
        self.finish_function();
        self.callees.functions[number - 1] = self.resume_caller(caller);

        if body.tree.track_caller
            && instance.caller.is_none()
            && self.reports_so_far() > reports_before
            && !matches!(outcome, Err(Stop::Restart))
        {
            outcome = self.refuse("this function reports its faults at each caller");
        }
        if takes_closures {
            self.callees.open_with_closures.pop();
        } else if matches!(outcome, Err(Stop::Failed(_))) {
            self.callees.known.remove(&instance);
        }
        match outcome {
            Err(Stop::Diverged) => callee.may_return = false,
            other => other?,
        }
        if let Some(known) = self.callees.known.get_mut(&instance) {
            *known = callee;
        }
        Ok(callee)
    }

    /// Receives the arguments, walks the body, and returns its value.
    fn write_body(&mut self, body: Body, args: &[RustValue], result: &Ty) -> Flow<()> {
        let received = self.receive_arguments();
        let mut rest = &received[..];
        let mut params = Vec::new();
        for (index, RustValue { ty, .. }) in args.iter().enumerate() {
            let (own, later) = rest.split_at(passed_types(ty).len());
            rest = later;
            let origin = if is_mut_parameter(body, index) { Origin::Temporary } else { Origin::Immutable };
            params.push(match ty.leaves {
                Some(_) => RustValue::from_leaves(ty.clone(), own.to_vec()),
                None => RustValue::in_memory(
                    ty.clone(),
                    Address { pointer: own[0], align: ty.align, len: None },
                    origin,
                ),
            });
        }
        if takes_closures(args) {
            self.per_function.environment_address = rest.split_off_first().copied();
        }
        let value = self.inline(Callable::function(body), params)?;
        let results = match *rest {
            [pointer] => {
                self.write(Address { pointer, align: result.align, len: None }, &value);
                Vec::new()
            }
            _ => self.leaves(&value),
        };
        self.builder.effect(Op::Return(results));
        Ok(())
    }
}
