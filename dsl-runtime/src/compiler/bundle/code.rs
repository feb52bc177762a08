//! A compiled kernel as the user gets it: to read, to bundle, or to load from another language.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use super::fingerprint::Fingerprints;
use super::kernel::BundledKernel;
#[cfg(doc)]
use crate::ParameterKind;
use crate::compiler::abi::Reports;
use crate::compiler::abi::site::Site;
use crate::compiler::input::{Assumptions, Source};
use crate::compiler::ir::Variable;
use crate::compiler::output::{Compiled, ExportedCode, Parameter};
use crate::error::Result;

/// A kernel's code for one target. It fits any launch that meets the target's assumptions.
#[derive(Clone)]
pub struct Code {
    nvvm_ir: String,
    parameters: Vec<Parameter>,
    pub(super) bundled: BundledKernel,
    provenance: Arc<Provenance>,
}

/// What the code was made from, which the kernels of a bundle are compared with.
struct Provenance {
    /// It never changes.
    source: AssertUnwindSafe<Source>,
    fingerprints: Fingerprints,
}

impl Code {
    /// The size of the memory that [`ParameterKind::Reports`] points at.
    pub const REPORT_BYTES: usize = std::mem::offset_of!(Reports, journal);

    pub(crate) fn new(
        source: &Source,
        assumptions: Assumptions,
        compiled: Compiled<ExportedCode>,
    ) -> Result<Self> {
        let ExportedCode { gpu, nvvm_ir, parameters, depends_on_overflow_checks } = compiled.code;
        let fingerprints = Fingerprints::of(source);
        let bundled =
            BundledKernel::new(source, &fingerprints, depends_on_overflow_checks, &compiled.metadata, gpu)?;
        let bundled = BundledKernel { assumptions, ..bundled };
        let source = AssertUnwindSafe(source.without_buffers());
        Ok(Self { nvvm_ir, parameters, bundled, provenance: Arc::new(Provenance { source, fingerprints }) })
    }

    /// Whether `kernel` is this one, for the same target.
    pub(super) fn is_same_as(&self, kernel: &BundledKernel) -> bool {
        kernel.header.capability == self.bundled.header.capability
            && kernel.assumptions == self.bundled.assumptions
            && self.bind(kernel).is_some()
    }

    /// [`BundledKernel::bind`], to this code's source.
    pub(super) fn bind(&self, kernel: &BundledKernel) -> Option<(Vec<Site>, Vec<Variable>)> {
        kernel.bind(&self.provenance.source, &self.provenance.fingerprints)
    }

    /// The LLVM IR that Terrane emitted, before LLVM optimised it.
    pub fn nvvm_ir(&self) -> &str {
        &self.nvvm_ir
    }

    /// The PTX, as the driver would get it.
    pub fn ptx(&self) -> &str {
        &self.bundled.header.ptx
    }

    /// The name of the kernel in the PTX.
    pub fn entry(&self) -> &str {
        &self.bundled.header.entry
    }

    /// The entry's parameters, in order.
    ///
    /// Two of Terrane's own come first. A struct of slices is its fields, and a quote is the arguments and
    /// buffers in it, as they are first spliced. `#[comptime]` and zero-sized values take none. Last, each
    /// `Constant` and `Global` is a slice of one element.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The static shared memory of each block.
    pub fn shared_bytes(&self) -> usize {
        self.bundled.header.shared_bytes as usize
    }

    /// The dynamic shared memory that its [tiles](crate::tile) take. A launch from another language gives each block
    /// this much, besides any that the kernel takes itself.
    pub fn tile_bytes(&self) -> usize {
        self.bundled.tile_bytes() as usize
    }

    /// Whether it must be launched cooperatively, as it waits for the whole grid.
    pub fn is_cooperative(&self) -> bool {
        self.bundled.header.is_cooperative
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Code")
            .field("entry", &self.entry())
            .field("parameters", &self.parameters)
            .field("ptx", &self.ptx())
            .finish_non_exhaustive()
    }
}
