//! The dispatch on an instruction's operation.
//!
//! [`Emitter::instruction`] lists every operation, so that a new one does not compile until it is given code.

use super::{Emitter, Machine, llvm_type};
use crate::compiler::ir::{Op, Value};
use crate::error::Result;

impl Emitter<'_> {
    /// Writes an instruction, and notes the name of its result.
    pub(super) fn instruction(&mut self, value: Value) -> Result<()> {
        let ty = self.function.type_of(value);
        let is_gpu = self.machine != Machine::Cpu;
        let name = match self.function[value].op {
            _ if let Some(name) = self.guarded_slow_operation(value) => name,
            _ if let Some(name) = self.conditional_scaling(value) => name,
            Op::Const(bits) => super::values::constant(bits, ty),
            Op::Param(index) => self.param(index),
            Op::Argument(index) => self.received(&format!("%a{index}"), ty),
            Op::SlotAddress(slot) => self.slot(slot),
            Op::SharedAddress(shared) => self.shared(shared),
            Op::ConstantAddress(constant) => self.constant_data(constant),
            Op::Binary(op, a, b) => self.binary(value, op, a, b),
            Op::FNeg(a) => assign!(self, "fneg {}", self.typed(a)),
            Op::Compare(op, a, b) => self.compare(op, a, b),
            Op::Overflows(op, a, b) => self.overflows(op, a, b),
            Op::Cast(cast, a) => self.cast(value, cast, a, ty),
            Op::Select { condition, then, otherwise } => {
                assign!(
                    self,
                    "select {}, {}, {}",
                    self.typed(condition),
                    self.typed(then),
                    self.typed(otherwise)
                )
            }
            Op::Primitive(primitive, ref operands) => self.primitive(value, primitive, operands)?,
            Op::Offset { base, index, stride } => {
                let flag = if self.function.globals.has_included_code { "" } else { " inbounds" };
                assign!(
                    self,
                    "getelementptr{flag} [{stride} x i8], {}, {}",
                    self.typed(base),
                    self.typed(index)
                )
            }
            Op::Load { address, align } => self.load(address, align, ty),
            Op::Get(var) => assign!(self, "load {}, ptr {}", llvm_type(ty), self.var(var)),
            Op::Call { callee, ref arguments, .. } => self.call_function(value, callee, arguments),
            Op::Output(whole, index) => match self.function[whole].op {
                Op::Call { callee, .. } => self.call_output(whole, callee, index),
                Op::Assembly(ref assembly, _) => self.ptx_output(whole, assembly, index),
                _ => self.unsupported(value)?,
            },
            Op::Assembly(ref assembly, ref inputs) if is_gpu => self.ptx(assembly, inputs),
            Op::Outside { ref name, ref arguments, .. } => {
                self.outside(name, arguments, self.function[value].ty)
            }
            Op::BeginFault { site, bytes, ref indices } => {
                self.begin_record("fault", &site.0.to_string(), &self.typed(bytes), indices)
            }
            Op::BeginPrint { site, bytes } => {
                self.begin_record("print", &site.0.to_string(), &self.typed(bytes), &[])
            }
            Op::Assembly(..) => self.unsupported(value)?,
            Op::Store { .. } | Op::Copy { .. } | Op::Set(..) | Op::Printf { .. } | Op::Check { .. } => {
                return self.statement(value);
            }
            Op::If { .. } | Op::Scope(_) | Op::Loop(..) | Op::EachThread(_) => return self.statement(value),
            Op::Break(_) | Op::Return(_) | Op::Exit | Op::Poll | Op::Assume(_) => {
                return self.statement(value);
            }
            // The passes remove the first two, and only a thread that takes turns can yield.
            Op::LifetimeStart(_) | Op::Audit(..) | Op::Yield { .. } => self.unsupported(value)?,
        };
        self.names[value.index()] = name;
        Ok(())
    }

    /// Writes an instruction that has no result.
    fn statement(&mut self, value: Value) -> Result<()> {
        match self.function[value].op {
            Op::Store { address, value, align } => self.store(address, value, align),
            Op::Copy { to, from, bytes, align } => {
                let to = self.name(to).to_owned();
                let from = self.name(from).to_owned();
                let copy = self.copy_text(&to, &from, bytes, align);
                self.push(&copy);
            }
            Op::Set(var, content) => line!(self, "store {}, ptr {}", self.typed(content), self.var(var)),
            Op::Printf { format, arguments } => self.printf(format, arguments),
            Op::Check { holds, site, ref values } => self.check(holds, site, values),
            ref op if let Some(block) = self.function.contained(op) => self.contain(block)?,
            Op::If { condition, then, otherwise } => self.branch(condition, then, otherwise)?,
            Op::Scope(block) => self.breakable(block, &format!("br label %after{}", block.0))?,
            Op::Loop(block, unroll) => self.write_loop(block, unroll)?,
            Op::EachThread(block) if self.cpu.probes.is_some() => self.each_lane(block)?,
            Op::EachThread(block) if self.machine == Machine::Cpu => self.each_thread(block)?,
            Op::Break(target) => line!(self, "br label %after{}", target.0),
            Op::Return(ref results) => self.return_with(results),
            Op::Exit if self.handler.is_none() && self.unit.has_grid_barrier => self.push(&self.gpu_exit()),
            Op::Exit => line!(self, "br label %{}", self.exit_label()),
            Op::Poll => self.poll(),
            // The ranges have taken it in.
            Op::Assume(_) => {}
            _ => return self.unsupported(value),
        }
        Ok(())
    }
}
