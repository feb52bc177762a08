//! Pins the compile errors of the programs in ui/.
//!
//! A line that ends in `//~ TEXT` must get an error that holds each `;;`-separated part of the text, and
//! it must be the line's first. `//~~` allows the line further errors. No other line may get one.

use std::collections::BTreeMap;
use std::fs;

use crate::project::{Project, ROOT};

#[test]
fn each_mistake_gets_its_message_at_its_line() {
    let project = Project::new("ui", "edition = '2024'\n[dependencies]\nterrane.path = TERRANE");
    let mut expected = BTreeMap::new();
    for entry in fs::read_dir(format!("{ROOT}/tests/host/ui")).unwrap().map(Result::unwrap) {
        let (file, text) =
            (format!("src/bin/{}", entry.file_name().display()), fs::read_to_string(entry.path()).unwrap());
        project.write(&file, &format!("{text}\nfn main() {{}}\n"));
        let notes = text
            .lines()
            .zip(1..)
            .filter_map(|(line, number)| Some((number, line.split_once("//~")?.1.to_owned())));
        expected.extend(notes.map(|(line, note)| (format!("{file}:{line}"), note)));
    }
    assert!(expected.len() >= 40);

    let output = project.cargo(&["build", "--bins", "--keep-going"]).output().unwrap();
    let report = format!("\n{}", String::from_utf8_lossy(&output.stderr));
    let mut found: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for error in report.split("\nerror").skip(1).filter_map(|error| error.split("\nwarning").next()) {
        let Some((_, place)) = error.split_once("--> ") else { continue };
        let place = place.lines().next().unwrap().rsplit_once(':').unwrap().0;
        // The quoted source holds the expectation itself.
        let said: Vec<&str> = error.lines().filter(|line| !line.contains("//~")).collect();
        found.entry(place).or_default().push(said.join("\n"));
    }

    let mut wrong = Vec::new();
    for (place, note) in &expected {
        let errors = found.remove(place.as_str()).unwrap_or_default();
        let says_it =
            |error: &String| note.trim_start_matches('~').split(";;").all(|part| error.contains(part.trim()));
        if !errors.first().is_some_and(says_it) || errors.len() > 1 && !note.starts_with('~') {
            wrong.push(format!(
                "{place} should say `{}`, but has {} errors:\n{}",
                note.trim(),
                errors.len(),
                errors.join("\n")
            ));
        }
    }
    wrong.extend(
        found
            .into_iter()
            .map(|(place, errors)| format!("{place} should have no error:\n{}", errors.join("\n"))),
    );
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}
