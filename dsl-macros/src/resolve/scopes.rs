//! What a source file declares and imports, block by block.

use std::collections::HashSet;
use std::ops::Range;
use std::path::PathBuf;

#[derive(Clone)]
pub struct File {
    pub path: PathBuf,
    /// Its text, without comments and strings.
    pub code: String,
    /// The offset at which each line starts.
    pub lines: Vec<usize>,
    /// In the order in which they open. The first is the whole file. After them come those of expansions.
    pub scopes: Vec<Scope>,
    /// How many of the scopes are written in the file.
    pub written_scopes: usize,
    /// The names that a macro declares or is given, and so may declare anywhere.
    pub names_in_macros: HashSet<String>,
    /// The unmarked macros that take a `tt`, and so may hand any tokens to another.
    pub forwarding_macros: HashSet<String>,
}

/// A file, or a pair of braces.
#[derive(Clone, Default)]
pub struct Scope {
    pub range: Range<usize>,
    pub parent: Option<usize>,
    /// Present for a `mod name { .. }`.
    pub module_name: Option<String>,
    /// Present for the braces of an `impl` or a trait.
    pub header: Option<Header>,
    pub declarations: Vec<(String, Declaration)>,
    /// Each name that a `use` binds, and its path.
    pub imports: Vec<(String, Vec<String>)>,
    /// The path of each `use path::*`.
    pub globs: Vec<Vec<String>>,
    /// The names that it declares or imports with no `pub`.
    pub private_names: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Header {
    /// Its text, from `impl` to the brace.
    Impl(String),
    Trait,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Declaration {
    /// An inline module or an enum, and the index of its scope.
    Scope(usize),
    /// A `mod name;`, and the value of its `#[path]`.
    ModuleFile(Option<String>),
    Trait {
        /// Whether it has an attribute that is or may stand for `#[device]`.
        may_be_marked: bool,
        /// Whether it has a constant whose type names `Self`, or a supertrait that might.
        may_have_own_values: bool,
    },
    Variant {
        is_unit: bool,
    },
    /// The range of its text.
    Function(Range<usize>),
    /// A struct, a union, an alias or a generic parameter.
    Type,
}

impl File {
    /// The offset of a line and column, both counted from 1.
    pub fn offset(&self, line: usize, column: usize) -> Option<usize> {
        let start = *self.lines.get(line.checked_sub(1)?)?;
        let (in_line, _) = self.code[start..].char_indices().nth(column.checked_sub(1)?)?;
        Some(start + in_line)
    }

    /// The index of the innermost scope that holds an offset.
    pub fn scope_at(&self, offset: usize) -> usize {
        let (written, expansions) = self.scopes.split_at(self.written_scopes);
        if let Some(index) = expansions.iter().rposition(|scope| scope.range.start == offset) {
            return written.len() + index;
        }
        let mut index = written.partition_point(|scope| scope.range.start <= offset) - 1;
        while let Scope { range, parent: Some(parent), .. } = &self.scopes[index]
            && !range.contains(&offset)
        {
            index = *parent;
        }
        index
    }

    /// The file with a scope of `imports` around the macro's call at an offset. `None` if it has that already.
    pub fn with_expansion(&self, offset: usize, imports: Scope) -> Option<Self> {
        let is_same = |known: &Scope| {
            known.range.start == offset && known.imports == imports.imports && known.globs == imports.globs
        };
        if self.scopes[self.written_scopes..].iter().any(is_same) {
            return None;
        }
        let mut file = self.clone();
        file.scopes.push(Scope { range: offset..offset + 1, parent: Some(self.scope_at(offset)), ..imports });
        Some(file)
    }
}
