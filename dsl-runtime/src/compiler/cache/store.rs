//! A folder of entries, each some bytes under a key.
//!
//! An entry is one file, named by its key and put in place by renaming, so no reader sees half of one.
//! It holds a format version, the key and a checksum. Whatever goes wrong here costs only a recompile.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;
use xxhash_rust::xxh3::xxh3_128;

const FORMAT: &[u8; 16] = b"terrane cache 1\n";
const HEADER_BYTES: usize = FORMAT.len() + 2 * size_of::<u128>();
const EXTENSION: &str = "kernel";

/// Past either limit, the entries used longest ago go until three quarters of it are left.
const MOST_BYTES: u64 = 256 << 20;
const MOST_ENTRIES: usize = 4096;
/// A process looks at the whole folder with its first write, and then after each time it wrote this much.
const TRIM_INTERVAL_BYTES: u64 = 4 << 20;
/// What the smallest entry counts as for that.
const LEAST_CHARGE: u64 = 32 << 10;

pub(crate) struct Store {
    folder: PathBuf,
}

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    fn path(&self, key: u128) -> PathBuf {
        self.folder.join(format!("{key:032x}.{EXTENSION}"))
    }

    pub fn read(&self, key: u128) -> Option<Vec<u8>> {
        // Opening a pipe would otherwise wait for a writer.
        let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(self.path(key)).ok()?;
        let metadata = file.metadata().ok()?;
        // An entry is code that will run, so another user's is not trusted.
        // SAFETY: `geteuid` has no preconditions.
        let is_ours = metadata.uid() == unsafe { libc::geteuid() };
        if !is_ours || !metadata.is_file() || metadata.len() > MOST_BYTES {
            return None;
        }
        let mut found_header = [0; HEADER_BYTES];
        file.read_exact(&mut found_header).ok()?;
        let mut content = Vec::new();
        file.read_to_end(&mut content).ok()?;
        _ = file.set_modified(SystemTime::now());
        (found_header[..] == header(key, &content)).then_some(content)
    }

    pub fn write(&self, key: u128, content: &[u8]) {
        static CHARGED: AtomicU64 = AtomicU64::new(0);
        self.replace(key, content);
        let before = CHARGED.fetch_add(charge(content), Relaxed);
        let after = before + charge(content);
        if before == 0 || before / TRIM_INTERVAL_BYTES != after / TRIM_INTERVAL_BYTES {
            self.trim();
        }
    }

    /// As [`Self::write`], for an entry that is written after every rebuild, where a look at the whole folder would
    /// take longer than the compile. The key decides when to trim, which is as often on average.
    pub fn write_lazily_trimmed(&self, key: u128, content: &[u8]) {
        self.replace(key, content);
        if key as u64 % TRIM_INTERVAL_BYTES < charge(content) {
            self.trim();
        }
    }

    fn replace(&self, key: u128, content: &[u8]) {
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        let unique = format!("{}-{}.{EXTENSION}", std::process::id(), DRAFTS.fetch_add(1, Relaxed));
        let draft = self.path(key).with_extension(unique);
        if self.write_through(&draft, key, content).is_err() {
            _ = fs::remove_file(&draft);
        }
    }

    fn write_through(&self, draft: &Path, key: u128, content: &[u8]) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(draft)?;
        file.write_all(&header(key, content))?;
        file.write_all(content)?;
        fs::rename(draft, self.path(key))
    }

    fn trim(&self) {
        let mut entries = Vec::new();
        for file in self.folder.read_dir().into_iter().flatten().flatten() {
            if file.file_name().to_str().is_some_and(is_entry_or_draft)
                && let Ok(metadata) = file.metadata()
            {
                entries.push((metadata.modified().ok(), metadata.len(), file.path()));
            }
        }
        let mut bytes: u64 = entries.iter().map(|(_, size, _)| size).sum();
        let mut count = entries.len();
        if bytes <= MOST_BYTES && count <= MOST_ENTRIES {
            return;
        }
        entries.sort_unstable();
        for (_, size, path) in entries {
            if bytes <= MOST_BYTES / 4 * 3 && count <= MOST_ENTRIES / 4 * 3 {
                break;
            }
            _ = fs::remove_file(path);
            bytes -= size;
            count -= 1;
        }
    }
}

fn header(key: u128, content: &[u8]) -> Vec<u8> {
    [*FORMAT, key.to_le_bytes(), xxh3_128(content).to_le_bytes()].concat()
}

fn charge(content: &[u8]) -> u64 {
    LEAST_CHARGE.max(content.len() as u64)
}

/// No other file is ever removed. A killed process may have left a draft.
fn is_entry_or_draft(name: &str) -> bool {
    let stem = name.strip_suffix(EXTENSION).and_then(|rest| rest.split_once('.'));
    stem.is_some_and(|(key, _)| key.len() == 32 && u128::from_str_radix(key, 16).is_ok())
}
