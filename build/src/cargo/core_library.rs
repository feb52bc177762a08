//! The IR of what the crates need from `core`, which the toolchain has only as bitcode.
//!
//! rustc writes it out when it links, with no optimisation, a crate that names those symbols and has no `std`.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::environment::{Environment, read, run, write_if_changed};
use crate::error::{Error, Result};
use crate::source::Source;

/// Crates share the instances of `assert_failed` that `std` happens to have, so the same are made here.
const ASSERTIONS: &str = "
    macro_rules! each { ($($name:ident)*) => {$(#[unsafe(no_mangle)] fn $name(x: $name) { assert_eq!(x, 0) })*} }
    each!(i8 i16 i32 i64 isize u8 u16 u32 u64);
    #[unsafe(no_mangle)] fn bytes(left: [u8; 4], right: &[u8]) { assert_eq!(left, right) }";

pub fn core_ir(needed: BTreeSet<&str>, source: &Source, environment: &Environment) -> Result<String> {
    let mut declarations = String::new();
    let mut table = String::new();
    for (index, symbol) in needed.iter().enumerate() {
        _ = writeln!(declarations, "#[link_name = {symbol:?}] fn symbol{index}();");
        _ = writeln!(table, "symbol{index},");
    }
    let text = format!(
        "#![no_std]
        #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! {{ loop {{}} }}
        unsafe extern \"Rust\" {{ {declarations} }}
        {ASSERTIONS}
        #[unsafe(no_mangle)] static NEEDED: &[unsafe fn()] = &[{table}];"
    );
    let folder = environment.output.join(&source.name).join("core");
    let root = folder.join("needed.rs");
    // It says which symbols the IR has, so it is written last.
    let finished = folder.join("finished.rs");
    if !read(&finished).is_ok_and(|old| old == text) {
        write_if_changed(&finished, "")?;
        write_if_changed(&root, &text)?;
        let mut rustc = environment.rustc()?;
        rustc.args([
            "--edition=2024",
            "--crate-type=staticlib",
            "--emit=llvm-ir,link",
            "--target",
            &environment.target,
        ]);
        rustc
            .args(["-Csymbol-mangling-version=v0", "-Cdebug-assertions=off"])
            .args(["-Clto=fat", "-Cpanic=abort", "-Copt-level=0", "-Ccodegen-units=1", "--out-dir"])
            .arg(&folder);
        run(rustc.arg(&root))?
            .map_err(|errors| Error::new(format!("cannot read the toolchain's `core`:\n{errors}")))?;
        write_if_changed(&finished, text)?;
    }
    read(&root.with_extension("ll"))
}
