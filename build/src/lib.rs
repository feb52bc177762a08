//! Compiles a module of ordinary Rust, so that Terrane's kernels can call its public functions.
//!
//! Call [`module`] in `build.rs`, and declare the module with `terrane::include_module!`:
//!
//! ```no_run
//! fn main() -> Result<(), terrane_build::Error> {
//!     terrane_build::module("src/plain.rs")
//! }
//! ```
//!
//! The page "Using existing code" of Terrane's manual has the rest.
#![warn(missing_docs)]
#![allow(clippy::needless_doctest_main, reason = "the example is a whole build script")]

// Each module imports only from those above it, but that the linker and the panics use each other.
mod error;

mod environment;

mod source;

mod cargo;

mod ssa;

mod llvm;

mod linker;
mod panics;

mod program;

mod fingerprint;

mod bindings;

use std::path::Path;

pub use error::Error;

use bindings::Bindings;
use cargo::{Compiled, Outcome};
use environment::{Environment, write_if_changed};
use error::Result;
use linker::Linker;
use source::{Obstacle, Source};

/// Compiles the module in the file at `path`, which is relative to the package's folder.
///
/// The module may use the package's dependencies, but no other module of the package. It is compiled again when one
/// of its files or dependencies changes.
pub fn module(path: impl AsRef<Path>) -> Result<()> {
    let environment = Environment::read()?;
    let source = Source::read(&environment.package.join(path))?;
    let mut bindings = Bindings::new(&source, &environment);
    source.files.iter().for_each(|file| environment.watch(file));
    match cargo::compile(&source, &environment)? {
        Outcome::Compiled(compiled) => translate(&source, compiled, &environment, &mut bindings)?,
        Outcome::Rejected(errors) => bindings.errors = Some(errors),
    }
    write_if_changed(&environment.output.join(format!("{}.rs", source.name)), bindings.text())
}

/// Writes the program of each public function.
fn translate(
    source: &Source,
    compiled: Compiled,
    environment: &Environment,
    bindings: &mut Bindings,
) -> Result<()> {
    if let Some(error) = &source.syntax_error {
        return Err(Error::new(error));
    }
    bindings.fingerprint = fingerprint::of(source, &compiled, environment)?;
    bindings.variables = compiled.variables;
    let places = program::Places {
        root: environment.workspace.clone(),
        module_files: source.files.clone(),
        generated: environment.output.clone(),
        module_prefix: format!("{}::source::", cargo::crate_name(source, environment)),
    };
    let mut linker = Linker::new(compiled.ir.into_iter().map(llvm::File::new).collect());
    linker.add_core(|needed| cargo::core_ir(needed, source, environment))?;
    for (index, function) in source.functions.iter().enumerate() {
        let entry = linker.symbols.exported(&cargo::entry_name(index));
        // There is none if a `cfg` has removed the function.
        if function.obstacle.is_none() && linker.symbols.kind(entry) == llvm::Kind::Function {
            if program::passes_borrowed_type(&mut linker, entry) {
                bindings.obstacles[index] = Some(Obstacle::Signature);
                continue;
            }
            let translation = program::translate(&mut linker, entry, &places);
            let file = environment.output.join(&source.name).join(format!("{index}.program"));
            write_if_changed(&file, translation.to_bytes())?;
            bindings.programs[index] = Some(file);
        }
    }
    bindings.helpers = linker.helpers.0;
    Ok(())
}
