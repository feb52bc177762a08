//! The IR of one crate, with an index of what it defines.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::cursor::Cursor;
use crate::ssa::Location;

pub struct File {
    pub(super) text: String,
    /// The functions, statics and aliases.
    pub(super) definitions: HashMap<String, Definition>,
    /// Where each named type's definition starts.
    types: HashMap<String, usize>,
    /// For each group of attributes that names one, a feature that not every CPU has.
    optional_features: HashMap<String, String>,
    /// Where the numbered metadata starts.
    metadata_start: usize,
    /// Where the line of each node of it starts.
    nodes: OnceCell<Vec<usize>>,
    pub(super) locations: RefCell<HashMap<u64, Option<Rc<Location>>>>,
    /// What it needs from other crates.
    undefined_functions: Vec<String>,
    pub(super) undefined_statics: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Definition {
    pub start: usize,
    pub is_exported: bool,
}

impl File {
    pub fn new(text: String) -> Self {
        let metadata_start = text.find("\n!").map_or(text.len(), |newline| newline + 1);
        let mut definitions = HashMap::new();
        let mut types = HashMap::new();
        let mut undefined_functions = Vec::new();
        let mut undefined_statics = Vec::new();
        let mut optional_features = HashMap::new();
        for (start, line) in lines(&text[..metadata_start]) {
            let sigil = match line.as_bytes().first() {
                Some(b'%') => "%",
                Some(b'@') => "@",
                Some(b'd') if line.starts_with("define ") || line.starts_with("declare ") => "@",
                Some(b'a') => {
                    optional_features.extend(optional_feature(line));
                    continue;
                }
                _ => continue,
            };
            let (before, from_name) = line.split_at(line.find(sigil).unwrap_or(0));
            let mut cursor = Cursor::new(from_name);
            let Ok(name) = cursor.name(sigil).map(str::to_owned) else { continue };
            if !cursor.eat("=") {
                cursor = Cursor::new(before);
                if cursor.word() == "declare" {
                    undefined_functions.push(name);
                    continue;
                }
            }
            match cursor.word() {
                "type" => _ = types.insert(name, start),
                "external" | "extern_weak" => undefined_statics.push(name),
                linkage => {
                    let is_exported = !matches!(linkage, "private" | "internal");
                    definitions.insert(name, Definition { start, is_exported });
                }
            }
        }
        let locations = RefCell::default();
        Self {
            text,
            definitions,
            types,
            optional_features,
            metadata_start,
            nodes: OnceCell::new(),
            locations,
            undefined_functions,
            undefined_statics,
        }
    }

    /// The functions and statics that it needs from other crates.
    pub fn undefined(&self) -> impl Iterator<Item = &str> {
        self.undefined_functions.iter().chain(&self.undefined_statics).map(String::as_str)
    }

    pub fn exports(&self, name: &str) -> bool {
        self.definitions.get(name).is_some_and(|definition| definition.is_exported)
    }

    /// For a file from link-time optimisation, which has made everything internal.
    pub fn with_all_exported(mut self) -> Self {
        for definition in self.definitions.values_mut() {
            definition.is_exported = true;
        }
        self
    }

    pub(super) fn line_at(&self, start: usize) -> &str {
        self.text[start..].split('\n').next().unwrap_or_default()
    }

    /// A feature of the CPU that the function with this first line needs, by its `#[target_feature]`.
    pub(super) fn needed_feature(&self, header: &str) -> Option<&str> {
        let mut groups = header.rsplit(')').next()?.split(' ');
        groups.find_map(|group| self.optional_features.get(group)).map(String::as_str)
    }

    pub(super) fn named_type(&self, name: &str) -> Option<Cursor<'_>> {
        Cursor::new(self.line_at(*self.types.get(name)?)).after(" = type ")
    }

    /// The line of a numbered node of metadata.
    pub(super) fn node(&self, number: u64) -> Option<Cursor<'_>> {
        let nodes = self.nodes.get_or_init(|| {
            let is_numbered = |line: &str| line.as_bytes().get(1).is_some_and(u8::is_ascii_digit);
            let numbered = lines(&self.text[self.metadata_start..]).filter(|(_, line)| is_numbered(line));
            numbered.map(|(start, _)| self.metadata_start + start).collect()
        });
        Some(Cursor::new(self.line_at(*nodes.get(number as usize)?)))
    }
}

/// From a line such as `attributes #3 = { "target-features"="+sse2,+avx" }`.
fn optional_feature(line: &str) -> Option<(String, String)> {
    const BASELINE: [&str; 7] = ["fxsr", "sse", "sse2", "fp-armv8", "neon", "outline-atomics", "v8a"];
    let group = line.strip_prefix("attributes ")?.split(' ').next()?;
    let features = Cursor::new(line).after("\"target-features\"=")?.quoted().ok()?;
    let feature =
        features.split(',').filter_map(|it| it.strip_prefix('+')).find(|it| !BASELINE.contains(it))?;
    Some((group.to_owned(), feature.to_owned()))
}

/// Each line, and where it starts.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split('\n').map(move |line| (line.as_ptr().addr() - text.as_ptr().addr(), line))
}
