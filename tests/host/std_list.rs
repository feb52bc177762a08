//! docs/std.md lists exactly the twins that the source has, and the device suite calls each of them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// Each row of the page's table of methods, and the traits that hold its twins.
const ROWS: [(&str, &str); 23] = [
    ("Integers", "IntegerMethods BitMethods OverflowMethods"),
    ("Signed integers", "SignedMethods"),
    ("Unsigned integers", "UnsignedMethods CarryingMethods"),
    ("`bool`", "BoolMethods"),
    ("`char`", "CharMethods"),
    ("`char` and `u8`", "AsciiMethods"),
    ("`Ord`", "DeviceOrd"),
    ("`Ordering`", "OrderingMethods"),
    ("`Option`", "OptionMethods OptionOfReference OptionOfOption"),
    ("`Result`", "ResultMethods"),
    ("Slices", "SliceMethods SliceOfArrays SliceIteration SliceOrder"),
    ("Arrays", "ArrayMethods"),
    ("`str`", "StrMethods"),
    ("Raw pointers", "PointerMethods"),
    ("`MaybeUninit`", "UninitMethods"),
    ("`a..b`", "RangeMethods"),
    ("`a..=b`", "InclusiveMethods"),
    ("`a..`", "RangeFromMethods"),
    ("`Iterator`", "DeviceIterator"),
    ("`DoubleEndedIterator`", "DeviceDoubleEndedIterator"),
    ("`ExactSizeIterator`", "DeviceExactSizeIterator"),
    ("`Peekable`", "PeekableMethods"),
    ("`ChunksExact`", "ExactMethods"),
];

/// Each module of std, and the file that holds the twins of its functions.
const MODULES: [(&str, &str); 8] = [
    ("array", "slice/array.rs"),
    ("cmp", "cmp.rs"),
    ("convert", "convert.rs"),
    ("hint", "hint.rs"),
    ("iter", "iter/sources.rs"),
    ("mem", "mem.rs"),
    ("ptr", "pointer.rs"),
    ("slice", "slice/mod.rs"),
];

const SOURCES: &str =
    "character.rs cmp.rs integer iter option.rs pointer.rs range.rs result.rs slice uninit.rs";
const NOT_IN_STD: [&str; 5] =
    ["each", "each_in_steps", "each_from_back", "each_until_found", "item_by_index"];

/// A file, or all of those in a folder.
fn read(path: impl AsRef<Path>) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    match fs::read_dir(&path) {
        Ok(entries) => entries.map(|entry| read(entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap(),
    }
}

fn library(paths: &str) -> String {
    paths.split(' ').map(|path| read(format!("dsl-runtime/src/lang/{path}"))).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The names that directly follow `before`.
fn names_after<'a>(text: &'a str, before: &str) -> BTreeSet<&'a str> {
    text.split(before).skip(1).filter_map(|rest| words(rest).next()).collect()
}

fn listed<'a>(page: &'a str, label: &str) -> BTreeSet<&'a str> {
    let row = page.lines().find_map(|line| line.strip_prefix(&format!("| {label} |")));
    words(row.unwrap_or_else(|| panic!("the page has no row for {label}"))).collect()
}

fn methods<'a>(source: &'a str, holder: &str) -> BTreeSet<&'a str> {
    let starts = [format!("#[twin({holder})]"), format!("pub trait {holder}:")];
    let (_, rest) = starts.iter().find_map(|start| source.split_once(start)).expect(holder);
    let (block, _) = rest.split_once("\n}\n").unwrap();
    &names_after(block, " fn ") - &NOT_IN_STD.into()
}

#[test]
fn the_page_lists_every_method() {
    let (page, source) = (read("docs/std.md"), library(SOURCES));
    for (label, holders) in ROWS {
        let twins: BTreeSet<_> = words(holders).flat_map(|holder| methods(&source, holder)).collect();
        assert_eq!(listed(&page, label), twins, "{label}");
    }
    let covered: BTreeSet<_> = ROWS.iter().flat_map(|(_, holders)| words(holders)).collect();
    assert_eq!(&names_after(&source, "#[twin(") - &covered, BTreeSet::new(), "these have no row");
}

#[test]
fn the_page_and_the_macros_list_every_function() {
    let (page, macros) = (read("docs/std.md"), read("dsl-macros/src/common/std_twins.rs"));
    for (module, file) in MODULES {
        let source = library(file).replace("pub unsafe fn ", "pub fn ").replace("pub const fn ", "");
        let (_, known) = macros.split_once(&format!("(\"{module}\", ")).expect(module);
        let twins = names_after(&source, "pub fn ");
        assert_eq!(listed(&page, &format!("`std::{module}`")), twins, "{module}");
        assert_eq!(words(known.split_once(')').unwrap().0).collect::<BTreeSet<_>>(), twins, "{module}");
    }
}

#[test]
fn the_device_suite_calls_all_that_is_listed() {
    let page = read("docs/std.md");
    let suite = ["std_integers", "std_iterators", "std_values", "language/uninit"]
        .map(|topic| read(format!("tests/device/{topic}.rs")))
        .concat();
    let labels = ROWS.map(|(label, _)| label.to_owned()).into_iter();
    let labels = labels.chain(MODULES.map(|(module, _)| format!("`std::{module}`")));
    let names: BTreeSet<_> = labels.flat_map(|label| listed(&page, &label)).collect();
    assert_eq!(&names - &words(&suite).collect(), BTreeSet::new());
}
