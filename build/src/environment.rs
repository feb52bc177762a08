//! The build that the script is part of.
//!
//! Cargo tells a build script about its own package. But the lock file, the patches and the profile are those of the
//! workspace that is being built, which may be another's. So the running cargo's folder and arguments are read too.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use toml::Table;

use crate::error::{Error, Result};

pub struct Environment {
    /// The folder of the package's manifest.
    pub package: PathBuf,
    pub name: String,
    pub version: String,
    /// Those of the package that are on.
    pub features: Vec<String>,
    /// Where this crate writes.
    pub output: PathBuf,
    /// Where cargo compiles modules. `cargo check`, clippy and all of a workspace's packages share it.
    pub target_folder: PathBuf,
    pub target: String,
    pub profile: String,
    pub has_debug_assertions: bool,
    /// The flags for rustc that change what code means. Those for a CPU do not apply to a GPU.
    pub rustflags: Vec<String>,
    /// The folder of the workspace that is being built.
    pub workspace: PathBuf,
    /// The manifest in it that cargo was run on.
    pub manifest: PathBuf,
    /// The options for `cargo tree` that choose the same packages and features.
    pub selection: Vec<String>,
    /// Where cargo looks for its configuration.
    folder: PathBuf,
    /// The values of its `--config` options.
    settings: Vec<String>,
}

fn variable(name: &str) -> Result<String> {
    std::env::var(name)
        .map_err(|cause| Error::new(format!("`terrane_build` is for a build script: {name}: {cause}")))
}

impl Environment {
    pub fn read() -> Result<Self> {
        let package = PathBuf::from(variable("CARGO_MANIFEST_DIR")?);
        let out = PathBuf::from(variable("OUT_DIR")?);
        let artifacts = out.ancestors().find(|folder| folder.ends_with("build")).and_then(Path::parent);
        let profile = match artifacts {
            Some(folder) if !folder.ends_with("debug") => {
                folder.file_name().unwrap_or_default().to_string_lossy()
            }
            _ => "dev".into(),
        };
        let cargo = PathBuf::from(format!("/proc/{}", std::os::unix::process::parent_id()));
        let command_line = fs::read_to_string(cargo.join("cmdline")).unwrap_or_default();
        let arguments: Vec<_> = command_line.split('\0').take_while(|&argument| argument != "--").collect();
        let mut environment = Self {
            name: variable("CARGO_PKG_NAME")?,
            version: variable("CARGO_PKG_VERSION")?,
            features: variable("CARGO_CFG_FEATURE")?.split_terminator(',').map(str::to_owned).collect(),
            output: out.join("terrane"),
            target_folder: artifacts.unwrap_or(&out).join("terrane-included"),
            target: variable("TARGET")?,
            profile: profile.into(),
            has_debug_assertions: variable("CARGO_CFG_DEBUG_ASSERTIONS").is_ok(),
            rustflags: meaningful_flags(&variable("CARGO_ENCODED_RUSTFLAGS")?),
            workspace: package.clone(),
            manifest: package.join("Cargo.toml"),
            selection: selection(&arguments),
            folder: fs::read_link(cargo.join("cwd")).unwrap_or_else(|_| package.clone()),
            settings: values_of("--config", &arguments).map(str::to_owned).collect(),
            package,
        };
        let named =
            values_of("--manifest-path", &arguments).map(|manifest| environment.folder.join(manifest));
        let installed =
            values_of("--path", &arguments).map(|path| environment.folder.join(path).join("Cargo.toml"));
        let nearest =
            environment.folder.ancestors().map(|it| it.join("Cargo.toml")).find(|manifest| manifest.exists());
        let manifests = named.chain(installed).chain(nearest).chain([environment.package.join("Cargo.toml")]);
        for manifest in manifests.collect::<Vec<_>>() {
            if let Some(workspace) =
                environment.workspace_of(&manifest).ok().filter(|it| environment.is_locked_in(it))
            {
                environment.workspace = workspace;
                environment.manifest = manifest;
                break;
            }
        }
        Ok(environment)
    }

    fn is_locked_in(&self, workspace: &Path) -> bool {
        let entry = format!("name = \"{}\"\nversion = \"{}\"\n", self.name, self.version);
        fs::read_to_string(workspace.join("Cargo.lock"))
            .is_ok_and(|lock| lock.replace('\r', "").contains(&entry))
    }

