//! LLVM's intrinsics.

use terrane_ir::Extent;

use super::calls::zeros;
use super::cursor::Cursor;
use super::function::{Reader, Typed};
use super::types::{Scalar, Ty};
use super::{Kind, Result};
use crate::ssa::Operand;

/// Those that only tell the optimiser or the processor something.
const HINTS: [&str; 8] = [
    "lifetime.",
    "assume",
    "experimental.noalias.",
    "dbg.",
    "prefetch",
    "sideeffect",
    "donothing",
    "x86.sse2.pause",
];

impl<'a> Reader<'a> {
    /// `name` is what follows `llvm.`.
    pub(super) fn intrinsic(
        &mut self,
        name: &str,
        cursor: &mut Cursor<'a>,
        result: &Ty,
    ) -> Result<Vec<Operand>> {
        if HINTS.iter().any(|hint| name.starts_with(hint)) {
            return Ok(Vec::new());
        }
        let arguments = self.arguments(cursor)?;
        if name.starts_with("x86.") || name.starts_with("aarch64.") {
            return self.machine_intrinsic(name, &arguments, result);
        }
        let name = without_types(name);
        if name == "threadlocal.address" {
            return Err("uses a thread-local".into());
        }
        self.portable_intrinsic(name, &arguments, result).ok_or_else(|| cursor.unknown())
    }

    fn portable_intrinsic(&mut self, name: &str, arguments: &[Typed], result: &Ty) -> Option<Vec<Operand>> {
        match (name, arguments) {
            ("trap" | "ubsantrap", _) => return Some(self.abort()),
            ("is.constant", _) => return Some(zeros(result)),
            ("expect", [value, ..]) => return Some(value.leaves.clone()),
            ("memcpy" | "memmove" | "memset", [first, second, len, _]) => {
                self.bulk_operation(name, first, second, len.leaves[0]);
                return Some(Vec::new());
            }
            _ => {}
        }
        if let Some(operation) = name.strip_prefix("vector.reduce.") {
            return Some(vec![self.reduce(operation, arguments)?]);
        }
        let first = arguments.first()?;
        let mut leaves = Vec::new();
        let mut overflows = Vec::new();
        for index in 0..first.leaves.len() {
            // A scalar beside vectors serves every lane.
            let lanes: Vec<_> =
                arguments.iter().map(|argument| argument.leaves[index % argument.leaves.len()]).collect();
            if let Some(operation) = name.strip_suffix(".with.overflow") {
                let [wrapped, has_wrapped] =
                    self.with_overflow(operation, first.lane(), lanes[0], lanes[1])?;
                leaves.push(wrapped);
                overflows.push(has_wrapped);
            } else {
                leaves.push(self.lane_intrinsic(name, first.lane(), &lanes, result.lane()?)?);
            }
        }
        Some([leaves, overflows].concat())
    }

    fn lane_intrinsic(
        &mut self,
        name: &str,
        ty: Scalar,
        operands: &[Operand],
        result: Scalar,
    ) -> Option<Operand> {
        match (name, operands) {
            ("fptoui.sat" | "fptosi.sat", &[value])
                if result.bits() == 8 * result.container().bytes() as u32 =>
            {
                Some(self.convert(&name[..6], value, ty, result))
            }
            ("is.fpclass", &[value, Operand::Const(_, classes)]) => {
                Some(self.is_in_classes(value, ty, classes))
            }
            ("ucmp" | "scmp", &[a, b]) => self.three_way(&name[..1], ty, [a, b], result),
            ("ptrmask", &[address, mask]) => {
                let bits = self.builder.bits_of(address);
                let bits = self.builder.binary(terrane_ir::Binary::And, bits, mask);
                Some(self.convert("inttoptr", bits, Scalar::Int(64), ty))
            }
            _ if matches!(ty, Scalar::Int(_)) => self.integer_function(name, ty, operands),
            _ => self.float_function(name, ty, operands),
        }
    }

    /// An instruction of the host's, if the support crate has a routine for it.
    fn machine_intrinsic(&mut self, name: &str, arguments: &[Typed], result: &Ty) -> Result<Vec<Operand>> {
        if name == "x86.xgetbv" {
            return Ok(zeros(result));
        }
        if let [carry, a, b] = arguments
            && let Some(operation) = [("x86.addcarry.", "uadd"), ("x86.subborrow.", "usub")]
                .iter()
                .find(|it| name.starts_with(it.0))
            && let Some(leaves) =
                self.with_carry(operation.1, a.lane(), carry.leaves[0], [a.leaves[0], b.leaves[0]])
        {
            return Ok(leaves);
        }
        let routine = format!("terrane_{}", name.replace('.', "_"));
        let symbol = self.scope.symbols.exported(&routine);
        if self.scope.symbols.kind(symbol) != Kind::Function {
            return Err(format!("uses an instruction of the host's CPU, `{name}`"));
        }
        let output = self.temporary(Extent { align: 16, ..result.extent() });
        let mut addresses = vec![output.pointer];
        for argument in arguments {
            let input = self.temporary(Extent { align: 16, ..argument.ty.extent() });
            self.store(input, argument);
            addresses.push(input.pointer);
        }
        self.call_support(&routine, &addresses, &[]);
        Ok(self.load(output, result))
    }
}

/// An intrinsic's name without the types at its end, such as `.v4f32` and `.p0`.
fn without_types(mut name: &str) -> &str {
    let is_type = |part: &str| {
        part.starts_with(['i', 'f', 'v', 'p']) && part[1..].starts_with(|it: char| it.is_ascii_digit())
    };
    while let Some((stem, _)) = name.rsplit_once('.').filter(|(_, last)| is_type(last)) {
        name = stem;
    }
    name
}
