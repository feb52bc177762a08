//! Inline PTX, as LLVM's inline assembly: its constraints, and the attributes that say how it may be moved.

use super::{Emitter, llvm_type};
use crate::compiler::ir::{Assembly, Input, Type, Value};
use std::fmt::Write;

/// The constraint for a register of this type.
pub(super) fn register(ty: Type) -> char {
    match ty {
        Type::Bool => 'b',
        Type::I8 | Type::I16 => 'h',
        Type::I32 => 'r',
        Type::F32 => 'f',
        Type::F64 => 'd',
        Type::I64 | Type::Ptr | Type::I128 => 'l',
    }
}

fn result_type(assembly: &Assembly) -> String {
    let types: Vec<_> = assembly.outputs.iter().map(|&ty| llvm_type(ty)).collect();
    match types[..] {
        [] => "void".into(),
        [only] => only.into(),
        _ => format!("{{{}}}", types.join(", ")),
    }
}

/// Text as it stands between quotes in LLVM's IR.
pub(super) fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for byte in text.bytes() {
        let is_plain = matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\';
        if is_plain {
            escaped.push(byte.into());
        } else {
            _ = write!(escaped, "\\{byte:02X}");
        }
    }
    escaped
}

impl Emitter<'_> {
    pub(super) fn ptx(&mut self, assembly: &Assembly, operands: &[Value]) -> String {
        let mut constraints: Vec<_> =
            assembly.outputs.iter().map(|&ty| format!("={}", register(ty))).collect();
        let mut arguments = Vec::new();
        for (&input, &operand) in assembly.inputs.iter().zip(operands) {
            let (constraint, argument) = self.ptx_input(input, operand);
            constraints.push(constraint);
            arguments.push(argument);
        }
        if assembly.touches_memory {
            constraints.push("~{memory}".into());
        }
        let kind = if assembly.is_pure { "asm" } else { "asm sideeffect" };
        let attributes = if assembly.is_pure {
            "willreturn memory(none)"
        } else if assembly.touches_memory {
            "convergent"
        } else {
            "convergent memory(inaccessiblemem: readwrite)"
        };
        let call = format!(
            r#"call {} {kind} "{}", "{}"({}) nounwind {attributes}"#,
            result_type(assembly),
            escaped(&assembly.template),
            constraints.join(","),
            arguments.join(", "),
        );
        if assembly.outputs.is_empty() {
            self.push(&call);
            return String::new();
        }
        self.assign(&call)
    }

    /// An input's constraint and argument.
    fn ptx_input(&mut self, input: Input, operand: Value) -> (String, String) {
        let typed = self.typed(operand);
        match input {
            Input::Register => (register(self.function.type_of(operand)).into(), typed),
            Input::Tied(output) => (output.to_string(), typed),
            Input::Immediate => ("n".into(), typed),
            Input::Shared => {
                let address = assign!(self, "addrspacecast {typed} to ptr addrspace(3)");
                let offset = assign!(self, "ptrtoint ptr addrspace(3) {address} to i32");
                ("r".into(), format!("i32 {offset}"))
            }
            Input::Global => {
                let address = assign!(self, "addrspacecast {typed} to ptr addrspace(1)");
                ("l".into(), format!("ptr addrspace(1) {address}"))
            }
        }
    }

    pub(super) fn ptx_output(&mut self, whole: Value, assembly: &Assembly, index: u32) -> String {
        assign!(self, "extractvalue {} {}, {index}", result_type(assembly), self.name(whole))
    }
}
