//! Writes the functions of a program as IR, statement for statement.
//!
//! A function is inlined, so that what it gets by address can stay in registers, until its copies have grown too large.

use rustc_hash::FxHashMap;
use terrane_ir::program::{self, Instruction, Opcode, Operand, Statement};

use super::super::call::Callable;
use super::super::outline::Purpose;
use super::super::value::RustValue;
use super::super::{Flow, Lowering, Outlining, Stop};
use super::Loaded;
use crate::compiler::abi::site::intern;
use crate::compiler::ir::{Block, Function, FunctionId, Op, Role, Type, Unroll, Value, Var};
use crate::stack;
use crate::tree::Position;

/// The instructions that the second and later copies of one function may add up to.
const MOST_REPEATED: usize = 8_000;

/// One copy of a function.
struct Activation<'a> {
    loaded: &'a Loaded,
    function: &'a program::Function,
    values: Vec<Value>,
    variables: Vec<Var>,
    slots: Vec<Value>,
    labels: FxHashMap<u32, Block>,
    /// That of the call.
    position: Position,
}

impl Lowering {
    /// Gives the function's results.
    pub(super) fn included_function(
        &mut self,
        loaded: &Loaded,
        number: u32,
        arguments: Vec<Value>,
    ) -> Flow<Vec<Value>> {
        let function = &loaded.program.functions[number as usize];
        let key = (loaded.function.address(), number);
        let repeated = self.included.repeated.get(&key).copied();
        let most = if self.options.outlining == Outlining::Eagerly { 0 } else { MOST_REPEATED };
        if function.is_recursive || repeated.is_some_and(|repeated| repeated >= most) {
            let callee = self.outline_included(loaded, number)?;
            let results: Vec<_> =
                function.results.iter().map(|&result| function.variables[result as usize]).collect();
            return Ok(self.builder.call(callee, arguments, &results));
        }
        let before = self.builder.function.instructions.len();
        let results = self.write_included(loaded, function, &arguments);
        let size = self.builder.function.instructions.len() - before;
        self.included.repeated.insert(key, repeated.map_or(0, |repeated| repeated + size));
        results
    }

    fn outline_included(&mut self, loaded: &Loaded, number: u32) -> Flow<FunctionId> {
        let role = if self.is_contained { Role::ContainedCallee } else { Role::Callee };
        let key = ((loaded.function.address(), number), role);
        if let Some(&known) = self.included.called.get(&key) {
            return Ok(known);
        }
        let function = &loaded.program.functions[number as usize];
        let mut declared = Function::new(&function.name, role, Default::default());
        declared.arguments =
            function.arguments.iter().map(|&value| function.values[value as usize]).collect();
        declared.results =
            function.results.iter().map(|&result| function.variables[result as usize]).collect();
        self.callees.functions.push(declared.clone());
        let id = FunctionId(self.callees.functions.len() as u32);
        self.included.called.insert(key, id);

        let caller = self.enter_callee(id, declared, Purpose::Recursion(intern(&function.name)));
        let arguments = self.receive_arguments();
        let results = match self.write_included(loaded, function, &arguments) {
            Ok(results) => {
                self.builder.effect(Op::Return(results));
                Ok(())
            }
            Err(Stop::Diverged) => Ok(()),
            Err(stop) => Err(stop),
        };
        self.finish_function();
        self.callees.functions[id.index() - 1] = self.resume_caller(caller);
        if results.is_err() {
            self.included.called.remove(&key);
        }
        results.map(|()| id)
    }

    fn write_included(
        &mut self,
        loaded: &Loaded,
        function: &program::Function,
        arguments: &[Value],
    ) -> Flow<Vec<Value>> {
        let mut activation = Activation {
            loaded,
            function,
            values: vec![Value(u32::MAX); function.values.len()],
            variables: function.variables.iter().map(|&ty| self.builder.new_var(ty)).collect(),
            slots: function.slots.iter().map(|slot| self.new_slot(slot.bytes, slot.align).pointer).collect(),
            labels: FxHashMap::default(),
            position: self.builder.position,
        };
        activation.define(&function.arguments, arguments);
        let outcome = stack::with_room(|| self.included_list(&mut activation, &function.body));
        self.builder.position = activation.position;
        outcome?;
        Ok(function
            .results
            .iter()
            .map(|&result| self.builder.get(activation.variables[result as usize]))
            .collect())
    }

    fn included_list(&mut self, activation: &mut Activation, list: &[Statement]) -> Flow<()> {
        list.iter().try_for_each(|statement| self.included_statement(activation, statement))
    }

    fn included_block(&mut self, activation: &mut Activation, block: Block, list: &[Statement]) -> Flow<()> {
        let outer = std::mem::replace(&mut self.builder.block, block);
        let outcome = self.included_list(activation, list);
        self.builder.block = outer;
        if matches!(outcome, Err(Stop::Diverged)) { Ok(()) } else { outcome }
    }

