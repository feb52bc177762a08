//! Turns recursion into a loop with a stack of its own.
//!
//! A GPU's own stack has one size for the whole context, and overflowing it ends the context. So the functions of
//! a cycle of calls become one state machine, whose stack is an ordinary slot. Running out of it is then an ordinary
//! check, at the same depth on every device, and no later pass need know of recursion.
//!
//! ```text
//! loop { if state == 0 { return } else if state == 1 { .. } else .. }
//! ```
//!
//! Only the constructs that hold a recursive call are cut into states. A call pushes a [`Frame`] and goes to the
//! callee's first state; a return goes to the state that the frame names.

use super::frame::{Field, Frame, is_repeated_at_uses};
use crate::compiler::abi::site::Site;
use crate::compiler::analysis::{Analyses, LiveRange, Liveness, Point, call_graph};
use crate::compiler::ir::{
    Binary, Block, Builder, Compare, Extent, Function, FunctionId, Module, Op, Overlay, SiteId, Slot, Type,
    Unroll, Value, Var,
};
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::error::{Error, ErrorKind, Result};
use rustc_hash::FxHashMap;

/// Unless the kernel says otherwise, a stack holds this many of its largest frame, within these limits.
const DEFAULT_FRAMES: u64 = 32;
const LEAST_DEFAULT_BYTES: u64 = 16 << 10;
const MOST_DEFAULT_BYTES: u64 = 256 << 10;

const OVERFLOW: &str = "stack overflow: this call needs more than the stack's {} bytes, which `#[kernel(stack_bytes = ..)]` sets";

/// The state after the outermost call has returned.
const FINISHED: State = State(0);

#[derive(Clone, Copy)]
struct State(u32);

/// Returns whether there was any.
pub(crate) fn remove_recursion(module: &mut Module) -> Result<bool> {
    let mut is_any = false;
    for cycle in call_graph::components(module) {
        if !call_graph::callees(&module[cycle[0]]).iter().any(|callee| cycle.contains(callee)) {
            continue;
        }
        is_any = true;
        let others = (0..).zip(&module.functions).filter(|&(id, _)| !cycle.contains(&FunctionId(id)));
        let called: Vec<_> = others.flat_map(|(_, function)| call_graph::callees(function)).collect();
        let mut sites = std::mem::take(&mut module.sites);
        let mut machines = Vec::new();
        for &entry in cycle.iter().filter(|id| called.contains(id)) {
            machines.push((entry, state_machine(module, &cycle, entry, &mut sites)?));
        }
        module.sites = sites;
        for (entry, machine) in machines {
            module[entry] = machine;
        }
    }
    Ok(is_any)
}

/// One function of a cycle.
struct Member {
    liveness: Liveness,
    /// The points of its calls within the cycle.
    calls: Vec<Point>,
    frame: Frame,
    start: State,
    /// These hold what is passed, for the moment of a call or a return.
    arguments: Vec<Var>,
    results: Vec<Var>,
}

struct Machine {
    /// The code of each state.
    states: Vec<Block>,
    state: Var,
    /// The scope whose end leads to the next state.
    dispatch: Block,
    stack: Slot,
    stack_extent: Extent,
    /// The offset of the current frame in the stack.
    top: Var,
}

impl Machine {
    fn new_state(&mut self, new: &mut Builder) -> State {
        self.states.push(new.new_block());
        State(self.states.len() as u32 - 1)
    }

    fn frame_bytes(&self, member: &Member) -> u64 {
        member.frame.extent.bytes.checked_next_multiple_of(self.stack_extent.align).unwrap_or(u64::MAX)
    }

    /// The address of a field of the current frame, if it has that.
    fn address(&self, new: &mut Builder, member: &Member, field: Field) -> Option<Value> {
        let offset = member.frame.offset(field)?;
        let base = new.value(Op::SlotAddress(self.stack), Type::Ptr);
        let index = new.get(self.top);
        let frame = new.value(Op::Offset { base, index, stride: 1 }, Type::Ptr);
        Some(new.offset(frame, offset))
    }

    /// Fills in what a new frame starts with, and chooses the callee's first state.
    fn enter(&self, new: &mut Builder, callee: &Member, arguments: &[Value], resume: State) {
        let value = new.constant(resume.0.into(), Type::I32);
        if let Some(address) = self.address(new, callee, Field::ReturnState) {
            new.effect(Op::Store { address, value, align: 4 });
        }
        for (&var, &argument) in callee.arguments.iter().zip(arguments) {
            new.effect(Op::Set(var, argument));
        }
        let start = new.constant(callee.start.0.into(), Type::I32);
        new.effect(Op::Set(self.state, start));
    }

