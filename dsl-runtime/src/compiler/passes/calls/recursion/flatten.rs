//! Copies one function of a cycle into the state machine, cutting it into states at its recursive calls.
//!
//! No value is visible from one state to the next, so each goes through a variable, or through the stack frame if it
//! is live across a recursive call.

use super::frame::{FrameField, is_rematerialised};
use super::machine::{CycleMember, State, StateMachine};
use crate::compiler::abi::site::Site;
use crate::compiler::analysis::LiveRange;
use crate::compiler::ir::{
    Binary, Block, Builder, Compare, FunctionId, Module, Op, Overlay, SiteId, Slot, Type, Value, Var,
};
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::error::{Error, ErrorKind, Result};
use rustc_hash::FxHashMap;

const OVERFLOW: &str = "stack overflow: this call needs more than the stack's {} bytes, which `#[kernel(stack_bytes = ..)]` sets";

/// Appends the states of the function `id` to what `new` builds, and gives that back.
pub(super) fn flatten_member(
    module: &Module,
    id: FunctionId,
    members: &FxHashMap<FunctionId, CycleMember>,
    machine: &mut StateMachine,
    sites: &mut Vec<Site>,
    new: Builder,
) -> Result<Builder> {
    let member = &members[&id];
    machine.locals.release_all();
    let mut flattener = Flattener {
        rewriter: Rewriter::into(&module[id], new),
        machine,
        members,
        member,
        sites,
        exits: FxHashMap::default(),
        vars: FxHashMap::default(),
        slots: FxHashMap::default(),
    };
    flattener.begin(member.start);
    flattener.flatten(module[id].body)?;
    Ok(flattener.rewriter.new)
}

/// What a variable of the machine stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Local {
    Var(Var),
    /// A value that a later state may need.
    Value(Value),
}

struct Flattener<'a, 'b> {
    rewriter: Rewriter<'a>,
    machine: &'b mut StateMachine,
    members: &'b FxHashMap<FunctionId, CycleMember>,
    member: &'b CycleMember,
    sites: &'b mut Vec<Site>,
    /// The state that follows each scope and loop that has been cut up.
    exits: FxHashMap<Block, State>,
    /// What is not live across a recursive call needs no place in the frame.
    vars: FxHashMap<Local, Var>,
    slots: FxHashMap<Slot, Slot>,
}

impl Flattener<'_, '_> {
    fn new_state(&mut self) -> State {
        self.machine.new_state(&mut self.rewriter.new)
    }

    /// Makes a state's block the current one.
    fn begin(&mut self, state: State) {
        self.rewriter.new.block = self.machine.states[state.0 as usize];
    }

    /// Ends the current block, unless it has ended.
    fn jump(&mut self, state: State) {
        let new = &mut self.rewriter.new;
        if !new.function.never_falls_through(new.block) {
            let number = new.constant(state.0.into(), Type::I32);
            new.effect(Op::Set(self.machine.state, number));
            new.effect(Op::Break(self.machine.dispatch));
        }
    }

    fn contains_recursive_call(&self, value: Value) -> bool {
        let LiveRange { start, end } = self.member.liveness.span(value);
        let next = self.member.calls.partition_point(|&call| call < start);
        self.member.calls.get(next).is_some_and(|&call| call <= end)
    }

    /// Appends a block to the current state, and starts new states as its calls need.
    fn flatten(&mut self, block: Block) -> Result<()> {
        let old = self.rewriter.old;
        for &value in &old[block] {
            self.rewriter.new.position = old[value].position;
            if self.contains_recursive_call(value) {
                self.cut_into_states(value)?;
                continue;
            }
            self.instruction(value);
            // An output must follow its instruction at once, so that stays in this state.
            let has_outputs = matches!(old[value].op, Op::Call { .. })
                || matches!(&old[value].op, Op::Assembly(assembly, _) if assembly.outputs.len() != 1);
            if old[value].ty.is_some() && !has_outputs && !is_rematerialised(&old[value].op) {
                self.write(Local::Value(value), self.rewriter.value(value));
            }
        }
        Ok(())
    }

    /// Copies an instruction that is a recursive call or contains one, and goes on in a new state.
    fn cut_into_states(&mut self, value: Value) -> Result<()> {
        let old = self.rewriter.old;
        let after = self.new_state();
        match old[value].op {
            Op::Call { callee, ref arguments, .. } => {
                self.call(callee, arguments, after);
                return Ok(());
            }
            ref op if old.contained(op).is_some() => {
                let message = format!(
                    "{}: cannot compile `{}`: it calls itself within `contain`, to a depth that is not constant",
                    old[value].position, old.name
                );
                return Err(Error::new(ErrorKind::Compile, message));
            }
            Op::If { condition, then, otherwise } => {
                let condition = self.operand(condition);
                let second = self.new_state();
                let stay = self.rewriter.new.new_block();
                let outer = self.rewriter.enter_fresh();
                self.jump(second);
                let leave = self.rewriter.new.leave(outer);
                self.rewriter.new.effect(Op::If { condition, then: stay, otherwise: leave });
                self.flatten(then)?;
                self.jump(after);
                self.begin(second);
                self.flatten(otherwise)?;
                self.jump(after);
            }
            Op::Scope(body) => {
                self.exits.insert(body, after);
                self.flatten(body)?;
                self.jump(after);
            }
            Op::Loop(body, _) => {
                let head = self.new_state();
                self.exits.insert(body, after);
                self.jump(head);
                self.begin(head);
                self.flatten(body)?;
                self.jump(head);
            }
            ref op => {
                return Err(Error::new(
                    ErrorKind::Internal,
                    format!("a bug in Terrane: {op:?} holds a call"),
                ));
            }
        }
        self.begin(after);
        Ok(())
    }

