//! Warp operations, votes and dynamic shared memory, and the way to the other primitives with effects.

use super::{Emitter, Machine, llvm_type};
use crate::compiler::abi::{BlockContext, Reports};
use crate::compiler::ir::{Op, Param, Type, Value};
use crate::tree::{Primitive, Shuffle, Warp};
use std::mem::offset_of;

const DYNAMIC_SHARED: &str = "@terrane_dynamic_shared";

impl Emitter<'_> {
    /// Writes the instruction if it is one of this file's, and gives its result as an operand.
    pub(super) fn simt(&mut self, value: Value) -> Option<String> {
        let Op::Primitive(primitive, ref operands) = self.kernel[value].op else { return None };
        Some(match (primitive, self.machine) {
            (Primitive::Atomic(atomic), _) => self.atomic(value, atomic, operands),
            (Primitive::Fence(ordering, scope), _) => self.fence(ordering, scope),
            (Primitive::Outside { index, .. }, _) => self.outside(index, operands, self.kernel[value].ty),
            (Primitive::DynamicShared(_), Machine::Cpu) => {
                self.context_field("%dynamic", "ptr", offset_of!(BlockContext, dynamic_shared))
            }
            (Primitive::DynamicSharedBytes, Machine::Cpu) => {
                let bytes = self.context_field(
                    "%dynamic.bytes",
                    "i32",
                    offset_of!(BlockContext, dynamic_shared_bytes),
                );
                assign!(self, "zext i32 {bytes} to i64")
            }
            (_, Machine::Cpu) => return None,
            (Primitive::DynamicShared(_), _) => self.dynamic_shared(),
            (Primitive::DynamicSharedBytes, _) => {
                let read =
                    r#"asm "mov.u32 $0, %dynamic_smem_size;", "=r"() nounwind willreturn memory(none)"#;
                assign!(self, "zext nneg i32 {} to i64", assign!(self, "call i32 {read}"))
            }
            (Primitive::Warp(op), _) => self.warp(op, operands, self.kernel.type_of(value)),
            (Primitive::BarrierCount, Machine::Gpu { aligned_barriers, .. }) => {
                let aligned = if aligned_barriers { ".aligned" } else { "" };
                let vote = format!(
                    r#"asm sideeffect "barrier.red.popc{aligned}.u32 $0, 0, $1;", "=r,b,~{{memory}}""#
                );
                assign!(self, "call i32 {vote}({}) convergent nounwind", self.typed(operands[0]))
            }
            (Primitive::GridBarrier, _) => self.grid_step("wait"),
            (Primitive::IsAligned(bytes), _) => self.is_aligned(operands[0], bytes.into()),
            (Primitive::IsShared, _) => {
                self.call("i1", "llvm.nvvm.isspacep.shared", &[self.typed(operands[0])])
            }
            (Primitive::IsGlobal, _) => {
                self.call("i1", "llvm.nvvm.isspacep.global", &[self.typed(operands[0])])
            }
            (Primitive::Contain | Primitive::Survive, _) => "true".into(),
            (Primitive::HasFaulted, _) => self.has_faulted(),
            (Primitive::Ptx { index, is_pure }, _) => self.ptx(index, is_pure, operands),
            (Primitive::PtxOutput(output), _) => self.ptx_output(operands[0], output),
            _ => return None,
        })
    }

    fn outside(&mut self, index: u32, operands: &[Value], result: Option<Type>) -> String {
        let (name, arguments) = (&self.kernel.demands.outside[index as usize], operands.iter());
        let arguments: Vec<_> = arguments.map(|&operand| self.typed(operand)).collect();
        let call =
            self.call_text(result.map_or("void", llvm_type), name, &arguments) + " convergent nounwind";
        if result.is_some() {
            return self.assign(&call);
        }
        self.push(&call);
        String::new()
    }

    fn warp(&mut self, op: Warp, operands: &[Value], ty: Type) -> String {
        let mut arguments: Vec<_> = operands.iter().map(|&operand| self.typed(operand)).collect();
        let function = match op {
            Warp::Shuffle(mode) => {
                // The lane past which a source is out of range.
                arguments.push(if mode == Shuffle::Up { "i32 0" } else { "i32 31" }.into());
                match mode {
                    Shuffle::Index => "shfl.sync.idx.i32",
                    Shuffle::Up => "shfl.sync.up.i32",
                    Shuffle::Down => "shfl.sync.down.i32",
                    Shuffle::Xor => "shfl.sync.bfly.i32",
                }
            }
            Warp::Ballot => "vote.ballot.sync",
            Warp::Any => "vote.any.sync",
            Warp::All => "vote.all.sync",
            Warp::MatchAny if self.kernel.type_of(operands[1]) == Type::I64 => "match.any.sync.i64",
            Warp::MatchAny => "match.any.sync.i32",
            Warp::Sync => {
                let call = self.call_text("void", "llvm.nvvm.bar.warp.sync", &arguments);
                self.push(&call);
                return String::new();
            }
        };
        self.call(llvm_type(ty), &format!("llvm.nvvm.{function}"), &arguments)
    }

    fn dynamic_shared(&mut self) -> String {
        if self.declared.insert(DYNAMIC_SHARED.into()) {
            let mut align = 1;
            self.kernel.walk(self.kernel.body, &mut |_, op| {
                if let Op::Primitive(Primitive::DynamicShared(wanted), _) = *op {
                    align = align.max(wanted);
                }
            });
            self.globals
                .insert(format!("{DYNAMIC_SHARED} = external addrspace(3) global [0 x i8], align {align}"));
        }
        format!("addrspacecast (ptr addrspace(3) {DYNAMIC_SHARED} to ptr)")
    }

    /// Calls a step of the grid barrier's protocol, if the kernel has such a barrier.
    pub(super) fn grid_step(&mut self, step: &str) -> String {
        if self.has_grid_barrier {
            let offset = offset_of!(Reports, grid_barrier).to_string();
            self.globals.insert(include_str!("grid.ll").replace("WORD_OFFSET", &offset));
            line!(self, "call void @terrane.grid.{step}(ptr %reports)");
        }
        String::new()
    }

    /// Ends a thread on the spot, as a jump to the kernel's end would let LLVM join the cold paths.
    /// A grid barrier must learn of every thread that ends.
    pub(super) fn gpu_exit(&self) -> String {
        let leave = if self.has_grid_barrier { "call void @terrane.grid.end(ptr %reports)\n  " } else { "" };
        format!("{leave}call void asm sideeffect \"exit;\", \"~{{memory}}\"() nounwind\n  unreachable")
    }

    /// LLVM cannot see a base's alignment through a cast of its address space, so an aligned base is left out.
    fn is_aligned(&mut self, mut address: Value, bytes: u64) -> String {
        let mut sum = "0".to_owned();
        while let Op::Offset { base, index, stride } = self.kernel[address].op {
            let step = assign!(self, "mul {}, {stride}", self.typed(index));
            (sum, address) = (assign!(self, "add i64 {step}, {sum}"), base);
        }
        let align = match self.kernel[address].op {
            Op::Param(index) => match self.kernel.params[index as usize] {
                Param::Address { .. } if self.variant.aligned => 16,
                // Taking its address would have LLVM copy it to local memory.
                Param::Bytes(_) => return "false".into(),
                _ => 1,
            },
            Op::SlotAddress(_) => return "false".into(),
            Op::SharedAddress(shared) => self.kernel.shared[shared.index()].for_wide_access().align,
            Op::Primitive(Primitive::DynamicShared(align), _) => align.into(),
            _ => 1,
        };
        if align < bytes {
            let base = assign!(self, "ptrtoint {} to i64", self.typed(address));
            sum = assign!(self, "add i64 {base}, {sum}");
        }
        assign!(self, "icmp eq i64 {}, 0", assign!(self, "and i64 {sum}, {}", bytes - 1))
    }
}
