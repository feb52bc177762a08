//! Control flow, and instructions with no result.

use super::{Emitter, Machine, llvm_type};
use crate::compiler::ir::{Block, Op, Type, Unroll, Value};

impl Emitter<'_> {
    /// Writes a block, and then `jump` if control reaches its end.
    pub(super) fn block(&mut self, block: Block, jump: &str) {
        for &value in &self.kernel[block] {
            self.at(self.kernel[value].position);
            match self.kernel[value].op {
                Op::Break(target) => return line!(self, "br label %after{}", target.0),
                Op::Exit if let Some(refuge) = &self.refuge => return line!(self, "br label %{refuge}"),
                Op::Exit if self.has_grid_barrier => return self.push(&self.gpu_exit()),
                Op::Exit => return line!(self, "br label %{}", self.exit),
                ref op => match self.frame.probes.as_ref().map(|probes| probes.numbers(value)) {
                    Some(probes) if op.suspends() => self.suspension(value, probes.start),
                    Some(probes) if self.variant.checked => self.checked(value, probes),
                    _ => self.instruction(value),
                },
            }
        }
        self.push(jump);
    }

    pub(super) fn instruction(&mut self, value: Value) {
        match self.kernel[value].ty {
            _ if let Some(name) = self.simt(value) => self.names[value.index()] = name,
            Some(ty) => self.names[value.index()] = self.value(value, ty),
            None => self.effect(value),
        }
    }

    fn effect(&mut self, value: Value) {
        match self.kernel[value].op {
            Op::Store { address, value, align } => self.store(address, value, align),
            Op::Copy { to, from, bytes, align } => {
                let [to, from] = [to, from].map(|address| self.name(address).to_owned());
                let copy = self.copy_text(&to, &from, bytes, align);
                self.push(&copy);
            }
            Op::Set(var, content) => {
                let (address, ty) = (self.var(var), llvm_type(self.kernel.type_of(content)));
                line!(self, "store {ty} {}, ptr {address}", self.name(content));
            }
            ref op if let Some(arm) = self.kernel.contained(op) => {
                let outer = self.refuge.replace(format!("after{}", arm.0));
                self.breakable(arm, &format!("br label %after{}", arm.0));
                self.refuge = outer;
            }
            Op::If { condition, then, otherwise } => self.branch(condition, then, otherwise),
            Op::Scope(block) => self.breakable(block, &format!("br label %after{}", block.0)),
            Op::Loop(block, unroll) => {
                let hint = self.unroll_hint(unroll);
                self.fall_into(&format!("loop{}", block.0));
                self.loops += 1;
                self.breakable(block, &format!("br label %loop{}{hint}", block.0));
                self.loops -= 1;
            }
            Op::EachThread(block) if self.frame.probes.is_some() => self.each_lane(block),
            Op::EachThread(block) => self.each_thread(block),
            Op::Check { holds, site, ref values } => self.check(holds, site, values),
            Op::Poll => self.poll(),
            Op::Printf { format, arguments } => self.printf(format, arguments),
            Op::Primitive(..) => self.barrier(),
            _ => {}
        }
    }

    fn store(&mut self, address: Value, value: Value, align: u64) {
        let stored = match self.kernel.type_of(value) {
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

    fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        let join = format!("join{}", then.0);
        let label =
            |arm: Block| if self.kernel[arm].is_empty() { join.clone() } else { format!("arm{}", arm.0) };
        let faults = |arm: Block| {
            self.kernel[arm].iter().any(|&value| matches!(self.kernel[value].op, Op::BeginFault { .. }))
        };
        let weights = match (faults(then), faults(otherwise)) {
            (true, false) => likely(false),
            (false, true) => likely(true),
            _ => "",
        };
        let arms = [then, otherwise].map(|arm| (arm, label(arm)));
        let kernel = self.kernel;
        let usually = kernel.leaves(otherwise) || !(kernel.leaves(then) || kernel[then].is_empty());
        let condition = self.settled(condition, usually);
        line!(self, "br i1 {condition}, label %{}, label %{}{weights}", arms[0].1, arms[1].1);
        for (arm, label) in arms.into_iter().filter(|(_, label)| *label != join) {
            self.label(&label);
            self.block(arm, &format!("br label %{join}"));
        }
        self.label(&join);
    }

    fn breakable(&mut self, block: Block, jump: &str) {
        self.block(block, jump);
        self.label(&format!("after{}", block.0));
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

    fn barrier(&mut self) {
        let call = match self.machine {
            Machine::Gpu { aligned_barriers: true, .. } => self.call_text("void", "llvm.nvvm.barrier0", &[]),
            Machine::Gpu { .. } => self.call_text("void", "llvm.nvvm.barrier.sync", &["i32 0".into()]),
            Machine::Cpu => return,
        };
        self.push(&call);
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
