//! A kernel on the CPU: its entry point, its parameters and the launch's dimensions.
//!
//! The entry point runs a whole block, with loops over its threads (`thread_loops`), or a row of blocks (`rows`). If
//! threads must wait for each other or are checked, it runs one turn of a warp instead (`suspend`).

use super::data::allocation;
use super::primitives::AXES;
use super::{Emitter, stored_type};
use crate::compiler::abi::{BlockContext, Header};
use crate::compiler::analysis::{Affine, Probes};
use crate::compiler::ir::{Effects, Extent, Function, Op, Param, Role};
use crate::error::Result;
use std::mem::offset_of;

pub(crate) const HOST_ENTRY: &str = "terrane_block";

#[cfg(not(target_arch = "aarch64"))]
const TARGET: [&str; 2] = [
    "x86_64-unknown-linux-gnu",
    "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128",
];
#[cfg(target_arch = "aarch64")]
const TARGET: [&str; 2] =
    ["aarch64-unknown-linux-gnu", "e-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"];

pub(crate) const HOST_TRIPLE: &str = TARGET[0];
pub(super) const LAYOUT: &str = TARGET[1];

/// How the threads run through one function.
#[derive(Default)]
pub(super) struct CpuState<'a> {
    /// Whether a thread starts before the last has ended, so that each needs memory of its own.
    pub interleaves: bool,
    /// Whether a thread can exit while others have more to do, so that each needs a flag that says so.
    pub tracks_exits: bool,
    /// The number of the block that the current loop over threads runs.
    pub current: u32,
    /// How many threads a chunk has, if threads run in rows.
    pub chunk: Option<u32>,
    /// Present along with `chunk`.
    pub affine: Option<Affine<'a>>,
    /// Present if threads take turns.
    pub probes: Option<Probes>,
    /// The probes from which a thread can resume.
    pub resume_points: Vec<u32>,
    /// The calls within which a thread can be suspended.
    pub suspending_calls: Vec<u32>,
}

impl CpuState<'_> {
    pub fn new(function: &Function, probes: Option<Probes>) -> Self {
        let interleaves = probes.is_some() && function.any_op(function.body, Op::suspends);
        Self { interleaves, probes, ..Self::default() }
    }

    /// Tells the current loop's names from those of the others.
    pub fn suffix(&self) -> String {
        format!(".{}", self.current)
    }
}

