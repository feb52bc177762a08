//! Records the toolchain's sysroot, where the compiler later looks for LLVM.

use std::process::Command;

fn main() {
    let rustc = std::env::var_os("RUSTC").unwrap_or("rustc".into());
    let output = Command::new(rustc).args(["--print", "sysroot"]).output();
    let sysroot = output.ok().and_then(|output| String::from_utf8(output.stdout).ok()).unwrap_or_default();
    println!("cargo::rustc-env=TERRANE_SYSROOT={}", sysroot.trim());
    println!("cargo::rerun-if-changed=build.rs");
}
