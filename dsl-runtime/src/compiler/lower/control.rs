//! Rust's blocks, `let`, `if`, `match` and loops, in terms of the constructs of `flow`.

use super::value::Val;
use super::{Flow, Local, Lowering};
use crate::compiler::ir::Unroll;
use crate::compiler::layout::{Identity, Layout};
use crate::tree::{Arm, Condition, FactId, LabelId, Node, NodeId, PatternId, UnrollHint};

impl Lowering {
    pub(super) fn control(&mut self, id: NodeId, node: Node) -> Flow<Val> {
        match node {
            Node::Block { statements, tail } => {
                let mark = self.symbols.enter_scope();
                let value = self.block(statements, tail);
                self.symbols.leave_scope(mark);
                value
            }
            Node::Labelled { label, body } => self.scope(|this, target| {
                this.frame_mut().labels[label as usize].break_target = target;
                this.value(body)
            }),
            Node::Let { pattern, ty, value, otherwise } => {
                self.declaration(pattern, ty, value, otherwise)?;
                Ok(self.unit())
            }
            Node::And(left, right) => {
                let left = self.scalar_at(left)?;
                let both = self.both(left, |this| this.scalar_at(right))?;
                Ok(self.truth(both))
            }
            Node::Or(left, right) => {
                let left = self.scalar_at(left)?;
                self.choose(left, |this| Ok(this.boolean(true)), |this| this.value(right))
            }
            Node::If { conditions, then, otherwise } => self.branch(conditions, then, otherwise),
            Node::Match { value, arms } => {
                let place = self.place(value, arms.iter().any(|arm| self.borrows_mutably(arm.pattern)))?;
                self.arms(&place, arms)
            }
            Node::Loop { label, body, unroll } => {
                let inherited = std::mem::replace(&mut self.per_function.unroll, Unroll::Auto);
                self.repeat(unrolling(unroll).unwrap_or(inherited), |this, done| {
                    this.frame_mut().labels[label as usize].break_target = done;
                    this.round(label, body)
                })
            }
            Node::For { label, iterable, driver, unroll, .. } => {
                self.for_loop(id, label, iterable, driver, unroll)
            }
            Node::Break(label, value) => {
                let value = self.value_or_unit(value)?;
                self.leave(self.frame().labels[label as usize].break_target, value)
            }
            Node::Continue(label) => {
                self.leave(self.frame().labels[label as usize].continue_target, self.unit())
            }
            Node::Return(value) => {
                let value = self.value_or_unit(value)?;
                let value = self.returned(value)?;
                self.leave(self.frame().exit, value)
            }
            _ => self.bug("a node is out of place"),
        }
    }

    fn block(&mut self, statements: &[NodeId], tail: Option<NodeId>) -> Flow<Val> {
        for &statement in statements {
            self.statement(statement)?;
        }
        self.value_or_unit(tail)
    }

    fn value_or_unit(&mut self, id: Option<NodeId>) -> Flow<Val> {
        if let Some(id) = id { self.value(id) } else { Ok(self.unit()) }
    }

    fn declaration(
        &mut self,
        pattern: PatternId,
        ty: Option<FactId>,
        value: Option<NodeId>,
        otherwise: Option<NodeId>,
    ) -> Flow<()> {
        let Some(value) = value else {
            let ty = match ty {
                Some(ty) if self.is_variable(pattern) => Some(self.ty(ty)?),
                _ => None,
            };
            for local in self.variables(pattern) {
                self.frame_mut().locals[local as usize] = Local::Pending(ty.clone());
            }
            return Ok(());
        };
        let mut place = self.place(value, self.borrows_mutably(pattern))?;
        if let Some(ty) = ty {
            let ty = self.ty(ty)?;
            place = self.coerce(place, &ty)?;
        }
        if let Some(otherwise) = otherwise {
            let matches = self.test(pattern, &place)?;
            let fails = self.b.not(matches);
            self.when(fails, |this| this.value(otherwise).map(drop))?;
        }
        self.bind(pattern, &place)
    }

    fn branch(&mut self, conditions: &[Condition], then: NodeId, otherwise: Option<NodeId>) -> Flow<Val> {
        match (conditions, otherwise) {
            ([only], _) => self.on(only, &|this| this.value(then), &|this| this.value_or_unit(otherwise)),
            (_, None) => self.on_all(conditions, &|this| this.value(then)),
            (_, Some(otherwise)) if conditions.iter().all(|condition| condition.pattern.is_none()) => {
                let mut all = self.scalar_at(conditions[0].value)?;
                for next in &conditions[1..] {
                    all = self.both(all, |this| this.scalar_at(next.value))?;
                }
                self.choose(all, |this| this.value(then), |this| this.value(otherwise))
            }
            (_, Some(otherwise)) => self.scope(|this, done| {
                this.on_all(conditions, &|this| this.break_with(done, then))?;
                this.value(otherwise)
            }),
        }
    }

