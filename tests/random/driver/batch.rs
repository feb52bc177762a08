//! Many programs in one executable, which rustc links with the libraries that this driver was built with.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs};

use terrane_random::supervisor::{self, Result, Tally};

use crate::generate;

/// A batch pays once for linking and for the library's generic code.
const PROGRAMS: u64 = 500;

const PREAMBLE: &str = "\
extern crate self as terrane;
pub use terrane_random::terrane::*;
use std::result::Result;
use terrane_random::{Entry, Level, Log, Mixed, Nest, Owned, Pair, Program, Record, Shape, TABLE, ramp};

#[derive(DeviceType)]
struct Seed<const N: u64>;
";

/// Seeds that agree on overflow checks.
pub struct Batch(Vec<u64>);

impl Batch {
    pub fn covering(seeds: Range<u64>) -> impl Iterator<Item = Self> {
        let end = seeds.end;
        let halves = move |first: u64| {
            let seeds = first..end.min(first.saturating_add(2 * PROGRAMS));
            <[Vec<u64>; 2]>::from(seeds.partition(|&seed| !generate::checks_overflow(seed)))
        };
        seeds.step_by(2 * PROGRAMS as usize).flat_map(halves).filter(|seeds| !seeds.is_empty()).map(Self)
    }

    /// Writes the executable into `folder`, and gives its path.
    pub fn build(&self, folder: &Path) -> Result<PathBuf> {
        let executable = std::path::absolute(folder)?.join(format!("random-{}", self.0[0]));
        let sources = executable.with_extension("sources");
        self.write(&sources)?;
        let library = runner_library()?;
        let output = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
            .current_dir(&sources)
            .args([
                "main.rs",
                "--edition=2024",
                "--cap-lints=allow",
                "-Cdebug-assertions=off",
                "-Cstrip=symbols",
            ])
            .args([
                "-Ccodegen-units=1",
                &format!("-Coverflow-checks={}", generate::checks_overflow(self.0[0])),
            ])
            .arg(format!("--extern=terrane_random={}", library.display()))
            .arg(format!("-Ldependency={}", library.with_file_name("").display()))
            .arg("-o")
            .arg(&executable)
            .output()?;
        if !output.status.success() {
            eprintln!("{}", String::from_utf8_lossy(&output.stderr));
            return Err(format!("rustc refused {self}, whose sources are in {}", sources.display()).into());
        }
        fs::remove_dir_all(sources)?;
        Ok(executable)
    }

    /// Each program has a file, so that positions in messages are those of its listing.
    fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        let (mut modules, mut entries) = (String::new(), String::new());
        for &seed in &self.0 {
            fs::write(folder.join(format!("seed{seed}.rs")), generate::program(seed))?;
            modules += &format!("mod seed{seed};\n");
            entries += &format!("Entry::of::<Seed<{seed}>>({seed}, {}),\n", generate::has_barriers(seed));
        }
        let main = format!("fn main() {{\nterrane_random::run(&[\n{entries}]).unwrap();\n}}\n");
        Ok(fs::write(folder.join("main.rs"), format!("{PREAMBLE}\n{modules}\n{main}"))?)
    }

    pub fn run(&self) -> Result<Tally> {
        let executable = self.build(&dependencies()?.with_file_name("batches"))?;
        let worker = || {
            let mut command = Command::new(&executable);
            command.arg("1");
            command
        };
        let tally = supervisor::run(worker, &self.0, supervisor::cores(), generate::program)?;
        fs::remove_file(&executable)?;
        Ok(tally)
    }
}

/// Cargo's `deps` folder, which holds this executable if it is a test, and otherwise lies beside it.
fn dependencies() -> Result<PathBuf> {
    let beside = std::env::current_exe()?.with_file_name("deps");
    Ok(if beside.is_dir() { beside } else { beside.parent().ok_or("the driver has no folder")?.to_owned() })
}

/// Cargo has just brought one of the runner's builds up to date, so the newest is of the present sources.
fn runner_library() -> Result<PathBuf> {
    let folder = dependencies()?;
    let files = fs::read_dir(&folder)?.filter_map(|file| file.ok());
    let builds = files.filter(|file| {
        file.file_name()
            .to_str()
            .is_some_and(|name| name.starts_with("libterrane_random-") && name.ends_with(".rlib"))
    });
    let newest = builds.max_by_key(|file| file.metadata().and_then(|data| data.modified()).ok());
    Ok(newest
        .ok_or_else(|| format!("{} holds no libterrane_random: use `cargo run`", folder.display()))?
        .path())
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seeds {} to {} in twos", self.0[0], self.0[self.0.len() - 1])
    }
}
