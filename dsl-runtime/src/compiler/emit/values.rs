//! Arithmetic, comparisons and casts, with the flags that the range analysis has proved.

use super::primitives::PURE;
use super::ptx::register;
use super::{Emitter, Machine, llvm_type, suffix};
use crate::compiler::ir::{Binary, Cast, Compare, Overflow, Type, Value};

/// How many sums share one copy of a term.
const MOST_SUMS: usize = 48;

impl Emitter<'_> {
    pub(super) fn binary(&mut self, value: Value, op: Binary, a: Value, b: Value) -> String {
        let flags = self.wrap_flags(value, self.function.type_of(value));
        let divides = matches!(op, Binary::UDiv | Binary::URem | Binary::SDiv | Binary::SRem);
        let may_trap = divides && self.function.known(b).is_none();
        let must_stay_scalar = self.machine == Machine::Cpu && may_trap && !self.differs_between_lanes(a);
        let is_sum_of_two = op == Binary::Add && self.function.known(b).is_none();
        let mut operand = |term| if is_sum_of_two { self.addend(term) } else { self.name(term).to_owned() };
        let a = operand(a);
        let b = operand(b);
        let ty = self.function.type_of(value);
        let result = assign!(self, "{}{flags} {} {a}, {b}", mnemonic(op), llvm_type(ty));
        if must_stay_scalar { self.unvectorised(&result, ty) } else { result }
    }

    /// A copy that keeps LLVM from vectorising the loop that computes it.
    ///
    /// If a conditional division is the same in all lanes, LLVM does it only when the first lane's condition holds. The
    /// other lanes may then get no result, and use that as an index.
    fn unvectorised(&mut self, name: &str, ty: Type) -> String {
        if ty == Type::I128 {
            line!(self, r#"call void asm sideeffect "", ""()"#);
            return name.to_owned();
        }
        let ty = llvm_type(ty);
        assign!(self, r#"call {ty} asm "", "=r,0"({ty} {name}) {PURE}"#)
    }

    /// For a GPU, LLVM compares every two sums that have a term in common. So a term of very many sums gets copies
    /// that LLVM cannot see through. The assembler can.
    fn addend(&mut self, term: Value) -> String {
        let ty = self.function.type_of(term);
        let sums = self.sums.entry(term).or_default();
        *sums += 1;
        let copy = *sums / MOST_SUMS;
        if copy == 0 || self.machine == Machine::Cpu || !matches!(ty, Type::I32 | Type::I64) {
            return self.name(term).to_owned();
        }
        let bits = ty.bits();
        let register = register(ty);
        let assembly = format!(r#"asm "mov.b{bits} $0, $1; /* {copy} */", "={register},{register}""#);
        assign!(self, "call {} {assembly}({}) {PURE}", llvm_type(ty), self.typed(term))
    }

    pub(super) fn compare(&mut self, op: Compare, a: Value, b: Value) -> String {
        assign!(self, "{} {}, {}", comparison(op), self.typed(a), self.name(b))
    }

    fn wrap_flags(&self, value: Value, ty: Type) -> &'static str {
        if self.is_audited {
            return "";
        }
        let Some(result) = self.ranges.exact(self.function, value) else { return "" };
        let [a, b] = self.ranges.operands(value);
        if [result, a, b].iter().all(|interval| interval.is_non_negative(ty)) { " nuw nsw" } else { " nuw" }
    }

    pub(super) fn overflows(&mut self, op: Overflow, a: Value, b: Value) -> String {
        let ty = self.function.type_of(a);
        let (binary, signed) = op.parts();
        let result = format!("{{{}, i1}}", llvm_type(ty));
        let function = format!(
            "llvm.{}{}.with.overflow.{}",
            if signed { 's' } else { 'u' },
            mnemonic(binary),
            suffix(ty)
        );
        let pair = self.call(&result, &function, &[self.typed(a), self.typed(b)]);
        assign!(self, "extractvalue {result} {pair}, 1")
    }

    pub(super) fn cast(&mut self, value: Value, cast: Cast, a: Value, ty: Type) -> String {
        let from = self.function.type_of(a);
        let to = llvm_type(ty);
        let is_unsigned = matches!(cast, Cast::UnsignedToFloat | Cast::FloatToUnsigned);
        let sign = if is_unsigned { 'u' } else { 's' };
        let mnemonic = match cast {
            Cast::UnsignedToFloat | Cast::SignedToFloat if from == Type::I128 => {
                return self.wide_conversion(&format!("{sign}128.to"), a, ty, ty);
            }
            Cast::FloatToUnsigned | Cast::FloatToSigned if ty == Type::I128 => {
                return self.wide_conversion(&format!("{sign}128.from"), a, ty, from);
            }
            // At these types the GPU's conversion already is Rust's.
            Cast::FloatToUnsigned | Cast::FloatToSigned
                if from == Type::F32 && ty == Type::I32 && self.machine != Machine::Cpu =>
            {
                let function = if is_unsigned { "llvm.nvvm.f2ui.rz" } else { "llvm.nvvm.f2i.rz" };
                return self.call(to, function, &[self.typed(a)]);
            }
            // So it is at these, where LLVM would compare and select.
            Cast::FloatToUnsigned | Cast::FloatToSigned
                if from == Type::F32
                    && matches!(ty, Type::I8 | Type::I16)
                    && self.machine != Machine::Cpu =>
            {
                let conversion = format!(r#"asm "cvt.rzi.{sign}{}.f32 $0, $1;", "=r,f""#, ty.bits());
                let word = assign!(self, "call i32 {conversion}({}) {PURE}", self.typed(a));
                return assign!(self, "trunc i32 {word} to {to}");
            }
            Cast::FloatToUnsigned | Cast::FloatToSigned => {
                return self.call(
                    to,
                    &format!("llvm.fpto{sign}i.sat.{to}.{}", suffix(from)),
                    &[self.typed(a)],
                );
            }
            Cast::Truncate => "trunc",
            Cast::ZeroExtend if !self.is_audited && self.ranges.operands(value)[0].is_non_negative(from) => {
                "zext nneg"
            }
            Cast::ZeroExtend => "zext",
            Cast::SignExtend => "sext",
            Cast::UnsignedToFloat => "uitofp",
            Cast::SignedToFloat => "sitofp",
            Cast::FloatToFloat if ty == Type::F64 => "fpext",
            Cast::FloatToFloat => "fptrunc",
            Cast::Bits if ty == Type::Ptr => "inttoptr",
            Cast::Bits if from == Type::Ptr => "ptrtoint",
            Cast::Bits => "bitcast",
        };
        assign!(self, "{mnemonic} {} to {to}", self.typed(a))
    }

    /// LLVM would call a library that a GPU lacks.
    fn wide_conversion(&mut self, stem: &str, a: Value, ty: Type, float: Type) -> String {
        let suffix = suffix(float);
        let float = llvm_type(float);
        self.unit.globals.insert(format!("declare i64 @llvm.fptoui.sat.i64.{suffix}({float})"));
        self.unit.globals.insert("declare i64 @llvm.ctlz.i64(i64, i1)".into());
        self.unit.globals.insert(include_str!("wide.ll").replace("FLOAT", float).replace("SUFFIX", suffix));
        assign!(self, "call {} @terrane.{stem}.{float}({})", llvm_type(ty), self.typed(a))
    }
}

pub(super) fn constant(bits: u128, ty: Type) -> String {
    match ty {
        Type::Bool => (bits != 0).to_string(),
        Type::F32 => format!("bitcast (i32 {bits} to float)"),
        Type::F64 => format!("bitcast (i64 {bits} to double)"),
        Type::Ptr => format!("inttoptr (i64 {bits} to ptr)"),
        _ => bits.to_string(),
    }
}

fn mnemonic(op: Binary) -> &'static str {
    match op {
        Binary::Add => "add",
        Binary::Sub => "sub",
        Binary::Mul => "mul",
        Binary::UDiv => "udiv",
        Binary::SDiv => "sdiv",
        Binary::URem => "urem",
        Binary::SRem => "srem",
        Binary::And => "and",
        Binary::Or => "or",
        Binary::Xor => "xor",
        Binary::Shl => "shl",
        Binary::LShr => "lshr",
        Binary::AShr => "ashr",
        Binary::FAdd => "fadd",
        Binary::FSub => "fsub",
        Binary::FMul => "fmul",
        Binary::FDiv => "fdiv",
    }
}

fn comparison(op: Compare) -> &'static str {
    match op {
        Compare::Eq => "icmp eq",
        Compare::Ne => "icmp ne",
        Compare::ULt => "icmp ult",
        Compare::ULe => "icmp ule",
        Compare::SLt => "icmp slt",
        Compare::SLe => "icmp sle",
        Compare::FEq => "fcmp oeq",
        Compare::FNe => "fcmp une",
        Compare::FLt => "fcmp olt",
        Compare::FLe => "fcmp ole",
    }
}
