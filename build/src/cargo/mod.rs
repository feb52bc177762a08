//! Has cargo compile the module as a crate of its own, and rustc write LLVM's IR for it and for each dependency.
//!
//! The target is the host, so no other need be installed, and every type has the host's layout. There is no link-time
//! optimisation: it would take most of a rebuild, and change the signatures of std's panic functions.

mod core_library;
mod dependencies;
mod entries;
mod manifest;

use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

pub use core_library::core_ir;
pub use entries::{ENTRY_PREFIX, entry_name};

use crate::environment::{Environment, read, run, write_if_changed};
use crate::error::{Error, Result};
use crate::source::Source;

/// A GPU has no vector registers. It keeps an array in registers only if the loops over it are unrolled wholly, and
/// Terrane unrolls the others by its own rules. Tables of addresses stay plain in code that is not position-independent.
const RUSTFLAGS: [&str; 7] = [
    "--emit=llvm-ir",
    "--cap-lints=allow",
    "-Cno-vectorize-loops",
    "-Cno-vectorize-slp",
    "-Cllvm-args=-unroll-runtime=false",
    "-Cllvm-args=-unroll-threshold=1000",
    "-Crelocation-model=static",
];

const PROFILE: [&str; 7] = [
    "opt-level=3",
    "codegen-units=1",
    "debug='line-tables-only'",
    "lto='off'",
    "panic='abort'",
    "strip='none'",
    "split-debuginfo='off'",
];

macro_rules! support {
    ($($file:literal)*) => { [$(($file, include_str!(concat!("../../support/", $file)))),*] };
}

const SUPPORT: [(&str, &str); 6] =
    support!("lib.rs" "entry.rs" "memory.rs" "message.rs" "regions.rs" "x86.rs");

pub enum Outcome {
    Compiled(Compiled),
    /// rustc's errors in the module itself.
    Rejected(String),
}

pub struct Compiled {
    /// Of each crate. The module's comes first.
    pub ir: Vec<String>,
    /// The files that rustc read, but for those from a registry or git.
    pub inputs: Vec<PathBuf>,
    /// Each `NAME=value` that the module read with `env!`.
    pub variables: Vec<String>,
    /// The locked versions of the dependencies, and the features that were asked of them.
    pub dependencies: String,
}

/// No other module that shares the target folder has this name.
pub fn crate_name(source: &Source, environment: &Environment) -> String {
    format!("included_{}_{:x}", source.name, xxh3_64(environment.output.as_os_str().as_encoded_bytes()))
}

pub fn compile(source: &Source, environment: &Environment) -> Result<Outcome> {
    let folder = environment.output.join(&source.name);
    let manifest = manifest::Manifest::new(source, environment)?;
    write_support(&environment.output)?;
    write_if_changed(&folder.join("Cargo.toml"), manifest.table.to_string())?;
    write_if_changed(&folder.join("lib.rs"), entries::crate_root(source, &manifest.terrane))?;
    let lock = environment.workspace.join("Cargo.lock");
    environment.watch(&lock);
    write_if_changed(&folder.join("Cargo.lock"), read(&lock).unwrap_or_default())?;

    let target = &environment.target_folder;
    let profile = &environment.profile;
    let mut cargo = environment.cargo("build", &folder.join("Cargo.toml"))?;
    cargo.args(["--quiet", "--message-format=json-render-diagnostics", "--target", &environment.target]);
    cargo.args(["--profile", profile]);
    let assertions =
        format!("package.{}.debug-assertions={}", environment.name, environment.has_debug_assertions);
    for setting in PROFILE.into_iter().chain([&*assertions]) {
        cargo.arg("--config").arg(format!("profile.{profile}.{setting}"));
    }
    let rustflags: Vec<_> =
        RUSTFLAGS.into_iter().chain(environment.rustflags.iter().map(String::as_str)).collect();
    cargo.env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f")).env("CARGO_INCREMENTAL", "0");
    cargo.env("CARGO_TARGET_DIR", target).env("CARGO_BUILD_BUILD_DIR", target);
    // That is clippy. A wrapper that caches would not keep the IR.
    cargo.env("RUSTC_WORKSPACE_WRAPPER", "").env("RUSTC_WRAPPER", "");
    let messages = match run(&mut cargo)? {
        Ok(messages) => messages,
        Err(errors) if errors.contains(&format!("could not compile `{}` (lib) due to", environment.name)) => {
            return Ok(Outcome::Rejected(errors));
        }
        Err(errors) => {
            return Err(Error::new(format!("cannot compile what `{}` depends on:\n{errors}", source.name)));
        }
    };

    let built = target.join(&environment.target).join(if profile == "dev" { "debug" } else { profile });
    // Cargo names each crate's metadata, and its other files lie beside that. The last is the module's.
    let metadata = messages.split('"').filter_map(|text| text.strip_suffix(".rmeta")?.rsplit_once("/lib"));
    let stems: Vec<_> = metadata.map(|(_, stem)| built.join("deps").join(stem)).collect();
    let files = stems.iter().rev().map(|stem| stem.with_extension("ll")).filter(|file| file.exists());
    let own_rules = stems.last().map(|stem| read(&stem.with_extension("d"))).transpose()?.unwrap_or_default();
    let compiled = Compiled {
        ir: files.map(|file| read(&file)).collect::<Result<_>>()?,
        inputs: prerequisites(&read(&built.join(format!("lib{}.d", crate_name(source, environment))))?),
        variables: own_rules
            .lines()
            .filter_map(|line| line.strip_prefix("# env-dep:"))
            .map(str::to_owned)
            .collect(),
        dependencies: manifest.requests + &dependencies::locked_versions(&folder.join("Cargo.lock"))?,
    };
    compiled.inputs.iter().for_each(|file| environment.watch(file));
    for variable in &compiled.variables {
        println!("cargo::rerun-if-env-changed={}", variable.split('=').next().unwrap_or_default());
    }
    Ok(Outcome::Compiled(compiled))
}

fn write_support(output: &Path) -> Result<()> {
    let package =
        |name: &str| format!("[package]\nname = '{name}'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n");
    for (file, text) in SUPPORT {
        write_if_changed(&output.join(".support").join(file), text)?;
    }
    let dependency = "[dependencies]\nterrane-support-derive.path = '../.derive'\n";
    write_if_changed(&output.join(".support/Cargo.toml"), package("terrane-support") + dependency)?;
    write_if_changed(&output.join(".derive/lib.rs"), include_str!("../../support/derive.rs"))?;
    write_if_changed(
        &output.join(".derive/Cargo.toml"),
        package("terrane-support-derive") + "proc-macro = true\n",
    )
}

/// The files after the colon of a rule of make's.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let files = rule.lines().next().and_then(|line| line.split_once(": ")).unwrap_or_default().1;
    files.replace("\\ ", "\0").split(' ').map(|file| file.replace('\0', " ").into()).collect()
}
