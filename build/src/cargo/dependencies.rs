//! Which of a package's dependencies its module needs. Compiling the others a second time would be wasted.

use std::collections::BTreeSet;
use std::path::Path;

use toml::{Table, Value};

use super::manifest::Written;
use crate::environment::read_toml;
use crate::error::Result;
use crate::source::Source;

pub struct Dependency {
    pub key: String,
    /// The `cfg` or the target that it is for.
    pub platform: Option<String>,
    /// With nothing left to inherit.
    pub table: Table,
}

impl Dependency {
    pub fn package(&self) -> &str {
        self.table.get("package").and_then(Value::as_str).unwrap_or(&self.key)
    }
}

fn texts(list: Option<&Value>) -> impl Iterator<Item = &str> {
    list.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

/// Those that the package has with these features, each with all the features that it asks of it.
pub fn enabled(package: &Written, workspace: &Written, features: &[String]) -> Vec<Dependency> {
    let mut written: Vec<_> = package.entries(&["dependencies"]).map(|entry| (None, entry)).collect();
    for (platform, _) in package.entries(&["target"]) {
        written.extend(
            package
                .entries(&["target", platform, "dependencies"])
                .map(|entry| (Some(platform.clone()), entry)),
        );
    }
    let implied: Vec<_> =
        features.iter().flat_map(|feature| texts(package.get(&["features", feature]))).collect();
    let mut dependencies = Vec::new();
    for (platform, (key, value)) in written {
        let mut table = package.dependency(value);
        let mut asked: BTreeSet<_> = texts(value.get("features")).collect();
        if table.remove("workspace").is_some()
            && let Some(inherited) = workspace.get(&["workspace", "dependencies", key])
        {
            asked.extend(texts(inherited.get("features")));
            let wants_defaults = table.remove("default-features") == Some(true.into());
            table.extend(workspace.dependency(inherited));
            if wants_defaults {
                table.remove("default-features");
            }
        }
        let mut is_enabled = table.remove("optional") != Some(true.into()) || features.contains(key);
        for implication in &implied {
            let (named, feature) = implication.split_once('/').unzip();
            is_enabled |= implication.strip_prefix("dep:").or(named) == Some(key);
            asked.extend(feature.filter(|_| named.map(|named| named.trim_end_matches('?')) == Some(key)));
        }
        table.insert("features".into(), Vec::from_iter(asked).into());
        if is_enabled {
            dependencies.push(Dependency { key: key.clone(), platform, table });
        }
    }
    dependencies
}

/// The names of the packages that the module names, and of all that those depend on.
pub fn needed(dependencies: &[Dependency], source: &Source, lock: &Path) -> BTreeSet<String> {
    // A library's name may differ a little from its package's, as in `md-5` and `xxhash-rust`.
    let letters = |name: &str| name.replace(['-', '_'], "");
    let words: BTreeSet<_> = source.words.all.iter().map(|word| letters(word)).collect();
    let keys: BTreeSet<_> = dependencies.iter().map(|dependency| letters(&dependency.key)).collect();
    let is_unknown_crate = |part: &str| {
        source.words.before_paths.contains(part)
            && !keys.contains(part)
            && !["core", "std", "terrane"].contains(&part)
    };
    let is_named = |it: &&Dependency| {
        words.contains(&letters(&it.key)) || it.key.split(['-', '_']).any(is_unknown_crate)
    };

    let lock = read_toml(lock).unwrap_or_default();
    let mut open: Vec<_> = dependencies.iter().filter(is_named).map(|it| it.package().to_owned()).collect();
    let mut reached = BTreeSet::new();
    while let Some(name) = open.pop() {
        if reached.insert(name.clone()) {
            for package in
                packages(&lock).filter(|package| package.get("name").and_then(Value::as_str) == Some(&name))
            {
                open.extend(
                    texts(package.get("dependencies"))
                        .filter_map(|it| it.split(' ').next())
                        .map(str::to_owned),
                );
            }
        }
    }
    reached
}

fn packages(lock: &Table) -> impl Iterator<Item = &Value> {
    lock.get("package").and_then(Value::as_array).into_iter().flatten()
}

/// A line for each package from a registry or git.
pub fn locked_versions(lock: &Path) -> Result<String> {
    let line = |package: &Value| {
        Some(format!("{} {} {}\n", package.get("name")?, package.get("version")?, package.get("source")?))
    };
    Ok(packages(&read_toml(lock)?).filter_map(line).collect())
}
