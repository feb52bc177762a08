//! Terrane in a user's crates: renamed, in another edition, under strict lints, and rebuilt.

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
