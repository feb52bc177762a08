//! Included modules in a user's build: in a workspace, after edits, and with mistakes.

use crate::project::{Project, ROOT, stdout_of};

const LIBRARY: &str = include_str!("downstream/including.rs");
const BUILD_SCRIPT: &str =
    "fn main() -> Result<(), terrane_build::Error> { terrane_build::module(\"src/plain.rs\") }";

fn build_dependency() -> String {
    format!("[build-dependencies]\nterrane-build.path = '{ROOT}/build'\n")
}

/// `library` has an included module that uses `steps`. It reaches Terrane only through `facade`.
/// The procedural macro in `macros` uses `steps` too, with other features.
fn workspace() -> Project {
    let manifest = "edition = '2024'\n[dependencies]\nlibrary = { path = 'library', features = ['double'] }\n\
                    steps = { workspace = true, features = ['larger'] }\nmacros.path = 'macros'\n\
                    [workspace.dependencies]\nsteps.path = 'steps'\n";
    let project = Project::new("including", manifest);
    project.write(
        "steps/Cargo.toml",
        "[package]\nname = 'steps'\nedition = '2024'\n[features]\nlarge = []\nlarger = []\nhost = []",
    );
    project.write(
        "macros/Cargo.toml",
        "[package]\nname = 'macros'\nedition = '2024'\n[lib]\nproc-macro = true\n[dependencies]\nsteps.workspace = true\n\
         [build-dependencies]\nsteps = { workspace = true, features = ['host'] }",
    );
    project.write("macros/src/lib.rs", "");
    project.write("src/main.rs", "fn main() { println!(\"{:?}\", library::both_ways(5)); }");
    project.write(
        "facade/Cargo.toml",
        "[package]\nname = 'facade'\nedition = '2024'\n[dependencies]\nterrane.path = TERRANE",
    );
    project.write("facade/src/lib.rs", "pub use terrane;");
    let manifest = "[package]\nname = 'library'\nedition = '2021'\n[features]\ndouble = ['steps/large']\n\
                    [dependencies]\nfacade.path = '../facade'\nsteps.workspace = true\n";
    project.write("library/Cargo.toml", &(manifest.to_owned() + &build_dependency()));
    project.write("library/src/lib.rs", LIBRARY);
    project
}

#[test]
fn a_module_follows_its_source_and_its_dependencies_and_nothing_else() {
    let project = workspace();
    let write_steps = |step: u32| {
        let text = format!(
            "#[inline(never)] pub fn step() -> u32 {{ {step} * cfg!(all(feature = \"large\", feature = \"larger\")) as u32 }}"
        );
        let guard =
            "#[cfg(all(feature = \"host\", feature = \"large\"))] compile_error!(\"the macro's features\");";
        project.write("steps/src/lib.rs", &(text + guard));
    };
    let write_module = |factor: u32| {
        let factor = format!("{factor} * cfg!(feature = \"double\") as u32");
        project.write(
            "library/src/plain.rs",
            &format!("pub fn next(x: u32) -> u32 {{ x * ({factor}) + steps::step() }}"),
        );
    };
    // What the program prints, and whether the module was compiled for it.
    let run = || {
        let log = project.folder.join("library/ran");
        _ = std::fs::remove_file(&log);
        (stdout_of(&mut project.cargo(&["run"])), log.exists())
    };
    project.write(
        "library/build.rs",
        &BUILD_SCRIPT.replace("{ terrane", "{ std::fs::write(\"ran\", \"\").unwrap(); terrane"),
    );
    write_steps(100);
    write_module(2);
    stdout_of(&mut project.cargo(&["check", "--workspace"]));
    assert_eq!(run().0, "(110, 110)\n");

    project.write("library/src/lib.rs", &(LIBRARY.to_owned() + "// An edit.\n"));
    assert_eq!(run(), ("(110, 110)\n".into(), false));
    write_module(3);
    assert_eq!(run(), ("(115, 115)\n".into(), true));
    write_steps(200);
    assert_eq!(run(), ("(215, 215)\n".into(), true));
}

#[test]
fn a_mistake_gets_one_error_that_names_it() {
    let manifest =
        "edition = '2024'\n[dependencies]\nterrane.path = TERRANE\n".to_owned() + &build_dependency();
    let project = Project::new("mistaken", &manifest);
    project.write(
        "build.rs",
        &BUILD_SCRIPT.replace(
            "{ terrane",
            "{ println!(\"cargo::rustc-cfg=tuned\\ncargo::rustc-env=STEP=2\"); terrane",
        ),
    );
    project.write(
        "src/main.rs",
        "terrane::include_module!(plain);\nconst OUTER: u32 = 1;\n\
         #[terrane::kernel]\nfn run(x: &mut [u32]) { x[0] = plain::next(x[0]); }\nfn main() {}",
    );
    for (module, message) in [
        ("pub fn next(x: u32) -> u32 { x as u8 }", "mismatched types"),
        ("pub fn next(x: u32) -> u32 { x + crate::OUTER }", "does not compile on its own"),
        ("pub fn next<T>(x: T) -> T { x }", "its signature is not one of plain types"),
        ("pub fn next(x: u32) -> u32 { x + u32::from(cfg!(tuned)) }", "tests `cfg(tuned)`"),
        ("pub fn next(x: u32) -> u32 { option_env!(\"STEP\").map_or(x, |_| 0) }", "reads `STEP`"),
    ] {
        project.write("src/plain.rs", module);
        let log = String::from_utf8(project.cargo(&["build"]).output().unwrap().stderr).unwrap();
        assert!(log.contains(message) && log.contains("(bin \"mistaken\") due to 1 previous error"), "{log}");
    }
}
