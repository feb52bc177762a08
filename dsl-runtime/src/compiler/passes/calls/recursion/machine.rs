//! The state machine that replaces a cycle of calls: its states, its stack, and the loop that runs them.

use super::frame::{FrameField, StackFrame};
use crate::compiler::analysis::{Liveness, Point};
use crate::compiler::ir::{Block, Builder, Compare, Extent, Op, Slot, Type, Unroll, Value, Var};
use rustc_hash::FxHashMap;

/// The state after the outermost call has returned.
const FINISHED: State = State(0);

#[derive(Clone, Copy)]
pub(super) struct State(pub u32);

/// One function of a cycle.
pub(super) struct CycleMember {
    pub liveness: Liveness,
    /// The points of its calls within the cycle.
    pub calls: Vec<Point>,
    pub frame: StackFrame,
    pub start: State,
    /// These hold what is passed, for the moment of a call or a return.
    pub arguments: Vec<Var>,
    pub results: Vec<Var>,
}

pub(super) struct StateMachine {
    /// The code of each state.
    pub states: Vec<Block>,
    /// The number of the state that runs next.
    pub state: Var,
    /// The scope whose end leads to the next state.
    pub dispatch: Block,
    pub stack: Slot,
    pub stack_extent: Extent,
    /// The offset of the current frame in the stack.
    pub top: Var,
    /// For what the members keep between their recursive calls.
    pub locals: VarPool,
}

/// Variables that the members of a cycle use in turn. Each is live round the machine's loop, so they must be few.
#[derive(Default)]
pub(super) struct VarPool {
    /// For each type, its variables and how many of them are taken.
    vars: FxHashMap<Type, (Vec<Var>, usize)>,
}

impl VarPool {
    pub fn take(&mut self, new: &mut Builder, ty: Type) -> Var {
        let (vars, taken) = self.vars.entry(ty).or_default();
        if *taken == vars.len() {
            vars.push(new.new_var(ty));
        }
        *taken += 1;
        vars[*taken - 1]
    }

    pub fn release_all(&mut self) {
        self.vars.values_mut().for_each(|(_, taken)| *taken = 0);
    }

    /// A variable for each of some types, in place of all that were taken before.
    pub fn take_anew(&mut self, new: &mut Builder, types: &[Type]) -> Vec<Var> {
        self.release_all();
        types.iter().map(|&ty| self.take(new, ty)).collect()
    }
}

impl StateMachine {
    pub fn new_state(&mut self, new: &mut Builder) -> State {
        self.states.push(new.new_block());
        State(self.states.len() as u32 - 1)
    }

    pub fn frame_bytes(&self, member: &CycleMember) -> u64 {
        member.frame.extent.bytes.checked_next_multiple_of(self.stack_extent.align).unwrap_or(u64::MAX)
    }

    /// The address of a field of the current frame, if it has that.
    pub fn address(&self, new: &mut Builder, member: &CycleMember, field: FrameField) -> Option<Value> {
        let offset = member.frame.offset(field)?;
        let base = new.value(Op::SlotAddress(self.stack), Type::Ptr);
        let index = new.get(self.top);
        let frame = new.value(Op::Offset { base, index, stride: 1 }, Type::Ptr);
        Some(new.offset(frame, offset))
    }

    /// Fills in what a new frame starts with, and chooses the callee's first state.
    pub fn enter(&self, new: &mut Builder, callee: &CycleMember, arguments: &[Value], resume: State) {
        let value = new.constant(resume.0.into(), Type::I32);
        if let Some(address) = self.address(new, callee, FrameField::ReturnState) {
            new.effect(Op::Store { address, value, align: 4 });
        }
        for (&var, &argument) in callee.arguments.iter().zip(arguments) {
            new.effect(Op::Set(var, argument));
        }
        let start = new.constant(callee.start.0.into(), Type::I32);
        new.effect(Op::Set(self.state, start));
    }

    /// A block that runs the one of some states which `current` names, by binary search.
    fn dispatch_tree(&self, new: &mut Builder, current: Value, states: std::ops::Range<usize>) -> Block {
        if states.len() == 1 {
            return self.states[states.start];
        }
        let middle = states.start.midpoint(states.end);
        let then = self.dispatch_tree(new, current, states.start..middle);
        let otherwise = self.dispatch_tree(new, current, middle..states.end);
        new.block = new.new_block();
        let limit = new.constant(middle as u128, Type::I32);
        let condition = new.compare(Compare::ULt, current, limit);
        new.effect(Op::If { condition, then, otherwise });
        new.block
    }
}

/// Writes the function's body around its states.
pub(super) fn write_loop(new: &mut Builder, machine: &StateMachine, entry: &CycleMember) {
    let round = new.new_block();
    new.block = new.function.body;
    let zero = new.constant(0, Type::I64);
    new.effect(Op::Set(machine.top, zero));
    let types = new.function.arguments.clone();
    let arguments: Vec<_> = (0..).zip(types).map(|(index, ty)| new.value(Op::Argument(index), ty)).collect();
    machine.enter(new, entry, &arguments, FINISHED);
    new.effect(Op::Loop(round, Unroll::By(1)));
    let results = entry.results.iter().map(|&var| new.get(var)).collect();
    new.effect(Op::Return(results));

    new.block = machine.states[FINISHED.0 as usize];
    new.effect(Op::Break(round));

    new.block = round;
    let current = new.get(machine.state);
    new.effect(Op::Scope(machine.dispatch));
    let search = machine.dispatch_tree(new, current, 0..machine.states.len());
    new.function[machine.dispatch] = std::mem::take(&mut new.function[search]);
}
