//! The lints that any part of the crate forbids: rustc's command line, or an attribute in any of its modules.
//!
//! A macro cannot tell which attributes are around its call. But it does no harm to take a lint for forbidden that is
//! not. So this reads the crate's files as plain text, and takes any `forbid(..)` in them for an attribute.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::{command_line, lint_levels, source};

pub fn all() -> &'static BTreeSet<String> {
    static ALL: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
        let mut lints: BTreeSet<String> = lint_levels::forbidden_by_command_line().collect();
        let mut seen = HashSet::new();
        let mut files = Vec::from_iter(command_line::crate_root().map(PathBuf::from));
        while let Some(file) = files.pop() {
            if let Ok(file) = file.canonicalize()
                && seen.insert(file.clone())
            {
                let text = std::fs::read_to_string(&file).unwrap_or_default();
                lints.extend(forbidden_in(&text));
                files.extend(files_named_by(&file, &text));
            }
        }
        lints
    });
    &ALL
}

fn forbidden_in(text: &str) -> impl Iterator<Item = String> {
    let lists = text.split("forbid").skip(1).filter_map(|rest| rest.trim_start().strip_prefix('('));
    let names = lists.flat_map(|rest| {
        let list = source::only_code(rest.split_once(")]").map_or("", |(list, _)| list));
        list.split([',', '(', ')']).map(|name| name.split_whitespace().collect()).collect::<Vec<String>>()
    });
    names.filter(|name| !name.is_empty())
}

/// The files that may be modules of `file`, or included by it.
fn files_named_by(file: &Path, text: &str) -> Vec<PathBuf> {
    let parent = file.parent().unwrap_or(file);
    let mut folders = vec![parent.to_owned(), file.with_extension("")];
    let mut files = Vec::new();
    for rest in text.split("mod ").skip(1) {
        let name = source::words(rest.trim_start_matches("r#")).next().unwrap_or_default();
        let candidates: Vec<PathBuf> = folders.iter().map(|folder| folder.join(name)).collect();
        match rest.split_once(name).and_then(|(_, after)| after.trim_start().chars().next()) {
            Some(';') => files
                .extend(candidates.iter().flat_map(|path| [path.with_extension("rs"), path.join("mod.rs")])),
            Some('{') => folders.extend(candidates.into_iter().filter(|folder| folder.is_dir())),
            _ => {}
        }
    }
    // As in `#[path = "name.rs"]` and `include!("name.rs")`.
    for (end, _) in text.match_indices(".rs\"") {
        let name = text[..end + ".rs".len()].rsplit('"').next().unwrap_or_default();
        files.extend(folders.iter().map(|folder| folder.join(name)));
    }
    files
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_the_lints_in_each_attribute() {
        let text =
            "#![forbid(a, // why\n clippy::b)] #[deny(c)] #[cfg_attr(test, forbid (d))] fn forbidden() {}";
        let lints: Vec<String> = super::forbidden_in(text).collect();
        assert_eq!(lints, ["a", "clippy::b", "d"]);
    }
}
