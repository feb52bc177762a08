//! Comparisons and functions of floats. The functions are Terrane's own, as in any kernel.

use terrane_ir::{Binary, Compare, Type};

use super::function::Reader;
use super::types::Scalar;
use crate::ssa::{FALSE, Opcode, Operand, TRUE};

/// The names that LLVM and the C library give to a function, and that function in Rust.
const FUNCTIONS: &[(&[&str], &str)] = &[
    (&["sqrt"], "a.sqrt()"),
    (&["fabs"], "a.abs()"),
    (&["copysign"], "a.copysign(b)"),
    (&["minnum", "minimumnum", "fmin"], "a.min(b)"),
    (&["maxnum", "maximumnum", "fmax"], "a.max(b)"),
    (&["floor"], "a.floor()"),
    (&["ceil"], "a.ceil()"),
    (&["trunc"], "a.trunc()"),
    (&["round"], "a.round()"),
    (&["roundeven", "rint", "nearbyint"], "a.round_ties_even()"),
    (&["fma"], "a.mul_add(b, c)"),
    (&["fmuladd"], "a * b + c"),
    (&["fmod"], "a % b"),
    (&["fdim"], "if a <= b { 0.0 } else { a - b }"),
    (&["powi"], "a.powi(b)"),
    (&["pow"], "a.powf(b)"),
    (&["cbrt"], "a.cbrt()"),
    (&["hypot"], "a.hypot(b)"),
    (&["exp"], "a.exp()"),
    (&["exp2"], "a.exp2()"),
    (&["exp10"], "(10.0 as FLOAT).powf(a)"),
    (&["expm1"], "a.exp_m1()"),
    (&["log"], "a.ln()"),
    (&["log2"], "a.log2()"),
    (&["log10"], "a.log10()"),
    (&["log1p"], "a.ln_1p()"),
    (&["sin"], "a.sin()"),
    (&["cos"], "a.cos()"),
    (&["tan"], "a.tan()"),
    (&["asin"], "a.asin()"),
    (&["acos"], "a.acos()"),
    (&["atan"], "a.atan()"),
    (&["atan2"], "a.atan2(b)"),
    (&["sinh"], "a.sinh()"),
    (&["cosh"], "a.cosh()"),
    (&["tanh"], "a.tanh()"),
    (&["asinh"], "a.asinh()"),
    (&["acosh"], "a.acosh()"),
    (&["atanh"], "a.atanh()"),
    (&["erf"], "__terrane::math::erf(a)"),
    (&["erfc"], "__terrane::math::erfc(a)"),
];

impl Reader<'_> {
    pub(super) fn float_function(&mut self, name: &str, ty: Scalar, operands: &[Operand]) -> Option<Operand> {
        let one = terrane_ir::evaluate::float_bits(1.0, ty.container());
        let body = match (name, operands) {
            // LLVM makes this of `exp2` of an integer.
            ("ldexp", &[Operand::Const(_, bits), _]) if bits == one => "a * (b as FLOAT).exp2()",
            _ => FUNCTIONS.iter().find(|(names, _)| names.contains(&name))?.1,
        };
        let rust_name = |ty: Type| match ty {
            Type::F32 => Some("f32"),
            Type::F64 => Some("f64"),
            Type::I32 => Some("i32"),
            _ => None,
        };
        let params: Option<Vec<_>> =
            operands.iter().map(|&operand| rust_name(self.builder.type_of(operand))).collect();
        let float = rust_name(ty.container()).filter(|_| ty.container().is_float())?;
        let helper = self.helpers.number(&params?, float, &body.replace("FLOAT", float));
        Some(self.builder.value(Opcode::Helper(helper), operands, ty.container()))
    }

    pub(super) fn compare_floats(&mut self, predicate: &str, a: Operand, b: Operand) -> Option<Operand> {
        let opposite = match predicate {
            "true" => return Some(TRUE),
            "false" => return Some(FALSE),
            "oeq" => return Some(self.builder.compare(Compare::FEq, a, b)),
            "une" => return Some(self.builder.compare(Compare::FNe, a, b)),
            "olt" => return Some(self.builder.compare(Compare::FLt, a, b)),
            "ole" => return Some(self.builder.compare(Compare::FLe, a, b)),
            "ogt" => return Some(self.builder.compare(Compare::FLt, b, a)),
            "oge" => return Some(self.builder.compare(Compare::FLe, b, a)),
            "one" => return Some(self.either(Compare::FLt, [a, b], [b, a])),
            "uno" => return Some(self.either(Compare::FNe, [a, a], [b, b])),
            "ueq" => "one",
            "ord" => "uno",
            "ult" => "oge",
            "ule" => "ogt",
            "ugt" => "ole",
            "uge" => "olt",
            _ => return None,
        };
        let opposite = self.compare_floats(opposite, a, b)?;
        Some(self.builder.not(opposite))
    }

    fn either(&mut self, op: Compare, first: [Operand; 2], second: [Operand; 2]) -> Operand {
        let first = self.builder.compare(op, first[0], first[1]);
        let second = self.builder.compare(op, second[0], second[1]);
        self.builder.binary(Binary::Or, first, second)
    }

    /// `llvm.is.fpclass`. Each class is a range of bit patterns, or one for each sign.
    pub(super) fn is_in_classes(&mut self, value: Operand, ty: Scalar, classes: u128) -> Operand {
        let bits = self.builder.bits_of(value);
        let container = self.builder.type_of(bits);
        let sign = 1u128 << (ty.bits() - 1);
        let normal = 1u128 << if ty == Scalar::F32 { 23 } else { 52 };
        let infinity = sign - normal;
        let quiet = infinity + normal / 2;
        // The bit of the class when it is positive, the bit when it is negative, and its range.
        let table = [
            (0, 0, infinity + 1..quiet),
            (1, 1, quiet..sign),
            (9, 2, infinity..infinity + 1),
            (8, 3, normal..infinity),
            (7, 4, 1..normal),
            (6, 5, 0..1),
        ];
        let mut found = FALSE;
        for (positive, negative, range) in table {
            for (class, start) in [(positive, range.start), (negative, range.start + sign)] {
                if classes >> class & 1 == 1 {
                    let distance = self.builder.binary_with(Binary::Sub, bits, start);
                    let len = Operand::Const(container, range.end - range.start);
                    let is_within = self.builder.compare(Compare::ULt, distance, len);
                    found = self.builder.binary(Binary::Or, found, is_within);
                }
            }
        }
        found
    }
}
