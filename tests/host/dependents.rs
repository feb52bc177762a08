//! Terrane in a user's crates: renamed, in another edition, under strict lints, and rebuilt.

use std::process::Command;

use crate::project::{Project, stdout_of};

const HELPER: &str = include_str!("downstream/helper.rs");

#[test]
fn kernels_follow_their_crates_source_and_settings() {
    let manifest = "edition = '2021'\n[dependencies]\ngpu = { package = 'terrane', path = TERRANE }\nhelper.path = 'helper'\n";
    let project = Project::new("dependent", manifest);
    project.write("src/main.rs", include_str!("downstream/program.rs"));
    project.write(
        "helper/Cargo.toml",
        "[package]\nname = 'helper'\nedition = '2024'\n[dependencies]\nterrane.path = TERRANE",
    );
    let cache = tempfile::tempdir().unwrap();
    let run = |args: &[&str]| stdout_of(project.cargo(args).env("TERRANE_CACHE", cache.path()));

    project.write("helper/src/lib.rs", HELPER);
    assert_eq!(run(&["run"]), "[102.0, 2.0, 106.0] Err(Some(\"attempt to add with overflow\"))\n");
    assert!(cache.path().read_dir().unwrap().next().is_some());

    project.write("helper/src/lib.rs", &HELPER.replace("100", "200"));
    let unchecked = "--config=profile.dev.package.dependent.overflow-checks=false";
    assert_eq!(run(&["run", unchecked]), "[202.0, 2.0, 206.0] Ok([144])\n");
}

#[test]
fn kernels_and_bundles_follow_rustcs_overflow_checks() {
    let project = Project::new("bundler", "edition = '2024'\n[dependencies]\nterrane.path = TERRANE");
    project.write("src/main.rs", include_str!("downstream/bundler.rs"));
    let program = project.folder.join("program");
    let run = |flags: &str| {
        let mut build = project.cargo(&["rustc", "--", &format!("--emit=link={}", program.display())]);
        stdout_of(build.args(flags.split(' ')));
        stdout_of(Command::new(&program).arg(project.folder.join("bundle")))
    };
    assert_eq!(run("--codegen overflow-checks=no"), "[false, false] Some([144])\n");
    assert_eq!(run("-Cdebug-assertions=no --codegen=overflow_checks"), "[false, true] None\n");
    assert_eq!(run("-Coverflow-checks=y"), "[true, true] None\n");
    assert_eq!(run("-Cdebug-assertions=no"), "[false, true] Some([144])\n");
}

/// The file that holds Terrane stays the same here, and so does the type of each function.
#[test]
fn the_disk_cache_notices_a_rebuild_of_a_program_that_has_terrane_in_a_shared_library() {
    let manifest = "edition = '2024'\n[dependencies]\nterrane.path = TERRANE\nruntime.path = 'runtime'\n";
    let project = Project::new("dynamic", manifest);
    project.write(
        "runtime/Cargo.toml",
        "[package]\nname = 'runtime'\nedition = '2024'\n[lib]\ncrate-type = ['dylib']\n[dependencies]\nterrane.path = TERRANE",
    );
    project.write("runtime/src/lib.rs", "pub use terrane::Device;");
    let cache = tempfile::tempdir().unwrap();
    let run = |source: &str| {
        project.write("src/main.rs", source);
        let output = stdout_of(project.cargo(&["run"]).env("TERRANE_CACHE", cache.path()));
        (output, cache.path().read_dir().unwrap().count())
    };
    let source = include_str!("downstream/dynamic.rs");
    assert_eq!(run(source), ("11 at line 8\n".into(), 2));
    // The LLVM IR is as it was, so only the first level gets an entry.
    assert_eq!(run(&format!("\n{source}")), ("11 at line 9\n".into(), 3));
    assert_eq!(run(&source.replace("^ 10", "^ 20")), ("21 at line 8\n".into(), 5));
}

#[test]
fn a_library_that_re_exports_terrane_serves_users_without_it() {
    let project = Project::new("facade_user", "edition = '2024'\n[dependencies]\nfacade.path = 'facade'\n");
    project.write("src/main.rs", include_str!("downstream/facade_user.rs"));
    project.write(
        "facade/Cargo.toml",
        "[package]\nname = 'facade'\nedition = '2021'\n[dependencies]\nterrane.path = TERRANE",
    );
    project.write("facade/src/lib.rs", include_str!("downstream/facade.rs"));
    assert_eq!(stdout_of(&mut project.cargo(&["run"])), "213 100\n");

    // This macro is not marked, though the one that it hands its arguments to is.
    let wrapper = "macro_rules! sum { () => { 0 }; ($($all:tt)*) => { facade::sum!($($all)*) }; }";
    let function = "#[facade::terrane::device(crate = facade::terrane)] fn zero() -> u32 { sum!() }";
    project.write("src/main.rs", &format!("{wrapper} {function} fn main() {{}}"));
    let errors = project.cargo(&["build"]).output().unwrap().stderr;
    assert!(String::from_utf8_lossy(&errors).contains("`this_macro_must_be_marked_device` is ambiguous"));
}

/// The options that forbid each of the lints, or else each of the groups, in the output of `rustc -W help`.
fn forbid_each(list: &str) -> Vec<String> {
    let names = list.lines().filter_map(|line| line.strip_prefix(' ')?.split_whitespace().next());
    names.filter(|name| !["name", "----"].contains(name)).map(|name| format!("-F{name}")).collect()
}

#[test]
fn generated_code_passes_each_lint_that_is_forbidden() {
    let help = stdout_of(Command::new("rustc").args(["-W", "help"]));
    let (lints, groups) = help.split_once("Lint groups provided").unwrap();
    // Naming an unstable lint trips the first of these.
    let mut lints = forbid_each(lints);
    lints.retain(|option| !["-Funknown-lints", "-Fwarnings"].contains(&option.as_str()));
    assert!(lints.len() > 200);

    let project = Project::new("strict", "edition = '2024'\n[dependencies]\nterrane.path = TERRANE");
    project.write("src/strict.rs", include_str!("downstream/strict.rs"));
    // With Clippy as a wrapper, the dependencies that are already built serve.
    let check = |attributes: &str, options: &[String], wrapper: &str| {
        project.write("src/lib.rs", &format!("//! The root.\n{attributes} pub mod strict;"));
        let mut command = project.cargo(&["rustc", "--", "-Aunknown-lints"]);
        let output = command.args(options).env("RUSTC_WORKSPACE_WRAPPER", wrapper).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        assert!(output.status.success());
    };
    check("", &lints, "");
    check("", &forbid_each(groups), "");
    check("#![deny(unused)] #[forbid(unused_must_use, non_snake_case, missing_docs)]", &[], "");
    check("#![forbid(clippy::all, clippy::pedantic, clippy::nursery)]", &[], "clippy-driver");

    project.write("src/strict.rs", include_str!("downstream/allowing.rs"));
    check("#![forbid(clippy::unwrap_used, unused_variables)]", &[], "clippy-driver");
}
