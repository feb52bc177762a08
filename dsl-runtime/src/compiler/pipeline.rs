//! Takes a lowered kernel through the passes, the emitter, and LLVM or the disk cache.

use super::abi::Variant;
use super::cache::{Cache, Key};
use super::code::{GpuCode, HostCode};
use super::input::settings::{Dump, cache_dir, line_info, test_modes};
use super::input::{Architecture, Target};
use super::ir::{Module, Op};
use super::linked::Links;
use super::llvm::{self, Input, Llvm, Output};
use super::passes::limits;
use super::passes::{self, Optimised, Processor};
use super::{emit, patch};
use crate::error::{Error, ErrorKind, Result};

/// Whether an entry of the disk cache will do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reuse {
    Allowed,
    Refused,
}

/// Gives the NVVM IR too.
pub(super) fn gpu(
    kernel: Module,
    variant: Variant,
    target: Target,
    reuse: Reuse,
) -> Result<(GpuCode, String)> {
    let job = Job::start(kernel, variant, Processor::Gpu)?;
    let parameter_bytes = job.kernel().parameter_layout().1;
    let architecture = target.architecture(parameter_bytes)?.meeting(&job.kernel().demands);
    let ir = emit::for_gpu(&job.optimised, architecture.capability, line_info()?)?;
    let key = Key::of(&[&ir, &format!("{architecture:?}"), &job.tools()?]);
    let (ptx, cached) = job.obtain(key, &ir, "ptx", reuse, |keep_optimised| {
        let llvm = Llvm::get()?;
        llvm.ptx(job.input(&ir), supported(architecture, target, &llvm)?, keep_optimised)
    })?;
    let ptx = patch::compiled(&String::from_utf8_lossy(&ptx).replace('\0', ""));
    let code = GpuCode {
        ptx: patch::require_version(&ptx, job.kernel().demands.ptx),
        entry: emit::entry_name(&job.kernel().name),
        shared_bytes: limits::shared_bytes(job.kernel()),
        parameter_bytes,
        calls_printf: job.calls_printf(),
        is_cooperative: job.kernel().has_grid_barrier(),
        variables: job.kernel().demands.variables.clone(),
        cached,
        guard: job.optimised.guard,
        sites: job.optimised.module.sites,
    };
    Ok((code, ir))
}

/// A GPU that is newer than LLVM runs the PTX of an older one, but who names a target means it.
fn supported(wanted: Architecture, target: Target, llvm: &Llvm) -> Result<Architecture> {
    let known = wanted.known_to(llvm.major());
    if known == wanted || target.is_device() {
        return Ok(known);
    }
    let (needed, path, found) = (wanted.llvm, llvm.path().display(), llvm.major());
    let message = format!("sm_{} needs LLVM {needed}, but {path} is LLVM {found}", wanted.capability);
    Err(Error::new(ErrorKind::NoLlvm, message))
}

pub(super) fn host(kernel: Module, variant: Variant) -> Result<HostCode> {
    let is_cooperative = kernel.has_grid_barrier();
    let job = Job::start(kernel, variant, Processor::Cpu)?;
    let (ir, scratch, map) = emit::for_cpu(&job.optimised)?;
    let llvm = Llvm::get()?;
    let [cpu, features] = llvm.host();
    let key = Key::of(&[&ir, &cpu, &features, &job.tools()?]);
    let (object, _) = job.obtain(key, &ir, "o", Reuse::Allowed, |keep_optimised| {
        // An audit tests Terrane's passes, and LLVM's would take most of its time.
        llvm.object(Input { optimises: !job.optimised.modes.audit, ..job.input(&ir) }, keep_optimised)
    })?;
    // SAFETY: the object was compiled from this IR for this CPU, as the key holds both.
    let (machine_code, entry) = unsafe { llvm.load(&object, emit::HOST_ENTRY) }?;
    Ok(HostCode {
        entry,
        _machine_code: machine_code,
        shared_bytes: limits::shared_bytes(job.kernel()),
        parameter_bytes: job.kernel().parameter_layout().1,
        calls_printf: job.calls_printf(),
        is_cooperative,
        variables: job.kernel().demands.variables.clone(),
        scratch_bytes: scratch.bytes,
        scratch_align: scratch.align,
        takes_rows: scratch.serves_rows,
        map,
        guard: job.optimised.guard,
        sites: job.optimised.module.sites,
    })
}

struct Job {
    optimised: Optimised,
    cache: Option<Cache>,
    links: Option<Links>,
    /// With the lowering's IR.
    dump: Option<(Dump, String)>,
}

impl Job {
    fn start(kernel: Module, variant: Variant, processor: Processor) -> Result<Self> {
        let cache = cache_dir()?.map(|folder| Cache { folder });
        limits::check_lowered(&kernel)?;
        let dump = Dump::wanted()?.map(|dump| (dump, kernel.to_string()));
        let optimised = passes::optimise(kernel, variant, processor, test_modes()?, &mut |_, _| {})?;
        Ok(Self { links: Links::of(&optimised.module), optimised, cache, dump })
    }

    fn kernel(&self) -> &Module {
        &self.optimised.module
    }

    /// What shapes the code besides the IR and the target.
    fn tools(&self) -> Result<String> {
        let links = self.links.as_ref().map(Links::identity).unwrap_or_default();
        Ok(format!("{} {} {:?} {links}", llvm::identity()?, llvm::OPTIONS, self.optimised.modes))
    }

    fn input<'a>(&'a self, ir: &'a str) -> Input<'a> {
        Input {
            name: &self.kernel().name,
            ir,
            outside: self.links.as_ref().map(Links::modules),
            optimises: true,
        }
    }

    fn calls_printf(&self) -> bool {
        self.kernel().any_op(|op| matches!(op, Op::Printf { .. }))
    }

    /// The code, and whether it came from the cache. A dump needs every stage, so it reads no entry.
    fn obtain(
        &self,
        key: Key,
        ir: &str,
        extension: &str,
        reuse: Reuse,
        compile: impl FnOnce(bool) -> Result<Output>,
    ) -> Result<(Vec<u8>, bool)> {
        let readable = self.cache.as_ref().filter(|_| reuse == Reuse::Allowed && self.dump.is_none());
        if let Some(code) = readable.and_then(|cache| cache.read(key)) {
            return Ok((code, true));
        }
        let stem = format!("{:.100}-{:08x}", emit::entry_name(&self.kernel().name), key.0 as u32);
        if let Some((dump, lowered)) = &self.dump {
            dump.write(&format!("{stem}.lowered.ir"), lowered)?;
            dump.write(&format!("{stem}.optimised.ir"), self.kernel().to_string())?;
            dump.write(&format!("{stem}.ll"), ir)?;
        }
        let output = compile(self.dump.is_some())?;
        if let Some((dump, _)) = &self.dump {
            dump.write(&format!("{stem}.optimised.ll"), output.optimised.unwrap_or_default())?;
            dump.write(&format!("{stem}.{extension}"), &output.code)?;
        }
        self.cache.iter().for_each(|cache| cache.write(key, &output.code));
        Ok((output.code, false))
    }
}
