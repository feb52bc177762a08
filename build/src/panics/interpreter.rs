//! The partial evaluator.
//!
//! Each value is a constant, or a value of the host. An instruction that does not fold is added to a new block of the
//! host. At a branch that does not fold, both ways are followed.

use std::collections::HashMap;
use std::rc::Rc;

use terrane_ir::{Cast, Type};

use super::memory::{Allocation, Content, Memory, bytes_of, content};
use super::message::Message;
use crate::linker::Linker;
use crate::ssa::{
    BlockId, Builder, Edge, Function, Instruction, Location, Op, Opcode, Operand, Symbol, Terminator, Value,
    fold,
};

const MOST_STEPS: usize = 50_000;
const MOST_FORKS: usize = 32;
/// Of one copy.
const MOST_BYTES: u64 = 4096;

/// Gives a new block that faults as the code after `edge` would panic.
pub fn run_to_panic(host: &mut Function, linker: &mut Linker, edge: &Edge) -> Option<BlockId> {
    let output = host.new_block();
    let mut path = Path { output, ..Path::default() };
    path.frames.push(Frame::default());
    let mut evaluator = Evaluator { host, linker, path, steps: 0, forks: 0 };
    evaluator.take(edge);
    evaluator.run()?;
    Some(output)
}

/// Its methods give `None` when they are stuck.
pub struct Evaluator<'a> {
    host: &'a mut Function,
    pub linker: &'a mut Linker,
    pub path: Path,
    steps: usize,
    forks: usize,
}

/// The state along one way through the code.
#[derive(Clone, Default)]
pub struct Path {
    pub frames: Vec<Frame>,
    pub memory: Memory,
    /// How many temporaries there have been.
    temporaries: u32,
    /// The host's block that gets what does not fold.
    output: BlockId,
    /// Of the host's latest instruction.
    pub location: Option<Rc<Location>>,
    /// Present from the panic on.
    pub message: Option<Message>,
}

#[derive(Clone, Default)]
pub struct Frame {
    /// Absent for the host.
    pub callee: Option<(Symbol, Rc<Function>)>,
    values: HashMap<Value, Operand>,
    first_temporary: u32,
    block: BlockId,
    next: usize,
    /// The caller's values that get the results.
    pub results: Vec<Value>,
}

