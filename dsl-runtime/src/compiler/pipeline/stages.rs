//! The stages that both targets share: the passes before the emitter, and LLVM after it.

use std::hash::Hash;

use super::Environment;
use crate::compiler::cache::llvm_key;
use crate::compiler::emit;
use crate::compiler::input::Request;
use crate::compiler::ir::{Module, Op};
use crate::compiler::llvm::{self, CodegenInput, CodegenOutput, Llvm};
use crate::compiler::output::{Compiled, Metadata};
use crate::compiler::passes::{self, Optimised, Processor, limits};
use crate::error::Result;

/// A kernel that the passes are done with.
pub(super) struct Compilation<'a> {
    environment: &'a Environment,
    processor: Processor,
    pub optimised: Optimised,
    /// The IR before the passes, if it is to be dumped.
    lowered_text: String,
    /// The same after each pass that changed it.
    passes_text: String,
}

impl<'a> Compilation<'a> {
    pub fn optimise(
        environment: &'a Environment,
        module: Module,
        request: &Request,
        processor: Processor,
    ) -> Result<Self> {
        limits::check_lowered(&module)?;
        let lowered_text = if environment.dump.is_some() { module.to_string() } else { String::new() };
        let mut passes_text = String::new();
        let mut latest = lowered_text.clone();
        let mut observer = |pass: &str, module: &Module| {
            if !environment.dump.as_ref().is_some_and(|dump| dump.has_passes) {
                return;
            }
            let text = module.to_string();
            if text != latest {
                passes_text += &format!("== after {pass}\n{text}");
                latest = text;
            }
        };
        let optimised = passes::optimise(module, request, processor, environment.modes, &mut observer)?;
        Ok(Self { environment, processor, optimised, lowered_text, passes_text })
    }

    /// What `generate` makes of `ir`, or else made of it before. `machine` is all that `generate` adds to its input.
    pub fn run_llvm(
        self,
        ir: &str,
        machine: impl Hash,
        generate: impl FnOnce(&Llvm, CodegenInput) -> Result<CodegenOutput> + Send,
    ) -> Result<Compiled<Vec<u8>>> {
        let environment = self.environment;
        let module = &self.optimised.module;
        let called = &module.demands.outside;
        let linked = (!called.is_empty()).then(|| environment.linked.needed_for(called));
        let llvm_identity = environment.llvm_identity.clone()?;
        let key = llvm_key(
            ir,
            (
                machine,
                llvm_identity,
                llvm::OPTIONS,
                environment.modes,
                self.optimised.needs_llvm_passes,
                &linked,
            ),
        );
        if environment.reads_cache
            && let Some(code) = environment.store.as_ref().and_then(|store| store.read(key))
        {
            return Ok(Compiled { metadata: self.into_metadata(), code, is_cached: true });
        }

        let stem = format!("{:.100}-{:08x}", emit::entry_name(&module.name), key as u32);
        if let Some(dump) = &environment.dump {
            dump.write(&format!("{stem}.lowered.ir"), &self.lowered_text)?;
            if dump.has_passes {
                dump.write(&format!("{stem}.passes.ir"), &self.passes_text)?;
            }
            dump.write(&format!("{stem}.optimised.ir"), module.to_string())?;
            dump.write(&format!("{stem}.plan"), format!("{:#?}\n", self.optimised.explanation))?;
            dump.write(&format!("{stem}.ll"), ir)?;
        }
        let input = CodegenInput {
            name: &module.name,
            ir,
            outside: linked.as_ref().map(|linked| linked.contents()),
            optimises: self.optimised.needs_llvm_passes,
            keeps_optimised_ir: environment.dump.is_some(),
        };
        let output = llvm::on_own_thread(|llvm| generate(llvm, input))?;
        if let Some(dump) = &environment.dump {
            let extension = if self.processor == Processor::Gpu { "ptx" } else { "o" };
            dump.write(&format!("{stem}.optimised.ll"), output.optimised_ir.unwrap_or_default())?;
            dump.write(&format!("{stem}.{extension}"), &output.code)?;
        }
        if let Some(store) = &environment.store {
            store.write(key, &output.code);
        }
        Ok(Compiled { metadata: self.into_metadata(), code: output.code, is_cached: false })
    }

    fn into_metadata(self) -> Metadata {
        let Optimised { module, guard, explanation, .. } = self.optimised;
        Metadata {
            shared_bytes: limits::shared_bytes(&module),
            tile_bytes: if self.processor == Processor::Gpu { module.tile_bytes() } else { 0 },
            parameter_bytes: module.parameter_layout().1,
            calls_printf: module.any_op(|op| matches!(op, Op::Printf { .. })),
            is_cooperative: module.has_grid_barrier(),
            variables: module.demands.variables,
            sites: module.sites,
            guard,
            explanation,
            host_values: 0,
        }
    }
}
