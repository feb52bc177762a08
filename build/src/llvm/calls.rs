//! Calls, and what stands in for the functions of `std` and the C library that need no operating system.

use terrane_ir::Type;

use super::cursor::Cursor;
use super::function::{Reader, Typed};
use super::memory::Address;
use super::types::Ty;
use super::{Kind, Result};
use crate::ssa::{Op, Operand};

impl<'a> Reader<'a> {
    pub(super) fn call(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Operand>> {
        let result = self.scope.file.ty(cursor)?;
        // A variadic function's parameters.
        cursor.skip_parentheses();
        if cursor.eat_word("asm") {
            return self.assembly(cursor, &result);
        }
        let mut ahead = *cursor;
        if let Some(name) = ahead.name("@").ok().and_then(|name| name.strip_prefix("llvm.")) {
            return self.intrinsic(name, &mut ahead, &result);
        }
        let callee = self.value(cursor, &result)?[0];
        let arguments = self.arguments(cursor)?;
        if let Operand::Global(symbol, _) = callee
            && self.scope.symbols.kind(symbol) == Kind::ExternalFunction
            && let Some(leaves) = self.stand_in(&self.scope.symbols.name(symbol), &arguments, &result)
        {
            return Ok(leaves);
        }
        let operands = [vec![callee], leaves_of(&arguments)].concat();
        Ok(self.builder.append(Op::Call, operands, &result.containers()))
    }

    pub(super) fn arguments(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Typed>> {
        cursor.expect("(")?;
        let mut arguments = Vec::new();
        while !cursor.eat(")") {
            let mut attributes = *cursor;
            let mut argument = self.typed(cursor)?;
            self.scope.file.ty(&mut attributes)?;
            attributes.attributes(|word| word == "byval" || super::constants::starts_constant(word))?;
            // The callee gets a copy of its own.
            if attributes.eat("byval(") {
                let extent = self.scope.file.ty(&mut attributes)?.extent();
                let copy = self.temporary(terrane_ir::Extent { align: argument.align, ..extent });
                self.copy(copy, Address { pointer: argument.leaves[0], align: argument.align }, extent.bytes);
                argument.leaves = vec![copy.pointer];
            }
            arguments.push(argument);
        }
        Ok(arguments)
    }

    /// Calls a routine of the support crate.
    pub(super) fn call_support(
        &mut self,
        name: &str,
        arguments: &[Operand],
        results: &[Type],
    ) -> Vec<Operand> {
        let callee = Operand::Global(self.scope.symbols.exported(name), 0);
        self.builder.append(Op::Call, [&[callee], arguments].concat(), results)
    }

    fn stand_in(&mut self, name: &str, arguments: &[Typed], result: &Ty) -> Option<Vec<Operand>> {
        let operands = leaves_of(arguments);
        Some(match (name, arguments) {
            ("terrane_touch", _) => self.builder.append(Op::Touch, operands, &[]),
            ("memcmp" | "bcmp", _) => self.call_support("terrane_memcmp", &operands, &result.containers()),
            ("strlen", _) => self.call_support("terrane_strlen", &operands, &result.containers()),
            ("memcpy" | "memmove", [to, from, len]) => {
                self.bulk_operation(name, to, from, len.leaves[0]);
                to.leaves.clone()
            }
            ("std_detect::detect::cache::detect_and_initialize", _) => zeros(result),
            // Nothing can have been allocated, so this is only ever on a path that is not taken.
            ("__rustc::__rust_dealloc", _) => Vec::new(),
            ("abort" | "std::process::abort", _) => self.abort(),
            _ => {
                let lane = result.lane()?;
                let name = if lane.container() == Type::F32 { name.strip_suffix('f')? } else { name };
                vec![self.float_function(name, lane, &operands)?]
            }
        })
    }

    pub(super) fn abort(&mut self) -> Vec<Operand> {
        self.builder.fault("the program aborted", &[]);
        Vec::new()
    }
}

pub(super) fn leaves_of(arguments: &[Typed]) -> Vec<Operand> {
    arguments.iter().flat_map(|argument| argument.leaves.iter().copied()).collect()
}

pub(super) fn zeros(ty: &Ty) -> Vec<Operand> {
    ty.containers().into_iter().map(|ty| Operand::Const(ty, 0)).collect()
}
