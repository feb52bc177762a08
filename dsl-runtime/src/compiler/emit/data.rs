//! Storage and access to it: parameters, variables, slots, shared memory and constants, and loads and stores.

use super::{Emitter, Machine, llvm_type, stored_type};
use crate::compiler::ir::{Constant, Extent, Overlay, Param, Role, Shared, Slot, Space, Type, Value, Var};
use std::fmt::Write;

/// For a GPU, LLVM makes a loop over single bytes of a longer copy, unless it is told to write it out.
const MOST_PLAIN_COPY_BYTES: u64 = 64;
const MOST_COPY_ACCESSES: u64 = 64;

impl Emitter<'_> {
    pub(super) fn slot(&mut self, slot: Slot) -> String {
        let Overlay { arena, offset } = self.function.storage(slot);
        let name = format!("%slot{}", arena.0);
        let extent = self.function.slots[arena.index()];
        if self.machine == Machine::Cpu {
            let start = self.thread_memory(&name, extent);
            return self.offset_address(start, offset);
        }
        // An array that is filled or copied whole then takes 16 bytes at a time.
        let is_wide = extent.bytes >= 64 && extent.bytes.is_multiple_of(16);
        self.at_entry(&name, &allocation(if is_wide { extent.for_wide_access() } else { extent }));
        self.offset_address(name, offset)
    }

    /// The checker keeps all shared allocations apart, to know which one an access is to.
    pub(super) fn shared(&mut self, shared: Shared) -> String {
        if self.variant.checked {
            return self.shared_arena(shared);
        }
        let Overlay { arena, offset } = self.module.shared_storage(shared);
        let start = self.shared_arena(arena);
        self.offset_address(start, offset)
    }

    pub(super) fn offset_address(&mut self, address: String, bytes: u64) -> String {
        if bytes == 0 {
            address
        } else {
            assign!(self, "getelementptr inbounds i8, ptr {address}, i64 {bytes}")
        }
    }

    fn shared_arena(&mut self, shared: Shared) -> String {
        let extent = self.function.globals.shared[shared.index()].for_wide_access();
        if self.machine == Machine::Cpu {
            return self.shared_memory(shared, extent);
        }
        if let Some(offset) = self.module.tile_offset(shared) {
            let start = self.dynamic_shared();
            return self.offset_address(start, offset);
        }
        let name = format!("@terrane.shared{}", shared.0);
        let Extent { bytes, align } = extent;
        self.unit.globals.insert(format!(
            "{name} = internal addrspace(3) global [{} x i8] undef, align {align}",
            bytes.max(1)
        ));
        format!("addrspacecast (ptr addrspace(3) {name} to ptr)")
    }

    /// Defines a constant and those that it points at, and gives its generic address.
    pub(super) fn constant_data(&mut self, constant: Constant) -> String {
        let mut pending = vec![constant];
        while let Some(next) = pending.pop() {
            if self.unit.declared.insert(self.constant_address(next)) {
                let data = &self.function.globals.constants[next.index()];
                pending.extend(data.addresses.iter().map(|&(_, target)| target));
                let definition = self.constant_definition(next);
                self.unit.globals.insert(definition);
            }
        }
        self.constant_address(constant)
    }

    fn constant_address(&self, constant: Constant) -> String {
        match self.machine {
            Machine::Cpu => format!("@terrane.constant{}", constant.0),
            Machine::Gpu { .. } => {
                format!("addrspacecast (ptr addrspace(1) @terrane.constant{} to ptr)", constant.0)
            }
        }
    }

    fn constant_definition(&self, constant: Constant) -> String {
        let data = &self.function.globals.constants[constant.index()];
        // PTX has no empty arrays.
        let bytes = if data.bytes.is_empty() { &[0][..] } else { &data.bytes };
        let mut fields = Vec::new();
        let mut start = 0;
        for &(offset, target) in &data.addresses {
            fields.extend(byte_array(&bytes[start..offset as usize]));
            let mut address = self.constant_address(target);
            if let distance @ 1.. = data.distance_at(offset) {
                address = format!("getelementptr (i8, ptr {address}, i64 {})", distance.cast_signed());
            }
            fields.push(("ptr".to_owned(), address));
            start = offset as usize + 8;
        }
        fields.extend(byte_array(&bytes[start..]));
        let types: Vec<_> = fields.iter().map(|(ty, _)| ty.as_str()).collect();
        let values: Vec<_> = fields.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
        format!(
            "@terrane.constant{} = private unnamed_addr {}constant <{{{}}}> <{{{}}}>, align {}",
            constant.0,
            if self.machine == Machine::Cpu { "" } else { "addrspace(1) " },
            types.join(", "),
            values.join(", "),
            data.align,
        )
    }

    pub(super) fn param(&mut self, index: u32) -> String {
        self.used_params.insert(index);
        match self.function.globals.params[index as usize] {
            _ if self.function.role != Role::Kernel => self.received_param(index),
            Param::Scalar(Type::Bool) => assign!(self, "icmp ne i8 %p{index}, 0"),
            param if self.machine != Machine::Cpu => self.gpu_param(index, param),
            _ => format!("%p{index}"),
        }
    }

    pub(super) fn var(&mut self, var: Var) -> String {
        let name = format!("%var{}", var.0);
        let ty = llvm_type(self.function.vars[var.index()]);
        if self.at_entry(&name, &format!("alloca {ty}")) {
            self.entry += &format!("  store {ty} zeroinitializer, ptr {name}\n");
        }
        name
    }

    /// Memory that is unwritten, or that another thread is writing, must still give one definite value.
    pub(super) fn load(&mut self, address: Value, align: u64, ty: Type) -> String {
        let stored = stored_type(ty);
        let addresses = &self.analyses.addresses;
        let is_read_only = addresses.is_read_only(address);
        // LLVM finds by itself that a GPU may use its read-only cache, but not through a long chain of offsets.
        let is_invariant =
            is_read_only && self.machine != Machine::Cpu && addresses.space(address) == Space::Global;
        let hint = if is_invariant { ", !invariant.load !{}" } else { "" };
        let mut loaded = assign!(self, "load {stored}, {}, align {align}{hint}", self.typed(address));
        if !is_read_only {
            loaded = assign!(self, "freeze {stored} {loaded}");
        }
        if ty == Type::Bool { assign!(self, "icmp ne i8 {loaded}, 0") } else { loaded }
    }

    pub(super) fn store(&mut self, address: Value, value: Value, align: u64) {
        let stored = match self.function.type_of(value) {
            Type::Bool => {
                let byte = assign!(self, "zext {} to i8", self.typed(value));
                format!("i8 {byte}")
            }
            _ => self.typed(value),
        };
        line!(self, "store {stored}, ptr {}, align {align}", self.name(address));
    }

    pub(super) fn copy_text(&mut self, to: &str, from: &str, bytes: u64, align: u64) -> String {
        let [to, from] = [to, from].map(|address| format!("ptr align {align} {address}"));
        let is_written_out = self.machine != Machine::Cpu
            && bytes > MOST_PLAIN_COPY_BYTES
            && bytes / align.min(16) <= MOST_COPY_ACCESSES;
        let function = if is_written_out { "llvm.memcpy.inline.p0.p0.i64" } else { "llvm.memcpy.p0.p0.i64" };
        self.call_text("void", function, &[to, from, format!("i64 {bytes}"), "i1 false".into()])
    }
}

pub(super) fn allocation(extent: Extent) -> String {
    format!("alloca [{} x i8], align {}", extent.bytes, extent.align)
}

/// The type and the value of some bytes, unless there are none.
fn byte_array(bytes: &[u8]) -> Option<(String, String)> {
    if bytes.is_empty() {
        return None;
    }
    let mut text = String::with_capacity(bytes.len() * 3 + 3);
    text.push_str("c\"");
    for byte in bytes {
        _ = write!(text, "\\{byte:02X}");
    }
    text.push('"');
    Some((format!("[{} x i8]", bytes.len()), text))
}
