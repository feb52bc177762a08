//! Builds scratch crates that depend on this checkout, as a user's would.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Project {
    pub folder: PathBuf,
}

impl Project {
    /// `manifest` follows the package's name, and `TERRANE` in it stands for the path of the crate.
    pub fn new(name: &str, manifest: &str) -> Self {
        let project = Self { folder: Path::new(env!("CARGO_TARGET_TMPDIR")).join(name) };
        _ = fs::remove_dir_all(&project.folder);
        // With the workspace's profile and versions, most of its compiled dependencies are reused.
        let head =
            format!("[workspace]\n[profile.dev]\ndebug = 'line-tables-only'\n[package]\nname = '{name}'\n");
        project.write("Cargo.toml", &(head + manifest));
        fs::copy(Path::new(ROOT).join("Cargo.lock"), project.folder.join("Cargo.lock")).unwrap();
        project
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.folder.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let text = if file.ends_with(".toml") {
            &text.replace("TERRANE", &format!("'{ROOT}/dsl-runtime'"))
        } else {
            text
        };
        fs::write(path, text).unwrap();
    }

    pub fn cargo(&self, args: &[&str]) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["--offline", "--quiet", "--color=never"]).args(args).current_dir(&self.folder);
        cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
        cargo
    }
}

/// What a command that must succeed prints.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}
