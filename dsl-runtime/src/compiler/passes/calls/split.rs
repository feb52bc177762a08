//! Splits a very large function into several, as many of LLVM's passes take more than linear time.
//!
//! A *region* is a run of instructions in one block. It becomes a function that takes the values and variables that
//! are live into it, and returns those that are live out, with a number that says by which `Break` it was left.
//! The instructions run in the same order on the same operands, so nothing changes but speed. This comes after the
//! passes that remove checks, which would learn less across a call.

use super::regions::{self, Interface, weight};
use crate::compiler::analysis::Analyses;
use crate::compiler::ir::{
    Block, Builder, Compare, Function, FunctionId, Module, Op, Role, Slot, Type, Value, Var,
};
use crate::compiler::passes::Processor;
use crate::compiler::passes::cleanup::dead::remove_dead;
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use rustc_hash::FxHashMap;

/// A function of up to the first weight stays whole. A heavier one is split into regions of the second.
const GPU_WEIGHTS: (usize, usize) = (10_000, 2000);
const CPU_WEIGHTS: (usize, usize) = (6000, 1000);

/// For the test mode `split`.
const TINY_WEIGHTS: (usize, usize) = (40, 40);

/// On the CPU, a check in the kernel itself is a way out of the loop over threads, and LLVM compares every two of
/// those. That loop cannot be vectorised anyway, so calls in it cost little.
const THREAD_LOOP_EXIT_WEIGHT: usize = 64;

/// A region that would pass more scalars than this stays where it is.
const MOST_PASSED: usize = 256;

pub(crate) fn split_large_functions(module: &mut Module, processor: Processor, is_eager: bool) {
    let (most_weight, region_weight) = match processor {
        _ if is_eager => TINY_WEIGHTS,
        Processor::Gpu => GPU_WEIGHTS,
        Processor::Cpu => CPU_WEIGHTS,
    };
    for index in 0..module.functions.len() {
        let old = &module.functions[index];
        let mut total = 0;
        let mut uses = vec![0; old.instructions.len()];
        old.walk(old.body, &mut |_, op| {
            total += weight(op);
            op.each_operand(|operand| uses[operand.index()] += 1);
        });
        if processor == Processor::Cpu && old.role == Role::Kernel {
            total += THREAD_LOOP_EXIT_WEIGHT * checks_outside_loops(old, old.body);
        }
        if total <= most_weight {
            continue;
        }
        let mut pass = Splitter {
            rewriter: Rewriter::new(old),
            analyses: &Analyses::of(old),
            uses,
            regions: regions::choose(old, region_weight),
            region: None,
            first_id: module.functions.len(),
            made: Vec::new(),
        };
        pass.inline(old.body);
        let Splitter { rewriter, made, .. } = pass;
        module.functions[index] = rewriter.new.finish();
        remove_dead(&mut module.functions[index], false);
        module.functions.extend(made);
    }
}

/// Whether a function is so large that LLVM would take long to optimise it whole.
pub(crate) fn is_too_large_for_cpu(function: &Function) -> bool {
    let mut total = 0;
    function.walk(function.body, &mut |_, op| total += weight(op));
    total + THREAD_LOOP_EXIT_WEIGHT * checks_outside_loops(function, function.body) > CPU_WEIGHTS.0
}

fn checks_outside_loops(function: &Function, block: Block) -> usize {
    let mut count = 0;
    for &value in &function[block] {
        match &function[value].op {
            Op::Check { .. } => count += 1,
            Op::Loop(..) => {}
            op => op.each_block(|inner| count += checks_outside_loops(function, inner)),
        }
    }
    count
}

struct Splitter<'a> {
    rewriter: Rewriter<'a>,
    analyses: &'a Analyses<'a>,
    uses: Vec<u32>,
    regions: FxHashMap<Value, usize>,
    /// The region that is being written. Outside all of them, variables and slots keep their numbers.
    region: Option<Region>,
    /// The new functions, and the number that the first will have.
    made: Vec<Function>,
    first_id: usize,
}

struct Region {
    inputs: FxHashMap<Value, Value>,
    vars: FxHashMap<Var, Var>,
    slots: FxHashMap<Slot, Slot>,
    exits: Vec<Block>,
    /// Holds zero if the region ran to its end, and else one more than an index into `exits`.
    exit_taken: Var,
    scope: Block,
}

