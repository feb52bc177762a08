//! The few pieces of inline assembly that common crates use on every x86-64 CPU: a test of its features, some
//! functions of floats, and selections in constant time.

use terrane_ir::{Binary, Compare, Type};

use super::Result;
use super::calls::zeros;
use super::cursor::{Cursor, unescape};
use super::function::Reader;
use super::types::{Scalar, Ty};
use crate::ssa::Operand;

const CPUID: [&str; 3] = ["mov ${0:q}, rbx", "cpuid", "xchg ${0:q}, rbx"];

/// The state of a piece of assembly.
struct Registers {
    /// By the operands' numbers, which start with the outputs.
    values: Vec<Operand>,
    is_zero: Option<Operand>,
}

impl<'a> Reader<'a> {
    pub(super) fn assembly(&mut self, cursor: &mut Cursor<'a>, result: &Ty) -> Result<Vec<Operand>> {
        cursor.attributes(|_| false)?;
        let text = String::from_utf8_lossy(&unescape(cursor.quoted()?)).into_owned();
        cursor.expect(",")?;
        let inputs = cursor.quoted()?.split(',').filter(|constraint| !constraint.starts_with(['=', '~']));
        let is_comment = |line: &&str| line.is_empty() || line.starts_with(['#', '/']);
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !is_comment(line)).collect();
        let refusal = || format!("has assembly for the host's CPU, `{:.80}`", lines.join("; "));
        // No features, so that a crate takes its portable path.
        if lines == CPUID {
            return Ok(zeros(result));
        }

        let mut registers = Registers { values: zeros(result), is_zero: None };
        let outputs = registers.values.len();
        for (constraint, argument) in inputs.zip(self.arguments(cursor)?) {
            let [value] = argument.leaves[..] else { return Err(refusal()) };
            registers.values.push(value);
            // An output starts as the input that is tied to it.
            if let Some(tied) = constraint.parse().ok().filter(|&tied: &usize| tied < outputs) {
                registers.values[tied] = value;
            }
        }
        for line in &lines {
            self.machine_instruction(line, &mut registers).ok_or_else(refusal)?;
        }
        registers.values.truncate(outputs);
        Ok(registers.values)
    }

    fn machine_instruction(&mut self, line: &str, registers: &mut Registers) -> Option<()> {
        let (mnemonic, operands) = line.split_once(' ')?;
        let operands: Vec<_> = operands.split(", ").map(register).collect::<Option<_>>()?;
        let values: Vec<_> = operands
            .iter()
            .map(|&(number, _)| registers.values.get(number).copied())
            .collect::<Option<_>>()?;
        let (destination, width) = operands[0];
        let ty = self.builder.type_of(values[0]);
        if values.iter().any(|&value| self.builder.type_of(value) != ty) {
            return None;
        }
        // The bits of a register beyond its value's are arbitrary, and would count in a flag.
        let fills_register = ty.is_integer() && width.unwrap_or(1) == ty.bytes();
        let float = if ty == Type::F32 { Scalar::F32 } else { Scalar::F64 };
        let zero = Operand::Const(ty, 0);
        registers.values[destination] = match (mnemonic, &values[..]) {
            ("sqrtss" | "sqrtsd", &[_, x]) => self.float_function("sqrt", float, &[x])?,
            ("vfmadd213ss" | "vfmadd213sd", &[a, b, c]) | ("vfmaddss" | "vfmaddsd", &[_, a, b, c]) => {
                self.float_function("fma", float, &[a, b, c])?
            }
            ("test", &[a, b]) if fills_register => {
                let common = self.builder.binary(Binary::And, a, b);
                registers.is_zero = Some(self.builder.compare(Compare::Eq, common, zero));
                a
            }
            ("xor", &[a, b]) if fills_register => {
                registers.is_zero = Some(self.builder.compare(Compare::Eq, a, b));
                self.builder.binary(Binary::Xor, a, b)
            }
            ("cmovz", &[kept, other]) if width? >= ty.bytes() => {
                self.builder.select(registers.is_zero?, other, kept)
            }
            ("cmovnz", &[kept, other]) if width? >= ty.bytes() => {
                self.builder.select(registers.is_zero?, kept, other)
            }
            _ => return None,
        };
        Some(())
    }
}

/// The number in an operand such as `${3:q}`, and the bytes that its letter stands for.
fn register(operand: &str) -> Option<(usize, Option<u64>)> {
    let inner = operand.strip_prefix("${")?.strip_suffix('}')?;
    let (number, letter) = inner.split_once(':').unwrap_or((inner, ""));
    let width = ["b", "w", "k", "q"].iter().position(|&it| it == letter).map(|power| 1 << power);
    Some((number.parse().ok()?, width))
}
