//! What cargo has made, and what that depends on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::environment::{Environment, read};
use crate::error::Result;

pub struct Compiled {
    /// Of each crate. The module's comes first.
    pub ir: Vec<String>,
    /// The files that rustc read, but for those from a registry or git.
    pub inputs: Vec<PathBuf>,
    /// What the module read with `env!`, each as `NAME=value`, or as `NAME` if it is not set.
    pub variables: Vec<String>,
    /// The versions of the dependencies, their features, and what they read with `env!`.
    pub dependencies: String,
}

/// `messages` is cargo's JSON, and `folder` that of the profile. Has cargo watch all that was read.
pub fn collect(messages: &str, folder: &Path, library: &str, environment: &Environment) -> Result<Compiled> {
    let texts: Vec<_> = messages.split('"').collect();
    let values = |key: &'static str| {
        texts.windows(3).filter(move |field| field[0] == key).map(|field| Path::new(field[2]))
    };
    // Cargo names each crate's metadata, and its other files lie beside that. The last is the module's.
    let metadata = texts.iter().rev().filter_map(|text| text.strip_suffix(".rmeta")?.rsplit_once("/lib"));
    let mut stems: Vec<_> = metadata.map(|(_, stem)| folder.join("deps").join(stem)).collect();
    stems.retain(|stem| stem.with_extension("ll").exists());

    let mut ir = Vec::new();
    let mut variables = Vec::new();
    for stem in &stems {
        ir.push(read(&stem.with_extension("ll"))?);
        variables.push(lines_after("# env-dep:", &read(&stem.with_extension("d"))?));
    }
    let inputs = prerequisites(&read(&folder.join(format!("lib{library}.d")))?);
    inputs
        .iter()
        .map(PathBuf::as_path)
        .chain(values("manifest_path"))
        .for_each(|file| environment.watch(file));

    let mut watched: BTreeSet<_> = variables.iter().flatten().cloned().collect();
    for output in values("out_dir").map(|out| read(&out.with_file_name("output")).unwrap_or_default()) {
        watched.extend(lines_after("cargo:rerun-if-env-changed=", &output.replace("cargo::", "cargo:")));
    }
    for variable in watched.iter().filter(|variable| is_portable(variable)) {
        println!("cargo::rerun-if-env-changed={}", variable.split('=').next().unwrap_or_default());
    }
    let of_others: BTreeSet<_> =
        variables.iter().skip(1).flatten().filter(|variable| is_portable(variable)).collect();
    let dependencies = of_others.into_iter().map(|variable| format!("{variable}\n")).collect();
    Ok(Compiled { ir, inputs, variables: variables.into_iter().next().unwrap_or_default(), dependencies })
}

/// Whether a variable is not one that cargo sets to a folder.
pub fn is_portable(variable: &str) -> bool {
    !variable.starts_with("OUT_DIR=") && !variable.starts_with("CARGO_MANIFEST_")
}

fn lines_after(prefix: &str, text: &str) -> Vec<String> {
    text.lines().filter_map(|line| line.strip_prefix(prefix)).map(str::to_owned).collect()
}

/// The files after the colon of a rule of make's.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let files = rule.lines().next().and_then(|line| line.split_once(": ")).unwrap_or_default().1;
    files.replace("\\ ", "\0").split(' ').map(|file| file.replace('\0', " ").into()).collect()
}
