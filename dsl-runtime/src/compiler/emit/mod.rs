//! Writes the IR as LLVM IR, in text that LLVM 19 and later read.
//!
//! The GPU and the CPU share most of it. They differ in how `primitives` implements each primitive, and in the code
//! around the kernel's body, which `gpu` and `cpu` write. Variables become `alloca`s, which LLVM turns into SSA.
//!
//! One [`Emitter`] writes one function into the module's [`Unit`]. Start with `instruction`, the dispatch on an
//! operation. One that a processor does not have is an internal error.

/// Appends one formatted instruction to the function being written.
macro_rules! line {
    ($emitter:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $emitter.push(&text);
    }};
}

/// The same for an instruction with a result. Gives the result's name.
macro_rules! assign {
    ($emitter:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $emitter.assign(&text)
    }};
}

mod atomic;
mod block_memory;
mod calls;
mod control;
mod cpu;
mod data;
mod floats;
mod gpu;
mod hooks;
mod instruction;
mod lines;
mod primitives;
mod ptx;
mod reports;
mod rows;
mod simt;
mod suspend;
mod thread_loops;
mod tiles;
mod values;
mod warp_tiles;

pub(super) use block_memory::Scratch;
pub(super) use cpu::{HOST_ENTRY, HOST_TRIPLE};
pub(super) use gpu::{GPU_TRIPLE, MOST_PARAMETER_ALIGN, entry_name};

use super::abi::Variant;
use super::abi::scheduler::Map;
use super::analysis::{Analyses, OpaqueValues, Probes, Ranges, Uniformity, call_graph};
use super::ir::{Function, FunctionId, Module, Op, Role, Type, Value};
use super::passes::Optimised;
use crate::error::{Error, ErrorKind, Result};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// NVVM IR for a module that was optimised for a GPU.
pub(super) fn for_gpu(optimised: &Optimised, capability: u32, line_info: bool) -> Result<String> {
    let module = &optimised.module;
    let kernel = Analyses::of(module.kernel());
    let aligned_barriers = Uniformity::of(kernel.function, &kernel.addresses).barriers_are_uniform;
    let mut unit = Unit::new(module, Machine::Gpu { aligned_barriers, capability });
    unit.has_grid_barrier = module.has_grid_barrier();
    unit.wants_lines = line_info;
    unit.write_functions(optimised, &kernel)?;
    Ok(unit.finish(gpu::LAYOUT, GPU_TRIPLE))
}