    /// Lowers a node, and takes its value to `target`.
    fn break_with(&mut self, target: usize, value: NodeId) -> Flow<Val> {
        let value = self.value(value)?;
        self.leave(target, value)
    }

    /// Branches on one condition. `then` sees what it binds.
    fn on(&mut self, condition: &Condition, then: Branch, otherwise: Branch) -> Flow<Val> {
        let Some(pattern) = condition.pattern else {
            let holds = self.scalar_at(condition.value)?;
            return self.choose(holds, then, otherwise);
        };
        let place = self.place(condition.value, self.borrows_mutably(pattern))?;
        self.on_match(pattern, &place, then, otherwise)
    }

    fn on_match(&mut self, pattern: PatternId, place: &Val, then: Branch, otherwise: Branch) -> Flow<Val> {
        let matches = self.test(pattern, place)?;
        let matched = |this: &mut Self| {
            this.bind(pattern, place)?;
            then(this)
        };
        self.choose(matches, matched, otherwise)
    }

    /// Runs `then`, which gives `()` or diverges, if every condition holds.
    fn on_all(&mut self, conditions: &[Condition], then: Branch) -> Flow<Val> {
        let Some((first, rest)) = conditions.split_first() else { return then(self) };
        self.on(first, &|this| this.on_all(rest, then), &|this| Ok(this.unit()))
    }

    fn arms(&mut self, place: &Val, arms: &[Arm]) -> Flow<Val> {
        match arms {
            // The value's type has no values.
            [] => self.exit(),
            // rustc proved that the arms cover every value. So the last needs no test, and a tag that
            // a race has spoiled still leads to one of them.
            [last] => {
                self.bind(last.pattern, place)?;
                self.on_last_arm(last)
            }
            [arm, rest @ ..] if arm.guard.is_empty() => {
                self.on_match(arm.pattern, place, &|this| this.value(arm.body), &|this| {
                    this.arms(place, rest)
                })
            }
            [arm, rest @ ..] => self.scope(|this, done| {
                let body = |this: &mut Self| this.break_with(done, arm.body);
                this.on_match(arm.pattern, place, &|this| this.on_all(arm.guard, &body), &|this| {
                    Ok(this.unit())
                })?;
                this.arms(place, rest)
            }),
        }
    }

    /// A last arm with a guard is one that rustc knows is never reached.
    fn on_last_arm(&mut self, arm: &Arm) -> Flow<Val> {
        if arm.guard.is_empty() { self.value(arm.body) } else { self.exit() }
    }

    /// One iteration of a loop, which `continue` leaves.
    fn round(&mut self, label: LabelId, body: NodeId) -> Flow<Val> {
        self.scope(|this, next| {
            this.frame_mut().labels[label as usize].continue_target = next;
            this.value(body)
        })
    }

    /// The iterator runs the loop and calls the body, so that a chain of adapters is one plain loop.
    fn for_loop(
        &mut self,
        id: NodeId,
        label: LabelId,
        iterable: NodeId,
        driver: FactId,
        unroll: UnrollHint,
    ) -> Flow<Val> {
        let iterable = self.value(iterable)?;
        let driver = self.callee(driver)?;
        let body = Val::parts(
            Layout::callable(Identity::LoopBody { frame: self.current, node: id }, []),
            Vec::new(),
        );
        // The library's own `for` passes on what the user's asked for.
        self.per_function.unroll = unrolling(unroll).unwrap_or(self.per_function.unroll);
        let result = self.scope(|this, done| {
            this.frame_mut().labels[label as usize].break_target = done;
            this.call_at(id, driver, vec![iterable, body])
        });
        self.per_function.unroll = Unroll::Auto;
        result
    }

    /// Runs the body of the `for` loop at `node` on one item.
    pub(super) fn loop_body(&mut self, frame: usize, node: NodeId, args: Vec<Val>) -> Flow<Val> {
        let caller = std::mem::replace(&mut self.current, frame);
        let unroll = std::mem::replace(&mut self.per_function.unroll, Unroll::Auto);
        let result = self.for_iteration(node, args);
        self.current = caller;
        self.per_function.unroll = unroll;
        result
    }

    fn for_iteration(&mut self, node: NodeId, mut args: Vec<Val>) -> Flow<Val> {
        let Node::For { label, pattern, body, .. } = self.node(node) else {
            return self.bug("a loop's body is called wrongly");
        };
        let Some(item) = args.pop() else { return self.bug("a loop's body is called wrongly") };
        self.bind(pattern, &item)?;
        self.round(label, body)
    }
}

type Branch<'a> = &'a dyn Fn(&mut Lowering) -> Flow<Val>;

fn unrolling(hint: UnrollHint) -> Option<Unroll> {
    match hint {
        UnrollHint::None => None,
        UnrollHint::Full => Some(Unroll::Full),
        UnrollHint::By(count) => Some(Unroll::By(count)),
    }
}
