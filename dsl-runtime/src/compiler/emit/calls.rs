//! Called functions, and calls of them.
//!
//! Before its own arguments a function takes what it needs of the launch and of the thread, and those of the
//! kernel's parameters that it uses. It returns a struct of its results. A GPU's thread exits wherever it is. On the
//! CPU, and within `contain`, the struct starts with a status that tells the caller to exit too.
//!
//! On the CPU a function may be suspended. It keeps its state in scratch memory, and is called again to resume.

use super::control::likely;
use super::{Emitter, Machine, entry_name, llvm_type};
use crate::compiler::abi::BlockContext;
use crate::compiler::ir::{FunctionId, Op, Param, Role, Type, Value};
use crate::error::Result;
use std::collections::BTreeSet;
use std::mem::offset_of;

const RETURNED: u32 = 0;
const EXITED: u32 = 1;
const SUSPENDED: u32 = 2;

/// What a caller must know of a function besides its IR.
#[derive(Clone, Default)]
pub(super) struct Signature {
    pub params: BTreeSet<u32>,
    suspends: bool,
}

/// A GPU passes nothing narrower than 32 bits.
fn passed_type(ty: Type) -> &'static str {
    llvm_type(if ty.bits() < 32 { Type::I32 } else { ty })
}

impl Emitter<'_> {
    /// Writes a function other than the kernel.
    pub(super) fn write_callee(mut self, id: FunctionId) -> Result<()> {
        let name = self.function_name(id);
        let lines = self.start_lines(&name);
        let suspends = self.machine == Machine::Cpu && self.function.any_op(self.function.body, Op::suspends);
        if self.machine == Machine::Cpu {
            self.dimensions();
        }
        if self.cpu.probes.is_some() {
            self.context_field("%turn", "ptr", offset_of!(BlockContext, turn));
            self.at_entry("%number", "trunc i64 %thread.0 to i32");
            self.at_entry("%bit", "shl nuw i32 1, %lane");
        }
        if suspends {
            self.push("br label %dispatch");
            self.label("start");
        }
        self.block(self.function.body, "br label %done")?;
        self.cold_paths();
        self.label("done");
        if self.has_status(self.function.role) {
            self.return_status(EXITED);
        } else {
            self.push(&self.gpu_exit());
        }
        if suspends {
            self.label("suspended");
            self.return_status(SUSPENDED);
            self.label("dispatch");
            self.dispatch();
        }

        let parameters = self.callee_parameters();
        let attributes =
            if self.machine == Machine::Cpu { r#""probe-stack"="inline-asm""# } else { "convergent" };
        let result = self.result_type(self.function.role, &self.function.results);
        self.unit.signatures[id.index()] =
            Signature { params: std::mem::take(&mut self.used_params), suspends };
        self.define(&format!(
            "define internal {result} @{name}({}) noinline nounwind {attributes}{lines}",
            parameters.join(", ")
        ));
        Ok(())
    }

    /// Which of the kernel's parameters are among them is known only once the body has been written.
    fn callee_parameters(&self) -> Vec<String> {
        let mut parameters = self.hidden_arguments("%resume");
        for &index in &self.used_params {
            parameters.push(format!("{} %p{index}", self.param_declaration(index)));
        }
        for (index, &ty) in self.function.arguments.iter().enumerate() {
            parameters.push(format!("{} %a{index}", passed_type(ty)));
        }
        parameters
    }

    /// No kernel's name has a `$`.
    fn function_name(&self, id: FunctionId) -> String {
        format!("{:.100}${}", entry_name(&self.module[id].name), id.0)
    }

    fn has_status(&self, role: Role) -> bool {
        self.machine == Machine::Cpu || role == Role::ContainedCallee
    }

    fn result_type(&self, role: Role, results: &[Type]) -> String {
        let mut fields = Vec::new();
        if self.has_status(role) {
            fields.push("i32");
        }
        fields.extend(results.iter().map(|&ty| passed_type(ty)));
        if fields.is_empty() { "void".into() } else { format!("{{{}}}", fields.join(", ")) }
    }

    /// They have the same names in every function. `resume` is the probe to go on from, or zero.
    fn hidden_arguments(&self, resume: &str) -> Vec<String> {
        let mut arguments = vec!["ptr %reports".to_owned(), "i64 %launch".to_owned()];
        if self.machine == Machine::Cpu {
            arguments.extend(["ptr %context", "ptr %scratch", "i64 %ctaid.x"].map(String::from));
            let indices = ["tid.x", "tid.y", "tid.z", "thread"];
            arguments.extend(indices.map(|index| format!("i64 %{index}{}", self.cpu.suffix())));
        }
        if self.cpu.probes.is_some() {
            arguments.extend(["i32 %lane".to_owned(), "ptr %rounds".to_owned(), format!("i32 {resume}")]);
        }
        arguments
    }

    /// A GPU is told that a slice lies in global memory.
    fn is_passed_as_global(&self, index: u32) -> bool {
        self.machine != Machine::Cpu
            && matches!(self.function.globals.params[index as usize], Param::Address { .. })
    }

    fn param_declaration(&self, index: u32) -> String {
        let param = self.function.globals.params[index as usize];
        let ty = if self.is_passed_as_global(index) { "ptr addrspace(1)" } else { passed_type(param.ty()) };
        format!("{ty}{}", self.address_attributes(param))
    }

    /// One of the kernel's parameters, within a called function.
    pub(super) fn received_param(&mut self, index: u32) -> String {
        if self.is_passed_as_global(index) {
            return assign!(self, "addrspacecast ptr addrspace(1) %p{index} to ptr");
        }
        self.received(&format!("%p{index}"), self.function.globals.params[index as usize].ty())
    }

    /// An argument or a result, at its own type again.
    pub(super) fn received(&mut self, name: &str, ty: Type) -> String {
        if ty.bits() < 32 { assign!(self, "trunc i32 {name} to {}", llvm_type(ty)) } else { name.to_owned() }
    }

    /// An argument or a result, with the type that it is passed as.
    fn passed(&mut self, name: &str, ty: Type) -> String {
        if ty.bits() < 32 {
            let widened = assign!(self, "zext {} {name} to i32", llvm_type(ty));
            return format!("i32 {widened}");
        }
        format!("{} {name}", llvm_type(ty))
    }

    fn passed_values(&mut self, values: &[Value]) -> Vec<String> {
        let mut passed = Vec::new();
        for &value in values {
            let name = self.name(value).to_owned();
            passed.push(self.passed(&name, self.function.type_of(value)));
        }
        passed
    }

    fn passed_param(&mut self, index: u32) -> String {
        let name = self.param(index);
        if self.is_passed_as_global(index) {
            let global = assign!(self, "addrspacecast ptr {name} to ptr addrspace(1)");
            return format!("ptr addrspace(1) {global}");
        }
        self.passed(&name, self.function.globals.params[index as usize].ty())
    }

    pub(super) fn return_with(&mut self, results: &[Value]) {
        let mut fields = Vec::new();
        if self.has_status(self.function.role) {
            fields.push(format!("i32 {RETURNED}"));
        }
        fields.extend(self.passed_values(results));
        self.return_fields(&fields);
    }

    fn return_status(&mut self, status: u32) {
        self.return_fields(&[format!("i32 {status}")]);
    }

    fn return_fields(&mut self, fields: &[String]) {
        if fields.is_empty() {
            self.push("ret void");
            return;
        }
        let ty = self.result_type(self.function.role, &self.function.results);
        let mut whole = "zeroinitializer".to_owned();
        for (index, field) in fields.iter().enumerate() {
            whole = assign!(self, "insertvalue {ty} {whole}, {field}, {index}");
        }
        line!(self, "ret {ty} {whole}");
    }

    /// Gives the struct of results, if there is one.
    pub(super) fn call_function(&mut self, call: Value, id: FunctionId, arguments: &[Value]) -> String {
        let callee = &self.module[id];
        let ty = self.result_type(callee.role, &callee.results);
        let arguments = self.passed_values(arguments);
        let suspends = self.unit.signatures[id.index()].suspends;
        let results = if suspends {
            self.resumable_call(call, id, &ty, arguments)
        } else {
            self.plain_call(id, &ty, "0", arguments)
        };
        if !self.has_status(callee.role) {
            return results;
        }
        let status = assign!(self, "extractvalue {ty} {results}, 0");
        let onward = self.fresh_name("returned");
        if suspends {
            let exit = self.exit_label();
            let suspend = self.suspend_label();
            line!(
                self,
                "switch i32 {status}, label %{exit} [ i32 {RETURNED}, label %{onward} i32 {SUSPENDED}, label %{suspend} ]"
            );
        } else {
            let has_returned = assign!(self, "icmp eq i32 {status}, {RETURNED}");
            line!(
                self,
                "br i1 {has_returned}, label %{onward}, label %{}{}",
                self.exit_label(),
                likely(true)
            );
        }
        self.label(&onward);
        results
    }

    fn plain_call(&mut self, id: FunctionId, ty: &str, resume: &str, arguments: Vec<String>) -> String {
        let mut all = self.hidden_arguments(resume);
        for index in self.unit.signatures[id.index()].params.clone() {
            all.push(self.passed_param(index));
        }
        all.extend(arguments);
        let call = format!("call {ty} @{}({})", self.function_name(id), all.join(", "));
        if ty == "void" {
            self.push(&call);
            return String::new();
        }
        self.assign(&call)
    }

    /// Writes a call, and a second one that the function's dispatch goes to if the first was suspended.
    fn resumable_call(&mut self, call: Value, id: FunctionId, ty: &str, arguments: Vec<String>) -> String {
        let number = call.0;
        self.cpu.suspending_calls.push(number);
        line!(self, "store i32 {number}, ptr {}", self.pending_call());
        self.fall_into(&format!("call{number}"));
        let first = self.plain_call(id, ty, "0", arguments);
        line!(self, "br label %called{number}");
        self.label(&format!("recall{number}"));
        let unused =
            self.module[id].arguments.iter().map(|&ty| format!("{} zeroinitializer", passed_type(ty)));
        let again = self.plain_call(id, ty, "%resume", unused.collect());
        self.fall_into(&format!("called{number}"));
        assign!(self, "phi {ty} [{first}, %call{number}], [{again}, %recall{number}]")
    }

    pub(super) fn call_output(&mut self, call: Value, id: FunctionId, index: u32) -> String {
        let callee = &self.module[id];
        let ty = self.result_type(callee.role, &callee.results);
        let field = index + u32::from(self.has_status(callee.role));
        let passed = assign!(self, "extractvalue {ty} {}, {field}", self.name(call));
        self.received(&passed, callee.results[index as usize])
    }

    /// Calls linked code or an LLVM intrinsic, by its name.
    pub(super) fn outside(&mut self, name: &str, operands: &[Value], result: Option<Type>) -> String {
        let arguments: Vec<_> = operands.iter().map(|&operand| self.typed(operand)).collect();
        let call =
            self.call_text(result.map_or("void", llvm_type), name, &arguments) + " convergent nounwind";
        if result.is_some() {
            return self.assign(&call);
        }
        self.push(&call);
        String::new()
    }
}