/// Host IR for a module that was optimised for the CPU, the memory that it needs, and its map if its threads
/// take turns.
pub(super) fn for_cpu(optimised: &Optimised) -> Result<(String, Scratch, Option<Map>)> {
    let module = &optimised.module;
    let mut unit = Unit::new(module, Machine::Cpu);
    if optimised.launch.variant.checked || module.any_op(Op::suspends) {
        unit.map = Some(Probes::empty_map(module.globals()));
        unit.memory = block_memory::BlockMemory::for_turns(module);
    }
    unit.write_functions(optimised, &Analyses::of(module.kernel()))?;
    let scratch = unit.memory.scratch;
    let map = unit.map.take();
    Ok((unit.finish(cpu::LAYOUT, HOST_TRIPLE), scratch, map))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Machine {
    Gpu { aligned_barriers: bool, capability: u32 },
    Cpu,
}

/// The LLVM module being written.
struct Unit {
    machine: Machine,
    /// The functions so far.
    definitions: String,
    /// Globals, declarations and helper functions, each once.
    globals: BTreeSet<String>,
    /// The names of those that are too costly to write twice.
    declared: BTreeSet<String>,
    /// Numbered metadata nodes.
    metadata: Vec<String>,
    /// How to call each function that has been written.
    signatures: Vec<calls::Signature>,
    /// Whether any fault is contained.
    contains_faults: bool,
    /// Whether the threads must keep the count of a GPU's grid barrier.
    has_grid_barrier: bool,
    wants_lines: bool,
    /// The node of the debug information's compile unit.
    compile_unit: Option<String>,
    /// The memory of a running block, on the CPU.
    memory: block_memory::BlockMemory,
    /// Present if threads on the CPU take turns.
    map: Option<Map>,
}

impl Unit {
    fn new(module: &Module, machine: Machine) -> Self {
        let contains =
            |function: &Function| function.any_op(function.body, |op| function.contained(op).is_some());
        Self {
            machine,
            definitions: String::new(),
            globals: BTreeSet::new(),
            declared: BTreeSet::new(),
            metadata: Vec::new(),
            signatures: vec![calls::Signature::default(); module.functions.len()],
            contains_faults: module.functions.iter().any(contains),
            has_grid_barrier: false,
            wants_lines: false,
            compile_unit: None,
            memory: block_memory::BlockMemory::default(),
            map: None,
        }
    }

    fn write_functions(&mut self, optimised: &Optimised, kernel: &Analyses) -> Result<()> {
        let module = &optimised.module;
        for id in call_graph::bottom_up(module).into_iter().filter(|&id| id != FunctionId::KERNEL) {
            Emitter::new(optimised, &Analyses::of(&module[id]), self).write_callee(id)?;
        }
        match self.machine {
            Machine::Gpu { .. } => Emitter::new(optimised, kernel, self).gpu_kernel(),
            Machine::Cpu => Emitter::new(optimised, kernel, self).cpu_kernel(),
        }
    }

    fn finish(self, layout: &str, triple: &str) -> String {
        let mut text =
            format!("target datalayout = \"{layout}\"\ntarget triple = \"{triple}\"\n\n{}", self.definitions);
        for item in self.globals.iter().chain(&self.metadata) {
            text.push_str(item);
            text.push('\n');
        }
        text
    }
}

/// Writes one function.
struct Emitter<'a> {
    unit: &'a mut Unit,
    module: &'a Module,
    function: &'a Function,
    analyses: &'a Analyses<'a>,
    variant: Variant,
    /// As [`Launch::resident_blocks`](super::analysis::Launch::resident_blocks).
    resident_blocks: Option<usize>,
    ranges: Ranges,
    /// Whether the kernel tests its ranges, so that LLVM must not be told them.
    is_audited: bool,
    machine: Machine,
    /// The function's entry block.
    entry: String,
    /// Its other blocks.
    body: String,
    /// How each value is written as an operand.
    names: Vec<String>,
    /// Numbers the temporaries and labels.
    counter: usize,
    /// The variables, slots and so on that have been declared, by name.
    declared: BTreeSet<String>,
    /// The kernel's parameters that this function or its callees use.
    used_params: BTreeSet<u32>,
    /// Of how many sums each value has been a term.
    sums: FxHashMap<Value, usize>,
    /// The checks that have yet to be given their cold path.
    failed_checks: Vec<reports::FailedCheck>,
    /// How many loops enclose this point.
    loops: usize,
    /// Whether this point is in an arm of an `If` that LLVM might turn into a selection.
    is_in_short_arm: bool,
    /// Worked out when it is first needed.
    opaque_values: Option<OpaqueValues>,
    /// The label that ends the current thread.
    exit: String,
    /// The label that a fault goes to instead, if it is contained.
    handler: Option<String>,
    cpu: cpu::CpuState<'a>,
    lines: lines::Lines,
}

impl<'a> Emitter<'a> {
    fn new(optimised: &'a Optimised, analyses: &'a Analyses<'a>, unit: &'a mut Unit) -> Self {
        let function = analyses.function;
        let variant = optimised.launch.variant;
        let mut probes = None;
        if let Some(map) = &mut unit.map {
            probes = Some(Probes::of(function, &analyses.addresses, variant.checked, map));
        }
        Self {
            module: &optimised.module,
            function,
            analyses,
            variant,
            resident_blocks: optimised.launch.resident_blocks,
            ranges: Ranges::of(analyses, &optimised.launch),
            is_audited: optimised.modes.audit,
            machine: unit.machine,
            entry: String::new(),
            body: String::new(),
            names: vec![String::new(); function.instructions.len()],
            counter: 0,
            declared: BTreeSet::new(),
            used_params: BTreeSet::new(),
            sums: FxHashMap::default(),
            failed_checks: Vec::new(),
            loops: 0,
            is_in_short_arm: false,
            opaque_values: None,
            exit: "done".into(),
            handler: if function.role == Role::ContainedCallee { Some("done".into()) } else { None },
            cpu: cpu::CpuState::new(function, probes),
            lines: lines::Lines::default(),
            unit,
        }
    }

