//! Has cargo compile the module as a crate of its own, and rustc write LLVM's IR for it and for each dependency.
//!
//! The target is the host, so no other need be installed, and every type has the host's layout. There is no link-time
//! optimisation: it would take most of a rebuild, and change the signatures of std's panic functions.

mod core_library;
mod dependencies;
mod entries;
mod features;
mod manifest;
mod outputs;

use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

pub use core_library::core_ir;
pub use entries::{ENTRY_PREFIX, entry_name};
pub use outputs::{Compiled, is_portable};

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
    write_if_changed(&folder.join("features/Cargo.toml"), manifest.features.to_string())?;
    write_if_changed(&folder.join("features/lib.rs"), "")?;
    write_if_changed(&folder.join("script.rs"), entries::build_script(environment))?;
    let lock = environment.workspace.join("Cargo.lock");
    environment.watch(&lock);
    write_if_changed(&folder.join("Cargo.lock"), read(&lock).unwrap_or_default())?;

    let target = &environment.target_folder;
    let profile = &environment.profile;
    let mut cargo = environment.cargo("rustc", &folder.join("Cargo.toml"))?;
    cargo.args(["--quiet", "--message-format=json-render-diagnostics", "--target", &environment.target]);
    cargo.args(["--lib", "--profile", profile]);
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
    // LLVM would take a static that only the host writes for a constant, if rustc made it internal.
    if source.words.has_static {
        cargo.args(["--", "-Clink-dead-code"]);
    }
    let messages = match run(&mut cargo)? {
        Ok(messages) => messages,
        Err(errors) if errors.contains(&format!("could not compile `{}` (lib) due to", environment.name)) => {
            // What is missing is not known, so the script runs each time until it is there.
            println!("cargo::rerun-if-changed={}", folder.join("missing").display());
            return Ok(Outcome::Rejected(errors));
        }
        Err(errors) => {
            return Err(Error::new(format!("cannot compile what `{}` depends on:\n{errors}", source.name)));
        }
    };

    let built = target.join(&environment.target).join(if profile == "dev" { "debug" } else { profile });
    let mut compiled = outputs::collect(&messages, &built, &crate_name(source, environment), environment)?;
    compiled.dependencies +=
        &(manifest.requests + &dependencies::locked_versions(&folder.join("Cargo.lock"))?);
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
