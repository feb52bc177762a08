//! The frame of a kernel on the CPU: one function that runs a whole block, with loops over its threads,
//! or that runs one turn of a warp.

use super::data::allocation;
use super::primitives::AXES;
use super::{Emitter, stored_type};
use crate::compiler::abi::scheduler::RED_ZONE;
use crate::compiler::abi::{BlockContext, Header};
use crate::compiler::analysis::{Affine, Probes};
use crate::compiler::ir::{Block, Effects, Extent, Function, Module, Op, Param, Role, Shared, Unroll};
use crate::error::Result;
use rustc_hash::FxHashMap;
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

/// Memory goes on the stack, where LLVM sees that it aliases nothing, until it has taken this much.
const STACK_BYTES: u64 = 128 << 10;
const MOST_THREADS: u64 = 1024;

/// The memory that a running block needs besides its stack.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scratch {
    pub bytes: u64,
    pub align: u64,
    /// Whether one call runs [`BlockContext::blocks`] blocks, as they need no memory of their own.
    pub serves_rows: bool,
}

/// One loop of those over threads. It counts from zero.
pub(super) struct Level {
    name: &'static str,
    step: u32,
    end: String,
}

impl Level {
    pub fn new(name: &'static str, step: u32, end: &str) -> Self {
        Self { name, step, end: end.to_owned() }
    }
}

/// The memory of a running block, which all the module's functions draw on.
#[derive(Default)]
pub(super) struct BlockMemory {
    pub scratch: Scratch,
    stack_bytes: u64,
    /// Where the shared allocations lie that are in the scratch memory.
    shared: FxHashMap<Shared, u64>,
}

impl BlockMemory {
    /// The stack does not outlast a turn, so none of it is used.
    pub fn for_turns(module: &Module) -> Self {
        let align = module.globals().params.iter().map(|param| param.extent().align).fold(1, u64::max);
        Self { scratch: Scratch { align, ..Scratch::default() }, stack_bytes: STACK_BYTES, ..Self::default() }
    }

    /// Returns whether there was room.
    fn take_stack(&mut self, extent: Extent) -> bool {
        let fits = self.stack_bytes + extent.bytes + extent.align <= STACK_BYTES;
        if fits {
            self.stack_bytes += extent.bytes + extent.align;
        }
        fits
    }

    /// Gives the offset of the memory, which has a `margin` of unused bytes on each side.
    fn take_scratch(&mut self, extent: Extent, margin: u64) -> u64 {
        let start = (self.scratch.bytes + margin).next_multiple_of(extent.align);
        self.scratch.bytes = start + extent.bytes + margin;
        self.scratch.align = self.scratch.align.max(extent.align);
        start
    }
}

/// How the threads run through one function.
#[derive(Default)]
pub(super) struct Frame<'a> {
    /// Whether a thread starts before the last has ended, so that each needs memory of its own.
    interleaves: bool,
    /// Whether a thread can exit while others have more to do, so that each needs a state.
    has_states: bool,
    /// The current loop over threads.
    pub current: u32,
    /// Present if threads run in rows.
    pub chunk: Option<u32>,
    pub affine: Option<Affine<'a>>,
    /// Present if threads take turns.
    pub probes: Option<Probes>,
    /// The probes from which a thread can resume.
    pub stops: Vec<u32>,
    /// The calls within which it can.
    pub suspending_calls: Vec<u32>,
}