impl Splitter<'_> {
    fn operand(&mut self, value: Value) -> Value {
        let old = self.rewriter.old;
        let op = match (&old[value].op, &self.region) {
            (_, Some(region)) if let Some(&input) = region.inputs.get(&value) => return input,
            (Op::SlotAddress(slot), Some(region)) => Op::SlotAddress(region.slots[slot]),
            (op, _) if op.is_leaf() => op.clone(),
            _ => return self.rewriter.value(value),
        };
        self.rewriter.new.value(op, old.type_of(value))
    }

    fn var(&mut self, var: Var) -> Var {
        let Some(region) = &mut self.region else { return var };
        *region
            .vars
            .entry(var)
            .or_insert_with(|| self.rewriter.new.new_var(self.rewriter.old.vars[var.index()]))
    }

    fn get(&mut self, var: Var) -> Value {
        let var = self.var(var);
        self.rewriter.new.get(var)
    }

    fn set(&mut self, var: Var, content: Value) {
        let var = self.var(var);
        self.rewriter.new.effect(Op::Set(var, content));
    }

    fn leave(&mut self, target: Block) {
        let exit = self
            .region
            .as_ref()
            .and_then(|region| Some((region, region.exits.iter().position(|&it| it == target)?)));
        let Some((region, index)) = exit else {
            return self.rewriter.new.effect(Op::Break(self.rewriter.target(target)));
        };
        let number = self.rewriter.new.constant(index as u128 + 1, Type::I32);
        self.rewriter.new.effect(Op::Set(region.exit_taken, number));
        self.rewriter.new.effect(Op::Break(region.scope));
    }

    /// Writes a call in place of a region.
    fn call(&mut self, instructions: &[Value], interface: &Interface) {
        let mut arguments: Vec<_> = interface.values_in.iter().map(|&value| self.operand(value)).collect();
        arguments.extend(interface.vars_in.iter().map(|&var| self.get(var)));
        let types = arguments.iter().map(|&argument| self.rewriter.new.function.type_of(argument)).collect();
        let function = self.outline(instructions, interface, types);
        let callee = FunctionId((self.first_id + self.made.len()) as u32);
        let results = self.rewriter.new.call(callee, arguments, &function.results);
        self.made.push(function);

        let (values, rest) = results.split_at(interface.values_out.len());
        for (&old, &new) in interface.values_out.iter().zip(values) {
            self.rewriter.define(old, new);
        }
        for (&var, &content) in interface.vars_out.iter().zip(rest) {
            self.set(var, content);
        }
        for (number, &target) in (1..).zip(&interface.exits) {
            let number = self.rewriter.new.constant(number, Type::I32);
            let condition = self.rewriter.new.compare(Compare::Eq, rest[rest.len() - 1], number);
            let otherwise = self.rewriter.new.new_block();
            let outer = self.rewriter.enter_fresh();
            self.leave(target);
            let then = self.rewriter.new.leave(outer);
            self.rewriter.new.effect(Op::If { condition, then, otherwise });
        }
    }

    fn outline(&mut self, instructions: &[Value], interface: &Interface, arguments: Vec<Type>) -> Function {
        let old = self.rewriter.old;
        let role = if old.role == Role::Kernel { Role::Callee } else { old.role };
        let function =
            Function { arguments: arguments.clone(), ..Function::new("part", role, old.globals.clone()) };
        let mut new = Builder::within(function, old[instructions[0]].position).numbered();
        let arguments: Vec<_> =
            (0..).zip(arguments).map(|(index, ty)| new.value(Op::Argument(index), ty)).collect();
        let (values, contents) = arguments.split_at(interface.values_in.len());
        let exit_taken = new.new_var(Type::I32);
        let zero = new.constant(0, Type::I32);
        new.effect(Op::Set(exit_taken, zero));
        let scope = new.new_block();
        let region = Region {
            inputs: interface.values_in.iter().copied().zip(values.iter().copied()).collect(),
            vars: FxHashMap::default(),
            slots: interface
                .own_slots
                .iter()
                .map(|&slot| (slot, new.new_slot(old.slots[slot.index()])))
                .collect(),
            exits: interface.exits.clone(),
            exit_taken,
            scope,
        };
        let outer_builder = std::mem::replace(&mut self.rewriter.new, new);
        let outer_region = self.region.replace(region);

        for (&var, &content) in interface.vars_in.iter().zip(contents) {
            self.set(var, content);
        }
        let body = std::mem::replace(&mut self.rewriter.new.block, scope);
        self.sequence(instructions);
        let mut outputs = Vec::new();
        for &value in &interface.values_out {
            let content = self.operand(value);
            outputs.push(self.rewriter.new.new_var(old.type_of(value)));
            self.rewriter.new.effect(Op::Set(outputs[outputs.len() - 1], content));
        }
        self.rewriter.new.leave(body);
        self.rewriter.new.effect(Op::Scope(scope));
        outputs.extend(interface.vars_out.iter().map(|&var| self.var(var)));
        outputs.extend((!interface.exits.is_empty()).then_some(exit_taken));

        self.region = outer_region;
        let mut new = std::mem::replace(&mut self.rewriter.new, outer_builder);
        new.function.results = outputs.iter().map(|var| new.function.vars[var.index()]).collect();
        let results = outputs.into_iter().map(|var| new.get(var)).collect();
        new.effect(Op::Return(results));
        new.finish()
    }

    fn sequence(&mut self, mut instructions: &[Value]) {
        while let Some(&first) = instructions.first() {
            self.rewriter.new.position = self.rewriter.old[first].position;
            if let Some(count) = self.regions.remove(&first) {
                let (region, rest) = instructions.split_at(count);
                let interface = Interface::of(self.analyses, &self.uses, region);
                if interface.width() <= MOST_PASSED {
                    self.call(region, &interface);
                    instructions = rest;
                    continue;
                }
            }
            self.instruction(first);
            instructions = &instructions[1..];
        }
    }
}

impl<'a> Pass<'a> for Splitter<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn inline(&mut self, block: Block) {
        let old = self.rewriter.old;
        self.sequence(&old[block]);
    }

    fn instruction(&mut self, value: Value) {
        let old = self.rewriter.old;
        match old[value].op {
            // Each is written where it is used.
            ref op if op.is_leaf() => {}
            Op::Get(var) => {
                let content = self.get(var);
                self.rewriter.define(value, content);
            }
            Op::Set(var, content) => {
                let content = self.operand(content);
                self.set(var, content);
            }
            Op::Break(target) => self.leave(target),
            ref op => {
                let op = op.map_operands(|operand| self.operand(operand));
                self.keep_as(value, op);
            }
        }
    }
}