impl Evaluator<'_> {
    fn run(&mut self) -> Option<()> {
        while !self.path.frames.is_empty() {
            self.steps += 1;
            if self.steps > MOST_STEPS || self.step().is_none() {
                self.skip_argument()?;
            }
        }
        if let Some(message) = self.path.message.take() {
            let mut builder = self.builder();
            builder.fault(&message.template, &message.values);
        }
        Some(())
    }

    pub fn builder(&mut self) -> Builder<'_> {
        Builder { function: self.host, block: self.path.output, location: self.path.location.clone() }
    }

    fn frame(&mut self) -> &mut Frame {
        let last = self.path.frames.len() - 1;
        &mut self.path.frames[last]
    }

    fn function(&self) -> &Function {
        self.path
            .frames
            .last()
            .and_then(|frame| frame.callee.as_ref())
            .map_or(self.host, |(_, callee)| callee)
    }

    fn step(&mut self) -> Option<()> {
        let Frame { block, next, .. } = *self.frame();
        self.frame().next += 1;
        let block = &self.function().blocks[block];
        if let Some(instruction) = block.instructions.get(next).cloned() {
            return self.instruction(&instruction);
        }
        match block.end.clone() {
            Terminator::Jump(edge) => self.take(&edge),
            Terminator::Branch(condition, edges) => match self.operand(condition) {
                Operand::Const(_, holds) => self.take(&edges[usize::from(holds == 0)]),
                condition => self.fork(condition, |this, way| this.take(&edges[way]))?,
            },
            // A final call that comes back was no panic.
            Terminator::Return(_) if self.path.frames.len() <= 2 && self.path.message.is_none() => {
                return None;
            }
            Terminator::Return(results) => {
                let results: Vec<_> = results.into_iter().map(|result| self.operand(result)).collect();
                let frame = self.path.frames.pop()?;
                self.bind(&frame.results, results);
            }
            Terminator::Exit | Terminator::Unreachable => return None,
        }
        Some(())
    }

    /// Follows both ways to their ends. `choose` starts way 0, on which the condition holds, or way 1.
    fn fork(&mut self, condition: Operand, choose: impl Fn(&mut Self, usize)) -> Option<()> {
        self.forks += 1;
        if self.forks > MOST_FORKS || self.path.message.is_some() {
            return None;
        }
        let outputs = [self.host.new_block(), self.host.new_block()];
        self.builder().end(Terminator::Branch(condition, outputs.map(Edge::to)));
        let start = self.path.clone();
        for (way, output) in outputs.into_iter().enumerate() {
            self.path = Path { output, ..start.clone() };
            choose(self, way);
            self.run()?;
        }
        Some(())
    }

    fn take(&mut self, edge: &Edge) {
        let arguments: Vec<_> = edge.arguments.iter().map(|&argument| self.operand(argument)).collect();
        let params = self.function().blocks[edge.to].params.clone();
        self.bind(&params, arguments);
        self.frame().block = edge.to;
        self.frame().next = 0;
    }

    pub fn bind(&mut self, values: &[Value], operands: impl IntoIterator<Item = Operand>) {
        if let Some(frame) = self.path.frames.last_mut() {
            frame.values.extend(values.iter().copied().zip(operands));
        }
    }

    fn operand(&mut self, operand: Operand) -> Operand {
        let frame = self.frame();
        match operand {
            Operand::Value(value) => frame.values.get(&value).copied().unwrap_or(operand),
            Operand::Slot(slot, offset) if frame.callee.is_none() => {
                Allocation::HostSlot(slot).address(offset)
            }
            Operand::Slot(slot, offset) => {
                Allocation::Temporary(frame.first_temporary + slot).address(offset)
            }
            Operand::Global(symbol, offset) => Allocation::Symbol(symbol).address(offset),
            Operand::Const(..) | Operand::Variable(_) => operand,
        }
    }

    fn instruction(&mut self, instruction: &Instruction) -> Option<()> {
        if self.frame().callee.is_none() {
            self.path.location.clone_from(&instruction.location);
        }
        let operands: Vec<_> = instruction.operands.iter().map(|&operand| self.operand(operand)).collect();
        let results = &instruction.results;
        let opcode = match &instruction.op {
            Op::Basic(opcode) => opcode,
            Op::Call => return self.call(real(operands[0])?, &operands[1..], results),
            Op::Atomic(_) | Op::Touch | Op::FindBounds | Op::Refuse(_) => return None,
        };
        let types = self.function().types_of(results);
        let result = match (opcode, &operands[..], &types[..]) {
            (&Opcode::Load { align }, &[address], &[ty]) => self.load(address, ty, align)?,
            (Opcode::Store { .. }, &[Operand::Const(_, address), value], _) => {
                self.path.memory.write(address as u64, bytes_of(value, self.host.type_of(value).bytes()));
                return Some(());
            }
            (&Opcode::Copy { bytes: len @ ..=MOST_BYTES, .. }, &[Operand::Const(_, to), from], _) => {
                let bytes = self.path.memory.read(from, len, &mut self.linker.symbols);
                self.path.memory.write(to as u64, bytes);
                return Some(());
            }
            // LLVM merges two panics that differ only in their locations or messages.
            (
                Opcode::Select,
                &[condition @ Operand::Value(_), Operand::Const(Type::Ptr, _), Operand::Const(..)],
                _,
            ) => {
                return self.fork(condition, |this, way| this.bind(results, [operands[1 + way]]));
            }
            (_, _, &[ty]) if let Some(folded) = fold(opcode, &operands, ty) => folded,
            _ => {
                let operands = operands.into_iter().map(real).collect::<Option<_>>()?;
                let made = self.builder().append(instruction.op.clone(), operands, &types);
                self.bind(results, made);
                return Some(());
            }
        };
        self.bind(results, [result]);
        Some(())
    }

    pub fn load(&mut self, address: Operand, ty: Type, align: u64) -> Option<Operand> {
        let content = content(&self.path.memory.read(address, ty.bytes(), &mut self.linker.symbols))?;
        let mut builder = self.builder();
        Some(match content {
            Content::Bits(bits) => Operand::Const(ty, bits),
            Content::Value(value) if builder.type_of(Operand::Value(value)) == ty => Operand::Value(value),
            Content::Value(value) => {
                let bits = builder.bits_of(Operand::Value(value));
                let integer = if ty == Type::F32 { Type::I32 } else { Type::I64 };
                let bits = builder.resize(bits, if ty.is_integer() { ty } else { integer }, Cast::ZeroExtend);
                if ty.is_integer() { bits } else { builder.cast(Cast::Bits, bits, ty) }
            }
            Content::Host(base, offset) => {
                // Bytes that were copied may come from a place that is less aligned.
                let align = if base == address { align } else { 1 };
                let address = builder.offset(base, offset);
                builder.value(Opcode::Load { align }, &[address], ty)
            }
        })
    }

    fn call(&mut self, callee: Operand, arguments: &[Operand], results: &[Value]) -> Option<()> {
        let Operand::Global(symbol, 0) = callee else { return None };
        if self.intercept(symbol, arguments, results)? {
            Some(())
        } else {
            self.enter(symbol, arguments, results)
        }
    }

    pub fn enter(&mut self, symbol: Symbol, arguments: &[Operand], results: &[Value]) -> Option<()> {
        let callee = self.linker.function(symbol).ok()?;
        let first_temporary = self.path.temporaries;
        self.path.temporaries += callee.slots.len() as u32;
        let params = callee.blocks[0].params.clone();
        if params.len() != arguments.len() {
            return None;
        }
        let results = results.to_vec();
        self.path.frames.push(Frame {
            callee: Some((symbol, callee)),
            first_temporary,
            results,
            ..Frame::default()
        });
        self.bind(&params, arguments.iter().copied());
        Some(())
    }
}

/// An operand as the host can use it. A temporary has no address at run time.
pub fn real(operand: Operand) -> Option<Operand> {
    let Operand::Const(Type::Ptr, address) = operand else { return Some(operand) };
    match Allocation::at(address as u64) {
        Some((Allocation::Symbol(symbol), offset)) => Some(Operand::Global(symbol, offset)),
        Some((Allocation::HostSlot(slot), offset)) => Some(Operand::Slot(slot, offset)),
        Some((Allocation::Temporary(_), _)) => None,
        None => Some(operand),
    }
}
