//! One kernel of a bundle, for one target.
//!
//! Its PTX is not enough to launch it. Only the running program has its device variables, and the code that formats
//! its messages. So a stored kernel is *bound* to the program's source: by [name](super::named), or if it comes from a
//! bundle of format 1 by [position](super::positional).

use nanoserde::{DeBin, SerBin};

use super::fingerprint::{Fingerprint, Fingerprints};
use super::named::NamedReferences;
use super::positional::{self, PositionalSite};
use crate::compiler::abi::LAYOUT_VERSION;
use crate::compiler::abi::site::Site;
use crate::compiler::input::{Assumptions, Source, Target, shared_bytes_per_block};
use crate::compiler::ir::Variable;
use crate::compiler::output::{Compiled, GpuCode, Metadata};
use crate::compiler::passes::{Explanation, Guard, Obstacle};
use crate::compiler::patch;
use crate::error::{Error, ErrorKind, Result};

/// Starts the last line of the PTX of a kernel with tiles.
const TILE_BYTES: &str = "// Bytes of dynamic shared memory for tiles: ";

#[derive(Clone)]
pub(super) struct BundledKernel {
    pub header: KernelHeader,
    pub references: References,
    pub assumptions: Assumptions,
    pub guard: Guard,
    /// The [`LAYOUT_VERSION`] that it was made for, or a later one.
    pub layout: u32,
}

/// What every format stores of a kernel, in this order.
#[derive(Clone, SerBin, DeBin)]
pub struct KernelHeader {
    pub name: String,
    pub fingerprint: Fingerprint,
    #[nserde(proxy = "Word")]
    pub capability: u32,
    /// Whether it runs on that capability alone.
    #[nserde(proxy = "Word")]
    pub is_specific: bool,
    #[nserde(proxy = "Word")]
    pub ptx_version: u32,
    pub entry: String,
    pub ptx: String,
    pub shared_bytes: u64,
    pub parameter_bytes: u64,
    #[nserde(proxy = "Word")]
    pub calls_printf: bool,
    #[nserde(proxy = "Word")]
    pub is_cooperative: bool,
}

/// How a kernel refers to what only the program has.
#[derive(Clone, SerBin, DeBin)]
pub enum References {
    Positional(Vec<PositionalSite>),
    Named(NamedReferences),
}

/// A header gives 64 bits to each number and flag.
#[derive(SerBin, DeBin)]
struct Word(u64);

impl<T: Copy + Into<u64>> From<&T> for Word {
    fn from(value: &T) -> Self {
        Self((*value).into())
    }
}

impl From<&Word> for u32 {
    fn from(word: &Word) -> Self {
        word.0 as u32
    }
}

impl From<&Word> for bool {
    fn from(word: &Word) -> Self {
        word.0 != 0
    }
}

impl BundledKernel {
    pub fn new(
        source: &Source,
        fingerprints: &Fingerprints,
        depends_on_overflow_checks: bool,
        metadata: &Metadata,
        code: GpuCode,
    ) -> Result<Self> {
        let references = NamedReferences::new(source, fingerprints, metadata).ok_or_else(|| {
            let message = format!(
                "cannot compile `{}`: a `Default` in it gives another device variable each time",
                source.name()
            );
            Error::new(ErrorKind::Compile, message)
        })?;
        let target = directive(&code.ptx, ".target ").split(',').next().unwrap_or_default().trim();
        let header = KernelHeader {
            name: source.name().to_owned(),
            fingerprint: fingerprints.version_2(depends_on_overflow_checks),
            capability: digits(target),
            is_specific: target.ends_with('a'),
            ptx_version: digits(directive(&code.ptx, ".version ")),
            entry: code.entry,
            ptx: match metadata.tile_bytes {
                0 => code.ptx,
                bytes => format!("{}{TILE_BYTES}{bytes}\n", code.ptx),
            },
            shared_bytes: metadata.shared_bytes,
            parameter_bytes: metadata.parameter_bytes,
            calls_printf: metadata.calls_printf,
            is_cooperative: metadata.is_cooperative,
        };
        Ok(Self {
            header,
            references: References::Named(references),
            assumptions: Assumptions::default(),
            guard: metadata.guard.clone(),
            layout: LAYOUT_VERSION,
        })
    }

    /// Such as "sm_90", or "sm_90 with blocks of 64 x 1 x 1".
    pub fn target_text(&self) -> String {
        match self.assumptions.count() {
            0 => format!("sm_{}", self.header.capability),
            _ => format!("sm_{} with {}", self.header.capability, self.assumptions),
        }
    }

    pub fn tile_bytes(&self) -> u64 {
        let last_line = self.header.ptx.lines().next_back().unwrap_or_default();
        digits(directive(last_line, TILE_BYTES)).into()
    }

    pub fn runs_on(&self, target: Target) -> bool {
        let KernelHeader { capability, is_specific, ptx_version, .. } = self.header;
        target.lacks(capability, is_specific, ptx_version).is_none()
            && self.header.shared_bytes.saturating_add(self.tile_bytes())
                <= shared_bytes_per_block(target.capability())
    }

    /// Its sites and variables in this program, or `None` if it was not made from `source`.
    pub fn bind(&self, source: &Source, fingerprints: &Fingerprints) -> Option<(Vec<Site>, Vec<Variable>)> {
        let KernelHeader { fingerprint, capability, parameter_bytes, .. } = self.header;
        if !fingerprints.includes(fingerprint) {
            return None;
        }
        match &self.references {
            References::Named(references) => references.bind(source, fingerprints),
            References::Positional(sites) => {
                let stored = positional::StoredKernel { fingerprint, capability, parameter_bytes, sites };
                stored.bind(source, fingerprints)
            }
        }
    }

    /// The kernel as a launch needs it, or `None` if it was not made from `source`.
    pub fn load(&self, source: &Source, fingerprints: &Fingerprints) -> Option<Compiled<GpuCode>> {
        let (sites, variables) = self.bind(source, fingerprints)?;
        let header = &self.header;
        // Which checks the passes removed is not stored.
        let explanation = Explanation {
            checks: (0..).zip(&sites).filter(|(_, site)| !site.is_print()).map(|(index, _)| index).collect(),
            obstacle: Some(Obstacle { reason: "it comes from a bundle".into(), position: None }),
            ..Explanation::default()
        };
        let metadata = Metadata {
            sites,
            shared_bytes: header.shared_bytes,
            tile_bytes: self.tile_bytes(),
            parameter_bytes: header.parameter_bytes,
            calls_printf: header.calls_printf,
            is_cooperative: header.is_cooperative,
            variables,
            guard: self.guard.clone(),
            explanation,
            host_values: 0,
        };
        let code = GpuCode { ptx: patch::stored(&header.ptx), entry: header.entry.clone() };
        Some(Compiled { metadata, code, is_cached: false })
    }
}

/// The rest of the line that starts with `name`.
fn directive<'a>(ptx: &'a str, name: &str) -> &'a str {
    ptx.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default()
}

/// The number that the digits of `sm_90a` or `8.0` spell.
fn digits(text: &str) -> u32 {
    text.replace(|letter: char| !letter.is_ascii_digit(), "").parse().unwrap_or(0)
}
