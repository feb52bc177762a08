//! The features that the whole build gives to the module's dependencies.
//!
//! Cargo compiles a crate once, with the features that any package asks of it, and one of those may change a result.
//! So the module's crate depends on an empty one, which asks for them all.

use std::collections::BTreeSet;
use std::path::Path;

use toml::{Table, toml};

use crate::environment::{Environment, run};
use crate::error::Result;

/// The dependencies of that empty crate. `needed` has the names of the packages that the module reaches.
pub fn unified(needed: &BTreeSet<String>, environment: &Environment) -> Result<Table> {
    let mut table = Table::new();
    if needed.is_empty() {
        return Ok(table);
    }
    let mut cargo = environment.cargo("tree", &environment.manifest)?;
    cargo
        .args(["--prefix=none", "--format={p}|{f}", "--target", &environment.target])
        .args(&environment.selection);
    // It fails if the running cargo builds no workspace, as when it installs from a registry.
    let listing = run(&mut cargo)?.unwrap_or_default();
    // A procedural macro of the workspace has a tree too. Its crates are compiled apart, with other features.
    let trees = listing.split("\n\n").filter(|tree| !tree.contains(" (proc-macro)"));
    let lines: BTreeSet<_> = trees.flat_map(str::lines).map(|line| line.trim_end_matches(" (*)")).collect();
    for (name, dependency) in lines.into_iter().filter_map(dependency) {
        if let Some(path) = dependency.get("path").and_then(toml::Value::as_str) {
            environment.watch(&Path::new(path).join("Cargo.toml"));
        }
        if needed.contains(name) && name != environment.name {
            table.insert(format!("unified{}", table.len()), dependency.into());
        }
    }
    Ok(table)
}

/// From a line such as `glam v0.34.4 (https://example.org/glam?branch=main#1a2b3c4d)|default,std`.
fn dependency(line: &str) -> Option<(&str, Table)> {
    let (package, features) = line.rsplit_once('|')?;
    let (name, rest) = package.split_once(" v")?;
    let (version, source) =
        rest.strip_suffix(')').and_then(|rest| rest.split_once(" (")).unwrap_or((rest, ""));
    let features: Vec<_> = features.split_terminator(',').collect();
    let mut table = toml! {
        package = name
        version = (format!("={version}"))
        default-features = false
        features = features
    };
    let mut set = |key: &str, value: &str| table.insert(key.into(), value.into());
    if source.starts_with('/') {
        set("path", source);
    } else if let Some(registry) = source.strip_prefix("registry ") {
        set("registry", registry.trim_matches('`'));
    } else if let Some((address, _)) = source.rsplit_once('#') {
        let (repository, reference) = address.split_once('?').unwrap_or((address, ""));
        set("git", repository);
        if let Some((kind, name)) = reference.split_once('=') {
            set(kind, &name.replace("%2F", "/"));
        }
    } else if !source.is_empty() {
        return None;
    }
    Some((name, table))
}