    /// The error for an instruction that should not have got this far, or not for this processor.
    fn unsupported<T>(&self, value: Value) -> Result<T> {
        let instruction = &self.function[value];
        let processor = if self.machine == Machine::Cpu { "the CPU" } else { "a GPU" };
        let message = format!(
            "{}: a bug in Terrane stops `{}` from compiling: {processor} has no code for {:?}",
            instruction.position, self.module.name, instruction.op
        );
        Err(Error::new(ErrorKind::Internal, message))
    }

    /// Appends an instruction with no result.
    fn push(&mut self, instruction: &str) {
        self.body.extend(["  ", instruction, &self.lines.suffix, "\n"]);
    }

    /// Appends an instruction, and gives the name of its result.
    fn assign(&mut self, instruction: &str) -> String {
        let name = self.fresh_name("%t");
        self.body.extend(["  ", &name, " = ", instruction, &self.lines.suffix, "\n"]);
        name
    }

    /// Adds an instruction that defines `name` to the entry block, unless it is there. Returns whether it is new.
    fn at_entry(&mut self, name: &str, instruction: &str) -> bool {
        let is_new = self.declared.insert(name.to_owned());
        if is_new {
            self.entry.extend(["  ", name, " = ", instruction, "\n"]);
        }
        is_new
    }

    fn fresh_name(&mut self, stem: &str) -> String {
        self.counter += 1;
        format!("{stem}{}", self.counter)
    }

    fn label(&mut self, label: &str) {
        self.body.extend([label, ":\n"]);
    }

    /// Jumps to a new block that starts here.
    fn fall_into(&mut self, label: &str) {
        line!(self, "br label %{label}");
        self.label(label);
    }

    fn name(&self, value: Value) -> &str {
        &self.names[value.index()]
    }

    /// A value with its type.
    fn typed(&self, value: Value) -> String {
        format!("{} {}", llvm_type(self.function.type_of(value)), self.name(value))
    }

    /// Declares a function, and writes the call that passes it these typed arguments.
    fn call_text(&mut self, result: &str, function: &str, arguments: &[String]) -> String {
        let types: Vec<_> = arguments.iter().filter_map(|argument| argument.split(' ').next()).collect();
        self.unit.globals.insert(format!("declare {result} @{function}({})", types.join(", ")));
        format!("call {result} @{function}({})", arguments.join(", "))
    }

    fn call(&mut self, result: &str, function: &str, arguments: &[String]) -> String {
        let call = self.call_text(result, function, arguments);
        self.assign(&call)
    }

    fn call_void(&mut self, function: &str, arguments: &[String]) {
        let call = self.call_text("void", function, arguments);
        self.push(&call);
    }

    /// Adds a metadata node, whose text may refer to itself as `!self`.
    fn metadata_node(&mut self, text: &str) -> String {
        let name = format!("!{}", self.unit.metadata.len());
        self.unit.metadata.push(format!("{name} = {}", text.replace("!self", &name)));
        name
    }

    /// Adds the function to the module, given the start of its definition.
    fn define(self, signature: &str) {
        self.unit.definitions.extend([signature, " {\nentry:\n", &self.entry, &self.body, "}\n\n"]);
    }
}

fn llvm_type(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "i1",
        Type::I8 => "i8",
        Type::I16 => "i16",
        Type::I32 => "i32",
        Type::I64 => "i64",
        Type::I128 => "i128",
        Type::F32 => "float",
        Type::F64 => "double",
        Type::Ptr => "ptr",
    }
}

/// The type that a value has in memory.
fn stored_type(ty: Type) -> &'static str {
    llvm_type(if ty == Type::Bool { Type::I8 } else { ty })
}

/// How a type appears in an intrinsic's name.
fn suffix(ty: Type) -> &'static str {
    match ty {
        Type::F32 => "f32",
        Type::F64 => "f64",
        _ => llvm_type(ty),
    }
}
