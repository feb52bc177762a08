//! The table of how each primitive is implemented, on a GPU and on the CPU.

use super::{Emitter, Machine, llvm_type, suffix};
use crate::compiler::ir::{Type, Value};
use crate::error::Result;
use crate::tree::{Axis, Primitive};

enum Implementation {
    /// An LLVM intrinsic that every target has.
    Intrinsic(&'static str),
    /// One that also takes "zero is not poison".
    Count(&'static str),
    /// A funnel shift of a value with itself.
    Rotate(&'static str),
    /// A PTX instruction on the GPU, and something at least as accurate on the CPU.
    Approximation(&'static str, CpuFallback),
    /// One instruction on recent GPUs, and a selection elsewhere.
    Limit,
    /// A special register, or the CPU's stand-in for it.
    Index(&'static str, Axis),
    /// It has code of its own in `simt`.
    Simt,
}

/// What the CPU computes in place of a GPU's approximate instruction.
enum CpuFallback {
    /// A function that `llvm::symbols` defines.
    Host(&'static str),
    Root,
    ReciprocalRoot,
    /// Of two operands, or of one and its operand.
    Quotient,
}

fn implementation(primitive: Primitive) -> Implementation {
    use CpuFallback::{Host, Quotient, ReciprocalRoot, Root};
    use Implementation::{Approximation, Count, Index, Intrinsic, Rotate};
    use Primitive as P;
    match primitive {
        P::ThreadIdx(axis) => Index("tid", axis),
        P::BlockIdx(axis) => Index("ctaid", axis),
        P::BlockDim(axis) => Index("ntid", axis),
        P::GridDim(axis) => Index("nctaid", axis),
        P::Barrier | P::BarrierCount | P::GridBarrier | P::Warp(_) | P::Atomic(_) | P::Fence(..) => {
            Implementation::Simt
        }
        P::DynamicShared(_) | P::DynamicSharedBytes | P::IsAligned(_) | P::IsShared | P::IsGlobal => {
            Implementation::Simt
        }
        P::Contain | P::Survive | P::HasFaulted | P::Tile(_) | P::Graft => Implementation::Simt,
        P::Sqrt => Intrinsic("sqrt"),
        P::Fma => Intrinsic("fma"),
        P::Abs => Intrinsic("fabs"),
        P::CopySign => Intrinsic("copysign"),
        P::Min => Intrinsic("minnum"),
        P::Max => Intrinsic("maxnum"),
        P::Limit => Implementation::Limit,
        P::Floor => Intrinsic("floor"),
        P::Ceil => Intrinsic("ceil"),
        P::Trunc => Intrinsic("trunc"),
        P::RoundTiesEven => Intrinsic("roundeven"),
        P::FastExp2 => Approximation("ex2.approx.ftz.f32", Host("terrane_exp2")),
        P::FastLog2 => Approximation("lg2.approx.ftz.f32", Host("terrane_log2")),
        P::FastSin => Approximation("sin.approx.ftz.f32", Host("terrane_sin")),
        P::FastCos => Approximation("cos.approx.ftz.f32", Host("terrane_cos")),
        P::FastTanh => Approximation("tanh.approx.f32", Host("terrane_tanh")),
        P::FastSqrt => Approximation("sqrt.approx.ftz.f32", Root),
        P::FastRsqrt => Approximation("rsqrt.approx.ftz.f32", ReciprocalRoot),
        P::FastRecip => Approximation("rcp.approx.ftz.f32", Quotient),
        P::FastDiv => Approximation("div.approx.ftz.f32", Quotient),
        P::CountOnes => Intrinsic("ctpop"),
        P::LeadingZeros => Count("ctlz"),
        P::TrailingZeros => Count("cttz"),
        P::ReverseBits => Intrinsic("bitreverse"),
        P::SwapBytes => Intrinsic("bswap"),
        P::RotateLeft => Rotate("fshl"),
        P::RotateRight => Rotate("fshr"),
    }
}

/// Lets LLVM move, merge and drop a call.
pub(super) const PURE: &str = "nounwind willreturn memory(none)";

impl Emitter<'_> {
    pub(super) fn primitive(
        &mut self,
        value: Value,
        primitive: Primitive,
        operands: &[Value],
    ) -> Result<String> {
        let ty = self.function.type_of(value);
        let mut arguments: Vec<_> = operands.iter().map(|&operand| self.typed(operand)).collect();
        let intrinsic = match implementation(primitive) {
            Implementation::Intrinsic(name) => name,
            Implementation::Count(name) => {
                arguments.push("i1 false".into());
                name
            }
            Implementation::Rotate(name) => {
                arguments.insert(0, arguments[0].clone());
                name
            }
            Implementation::Approximation(_, fallback) if self.machine == Machine::Cpu => {
                return Ok(self.cpu_fallback(fallback, operands));
            }
            Implementation::Approximation(instruction, _) => {
                return Ok(self.approximation(instruction, operands));
            }
            Implementation::Limit => return Ok(self.limit(&arguments, ty)),
            Implementation::Index(register, axis) => return Ok(self.index(register, axis)),
            Implementation::Simt => return self.simt(value, primitive, operands),
        };
        Ok(self.call(llvm_type(ty), &format!("llvm.{intrinsic}.{}", suffix(ty)), &arguments))
    }

    fn limit(&mut self, arguments: &[String], ty: Type) -> String {
        if ty == Type::F32 && matches!(self.machine, Machine::Gpu { capability: 86.., .. }) {
            return self.float_instruction("min.NaN.xorsign.abs.f32", arguments, ty);
        }
        let x = &arguments[0];
        let bound = &arguments[1];
        let float = llvm_type(ty);
        let size = self.call(float, &format!("llvm.fabs.{}", suffix(ty)), &arguments[..1]);
        let edge = self.call(float, &format!("llvm.copysign.{}", suffix(ty)), &[bound.clone(), x.clone()]);
        let beyond = assign!(self, "fcmp olt {bound}, {size}");
        assign!(self, "select i1 {beyond}, {float} {edge}, {x}")
    }

    fn cpu_fallback(&mut self, fallback: CpuFallback, operands: &[Value]) -> String {
        let first = [self.typed(operands[0])];
        match (fallback, operands) {
            (CpuFallback::Host(function), _) => {
                let call = self.call_text("float", function, &first);
                assign!(self, "{call} {PURE}")
            }
            (CpuFallback::Root, _) => self.call("float", "llvm.sqrt.f32", &first),
            (CpuFallback::ReciprocalRoot, _) => {
                let root = self.call("float", "llvm.sqrt.f32", &first);
                assign!(self, "fdiv float 1.0, {root}")
            }
            (CpuFallback::Quotient, &[_, by]) => assign!(self, "fdiv {}, {}", first[0], self.name(by)),
            (CpuFallback::Quotient, _) => assign!(self, "fdiv float 1.0, {}", self.name(operands[0])),
        }
    }

    /// An index or a dimension, as an `i64`.
    pub(super) fn index(&mut self, register: &str, axis: Axis) -> String {
        if self.machine == Machine::Cpu {
            let suffix = if register == "tid" { self.cpu.suffix() } else { String::new() };
            return format!("%{register}.{}{suffix}", AXES[axis as usize]);
        }
        let narrow = self.logical_index(register, axis, |this, letter| {
            this.call("i32", &format!("llvm.nvvm.read.ptx.sreg.{register}.{letter}"), &[])
        });
        assign!(self, "zext nneg i32 {narrow} to i64")
    }
}

pub(super) const AXES: [char; 3] = ['x', 'y', 'z'];