impl Emitter<'_> {
    pub(super) fn cpu_kernel(mut self) -> Result<()> {
        if self.cpu.probes.is_none() {
            self.plan_thread_loops();
        }
        self.dimensions();
        if self.cpu.tracks_exits {
            self.block_memory("%states", Extent { bytes: 4 * self.most_threads(), align: 64 });
            self.at_entry("%live", "alloca i64");
            let bytes = assign!(self, "mul i64 %threads, 4");
            let arguments = ["ptr %states".into(), "i8 0".into(), format!("i64 {bytes}"), "i1 false".into()];
            self.call_void("llvm.memset.p0.i64", &arguments);
            self.push("store i64 %threads, ptr %live");
        }
        self.block(self.function.body, "br label %done")?;
        self.label("done");
        self.push("ret void");
        let parameters = self.cpu_parameters();
        let entry = self.entry_function(&parameters);
        self.unit.globals.insert(entry);
        let signature =
            format!("define internal void @terrane.body({}) alwaysinline nounwind", parameters.join(", "));
        self.define(&signature);
        Ok(())
    }

    /// Finds how the loops over threads must run.
    fn plan_thread_loops(&mut self) {
        let function = self.function;
        self.plan_rows();
        self.unit.memory.scratch.serves_rows = self.cpu.chunk.is_some();
        let is_last = |value| function[function.body].last() == Some(&value);
        function.walk(function.body, &mut |value, op| {
            if let Op::EachThread(block) = *op
                && !is_last(value)
            {
                self.cpu.interleaves = true;
                self.cpu.tracks_exits |= function.effects(block).contains(Effects::MAY_EXIT);
            }
        });
    }

    /// Names the block's index and the launch's dimensions, after the GPU's registers for them.
    pub(super) fn dimensions(&mut self) {
        let fields = [
            ("ctaid", offset_of!(BlockContext, block_idx)),
            ("ntid", offset_of!(BlockContext, block_dim)),
            ("nctaid", offset_of!(BlockContext, grid_dim)),
        ];
        for (register, offset) in fields {
            for (place, axis) in AXES.into_iter().enumerate() {
                let narrow = match self.variant.block {
                    Some(block) if register == "ntid" => block[place].to_string(),
                    _ => self.context_field(&format!("%{register}.{axis}.narrow"), "i32", offset + 4 * place),
                };
                // A row changes this index as it goes, and passes it to each function that it calls.
                let is_in_row = self.cpu.chunk.is_some() || self.function.role != Role::Kernel;
                let varies = register == "ctaid" && axis == 'x' && is_in_row;
                let name = if varies { "%first.block".to_owned() } else { format!("%{register}.{axis}") };
                self.at_entry(&name, &format!("zext nneg i32 {narrow} to i64"));
            }
        }
        self.at_entry("%plane", "mul nuw nsw i64 %ntid.x, %ntid.y");
        self.at_entry("%threads", "mul nuw nsw i64 %plane, %ntid.z");
    }

    /// Loads a field of the [`BlockContext`] in the entry block.
    pub(super) fn context_field(&mut self, name: &str, ty: &str, offset: usize) -> String {
        self.at_entry(&format!("{name}.field"), &format!("getelementptr i8, ptr %context, i64 {offset}"));
        self.at_entry(name, &format!("load {ty}, ptr {name}.field"));
        name.to_owned()
    }

    fn cpu_parameters(&self) -> Vec<String> {
        let hidden =
            ["ptr %context", "ptr noalias %scratch", "ptr %reports", "i64 %launch"].map(String::from);
        let declare = |(index, &param): (usize, &Param)| {
            format!("{}{} %p{index}", stored_type(param.ty()), self.address_attributes(param))
        };
        hidden.into_iter().chain(self.function.globals.params.iter().enumerate().map(declare)).collect()
    }

    /// Unpacks the parameter block for the body.
    fn entry_function(&mut self, parameters: &[String]) -> String {
        let body = std::mem::take(&mut self.body);
        let hidden = [
            ("%scratch", "ptr", "%context", offset_of!(BlockContext, scratch)),
            ("%reports", "ptr", "%params", offset_of!(Header, reports)),
            ("%launch", "i64", "%params", offset_of!(Header, launch)),
        ];
        for (name, ty, base, offset) in hidden {
            let field = assign!(self, "getelementptr i8, ptr {base}, i64 {offset}");
            line!(self, "{name} = load {ty}, ptr {field}, align 1");
        }
        let globals = &self.function.globals;
        let (offsets, _) = globals.parameter_layout();
        for (index, (&param, offset)) in globals.params.iter().zip(offsets).enumerate() {
            let field = assign!(self, "getelementptr i8, ptr %params, i64 {offset}");
            if matches!(param, Param::Bytes(_)) && self.cpu.probes.is_some() {
                line!(self, "%p{index} = getelementptr i8, ptr {field}, i64 0");
            } else if let Param::Bytes(extent) = param {
                line!(self, "%p{index} = {}", allocation(extent));
                let copy = self.copy_text(&format!("%p{index}"), &field, extent.bytes, 1);
                self.push(&copy);
            } else {
                line!(self, "%p{index} = load {}, ptr {field}, align 1", stored_type(param.ty()));
            }
        }
        line!(self, "call void @terrane.body({})", parameters.join(", "));
        let unpack = std::mem::replace(&mut self.body, body);
        let attributes = r#"nounwind "probe-stack"="inline-asm""#;
        format!(
            "define void @{HOST_ENTRY}(ptr %params, ptr %context) {attributes} {{\n{unpack}  ret void\n}}"
        )
    }
}
