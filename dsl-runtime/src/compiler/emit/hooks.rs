//! Instrumentation for the checker: before each access, a checked kernel calls a hook with its address.
//!
//! The hook gives back the address to use, so that the checker can steer a bad access away from memory it would spoil.

use super::Emitter;
use crate::compiler::abi::BlockContext;
use crate::compiler::abi::scheduler::{Access, AccessKind, Root};
use crate::compiler::analysis::watched;
use crate::compiler::ir::{self, Constant, Op, Param, Value};
use crate::error::Result;
use crate::tree::{AtomicOp, Primitive};
use std::mem::offset_of;
use std::ops::Range;

impl Emitter<'_> {
    /// Writes an instruction of a checked kernel, at which no thread stops.
    pub(super) fn checked_instruction(&mut self, value: Value, probes: Range<u32>) -> Result<()> {
        match self.function[value].op {
            // Without `inbounds`, as the address may be just the mistake to be found.
            Op::Offset { base, index, stride } => {
                let base = self.typed(base);
                let index = self.typed(index);
                self.names[value.index()] = assign!(self, "getelementptr [{stride} x i8], {base}, {index}");
            }
            Op::Primitive(Primitive::Fence(..), _) => {
                self.call_hook(probes.start, "null", "0");
                self.instruction(value)?;
            }
            Op::Call { .. } => {
                self.instruction(value)?;
                self.call_hook(probes.start, "null", "0");
            }
            _ => {
                // The instruction is written with each address renamed to the one that the checker gave.
                let accesses = watched(self.function, &self.analyses.addresses, value);
                let mut swapped = Vec::new();
                for ((address, access), probe) in accesses.into_iter().zip(probes) {
                    swapped.push((address, self.checked_address(value, address, access, probe)));
                }
                swapped.dedup_by_key(|(address, _)| *address);
                self.swap_names(&mut swapped);
                self.instruction(value)?;
                self.swap_names(&mut swapped);
            }
        }
        Ok(())
    }

    fn swap_names(&mut self, names: &mut [(Value, String)]) {
        for (value, name) in names {
            std::mem::swap(&mut self.names[value.index()], name);
        }
    }

    pub(super) fn call_hook(&mut self, probe: u32, address: &str, detail: &str) -> String {
        let hook = self.context_field("%hook", "ptr", offset_of!(BlockContext, hook));
        let checker = self.context_field("%checker", "ptr", offset_of!(BlockContext, checker));
        let address = self.address_as_integer(address);
        let arguments = format!("ptr {checker}, i32 {probe}, i32 %number, i64 {address}, i64 {detail}");
        let allowed = assign!(self, "call i64 {hook}({arguments}) nounwind");
        assign!(self, "inttoptr i64 {allowed} to ptr")
    }

    fn address_as_integer(&mut self, address: &str) -> String {
        assign!(self, "ptrtoint ptr {address} to i64")
    }

    /// The address that the checker lets an access use.
    fn checked_address(&mut self, value: Value, address: Value, access: Access, probe: u32) -> String {
        let name = self.name(address).to_owned();
        let detail = match (access.root, access.kind, &self.function[value].op) {
            (Root::Private(_), ..) => {
                let root = match self.analyses.addresses.root(address) {
                    ir::Root::Slot(slot) => self.slot(slot),
                    ir::Root::Constant(constant) => self.constant_data(constant),
                    ir::Root::Param(index) => self.param(index),
                    _ => name.clone(),
                };
                self.distance(&root, &name)
            }
            (_, AccessKind::Atomic(atomic), Op::Primitive(_, operands))
                if atomic.op == AtomicOp::CompareExchange =>
            {
                self.widened(operands[1])
            }
            _ => "0".to_owned(),
        };
        if access.root != Root::Unknown {
            return self.call_hook(probe, &name, &detail);
        }
        let is_fixed = self.is_read_only_data(&name, access.extent.bytes);
        line!(self, "br i1 {is_fixed}, label %fixed{probe}, label %watch{probe}");
        self.label(&format!("watch{probe}"));
        let allowed = self.call_hook(probe, &name, &detail);
        line!(self, "br label %vetted{probe}");
        self.label(&format!("fixed{probe}"));
        self.fall_into(&format!("vetted{probe}"));
        assign!(self, "phi ptr [{allowed}, %watch{probe}], [{name}, %fixed{probe}]")
    }

    fn distance(&mut self, from: &str, to: &str) -> String {
        let from = self.address_as_integer(from);
        let to = self.address_as_integer(to);
        assign!(self, "sub i64 {to}, {from}")
    }

    /// Whether the bytes lie in a constant or a parameter, whose addresses only the kernel knows.
    fn is_read_only_data(&mut self, address: &str, bytes: u64) -> String {
        let globals = &self.function.globals;
        let mut ranges = Vec::new();
        for (index, data) in (0..).zip(&globals.constants) {
            ranges.push((self.constant_data(Constant(index)), data.bytes.len() as u64));
        }
        for (index, param) in (0..).zip(&globals.params) {
            if let Param::Bytes(extent) = param {
                ranges.push((self.param(index), extent.bytes));
            }
        }
        let mut found = "false".to_owned();
        for (start, size) in ranges {
            if size < bytes {
                continue;
            }
            let offset = self.distance(&start, address);
            let inside = assign!(self, "icmp ule i64 {offset}, {}", size - bytes);
            found = assign!(self, "or i1 {found}, {inside}");
        }
        found
    }
}
