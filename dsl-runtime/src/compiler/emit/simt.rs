//! The primitives that need code of their own: barriers, warp operations and dynamic shared memory.
//!
//! Most are here for the GPU alone. On the CPU a thread waits by being suspended, which `suspend` writes.

use super::{Emitter, Machine, llvm_type};
use crate::compiler::abi::{BlockContext, Reports};
use crate::compiler::ir::{Op, Root, Space, TILE_ALIGN, Type, Value};
use crate::error::Result;
use crate::tree::{Primitive, Shuffle, Warp};
use std::mem::offset_of;

pub(super) const DYNAMIC_SHARED: &str = "@terrane_dynamic_shared";

impl Emitter<'_> {
    /// Gives no name if the primitive has no result.
    pub(super) fn simt(&mut self, value: Value, primitive: Primitive, operands: &[Value]) -> Result<String> {
        Ok(match (primitive, self.machine) {
            (Primitive::Atomic(atomic), _) => self.atomic(value, atomic, operands),
            (Primitive::Fence(ordering, scope), _) => self.fence(ordering, scope),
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
            // Its barriers and warp operations are suspensions.
            (_, Machine::Cpu) => return self.unsupported(value),
            (Primitive::Barrier, Machine::Gpu { aligned_barriers, .. }) => self.barrier(aligned_barriers),
            (Primitive::DynamicShared(_), _) => {
                let start = self.dynamic_shared();
                self.offset_address(start, self.module.tile_bytes())
            }
            (Primitive::DynamicSharedBytes, _) => {
                let read =
                    r#"asm "mov.u32 $0, %dynamic_smem_size;", "=r"() nounwind willreturn memory(none)"#;
                let mut bytes = assign!(self, "call i32 {read}");
                if let tile_bytes @ 1.. = self.module.tile_bytes() {
                    bytes = assign!(self, "sub i32 {bytes}, {tile_bytes}");
                }
                assign!(self, "zext nneg i32 {bytes} to i64")
            }
            (Primitive::Warp(op), _) => self.warp(op, operands, self.function.type_of(value)),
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
            _ => return self.unsupported(value),
        })
    }

    fn barrier(&mut self, is_aligned: bool) -> String {
        if is_aligned {
            self.call_void("llvm.nvvm.barrier0", &[]);
        } else {
            self.call_void("llvm.nvvm.barrier.sync", &["i32 0".into()]);
        }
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
            Warp::MatchAny if self.function.type_of(operands[1]) == Type::I64 => "match.any.sync.i64",
            Warp::MatchAny => "match.any.sync.i32",
            Warp::Sync => {
                self.call_void("llvm.nvvm.bar.warp.sync", &arguments);
                return String::new();
            }
        };
        self.call(llvm_type(ty), &format!("llvm.nvvm.{function}"), &arguments)
    }

    /// The start of all of it, where the tiles' memory lies.
    pub(super) fn dynamic_shared(&mut self) -> String {
        if self.unit.declared.insert(DYNAMIC_SHARED.into()) {
            let mut align = if self.module.tile_bytes() > 0 { TILE_ALIGN as u16 } else { 1 };
            for function in &self.module.functions {
                function.walk(function.body, &mut |_, op| {
                    if let Op::Primitive(Primitive::DynamicShared(wanted), _) = *op {
                        align = align.max(wanted);
                    }
                });
            }
            self.unit
                .globals
                .insert(format!("{DYNAMIC_SHARED} = external addrspace(3) global [0 x i8], align {align}"));
        }
        format!("addrspacecast (ptr addrspace(3) {DYNAMIC_SHARED} to ptr)")
    }

    /// Calls a step of the grid barrier's protocol, if the kernel has such a barrier.
    pub(super) fn grid_step(&mut self, step: &str) -> String {
        if self.unit.has_grid_barrier {
            let offset = offset_of!(Reports, grid_barrier).to_string();
            self.unit.globals.insert(include_str!("grid.ll").replace("WORD_OFFSET", &offset));
            line!(self, "call void @terrane.grid.{step}(ptr %reports)");
        }
        String::new()
    }

    /// Ends a thread on the spot, as a jump to the kernel's end would let LLVM join the cold paths.
    /// A grid barrier must learn of every thread that ends.
    pub(super) fn gpu_exit(&self) -> String {
        let leave =
            if self.unit.has_grid_barrier { "call void @terrane.grid.end(ptr %reports)\n  " } else { "" };
        let wait = self.end_tiles();
        format!("{wait}{leave}call void asm sideeffect \"exit;\", \"~{{memory}}\"() nounwind\n  unreachable")
    }

    /// LLVM cannot see a base's alignment through a cast of its address space, so an aligned base is left out.
    fn is_aligned(&mut self, mut address: Value, bytes: u64) -> String {
        let addresses = &self.analyses.addresses;
        // Taking the address of a local or a parameter would keep it in local memory.
        if addresses.space(address) == Space::Private && !matches!(addresses.root(address), Root::Constant(_))
        {
            return "false".into();
        }
        let mut sum = "0".to_owned();
        while let Op::Offset { base, index, stride } = self.function[address].op {
            let step = assign!(self, "mul {}, {stride}", self.typed(index));
            sum = assign!(self, "add i64 {step}, {sum}");
            address = base;
        }
        let slice_align = if self.variant.aligned { 16 } else { 1 };
        if addresses.alignment(address, slice_align) < bytes {
            let base = assign!(self, "ptrtoint {} to i64", self.typed(address));
            sum = assign!(self, "add i64 {base}, {sum}");
        }
        let misalignment = assign!(self, "and i64 {sum}, {}", bytes - 1);
        assign!(self, "icmp eq i64 {misalignment}, 0")
    }
}
