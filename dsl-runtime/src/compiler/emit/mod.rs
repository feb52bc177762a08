//! From the IR to LLVM IR, as text that LLVM 19 and later read.
//!
//! Both processors share all of it but their column of `primitives` and the frame around the kernel's
//! body, which `gpu` and `cpu` supply. Variables become `alloca`s, which LLVM turns into SSA.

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
mod control;
mod cpu;
mod data;
mod gpu;
mod hooks;
mod lines;
mod primitives;
mod ptx;
mod reports;
mod rows;
mod simt;
mod suspend;
mod values;

pub(super) use cpu::{HOST_ENTRY, HOST_TRIPLE, Scratch};
pub(super) use gpu::{GPU_TRIPLE, MOST_PARAMETER_ALIGN, entry_name};

use super::abi::Variant;
use super::abi::scheduler::Map;
use super::analysis::{Ranges, Uniformity};
use super::ir::{Kernel, Type, Value};
use super::passes::Optimised;
use std::collections::BTreeSet;

/// NVVM IR for a kernel that was optimised for a GPU.
pub(super) fn for_gpu(optimised: &Optimised, capability: u32, line_info: bool) -> String {
    let aligned_barriers = Uniformity::of(&optimised.kernel).barriers_are_uniform;
    Emitter::new(optimised, Machine::Gpu { aligned_barriers, capability }).gpu_module(line_info)
}

/// Host IR for a kernel that was optimised for the CPU, the memory that it needs, and its map if its threads
/// take turns.
pub(super) fn for_cpu(optimised: &Optimised) -> (String, Scratch, Option<Map>) {
    Emitter::new(optimised, Machine::Cpu).cpu_module()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Machine {
    Gpu { aligned_barriers: bool, capability: u32 },
    Cpu,
}

struct Emitter<'a> {
    kernel: &'a Kernel,
    variant: Variant,
    ranges: Ranges,
    /// Whether the kernel tests its ranges, so that LLVM must not be told them.
    is_audited: bool,
    machine: Machine,
    /// Globals, declarations and helper functions, each once.
    globals: BTreeSet<String>,
    /// Numbered metadata nodes.
    metadata: Vec<String>,
    /// The function's first block, and the rest.
    entry: String,
    body: String,
    /// How each value is written as an operand.
    names: Vec<String>,
    /// Numbers the temporaries and labels.
    counter: usize,
    /// The variables, slots and so on that have been declared, by name.
    declared: BTreeSet<String>,
    /// The checks that have yet to be given their cold path.
    failures: Vec<reports::Failure>,
    /// How many loops enclose this point.
    loops: usize,
    /// The label that ends the current thread.
    exit: String,
    /// Where a fault goes instead, if it is contained.
    refuge: Option<String>,
    /// Whether the kernel contains any faults.
    has_refuges: bool,
    frame: cpu::Frame,
    /// Whether the threads must keep the count of a GPU's grid barrier.
    has_grid_barrier: bool,
    lines: lines::Lines,
    /// Which values are operands.
    used: std::cell::OnceCell<Vec<bool>>,
}

impl<'a> Emitter<'a> {
    fn new(optimised: &'a Optimised, machine: Machine) -> Self {
        let kernel = &optimised.kernel;
        Self {
            kernel,
            variant: optimised.launch.variant,
            ranges: Ranges::of(kernel, &optimised.launch),
            is_audited: optimised.modes.audit,
            machine,
            globals: BTreeSet::new(),
            metadata: Vec::new(),
            entry: String::new(),
            body: String::new(),
            names: vec![String::new(); kernel.instructions.len()],
            counter: 0,
            declared: BTreeSet::new(),
            failures: Vec::new(),
            loops: 0,
            exit: "done".into(),
            refuge: None,
            has_refuges: kernel.holds(kernel.body, |op| kernel.contained(op).is_some()),
            frame: cpu::Frame::default(),
            has_grid_barrier: machine != Machine::Cpu && kernel.has_grid_barrier(),
            lines: lines::Lines::default(),
            used: Default::default(),
        }
    }

    fn push(&mut self, instruction: &str) {
        self.body.extend(["  ", instruction, &self.lines.suffix, "\n"]);
    }

    fn assign(&mut self, instruction: &str) -> String {
        let name = self.fresh("%t");
        self.body.extend(["  ", &name, " = ", instruction, &self.lines.suffix, "\n"]);
        name
    }

    /// Adds an instruction that gives `name` to the function's first block, unless it is there.
    fn at_entry(&mut self, name: &str, instruction: &str) -> bool {
        let is_new = self.declared.insert(name.to_owned());
        if is_new {
            self.entry.extend(["  ", name, " = ", instruction, "\n"]);
        }
        is_new
    }

    fn fresh(&mut self, stem: &str) -> String {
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
        format!("{} {}", llvm_type(self.kernel.type_of(value)), self.name(value))
    }

    /// Declares a function, and writes the call that passes it these typed arguments.
    fn call_text(&mut self, result: &str, function: &str, arguments: &[String]) -> String {
        let types: Vec<_> = arguments.iter().filter_map(|argument| argument.split(' ').next()).collect();
        self.globals.insert(format!("declare {result} @{function}({})", types.join(", ")));
        format!("call {result} @{function}({})", arguments.join(", "))
    }

    fn call(&mut self, result: &str, function: &str, arguments: &[String]) -> String {
        let call = self.call_text(result, function, arguments);
        self.assign(&call)
    }

    /// Adds a metadata node, whose text may refer to itself as `!self`.
    fn node(&mut self, text: &str) -> String {
        let name = format!("!{}", self.metadata.len());
        self.metadata.push(format!("{name} = {}", text.replace("!self", &name)));
        name
    }

    /// The module, given its heading and the start of the kernel's definition.
    fn module(self, heading: &str, signature: &str) -> String {
        let Self { globals, metadata, entry, body, .. } = self;
        let mut text = format!("{heading}\n\n{signature} {{\nentry:\n{entry}{body}}}\n\n");
        text.extend(globals.iter().chain(&metadata).flat_map(|item| [item, "\n"]));
        text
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
