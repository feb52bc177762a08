//! The compiler's `TERRANE_` variables.
//!
//! An empty value counts as none.

use super::{Merge, Target};
use crate::error::{Error, ErrorKind, Result};
use std::path::{Path, PathBuf};

fn setting(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The folder that holds compiled kernels between runs, or `None` if there is no disk cache.
///
/// It is `TERRANE_CACHE` if that is set, and otherwise `terrane` in the user's cache folder.
/// `TERRANE_CACHE=off` turns the cache off.
pub fn cache_dir() -> Result<Option<PathBuf>> {
    match setting("TERRANE_CACHE") {
        Some(folder) if folder == Path::new("off") => Ok(None),
        Some(folder) if folder.exists() && !folder.is_dir() => {
            let message =
                format!("TERRANE_CACHE must be a folder or `off`, but {} is a file", folder.display());
            Err(Error::new(ErrorKind::InvalidInput, message))
        }
        Some(folder) => Ok(Some(folder)),
        None => {
            let base = setting("XDG_CACHE_HOME").filter(|base| base.is_absolute());
            Ok(base.or_else(|| Some(setting("HOME")?.join(".cache"))).map(|base| base.join("terrane")))
        }
    }
}

/// The GPUs whose code is dumped too when a kernel is compiled for the CPU.
pub(crate) fn dumped_targets() -> Result<Vec<Target>> {
    let Some(list) = setting("TERRANE_DUMP_SM").filter(|_| setting("TERRANE_DUMP").is_some()) else {
        return Ok(Vec::new());
    };
    let list = list.to_string_lossy();
    let targets =
        list.split(',').map(|capability| capability.trim().parse().map(Target::sm)).collect::<Result<_, _>>();
    targets
        .map_err(|_| Error::invalid(format!("TERRANE_DUMP_SM must be a list such as `75,90`, not `{list}`")))
}

/// Whether PTX is to name its Rust lines.
pub(crate) fn line_info() -> Result<bool> {
    switch("TERRANE_LINE_INFO")
}

/// Whether each opening of a device prints the time of its kernels as it closes.
pub(crate) fn prints_profile() -> Result<bool> {
    switch("TERRANE_PROFILE")
}

/// Whether a GPU tunes hot kernels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TuningMode {
    Off,
    On,
    /// On, and each step is written to standard error.
    Logged,
}

pub(crate) fn tuning_mode() -> Result<TuningMode> {
    let Some(value) = setting("TERRANE_TUNE") else { return Ok(TuningMode::On) };
    match &*value.to_string_lossy() {
        "on" => Ok(TuningMode::On),
        "off" => Ok(TuningMode::Off),
        "log" => Ok(TuningMode::Logged),
        other => Err(Error::invalid(format!("TERRANE_TUNE must be `on`, `off` or `log`, not `{other}`"))),
    }
}

fn switch(name: &str) -> Result<bool> {
    match setting(name) {
        Some(value) if value == Path::new("1") => Ok(true),
        Some(value) if value != Path::new("0") => {
            Err(Error::invalid(format!("{name} must be 0 or 1, not `{}`", value.display())))
        }
        _ => Ok(false),
    }
}

/// Ways to compile that test the compiler. They change no result of a right one.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub(crate) struct TestModes {
    /// A kernel still tests what the passes took to be true.
    pub audit: bool,
    /// The passes for a GPU run for the CPU too.
    pub gpu_passes: bool,
    /// Nearly every function that can be called is, and functions are split into tiny ones.
    pub split: bool,
    /// Threads are merged by these factors wherever they can be, whether or not that pays.
    pub merge: Option<Merge>,
    /// Every integer argument, and the grid's size, is made a constant.
    pub constants: bool,
    /// A newer GPU passes for one of this compute capability, times ten.
    pub capability: Option<u32>,
}

pub(crate) fn test_modes() -> Result<TestModes> {
    let mut modes = TestModes::default();
    let Some(list) = setting("TERRANE_TEST") else { return Ok(modes) };
    let list = list.to_string_lossy();
    for name in list.split(',') {
        match name.trim() {
            "audit" => modes.audit = true,
            "gpu-passes" => modes.gpu_passes = true,
            "split" => modes.split = true,
            "constants" => modes.constants = true,
            name if let Some(merge) = merge_mode(name) => modes.merge = Some(merge),
            name if let Some(Ok(capability)) = name.strip_prefix("sm-").map(str::parse) => {
                modes.capability = Some(capability);
            }
            _ => {
                let known =
                    "`audit`, `gpu-passes`, `split`, `constants`, and such as `merge-4x1x2x1` and `sm-80`";
                let message = format!("TERRANE_TEST must be a list of {known}, not `{list}`");
                return Err(Error::invalid(message));
            }
        }
    }
    modes.gpu_passes |= modes.constants || modes.merge.is_some();
    Ok(modes)
}

/// The factors are for neighbouring threads, and then for the blocks along each axis.
fn merge_mode(name: &str) -> Option<Merge> {
    let factors: Vec<u8> =
        name.strip_prefix("merge-")?.split('x').map(|it| it.parse().ok()).collect::<Option<_>>()?;
    let [threads, x, y, z] = factors[..] else { return None };
    Some(Merge { threads, blocks: [x, y, z] }).filter(|merge| merge.is_valid())
}

/// The folder that gets a copy of each stage of each kernel.
pub(crate) struct Dump {
    folder: PathBuf,
    /// Whether it gets the IR after each pass too.
    pub has_passes: bool,
}

impl Dump {
    pub fn from_settings() -> Result<Option<Self>> {
        let Some(folder) = setting("TERRANE_DUMP") else { return Ok(None) };
        std::fs::create_dir_all(&folder).map_err(|error| unwritable(&folder, &error))?;
        Ok(Some(Self { folder, has_passes: switch("TERRANE_DUMP_PASSES")? }))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.folder.join(name);
        std::fs::write(&path, content).map_err(|error| unwritable(&path, &error))
    }
}

fn unwritable(path: &Path, error: &std::io::Error) -> Error {
    let message =
        format!("TERRANE_DUMP must be a writable folder, but writing {} failed: {error}", path.display());
    Error::new(ErrorKind::InvalidInput, message)
}
