//! The one dispatch on an instruction's operation, and control flow.

use super::{Emitter, Machine, llvm_type};
use crate::compiler::ir::{Binary, Block, Op, Type, Unroll, Value};
use crate::error::Result;
use crate::tree::Primitive;

impl Emitter<'_> {
    /// Writes a block, and then `jump` if control reaches its end.
    pub(super) fn block(&mut self, block: Block, jump: &str) -> Result<()> {
        for &value in &self.function[block] {
            let op = &self.function[value].op;
            self.at(self.function[value].position);
            match self.frame.probes.as_ref().map(|probes| probes.numbers(value)) {
                Some(probes) if op.suspends() && !matches!(op, Op::Call { .. }) => {
                    self.suspension(value, probes.start)?
                }
                Some(probes) if self.variant.checked => self.checked(value, probes)?,
                _ => self.instruction(value)?,
            }
            if op.ends_block() {
                return Ok(());
            }
        }
        self.push(jump);
        Ok(())
    }

    pub(super) fn instruction(&mut self, value: Value) -> Result<()> {
        let ty = self.function.type_of(value);
        let is_gpu = self.machine != Machine::Cpu;
        let name = match self.function[value].op {
            Op::Const(bits) => super::values::constant(bits, ty),
            Op::Param(index) => self.param(index),
            Op::Argument(index) => self.received(&format!("%a{index}"), ty),
            Op::SlotAddress(slot) => self.slot(slot),
            Op::SharedAddress(shared) => self.shared(shared),
            Op::ConstantAddress(constant) => self.constant_data(constant),
            Op::Binary(op, a, b) => self.binary(value, op, a, b),
            Op::Relaxed(Binary::FDiv, a, b) if ty == Type::F32 && self.function.known(b).is_none() => {
                self.primitive(value, Primitive::FastDiv, &[a, b])?
            }
            Op::Relaxed(op, a, b) => self.relaxed(op, a, b),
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
                assign!(
                    self,
                    "getelementptr inbounds [{stride} x i8], {}, {}",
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
            Op::BeginFault { site, bytes } => self.begin("fault", &site.0.to_string(), &self.typed(bytes)),
            Op::BeginPrint { site, bytes } => self.begin("print", &site.0.to_string(), &self.typed(bytes)),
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
                let [to, from] = [to, from].map(|address| self.name(address).to_owned());
                let copy = self.copy_text(&to, &from, bytes, align);
                self.push(&copy);
            }
            Op::Set(var, content) => line!(self, "store {}, ptr {}", self.typed(content), self.var(var)),
            Op::Printf { format, arguments } => self.printf(format, arguments),
            Op::Check { holds, site, ref values } => self.check(holds, site, values),
            ref op if let Some(arm) = self.function.contained(op) => {
                let outer = self.handler.replace(format!("after{}", arm.0));
                self.breakable(arm, &format!("br label %after{}", arm.0))?;
                self.handler = outer;
            }
            Op::If { condition, then, otherwise } => self.branch(condition, then, otherwise)?,
            Op::Scope(block) => self.breakable(block, &format!("br label %after{}", block.0))?,
            Op::Loop(block, unroll) => {
                let hint = self.unroll_hint(unroll);
                self.fall_into(&format!("loop{}", block.0));
                self.loops += 1;
                self.breakable(block, &format!("br label %loop{}{hint}", block.0))?;
                self.loops -= 1;
            }
            Op::EachThread(block) if self.frame.probes.is_some() => self.each_lane(block)?,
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

    /// Where a thread goes when it ends or faults.
    pub(super) fn exit_label(&self) -> String {
        self.handler.as_ref().unwrap_or(&self.exit).clone()
    }

    fn store(&mut self, address: Value, value: Value, align: u64) {
        let stored = match self.function.type_of(value) {
            Type::Bool => format!("i8 {}", assign!(self, "zext {} to i8", self.typed(value))),
            _ => self.typed(value),
        };
        line!(self, "store {stored}, ptr {}, align {align}", self.name(address));
    }

    pub(super) fn copy_text(&mut self, to: &str, from: &str, bytes: u64, align: u64) -> String {
        let [to, from] = [to, from].map(|address| format!("ptr align {align} {address}"));
        self.call_text(
            "void",
            "llvm.memcpy.p0.p0.i64",
            &[to, from, format!("i64 {bytes}"), "i1 false".into()],
        )
    }

    fn branch(&mut self, condition: Value, then: Block, otherwise: Block) -> Result<()> {
        let join = format!("join{}", then.0);
        let label =
            |arm: Block| if self.function[arm].is_empty() { join.clone() } else { format!("arm{}", arm.0) };
        let faults = |arm: Block| {
            self.function[arm].iter().any(|&value| matches!(self.function[value].op, Op::BeginFault { .. }))
        };
        let weights = match (faults(then), faults(otherwise)) {
            (true, false) => likely(false),
            (false, true) => likely(true),
            _ => "",
        };
        let arms = [then, otherwise].map(|arm| (arm, label(arm)));
        let function = self.function;
        let usually = function.never_falls_through(otherwise)
            || !(function.never_falls_through(then) || function[then].is_empty());
        let condition = self.settled(condition, usually);
        line!(self, "br i1 {condition}, label %{}, label %{}{weights}", arms[0].1, arms[1].1);
        for (arm, label) in arms.into_iter().filter(|(_, label)| *label != join) {
            self.label(&label);
            self.block(arm, &format!("br label %{join}"))?;
        }
        self.label(&join);
        Ok(())
    }

    fn breakable(&mut self, block: Block, jump: &str) -> Result<()> {
        self.block(block, jump)?;
        self.label(&format!("after{}", block.0));
        Ok(())
    }

    pub(super) fn unroll_hint(&mut self, unroll: Unroll) -> String {
        let hint = match unroll {
            Unroll::Auto => return String::new(),
            Unroll::Full => r#"!"llvm.loop.unroll.enable""#.to_owned(),
            Unroll::By(0 | 1) => r#"!"llvm.loop.unroll.disable""#.to_owned(),
            Unroll::By(count) => format!(r#"!"llvm.loop.unroll.count", i32 {}"#, count.min(MOST_UNROLLED)),
        };
        format!(", !llvm.loop {}", self.node(&format!("distinct !{{!self, !{{{hint}}}}}")))
    }
}

/// LLVM would take a greater count at its word, and run out of time or memory.
const MOST_UNROLLED: u32 = 1024;

/// What follows a conditional branch whose condition is nearly always `truth`.
pub(super) fn likely(truth: bool) -> &'static str {
    match truth {
        true => r#", !prof !{!"branch_weights", i32 1048575, i32 1}"#,
        false => r#", !prof !{!"branch_weights", i32 1, i32 1048575}"#,
    }
}
