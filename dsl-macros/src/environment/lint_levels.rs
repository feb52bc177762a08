//! Which lints the crate turns on, by rustc's command line or in its root file. Cargo's `[lints]` are among the former.
//!
//! Generated code must not `allow` a lint that the crate forbids, nor trigger one that it has asked for.

use std::sync::LazyLock;

use super::command_line::{ARGUMENTS, crate_root, option_value, suffixes};
use super::{forbidden_lints, source};

struct Lint {
    level: &'static str,
    name: String,
}

static ROOT_CODE: LazyLock<String> =
    LazyLock::new(|| crate_root().map(source::read_code).unwrap_or_default());

static LINTS: LazyLock<Vec<Lint>> = LazyLock::new(|| lints_in(&ARGUMENTS, &ROOT_CODE));

pub fn sets_recursion_limit() -> bool {
    static SETS: LazyLock<bool> = LazyLock::new(|| ROOT_CODE.contains("recursion_limit"));
    *SETS
}

/// Whether any part of the crate forbids a lint by name.
pub fn is_forbidden(name: &str) -> bool {
    forbidden_lints::all().contains(name)
}

pub(super) fn forbidden_by_command_line() -> impl Iterator<Item = String> {
    lints_in(&ARGUMENTS, "").into_iter().filter(|lint| lint.level == "forbid").map(|lint| lint.name)
}

/// Whether the crate asks for a lint by name, at any level.
pub fn is_turned_on(name: &str) -> bool {
    LINTS.iter().any(|lint| lint.name == name)
}

fn lints_in(arguments: &[String], root_code: &str) -> Vec<Lint> {
    let mut lints = Vec::new();
    for (level, short_option) in [("warn", "-W"), ("deny", "-D"), ("forbid", "-F")] {
        let long_option = format!("--{level}");
        for rest in suffixes(arguments) {
            let name = option_value(rest, &long_option)
                .or_else(|| option_value(rest, short_option))
                .or_else(|| rest[0].strip_prefix(short_option));
            if let Some(name) = name {
                lints.push(Lint { level, name: name.replace('-', "_") });
            }
        }
        for after_parenthesis in root_code.split(&format!("{level}(")).skip(1) {
            let list = after_parenthesis.split(')').next().unwrap_or_default();
            lints.extend(source::words(list).map(|name| Lint { level, name: name.to_owned() }));
        }
    }
    lints
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_each_spelling_of_a_lint() {
        let arguments = ["-Wa", "-D", "b-c", "--forbid=d", "-A", "e"].map(str::to_owned);
        let lints = super::lints_in(&arguments, "#![allow(f)] #![cfg_attr(test, forbid(g, h))]");
        let lints: Vec<String> = lints.iter().map(|lint| format!("{} {}", lint.level, lint.name)).collect();
        assert_eq!(lints, ["warn a", "deny b_c", "forbid d", "forbid g", "forbid h"]);
    }
}
