//! The manifest of the module's own crate, made from those of its package and of the workspace that is being built.

use std::path::{Path, PathBuf};

use toml::{Table, Value, toml};

use super::crate_name;
use super::dependencies::{self, Dependency};
use crate::environment::{Environment, read_toml};
use crate::error::Result;
use crate::source::Source;

pub struct Manifest {
    pub table: Table,
    /// That of the crate which asks for [the whole build's features](super::features).
    pub features: Table,
    /// The name under which the package depends on Terrane.
    pub terrane: String,
    /// The features that it asks of each dependency, as text that is the same on every machine.
    pub requests: String,
}

/// A manifest as it is written, and its folder.
pub struct Written {
    pub table: Table,
    pub folder: PathBuf,
}

impl Written {
    fn read(folder: &Path, environment: &Environment) -> Result<Self> {
        let file = folder.join("Cargo.toml");
        environment.watch(&file);
        Ok(Self { table: read_toml(&file)?, folder: folder.to_owned() })
    }

    pub fn get(&self, keys: &[&str]) -> Option<&Value> {
        keys[1..].iter().try_fold(self.table.get(keys[0])?, Value::get)
    }

    /// The entries of the table at `keys`.
    pub fn entries(&self, keys: &[&str]) -> impl Iterator<Item = (&String, &Value)> + use<'_> {
        self.get(keys).and_then(Value::as_table).into_iter().flatten()
    }

    /// A dependency of this manifest as a table, with an absolute path.
    pub fn dependency(&self, written: &Value) -> Table {
        let mut table = written
            .as_table()
            .cloned()
            .unwrap_or_else(|| Table::from_iter([("version".into(), written.clone())]));
        if let Some(Value::String(path)) = table.get_mut("path") {
            *path = self.folder.join(&*path).to_string_lossy().into_owned();
        }
        table
    }
}

impl Manifest {
    pub fn new(source: &Source, environment: &Environment) -> Result<Self> {
        let package = Written::read(&environment.package, environment)?;
        let root = Written::read(&environment.workspace, environment)?;
        // A package from a registry inherits nothing, and may lie within some other workspace.
        let inherits = package.table.to_string().contains("workspace = true");
        let own_root = if inherits {
            environment.workspace_of(&package.folder.join("Cargo.toml"))?
        } else {
            package.folder.clone()
        };
        let workspace = Written::read(&own_root, environment)?;

        let mut edition = package.get(&["package", "edition"]);
        if edition.is_some_and(Value::is_table) {
            edition = workspace.get(&["workspace", "package", "edition"]);
        }
        let edition = edition.and_then(Value::as_str).unwrap_or("2015");
        let Environment { name, version, features, .. } = environment;
        let mut table = toml! {
            [workspace]
            resolver = "2"
            [package]
            name = (name.as_str())
            version = (version.as_str())
            edition = edition
            [lib]
            name = (crate_name(source, environment))
            path = "lib.rs"
            [dependencies]
            terrane-support = { path = "../.support" }
            terrane-features = { path = "features" }
        };
        if source.words.all.contains("env") || source.words.all.contains("option_env") {
            insert(&mut table, &["package", "build"], "script.rs".into());
        }
        let others = features.iter().filter(|&feature| feature != "default").cloned();
        insert(&mut table, &["features", "default"], others.clone().collect::<Vec<_>>().into());
        for feature in others {
            insert(&mut table, &["features", &feature], Value::Array(Vec::new()));
        }

        let mut all = dependencies::enabled(&package, &workspace, features);
        let terrane =
            all.extract_if(.., |it| it.package() == "terrane").last().map_or("terrane".into(), |it| it.key);
        let mut requests = String::new();
        let needed = dependencies::needed(&all, source, &environment.workspace.join("Cargo.lock"));
        let unified = super::features::unified(&needed, environment)?;
        for entry in unified.values() {
            requests += &["package", "features"]
                .map(|key| entry.get(key).map(Value::to_string).unwrap_or_default())
                .concat();
        }
        let mut features = toml! {
            [package]
            name = "terrane-features"
            version = "0.0.0"
            edition = "2024"
            [lib]
            name = (format!("{}_features", crate_name(source, environment)))
            path = "lib.rs"
        };
        features.insert("dependencies".into(), unified.into());
        all.retain(|dependency| needed.contains(dependency.package()));
        for Dependency { key, platform, table: entry } in all {
            requests += &format!("{key} {}\n", entry["features"]);
            match &platform {
                Some(platform) => {
                    insert(&mut table, &["target", platform, "dependencies", &key], entry.into())
                }
                None => insert(&mut table, &["dependencies", &key], entry.into()),
            }
        }
        for (registry, _) in root.entries(&["patch"]) {
            for (key, patch) in root.entries(&["patch", registry]) {
                insert(&mut table, &["patch", registry, key], root.dependency(patch).into());
            }
        }
        copy_checks(&root, &mut table);
        Ok(Self { table, features, terrane: terrane.replace('-', "_"), requests })
    }
}

/// Copies what the workspace's profiles say of overflow checks and debug assertions.
fn copy_checks(root: &Written, table: &mut Table) {
    for (profile, _) in root.entries(&["profile"]) {
        let mut places = vec![vec!["profile", profile.as_str()]];
        let packages = root.entries(&["profile", profile, "package"]);
        places.extend(packages.map(|(package, _)| vec!["profile", profile, "package", package]));
        for place in places {
            for setting in ["inherits", "debug-assertions", "overflow-checks"] {
                let keys = [&place[..], &[setting]].concat();
                if let Some(value) = root.get(&keys) {
                    insert(table, &keys, value.clone());
                }
            }
        }
    }
}

/// Makes the tables on the way, if they are missing.
fn insert(table: &mut Table, keys: &[&str], value: Value) {
    match keys {
        [] => {}
        [last] => _ = table.insert((*last).into(), value),
        [first, rest @ ..] => {
            if let Value::Table(inner) = table.entry(*first).or_insert_with(|| Table::new().into()) {
                insert(inner, rest, value);
            }
        }
    }
}