    /// A block that runs the one of some states which `current` names, by binary search.
    fn select(&self, new: &mut Builder, current: Value, states: std::ops::Range<usize>) -> Block {
        if states.len() == 1 {
            return self.states[states.start];
        }
        let middle = states.start.midpoint(states.end);
        let then = self.select(new, current, states.start..middle);
        let otherwise = self.select(new, current, middle..states.end);
        new.block = new.new_block();
        let limit = new.constant(middle as u128, Type::I32);
        let condition = new.compare(Compare::ULt, current, limit);
        new.effect(Op::If { condition, then, otherwise });
        new.block
    }
}

/// A function with the signature of `entry` that does all that a call of it does.
fn state_machine(
    module: &Module,
    cycle: &[FunctionId],
    entry: FunctionId,
    sites: &mut Vec<Site>,
) -> Result<Function> {
    let old = &module[entry];
    let position = old.instructions[0].position;
    let signature = Function {
        arguments: old.arguments.clone(),
        results: old.results.clone(),
        ..Function::new(&old.name, old.role, old.globals.clone())
    };
    let mut new = Builder::within(signature, position);
    let mut states = vec![new.new_block()];
    let mut members = FxHashMap::default();
    for &id in cycle {
        members.insert(id, survey(&module[id], cycle, &mut new, State(states.len() as u32)));
        states.push(new.new_block());
    }
    let stack_extent = stack_extent(members.values(), module.demands.bounds.stack_bytes);
    let mut machine = Machine {
        states,
        state: new.new_var(Type::I32),
        dispatch: new.new_block(),
        stack: new.new_slot(stack_extent),
        stack_extent,
        top: new.new_var(Type::I64),
    };
    for &id in cycle {
        let mut flattener = Flattener {
            rewriter: Rewriter::into(&module[id], new),
            machine: &mut machine,
            members: &members,
            member: &members[&id],
            sites,
            exits: FxHashMap::default(),
            vars: FxHashMap::default(),
            slots: FxHashMap::default(),
        };
        flattener.begin(members[&id].start);
        flattener.flatten(module[id].body)?;
        new = flattener.rewriter.new;
    }
    new.position = position;
    write_loop(&mut new, &machine, &members[&entry]);
    Ok(new.function)
}

fn survey(function: &Function, cycle: &[FunctionId], new: &mut Builder, start: State) -> Member {
    let analyses = Analyses::of(function);
    let mut calls = Vec::new();
    function.walk(function.body, &mut |value, op| {
        if matches!(op, Op::Call { callee, .. } if cycle.contains(callee)) {
            calls.push(analyses.liveness.span(value).start);
        }
    });
    Member {
        frame: Frame::of(&analyses, &calls),
        liveness: analyses.liveness,
        calls,
        start,
        arguments: function.arguments.iter().map(|&ty| new.new_var(ty)).collect(),
        results: function.results.iter().map(|&ty| new.new_var(ty)).collect(),
    }
}

fn stack_extent<'a>(members: impl Iterator<Item = &'a Member> + Clone, wanted: Option<usize>) -> Extent {
    let align = members.clone().map(|member| member.frame.extent.align).fold(1, u64::max);
    let largest = members.map(|member| member.frame.extent.bytes).fold(0, u64::max);
    let largest = largest.checked_next_multiple_of(align).unwrap_or(u64::MAX);
    let default = largest.saturating_mul(DEFAULT_FRAMES).clamp(LEAST_DEFAULT_BYTES, MOST_DEFAULT_BYTES);
    Extent { bytes: wanted.map_or(default, |bytes| bytes as u64).max(largest), align }
}

/// Writes the function's body around its states.
fn write_loop(new: &mut Builder, machine: &Machine, entry: &Member) {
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
    let search = machine.select(new, current, 0..machine.states.len());
    new.function[machine.dispatch] = std::mem::take(&mut new.function[search]);
}

/// What a variable of the machine stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Held {
    Var(Var),
    /// A value that a later state may need.
    Value(Value),
}

/// Copies one member into the machine.
struct Flattener<'a, 'b> {
    rewriter: Rewriter<'a>,
    machine: &'b mut Machine,
    members: &'b FxHashMap<FunctionId, Member>,
    member: &'b Member,
    sites: &'b mut Vec<Site>,
    /// The state that follows each scope and loop that has been cut up.
    exits: FxHashMap<Block, State>,
    /// What is not live across a recursive call needs no place in the frame.
    vars: FxHashMap<Held, Var>,
    slots: FxHashMap<Slot, Slot>,
}