    fn included_statement(&mut self, activation: &mut Activation, statement: &Statement) -> Flow<()> {
        self.count_step()?;
        match statement {
            Statement::Instruction(instruction) => return self.included_instruction(activation, instruction),
            &Statement::Set(variable, operand) => {
                let value = self.included_operand(activation, operand);
                self.builder.effect(Op::Set(activation.variables[variable as usize], value));
            }
            Statement::If(condition, first, second) => {
                let condition = self.included_operand(activation, *condition);
                if let Some(holds) = self.builder.known(condition) {
                    return self.included_list(activation, if holds != 0 { first } else { second });
                }
                let then = self.builder.new_block();
                let otherwise = self.builder.new_block();
                self.builder.effect(Op::If { condition, then, otherwise });
                self.included_block(activation, then, first)?;
                self.included_block(activation, otherwise, second)?;
            }
            Statement::Scope(label, body) | Statement::Loop(label, body) => {
                let block = self.builder.new_block();
                let is_loop = matches!(statement, Statement::Loop(..));
                self.inlining.loops += usize::from(is_loop);
                self.builder.effect(if is_loop { Op::Loop(block, Unroll::Auto) } else { Op::Scope(block) });
                activation.labels.insert(*label, block);
                self.included_block(activation, block, body)?;
            }
            Statement::Break(label) => {
                self.builder.effect(Op::Break(activation.labels[label]));
                return Err(Stop::Diverged);
            }
            Statement::Exit => return self.exit(),
        }
        Ok(())
    }

    fn included_operand(&mut self, activation: &Activation, operand: Operand) -> Value {
        match operand {
            Operand::Value(value) => activation.values[value as usize],
            Operand::Variable(variable) => self.builder.get(activation.variables[variable as usize]),
            Operand::Const(ty, bits) => self.builder.constant(bits, ty),
            Operand::Slot(slot, offset) => self.builder.offset(activation.slots[slot as usize], offset),
            Operand::Global(constant, offset) => {
                let start = Op::ConstantAddress(activation.loaded.constants[constant as usize]);
                let start = self.builder.value(start, Type::Ptr);
                self.builder.offset(start, offset)
            }
        }
    }

    fn included_instruction(&mut self, activation: &mut Activation, instruction: &Instruction) -> Flow<()> {
        let Instruction { opcode, results, position, .. } = instruction;
        self.builder.position = position.map_or(activation.position, |at| Position {
            file: activation.loaded.files[at.file as usize],
            line: at.line,
            column: at.column,
        });
        let operands: Vec<_> =
            instruction.operands.iter().map(|&it| self.included_operand(activation, it)).collect();
        let op = match (opcode, &operands[..]) {
            (Opcode::Identity, _) => {
                activation.define(results, &operands);
                return Ok(());
            }
            (&Opcode::Call(callee), _) => {
                let values = self.included_function(activation.loaded, callee, operands)?;
                activation.define(results, &values);
                return Ok(());
            }
            (&Opcode::Helper(helper), _) => {
                let values = self.call_helper(activation.loaded, helper, &operands)?;
                activation.define(results, &values);
                return Ok(());
            }
            (Opcode::Check(template), [holds, values @ ..]) => {
                return self.check(*holds, intern(template), values.to_vec());
            }
            (&Opcode::Binary(op), &[a, b]) => Op::Binary(op, a, b),
            (Opcode::FNeg, &[a]) => Op::FNeg(a),
            (&Opcode::Compare(op), &[a, b]) => Op::Compare(op, a, b),
            (&Opcode::Overflows(op), &[a, b]) => Op::Overflows(op, a, b),
            (&Opcode::Cast(cast), &[a]) => Op::Cast(cast, a),
            (Opcode::Select, &[condition, then, otherwise]) => Op::Select { condition, then, otherwise },
            (&Opcode::Offset { stride }, &[base, index]) => Op::Offset { base, index, stride },
            (&Opcode::Load { align }, &[address]) => Op::Load { address, align },
            (&Opcode::Store { align }, &[address, value]) => Op::Store { address, value, align },
            (&Opcode::Copy { bytes, align }, &[to, from]) => Op::Copy { to, from, bytes, align },
            _ => return self.bug(format!("{opcode:?} has the wrong operands")),
        };
        match results.first() {
            Some(&result) => {
                activation.values[result as usize] =
                    self.builder.value(op, activation.function.values[result as usize]);
            }
            None => self.builder.effect(op),
        }
        Ok(())
    }

    fn call_helper(&mut self, loaded: &Loaded, helper: u32, operands: &[Value]) -> Flow<Vec<Value>> {
        let body = loaded.function.helpers[helper as usize]();
        let mut args = Vec::new();
        for (index, &operand) in operands.iter().enumerate() {
            args.push(RustValue::from_leaves(self.param_type(body, index)?, vec![operand]));
        }
        let result = self.call(Callable::function(body), args)?;
        Ok(self.leaves(&result))
    }
}

impl Activation<'_> {
    fn define(&mut self, values: &[u32], as_these: &[Value]) {
        for (&value, &given) in values.iter().zip(as_these) {
            self.values[value as usize] = given;
        }
    }
}
