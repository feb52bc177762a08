//! A kernel on a GPU: its name, its signature, and the annotations that bound its launch.

use super::data::allocation;
use super::{Emitter, stored_type};
use crate::compiler::ir::{Cast, Extent, Op, Param, Root, Type};
use crate::error::Result;
use crate::tree::Bounds;

pub(crate) const GPU_TRIPLE: &str = "nvptx64-nvidia-cuda";

/// Leaves 64 out of the native widths, which a GPU's registers do not have, so that LLVM narrows
/// arithmetic where it can and never widens it.
pub(super) const LAYOUT: &str = "e-i64:64-i128:128-v16:16-v32:32-n16:32";

/// The driver places a parameter that is aligned to more than this by rules of its own.
pub(crate) const MOST_PARAMETER_ALIGN: u64 = 16;

/// Names that PTX, its assembler or our own modules keep for themselves.
const RESERVED: [&str; 6] = ["", "_", "WARP_SZ", "function_name", "inlined_at", "vprintf"];

/// A kernel's name in PTX: its Rust name, wherever PTX allows that.
pub(crate) fn entry_name(name: &str) -> String {
    let escape = |letter: char| match letter {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' => letter.to_string(),
        _ => format!("_u{:04x}", u32::from(letter)),
    };
    let name: String = name.trim_start_matches("r#").chars().map(escape).collect();
    let is_refused =
        RESERVED.contains(&name.as_str()) || name.starts_with(|first: char| first.is_ascii_digit());
    if is_refused { format!("kernel_{name}") } else { name }
}

impl Emitter<'_> {
    pub(super) fn gpu_kernel(mut self) -> Result<()> {
        let name = entry_name(&self.module.name);
        let lines = self.start_lines(&name);
        self.grid_step("start");
        self.start_tiles();
        self.block(self.function.body, "br label %done")?;
        self.cold_paths();
        self.label("done");
        self.body += &self.end_tiles();
        self.grid_step("end");
        self.push("ret void");
        let parameters = self.gpu_parameters();
        self.annotate(&name, &parameters);
        self.define(&format!(
            "define ptx_kernel void @{name}({}) convergent nounwind{lines}",
            parameters.join(", ")
        ));
        Ok(())
    }

    /// Tells the assembler the size of a block, and how many registers it may use.
    fn annotate(&mut self, name: &str, parameters: &[String]) {
        let Bounds { max_threads, min_blocks, max_registers, stack_bytes: _ } = self.module.demands.bounds;
        let mut pairs = String::new();
        let mut add = |key: &str, value: usize| pairs += &format!(r#", !"{key}", i32 {value}"#);
        if let Some([x, y, z]) = self.variant.block {
            add("reqntidx", x as usize);
            add("reqntidy", y as usize);
            add("reqntidz", z as usize);
        } else if let Some(threads) = max_threads {
            add("maxntidx", threads);
        }
        if let Some(blocks) = min_blocks.or(self.resident_blocks) {
            add("minctasm", blocks);
        }
        if let Some(registers) = max_registers {
            add("maxnreg", registers);
        }
        // Inline PTX must see a tensor map where the driver put it, and not in a local copy.
        if self.module.any_op(|op| matches!(op, Op::Assembly(assembly, _) if assembly.reads_tensor_map)) {
            let values = (1..).zip(parameters).filter(|(_, parameter)| parameter.contains("byval"));
            let numbers: Vec<_> = values.map(|(number, _)| format!("i32 {number}")).collect();
            pairs += &format!(r#", !"grid_constant", !{{{}}}"#, numbers.join(", "));
        }
        if !pairs.is_empty() {
            let node = self.metadata_node(&format!("!{{ptr @{name}{pairs}}}"));
            self.unit.globals.insert(format!("!nvvm.annotations = !{{{node}}}"));
        }
    }

    fn gpu_parameters(&self) -> Vec<String> {
        let mut list = vec!["ptr %reports".to_owned(), "i64 %launch".to_owned()];
        let mut end = size_of::<crate::compiler::abi::Header>() as u64;
        let globals = &self.function.globals;
        let (starts, _) = globals.parameter_layout();
        for (index, (&param, start)) in globals.params.iter().zip(starts).enumerate() {
            let Extent { bytes, align } = param.extent();
            if align > MOST_PARAMETER_ALIGN && start > end {
                list.push(format!("ptr byval([{} x i8]) align 1 %padding{index}", start - end));
            }
            end = start + bytes;
            let ty = match param {
                Param::Bytes(_) => {
                    format!("ptr byval([{bytes} x i8]) align {} readonly", align.min(MOST_PARAMETER_ALIGN))
                }
                Param::Address { .. } => format!("ptr{}", self.address_attributes(param)),
                _ => stored_type(param.ty()).to_owned(),
            };
            list.push(format!("{ty} %p{index}"));
        }
        list
    }

    /// Other threads write through `&mut [T]`, so only `&[T]` is `noalias`.
    pub(super) fn address_attributes(&self, param: Param) -> String {
        let Param::Address { writable, align, .. } = param else { return String::new() };
        let align = if self.variant.aligned { align.max(16) } else { align };
        format!("{} align {align}", if writable { "" } else { " noalias readonly" })
    }

    pub(super) fn gpu_param(&mut self, index: u32, param: Param) -> String {
        match param {
            Param::Bytes(extent) if extent.align > MOST_PARAMETER_ALIGN => {
                let name = format!("%aligned{index}");
                if self.at_entry(&name, &allocation(extent)) {
                    let copy =
                        self.copy_text(&name, &format!("%p{index}"), extent.bytes, MOST_PARAMETER_ALIGN);
                    self.entry += &format!("  {copy}\n");
                }
                name
            }
            Param::Bytes(_) if self.may_be_compared_or_frozen(index) => {
                let name = format!("%opaque{index}");
                self.at_entry(&name, &format!(r#"call ptr asm "mov.b64 $0, $1;", "=l,l"(ptr %p{index})"#));
                name
            }
            _ => format!("%p{index}"),
        }
    }

    /// Whether a parameter's address may come to be compared or frozen. LLVM overlooks both when it decides
    /// to read a parameter in place, and then ends the process on meeting them.
    fn may_be_compared_or_frozen(&self, index: u32) -> bool {
        let function = self.function;
        let mut escapes = false;
        let mut inspects_pointers = false;
        function.walk(function.body, &mut |result, op| {
            let is_ours = |value| self.analyses.addresses.roots(value).contains(&Root::Param(index));
            if let Op::Call { callee, .. } = *op
                && (op.any_operand(is_ours) || self.unit.signatures[callee.index()].params.contains(&index))
            {
                escapes = true;
                inspects_pointers = true;
            }
            escapes |= match *op {
                Op::Store { value, .. } => is_ours(value),
                Op::Set(..) | Op::Select { .. } | Op::Compare(..) | Op::Cast(..) => op.any_operand(is_ours),
                _ => false,
            };
            inspects_pointers |= match *op {
                Op::Load { .. } => function.type_of(result) == Type::Ptr,
                Op::Compare(_, value, _) | Op::Cast(Cast::Bits, value) => {
                    function.type_of(value) == Type::Ptr
                }
                _ => false,
            };
        });
        escapes && inspects_pointers
    }
}