impl Frame<'_> {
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
        if self.frame.probes.is_none() {
            self.survey();
        }
        self.dimensions();
        if self.frame.has_states {
            self.block_memory("%states", Extent { bytes: 4 * self.most_threads(), align: 64 });
            self.at_entry("%live", "alloca i64");
            let bytes = assign!(self, "mul i64 %threads, 4");
            let arguments = ["ptr %states".into(), "i8 0".into(), format!("i64 {bytes}"), "i1 false".into()];
            let clear = self.call_text("void", "llvm.memset.p0.i64", &arguments);
            self.push(&clear);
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
    fn survey(&mut self) {
        let function = self.function;
        self.plan_rows();
        self.unit.memory.scratch.serves_rows = self.frame.chunk.is_some();
        let is_last = |value| function[function.body].last() == Some(&value);
        function.walk(function.body, &mut |value, op| match *op {
            Op::EachThread(block) if !is_last(value) => {
                self.frame.interleaves = true;
                self.frame.has_states |= function.effects(block).contains(Effects::MAY_EXIT);
            }
            _ => {}
        });
    }

    pub(super) fn dimensions(&mut self) {
        let fields = [
            ("ctaid", offset_of!(BlockContext, block_idx)),
            ("ntid", offset_of!(BlockContext, block_dim)),
            ("nctaid", offset_of!(BlockContext, grid_dim)),
        ];
        for (register, offset) in fields {
            for (place, axis) in AXES.into_iter().enumerate() {
                let narrow = match self.variant.block.filter(|_| register == "ntid") {
                    Some(block) => block[place].to_string(),
                    None => {
                        self.context_field(&format!("%{register}.{axis}.narrow"), "i32", offset + 4 * place)
                    }
                };
                // A row changes this index as it goes, and passes it to each function that it calls.
                let is_in_row = self.frame.chunk.is_some() || self.function.role != Role::Kernel;
                let varies = (register, axis) == ("ctaid", 'x') && is_in_row;
                let name = if varies { "%first.block".to_owned() } else { format!("%{register}.{axis}") };
                self.at_entry(&name, &format!("zext nneg i32 {narrow} to i64"));
            }
        }
        self.at_entry("%plane", "mul nuw nsw i64 %ntid.x, %ntid.y");
        self.at_entry("%threads", "mul nuw nsw i64 %plane, %ntid.z");
    }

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
        for (index, (&param, offset)) in
            self.function.globals.params.iter().zip(self.function.globals.parameter_layout().0).enumerate()
        {
            let field = assign!(self, "getelementptr i8, ptr %params, i64 {offset}");
            if matches!(param, Param::Bytes(_)) && self.frame.probes.is_some() {
                line!(self, "%p{index} = getelementptr i8, ptr {field}, i64 0");
            } else if let Param::Bytes(extent) = param {
                line!(self, "%p{index} = {}", allocation(extent));
                line!(self, "{}", self.copy_text(&format!("%p{index}"), &field, extent.bytes, 1));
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

    fn most_threads(&self) -> u64 {
        self.variant.block.map_or(MOST_THREADS, |block| block.into_iter().map(u64::from).product())
    }

    /// Names memory that the block's threads have in common.
    pub(super) fn block_memory(&mut self, name: &str, extent: Extent) {
        if self.declared.contains(name) {
            return;
        }
        let instruction = if self.unit.memory.take_stack(extent) {
            allocation(extent)
        } else {
            format!("getelementptr i8, ptr %scratch, i64 {}", self.unit.memory.take_scratch(extent, 0))
        };
        self.at_entry(name, &instruction);
    }

    /// Names a shared allocation. For the checker, notes where it lies and leaves room on both sides.
    pub(super) fn shared_memory(&mut self, shared: Shared, extent: Extent) -> String {
        let name = format!("%shared{}", shared.0);
        // The kernel is written last, so it knows whether another function must reach the allocation.
        let is_kernels_own =
            self.function.role == Role::Kernel && !self.unit.memory.shared.contains_key(&shared);
        if is_kernels_own && !self.variant.checked {
            self.block_memory(&name, extent);
            return name;
        }
        let margin = if self.variant.checked { RED_ZONE } else { 0 };
        let memory = &mut self.unit.memory;
        let start =
            memory.shared.get(&shared).copied().unwrap_or_else(|| memory.take_scratch(extent, margin));
        memory.shared.insert(shared, start);
        if let Some(map) = self.unit.map.as_mut().filter(|_| self.variant.checked) {
            map.shared[shared.index()] = start..start + extent.bytes;
        }
        self.at_entry(&name, &format!("getelementptr i8, ptr %scratch, i64 {start}"));
        name
    }

    /// The address of the current thread's own memory. Threads that do not interleave reuse one piece.
    pub(super) fn thread_memory(&mut self, name: &str, extent: Extent) -> String {
        if !self.frame.interleaves {
            self.block_memory(name, extent);
            return name.to_owned();
        }
        let stride = extent.bytes.next_multiple_of(extent.align);
        self.block_memory(name, Extent { bytes: stride * self.most_threads(), ..extent });
        assign!(
            self,
            "getelementptr inbounds [{stride} x i8], ptr {name}, i64 %thread{}",
            self.frame.suffix()
        )
    }

    /// Runs a block for each live thread.
    pub(super) fn each_thread(&mut self, block: Block) -> Result<()> {
        let id = block.0;
        self.frame.current = id;
        self.exit = format!("exit{id}");
        let levels = self.open_thread_loops(id);
        if self.frame.has_states {
            let is_live = assign!(self, "icmp eq i32 {}, 0", assign!(self, "load i32, ptr %state.{id}"));
            line!(self, "br i1 {is_live}, label %start{id}, label %after{id}");
            self.label(&format!("start{id}"));
        }
        self.block(block, &format!("br label %after{id}"))?;
        self.cold_paths();
        self.label(&format!("exit{id}"));
        if self.frame.has_states {
            line!(self, "store i32 1, ptr %state.{id}");
            let live = assign!(self, "load i64, ptr %live");
            line!(self, "store i64 {}, ptr %live", assign!(self, "sub i64 {live}, 1"));
        }
        self.fall_into(&format!("after{id}"));
        self.close_thread_loops(id, &levels);
        self.exit = "done".into();
        if self.frame.has_states {
            let finished = assign!(self, "icmp eq i64 {}, 0", assign!(self, "load i64, ptr %live"));
            line!(self, "br i1 {finished}, label %done, label %onward{id}");
            self.label(&format!("onward{id}"));
        }
        Ok(())
    }

    fn open_thread_loops(&mut self, id: u32) -> Vec<Level> {
        let mut levels = vec![Level::new("tid.z", 1, "%ntid.z"), Level::new("tid.y", 1, "%ntid.y")];
        match self.frame.chunk {
            Some(chunk) => levels.extend(self.row(chunk)),
            None => levels.push(Level::new("tid.x", 1, "%ntid.x")),
        }
        let mut outer = format!("round{id}");
        self.fall_into(&outer);
        for Level { name, .. } in &levels {
            self.fall_into(&format!("each.{name}{id}"));
            line!(self, "%{name}.{id} = phi i64 [0, %{outer}], [%next.{name}.{id}, %step.{name}{id}]");
            outer = format!("each.{name}{id}");
        }
        if self.frame.chunk.is_some() {
            line!(self, "%ctaid.x = add nuw nsw i64 %first.block, %block.{id}");
            line!(self, "%tid.x.{id} = add nuw nsw i64 %chunk.{id}, %along.{id}");
        }
        let planes = assign!(self, "mul nuw nsw i64 %tid.z.{id}, %plane");
        let rows = assign!(self, "mul nuw nsw i64 %tid.y.{id}, %ntid.x");
        let row = assign!(self, "add nuw nsw i64 {planes}, {rows}");
        line!(self, "%thread.{id} = add nuw nsw i64 {row}, %tid.x.{id}");
        if self.frame.has_states {
            line!(self, "%state.{id} = getelementptr inbounds i32, ptr %states, i64 %thread.{id}");
        }
        levels
    }

    /// A chunk is not unrolled either, or it would be gone before LLVM vectorises loops.
    fn close_thread_loops(&mut self, id: u32, levels: &[Level]) {
        for Level { name, step, end } in levels.iter().rev() {
            self.fall_into(&format!("step.{name}{id}"));
            line!(self, "%next.{name}.{id} = add nuw nsw i64 %{name}.{id}, {step}");
            let more = assign!(self, "icmp ult i64 %next.{name}.{id}, {end}");
            let hint = if *name == "tid.x" { String::new() } else { self.unroll_hint(Unroll::By(1)) };
            line!(self, "br i1 {more}, label %each.{name}{id}, label %stepped.{name}{id}{hint}");
            self.label(&format!("stepped.{name}{id}"));
        }
    }
}
