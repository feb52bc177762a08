//! The disk cache of compiled kernels.
//!
//! An entry is one file, named by its key and put in place by renaming, so no reader sees half of one.
//! It holds a format version, the key and a checksum. Whatever goes wrong here costs only a recompile.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

const FORMAT: &[u8; 16] = b"terrane cache 1\n";
const HEAD_BYTES: usize = FORMAT.len() + 2 * size_of::<u128>();
const EXTENSION: &str = "kernel";

/// Past either limit, the entries used longest ago go until three quarters of it are left.
const MOST_BYTES: u64 = 256 << 20;
const MOST_ENTRIES: usize = 4096;
/// A process looks at the whole folder with its first write, and then after each time it wrote this much.
const TRIM_INTERVAL_BYTES: u64 = 4 << 20;
/// What the smallest entry counts as for that.
const LEAST_CHARGE: u64 = 32 << 10;

#[derive(Clone, Copy)]
pub(super) struct Key(pub u128);

impl Key {
    /// `parts` is everything besides Terrane's version that shapes the code.
    pub fn of(parts: &[&str]) -> Self {
        let mut hasher = Xxh3::new();
        for part in [env!("CARGO_PKG_VERSION")].iter().chain(parts) {
            hasher.update(&part.len().to_le_bytes());
            hasher.update(part.as_bytes());
        }
        Self(hasher.digest128())
    }
}

pub(super) struct Cache {
    pub folder: PathBuf,
}

impl Cache {
    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{:032x}.{EXTENSION}", key.0))
    }

    pub fn read(&self, key: Key) -> Option<Vec<u8>> {
        // Opening a pipe would otherwise wait for a writer.
        let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(self.path(key)).ok()?;
        let data = file.metadata().ok()?;
        // An entry is code that will run, so another user's is not trusted.
        // SAFETY: `geteuid` has no preconditions.
        if !data.is_file() || data.len() > MOST_BYTES || data.uid() != unsafe { libc::geteuid() } {
            return None;
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (found, code) = bytes.split_at_checked(HEAD_BYTES)?;
        _ = file.set_modified(SystemTime::now());
        (found == head(key, code)).then(|| code.to_vec())
    }

    pub fn write(&self, key: Key, code: &[u8]) {
        static WRITES: AtomicU64 = AtomicU64::new(0);
        static CHARGED: AtomicU64 = AtomicU64::new(0);
        let unique = format!("{}-{}.{EXTENSION}", std::process::id(), WRITES.fetch_add(1, Relaxed));
        let draft = self.path(key).with_extension(unique);
        let written = fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder).and_then(|()| {
            let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
            file.write_all(&[&head(key, code), code].concat())?;
            fs::rename(&draft, self.path(key))
        });
        if written.is_err() {
            _ = fs::remove_file(&draft);
        }
        let charge = LEAST_CHARGE.max(code.len() as u64);
        let before = CHARGED.fetch_add(charge, Relaxed);
        if before == 0 || before / TRIM_INTERVAL_BYTES != (before + charge) / TRIM_INTERVAL_BYTES {
            self.trim();
        }
    }

    /// Touches only files that are named as ours are, drafts left by a killed process included.
    fn trim(&self) {
        let is_ours = |name: &str| {
            let stem = name.strip_suffix(EXTENSION).and_then(|rest| rest.split_once('.'));
            stem.is_some_and(|(key, _)| key.len() == 32 && u128::from_str_radix(key, 16).is_ok())
        };
        let listing = self.folder.read_dir().into_iter().flatten().flatten();
        let mut entries: Vec<_> = listing
            .filter(|entry| entry.file_name().to_str().is_some_and(is_ours))
            .filter_map(|entry| {
                entry.metadata().ok().map(|data| (data.modified().ok(), data.len(), entry.path()))
            })
            .collect();
        let (mut bytes, mut count) = (entries.iter().map(|entry| entry.1).sum::<u64>(), entries.len());
        if bytes <= MOST_BYTES && count <= MOST_ENTRIES {
            return;
        }
        entries.sort_unstable();
        for (_, size, path) in entries {
            if bytes <= MOST_BYTES / 4 * 3 && count <= MOST_ENTRIES / 4 * 3 {
                break;
            }
            _ = fs::remove_file(path);
            (bytes, count) = (bytes - size, count - 1);
        }
    }
}

/// A small result that outlives releases of Terrane. It has a folder apart, so kernels never push it out.
pub(crate) struct Note(Option<Cache>, Key);

impl Note {
    pub fn new(folder: Option<PathBuf>, key: u128) -> Self {
        Self(folder.map(|folder| Cache { folder }), Key(key))
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        self.0.as_ref()?.read(self.1)
    }

    pub fn write(&self, content: &[u8]) {
        self.0.iter().for_each(|cache| cache.write(self.1, content));
    }
}

fn head(key: Key, code: &[u8]) -> Vec<u8> {
    [*FORMAT, key.0.to_le_bytes(), xxh3_128(code).to_le_bytes()].concat()
}