    /// Pushes a frame and goes to the callee. Then starts the state `resume`, which pops the frame.
    fn call(&mut self, callee: FunctionId, arguments: &[Value], resume: State) {
        let arguments: Vec<_> = arguments.iter().map(|&argument| self.operand(argument)).collect();
        let callee = &self.members[&callee];
        let own_bytes = self.machine.frame_bytes(self.member).into();
        let stack_bytes = self.machine.stack_extent.bytes;
        let new = &mut self.rewriter.new;
        let top = new.get(self.machine.top);
        let top = new.binary_with(Binary::Add, top, own_bytes);
        let last_start = new.constant((stack_bytes - self.machine.frame_bytes(callee)).into(), Type::I64);
        let holds = new.compare(Compare::ULe, top, last_start);
        let site = SiteId::add(self.sites, Site::fixed(new.position, OVERFLOW));
        let values = vec![new.constant(stack_bytes.into(), Type::I64)];
        new.effect(Op::Check { holds, site, values });
        new.effect(Op::Set(self.machine.top, top));
        self.machine.enter(new, callee, &arguments, resume);
        new.effect(Op::Break(self.machine.dispatch));

        self.begin(resume);
        let new = &mut self.rewriter.new;
        let top = new.get(self.machine.top);
        let top = new.binary_with(Binary::Sub, top, own_bytes);
        new.effect(Op::Set(self.machine.top, top));
    }

    fn return_with(&mut self, results: &[Value]) {
        for (&var, &result) in self.member.results.iter().zip(results) {
            let result = self.operand(result);
            self.rewriter.new.effect(Op::Set(var, result));
        }
        let new = &mut self.rewriter.new;
        if let Some(address) = self.machine.address(new, self.member, FrameField::ReturnState) {
            let resume = new.value(Op::Load { address, align: 4 }, Type::I32);
            new.effect(Op::Set(self.machine.state, resume));
        }
        new.effect(Op::Break(self.machine.dispatch));
    }

    /// An old value, as the current state can name it.
    fn operand(&mut self, value: Value) -> Value {
        let old = self.rewriter.old;
        let ty = old.type_of(value);
        let is_stored = self.vars.contains_key(&Local::Value(value))
            || self.member.frame.offset(FrameField::Value(value)).is_some();
        match old[value].op {
            Op::SlotAddress(slot) => self.slot_address(slot),
            ref op if is_rematerialised(op) => self.rewriter.new.value(op.clone(), ty),
            _ if is_stored => self.read(Local::Value(value), ty),
            _ => self.rewriter.value(value),
        }
    }

    fn slot_address(&mut self, slot: Slot) -> Value {
        let old = self.rewriter.old;
        let new = &mut self.rewriter.new;
        let Overlay { arena, offset } = old.storage(slot);
        if let Some(&offset) = self.member.frame.slots.get(&slot)
            && let Some(start) = self.machine.address(new, self.member, FrameField::Arena(arena))
        {
            return new.offset(start, offset);
        }
        let own = *self.slots.entry(arena).or_insert_with(|| new.new_slot(old.slots[arena.index()]));
        let start = new.value(Op::SlotAddress(own), Type::Ptr);
        new.offset(start, offset)
    }

    fn address_in_frame(&mut self, local: Local) -> Option<Value> {
        let field = match local {
            Local::Var(var) => FrameField::Var(var),
            Local::Value(value) => FrameField::Value(value),
        };
        self.machine.address(&mut self.rewriter.new, self.member, field)
    }

    fn var(&mut self, local: Local, ty: Type) -> Var {
        *self.vars.entry(local).or_insert_with(|| self.machine.locals.take(&mut self.rewriter.new, ty))
    }

    fn read(&mut self, local: Local, ty: Type) -> Value {
        let op = match self.address_in_frame(local) {
            Some(address) => Op::Load { address, align: ty.bytes() },
            None => Op::Get(self.var(local, ty)),
        };
        self.rewriter.new.value(op, ty)
    }

    fn write(&mut self, local: Local, value: Value) {
        let ty = self.rewriter.new.function.type_of(value);
        let op = match self.address_in_frame(local) {
            Some(address) => Op::Store { address, value, align: ty.bytes() },
            None => Op::Set(self.var(local, ty), value),
        };
        self.rewriter.new.effect(op);
    }
}

impl<'a> Pass<'a> for Flattener<'a, '_> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    /// Copies an instruction that contains no recursive call.
    fn instruction(&mut self, value: Value) {
        let old = self.rewriter.old;
        match old[value].op {
            Op::Argument(index) => self.rewriter.emit(value, Op::Get(self.member.arguments[index as usize])),
            ref op if is_rematerialised(op) => {}
            Op::LifetimeStart(_) => {}
            Op::Output(whole, index)
                if let Op::Call { callee, .. } = old[whole].op
                    && let Some(callee) = self.members.get(&callee) =>
            {
                self.rewriter.emit(value, Op::Get(callee.results[index as usize]));
            }
            Op::Get(var) => {
                let content = self.read(Local::Var(var), old.type_of(value));
                self.rewriter.define(value, content);
            }
            Op::Set(var, content) => {
                let content = self.operand(content);
                self.write(Local::Var(var), content);
            }
            Op::Break(target) if let Some(&after) = self.exits.get(&target) => self.jump(after),
            Op::Return(ref results) => self.return_with(results),
            // The condition of a `contain` must be the very instruction.
            ref op if old.contained(op).is_some() => self.keep(value),
            ref op => {
                let op = op.map_operands(|operand| self.operand(operand));
                self.keep_as(value, op);
            }
        }
    }
}
