//! Finds a launch's kernel among the bundles that the process has installed.

use super::{Entry, Fingerprints, Wanted};
use crate::compiler::abi::site::Site;
use crate::compiler::{GpuCode, Guard, Source, Target, lower};
use crate::error::{Error, ErrorKind, Result};
use crate::output::warn;
use crate::sync::lock;
use crate::tree::Position;
use std::sync::Mutex;

/// They are never freed, as loaded kernels borrow their text. `None` until a bundle is installed.
static ENTRIES: Mutex<Option<Vec<&'static Entry>>> = Mutex::new(None);
/// The kernels that a warning has named.
static WARNED: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub(super) fn add(entries: Vec<Entry>) {
    lock(&ENTRIES).get_or_insert_default().extend(&*entries.leak());
}

/// Why no entry will do.
enum Miss {
    Name,
    Signature,
    Source,
    /// With the targets that it has.
    Target(Vec<String>),
}

/// The bundled code for a kernel, or else what `compile` makes.
pub(crate) fn or_compile(
    source: &Source,
    target: Target,
    compile: impl FnOnce() -> Result<GpuCode>,
) -> Result<GpuCode> {
    let Some(mut entries) = lock(&ENTRIES).clone() else { return compile() };
    let name = source.name();
    entries.retain(|entry| entry.name == name);
    let miss = match find(entries, source, target) {
        Ok(code) => return Ok(code),
        Err(miss) => miss,
    };
    let cause = match &miss {
        Miss::Name => format!("the bundle has no kernel `{name}`"),
        Miss::Signature => format!("the bundle has `{name}` only for other types or `#[comptime]` values"),
        Miss::Source => format!(
            "the bundle's `{name}` was made from other source, quotes, const generics or overflow checks"
        ),
        Miss::Target(targets) => format!(
            "the bundle has `{name}` only for {}, which this sm_{} GPU or its driver cannot run",
            targets.join(" and "),
            target.capability()
        ),
    };
    let code = compile().map_err(|error| match error.kind() {
        ErrorKind::NoLlvm => {
            Error::new(ErrorKind::NoLlvm, format!("{cause}, and it cannot be compiled: {error}"))
        }
        _ => error,
    })?;
    // Otherwise the program would work where it is built, and fail where it is deployed.
    let mut warned = lock(&WARNED);
    if matches!(miss, Miss::Source) && !warned.contains(&cause) {
        warn(&format!("{cause}, so it was compiled again"));
        warned.push(cause);
    }
    Ok(code)
}

/// Of the entries with the kernel's name, the code of the one for the newest target that will run.
fn find(mut entries: Vec<&'static Entry>, source: &Source, target: Target) -> Result<GpuCode, Miss> {
    if entries.is_empty() {
        return Err(Miss::Name);
    }
    let fingerprints = Fingerprints::of(source);
    if entries.iter().all(|entry| entry.fingerprint.signature != fingerprints.version_1.signature) {
        return Err(Miss::Signature);
    }
    let possible = [fingerprints.version_1, fingerprints.version_2(false), fingerprints.version_2(true)];
    entries.retain(|entry| possible.contains(&entry.fingerprint));
    if entries.is_empty() {
        return Err(Miss::Source);
    }
    let targets = entries.iter().map(|entry| format!("sm_{}", entry.capability)).collect();
    entries.retain(|entry| target.lacks(entry.capability, entry.is_specific, entry.ptx_version).is_none());
    if entries.is_empty() {
        return Err(Miss::Target(targets));
    }
    entries.sort_by_key(|entry| entry.capability);
    entries.into_iter().rev().find_map(|entry| load(entry, source, fingerprints)).ok_or(Miss::Source)
}

/// Only the program knows its device variables, and can format a message with values in it. So those come from
/// lowering its source, which takes no LLVM. Gives `None` if they or the overflow checks are not the entry's.
fn load(entry: &'static Entry, source: &Source, fingerprints: Fingerprints) -> Option<GpuCode> {
    let lowered = lower::lower(source, lower::Options::new(Some(Target::sm(entry.capability)))).ok();
    let lowered = lowered.filter(|lowered| Wanted::new(fingerprints, lowered).is_met_by(entry))?.module;
    if lowered.parameter_layout().1 != entry.parameter_bytes {
        return None;
    }
    let mut formatted = lowered.sites.into_iter().filter(|site| site.template().is_none());
    let sites = entry.sites.iter().map(|site| match &site.template {
        Some(text) => {
            Some(Site::fixed(Position { file: &site.file, line: site.line, column: site.column }, text))
        }
        None => formatted.next(),
    });
    let sites = sites.collect::<Option<_>>().filter(|_| formatted.next().is_none())?;
    Some(GpuCode {
        ptx: crate::compiler::patch::stored(&entry.ptx),
        entry: entry.entry.clone(),
        sites,
        shared_bytes: entry.shared_bytes,
        parameter_bytes: entry.parameter_bytes,
        calls_printf: entry.calls_printf,
        is_cooperative: entry.is_cooperative,
        variables: lowered.demands.variables,
        cached: false,
        guard: Guard::default(),
    })
}
