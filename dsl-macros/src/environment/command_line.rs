//! The command line of the rustc that runs this macro.
//!
//! A macro runs inside rustc's process, so these are simply the process's arguments.

use std::path::Path;
use std::sync::LazyLock;

/// The arguments, with each `@file` replaced by the lines of that file.
pub(super) static ARGUMENTS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut arguments = Vec::new();
    for argument in std::env::args_os().filter_map(|argument| argument.into_string().ok()) {
        match argument.strip_prefix('@').map(std::fs::read_to_string) {
            Some(Ok(file)) => arguments.extend(file.lines().map(str::to_owned)),
            _ => arguments.push(argument),
        }
    }
    arguments
});

/// The arguments from the first on, then from the second on, and so on. An option's value may be the next argument.
pub(super) fn suffixes(arguments: &[String]) -> impl DoubleEndedIterator<Item = &[String]> {
    (0..arguments.len()).map(|index| &arguments[index..])
}

/// The value of the first argument, if that is `option`: `--option value` or `--option=value`.
pub(super) fn option_value<'a>(arguments: &'a [String], option: &str) -> Option<&'a str> {
    match arguments[0].strip_prefix(option)? {
        "" => arguments.get(1).map(String::as_str),
        joined => joined.strip_prefix('='),
    }
}

/// The value of the first argument, if that is `-C`. Short options with no value may come first, as in `-gC`.
fn short_codegen_value(arguments: &[String]) -> Option<&str> {
    let letters = arguments[0].strip_prefix('-')?.trim_start_matches(['g', 'O', 'v']);
    match letters.strip_prefix('C')? {
        "" => arguments.get(1).map(String::as_str),
        joined => Some(joined),
    }
}

/// Every value that a long option is given.
fn values(option: &str) -> impl Iterator<Item = &'static str> {
    suffixes(&ARGUMENTS).filter_map(move |rest| option_value(rest, option))
}

/// Whether the crate being compiled is Terrane itself.
pub fn is_terrane() -> bool {
    crate_name() == "terrane"
}

pub fn crate_name() -> &'static str {
    values("--crate-name").next().unwrap_or_default()
}

/// An editor has no such option, and is taken to have the latest.
pub fn edition() -> u32 {
    values("--edition").last().and_then(|year| year.parse().ok()).unwrap_or(2024)
}

/// The root file of the crate being compiled.
pub fn crate_root() -> Option<&'static str> {
    ARGUMENTS.iter().map(String::as_str).find(|argument| argument.ends_with(".rs"))
}

/// Whether `name` or `name = "value"` is set. `None` if the command line does not tell.
pub fn has_cfg(name: &str, value: Option<&str>) -> Option<bool> {
    // An editor has no command line.
    crate_root()?;
    let setting = value.map_or_else(|| name.to_owned(), |value| format!("{name}=\"{value}\""));
    if values("--cfg").any(|given| given.replace(" = ", "=") == setting) {
        return Some(true);
    }
    let is_for_host = values("--target").next().is_none();
    match name {
        "feature" => Some(false),
        "test" => Some(ARGUMENTS.iter().any(|argument| argument == "--test")),
        "target_arch" if is_for_host => Some(value == Some(std::env::consts::ARCH)),
        "target_os" if is_for_host => Some(value == Some(std::env::consts::OS)),
        _ => None,
    }
}

/// Whether an editor runs this macro.
pub fn is_editor() -> bool {
    ARGUMENTS.first().is_some_and(|program| program.contains("rust-analyzer"))
}

/// The name under which this crate depends on Terrane.
pub fn terrane_name() -> &'static str {
    static NAME: LazyLock<&str> =
        LazyLock::new(|| values("--extern").find_map(name_if_terrane).unwrap_or("terrane"));
    &NAME
}

/// The name in a value of `--extern`, `[options:]name=path`, if the path is that of Terrane's library.
fn name_if_terrane(dependency: &str) -> Option<&str> {
    let (name, path) = dependency.split_once('=')?;
    let stem = Path::new(path).file_stem()?.to_str()?;
    if stem.split('-').next() != Some("libterrane") {
        return None;
    }
    name.rsplit(':').next()
}

/// `-C overflow-checks`, if it is given. Otherwise the checks follow `debug_assertions`.
///
/// rustc has no stable way to say it: `cfg!(overflow_checks)` is unstable, and code can only find out by panicking.
pub fn overflow_checks() -> Option<bool> {
    static CHECKS: LazyLock<Option<bool>> = LazyLock::new(|| overflow_checks_in(&ARGUMENTS));
    *CHECKS
}

fn overflow_checks_in(arguments: &[String]) -> Option<bool> {
    // The last one counts.
    for rest in suffixes(arguments).rev() {
        let Some(option) = option_value(rest, "--codegen").or_else(|| short_codegen_value(rest)) else {
            continue;
        };
        let (name, value) = option.split_once('=').unwrap_or((option, "on"));
        if matches!(name, "overflow-checks" | "overflow_checks") {
            return Some(matches!(value, "y" | "yes" | "on" | "true"));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_each_spelling_of_overflow_checks() {
        for (line, expected) in [
            ("-C opt-level=3 --cfg overflow-checks", None),
            ("-C overflow-checks", Some(true)),
            ("-Coverflow_checks=y", Some(true)),
            ("-gOC overflow-checks=yes", Some(true)),
            ("-OCoverflow-checks=n", Some(false)),
            ("--codegen overflow-checks=on", Some(true)),
            ("--codegen=overflow_checks=true", Some(true)),
            ("--codegen overflow-checks -C overflow-checks=off", Some(false)),
            ("-C overflow-checks=false --codegen=overflow-checks", Some(true)),
        ] {
            let arguments: Vec<String> = line.split(' ').map(str::to_owned).collect();
            assert_eq!(super::overflow_checks_in(&arguments), expected, "{line}");
        }
    }
}
