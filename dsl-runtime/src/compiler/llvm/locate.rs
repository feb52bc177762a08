//! Where LLVM may be, found without loading it.

use crate::error::{Error, ErrorKind, Result};
use crate::executable::own_library;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(super) const OLDEST: u32 = 19;

const SETTING: &str = "TERRANE_LLVM";
const SYSTEM_FOLDERS: [&str; 5] =
    ["/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib"];

/// A smaller file is a linker script.
const LEAST_BYTES: u64 = 4096;

pub(super) enum SearchPath {
    /// Named by the user, so that no other place is tried.
    Setting(PathBuf),
    Folder(PathBuf),
}

/// In the order in which they are tried.
pub(super) fn places() -> Vec<SearchPath> {
    if let Some(file) = std::env::var_os(SETTING).filter(|file| !file.is_empty()) {
        // The loader would search for a bare name.
        return vec![SearchPath::Setting(std::path::absolute(&file).unwrap_or(file.into()))];
    }
    let files = own_library().into_iter().chain(std::env::current_exe().ok());
    let beside = files.filter_map(|file| Some(file.parent()?.to_owned()));
    let sysroot =
        Some(env!("TERRANE_SYSROOT")).filter(|root| !root.is_empty()).map(|root| Path::new(root).join("lib"));
    beside.chain(sysroot).chain(SYSTEM_FOLDERS.map(PathBuf::from)).map(SearchPath::Folder).collect()
}

impl SearchPath {
    /// The libraries here, newest first.
    pub fn files(&self) -> Vec<PathBuf> {
        let folder = match self {
            Self::Setting(file) => return file.is_file().then(|| file.clone()).into_iter().collect(),
            Self::Folder(folder) => folder,
        };
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let mut found: Vec<_> =
            entries.filter_map(|entry| Some((version(entry.file_name().to_str()?)?, entry.path()))).collect();
        found.retain(|(_, file)| {
            file.metadata().is_ok_and(|file| file.is_file() && file.len() >= LEAST_BYTES)
        });
        found.sort_by(|a, b| b.cmp(a));
        found.into_iter().map(|(_, file)| file).collect()
    }

    /// Says that there is nothing here.
    pub fn why_empty(&self) -> String {
        match self {
            Self::Setting(file) => format!("{}: no such file", file.display()),
            Self::Folder(folder) => format!("{}: holds no libLLVM", folder.display()),
        }
    }
}

/// The major version in a library's name, as in `libLLVM.so.22.1` and `libLLVM-19.so`.
fn version(name: &str) -> Option<u32> {
    let rest =
        name.strip_prefix("libLLVM").filter(|rest| rest.starts_with(['.', '-']) && rest.contains(".so"))?;
    let digits = rest.split(|letter: char| !letter.is_ascii_digit()).find(|digits| !digits.is_empty());
    Some(digits.and_then(|digits| digits.parse().ok()).unwrap_or(u32::MAX))
}

/// The error for when every place has failed, each for its reason.
pub(super) fn not_found(places: &[SearchPath], reasons: &[String]) -> Error {
    let (subject, remedy) = match places {
        [SearchPath::Setting(_)] => (format!("{SETTING} does not name a usable LLVM"), "Unset it, or set it"),
        _ => (
            "no usable LLVM was found".to_owned(),
            "Install Rust with rustup and rebuild, put libLLVM.so beside the executable or extension module, \
             or set TERRANE_LLVM",
        ),
    };
    let reasons = reasons.join("\n  ");
    let message = format!(
        "{subject}:\n  {reasons}\n{remedy} to a libLLVM.so of version {OLDEST} or later, such as the one in \
         `$(rustc --print sysroot)/lib`."
    );
    Error::new(ErrorKind::NoLlvm, message)
}

/// Tells the library that would be tried first from any other, and from itself after an update.
pub(crate) fn identity() -> Result<String> {
    let places = places();
    let first =
        places.iter().flat_map(SearchPath::files).find_map(|file| Some((file.metadata().ok()?, file)));
    match first {
        Some((data, file)) => {
            Ok(format!("{} {} {}.{}", file.display(), data.len(), data.mtime(), data.mtime_nsec()))
        }
        None => Err(not_found(&places, &places.iter().map(SearchPath::why_empty).collect::<Vec<_>>())),
    }
}
