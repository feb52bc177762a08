//! Forward mode: beside each active value, the kernel computes its tangent.

use rustc_hash::FxHashMap;

use super::activity::Activity;
use super::change::Change;
use super::code::emits_through;
use super::interface::Parameters;
use super::partials::{Partial, partials, smooth_operands};
use super::shadow::{ShadowAccess, Shadows};
use crate::compiler::ir::{Function, Op, Value, Var};
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::tree::{AtomicOp, Primitive, Warp};

pub(super) fn forward<'a>(
    old: &'a Function,
    activity: &'a Activity<'a>,
    block: [u32; 3],
    parameters: &mut Parameters,
) -> Function {
    let mut rewriter = Rewriter::plain(old);
    let shadows = Shadows::declare(&mut rewriter.new, activity, parameters);
    shadows.clear(&mut rewriter.new, block);
    let active_vars = (0..).map(Var).zip(&old.vars).filter(|&(var, _)| activity.of_var(var));
    let vars = active_vars.map(|(var, &ty)| (var, rewriter.new.cleared_var(ty))).collect();
    let mut pass = Forward { rewriter, activity, shadows, tangents: FxHashMap::default(), vars };
    pass.inline(old.body);
    pass.rewriter.new.finish()
}

struct Forward<'a> {
    rewriter: Rewriter<'a>,
    activity: &'a Activity<'a>,
    shadows: Shadows,
    tangents: FxHashMap<Value, Change>,
    /// The tangent of each active variable.
    vars: FxHashMap<Var, Var>,
}

emits_through!(Forward<'_>, rewriter.new);

impl<'a> ShadowAccess<'a> for Forward<'a> {
    fn old(&self) -> &'a Function {
        self.rewriter.old
    }

    fn activity(&self) -> &'a Activity<'a> {
        self.activity
    }

    fn shadows(&self) -> &Shadows {
        &self.shadows
    }

    fn primal(&mut self, old: Value) -> Value {
        self.rewriter.value(old)
    }
}

impl Forward<'_> {
    fn tangent(&mut self, value: Value) -> Value {
        let new = &mut self.rewriter.new;
        match self.tangents.get(&value) {
            Some(tangent) => tangent.resolve(new),
            None => new.constant(0, self.rewriter.old.type_of(value)),
        }
    }

    fn of_result(&mut self, value: Value) -> Option<Change> {
        let old = self.rewriter.old;
        let ty = old.type_of(value);
        let tangent = match old[value].op {
            Op::Get(var) => self.rewriter.new.get(*self.vars.get(&var)?),
            Op::Load { address, .. } => {
                self.with_shadow(address, ty, |new, shadow, _| Some(new.load(shadow, ty)))
            }
            Op::Primitive(shuffle @ Primitive::Warp(Warp::Shuffle(_)), ref operands) => {
                let sent = [self.primal(operands[0]), self.tangent(operands[1]), self.primal(operands[2])];
                self.rewriter.new.primitive(shuffle, &sent, ty)
            }
            ref op => return self.of_arithmetic(value, op),
        };
        Some(Change::of(&mut self.rewriter.new, tangent))
    }

    fn of_arithmetic(&mut self, value: Value, op: &Op) -> Option<Change> {
        let mapped = self.rewriter.mapped(value);
        let result = self.rewriter.value(value);
        let new = &mut self.rewriter.new;
        let ty = new.type_of(result);
        let mut sum = None;
        for (operand, partial) in smooth_operands(op).into_iter().zip(partials(new, &mapped, result)) {
            if let Some(&tangent) = self.tangents.get(&operand) {
                // Any factor may be infinite, as the slope of a maths function is one.
                let is_tested = matches!(partial, Partial::Times(_));
                let tangent = if is_tested { tangent.tested_again(new) } else { tangent };
                let mut term = tangent.through(new, partial, ty);
                // A tangent may have overflowed on its way to a partial of zero, where an adjoint would stop.
                if let Partial::Times(factor) = partial {
                    let is_nonzero = new.is_nonzero(factor);
                    if new.known(is_nonzero) != Some(1) {
                        term = term.through(new, Partial::When(is_nonzero), ty);
                    }
                }
                sum = Change::sum(new, sum, Some(term));
            }
        }
        sum
    }
}

impl<'a> Pass<'a> for Forward<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        let old = self.rewriter.old;
        self.keep(value);
        if let Some((address, content)) = self.activity.write(value) {
            let tangent = self.tangent(content);
            let is_store = matches!(old[value].op, Op::Store { .. });
            self.with_shadow(address, old.type_of(content), |new, shadow, _| {
                match is_store {
                    true => new.store(shadow, tangent),
                    false => _ = new.atomic(AtomicOp::FAdd, shadow, tangent),
                }
                None
            });
        } else if let Op::Set(var, content) = old[value].op
            && let Some(&var) = self.vars.get(&var)
        {
            let tangent = self.tangent(content);
            self.rewriter.new.set(var, tangent);
        } else if self.activity.of_value(value)
            && let Some(tangent) = self.of_result(value)
        {
            self.tangents.insert(value, tangent);
        }
    }
}