impl Flattener<'_, '_> {
    fn new_state(&mut self) -> State {
        self.machine.new_state(&mut self.rewriter.new)
    }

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

    fn recurses(&self, value: Value) -> bool {
        let LiveRange { start, end } = self.member.liveness.span(value);
        let next = self.member.calls.partition_point(|&call| call < start);
        self.member.calls.get(next).is_some_and(|&call| call <= end)
    }

    /// Appends a block to the current state, and starts new states as its calls need.
    fn flatten(&mut self, block: Block) -> Result<()> {
        let old = self.rewriter.old;
        for &value in &old[block] {
            self.rewriter.new.position = old[value].position;
            if self.recurses(value) {
                self.cut(value)?;
                continue;
            }
            self.instruction(value);
            // An output must follow its instruction at once, so the whole stays in this state.
            let is_whole = matches!(old[value].op, Op::Call { .. })
                || matches!(&old[value].op, Op::Assembly(assembly, _) if assembly.outputs.len() != 1);
            if old[value].ty.is_some() && !is_whole && !is_repeated_at_uses(&old[value].op) {
                self.write(Held::Value(value), self.rewriter.value(value));
            }
        }
        Ok(())
    }

    fn cut(&mut self, value: Value) -> Result<()> {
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
        if let Some(address) = self.machine.address(new, self.member, Field::ReturnState) {
            let resume = new.value(Op::Load { address, align: 4 }, Type::I32);
            new.effect(Op::Set(self.machine.state, resume));
        }
        new.effect(Op::Break(self.machine.dispatch));
    }

    /// An old value, as the current state can name it.
    fn operand(&mut self, value: Value) -> Value {
        let old = self.rewriter.old;
        let ty = old.type_of(value);
        let is_held = self.vars.contains_key(&Held::Value(value))
            || self.member.frame.offset(Field::Value(value)).is_some();
        match old[value].op {
            Op::SlotAddress(slot) => self.slot_address(slot),
            ref op if is_repeated_at_uses(op) => self.rewriter.new.value(op.clone(), ty),
            _ if is_held => self.read(Held::Value(value), ty),
            _ => self.rewriter.value(value),
        }
    }

    fn slot_address(&mut self, slot: Slot) -> Value {
        let old = self.rewriter.old;
        let new = &mut self.rewriter.new;
        let Overlay { arena, offset } = old.storage(slot);
        let start = self.machine.address(new, self.member, Field::Arena(arena)).unwrap_or_else(|| {
            let own = *self.slots.entry(arena).or_insert_with(|| new.new_slot(old.slots[arena.index()]));
            new.value(Op::SlotAddress(own), Type::Ptr)
        });
        new.offset(start, offset)
    }

    fn address_in_frame(&mut self, held: Held) -> Option<Value> {
        let field = match held {
            Held::Var(var) => Field::Var(var),
            Held::Value(value) => Field::Value(value),
        };
        self.machine.address(&mut self.rewriter.new, self.member, field)
    }

    fn var(&mut self, held: Held, ty: Type) -> Var {
        *self.vars.entry(held).or_insert_with(|| self.rewriter.new.new_var(ty))
    }

    fn read(&mut self, held: Held, ty: Type) -> Value {
        let op = match self.address_in_frame(held) {
            Some(address) => Op::Load { address, align: ty.bytes() },
            None => Op::Get(self.var(held, ty)),
        };
        self.rewriter.new.value(op, ty)
    }

    fn write(&mut self, held: Held, value: Value) {
        let ty = self.rewriter.new.function.type_of(value);
        let op = match self.address_in_frame(held) {
            Some(address) => Op::Store { address, value, align: ty.bytes() },
            None => Op::Set(self.var(held, ty), value),
        };
        self.rewriter.new.effect(op);
    }
}

impl<'a> Pass<'a> for Flattener<'a, '_> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    /// Copies an instruction that holds no recursive call.
    fn instruction(&mut self, value: Value) {
        let old = self.rewriter.old;
        match old[value].op {
            Op::Argument(index) => self.rewriter.emit(value, Op::Get(self.member.arguments[index as usize])),
            ref op if is_repeated_at_uses(op) => {}
            Op::Output(whole, index)
                if let Op::Call { callee, .. } = old[whole].op
                    && let Some(callee) = self.members.get(&callee) =>
            {
                self.rewriter.emit(value, Op::Get(callee.results[index as usize]));
            }
            Op::Get(var) => {
                let content = self.read(Held::Var(var), old.type_of(value));
                self.rewriter.define(value, content);
            }
            Op::Set(var, content) => {
                let content = self.operand(content);
                self.write(Held::Var(var), content);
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