    /// The folder of the workspace that a manifest is in.
    pub fn workspace_of(&self, manifest: &Path) -> Result<PathBuf> {
        let mut cargo = self.cargo("locate-project", manifest)?;
        let root = run(cargo.args(["--workspace", "--message-format=plain"]))?.map_err(Error::new)?;
        Ok(Path::new(root.trim_end_matches('\n')).parent().unwrap_or(&self.package).to_owned())
    }

    /// A command with the running cargo's configuration. That cargo has fetched all that this one needs.
    pub fn cargo(&self, subcommand: &str, manifest: &Path) -> Result<Command> {
        let mut cargo = Command::new(variable("CARGO")?);
        cargo.args([subcommand, "--offline", "--color=never", "--manifest-path"]).arg(manifest);
        cargo.args(self.settings.iter().flat_map(|setting| ["--config", setting]));
        cargo.current_dir(&self.folder);
        // A dependency's build script would take this package's features and settings for its own.
        for (name, _) in std::env::vars_os() {
            if name
                .to_str()
                .is_some_and(|name| name.starts_with("CARGO_FEATURE_") || name.starts_with("CARGO_CFG_"))
            {
                cargo.env_remove(name);
            }
        }
        Ok(cargo)
    }

    pub fn rustc(&self) -> Result<Command> {
        Ok(Command::new(variable("RUSTC")?))
    }

    /// Has cargo run the build script again when a file changes, unless the script itself wrote it.
    pub fn watch(&self, file: &Path) {
        let is_own = self.output.parent().is_some_and(|out| file.starts_with(out))
            || file.starts_with(&self.target_folder);
        if file.exists() && !is_own {
            println!("cargo::rerun-if-changed={}", file.display());
        }
    }
}

/// Each value of `--option value` or `--option=value`.
fn values_of<'a>(option: &'a str, arguments: &'a [&str]) -> impl Iterator<Item = &'a str> {
    arguments.iter().enumerate().filter_map(move |(index, argument)| match argument.strip_prefix(option)? {
        "" => arguments.get(index + 1).copied(),
        joined => joined.strip_prefix('='),
    })
}

fn selection(arguments: &[&str]) -> Vec<String> {
    const FLAGS: [&str; 3] = ["--workspace", "--all-features", "--no-default-features"];
    const NEED_DEV_DEPENDENCIES: [&str; 10] = [
        "test",
        "t",
        "bench",
        "--all-targets",
        "--test",
        "--tests",
        "--bench",
        "--benches",
        "--example",
        "--examples",
    ];
    let mut options: Vec<_> =
        FLAGS.into_iter().filter(|flag| arguments.contains(flag)).map(str::to_owned).collect();
    for option in ["-p", "--package", "--exclude", "-F", "--features"] {
        options.extend(values_of(option, arguments).flat_map(|value| [option.to_owned(), value.to_owned()]));
    }
    let has_dev = arguments
        .iter()
        .any(|argument| NEED_DEV_DEPENDENCIES.contains(&argument.split('=').next().unwrap_or_default()));
    options.push(format!("--edges=normal,no-proc-macro{}", if has_dev { ",dev" } else { "" }));
    options
}

fn meaningful_flags(encoded: &str) -> Vec<String> {
    let flags: Vec<_> = encoded.split('\x1f').collect();
    let mut kept: Vec<_> = values_of("--cfg", &flags).map(|cfg| format!("--cfg={cfg}")).collect();
    for flag in flags {
        let option = flag.trim_start_matches("--codegen=").trim_start_matches("-C").replace('_', "-");
        if option.starts_with("overflow-checks") || option.starts_with("debug-assertions") {
            kept.push(format!("-C{option}"));
        }
    }
    kept
}

/// What a command prints if it succeeds, and otherwise what it complains of.
pub fn run(command: &mut Command) -> Result<std::result::Result<String, String>> {
    let program = PathBuf::from(command.get_program());
    let output = command.output().map_err(Error::cannot("run", &program))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) })
}

pub fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).map_err(Error::cannot("read", file))
}

pub fn read_toml(file: &Path) -> Result<Table> {
    read(file)?.parse().map_err(Error::cannot("read", file))
}

/// A file that is written again looks changed to cargo.
pub fn write_if_changed(file: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    if fs::read(file).is_ok_and(|old| old == content.as_ref()) {
        return Ok(());
    }
    fs::create_dir_all(file.parent().unwrap_or(file)).map_err(Error::cannot("make the folder of", file))?;
    fs::write(file, content).map_err(Error::cannot("write", file))
}
