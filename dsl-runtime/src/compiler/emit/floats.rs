//! The float operations that a GPU gets as inline PTX, so that LLVM and the assembler leave them as they are.

use super::primitives::PURE;
use super::ptx::register;
use super::{Emitter, Machine, llvm_type, suffix};
use crate::compiler::analysis::OpaqueValues;
use crate::compiler::ir::{Binary, Op, Type, Value, evaluate};
use crate::tree::Primitive;

/// Gives zero, which the assembler does not know: no block has 2 GiB of shared memory.
const UNKNOWN_ZERO: &str = "mov.u32 $0, %dynamic_smem_size; shr.u32 $0, $0, 31;";

impl Emitter<'_> {
    /// One PTX instruction, whose operands and result have one float type. LLVM never runs it ahead of its guard.
    pub(super) fn float_instruction(&mut self, instruction: &str, arguments: &[String], ty: Type) -> String {
        let register = register(ty);
        let list: String = (1..=arguments.len()).map(|number| format!(", ${number}")).collect();
        let constraints = format!(",{register}").repeat(arguments.len());
        let arguments = arguments.join(", ");
        let assembly = format!(r#"asm "{instruction} $0{list};", "={register}{constraints}""#);
        assign!(self, "call {} {assembly}({arguments}) {PURE}", llvm_type(ty))
    }

    /// An approximate instruction. If its last operand were a constant, the assembler would work out the result
    /// itself, and to other bits. So one that could be a constant in some variant of the kernel is hidden.
    pub(super) fn approximation(&mut self, instruction: &str, operands: &[Value]) -> String {
        let mut arguments: Vec<_> = operands.iter().map(|&operand| self.typed(operand)).collect();
        let last = operands.len() - 1;
        let opaque = self
            .opaque_values
            .get_or_insert_with(|| OpaqueValues::of(self.function, &self.analyses.addresses));
        // A kernel with tiles has no variants with more constants.
        if !opaque.contains(operands[last]) && self.module.demands.tiles.is_none() {
            let zero = assign!(self, r#"call i32 asm "{UNKNOWN_ZERO}", "=r"() {PURE}"#);
            let bits = assign!(self, "bitcast {} to i32", arguments[last]);
            let hidden = assign!(self, "xor i32 {bits}, {zero}");
            arguments[last] = format!("float {}", assign!(self, "bitcast i32 {hidden} to float"));
        }
        self.float_instruction(instruction, &arguments, Type::F32)
    }

    /// `if condition { x * constant } else { x }`, with which the maths functions scale subnormal numbers. As a
    /// predicated product it takes one instruction, where a product and a selection take two.
    pub(super) fn conditional_scaling(&mut self, value: Value) -> Option<String> {
        let function = self.function;
        let Op::Select { condition, then, otherwise: x } = function[value].op else { return None };
        let Op::Binary(Binary::FMul, scaled, factor) = function[then].op else { return None };
        let is_scaling = scaled == x && function.known(factor).is_some();
        if self.machine == Machine::Cpu || !is_scaling || function.type_of(x) != Type::F32 {
            return None;
        }
        let arguments = [x, condition, factor].map(|operand| self.typed(operand)).join(", ");
        Some(assign!(self, r#"call float asm "@$2 mul.rn.f32 $0, $0, $3;", "=f,0,b,f"({arguments}) {PURE}"#))
    }

    /// A root or a quotient in a short arm of an `If`. LLVM takes those to be cheap, and would compute them on both
    /// paths. But they are slow, and slowest on just the operands that such a guard keeps out.
    pub(super) fn guarded_slow_operation(&mut self, value: Value) -> Option<String> {
        let function = self.function;
        if self.machine == Machine::Cpu || !self.is_in_short_arm || !function.is_slow(value) {
            return None;
        }
        let ty = function.type_of(value);
        let (name, operands) = match function[value].op {
            Op::Primitive(Primitive::Sqrt, ref operands) => ("sqrt", operands.clone()),
            Op::Binary(Binary::FDiv, a, b) if function.known(a) == Some(evaluate::float_bits(1.0, ty)) => {
                ("rcp", vec![b])
            }
            Op::Binary(Binary::FDiv, a, b) => ("div", vec![a, b]),
            _ => return None,
        };
        let arguments: Vec<_> = operands.iter().map(|&operand| self.typed(operand)).collect();
        Some(self.float_instruction(&format!("{name}.rn.{}", suffix(ty)), &arguments, ty))
    }
}
