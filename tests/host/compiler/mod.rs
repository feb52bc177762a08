//! The compiler's dealings with its process and its files, and the code that it writes.

mod cache;
mod code;
mod passes;
mod process;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};
use terrane::prelude::*;

const IS_CHILD: &str = "COMPILER_TEST_CHILD";

#[kernel]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = global_idx().x;
    if i < y.len() {
        y[i] += a * x[i];
    }
}

/// Settings and LLVM belong to a process, so a test runs itself again in children. In a child this prints
/// what `act` gives, and returns true for the test to end.
fn played_child(act: impl FnOnce() -> terrane::Result<String>) -> bool {
    let is_child = std::env::var_os(IS_CHILD).is_some();
    if is_child {
        println!("<<{}>>", act().unwrap_or_else(|error| format!("{:?}: {error}", error.kind())));
    }
    is_child
}

/// Starts the current test again.
fn start(settings: &[(&str, &dyn AsRef<OsStr>)]) -> Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    command.env(IS_CHILD, "1").env("TERRANE_CACHE", "off").env_remove("TERRANE_DUMP");
    command.envs(settings.iter().copied()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// What a child gave. It must end well.
fn answer(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    text.split_once("<<").and_then(|(_, rest)| rest.rsplit_once(">>")).expect("an answer").0.to_owned()
}

fn ask(settings: &[(&str, &dyn AsRef<OsStr>)]) -> String {
    answer(start(settings))
}

/// Compiles for a GPU, and says whether that took LLVM.
fn compile() -> terrane::Result<String> {
    let code = saxpy::compile(Target::sm(90))?;
    assert!(code.ptx().contains(".entry saxpy") && code.ptx().trim_end().ends_with('}'), "{}", code.ptx());
    let has_llvm = std::fs::read_to_string("/proc/self/maps").unwrap().contains("libLLVM");
    Ok(if has_llvm { "compiled" } else { "cached" }.into())
}

fn files(folder: impl AsRef<std::path::Path>) -> Vec<std::path::PathBuf> {
    folder.as_ref().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The files of a cache, with their inodes. Writing an entry again changes its inode.
pub fn entries(folder: impl AsRef<std::path::Path>) -> BTreeSet<(u64, std::path::PathBuf)> {
    files(folder).into_iter().map(|file| (file.metadata().unwrap().ino(), file)).collect()
}
