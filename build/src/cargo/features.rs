//! The features that the whole build gives to the module's dependencies.
//!
//! Cargo compiles a crate once, with the features that any package asks of it, and one of those may change a result.
//! So the module's crate depends on an empty one, which asks for them all.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use toml::{Table, toml};

use crate::environment::{Environment, run};
use crate::error::{Error, Result};

/// The dependencies of that empty crate. `needed` has the names of the packages that the module reaches.
pub fn unified(needed: &BTreeSet<String>, environment: &Environment) -> Result<Table> {
    let mut table = Table::new();
    if needed.is_empty() {
        return Ok(table);
    }
    // It fails if the running cargo builds no workspace, as when it installs from a registry.
    let lines = list(&[], environment)?.unwrap_or_default();
    let mut lines_of_package: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for line in &lines {
        let package = line.rsplit_once('|').map_or("", |(package, _)| package);
        lines_of_package.entry(package).or_default().insert(line);
    }
    for lines in lines_of_package.values() {
        let Some((name, mut request)) = lines.first().and_then(|line| dependency(line)) else { continue };
        if let Some(path) = request.get("path").and_then(toml::Value::as_str) {
            environment.watch(&Path::new(path).join("Cargo.toml"));
        }
        if !needed.contains(name) || name == environment.name {
            continue;
        }
        if lines.len() > 1 {
            request = programs_copy(name, &request, environment)?;
        }
        table.insert(format!("unified{}", table.len()), request.into());
    }
    Ok(table)
}

/// Cargo compiles a second copy of a crate for procedural macros, with other features, and lists both alike.
/// The program's copy is the one that no macro depends on.
fn programs_copy(name: &str, request: &Table, environment: &Environment) -> Result<Table> {
    let version = request.get("version").and_then(toml::Value::as_str).unwrap_or_default();
    let package = format!("{name}@{}", version.trim_start_matches('='));
    let unknown = |cause: &str| Error::new(format!("cannot find the features of `{package}`:\n{cause}"));
    let dependents = list(&["--invert", &package], environment)?.map_err(|cause| unknown(&cause))?;
    let root = dependents.first().and_then(|line| dependency(line));
    root.map(|(_, request)| request).ok_or_else(|| unknown("only procedural macros depend on it"))
}

/// The lines of those of `cargo tree`'s trees that hold no procedural macro, or cargo's errors.
fn list(options: &[&str], environment: &Environment) -> Result<std::result::Result<Vec<String>, String>> {
    let mut cargo = environment.cargo("tree", &environment.manifest)?;
    cargo.args(["--prefix=none", "--format={p}|{f}", "--target", &environment.target]);
    cargo.args(&environment.selection).args(options);
    Ok(run(&mut cargo)?.map(|listing| {
        let trees = listing.split("\n\n").filter(|tree| !tree.contains(" (proc-macro)"));
        trees.flat_map(str::lines).map(|line| line.trim_end_matches(" (*)").to_owned()).collect()
    }))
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
