//! What the command line of the rustc that runs this macro says.

use std::path::Path;
use std::sync::LazyLock;

static ARGUMENTS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let expand = |argument: String| match argument.strip_prefix('@').map(std::fs::read_to_string) {
        Some(Ok(file)) => file.lines().map(str::to_owned).collect(),
        _ => vec![argument],
    };
    std::env::args_os().filter_map(|argument| argument.into_string().ok()).flat_map(expand).collect()
});

/// The values given to a flag, in any of its spellings.
fn values(flag: &str) -> impl Iterator<Item = &'static str> {
    let arguments: &'static [String] = &ARGUMENTS;
    arguments.iter().enumerate().filter_map(move |(i, argument)| match argument.strip_prefix(flag)? {
        "" => arguments.get(i + 1).map(String::as_str),
        joined => Some(joined.strip_prefix('=').unwrap_or(joined)),
    })
}

/// The name under which this crate depends on Terrane.
pub fn terrane_name() -> &'static str {
    static NAME: LazyLock<&str> = LazyLock::new(|| {
        let is_terrane = |path: &str| {
            let stem = Path::new(path).file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
            stem.split('-').next() == Some("libterrane")
        };
        let found =
            values("--extern").filter_map(|value| value.split_once('=')).find(|(_, path)| is_terrane(path));
        found.and_then(|(name, _)| name.rsplit(':').next()).unwrap_or("terrane")
    });
    &NAME
}

/// `-C overflow-checks`, if it is given. Otherwise the checks follow `debug_assertions`.
pub fn overflow_checks() -> Option<bool> {
    let setting = |option: &str| {
        let (name, value) = option.split_once('=').unwrap_or((option, "on"));
        matches!(name, "overflow-checks" | "overflow_checks")
            .then(|| matches!(value, "y" | "yes" | "on" | "true"))
    };
    values("-C").filter_map(setting).last()
}
